//! What splits, joins and packed sequences cost a GPU.

use burn::prelude::*;
use burn_shapeops::{Reduce, Sequences, prelude::*};
use cubecl::launched::LaunchedKernels;

use crate::{
    Gpu,
    support::{self, tensor::Any},
};

fn ones<const D: usize>(shape: [usize; D], device: &Device) -> Tensor<D> {
    Tensor::from_data(TensorData::full(shape, 1f32), device)
}

#[test]
fn a_split_makes_one_gradient() {
    let gpu = &Gpu::take();
    let x = ones([6, 40], &gpu.device.clone().autodiff()).require_grad();
    let costs = || {
        let forward = gpu.cost(|| x.clone().split_sizes(1, &[8, 0, 12, 20]));
        let backward = gpu.cost(|| forward.result[2].clone().backward());
        (forward, backward)
    };
    let [_, (forward, backward)] = [costs(), costs()];
    assert_eq!(forward.launches.len(), 3, "{:?}", forward.launches);
    // Burn's seed, and a launch for each part that is not empty.
    assert_eq!((backward.launches.len(), backward.allocations), (4, 1), "{:?}", backward.launches);
    gpu.capture(|| x.clone().split_sizes(1, &[8, 12, 20]).remove(1).backward());
}

#[test]
fn aligned_stretches_are_views() {
    let gpu = &Gpu::take();
    let x = ones([64, 256], &gpu.device);
    let cost = gpu.cost(|| x.clone().split_sizes(0, &[4; 16]));
    assert_eq!((cost.launches.len(), cost.allocations), (0, 0), "{:?}", cost.launches);
}

#[test]
fn packed_sequences_take_one_launch_and_a_scan() {
    let gpu = &Gpu::take();
    for count in [3, 500] {
        let list: Vec<_> = (0..count).map(|i| i % 7).collect();
        let total = list.iter().sum::<i32>() as usize;
        let (packed, batch) =
            (ones([total, 8], &gpu.device), ones([count as usize, 9, 8], &gpu.device));
        let tensor = Tensor::<1, Int>::from_data(&list[..], &gpu.device);
        let options = StackOptions::new().with_dims([0]).with_size([9]);
        for (lengths, launches) in [(Sequences::from(&list), 1), (tensor.into(), 2)] {
            let lengths = lengths.with_total(total);
            let calls: [&dyn Fn() -> Any; 3] = [
                &|| any(packed.clone().pad_packed::<3>(&lengths, &options).0),
                &|| any(batch.clone().pack_padded::<2>(&lengths)),
                &|| any(packed.clone().segment_reduce(&lengths, Reduce::Sum)),
            ];
            for call in calls {
                let cost = gpu.cost(call);
                assert_eq!(cost.launches.len(), launches, "{:?}", cost.launches);
            }
        }
    }
}

fn any<const D: usize>(x: Tensor<D>) -> Any {
    Any(x.into_dispatch())
}

#[test]
fn sequences_of_a_given_size_read_nothing_back() {
    let gpu = &Gpu::take();
    let autodiff = gpu.device.clone().autodiff();
    let x = ones([12, 8], &autodiff).require_grad();
    let lengths = Tensor::<1, Int>::from_ints([5, 0, 7], &autodiff);
    gpu.capture(|| {
        let options = StackOptions::new().with_dims([0]).with_size([8]);
        let (batch, kept): (Tensor<3>, _) = x.clone().pad_packed(&lengths, &options);
        let pooled = batch.pack_padded::<2>(&kept).segment_reduce(&kept, Reduce::Max);
        (kept.offsets(), kept.mask(1), pooled.backward())
    });
    let read_back = || gpu.capture(|| x.clone().pad_packed::<3>(&lengths, &StackOptions::new()));
    assert!(support::catch(read_back).is_err(), "a read-back goes unnoticed");
}

#[test]
fn new_lengths_compile_no_shader() {
    let gpu = &Gpu::take();
    let shaders = LaunchedKernels::new();
    for lengths in [&[2, 3][..], &[7, 0, 1, 30], &[4; 90]] {
        let packed = ones([lengths.iter().sum(), 8], &gpu.device);
        gpu.cost(|| {
            packed.pad_packed::<3>(lengths, &StackOptions::new()).0.pack_padded::<2>(lengths)
        });
    }
    assert_eq!(shaders.finish().len(), 2);
}

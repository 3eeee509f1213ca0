//! What a resize costs a GPU.

use burn::prelude::*;
use burn_shapeops::prelude::*;
use cubecl::launched::LaunchedKernels;

use crate::Gpu;

fn leaf(gpu: &Gpu, shape: [usize; 4]) -> Tensor<4> {
    Tensor::from_data(TensorData::full(shape, 1f32), &gpu.device.clone().autodiff()).require_grad()
}

/// Our launches forward and backward. Burn's own make the seed.
fn launches(gpu: &Gpu, x: &Tensor<4>, size: &[usize], options: &Resize) -> [usize; 2] {
    let forward = gpu.cost(|| x.clone().resize(size, options));
    let backward = gpu.cost(|| x.grad(&forward.result.clone().backward()));
    assert!(forward.launches.iter().all(|name| name.contains("shapeops")), "{options:?}");
    [forward.launches, backward.launches]
        .map(|names| names.iter().filter(|name| name.contains("shapeops")).count())
}

#[test]
fn two_axes_share_a_launch_unless_their_taps_are_many() {
    let gpu = &Gpu::take();
    let x = leaf(gpu, [2, 3, 24, 24]);
    let smooth = Resize::cubic().with_antialias(true);
    let cases: [(&[usize], Resize, [usize; 2]); 7] = [
        (&[48, 48], Resize::nearest(), [1, 1]),
        (&[48, 48], Resize::linear(), [1, 1]),
        (&[48, 48], Resize::cubic(), [1, 2]),
        (&[8, 8], smooth.clone(), [2, 1]),
        (&[8], smooth, [1, 1]),
        (&[6, 48, 48], Resize::linear(), [2, 2]),
        (&[24, 24], Resize::linear(), [0, 0]),
    ];
    for (size, options, want) in cases {
        assert_eq!(launches(gpu, &x, size, &options), want, "{size:?}, {options:?}");
    }
}

#[test]
fn a_long_sum_is_split() {
    let gpu = &Gpu::take();
    assert_eq!(launches(gpu, &leaf(gpu, [1, 1, 1, 64]), &[1], &Resize::area()), [1, 1]);
    assert_eq!(launches(gpu, &leaf(gpu, [1, 1, 1, 5000]), &[1], &Resize::area()), [3, 1]);
}

#[test]
fn a_new_size_or_mode_compiles_no_shader() {
    let gpu = &Gpu::take();
    let shaders = |input: [usize; 2], work: &dyn Fn(Tensor<4>) -> Tensor<4>| {
        let (x, launched) = (leaf(gpu, [2, 3, input[0], input[1]]), LaunchedKernels::new());
        gpu.cost(|| {
            let y = work(x.clone());
            (x.grad(&y.backward()), y)
        });
        launched.finish()
    };
    let mut known = shaders([5, 7], &|x| x.resize([9, 11], &Resize::linear()));
    known.extend(shaders([5, 7], &|x| x.resize([9, 11], &Resize::nearest())));
    for (input, size, options) in [
        ([33, 16], [7, 52], Resize::nearest_exact()),
        ([3, 5], [101, 256], Resize::cubic()),
        ([96, 301], [3, 1], Resize::linear().with_antialias(true)),
    ] {
        // Burn's kernel for the seed depends on its size.
        known
            .extend(shaders(size, &|x| x.reshape([-1, 1, 1, 1]).reshape([2, 3, size[0], size[1]])));
        let used = shaders(input, &|x| x.resize(size, &options));
        assert!(used.is_subset(&known), "{input:?} to {size:?} compiled more");
    }
}

#[test]
fn channels_stay_last() {
    let gpu = &Gpu::take();
    let pixels = Tensor::<4>::from_data(TensorData::full([2, 5, 6, 8], 1f32), &gpu.device);
    for options in [Resize::nearest(), Resize::linear()] {
        let y = pixels.clone().permute([0, 3, 1, 2]).resize([10, 12], &options);
        gpu.device.sync().unwrap();
        // Only a tensor that lies in this order is flattened without a copy.
        let flat = gpu.cost(|| y.clone().rearrange::<1>("b c h w -> (b h w c)", &[]));
        assert_eq!(flat.launches, [""; 0], "{options:?}");
    }
}

/// The tables stay on the device, so nothing is uploaded while a graph is recorded.
#[test]
fn a_graph_can_record_it() {
    let gpu = &Gpu::take();
    let x = leaf(gpu, [1, 2, 3, 4]);
    let (graph, (y, gradient)) = gpu.capture(|| {
        let y = x.clone().resize([6, 8], &Resize::nearest()).resize([12, 16], &Resize::linear());
        (y.clone().inner(), x.grad(&y.backward()).unwrap())
    });
    // SAFETY: the graph's input and outputs are alive, and nothing else uses the device.
    unsafe { graph.replay() }.unwrap();
    assert_eq!(y.into_data(), TensorData::full([1, 2, 12, 16], 1f32));
    assert_eq!(gradient.into_data(), TensorData::full([1, 2, 3, 4], 16f32));
}

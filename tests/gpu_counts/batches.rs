//! What the ops that build a batch cost a GPU.

use burn::prelude::*;
use burn_shapeops::{ImageView, image_batch_with_lengths, prelude::*};
use cubecl::launched::LaunchedKernels;

use crate::{Gpu, support};

#[test]
fn windows_take_one_launch_and_one_shader() {
    let gpu = &Gpu::take();
    let bytes = vec![7u8; 3 * 80 * 80];
    let options = ImageOptions::new().with_mean([0.1, 0.2, 0.3]).with_std(0.5);
    let view = |i: usize| {
        let view = match i % 2 {
            0 => {
                let [height, width] = [1 + i % 80, 80 - i % 7];
                ImageView::new(&bytes[..height * width * 3], [height, width, 3])
            }
            _ => ImageView::planar(&bytes, [3, 9, 1 + i % 50]).with_row_stride(64),
        };
        let view = match i % 5 {
            1 => view.with_resize([3 + i % 20, 11]),
            2 => view.with_border(Border::Reflect),
            _ => view,
        };
        view.with_origin(3 - i as i32 % 9, i % 5).with_mirror(i.is_multiple_of(3))
    };
    let shaders = LaunchedKernels::new();
    for (count, size) in [(1, [1, 1]), (2, [32, 32]), (7, [5, 33]), (500, [16, 7])] {
        let views: Vec<_> = (0..count).map(view).collect();
        for options in [options.clone(), options.clone().with_fill(114)] {
            let cost = || gpu.cost(|| image_batch(&views, size, &options, &gpu.device));
            let [_, cost] = [cost(), cost()];
            assert_eq!((cost.launches.len(), cost.allocations), (1, 1), "{:?}", cost.launches);
        }
    }
    assert_eq!(shaders.finish().len(), 1);

    let (_, lengths) = image_batch_with_lengths(&[view(0), view(1)], [8, 8], &options, &gpu.device);
    assert_eq!(gpu.cost(|| lengths.along(2)).launches.len(), 0);
}

#[test]
fn a_stack_writes_each_item_once() {
    let gpu = &Gpu::take();
    let autodiff = gpu.device.clone().autodiff();
    let item = |len| Tensor::<2>::from_data(TensorData::full([len, 3], 1f32), &autodiff);
    let items = vec![item(5).require_grad(), item(7), item(2).require_grad()];
    let costs = || {
        let forward = gpu.cost(|| pad_stack::<2, 3, _>(items.clone(), &StackOptions::new()));
        let backward = gpu.cost(|| forward.result.clone().backward());
        (forward, backward)
    };
    let [_, (forward, backward)] = [costs(), costs()];
    assert_eq!((forward.launches.len(), forward.allocations), (3, 1), "{:?}", forward.launches);
    // Burn's seed, and a launch for each item that wants a gradient.
    assert_eq!((backward.launches.len(), backward.allocations), (3, 2), "{:?}", backward.launches);
    gpu.capture(|| pad_stack::<2, 3, _>(items.clone(), &StackOptions::new()).backward());
}

#[test]
fn rows_read_nothing_back() {
    let gpu = &Gpu::take();
    let autodiff = gpu.device.clone().autodiff();
    let x = Tensor::<3>::from_data(TensorData::full([16, 120, 8], 1f32), &autodiff).require_grad();
    let counts = Tensor::<2, Int>::from_data(TensorData::full([16, 120], 5i32), &autodiff);
    let repeated = |size| x.clone().repeat_interleave_rows(1, counts.clone(), size);
    // The scan of the counts, and the gather.
    assert_eq!(gpu.cost(|| repeated(Some(800))).launches.len(), 2);
    gpu.capture(|| {
        let (y, lengths) =
            x.clone().repeat_interleave_rows_with_lengths(1, counts.clone(), Some(800));
        (lengths.along(1), lengths.mask(1), y.backward())
    });
    let read_back = || gpu.capture(|| repeated(None));
    assert!(support::catch(read_back).is_err(), "a read-back goes unnoticed");
}

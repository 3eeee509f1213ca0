//! What a graph can record, and what becomes of a recording that fails.

use burn::prelude::*;
use burn_shapeops::{ErrorKind, pad_stack_with_lengths, prelude::*, try_image_into_bytes};

use crate::{Gpu, support};

/// Tables stay on the device, so a graph can record their ops, and outlives their place in the cache.
#[test]
fn tables_are_captured() {
    let gpu = &Gpu::take();
    let autodiff = gpu.device.clone().autodiff();
    let values = TensorData::new((0..12).map(|i| i as f32).collect(), [6, 2]);
    let x = Tensor::<2>::from_data(values, &autodiff).require_grad();
    let step = || {
        let y = x.clone().normalize_dim(0, [0., 2., 4., 6., 8., 10.], 0.5);
        let y = y.clone().repeat_interleave(0, [1, 0, 2, 0, 0, 3]).pad_dim(
            1,
            (0, 1),
            Border::Median(None),
        );
        let grad = x.grad(&y.backward()).unwrap();
        (y.inner(), grad)
    };
    let (graph, (y, grad)) = gpu.capture(step);
    for count in 2..300 {
        x.clone().inner().repeat_interleave(0, [count, 1, 1, 1, 1, 1]);
    }
    gpu.device.sync().unwrap();
    // SAFETY: the graph's input and outputs are alive, and nothing else uses the device.
    unsafe { graph.replay() }.unwrap();
    assert_eq!(y.into_data(), TensorData::from([[0f32, 2., 1.]; 6]));
    assert_eq!(
        grad.into_data(),
        TensorData::from([3f32, 0., 6., 0., 0., 9.].map(|grad| [grad; 2]))
    );
}

#[test]
fn a_failed_read_is_an_error() {
    let gpu = &Gpu::take();
    let x = Tensor::<3>::from_data(TensorData::full([3, 2, 2], 1f32), &gpu.device);
    let counts = Tensor::<1, Int>::from_ints([1, 2, 3], &gpu.device);
    let read = || {
        let bytes = try_image_into_bytes::<u8, 3>(x.clone(), &ImageOptions::new());
        [bytes.err(), x.clone().try_repeat_interleave_tensor(0, counts.clone(), None).err()]
    };
    gpu.client.graph_prepare().unwrap();
    assert_eq!(read(), [None, None]);
    gpu.client.start_capture().unwrap();
    let errors = read();
    drop(gpu.client.stop_capture());
    assert_eq!(errors.map(|error| error.map(|error| error.kind())), [Some(ErrorKind::Device); 2]);
}

#[test]
fn nothing_is_read_back() {
    let gpu = &Gpu::take();
    let autodiff = gpu.device.clone().autodiff();
    let x = Tensor::<3>::from_data(TensorData::full([4, 5000, 2], 1f32), &autodiff).require_grad();
    let counts = Tensor::<1, Int>::from_data(TensorData::full([5000], 2i32), &autodiff);
    let repeated = || x.clone().repeat_interleave_tensor(1, counts.clone(), Some(9000));
    // The blocks' totals, their scan, the scan of the counts, and the gather.
    assert_eq!(gpu.cost(repeated).launches.len(), 4);
    gpu.capture(|| {
        let y = repeated()
            .pixel_shuffle(2)
            .pad_with([(1, 1), (2, 2)], [Border::Reflect, Border::Maximum(None)]);
        y.clone().slice_sum(y, 2, s![..;-1]).image_to_tensor().backward()
    });
    let read_back = || gpu.capture(|| x.clone().repeat_interleave_tensor(1, counts.clone(), None));
    assert!(support::catch(read_back).is_err(), "a read-back goes unnoticed");
}

/// Without a run to warm up, a table's upload is refused. The next call must upload it again.
#[test]
fn a_refused_table_is_not_kept() {
    let gpu = Gpu::take();
    let x = Tensor::<1>::from_floats([1., 2., 3., 4., 5.], &gpu.device);
    let calls: [(&dyn Fn() -> Tensor<1>, &[f32]); 2] = [
        (&|| x.clone().repeat_interleave(0, [0, 2, 0, 1, 0]), &[2., 2., 4.]),
        (&|| x.clone().normalize_dim(0, [1., 1., 1., 1., -3.], 0.5), &[0., 2., 4., 6., 16.]),
    ];
    for (call, want) in calls {
        gpu.device.sync().unwrap();
        gpu.client.graph_prepare().unwrap();
        gpu.client.start_capture().unwrap();
        let result = support::catch(|| (call(), gpu.device.flush()));
        assert!(gpu.client.stop_capture().is_err(), "the upload was recorded");
        drop((result, gpu.device.sync()));
        assert_eq!(call().into_data(), TensorData::from(want));
    }
}

#[test]
fn lengths_and_masks_are_captured() {
    let gpu = Gpu::take();
    let item =
        |shape: [usize; 2]| Tensor::<2>::from_data(TensorData::full(shape, 1f32), &gpu.device);
    let items = vec![item([1, 2]), item([2, 1])];
    let (graph, (rows, mask)) = gpu.capture(|| {
        let (_, lengths) = pad_stack_with_lengths::<2, 3, _>(items.clone(), &StackOptions::new());
        // The sum must not be done in place, on the lengths that the device keeps.
        (lengths.along(1) + 10, lengths.mask_dims::<3>(&[1, 2]))
    });
    for _ in 0..2 {
        // SAFETY: the graph's inputs and outputs are alive, and nothing else uses the device.
        unsafe { graph.replay() }.unwrap();
    }
    assert!(rows.into_data().iter::<i64>().eq([11, 12]));
    assert!(mask.int().into_data().iter::<i64>().eq([0, 0, 1, 1, 0, 1, 0, 1]));
}

//! Calls that must not lead Burn's fusion into one of its faults.

use burn::{
    backend::{Dispatch, ops::FloatTensorOps},
    prelude::*,
    tensor::{DType, Slice},
};
use burn_shapeops::{Reduce, prelude::*};

use crate::{
    check::{Call, assert_close, numbers},
    layout::Layout,
    support::{
        op::Op,
        tensor::Any,
        windows::{Slide, Sliding},
    },
    thresholds::{pad, repeat, statistics},
};

matrix!(
    results_with_unit_axes,
    inputs_with_unit_axes,
    zeros_beside_empty_tensors,
    ops_in_a_chain,
    views_with_odd_strides_in_a_chain,
    a_repeat_beside_a_transposed_product
);

/// An input that is the middle of a chain of elementwise ops must give the values of one that is held.
fn ops_in_a_chain(device: &Device) {
    let doubled = |x: Any| Any(Dispatch::float_mul_scalar(x.0, 2.into()));
    let constant = Border::Constant(7.into(), (-9).into());
    for shape in [&[2, 4, 8][..], &[3, 1, 5], &[1, 4, 1]] {
        let counts: Vec<_> = (0..shape[2] as i64).map(|i| (i + 2) % 3).collect();
        let ops = [
            repeat(-1, &[2]),
            repeat(0, &[3]),
            repeat(2, &counts),
            pad(3, &[(3, 1)], Border::Reflect),
            pad(3, &[(1, 0), (0, 0)], Border::Edge),
            pad(3, &[(1, 3)], constant),
            pad(3, &[(0, 2), (0, 0)], constant),
            Op::CyclicShift { shifts: vec![1], dims: vec![0] },
            crate::resize::linear(&[0, 2], &[1, 6]),
            crate::resize::nearest(&[1], &[3]),
            Op::Sliding(Sliding::windows(&[Slide { padding: (1, 1), ..Slide::new(2, 3) }], None)),
            Op::Sliding(Sliding::overlap_add(
                &[Slide::new(1, shape[2])],
                None,
                &[shape[1] + shape[2] - 1],
                Reduce::Sum,
            )),
            Op::Normalize(0, statistics(shape[0])),
            Op::SliceSum(0, Slice::full()),
        ];
        for (op, layout) in
            ops.iter().flat_map(|op| [(op, Layout::Contiguous), (op, Layout::Permuted)])
        {
            let x = layout.build(
                &mut numbers(shape.iter().product(), 101, 0),
                shape,
                DType::F32,
                device,
            );
            let chained = doubled(op.apply(doubled(x.clone()), Some(x.clone()))).values();
            let held = doubled(x.clone());
            let alone = op.apply(held.clone(), Some(x)).values();
            let want: Vec<_> = alone.iter().map(|value| 2.0 * value).collect();
            assert_close(&format!("{op:?} on {shape:?}, {layout:?}"), &chained, &want, 1e-6);
        }
    }
}

/// Burn gets a product's gradient wrong if a factor's fastest axis has length 1.
fn results_with_unit_axes(device: &Device) {
    let calls = [
        Call::new(repeat(0, &[3]), &[&[4, 8, 1]], "f32"),
        Call::new(pad(2, &[(-2, 0), (0, 0)], Border::Edge), &[&[3, 36]], "f32"),
        Call::new(pad(2, &[(-2, 0), (2, 2)], Border::Edge), &[&[3, 36]], "f32"),
        Call::new(pad(3, &[(-1, 0), (0, 0), (2, 2)], Border::Wrap), &[&[2, 8, 12]], "f32"),
    ];
    for call in calls {
        call.with_layout(Layout::Permuted).check(device);
    }
}

/// In place, Burn misreads an input whose axis of length 1 has an odd stride.
fn inputs_with_unit_axes(device: &Device) {
    for shape in [&[1, 8][..], &[8, 1], &[1, 4, 8], &[4, 1, 8], &[1, 3, 8], &[1, 4, 2, 8]] {
        for layout in [Layout::Pitched, Layout::Permuted, Layout::ChannelsLast] {
            for (dim, &channels) in (0..).zip(shape) {
                for op in [Op::Normalize, Op::Denormalize] {
                    let call = Call::new(op(dim, statistics(channels)), &[shape], "f32");
                    call.with_layout(layout).check(device);
                }
            }
            let sum = Op::SliceSum(0, Slice::full());
            Call::new(sum, &[shape, shape], "f32").with_layout(layout).check(device);
        }
    }
}

/// Burn fuses a length of 1 with a length of 0, and then writes nothing.
fn zeros_beside_empty_tensors(device: &Device) {
    let slices = vec![Slice::new(0, None, -2), Slice::new(1, Some(-1), 3)];
    let calls = [
        Call::new(repeat(2, &[0]), &[&[1, 16, 1, 2, 6]], "f32"),
        Call::new(pad(2, &[(-1, 0), (0, 0)], Border::Edge), &[&[1, 8]], "f32"),
        Call::new(Op::SliceAdd(slices), &[&[1, 1], &[1, 0]], "f32"),
        Call::new(Op::SliceSum(0, Slice::from(0..0)), &[&[0, 8], &[1, 8]], "f32"),
    ];
    for call in calls {
        // With and without gradient checkpointing.
        for seed in [1, 2] {
            Call { seed, ..call.clone() }.check(device);
        }
    }
}

fn ramp<const D: usize>(shape: [usize; D], device: &Device) -> Tensor<D> {
    let values = (0..shape.iter().product()).map(|i: usize| i as f32).collect();
    Tensor::from_data(TensorData::new(values, shape), device)
}

/// Burn's fused kernels load vectors from a view whose outer strides are no multiple of a vector.
fn views_with_odd_strides_in_a_chain(device: &Device) {
    for (height, width) in [(17, 18), (13, 20), (61, 62)] {
        let (x, skip) = (ramp([4, 12, 12], device), ramp([4, height, width], device));
        let (top, left) = (height - 12, width - 12);
        let y = x.slice_sum_dims(skip, s![.., top.., left..]) * 2 + 1;
        let sum = |i: usize| i + (i / 144 * height + top + i / 12 % 12) * width + left + i % 12;
        let want: Vec<_> = (0..4 * 144).map(|i| (2 * sum(i) + 1) as f32).collect();
        assert_eq!(y.into_data(), TensorData::new(want, [4, 12, 12]), "{height} by {width}");
    }
    let frames: Tensor<3> = ramp([4, 41], device).unfold(1, 16, 8);
    let y = frames.normalize_dim(0, [0., 41., 82., 123.], 0.5) + 1;
    let want: Vec<_> = (0..4 * 64).map(|i| (2 * (i / 16 % 4 * 8 + i % 16) + 1) as f32).collect();
    assert_eq!(y.into_data(), TensorData::new(want, [4, 4, 16]));
}

/// Once Burn has seen a sequence of ops, it joins those whose shapes match, related or not.
fn a_repeat_beside_a_transposed_product(device: &Device) {
    type Doubling = fn(Tensor<2>) -> Tensor<2>;
    let ops: [(Doubling, [f32; 8]); 3] = [
        (|x| x.repeat_interleave(1, 2), [0., 0., 1., 1., 2., 2., 3., 3.]),
        (|x| x.pad_dim(1, 2, Border::Reflect), [2., 1., 0., 1., 2., 3., 2., 1.]),
        (|x| x.pad_dim(1, (0, 4), Border::constant(9)), [0., 1., 2., 3., 9., 9., 9., 9.]),
    ];
    for (op, want) in ops.into_iter().flat_map(|op| [op; 3]) {
        let (row, x) = (ramp([8, 1], device).transpose(), ramp([1, 4], device));
        let (product, y) = (row * 3, op(x));
        assert_eq!(y.into_data(), TensorData::from([want]));
        assert!(product.into_data().iter::<f32>().eq((0..8u8).map(|i| f32::from(3 * i))));
    }
}

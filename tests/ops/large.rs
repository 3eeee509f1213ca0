//! Sizes past the limits of a launch's grid and of 32-bit indices.

use burn::{prelude::*, tensor::DType};
use burn_shapeops::prelude::*;

use crate::{
    check::Call,
    support::op::Op,
    thresholds::{blocks, pad, repeat, statistics},
};

matrix!(
    a_batch_of_65536,
    lines_too_long_for_one_cube,
    the_longest_lines_for_one_cube,
    a_sum_of_many_millions
);

fn a_batch_of_65536(device: &Device) {
    const N: usize = 1 << 16;
    let calls = [
        Call::new(Op::DepthToSpace(blocks(&[2], false)), &[&[N, 2, 2]], "f32"),
        Call::new(repeat(1, &[1, 2]), &[&[N, 2]], "f32"),
        Call::new(pad(2, &[(0, 1)], Border::Edge), &[&[N, 1]], "f32"),
        Call::new(Op::ToTensor(Some(statistics(2))), &[&[N, 1, 1, 2]], "f32"),
        Call::new(Op::SliceSum(1, (1..).into()), &[&[N, 1], &[N, 2]], "f32"),
    ];
    calls.iter().for_each(|call| call.check(device));
}

fn lines_too_long_for_one_cube(device: &Device) {
    let values: Vec<i32> = (0..=1 << 20).collect();
    let x = Tensor::<1, Int>::from_ints(&values[..], device).pad_dim(0, (1, 0), Border::Mean(None));
    assert_eq!(x.narrow(0, 0, 1).into_scalar::<i64>(), 1 << 19);
    Call::new(pad(1, &[(9000, 1)], Border::ReflectOdd), &[&[2]], "f64").check(device);
}

/// Lavapipe cuts a shader's loops short, so these are the longest that a GPU takes.
fn the_longest_lines_for_one_cube(device: &Device) {
    let device = device.clone().autodiff();
    let padded = |len: usize, border: Border| {
        let values = TensorData::new((0..len).map(|i| i as f32).collect(), [len]);
        let x = Tensor::<1>::from_data(values, &device).require_grad();
        let y = x.clone().pad_dim(0, 2, border);
        let grad: Vec<f32> = x.grad(&y.backward()).unwrap().into_data().iter().collect();
        (y.into_data().iter::<f32>().last().unwrap(), grad)
    };
    let len = (1 << 20) - 4;
    let last = (len - 1) as f32;
    for (border, value, ends) in [
        (Border::Maximum(None), last, [1.0, 1.0, 5.0]),
        (Border::ReflectOdd, last + 2.0, [0.0, 0.0, 5.0]),
        (Border::linear_ramp(0), 0.0, [1.0, 1.0, 1.5]),
        (Border::Mean(Some((len, 2))), last - 0.5, [1.0, 2.0, 2.0]),
        (Border::Median(Some((1 << 14, 3))), last - 1.0, [1.0, 3.0, 1.0]),
    ] {
        let (got, grad) = padded(len, border);
        let close = grad[len - 3..].iter().zip(ends).all(|(got, want)| (got - want).abs() < 1e-4);
        assert!(got == value && close, "{border:?} gives {got} and {:?}", &grad[len - 3..]);
    }
    Call::new(pad(1, &[(5, 5)], Border::Median(None)), &[&[1 << 14]], "f64").check(&device.inner());
}

/// A GPU adds this up in several launches, and a half float in f32 until the last.
fn a_sum_of_many_millions(device: &Device) {
    let Some(dtype) = crate::support::dtype("f16", device) else { return };
    let (device, count) = (device.clone().autodiff(), (1 << 24) + (1 << 20));
    let x = Tensor::<1>::from_data([1f32], (&device, dtype)).require_grad();
    let weight = Tensor::<1>::from_data([1.0 / 4096f32], (&device, dtype));
    let grads = (x.clone().repeat_interleave(0, count) * weight).backward();
    assert_eq!(x.grad(&grads).unwrap().into_scalar::<f32>(), 4352.0);
}

/// A launch of more than 65,535 cubes is folded into a second dimension, and rounded up.
#[test]
#[cfg(feature = "wgpu")]
fn more_cubes_than_one_dimension_holds() {
    let device = crate::support::device("wgpu").autodiff();
    // A cube for each line, forward and backward.
    Call::new(pad(2, &[(1, 0)], Border::Mean(None)), &[&[65_601, 2]], "f32")
        .check(&device.clone().inner());

    // A unit for each element, as an unaligned sum in place has.
    let len = 65_601 * 256 + 1;
    let ones = |len| Tensor::<1>::from_data(TensorData::full([len], 1f32), &device).require_grad();
    let (a, b) = (ones(len), ones(len + 1));
    let y = (a * 2).slice_sum(b.clone(), 0, 1..);
    let grad = b.grad(&y.backward()).unwrap().into_data();
    assert!(y.into_data().as_slice::<f32>().unwrap().iter().all(|&sum| sum == 3.0));
    let (first, rest) = grad.as_slice::<f32>().unwrap().split_first().unwrap();
    assert!(*first == 0.0 && rest.iter().all(|&grad| grad == 1.0));
}

#[test]
#[cfg(any(feature = "flex", feature = "ndarray"))]
#[ignore = "needs 7 GB of memory and a release build"]
fn more_than_two_billion_elements() {
    for name in crate::support::DEVICES.iter().filter(|&&name| name != "wgpu") {
        let device = crate::support::device(name);
        let (rows, run) = (4, (1usize << 29) + 6);
        let x = Tensor::<2, Int>::from_data([[1u8], [2], [3], [4]], (&device, DType::U8));
        let x = x.repeat_interleave(1, run).pad_dim(1, (0, 2), Border::constant(9));
        assert!(x.shape().num_elements() > 1 << 31);
        let bytes = x.pixel_shuffle([rows]).pad_dim(1, (0, 3), Border::Reflect).into_data();
        let (body, tail) = bytes.as_bytes().split_at(rows * run);
        assert!(body.chunks(rows).all(|chunk| chunk == [1, 2, 3, 4]), "{name}");
        assert_eq!(tail, [9; 11], "{name}");
    }
}

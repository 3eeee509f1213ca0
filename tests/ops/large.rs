//! Sizes past the limits of a launch's grid and of 32-bit indices.

use burn::{prelude::*, tensor::DType};
use burn_shapeops::prelude::*;

use crate::{
    check::Call,
    support::op::Op,
    thresholds::{blocks, pad, repeat, statistics},
};

matrix!(a_batch_of_65536, lines_too_long_for_one_cube);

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
    let x =
        Tensor::<1, Int>::arange(0..(1 << 20) + 1, device).pad_dim(0, (1, 0), Border::Mean(None));
    assert_eq!(x.narrow(0, 0, 1).into_scalar::<i64>(), 1 << 19);
    Call::new(pad(1, &[(9000, 1)], Border::ReflectOdd), &[&[2]], "f64").check(device);
}

/// A launch of more than 65,535 cubes is folded into a second dimension, and rounded up.
#[test]
#[cfg(feature = "wgpu")]
fn more_cubes_than_one_dimension_holds() {
    let device = crate::support::device("wgpu").autodiff();
    // A cube for each line.
    Call::new(pad(2, &[(1, 0)], Border::Mean(None)), &[&[65_601, 2]], "f32")
        .check(&device.clone().inner());

    // A unit for each element: with counts on the device, forward of the sum and backward.
    let len = 65_601 * 256;
    let ramp = || (Tensor::<1, Int>::arange(0..len as i64, &device) % 1000).float();
    let x = ramp().cast(DType::F16).require_grad();
    let y = x.clone().repeat_interleave_tensor(0, Tensor::from_ints([1], &device), Some(len));
    let grads = (y * ramp().cast(DType::F16)).backward();
    assert!(x.grad(&grads).unwrap().equal(x.inner()).all().into_scalar::<bool>());
    let sum = ramp().inner().slice_add(1.., ramp().inner().narrow(0, 1, len - 1));
    assert!(sum.equal(ramp().inner() * 2).all().into_scalar::<bool>());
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

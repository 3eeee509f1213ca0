//! Bad windows are refused with a message that names the axis.

use burn::{prelude::*, tensor::DType};
use burn_shapeops::{
    Error,
    ErrorKind::{self, InvalidArgument, TooLarge},
    Reduce, overlap_add_output_shape,
    prelude::*,
    windows_output_shape,
};

use crate::{errors::refused, support::catch};

matrix!(
    methods_check_the_rank_and_the_size,
    steps_that_are_never_taken,
    a_huge_padding_is_right_or_refused
);

#[track_caller]
fn fails(result: Result<Shape, Error>, kind: ErrorKind, message: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().starts_with(message), "{error:?}");
}

#[test]
fn both_ops_refuse_bad_windows() {
    let new = || Windows::new([3]);
    for (window, reason) in [
        (Windows::new([0]), "size 0 on axis 1 must be positive"),
        (Windows::new([-3]), "size -3 on axis 1 must be positive"),
        (new().with_stride(0), "stride 0 on axis 1 must be positive"),
        (new().with_dims([0]).with_dilation(0), "dilation 0 on axis 0 must be positive"),
        (new().with_padding([(1, -1)]), "padding (1, -1) on axis 1 is negative"),
        (
            Windows::new([8]).with_padding(1),
            "a window of size 8 with dilation 1 spans 8 elements, and axis 1 has 7",
        ),
        (
            new().with_dilation(3),
            "a window of size 3 with dilation 3 spans 7 elements, and axis 1 has 5",
        ),
        (new().with_dilation(u128::MAX), "a window of size 3 with dilation 1701"),
        (new().with_stride([1, 1]), "stride [1, 1] must have as many entries as size [3]"),
        (new().with_dilation([1, 1]), "dilation [1, 1] must have as many"),
        (new().with_padding([1, 1]), "padding [(1, 1), (1, 1)] must have as many"),
        (new().with_border([Border::Edge; 2]), "borders [Edge, Edge] must have as many"),
        (new().with_dims([0, 1]), "dims [0, 1] must have as many"),
        (new().with_dims([2]), "dim 2 is out of range for rank 2"),
    ] {
        let there = windows_output_shape([2, 5], DType::F32, &window, None);
        fails(there, InvalidArgument, &format!("windows: {reason}"));
        let back = overlap_add_output_shape([2, 3, 3], DType::F32, None, &window, [5]);
        fails(back, InvalidArgument, &format!("overlap_add: {reason}"));
    }
}

#[test]
fn windows_that_do_not_fit_the_input() {
    let check = |shape: &[usize], dtype, window: Windows, kind, reason: &str| {
        fails(
            windows_output_shape(shape, dtype, &window, None),
            kind,
            &format!("windows: {reason}"),
        );
    };
    let (f32, padded) = (DType::F32, || Windows::new([2]).with_padding(1));
    check(&[5], f32, Windows::new([0usize; 0]), InvalidArgument, "size [] must have an entry");
    check(
        &[5],
        f32,
        Windows::new([2, 2]),
        InvalidArgument,
        "size [2, 2] has too many axes for rank 1",
    );
    check(
        &[5, 5],
        f32,
        Windows::new([2, 2]).with_dims([1, -1]),
        InvalidArgument,
        "dims [1, -1] name axis 1 twice",
    );
    check(
        &[5],
        f32,
        padded().with_border(Border::Mean(None)),
        InvalidArgument,
        "border Mean(None) computes",
    );
    check(
        &[1],
        f32,
        padded().with_border(Border::ReflectOdd),
        InvalidArgument,
        "border ReflectOdd computes",
    );
    check(
        &[0],
        f32,
        padded().with_border(Border::Wrap),
        InvalidArgument,
        "border Wrap cannot extend axis 0",
    );
    check(
        &[5],
        DType::U8,
        padded().with_border(256),
        InvalidArgument,
        "dtype u8 cannot hold the fill 256",
    );

    check(
        &[2, 5],
        f32,
        padded().with_padding(u64::MAX),
        TooLarge,
        "with padding (18446744073709551615, ",
    );
    check(
        &[1 << 41],
        f32,
        Windows::new([1u64 << 40]),
        TooLarge,
        "with size [1099511627776] on axes [0], the size",
    );
    let sparse = Windows::new([1, 1]).with_padding(1u64 << 40).with_stride(1u64 << 40);
    check(&[5, 5], f32, sparse, TooLarge, "with the padding, the size");

    let pattern = windows_output_shape([2, 5], f32, &padded(), Some("b n -> n b"));
    fails(
        pattern,
        InvalidArgument,
        "windows_as: pattern \"b n -> n b\": the left side is for rank 2",
    );
}

#[test]
fn sums_that_do_not_fit_the_input() {
    let window = || Windows::new([3]);
    let check = |shape: &[usize], dtype, window: Windows, size: &[usize], reason: &str| {
        let result = overlap_add_output_shape(shape, dtype, None, &window, size);
        fails(result, InvalidArgument, &format!("overlap_add: {reason}"));
    };
    let (f32, mean) = (DType::F32, window().with_reduction(Reduce::Mean));
    check(
        &[2, 4, 3],
        f32,
        window(),
        &[9],
        "output size 9 on axis 1 has 7 windows, and the input has 4",
    );
    check(
        &[2, 4, 2],
        f32,
        window(),
        &[6],
        "the windows have size 3 on axis 1, and the input has 2 taps",
    );
    check(
        &[4, 3],
        f32,
        window(),
        &[6, 6],
        "output_size [6, 6] must have as many entries as size [3]",
    );
    check(&[3], f32, window(), &[3], "windows of size [3] need 1 axes of positions and 1 of taps");
    check(&[4, 3], DType::I32, mean, &[6], "Mean needs floats, and the input is I32");
    check(&[4, 3], f32, window().with_reduction(Reduce::Max), &[6], "the reduction is Max");

    let sparse = window().with_stride(1u64 << 62);
    let huge = overlap_add_output_shape([8, 1, 3], f32, None, &sparse, [1 << 61]);
    fails(huge, TooLarge, "overlap_add: with the output size on axes [1], the size");

    let from = |pattern| overlap_add_output_shape([2, 15], f32, Some(pattern), &window(), [6]);
    let lengths =
        "overlap_add_from: pattern \"b (t n) -> b n t\" with n = 4, t = 3: `(t n)` needs length 12";
    fails(from("b (t n) -> b n t"), InvalidArgument, lengths);
    fails(from("b (t n -> b n t"), InvalidArgument, "overlap_add_from: pattern");
    fails(
        from("... -> ..."),
        InvalidArgument,
        "overlap_add_from: the windows have size 3 on axis 0",
    );
}

fn methods_check_the_rank_and_the_size(device: &Device) {
    let (x, window) = (|| Tensor::<2>::ones([4, 3], device), Windows::new([3]));
    refused(|| x().windows::<2>(&window), "windows", "the result [4, 1, 3] does not have rank 2");
    refused(
        || x().overlap_add::<2>(&window, [6]),
        "overlap_add",
        "the result [6] does not have rank 2",
    );
    refused(|| x().bool().overlap_add::<1>(&window, [6]), "overlap_add", "has no sum");

    let long = Windows::new([1u64 << 23]).with_padding(1u64 << 23);
    refused(|| x().windows::<3>(&long), "windows", "the result [4, 8388612, 8388608] needs");
    let sparse = window.with_stride(1u64 << 46);
    refused(|| x().overlap_add::<1>(&sparse, [4 << 46]), "overlap_add", "needs");
}

fn steps_that_are_never_taken(device: &Device) {
    let x = Tensor::<1>::from_floats([1., 2., 3.], device);
    let first = x.clone().windows::<2>(&Windows::new([2]).with_stride(u128::MAX));
    assert_eq!(first.into_data(), TensorData::from([[1f32, 2.]]));
    let single = x.windows::<2>(&Windows::new([1]).with_dilation(u128::MAX));
    assert_eq!(single.into_data(), TensorData::from([[1f32], [2.], [3.]]));
}

/// The result is tiny, but an index into the padded axis needs more than 32 bits.
fn a_huge_padding_is_right_or_refused(device: &Device) {
    let window = Windows::new([2]).with_padding(1u64 << 40).with_stride(1u64 << 40);
    let x = Tensor::<1>::from_floats([1., 2., 3.], device);
    let frames = Tensor::<2>::from_floats([[1., 2.], [3., 4.], [5., 6.]], device);
    for (got, want) in [
        (
            catch(|| x.windows::<2>(&window).into_data()),
            TensorData::from([[0f32, 0.], [1., 2.], [0., 0.]]),
        ),
        (
            catch(|| frames.overlap_add::<1>(&window, [3]).into_data()),
            TensorData::from([3f32, 4., 0.]),
        ),
    ] {
        match got {
            Ok(got) => assert_eq!(got, want),
            Err(message) => assert!(message.contains("padded to [2199023255555]"), "{message}"),
        }
    }
}

//! What a caller may rely on in the results.

use burn::{prelude::*, tensor::DType};
use burn_shapeops::{Reduce, prelude::*};
use proptest::sample::select;

use super::properties::draws;
use crate::{check::numbers, layout::LAYOUTS, properties::for_all, support::tensor::Any};

matrix!(
    an_infinity_stays_in_its_place,
    an_element_under_no_window_is_zero,
    half_floats_are_rounded_once,
    columns_make_a_convolution,
    burn_may_write_over_the_windows,
    a_pattern_may_have_an_ellipsis
);

fn an_infinity_stays_in_its_place(device: &Device) {
    let (inf, window) = (f32::INFINITY, Windows::new([3]).with_padding(1));
    let frames: Tensor<2> = Tensor::<1>::from_floats([1., inf, 3., 4.], device).windows(&window);
    let want = [[0., 1., inf], [1., inf, 3.], [inf, 3., 4.], [3., 4., 0.]];
    assert_eq!(frames.to_data(), TensorData::from(want));
    assert_eq!(
        frames.overlap_add::<1>(&window, [4]).into_data(),
        TensorData::from([2., inf, 9., 8.])
    );

    // What falls on the padding is dropped, and not multiplied by 0.
    let frames = Tensor::<2>::from_floats([[f32::NAN, 5., inf]], device);
    assert_eq!(frames.overlap_add::<1>(&window, [1]).into_data(), TensorData::from([5f32]));
}

fn an_element_under_no_window_is_zero(device: &Device) {
    let window = Windows::new([2]).with_stride(2).with_dilation(2).with_reduction(Reduce::Mean);
    let frames = Tensor::<2>::from_floats([[1., 2.], [4., 5.]], device);
    let want = TensorData::from([1f32, 0., 3., 0., 5., 0.]);
    assert_eq!(frames.overlap_add::<1>(&window, [6]).into_data(), want);
}

/// In f16, adding 1 to 2048 changes nothing.
fn half_floats_are_rounded_once(device: &Device) {
    if device.supports_dtype(DType::F16) {
        let frames = Tensor::<2>::from_data(
            [[2048.; 5], [1.; 5], [1.; 5], [1.; 5], [1.; 5]],
            (device, DType::F16),
        );
        let sums: Tensor<1> = frames.overlap_add(&Windows::new([5]), [9]);
        assert_eq!(sums.into_data().iter::<f32>().nth(4), Some(2052.));
    }
}

/// The result goes straight into elementwise ops and a `matmul`, which a GPU fuses.
fn columns_make_a_convolution(device: &Device) {
    let random = |shape: [usize; 4], seed| {
        Tensor::<4>::from_data(
            TensorData::new(numbers(shape.iter().product(), 7, seed), shape),
            device,
        )
    };
    let (x, weight) = (random([2, 4, 9, 8], 1), random([5, 4, 3, 3], 2));
    for (stride, padding) in [(1, 1), (2, 0), (3, 0)] {
        let window = Windows::new([3, 3]).with_stride(stride).with_padding(padding);
        let columns: Tensor<3> = x.clone().windows_as(&window, "b c h w i j -> b (c i j) (h w)");
        let got = weight.clone().reshape([1, 5, 36]).matmul(columns * 2) / 2;
        let options = burn::tensor::ops::ConvOptions::new([stride; 2], [padding; 2], [1, 1], 1);
        let want = burn::tensor::module::conv2d(x.clone(), weight.clone(), None, options);
        assert_eq!(got.into_data(), want.flatten::<3>(2, 3).into_data(), "stride {stride}");
    }
}

/// Burn works in place on a tensor that nothing else holds. Were the windows a view whose elements
/// overlap, such an op would change some of them twice.
fn burn_may_write_over_the_windows(device: &Device) {
    use burn::backend::{Dispatch, ops::FloatTensorOps};
    for_all(device, (draws(), select(&LAYOUTS[..])), |(draw, layout)| {
        let windows = || {
            let mut values = numbers(draw.source.iter().product(), 101, 0);
            draw.windows().apply(layout.build(&mut values, &draw.source, DType::F32, device), None)
        };
        let want: Vec<_> = windows().values().iter().map(|value| value + 1.0).collect();
        assert_eq!(Any(Dispatch::float_add_scalar(windows().0, 1.into())).values(), want);
    });
}

fn a_pattern_may_have_an_ellipsis(device: &Device) {
    let x = Tensor::<1, Int>::arange(0..24, device).reshape([2, 2, 6]);
    let window = Windows::new([3]).with_stride(3);
    let joined: Tensor<3, Int> = x.clone().windows_as(&window, "... n t -> ... (t n)");
    assert!(joined.to_data().iter::<i32>().take(6).eq([0, 3, 1, 4, 2, 5]));
    let back: Tensor<3, Int> = joined.overlap_add_from("... (t n) -> ... n t", &window, [6]);
    assert_eq!(back.to_data(), x.to_data());

    // Here the ellipsis covers the positions.
    let taps_first: Tensor<4, Int> = x.clone().windows_as(&window, "... t -> t ...");
    let back: Tensor<3, Int> = taps_first.overlap_add_from("t ... -> ... t", &window, [6]);
    assert_eq!(back.into_data(), x.into_data());
}

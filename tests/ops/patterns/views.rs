//! Where a view can be the result, it is one, and it behaves like any other tensor.

use burn::prelude::*;
use burn_shapeops::{Reduce, prelude::*};

use crate::paths::{assert_takes, is_cpu, taken};

matrix!(
    nothing_moves,
    a_gradient_is_a_view_only_if_the_result_was,
    writing_to_a_result_leaves_the_input_alone
);

fn numbers(device: &Device) -> Tensor<3> {
    let values: Vec<_> = (0..48u8).map(f32::from).collect();
    Tensor::from_data(TensorData::new(values, [2, 3, 8]), device)
}

/// Some of NdArray's own ops take only contiguous tensors, so no result there is any other.
fn gives_strided_views(device: &Device) -> bool {
    !format!("{device:?}").contains("NdArray")
}

fn nothing_moves(device: &Device) {
    let x = numbers(device);
    assert_takes(device, &["view"], || {
        drop(x.clone().rearrange::<4>("b n (h d) -> (b n h) 1 d ()", &[("h", 2)]));
    });
    if !gives_strided_views(device) {
        return;
    }
    for pattern in ["b n (h d) -> b h n d", "b n (h d) -> d (b n) 1 h"] {
        assert_takes(device, &["view"], || drop(x.clone().rearrange::<4>(pattern, &[("h", 2)])));
    }
    let reduces_nothing =
        || x.clone().reduce_pattern::<3>("b (n u) d -> d n b", Reduce::Max, &[("u", 1)]);
    assert_takes(device, &["view"], || drop(reduces_nothing()));
}

fn a_gradient_is_a_view_only_if_the_result_was(device: &Device) {
    let x = numbers(&device.clone().autodiff()).require_grad();
    for (pattern, is_view) in [("b n d -> d (b n)", true), ("b n d -> n (b d)", false)] {
        let y = x.clone().rearrange::<2>(pattern, &[]);
        let paths = taken(|| drop(y.backward()));
        let is_view = is_view && gives_strided_views(device);
        assert!(
            !is_cpu(device) || paths.contains(&"view".into()) == is_view,
            "{pattern}: {paths:?}"
        );
    }
}

/// The elements of a repeat may share memory, with the input and with each other.
fn writing_to_a_result_leaves_the_input_alone(device: &Device) {
    let x = numbers(device);
    let ramp = Tensor::<1>::from_floats([0., 100.], device).reshape([2, 1, 1, 1]);
    let want = (x.clone().unsqueeze::<4>() + ramp.clone()).into_data();
    for input in [x.clone(), numbers(device)] {
        let repeated: Tensor<4> = input.repeat_pattern("... -> 2 ...", &[]);
        assert_eq!((repeated + ramp.clone()).into_data(), want);
    }
    let doubled = x.clone().rearrange::<3>("b n d -> d b n", &[]) * 2;
    assert_eq!(doubled.into_data(), (numbers(device).permute([2, 0, 1]) * 2).into_data());
    assert_eq!(x.into_data(), numbers(device).into_data());
}

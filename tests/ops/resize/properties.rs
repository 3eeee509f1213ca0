//! Seeded random resizes, against the reference and against their own adjoints.

use burn::tensor::{DType, Device};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{select, subsequence},
};
use serde_json::{Value, json};

use super::{linear, nearest, pytorch, reference};
use crate::{
    check::{Call, assert_close, numbers},
    layout::{LAYOUTS, Layout},
    paths::assert_takes,
    properties::{ALL, FLOATS, for_all},
    support::{op::Op, resize::Resizing},
};

matrix!(
    nearest_modes,
    weighing_modes,
    the_adjoint_identity_on_every_layout,
    every_loop,
    tensors_of_many_sections,
);

const COORDINATE_MODES: [&str; 5] =
    ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"];

fn nearest_arguments() -> BoxedStrategy<Value> {
    let pytorch = |mode| json!({"library": "pytorch", "mode": mode});
    let onnx = |(coordinates, rounding)| {
        json!({"library": "onnx", "mode": "nearest", "nearest_mode": rounding,
            "coordinate_transformation_mode": coordinates})
    };
    let roundings = select(&["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"][..]);
    prop_oneof![
        select(&["nearest", "nearest-exact"][..]).prop_map(pytorch),
        (select(&COORDINATE_MODES[..]), roundings).prop_map(onnx),
    ]
    .boxed()
}

fn weighing_arguments() -> BoxedStrategy<Value> {
    let pytorch = |(mode, [corners, antialias]): (_, [bool; 2])| json!({"library": "pytorch", "mode": mode, "align_corners": corners, "antialias": antialias});
    let onnx = |(mode, coordinates, a, [antialias, excludes]): (_, _, _, [u8; 2])| {
        json!({"library": "onnx", "mode": mode, "coordinate_transformation_mode": coordinates,
            "cubic_coeff_a": a, "antialias": antialias, "exclude_outside": excludes})
    };
    let curves = || select(&["linear", "cubic"][..]);
    let slopes = select(&[-0.5, -0.75][..]);
    prop_oneof![
        1 => Just(json!({"library": "pytorch", "mode": "area"})),
        3 => (curves(), any::<[bool; 2]>()).prop_map(pytorch),
        3 => (curves(), select(&COORDINATE_MODES[..]), slopes, [0..2u8, 0..2u8]).prop_map(onnx),
    ]
    .boxed()
}

/// A resize of any axes, with a shape for it. Neither side has more than `most` elements.
fn calls(arguments: BoxedStrategy<Value>, most: usize) -> impl Strategy<Value = (Op, Vec<usize>)> {
    let len = || prop_oneof![1 => Just(1usize), 4 => 2..7usize, 1 => Just(16), 3 => 7..70usize];
    let scale = select(&[0.125, 0.25, 0.5, 0.75, 1.0, 1.125, 1.5, 2.0, 2.25, 3.0][..]);
    let axes = vec((len(), len(), scale), 1..=5).prop_flat_map(|axes| {
        let all: Vec<_> = (0..axes.len()).collect();
        (subsequence(all, 1..=axes.len()).prop_shuffle(), Just(axes))
    });
    (arguments, axes, 0..3u8).prop_map(move |(mut args, (dims, mut axes), form)| {
        let longer = |&(input, size, scale): &(usize, usize, f64)| match form {
            0 => (input as f64 * scale.max(1.0)) as usize,
            _ => input.max(size),
        };
        while axes.iter().map(longer).product::<usize>() > most {
            let (input, size, _) = axes.iter_mut().max_by_key(|axis| longer(axis)).unwrap();
            (*input, *size) = (input.div_ceil(2), size.div_ceil(2));
        }
        match form {
            0 => args["scales"] = dims.iter().map(|&dim| axes[dim].2).collect(),
            _ => args["sizes"] = dims.iter().map(|&dim| axes[dim].1).collect(),
        }
        let from_the_end = if form == 1 { axes.len() as isize } else { 0 };
        args["dims"] = dims.iter().map(|&dim| dim as isize - from_the_end).collect();
        (Op::Resize(Resizing::parse(&args)), axes.iter().map(|axis| axis.0).collect())
    })
}

/// Nearest resizes, with the shape of their input.
pub fn nearest_calls() -> impl Strategy<Value = (Op, Vec<Vec<usize>>)> {
    calls(nearest_arguments(), 4000).prop_map(|(op, shape)| (op, vec![shape]))
}

fn check_all(device: &Device, arguments: BoxedStrategy<Value>, dtypes: &'static [&'static str]) {
    let calls = (calls(arguments, 1000), select(dtypes), select(&LAYOUTS[..]), 0..1000u64);
    for_all(device, calls, |((op, shape), dtype, layout, seed)| {
        Call { seed, ..Call::new(op, &[&shape], dtype).with_layout(layout) }.check(device);
    });
}

fn nearest_modes(device: &Device) {
    check_all(device, nearest_arguments(), ALL);
}

fn weighing_modes(device: &Device) {
    check_all(device, weighing_arguments(), FLOATS);
}

/// Checks the values against the reference, and that `<resize(x), g>` is `<x, gradient(g)>`, with
/// `x` and `g` in this layout. The gradient must have the same bits when it is found again.
fn check_with_adjoint(device: &Device, op: &Op, shape: &[usize], layout: Layout) {
    let Op::Resize(resizing) = op else { unreachable!() };
    let (what, device) = (format!("{op:?} on {shape:?}, {layout:?}"), device.clone().autodiff());
    let mut values = numbers(shape.iter().product(), 101, 1);
    let x = layout.build(&mut values, shape, DType::F32, &device).require_grad();
    let (want, output) = reference::values(resizing, values.clone(), shape);
    let y = op.apply(x.clone(), None).values();
    assert_close(&what, &y, &want, 1e-4);
    if y.is_empty() {
        return;
    }

    let mut upstream = numbers(y.len(), 9, 2);
    let seed = layout.build(&mut upstream, &output, DType::F32, &device);
    let gradient = || {
        // Behind a permute, the backward pass gets a strided gradient.
        let mut axes: Vec<_> = (0..shape.len()).collect();
        if layout != Layout::Contiguous {
            axes.reverse();
        }
        let [y, seed] = [op.apply(x.clone(), None), seed.clone()].map(|x| x.permute(&axes));
        y.clone().gradients(Some(seed.clone()), std::slice::from_ref(&x))[0].values()
    };
    let (gradient, again) = (gradient(), gradient());
    assert!(gradient == again, "the gradient of {what} changed");
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    assert_close(&what, &[dot(&values, &gradient)], &[dot(&y, &upstream)], 1e-5);
}

fn the_adjoint_identity_on_every_layout(device: &Device) {
    let arguments = prop_oneof![1 => nearest_arguments(), 3 => weighing_arguments()].boxed();
    for_all(device, calls(arguments, 2000), |(op, shape)| {
        LAYOUTS.into_iter().for_each(|layout| check_with_adjoint(device, &op, &shape, layout));
    });
}

fn every_loop(device: &Device) {
    let smooth = |dims, size| pytorch(dims, size, json!({"mode": "cubic", "antialias": true}));
    let calls: [(&str, Op, &[usize], &str); 12] = [
        ("picks by shuffles", nearest(&[1], &[77]), &[3, 30], "u8"),
        ("picks by shuffles", nearest(&[1], &[21]), &[3, 40], "f32"),
        ("picks by copies", nearest(&[1], &[5]), &[3, 90], "f32"),
        ("picks by copies", nearest(&[0], &[7]), &[3, 40], "f32"),
        ("weighted rows", linear(&[0], &[7]), &[3, 83], "f32"),
        ("weighted rows", smooth(&[0], &[2]), &[1200, 3], "f32"),
        ("two axes in a pass", linear(&[1, 2], &[7, 9]), &[2, 3, 4, 73], "f32"),
        ("two axes in a pass", linear(&[0, 1, 2], &[3, 2, 3]), &[2, 7, 8, 16], "f16"),
        ("shuffled taps", linear(&[1], &[45]), &[3, 20], "f32"),
        ("dot products", smooth(&[1], &[9]), &[3, 70], "f32"),
        ("dot products", linear(&[1], &[45]), &[3, 20], "f64"),
        ("staged", linear(&[1, 2], &[9, 15]), &[2, 5, 9], "f16"),
    ];
    for (path, op, shape, dtype) in calls {
        let call = Call::new(op, &[shape], dtype);
        match crate::support::dtype(dtype, device) {
            Some(_) => assert_takes(device, &[&format!("resize: {path}")], || call.check(device)),
            None => call.check(device),
        }
    }
}

/// Sections of planes, of rows, of part of a row, and of part of the channels, on several threads.
fn tensors_of_many_sections(device: &Device) {
    let smooth = |dims, size| pytorch(dims, size, json!({"mode": "linear", "antialias": true}));
    let calls: [(Op, &[usize]); 10] = [
        (linear(&[1, 2], &[5, 7]), &[2, 40, 50, 16]),
        (linear(&[1, 2], &[27, 31]), &[150, 13, 14]),
        (pytorch(&[0, 1], &[333, 401], json!({"mode": "cubic"})), &[120, 150]),
        (smooth(&[0, 1], &[70, 90]), &[400, 301]),
        (linear(&[1], &[70_001]), &[2, 30_011]),
        (nearest(&[1], &[70_001]), &[2, 30_011]),
        (nearest(&[0, 1], &[150, 333]), &[200, 100, 3]),
        (linear(&[0, 1], &[3, 700]), &[2, 300, 60]),
        (smooth(&[0, 1], &[2, 1]), &[20, 20, 300]),
        (linear(&[0, 1, 2], &[20, 35, 130]), &[31, 20, 50]),
    ];
    for (op, shape) in calls {
        for layout in [Layout::Contiguous, Layout::Flipped] {
            check_with_adjoint(device, &op, shape, layout);
        }
    }
}

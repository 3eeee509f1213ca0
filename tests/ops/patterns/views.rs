//! Which results are views of the input, and that those behave like any other tensor.

use burn::{prelude::*, tensor::DType};
use burn_shapeops::{Reduce, prelude::*};

use crate::{
    check,
    layout::LAYOUTS,
    paths::{assert_takes, is_cpu, taken},
};

matrix!(
    nothing_moves,
    results_on_a_cpu_are_contiguous,
    contiguous_keeps_values_and_gradients,
    contiguous_refuses_a_vast_broadcast,
    writing_to_a_result_leaves_the_input_alone
);

fn numbers(device: &Device) -> Tensor<3> {
    let values: Vec<_> = (0..48u8).map(f32::from).collect();
    Tensor::from_data(TensorData::new(values, [2, 3, 8]), device)
}

fn nothing_moves(device: &Device) {
    let x = numbers(device);
    assert_takes(device, &["view"], || {
        drop(x.clone().rearrange::<4>("b n (h d) -> (b n h) 1 d ()", &[("h", 2)]));
    });
    let reduces_nothing =
        || x.clone().reduce_pattern::<3>("b (n u) d -> b n d", Reduce::Max, &[("u", 1)]);
    assert_takes(device, &["view"], || drop(reduces_nothing()));
    let swapped = || x.clone().swap_dims(0, 2);
    assert_takes(device, &["view"], || drop(swapped().rearrange::<2>("d n b -> b (n d)", &[])));
    assert_takes(device, &["view"], || drop(x.clone().contiguous()));
}

/// On a CPU, `contiguous` finds nothing to do after any op of ours, forward or backward.
fn results_on_a_cpu_are_contiguous(device: &Device) {
    let x = numbers(&device.clone().autodiff()).require_grad();
    let permuted = || x.clone().permute([0, 2, 1]);
    let results: [Tensor<3>; 8] = [
        x.clone().rearrange("b n d -> d b n", &[]),
        x.clone().rearrange("b n (h d) -> (b n) d h", &[("h", 2)]),
        x.clone().repeat_pattern("b n d -> 2 b (n d)", &[]),
        x.clone().split_sizes(2, &[3, 5]).remove(1),
        permuted().pad_with([(1, 1)], Border::Reflect),
        permuted().pad_with([(-1, 0)], Border::Reflect),
        permuted().normalize_dim(1, 1.0, 2.0),
        permuted().contiguous(),
    ];
    let is_dense = |y: Tensor<3>| !is_cpu(device) || taken(|| drop(y.contiguous())) == ["view"];
    assert!(!is_cpu(device) || !is_dense(permuted()));
    for (index, y) in results.into_iter().enumerate() {
        assert!(is_dense(y.clone()), "result {index}");
        assert!(index >= 4 || is_dense(x.grad(&y.backward()).unwrap()), "gradient {index}");
    }
}

fn contiguous_keeps_values_and_gradients(device: &Device) {
    for (layout, shape) in LAYOUTS.into_iter().flat_map(|l| [(l, [1, 5, 8]), (l, [3, 4, 7])]) {
        let mut values = check::numbers(shape.iter().product(), 101, 1);
        let x = layout.build(&mut values, &shape, DType::F32, &device.clone().autodiff());
        let x = Tensor::<3>::from_dispatch(x.require_grad().0);
        let y = x.clone().contiguous();
        let grad = x.grad(&(y.clone() * y.clone()).sum().backward()).unwrap();
        for got in [y, grad / 2] {
            assert_eq!(got.into_data().iter::<f64>().collect::<Vec<_>>(), values, "{layout:?}");
        }
    }
}

fn contiguous_refuses_a_vast_broadcast(device: &Device) {
    // NdArray has no broadcast views, so its own `expand` would try to store this one.
    if format!("{device:?}").contains("NdArray") {
        return;
    }
    let vast = Tensor::<2>::ones([1, 1], device).expand([1 << 22, 1 << 22]);
    crate::errors::refused(|| vast.contiguous(), "contiguous", "[4194304, 4194304]");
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

//! A bad resize is refused with the argument at fault and its value.

use burn::{backend::Dispatch, prelude::*, tensor::DType};
use burn_shapeops::{
    ErrorKind, OnnxAttributes, ResizeTo,
    backend::{Operand, Plan, PlanOps},
    prelude::*,
};

use crate::support::catch;

matrix!(the_method_panics_with_the_error, a_plan_is_for_one_shape_and_dtype);

#[track_caller]
fn refused(to: impl Into<ResizeTo>, options: Resize, reason: &str) -> ErrorKind {
    let error = Plan::resize([2, 0, 6], DType::F32, to, &options).unwrap_err();
    let message = error.to_string();
    assert!(message.starts_with("resize: ") && message.contains(reason), "{message}");
    assert!(message.ends_with("(input shape [2, 0, 6])"), "{message}");
    error.kind()
}

#[test]
fn bad_sizes_and_scales() {
    refused([-1], Resize::linear(), "size [-1] must not be negative");
    refused([0usize; 0], Resize::linear(), "size [] is for no axis");
    refused([1; 4], Resize::linear(), "size [1, 1, 1, 1] is for 4 axes, and the input has 3");
    refused(
        [3, 3],
        Resize::nearest(),
        "with size [3, 3], axis 1 is empty and has nothing to sample",
    );
    for scale in [0.0, -0.0, -2.0, f64::NAN, f64::INFINITY] {
        let reason = format!("scale [{scale:?}] must be finite and above 0");
        assert_eq!(refused(Scale([scale]), Resize::area(), &reason), ErrorKind::InvalidArgument);
    }
}

#[test]
fn sizes_that_are_too_large() {
    let outer = || Resize::linear().with_dims([0, 2]);
    for kind in [
        refused([1u64 << 40; 2], outer(), "with size [1099511627776, 1099511627776], the size of"),
        refused([u128::MAX, 1], outer(), "overflows"),
        refused(Scale([1e300]), Resize::linear(), "with scale [1e300], the size of the result"),
        refused([1 << 29], Resize::linear(), "axis 2 goes from 6 to 536870912 elements"),
    ] {
        assert_eq!(kind, ErrorKind::TooLarge);
    }
}

#[test]
fn bad_dims() {
    let along = |dims: &[isize]| Resize::linear().with_dims(dims);
    refused([2], along(&[3]), "dim 3 is out of range for rank 3");
    refused([2], along(&[-4]), "dim -4 is out of range for rank 3");
    refused([2, 2], along(&[2, -1]), "dims [2, -1] name axis 2 twice");
    refused([2, 2], along(&[0, 0]), "dims [0, 0] name axis 0 twice");
    refused([2], along(&[0, 2]), "size [2] must have a number for each of dims [0, 2]");
}

#[test]
fn options_that_contradict_each_other() {
    let onnx = OnnxAttributes::new();
    for (options, reason) in [
        (Resize::nearest().with_align_corners(true), "align_corners is for modes linear and cubic"),
        (Resize::area().with_antialias(true), "antialias is for modes linear and cubic, not area"),
        (Resize::area().with_onnx(onnx), "ONNX has no mode area"),
        (Resize::nearest_exact().with_onnx(onnx), "ONNX has no mode nearest_exact"),
        (Resize::linear().with_onnx(onnx).with_align_corners(true), "CoordinateMode::AlignCorners"),
        (Resize::cubic().with_onnx(onnx.with_cubic_coeff_a(f64::NAN)), "cubic_coeff_a NaN must be"),
    ] {
        refused([2], options, reason);
    }
}

fn the_method_panics_with_the_error(device: &Device) {
    let x = Tensor::<1, Int>::arange(0..4, device);
    let message = catch(|| x.clone().resize([4], &Resize::linear())).unwrap_err();
    assert!(message.starts_with("resize: mode linear takes floats, not I"), "{message}");
    let message = catch(|| x.clone().bool().resize([2], &Resize::area())).unwrap_err();
    assert!(message.starts_with("resize: mode area takes floats, not Bool"), "{message}");
    #[cfg(target_pointer_width = "64")]
    {
        let square = x.reshape([2, 2]);
        let message = catch(|| square.resize([1 << 27; 2], &Resize::nearest())).unwrap_err();
        assert!(
            message.starts_with("resize: the result [134217728, 134217728] needs"),
            "{message}"
        );
    }
}

fn a_plan_is_for_one_shape_and_dtype(device: &Device) {
    let plan = Plan::resize([2], DType::F32, [4], &Resize::linear()).unwrap();
    let run = |x: Operand<Dispatch>| catch(|| Dispatch::run_plan([x], &plan));
    let floats = |len| Operand::Float(Tensor::<1>::ones([len], device).into_dispatch());
    let Ok(Operand::Float(y)) = run(floats(2)) else { panic!("the plan is for this tensor") };
    assert_eq!(Tensor::<1>::from_dispatch(y).into_data(), TensorData::from([1f32; 4]));
    assert!(run(floats(3)).unwrap_err().contains("the plan is for [2]"));
    let ints = Operand::Int(Tensor::<1, Int>::ones([2], device).into_dispatch());
    assert!(run(ints).unwrap_err().contains("the plan is for dtype F32"));
}

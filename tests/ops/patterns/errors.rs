//! A bad pattern is refused with its text, the shape and the axis at fault.

use burn::{backend::Dispatch, prelude::*, tensor::DType};
use burn_shapeops::{
    ErrorKind,
    PatternOp::{self, Rearrange, Repeat},
    Reduce,
    backend::{PatternOps, PatternPlan},
    pattern_output_shape,
    prelude::*,
};

use crate::support::catch;

matrix!(
    an_empty_left_side_takes_only_a_scalar,
    methods_check_the_rank_and_the_dtype,
    a_plan_is_for_one_shape_and_dtype
);

const SUM: PatternOp = PatternOp::Reduce(Reduce::Sum);

#[track_caller]
fn refused(op: PatternOp, pattern: &str, sizes: &[(&str, usize)], reason: &str) {
    let message = pattern_output_shape([2, 6], op, pattern, sizes).unwrap_err().to_string();
    assert!(message.contains(reason), "{message}");
}

#[test]
fn a_whole_message() {
    let error = pattern_output_shape([2, 6], Rearrange, "a (b c) -> a b c", &[("b", 4)]);
    assert_eq!(
        error.unwrap_err().to_string(),
        "rearrange: pattern \"a (b c) -> a b c\" with b = 4: `(b c)` needs a multiple of 4, and \
         input axis 1 has length 6 (input shape [2, 6])"
    );
}

#[test]
fn bad_syntax() {
    for (pattern, reason) in [
        ("a b", "one `->`"),
        ("a b -> b a -> a b", "one `->`"),
        ("a ((b)) -> a b", "brackets are nested on the left"),
        ("a b -> (a b", "a `(` on the right is never closed"),
        ("a b) -> a b", "a `)` on the left closes no bracket"),
        ("a a -> a", "`a` appears twice on the left"),
        ("... a ... -> a", "`...` appears twice on the left"),
        ("a... -> a", "\"a...\" has dots"),
        ("a b -> a ...", "`...` is on the right, but not on the left"),
        ("a (...) -> a", "`...` cannot stand in brackets on the left"),
        ("a, b -> a", "the character ','"),
        ("a\tb -> a", "the character '\\t'"),
        ("a b² -> a", "the character '²'"),
        ("a _ -> a", "the name `_`"),
        ("a b_ -> a", "the name `b_`"),
        ("a 2b -> a", "the name `2b`"),
        ("a (b 0) -> a", "`0` must be positive"),
        ("a 99999999999999999999 -> a", "`99999999999999999999` overflows"),
    ] {
        refused(SUM, pattern, &[], reason);
    }
}

#[test]
fn axes_that_do_not_fit_the_op() {
    refused(Rearrange, "a b -> a", &[], "`b` is only on the left");
    refused(Rearrange, "a b ... -> a b", &[], "`...` is only on the left");
    refused(Rearrange, "a b -> a b c", &[("c", 1)], "`c` is only on the right");
    refused(Rearrange, "a (b 2) -> a b 2", &[], "`2` cannot be matched");
    refused(Repeat, "a (b 2) -> a b 2", &[], "`2` cannot be matched");
    refused(Repeat, "a (b 2) -> a b 3", &[], "`2` is only on the left");
    refused(Repeat, "a b -> a b c", &[], "the new axis `c` needs a size");
    refused(SUM, "a b -> a 2", &[], "`2` is only on the right");
}

#[test]
fn a_misspelt_name_is_reported_on_both_sides() {
    refused(Rearrange, "a b -> a x", &[], "`b` is only on the left");
    refused(Rearrange, "a b -> a x", &[], "`x` is only on the right");
    refused(Repeat, "a b -> a x", &[], "`b` is only on the left");
    refused(Repeat, "a b -> a x", &[], "the new axis `x` needs a size");
}

#[test]
fn sizes_that_do_not_fit() {
    refused(SUM, "a b c -> a", &[], "for rank 3, and the input has rank 2");
    refused(SUM, "a ... b c -> a", &[], "for rank 3 or more");
    refused(SUM, "a b -> a", &[("z", 2)], "`z` has a size, but is not in it");
    refused(SUM, "a b -> a", &[("b", 6), ("b", 6)], "`b` has two sizes");
    refused(SUM, "a b -> a", &[("a", 3)], "`a` needs length 3, and input axis 0 has length 2");
    refused(SUM, "... () ->", &[], "`()` needs length 1, and input axis 1 has length 6");
    refused(SUM, "a (b c) -> a", &[], "`b` and `c` both lack a size");
    refused(SUM, "a (b c) -> a", &[("b", 0)], "`c` cannot be inferred beside a size of 0");
    let empty = pattern_output_shape([2, 0], PatternOp::Reduce(Reduce::Min), "a b -> a", &[]);
    assert!(empty.unwrap_err().to_string().contains("input axis 1 is empty"));
}

#[test]
fn overflows() {
    let half = 1 << (usize::BITS / 2);
    for (shape, op, pattern) in [
        ([2, 6], Repeat, "a b -> a b c d"),
        ([0, 6], Repeat, "a b -> (a b c d)"),
        ([2, 0], Rearrange, "a (b c d) -> a b c d"),
        ([half, half], Rearrange, "c d -> d c"),
    ] {
        let error = pattern_output_shape(shape, op, pattern, &[("c", half), ("d", half)]);
        assert_eq!(error.unwrap_err().kind(), ErrorKind::TooLarge, "{pattern}");
    }
}

#[test]
fn limits() {
    let shape = |rank: usize, op, pattern: &str| {
        pattern_output_shape(vec![1usize; rank], op, pattern, &[]).map_err(|e| e.to_string())
    };
    let padded = |bytes: usize| format!("{:bytes$}", "a -> a");
    assert!(shape(1, Rearrange, &padded(1024)).is_ok());
    let error = shape(1, Rearrange, &padded(1025)).unwrap_err();
    assert!(error.contains("1025 bytes") && error.len() < 200, "{error}");

    let names = |count: usize| (0..count).map(|i| format!("a{i} ")).collect::<String>();
    for count in [64, 65] {
        for outcome in [
            shape(count, SUM, &format!("{} ->", names(count))),
            shape(count, SUM, &format!("... {} ->", names(count))),
            shape(count, Rearrange, "... -> (...)"),
            shape(count - 1, Rearrange, "... -> ... 1"),
            shape(count - 1, Repeat, "... -> (... 2)"),
        ] {
            match count {
                64 => assert!(outcome.is_ok(), "{outcome:?}"),
                _ => assert!(outcome.unwrap_err().contains("more than 64 axes")),
            }
        }
    }
}

fn an_empty_left_side_takes_only_a_scalar(device: &Device) {
    let x =
        Tensor::<2>::from_floats([[1., 2.], [3., 4.]], &device.clone().autodiff()).require_grad();
    let total: Tensor<1> = x.clone().reduce_pattern("h w ->", Reduce::Sum, &[]);
    for pattern in ["->", "-> 1"] {
        assert_eq!(total.clone().rearrange::<1>(pattern, &[]).to_data(), TensorData::from([10f32]));
    }
    let each: Tensor<2> = total.repeat_pattern("-> b 2", &[("b", 3)]);
    assert_eq!(each.to_data(), TensorData::from([[10f32; 2]; 3]));
    assert_eq!(x.grad(&each.sum().backward()).unwrap().to_data(), TensorData::from([[6f32; 2]; 2]));
    for shape in [vec![3], vec![0], vec![1, 1]] {
        let error = pattern_output_shape(shape, Repeat, "-> 2", &[]).unwrap_err();
        assert!(error.to_string().contains("the left side is for rank 0"), "{error}");
    }
}

fn methods_check_the_rank_and_the_dtype(device: &Device) {
    let x = || Tensor::<2, Int>::ones([2, 6], device);
    for (message, reason) in [
        (catch(|| x().rearrange::<2>("a b -> (a b)", &[]).dims()), "[12] is not a `Tensor<2>`"),
        (catch(|| x().reduce_pattern("a b -> a 1", Reduce::Mean, &[]).dims()), "needs floats"),
        (catch(|| x().bool().reduce_pattern("a b -> a 1", Reduce::Sum, &[]).dims()), "is Bool"),
    ] {
        let message = message.unwrap_err();
        assert!(message.contains(reason) && message.contains("pattern \"a b -> "), "{message}");
    }
    // As in einops, the dtype matters only if an axis is dropped.
    assert_eq!(x().reduce_pattern("a b -> b a", Reduce::Mean, &[]).dims(), [6, 2]);
}

fn a_plan_is_for_one_shape_and_dtype(device: &Device) {
    let plan = PatternPlan::new([2, 3], DType::F32, SUM, "a b -> b", &[]).unwrap();
    let floats = |shape| Tensor::<2>::ones(shape, device).into_dispatch();
    let y = Tensor::<1>::from_dispatch(Dispatch::float_pattern(floats([2, 3]), &plan));
    assert_eq!(y.into_data(), TensorData::from([2f32; 3]));
    let other = catch(|| Dispatch::float_pattern(floats([3, 2]), &plan));
    assert!(other.unwrap_err().contains("the plan is for [2, 3]"));
    let ints = Tensor::<2, Int>::ones([2, 3], device).into_dispatch();
    assert!(catch(|| Dispatch::int_pattern(ints, &plan)).unwrap_err().contains("dtype F32"));
}

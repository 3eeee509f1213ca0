//! What small whole numbers do not show: long sums, NaN, overflow, and nothing to reduce.

use burn::tensor::{DType, Device, TensorData};
use burn_shapeops::{
    PatternOp,
    Reduce::{self, Max, Mean, Min, Sum},
};

use crate::{
    check::{Call, assert_close, numbers},
    layout::Layout,
    support::{self, op::Op, pattern::Pattern, tensor::Any},
};

matrix!(
    window_sums,
    shared_sums,
    split_sums,
    nans_win_and_tie,
    infinities_tie,
    a_mean_neither_overflows_nor_underflows,
    half_floats_are_rounded_once,
    integers_are_exact_and_wrap,
    nothing_to_reduce
);

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;

fn op(reduce: Reduce, text: &str) -> Op {
    Op::Pattern(Pattern::new(PatternOp::Reduce(reduce), text, &[]))
}

/// The result's values, and the gradient of their sum.
fn run(op: &Op, values: &[f64], shape: &[usize], dtype: DType, device: &Device) -> [Vec<f64>; 2] {
    let x = Any::new(values, shape, dtype, &device.clone().autodiff()).require_grad();
    let y = op.apply(x.clone(), None);
    [y.values(), y.gradients(None, &[x])[0].values()]
}

/// As text, in which NaN equals NaN.
#[track_caller]
fn assert_same(got: [Vec<f64>; 2], want: [&[f64]; 2]) {
    assert_eq!(format!("{got:?}"), format!("{want:?}"));
}

/// A GPU has another kernel for these.
fn window_sums(device: &Device) {
    for (text, shape) in [
        ("c (h 2) (w 2) -> c h w", &[3, 6, 16][..]),
        ("c (2 h) (w 3) -> h c w", &[2, 4, 15]),
        ("(t 2) (h 4) (w 4) -> (h w)", &[4, 8, 12]),
    ] {
        for (dtype, layout) in [("f32", Layout::Contiguous), ("f16", Layout::Pitched)] {
            Call::new(op(Sum, text), &[shape], dtype).with_layout(layout).check(device);
        }
    }
}

/// Long enough for a GPU's units to share a result, along and across the rows.
fn shared_sums(device: &Device) {
    for (text, shape) in [
        ("a b -> a", &[3, 1100][..]),
        ("a b -> a", &[70, 67]),
        ("a b -> b", &[301, 12]),
        ("a b -> b", &[90, 35]),
        ("a b c -> b", &[9, 5, 50]),
    ] {
        for (reduce, dtype) in [(Mean, "f32"), (Max, "f32"), (Sum, "i32")] {
            Call::new(op(reduce, text), &[shape], dtype).check(device);
        }
    }
}

/// Long enough for a GPU to take several launches.
fn split_sums(device: &Device) {
    for (terms, results, along_rows) in
        [(131_076, 1, true), (33_001, 2, true), (16_411, 8, false), (16_411, 3, false)]
    {
        let values = numbers(terms * results, 7, 1);
        let result_of = |i: usize| if along_rows { i / terms } else { i % results };
        let (mut sums, mut ties) = (vec![0.0; results], vec![0.0; results]);
        for (i, &value) in values.iter().enumerate() {
            sums[result_of(i)] += value;
            ties[result_of(i)] += f64::from(value == 6.0);
        }
        let (text, shape) = match along_rows {
            true => ("r t -> r", [results, terms]),
            false => ("t r -> r", [terms, results]),
        };
        let run = |reduce| run(&op(reduce, text), &values, &shape, DType::F32, device);
        assert_eq!(run(Sum)[0], sums);
        let means: Vec<_> = sums.iter().map(|sum| sum / terms as f64).collect();
        assert_close("mean", &run(Mean)[0], &means, 1e-6);
        let [maxima, grad] = run(Max);
        assert_eq!(maxima, vec![6.0; results]);
        let scaled: Vec<_> = grad.iter().enumerate().map(|(i, g)| g * ties[result_of(i)]).collect();
        let tied: Vec<_> = values.iter().map(|&value| f64::from(value == 6.0)).collect();
        assert_close("gradient", &scaled, &tied, 1e-6);
    }
}

fn nans_win_and_tie(device: &Device) {
    let values = [1.0, NAN, 2.0, NAN, 3.0, 3.0, 3.0, 3.0];
    for dtype in ["f32", "f64", "f16"].into_iter().filter_map(|name| support::dtype(name, device)) {
        for reduce in [Max, Min] {
            assert_same(
                run(&op(reduce, "a b -> a"), &values, &[2, 4], dtype, device),
                [&[NAN, 3.0], &[0.0, 0.5, 0.0, 0.5, 0.25, 0.25, 0.25, 0.25]],
            );
        }
    }
}

fn infinities_tie(device: &Device) {
    let values = [INF, 1.0, INF, -INF, -INF, 2.0];
    let run = |reduce| run(&op(reduce, "a b -> a"), &values, &[2, 3], DType::F32, device);
    assert_same(run(Max), [&[INF, 2.0], &[0.5, 0.0, 0.5, 0.0, 0.0, 1.0]]);
    assert_same(run(Min), [&[1.0, -INF], &[0.0, 1.0, 0.0, 0.5, 0.5, 0.0]]);
    assert_eq!(run(Mean)[0], [INF, -INF]);
}

fn a_mean_neither_overflows_nor_underflows(device: &Device) {
    for (name, large, small) in [("f32", 3e38, 2e-38), ("f64", 1e308, 3e-308), ("f16", 6e4, 1e-4)] {
        let Some(dtype) = support::dtype(name, device) else { continue };
        for terms in [3, 1000] {
            let values = [vec![large; terms], vec![small; terms]].concat();
            let [means, _] = run(&op(Mean, "a b -> a"), &values, &[2, terms], dtype, device);
            assert_close(name, &[means[0] / large, means[1] / small], &[1.0; 2], 1e-3);
        }
    }
}

/// In f16, 2048 + 1 is 2048, and in bf16 256 + 1 is 256.
fn half_floats_are_rounded_once(device: &Device) {
    for dtype in ["f16", "bf16"].into_iter().filter_map(|name| support::dtype(name, device)) {
        let [sums, _] = run(&op(Sum, "a b -> b"), &[1.0; 8192], &[4096, 2], dtype, device);
        assert_eq!(sums, [4096.0; 2]);
        // Rounded after each axis, this gradient would pass through 2049, which f16 lacks.
        let repeat = Op::Pattern(Pattern::new(PatternOp::Repeat, "a -> 2049 a 3", &[]));
        let [_, grad] = run(&repeat, &[1.0; 2], &[2], dtype, device);
        assert_eq!(grad, [if dtype == DType::F16 { 6148.0 } else { 6144.0 }; 2]);
    }
}

fn integers_are_exact_and_wrap(device: &Device) {
    let reduced = |reduce, data: TensorData| {
        op(reduce, "a ->").apply(Any::from_data(data, device), None).data()
    };
    assert_eq!(reduced(Sum, [i32::MAX, 2].into()), [i32::MIN + 1].into());
    assert_eq!(reduced(Min, [-3i32, 2, -7].into()), [-7i32].into());
    assert_eq!(reduced(Max, [1, u32::MAX, 2].into()), [u32::MAX].into());
    if device.supports_dtype(DType::I64) {
        assert_eq!(reduced(Sum, [i64::MAX, 2].into()), [i64::MIN + 1].into());
        assert_eq!(reduced(Max, [i64::MAX - 1, i64::MAX, -1].into()), [i64::MAX].into());
    }
}

fn nothing_to_reduce(device: &Device) {
    let run =
        |reduce, shape: &[usize]| run(&op(reduce, "a b -> a"), &[], shape, DType::F32, device);
    assert_same(run(Sum, &[2, 0]), [&[0.0; 2], &[]]);
    assert_same(run(Mean, &[2, 0]), [&[NAN; 2], &[]]);
    assert_same(run(Max, &[0, 2]), [&[], &[]]);
    for dtype in
        ["flex32", "f16", "f64"].iter().filter_map(|name| crate::support::dtype(name, device))
    {
        let y = op(Mean, "a b -> a").apply(Any::new(&[], &[3, 0], dtype, device), None);
        assert!(y.dtype() == dtype && y.values().iter().filter(|x| x.is_nan()).count() == 3);
    }
}

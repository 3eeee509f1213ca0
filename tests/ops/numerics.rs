//! Chosen values at which arithmetic in the tensor's own dtype would go wrong.

use burn::{prelude::*, tensor::DType};
use burn_shapeops::prelude::*;

use crate::{
    check::{Call, assert_close},
    support::{self, op::Op, tensor::Any},
    thresholds::{blocks, pad, repeat, statistics},
};

matrix!(
    half_gradients_are_rounded_once,
    half_values_are_rounded_after_each_axis,
    results_near_the_largest_f32,
    gradients_near_the_largest_f32,
    flex32_is_kept,
);

fn gradient(
    op: &Op,
    x: (&[f64], &[usize]),
    upstream: &[f64],
    dtype: DType,
    device: &Device,
) -> Vec<f64> {
    let device = device.clone().autodiff();
    let x = Any::new(x.0, x.1, dtype, &device).require_grad();
    let y = op.apply(x.clone(), None);
    let upstream = Any::new(upstream, &y.shape(), dtype, &device);
    y.gradients(Some(upstream), &[x])[0].values()
}

fn halves(device: &Device) -> impl Iterator<Item = DType> {
    ["f16", "bf16"].into_iter().filter_map(|name| support::dtype(name, device))
}

fn half_gradients_are_rounded_once(device: &Device) {
    let statistics =
        [Border::Mean(None), Border::Median(None), Border::Maximum(None), Border::Minimum(None)];
    for dtype in halves(device) {
        // A small term between two that cancel, and two that overflow f16 before the third comes.
        for (terms, sum) in [([4096.0, 1.0, -4096.0], 1.0), ([49152.0, 49152.0, -49152.0], 49152.0)]
        {
            for turn in 0..3 {
                let [a, b, c] = std::array::from_fn(|i| terms[(i + turn) % 3]);
                for border in statistics {
                    let sides = pad(1, &[(1, 1)], border);
                    assert_eq!(gradient(&sides, (&[2.0], &[1]), &[a, b, c], dtype, device), [sum]);
                    for first in [border, Border::Edge] {
                        let widths = vec![(0, 1); 2];
                        let corner = Op::Pad { widths, borders: vec![first, border] };
                        let got =
                            gradient(&corner, (&[2.0], &[1, 1]), &[a, b, c, 0.0], dtype, device);
                        assert_eq!(got, [sum], "{corner:?} in {dtype:?}");
                    }
                }
                let ramp = pad(1, &[(4, 4)], Border::linear_ramp(0));
                let upstream = [0.0, 0.0, a, 0.0, b / 2.0, 0.0, c, 0.0, 0.0];
                assert_eq!(gradient(&ramp, (&[2.0], &[1]), &upstream, dtype, device), [sum / 2.0]);
                let odd = pad(1, &[(1, 1)], Border::ReflectOdd);
                let got =
                    gradient(&odd, (&[1.0, 2.0], &[2]), &[a / 2.0, b, 0.0, -c], dtype, device);
                assert_eq!(got[0], sum);
            }
        }
    }
}

fn half_values_are_rounded_after_each_axis(device: &Device) {
    for dtype in halves(device) {
        let step = if dtype == DType::F16 { 1.0 / 1024.0 } else { 1.0 / 128.0 };
        // The columns' means are ties that round down to 0 and 2 steps above 1. Were they not
        // rounded, the corner would be a tie at 1.5 steps, and round up.
        let values = [0.0, 2.0, 1.0, 3.0].map(|steps| 1.0 + steps * step);
        for device in [device.clone(), device.clone().autodiff()] {
            let x = Any::new(&values, &[2, 2], dtype, &device);
            let y = pad(2, &[(0, 1), (0, 1)], Border::Mean(None)).apply(x, None).values();
            assert_eq!(y[6..], [1.0, 1.0 + 2.0 * step, 1.0 + step]);
        }
    }
}

/// 1.5 times this fits f32, and twice this does not.
const HUGE: f64 = 2e38;

fn in_huges(values: &[f64]) -> Vec<f64> {
    values.iter().map(|value| value * HUGE).collect()
}

fn results_near_the_largest_f32(device: &Device) {
    let cases: [(_, &[f64], &[f64]); 5] = [
        (Border::linear_ramp(-1.5 * HUGE), &[1.5], &[0.75, 0.0, -0.75, -1.5]),
        (Border::Mean(None), &[1.5, 1.5, 1.0, 1.0], &[1.25]),
        (Border::Median(None), &[1.5, 1.0], &[1.25]),
        (Border::ReflectOdd, &[1.5, 1.25], &[1.0, 0.75, 0.5, 0.25]),
        (Border::SymmetricOdd, &[-1.5, -1.0], &[-1.0, -0.5, -0.5, 0.0, 0.0, 0.5, 0.5, 1.0]),
    ];
    for (border, line, want) in cases {
        let x = Any::new(&in_huges(line), &[line.len()], DType::F32, device);
        let y = pad(1, &[(0, want.len() as i64)], border).apply(x, None).values();
        let got: Vec<_> = y[line.len()..].iter().map(|value| value / HUGE).collect();
        assert_close(&format!("{border:?}"), &got, want, 1e-5);
    }
}

fn gradients_near_the_largest_f32(device: &Device) {
    let cases: [(_, &[f64], [f64; 2]); 3] = [
        (Border::linear_ramp(0), &[0.0, -1.0, 1.5, 1.5, 1.5, 1.5], [0.0, 1.25]),
        (Border::Mean(None), &[0.0, -1.5, 1.5, 1.5], [1.5, 0.0]),
        (Border::ReflectOdd, &[0.0, -1.5, 1.5], [-1.5, 1.5]),
    ];
    for (border, upstream, want) in cases {
        let op = pad(1, &[(0, upstream.len() as i64 - 2)], border);
        let got = gradient(&op, (&[1.0, 2.0], &[2]), &in_huges(upstream), DType::F32, device);
        let got: Vec<_> = got.iter().map(|value| value / HUGE).collect();
        assert_close(&format!("{border:?}"), &got, &want, 1e-5);
    }
}

fn flex32_is_kept(device: &Device) {
    if device.supports_dtype(DType::Flex32) {
        let options = ImageOptions::new().with_dtype(DType::Flex32.into());
        let pixels = Tensor::<3, Int>::from_ints([[[0, 255]]], device);
        assert!(pixels.image_to_tensor_with(&options).into_data().iter::<f32>().eq([0., 1.]));
    }
    let Some(dtype) = support::dtype("flex32", device) else { return };
    let shape = &[6, 2, 4][..];
    let ops = [
        Op::DepthToSpace(blocks(&[1, 2], false)),
        repeat(1, &[2, 3]),
        pad(3, &[(1, 2)], Border::constant(0.5)),
        pad(3, &[(1, 2)], Border::Median(None)),
        pad(3, &[(1, 2)], Border::linear_ramp(3)),
        Op::ToTensor(Some(statistics(4))),
        Op::Normalize(0, statistics(6)),
        Op::Denormalize(1, statistics(2)),
    ];
    for op in ops {
        Call::new(op, &[shape], "flex32").check(device);
    }
    Call::new(Op::SliceSum(0, (..).into()), &[shape, shape], "flex32").check(device);
    // So many reflections go through the host.
    Call::new(pad(1, &[(9000, 0)], Border::ReflectOdd), &[&[2]], "flex32").check(device);

    let options = ImageOptions::new().with_dtype(dtype.into());
    let image = image_from_bytes(&[0u8, 51, 255], [1, 1, 3], &options, device);
    assert_eq!(image.dtype(), dtype);
    assert_eq!(image_into_bytes::<u8, 3>(image, &options), [0, 51, 255]);
}

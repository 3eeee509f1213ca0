//! The computed pad modes on floats.

pub(super) mod statistic;

use burn::{
    backend::{Backend, TensorMetadata, tensor::FloatTensor},
    tensor::{DType, Shape},
};

use crate::{
    kernels::stock::{
        pull::maps,
        support::{around, bool_dtype, cast, floats, indices, link, middle, widen},
    },
    operand::Operand,
    task::{BorderFill, BorderFormula, ComputedPad, Statistic},
};

/// The padded elements, in no particular shape.
///
/// They stay in a wider dtype from first to last, so that a gradient is rounded only once.
pub(super) fn run<B: Backend>(x: Operand<B>, pad: &ComputedPad, shape: &Shape) -> Operand<B> {
    let dtype = x.dtype();
    // In f64, no sum of f32s overflows on the way to a value or a gradient that fits.
    let x = match B::supports_dtype(&x.device(), DType::F64) {
        true => cast::<B>(x.float(), DType::F64),
        false => widen::<B>(x.float()),
    };
    let gathered = maps::run::<B>(Operand::Float(x), &pad.maps, None, dtype);
    let y = pad.borders.iter().fold(gathered, |x, fill| {
        let lines = x.clone().reshape(around(shape, fill.axis)).float();
        let y = Operand::Float(rounded::<B>(along_axis::<B>(lines, fill), dtype));
        if fill.kept == 0 { link(y, x) } else { y }
    });
    Operand::Float(cast::<B>(y.float(), dtype))
}

/// `x` in its own dtype, with each value rounded to `dtype`. The gradient is not rounded.
fn rounded<B: Backend>(x: FloatTensor<B>, dtype: DType) -> FloatTensor<B> {
    let (wide, device) = (x.dtype(), x.device());
    if wide == dtype {
        return x;
    }
    let exact = B::float_detach(x.clone());
    let rounded = cast::<B>(cast::<B>(exact.clone(), dtype), wide);
    if !B::ad_enabled(&device) {
        return rounded;
    }
    // Where nothing changes, the sum would spoil an infinity and the sign of a zero.
    let same = B::float_equal(rounded.clone(), exact.clone(), bool_dtype::<B>(&device));
    B::float_mask_where(B::float_add(x.clone(), B::float_sub(rounded, exact)), same, x)
}

/// Fills the borders of the middle axis of `lines`.
fn along_axis<B: Backend>(lines: FloatTensor<B>, fill: &BorderFill) -> FloatTensor<B> {
    let [before, after] = fill.widths;
    let interior = || B::float_slice(lines.clone(), &middle(before..before + fill.kept));
    let parts = [
        (before > 0).then(|| side::<B>(&lines, fill, 0)),
        (fill.kept > 0).then(interior),
        (after > 0).then(|| side::<B>(&lines, fill, 1)),
    ];
    B::float_cat(parts.into_iter().flatten().collect(), 1)
}

/// The border before (0) or after (1) the interior of `lines`. For a device without f64, each
/// formula takes a form whose steps are no larger than its inputs or its result.
fn side<B: Backend>(lines: &FloatTensor<B>, fill: &BorderFill, side: usize) -> FloatTensor<B> {
    let (device, [outer, _, inner]) = (lines.device(), lines.shape().dims());
    let (before, width) = (fill.widths[0], fill.widths[side]);
    let shape = Shape::new([outer, width, inner]);
    // The position of an interior element, counted from this side.
    let inward = |index: usize| before + if side == 0 { index } else { fill.kept - 1 - index };
    let element = |index| B::float_slice(lines.clone(), &middle(inward(index)..inward(index) + 1));
    let distances = || (0..width).map(|p| if side == 0 { width - 1 - p } else { p });
    let weights = |values: Vec<f64>| floats::<B>(values, &[1, width, 1], lines);

    let border = match fill.formula {
        BorderFormula::Constant(values) => {
            floats::<B>(vec![values[side].to_f64()], &[1, 1, 1], lines)
        }
        BorderFormula::Ramp(ends) => {
            let shares = || distances().map(|d| (width - 1 - d) as f64 / width as f64);
            let from_end = shares().map(|share| (1.0 - share) * ends[side].to_f64());
            let from_edge = B::float_mul(element(0), weights(shares().collect()));
            B::float_add(from_edge, weights(from_end.collect()))
        }
        BorderFormula::Odd { skip } => {
            let terms: Vec<_> = distances().map(|d| fill.odd_term(skip, d)).collect();
            // Zero times an infinite edge must stay zero.
            let scaled = |x, factors: Vec<f64>| {
                let factors = B::float_expand(weights(factors), shape.clone());
                let unused =
                    B::float_equal_elem(factors.clone(), 0.into(), bool_dtype::<B>(&device));
                B::float_mask_fill(B::float_mul(x, factors), unused, 0.into())
            };
            let sources = terms.iter().map(|term| inward(term.index) as i64).collect();
            let images = B::float_select(lines.clone(), 1, indices::<B>(sources, &device));
            let images =
                scaled(images, terms.iter().map(|t| if t.mirrored { -1.0 } else { 1.0 }).collect());
            let pivots = scaled(
                element(0),
                terms.iter().map(|t| if t.mirrored { 1.0 } else { 0.0 }).collect(),
            );
            let slope = B::float_sub(element(0), element(fill.kept - 1));
            let drifts = scaled(slope, terms.iter().map(|t| (t.drift / 2) as f64).collect());
            // The pivot and the drift come in two halves.
            let halves = [pivots.clone(), pivots, drifts.clone(), drifts];
            halves.into_iter().fold(images, B::float_add)
        }
        BorderFormula::Statistic(statistic, lengths) => {
            let start = inward(0).min(inward(lengths[side] - 1));
            let window = B::float_slice(lines.clone(), &middle(start..start + lengths[side]));
            match statistic {
                Statistic::Mean => {
                    // A power of two divides exactly.
                    let room = lengths[side].next_power_of_two() as f64;
                    let mean =
                        B::float_mean_dim(B::float_mul_scalar(window, (1.0 / room).into()), 1);
                    B::float_mul_scalar(mean, room.into())
                }
                Statistic::Maximum | Statistic::Minimum | Statistic::Median => {
                    statistic::ordered::<B>(window, statistic)
                }
            }
        }
    };
    B::float_expand(border, shape)
}

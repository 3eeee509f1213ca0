//! The computed pad modes on floats.

pub(super) mod statistic;

use burn::{
    backend::{Backend, TensorMetadata, tensor::FloatTensor},
    tensor::Shape,
};

use crate::{
    kernels::stock::{
        gather,
        operand::Operand,
        support::{around, bool_dtype, cast, floats, indices, link, middle, widen},
    },
    task::{BorderFill, BorderFormula, ComputedPad, Statistic},
};

pub(super) fn run<B: Backend>(x: Operand<B>, pad: &ComputedPad, shape: &Shape) -> Operand<B> {
    pad.borders.iter().fold(gather::run(x, &pad.maps, None).reshape(shape), |x, fill| {
        let y = Operand::Float(along_axis::<B>(x.clone().float(), fill));
        if fill.kept == 0 { link(y, x) } else { y }
    })
}

fn along_axis<B: Backend>(x: FloatTensor<B>, fill: &BorderFill) -> FloatTensor<B> {
    let (shape, dtype) = (x.shape(), x.dtype());
    let lines = B::float_reshape(widen::<B>(x), around(&shape, fill.axis).into());
    let [before, after] = fill.widths;
    let interior = || B::float_slice(lines.clone(), &middle(before..before + fill.kept));
    let parts = [
        (before > 0).then(|| side::<B>(&lines, fill, 0)),
        (fill.kept > 0).then(interior),
        (after > 0).then(|| side::<B>(&lines, fill, 1)),
    ];
    let padded = B::float_cat(parts.into_iter().flatten().collect(), 1);
    cast::<B>(B::float_reshape(padded, shape), dtype)
}

/// The border before (0) or after (1) the interior of `lines`.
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
            let end = floats::<B>(vec![ends[side].to_f64()], &[1, 1, 1], lines);
            let shares = distances().map(|d| (width - 1 - d) as f64 / width as f64);
            let rise =
                B::float_mul(B::float_sub(element(0), end.clone()), weights(shares.collect()));
            B::float_add(rise, end)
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
                terms.iter().map(|t| if t.mirrored { 2.0 } else { 0.0 }).collect(),
            );
            let slope = B::float_sub(element(0), element(fill.kept - 1));
            let drifts = scaled(slope, terms.iter().map(|t| t.drift as f64).collect());
            B::float_add(B::float_add(pivots, images), drifts)
        }
        BorderFormula::Statistic(statistic, lengths) => {
            let start = inward(0).min(inward(lengths[side] - 1));
            let window = B::float_slice(lines.clone(), &middle(start..start + lengths[side]));
            match statistic {
                Statistic::Mean => B::float_mean_dim(window, 1),
                _ => statistic::ordered::<B>(window, statistic),
            }
        }
    };
    B::float_expand(border, shape)
}

//! Reduces along sub-axes, and gives that its gradient. There are no atomics.
//!
//! A plan gives a unit `MOST_LOADS` loads at most, which bounds its loops.

mod pass;
mod plan;
mod share;
mod spread;
mod tally;
mod windows;

use burn::tensor::Shape;
use burn_cubecl::tensor::CubeTensor;

use self::{pass::Pass, plan::Plan};
use crate::{
    kernels::cube::{
        gather,
        support::{
            launch::{Indices, Output, is_aligned, lanes, strides},
            workgroup::Combine,
        },
    },
    layout::Source,
    task::{AxisMap, Edge, Number, Padding, Reducer, SubAxis, sub_axis::invert},
};

pub(crate) fn run(
    x: &CubeTensor,
    reducer: Reducer,
    sub_axes: &[SubAxis],
    shape: &Shape,
) -> CubeTensor {
    if x.meta.num_elements() == 0 {
        return mean_of_nothing(x, shape);
    }
    if reducer == Reducer::Sum
        && x.dtype.is_float()
        && let Some(sums) = windows::try_sum(x, sub_axes, shape)
    {
        return sums;
    }
    let output = Output::new(x, shape, x.dtype);
    // No gradient is written, so the input stands in for it.
    first_pass([x, &output.tensor, x], reducer, sub_axes, reducer == Reducer::Mean).finish(&output);
    output.tensor
}

/// `input` is the forward pass's, for a maximum or a minimum.
pub(crate) fn adjoint(
    grad: &CubeTensor,
    input: Option<CubeTensor>,
    reducer: Reducer,
    sub_axes: &[SubAxis],
    shape: &Shape,
) -> CubeTensor {
    let output = Output::new(grad, shape, grad.dtype);
    match reducer {
        Reducer::Sum => unreachable!("the adjoint of a sum is a shuffle"),
        Reducer::Mean => {
            let source = Source::shuffle(0, &strides(grad), &invert(sub_axes));
            spread::evenly(grad, &source, source.len() / grad.meta.num_elements(), &output);
        }
        Reducer::Maximum | Reducer::Minimum => {
            let input = input.expect("a maximum or minimum saves its input");
            let pass = first_pass([&input, grad, &output.tensor], reducer, sub_axes, true);
            spread::among_ties(grad, &pass, &output);
        }
    }
    output.tensor
}

/// `operands` are those of a [`Plan`].
fn first_pass(
    operands: [&CubeTensor; 3],
    reducer: Reducer,
    sub_axes: &[SubAxis],
    paired: bool,
) -> Pass {
    let x = operands[plan::INPUT];
    let widest = if operands.into_iter().all(is_aligned) { lanes(x, x.dtype) } else { 1 };
    let plan = Plan::new(sub_axes, operands.map(strides).each_ref().map(|s| &s[..]), widest);
    let combine = match reducer {
        Reducer::Sum | Reducer::Mean => Combine::Sum,
        Reducer::Maximum => Combine::Maximum,
        Reducer::Minimum => Combine::Minimum,
    };
    Pass::first(x.clone(), plan, combine, paired, Indices::new(&operands, 0))
}

/// NaNs. They are moved as bits, since a shader may have no way to write one down.
fn mean_of_nothing(x: &CubeTensor, shape: &Shape) -> CubeTensor {
    let (bits, len) = (Number::Float(f64::NAN).bits(x.dtype), shape.num_elements());
    let map = AxisMap::pad(0, len, 0, Padding::new(0, 0, Edge::Constant([bits; 2])));
    gather::run(x, Source::gather(0, &[0], &[map]), None, shape)
}

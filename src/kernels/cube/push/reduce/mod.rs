//! A pattern's reductions, in which every result has the same number of terms.
//!
//! A division gives a unit `MOST_LOADS` loads at most, which bounds its loops.

mod division;
mod pass;
mod share;
mod tally;
mod ties;

use burn::tensor::Shape;
use burn_cubecl::tensor::CubeTensor;

use self::{division::Division, pass::Pass};
use crate::{
    kernels::cube::{
        pull,
        support::{
            launch::{Indices, Output, is_aligned, lanes, strides},
            workgroup::Combine,
        },
    },
    layout::Source,
    task::{AxisMap, Edge, Move, Number, Padding, Reducer},
};

/// The move must only regroup.
pub(super) fn run(x: &CubeTensor, moved: &Move, reducer: Reducer, shape: &Shape) -> CubeTensor {
    if x.meta.num_elements() == 0 {
        return mean_of_nothing(x, shape);
    }
    let output = Output::new(x, shape, x.dtype);
    // No gradient is written, so the input stands in for it.
    first_pass([x, &output.tensor, x], reducer, moved, reducer == Reducer::Mean).finish(&output);
    output.tensor
}

/// Shares each gradient among the terms of `input` that tie for their maximum or minimum.
pub(super) fn among_ties(
    grad: &CubeTensor,
    input: &CubeTensor,
    moved: &Move,
    reducer: Reducer,
    output: &Output,
) {
    ties::run(grad, &first_pass([input, grad, &output.tensor], reducer, moved, true), output);
}

/// `operands` are those of a [`Division`].
fn first_pass(operands: [&CubeTensor; 3], reducer: Reducer, moved: &Move, paired: bool) -> Pass {
    let x = operands[division::INPUT];
    let widest = if operands.into_iter().all(is_aligned) { lanes(x, x.dtype) } else { 1 };
    let division =
        Division::new(&moved.sub_axes, operands.map(strides).each_ref().map(|s| &s[..]), widest);
    let combine = match reducer {
        Reducer::Sum | Reducer::Mean => Combine::Sum,
        Reducer::Maximum => Combine::Maximum,
        Reducer::Minimum => Combine::Minimum,
    };
    Pass::first(x.clone(), division, combine, paired, Indices::new(&operands, 0))
}

/// NaNs. They are moved as bits, since a shader may have no way to write one down.
fn mean_of_nothing(x: &CubeTensor, shape: &Shape) -> CubeTensor {
    let (bits, len) = (Number::Float(f64::NAN).bits(x.dtype), shape.num_elements());
    let map = AxisMap::pad(0, len, 0, Padding::new(0, 0, Edge::Constant([bits; 2])));
    pull::run(x, Source::gather(0, &[0], &[map]).into(), None, shape)
}

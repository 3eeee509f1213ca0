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
    kernels::cube::support::launch::{Indices, Output, is_aligned, lanes, strides},
    task::{Move, Reducer},
};

/// The move must only regroup.
pub(super) fn run(x: &CubeTensor, moved: &Move, reducer: Reducer, shape: &Shape) -> CubeTensor {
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
    Pass::first(x.clone(), division, reducer.into(), paired, Indices::new(&operands, 0))
}

//! The push: each element of a move's source reduces the elements of the target that meet it.
//!
//! Nothing is scattered, so there are no atomics, and every run gives the same bits. What differs
//! between the shaders is who adds an element's terms:
//!
//! | Shader | Serves | The terms of one element go to |
//! | --- | --- | --- |
//! | [`short`] | Results of few terms | One unit |
//! | [`long`] | Results of which some have many terms | One unit, or its whole cube |
//! | [`reduce`] | A pattern's reductions, where all elements have as many terms | As many units and cubes as keep the GPU busy |

mod arithmetic;
mod launch;
mod long;
mod preimage;
mod reduce;
mod runs;
mod short;
mod spread;
mod sums;

use burn::tensor::Shape;
use burn_cubecl::tensor::CubeTensor;

use self::{launch::launch, sums::Sums};
pub(super) use self::{
    launch::{convert, through_maps},
    spread::spread,
};
use super::{
    pull,
    support::{axis::RunTable, launch::strides},
};
use crate::{
    layout::Source,
    task::{Move, Number, Place, Reducer, SubAxis},
};

/// The most terms, and the most of them side by side, of a reduction that [`short`] takes.
const SMALL_POOL: usize = 64;
const NARROW_POOL: usize = 4;

pub(super) fn run(
    x: &CubeTensor,
    moved: &Move,
    reducer: Reducer,
    table: Option<&RunTable>,
    shape: &Shape,
) -> CubeTensor {
    if x.meta.num_elements() == 0 {
        return filled(x, moved.of_no_terms(reducer, x.dtype), shape);
    }
    let is_sum = reducer == Reducer::Sum && x.dtype.is_float();
    match moved.only_regroups() && !(is_sum && is_small_pool(x, moved)) {
        true => reduce::run(x, moved, reducer, shape),
        false => launch(&Sums::new(x, moved, table, shape, x.dtype, reducer)),
    }
}

/// A tensor of one value, with the dtype of `x`.
fn filled(x: &CubeTensor, value: Number, shape: &Shape) -> CubeTensor {
    pull::run(x, Source::constant(shape.num_elements(), value.bits(x.dtype)).into(), None, shape)
}

/// Whether a reduction is of small blocks that lie side by side, as the gradient of an upsampling is.
/// [`reduce`] would give each unit one such result, which is too little to keep memory busy.
fn is_small_pool(x: &CubeTensor, moved: &Move) -> bool {
    let strides = strides(x);
    let stride = |s: &SubAxis| strides[s.to.axis] * s.to.step as isize;
    let kept = moved.sub_axes.iter().filter(|s| s.from != Place::ABSENT);
    let fastest = kept.max_by_key(|s| s.from.rank());
    let row = moved.repeats().find(|s| stride(s) == 1);
    let terms: usize = moved.repeats().map(|s| s.len).product();
    row.zip(fastest).is_some_and(|(row, fastest)| {
        row.len <= NARROW_POOL
            && (1..=SMALL_POOL).contains(&terms)
            && stride(fastest) == row.len as isize
    })
}

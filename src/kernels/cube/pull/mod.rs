//! The pull: each element of a move's target is read from its source.
//!
//! [`gather`] can do any pull. Where the input is contiguous along another axis than the output, its
//! reads would be scattered, and [`split`] or [`tile`] keeps them together.

pub(super) mod gather;
mod split;
mod tile;

use burn::tensor::Shape;
use burn_cubecl::tensor::CubeTensor;

use super::support::{
    axis::RunTable,
    launch::{Indices, Output, whole},
    reads::Reads,
};

pub(super) fn run(
    x: &CubeTensor,
    reads: Reads,
    table: Option<&RunTable>,
    shape: &Shape,
) -> CubeTensor {
    let output = Output::new(x, shape, x.dtype);
    let (source, indices) = (&reads.source, Indices::new(&[x, &output.tensor], 0));
    let transposed = reads.shared.is_empty()
        && source.is_direct()
        && (split::try_run(x, source, &output, indices)
            || tile::try_run(x, source, &output, indices));
    if !transposed {
        gather::run(x, reads, table, &output, indices);
    }
    output.tensor
}

/// A contiguous copy of `x`.
pub(super) fn copy(x: &CubeTensor) -> CubeTensor {
    run(x, whole(x).into(), None, x.meta.shape())
}

/// `x`, copied unless it is contiguous.
pub(super) fn contiguous(x: CubeTensor) -> CubeTensor {
    if x.is_contiguous() { x } else { copy(&x) }
}

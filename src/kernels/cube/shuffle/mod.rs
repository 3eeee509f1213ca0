//! Copies a strided view. Where the fastest one changes, `split` and `tile` keep the reads coalesced.

mod split;
mod tile;

use burn::tensor::Shape;
use burn_cubecl::tensor::CubeTensor;

use crate::{
    kernels::cube::{
        gather,
        support::launch::{Indices, Output},
    },
    layout::Source,
};

pub(super) fn run(x: &CubeTensor, source: Source, shape: &Shape) -> CubeTensor {
    let output = Output::new(x, shape, x.dtype);
    let indices = Indices::new(&[x, &output.tensor], 0);
    if split::try_run(x, &source, &output, indices) || tile::try_run(x, &source, &output, indices) {
        return output.tensor;
    }
    gather::into(x, source, None, output)
}

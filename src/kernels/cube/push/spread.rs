//! The gradient of a mean, a maximum or a minimum.

use burn::tensor::Shape;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::{reduce, runs};
use crate::{
    kernels::cube::support::{
        axis::RunTable,
        divide::divide,
        launch::{Indices, Output, buffer, element, lanes, real, strides, units},
        overlap::{Overlap, overlap},
        reads::Reads,
        source_index::{SourceIndex, SourceIndexBuilder, fetch},
    },
    task::{Move, Reducer},
};

/// Each unit pulls one vector, and divides each element by the number of terms in its mean. That is
/// `repeats`, times the windows over it along each of the source index's shared axes.
#[cube(launch_unchecked, address_type = "dynamic")]
fn evenly_kernel<E: Float, A: Float, M: Size, N: Size>(
    grad: &[Vector<E, M>],
    output: &mut [Vector<E, N>],
    from: &SourceIndex,
    windows: &Sequence<Overlap>,
    vectors: usize,
    repeats: usize,
    #[define(E, A)] _dtypes: [ElemType; 2],
) {
    if ABSOLUTE_POS >= vectors {
        terminate!();
    }
    let lanes = N::value();
    let mut vector = fetch::<E, M, N>(grad, from, ABSOLUTE_POS, E::from_int(0));
    #[unroll]
    for lane in 0..lanes {
        let element = ABSOLUTE_POS * lanes + lane;
        let mut terms = repeats;
        #[unroll]
        for axis in 0..comptime![windows.len()] {
            terms *= windows.index(axis).cover(from.shared_index(element, axis), true).len;
        }
        let portion = divide::<A>(A::cast_from(vector.extract(lane)), A::cast_from(terms));
        vector.insert(lane, E::cast_from(portion));
    }
    output[ABSOLUTE_POS] = vector;
}

/// `input` is the forward pass's, for a maximum or a minimum.
pub(crate) fn spread(
    grad: &CubeTensor,
    input: Option<CubeTensor>,
    moved: &Move,
    reducer: Reducer,
    table: Option<&RunTable>,
    shape: &Shape,
) -> CubeTensor {
    if let Some(table) = table {
        return match input {
            Some(input) => runs::among_ties(grad, &input, moved, reducer, table),
            None => runs::evenly(grad, moved, table, shape),
        };
    }
    let output = Output::new(grad, shape, grad.dtype);
    match input {
        Some(input) => reduce::among_ties(grad, &input, moved, reducer, &output),
        None => evenly(grad, moved, &output),
    }
    output.tensor
}

fn evenly(grad: &CubeTensor, moved: &Move, output: &Output) {
    let indices = Indices::new(&[grad, &output.tensor], 0);
    let (size, lanes) = (grad.dtype.size(), lanes(grad, grad.dtype));
    let shared: Vec<_> = (0..moved.maps.len()).filter(|&axis| !moved.is_regrouped(axis)).collect();
    let reads = Reads::sharing(&strides(grad), moved, &shared);
    let builder = SourceIndexBuilder::new(indices);
    // Wide loads could count a shared axis in vectors, and the windows count it in elements.
    let (from, loaded) = match shared.is_empty() {
        true => builder.widest(grad, &reads, lanes),
        false => (builder.build(&reads, lanes), 1),
    };
    let windows = shared.iter().map(|&axis| overlap(&moved.counters(axis), |_| 0, indices));
    let vectors = reads.source.len().div_ceil(lanes);
    let (cubes, dim) = units(grad, vectors);
    // SAFETY: a source index gives only offsets of elements of `grad`, and the output is padded to
    // `vectors`, which each unit checks its position against.
    unsafe {
        evenly_kernel::launch_unchecked(
            &grad.client,
            cubes,
            dim,
            indices.0,
            loaded,
            lanes,
            buffer(grad, size * loaded),
            output.buffer(size * lanes),
            from,
            windows.collect(),
            vectors,
            moved.repeats().map(|sub_axis| sub_axis.len).product(),
            [grad.dtype, real(grad.dtype)].map(element),
        );
    }
}

//! The gradient of the mean, the maximum or the minimum of each run of rows.
//!
//! Each gradient is first divided by the number of terms that share it. Those shares are as few as
//! the runs, and are then pulled to the rows.

use burn::tensor::{DType, Shape};
use burn_cubecl::tensor::CubeTensor;
use cubecl::{prelude::*, std::FastDivmod};

use super::{launch::launch, sums::Sums};
use crate::{
    kernels::cube::{
        pull,
        support::{
            axis::RunTable,
            checks::read,
            divide::divide,
            launch::{Indices, Output, bind, buffer, element, lanes, real, strides, units, whole},
            reads::Reads,
            source_index::{SourceIndex, SourceIndexBuilder, fetch},
            workgroup::ties,
        },
    },
    task::{Move, Reducer},
};

/// The gradient of a mean. The runs must lie along axis 0.
pub(super) fn evenly(
    grad: &CubeTensor,
    moved: &Move,
    table: &RunTable,
    shape: &Shape,
) -> CubeTensor {
    let RunTable::Ends { ends, .. } = table else { unreachable!("a push is given the run ends") };
    let shares = shares(grad, bind(ends.clone(), size_of::<u32>()), true);
    pull::run(&shares, Reads::new(&strides(&shares), moved), Some(table), shape)
}

/// The gradient of a maximum or a minimum of `input`. The terms that tie for it are marked with ones
/// in the result, so that a push can count them. Each mark is then replaced by its share.
pub(super) fn among_ties(
    grad: &CubeTensor,
    input: &CubeTensor,
    moved: &Move,
    reducer: Reducer,
    table: &RunTable,
) -> CubeTensor {
    let push = |terms, dtype, reducer| {
        launch(&Sums::new(terms, moved, Some(table), grad.meta.shape(), dtype, reducer))
    };
    let (best, output) =
        (push(input, input.dtype, reducer), Output::new(grad, input.meta.shape(), grad.dtype));
    mark(input, &best, None, moved, table, &output);
    let counts = push(&output.tensor, DType::F32, Reducer::Sum);
    let shares = shares(grad, buffer(&counts, size_of::<f32>()), false);
    mark(input, &best, Some(&shares), moved, table, &output);
    output.tensor
}

/// Each unit divides one gradient. `counts` has an f32 for each, or else it `is_run_ends`.
#[cube(launch_unchecked, address_type = "dynamic")]
fn shares_kernel<E: Float, A: Float>(
    grad: &[E],
    counts: &[u32],
    output: &mut [E],
    from: &SourceIndex,
    row: FastDivmod<usize>,
    len: usize,
    #[comptime] is_run_ends: bool,
    #[define(E, A)] _dtypes: [ElemType; 2],
) {
    if ABSOLUTE_POS >= len {
        terminate!();
    }
    let count = if is_run_ends {
        let (run, _column) = row.div_mod(ABSOLUTE_POS);
        let first = select(run == 0, 0u32, read::<u32>(counts, max(run, 1) - 1));
        A::cast_from(read::<u32>(counts, run) - first)
    } else {
        A::cast_from(f32::reinterpret(read::<u32>(counts, ABSOLUTE_POS)))
    };
    let value = A::cast_from(read::<E>(grad, from.location(ABSOLUTE_POS).offset));
    output[ABSOLUTE_POS] = E::cast_from(divide::<A>(value, max(count, A::from_int(1))));
}

/// Each gradient over its count, as a contiguous tensor.
fn shares(grad: &CubeTensor, counts: BufferArg, is_run_ends: bool) -> CubeTensor {
    let (shape, size) = (grad.meta.shape(), grad.dtype.size());
    let (output, indices) = (Output::new(grad, shape, grad.dtype), Indices::new(&[grad], 0));
    let len = shape.num_elements();
    let (cubes, dim) = units(grad, len);
    // SAFETY: each unit checks its position against `len`. A source index gives only offsets of
    // elements of `grad`, and there is a count for each of those, or a run end for each row.
    unsafe {
        shares_kernel::launch_unchecked(
            &grad.client,
            cubes,
            dim,
            indices.0,
            buffer(grad, size),
            counts,
            output.buffer(size),
            SourceIndexBuilder::new(indices).build(&whole(grad).into(), 1),
            len / shape[0],
            len,
            is_run_ends,
            [grad.dtype, real(grad.dtype)].map(element),
        );
    }
    output.tensor
}

/// Each unit writes one vector. A term that ties with the best of its run gets the run's share, or 1
/// if there are no `shares`. The others get 0.
#[cube(launch_unchecked, address_type = "dynamic")]
fn mark_kernel<E: Float, L: Size, M: Size, N: Size>(
    input: &[Vector<E, L>],
    best: &[Vector<E, M>],
    shares: &Sequence<Box<[Vector<E, M>]>>,
    output: &mut [Vector<E, N>],
    in_input: &SourceIndex,
    in_runs: &SourceIndex,
    vectors: usize,
    #[define(E)] _dtype: ElemType,
) {
    if ABSOLUTE_POS >= vectors {
        terminate!();
    }
    let zero = E::from_int(0);
    let terms = fetch::<E, L, N>(input, in_input, ABSOLUTE_POS, zero);
    let extremes = fetch::<E, M, N>(best, in_runs, ABSOLUTE_POS, zero);
    // A row after the last run fetches a share of 0, and no push counts its marks.
    let mut marks = if comptime![shares.len() == 1] {
        fetch::<E, M, N>(shares.index(0usize), in_runs, ABSOLUTE_POS, zero)
    } else {
        Vector::<E, N>::new(E::from_int(1))
    };
    #[unroll]
    for lane in 0..N::value() {
        let is_tied = ties::<E>(terms.extract(lane), extremes.extract(lane));
        marks.insert(lane, select(is_tied, marks.extract(lane), zero));
    }
    output[ABSOLUTE_POS] = marks;
}

/// `best` and `shares` must be fresh results, and so laid out alike.
fn mark(
    input: &CubeTensor,
    best: &CubeTensor,
    shares: Option<&CubeTensor>,
    moved: &Move,
    table: &RunTable,
    output: &Output,
) {
    let indices = Indices::new(&[input, best, &output.tensor], 0);
    let (size, lanes) = (input.dtype.size(), lanes(input, input.dtype));
    let builder = SourceIndexBuilder { table: Some(table), ..SourceIndexBuilder::new(indices) };
    let (in_input, terms_loaded) = builder.widest(input, &whole(input).into(), lanes);
    let (in_runs, loaded) = builder.widest(best, &Reads::new(&strides(best), moved), lanes);
    let vectors = input.meta.num_elements().div_ceil(lanes);
    let (cubes, dim) = units(input, vectors);
    // SAFETY: a source index gives only offsets of elements of its tensor, and the output is padded
    // to `vectors`, which each unit checks its position against.
    unsafe {
        mark_kernel::launch_unchecked(
            &input.client,
            cubes,
            dim,
            indices.0,
            terms_loaded,
            loaded,
            lanes,
            buffer(input, size * terms_loaded),
            buffer(best, size * loaded),
            shares.into_iter().map(|shares| buffer(shares, size * loaded)).collect(),
            output.buffer(size * lanes),
            in_input,
            in_runs,
            vectors,
            element(input.dtype),
        );
    }
}

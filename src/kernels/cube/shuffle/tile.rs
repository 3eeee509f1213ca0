//! Transposes through shared memory, where the input is contiguous along another long axis.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use crate::{
    kernels::cube::support::{
        checks::read,
        launch::{Indices, Output, UNITS, buffer, cubes},
        walk::{Walk, walk},
        workgroup::has_shared_memory,
    },
    kernels::trace,
    layout::{Source, Space},
};

/// A tile's side: 32 words are one line of a GPU's cache.
const SIDE: usize = 32;

/// A matrix of `rows` by `columns` that the input holds column by column.
#[derive(CubeType, CubeLaunch)]
struct Matrix {
    rows: usize,
    columns: usize,
    row_tiles: usize,
    column_tiles: usize,
    /// The input's stride from column to column.
    from_stride: usize,
    /// The output's stride from row to row.
    to_stride: usize,
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn tile_kernel<M: Size>(
    input: &[Vector<u32, M>],
    output: &mut [Vector<u32, M>],
    matrices: &Walk,
    matrix: &Matrix,
) {
    let tiles = matrix.row_tiles * matrix.column_tiles;
    if CUBE_POS >= matrices.len * tiles {
        terminate!();
    }
    let (from, to) = matrices.offsets(CUBE_POS / tiles);
    let first_row = CUBE_POS % tiles / matrix.column_tiles * SIDE;
    let first_column = CUBE_POS % matrix.column_tiles * SIDE;
    let along = UNIT_POS as usize % SIDE;
    let across = UNIT_POS as usize / SIDE;

    // The spare column puts a row's words, and a column's, into different banks.
    let mut tile = Shared::<[Vector<u32, M>]>::new_slice(comptime![SIDE * (SIDE + 1)]);
    #[unroll]
    for pass in 0..comptime![SIDE * SIDE / UNITS] {
        let column = across + comptime![pass * UNITS / SIDE];
        let row = min(first_row + along, matrix.rows - 1);
        let source =
            from + row + min(first_column + column, matrix.columns - 1) * matrix.from_stride;
        tile[column * comptime![SIDE + 1] + along] = read::<Vector<u32, M>>(input, source);
    }
    sync_cube();
    #[unroll]
    for pass in 0..comptime![SIDE * SIDE / UNITS] {
        let row = across + comptime![pass * UNITS / SIDE];
        if first_row + row < matrix.rows && first_column + along < matrix.columns {
            output[to + (first_row + row) * matrix.to_stride + first_column + along] =
                tile[along * comptime![SIDE + 1] + row];
        }
    }
}

/// Runs `source` if it is such a transposition of whole words. Returns whether it did.
pub(crate) fn try_run(x: &CubeTensor, source: &Source, output: &Output, indices: Indices) -> bool {
    let width = x.dtype.size();
    if width < 4 || !source.is_direct() || !has_shared_memory(x) {
        return false;
    }
    // Below half a side most of a tile would be idle, and the cache serves a gather well.
    let mut axes = source.paired_axes();
    let columns = axes.pop().filter(|axis| axis.len >= SIDE / 2 && axis.strides[0].abs() > 1);
    let rows = axes.iter().position(|axis| axis.len >= SIDE / 2 && axis.strides[0] == 1);
    let (Some(columns), Some(rows)) = (columns, rows.map(|axis| axes.remove(axis))) else {
        return false;
    };
    let matrices = Space::new([source.offset, 0], axes);
    let tiles = [rows.len, columns.len].map(|len| len.div_ceil(SIDE));
    let matrix = MatrixLaunch::new(
        rows.len,
        columns.len,
        tiles[0],
        tiles[1],
        indices.wrap(columns.strides[0]),
        rows.strides[1] as usize,
    );
    trace("gpu tile");
    let (count, dim) = cubes(x, matrices.len() * tiles[0] * tiles[1], UNITS);
    // SAFETY: the matrices are the source's axes. Reads are clamped to them and writes checked.
    unsafe {
        tile_kernel::launch_unchecked(
            &x.client,
            count,
            dim,
            indices.0,
            width / 4,
            buffer(x, width),
            output.buffer(width),
            walk(&matrices, indices),
            matrix,
        );
    }
    true
}

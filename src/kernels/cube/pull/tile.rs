//! Transposes through shared memory, where the input is contiguous along another long axis.

use burn_cubecl::tensor::CubeTensor;
use cubecl::{prelude::*, std::FastDivmod};

use super::gather::narrow;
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

/// Matrices of `rows` by `columns`, which the input holds column by column. In the output a row is
/// counted in *words*: one element of 4 or 8 bytes, or as many narrower ones as fill 4.
#[derive(CubeType, CubeLaunch)]
struct Matrices {
    /// Where each matrix begins, in the input's elements and in the output's words.
    starts: Walk,
    rows: usize,
    words: usize,
    row_tiles: FastDivmod<usize>,
    word_tiles: FastDivmod<usize>,
    /// The input's stride from column to column.
    from_stride: usize,
    /// The output's stride from row to row.
    to_stride: usize,
}

/// Neighbouring units read neighbouring rows, and then write neighbouring words.
#[cube(launch_unchecked, address_type = "dynamic")]
fn tile_kernel<M: Size>(
    input: &[Vector<u32, M>],
    output: &mut [Vector<u32, M>],
    matrices: &Matrices,
    #[comptime] width: usize,
) {
    let (rest, word_tile) = matrices.word_tiles.div_mod(CUBE_POS);
    let (matrix, row_tile) = matrices.row_tiles.div_mod(rest);
    if matrix >= matrices.starts.len {
        terminate!();
    }
    let (from, to) = matrices.starts.offsets(matrix);
    let first_row = row_tile * SIDE;
    let first_word = word_tile * SIDE;
    let along = UNIT_POS as usize % SIDE;
    let across = UNIT_POS as usize / SIDE;

    // The spare column puts a row's words, and a column's, into different banks.
    let mut tile = Shared::<[Vector<u32, M>]>::new_slice(comptime![SIDE * (SIDE + 1)]);
    let row = from + min(first_row + along, matrices.rows - 1);
    #[unroll]
    for pass in 0..comptime![SIDE * SIDE / UNITS] {
        let place = across + comptime![pass * UNITS / SIDE];
        let word = min(first_word + place, matrices.words - 1);
        tile[place * comptime![SIDE + 1] + along] =
            load::<M>(input, row, word, matrices.from_stride, width);
    }
    sync_cube();
    #[unroll]
    for pass in 0..comptime![SIDE * SIDE / UNITS] {
        let row = across + comptime![pass * UNITS / SIDE];
        if first_row + row < matrices.rows && first_word + along < matrices.words {
            output[to + (first_row + row) * matrices.to_stride + first_word + along] =
                tile[along * comptime![SIDE + 1] + row];
        }
    }
}

/// One word of the row that begins at `row`, and whose elements are `stride` apart.
#[cube]
fn load<M: Size>(
    input: &[Vector<u32, M>],
    row: usize,
    word: usize,
    stride: usize,
    #[comptime] width: usize,
) -> Vector<u32, M> {
    if comptime![width >= 4] {
        read::<Vector<u32, M>>(input, row + word * stride)
    } else {
        let each = comptime![4 / width];
        let mut packed = 0u32;
        #[unroll]
        for lane in 0..each {
            let value = narrow::<M>(input, row + (word * each + lane) * stride, width);
            packed |= value << comptime![(8 * width * lane) as u32];
        }
        Vector::new(packed)
    }
}

/// Runs `source` if it is such a transposition, into rows of whole words. Returns whether it did.
pub(super) fn try_run(x: &CubeTensor, source: &Source, output: &Output, indices: Indices) -> bool {
    let width = x.dtype.size();
    let (word, in_word) = (width.max(4), 4usize.div_ceil(width));
    // Below half a side most of a tile would be idle, and the cache serves a gather well.
    let mut axes = source.paired_axes();
    let columns = axes.pop().filter(|axis| {
        axis.len >= SIDE / 2 && axis.len.is_multiple_of(in_word) && axis.strides[0].abs() > 1
    });
    axes.iter_mut().for_each(|axis| axis.strides[1] /= in_word as isize);
    let rows = axes.iter().position(|axis| axis.len >= SIDE / 2 && axis.strides[0] == 1);
    let rows = rows.filter(|_| has_shared_memory(x)).map(|axis| axes.remove(axis));
    let (Some(columns), Some(rows)) = (columns, rows) else {
        return false;
    };
    let (starts, words) = (Space::new([source.offset, 0], axes), columns.len / in_word);
    let tiles = [rows.len, words].map(|len| len.div_ceil(SIDE));
    let matrices = MatricesLaunch::new(
        walk(&starts, indices),
        rows.len,
        words,
        tiles[0],
        tiles[1],
        indices.wrap(columns.strides[0]),
        rows.strides[1] as usize,
    );
    trace("gpu tile");
    let (count, dim) = cubes(x, starts.len() * tiles[0] * tiles[1], UNITS);
    // SAFETY: the matrices are the source's axes. Reads are clamped to them and writes checked.
    unsafe {
        tile_kernel::launch_unchecked(
            &x.client,
            count,
            dim,
            indices.0,
            word / 4,
            buffer(x, word),
            output.buffer(word),
            matrices,
            width,
        );
    }
    true
}

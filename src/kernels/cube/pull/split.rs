//! Takes two to eight interleaved rows apart in registers, as `space_to_depth` does.
//!
//! A gather would fetch each line of the input once for every row that it feeds.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use crate::{
    kernels::cube::{
        pull::gather::Words,
        support::{
            checks::check_index,
            launch::{Indices, Output, VECTOR, buffer, is_aligned, units},
            walk::{Walk, walk},
        },
    },
    kernels::trace,
    layout::{Source, Space},
};

/// Each unit loads `rows` consecutive vectors, and stores one to each row.
#[cube(launch_unchecked, address_type = "dynamic")]
fn split_kernel(
    input: &[Words],
    output: &mut [Words],
    walk: &Walk,
    apart: usize,
    #[comptime] rows: usize,
    #[comptime] width: usize,
) {
    if ABSOLUTE_POS >= walk.len {
        terminate!();
    }
    let (from, to) = walk.offsets(ABSOLUTE_POS);
    check_index(from + comptime![rows - 1], input.len());
    let mut loaded = Sequence::<Words>::new();
    #[unroll]
    for i in 0..rows {
        loaded.push(input[from + i]);
    }
    // A piece is an element, or one word of a wider one.
    let piece = comptime![width.min(4)];
    #[unroll]
    for row in 0..rows {
        let mut words = Words::empty();
        #[unroll]
        for word in 0..4usize {
            let mut packed = 0u32;
            #[unroll]
            for i in 0..comptime![4 / piece] {
                let target = comptime![4 * word + i * piece];
                let source = comptime![(target / width * rows + row) * width + target % width];
                let value =
                    loaded[comptime![source / VECTOR]].extract(comptime![source % VECTOR / 4]);
                let value = (value >> comptime![8 * (source % 4) as u32])
                    & comptime![u32::MAX >> (32 - 8 * piece)];
                packed |= value << comptime![8 * (target % 4) as u32];
            }
            words.insert(word, packed);
        }
        output[to + row * apart] = words;
    }
}

/// Runs `source` if it is such a split and is aligned. Returns whether it did.
pub(crate) fn try_run(x: &CubeTensor, source: &Source, output: &Output, indices: Indices) -> bool {
    let width = x.dtype.size();
    let Some((space, rows, apart)) = plan(source, VECTOR / width).filter(|_| is_aligned(x)) else {
        return false;
    };
    trace("gpu split");
    let (count, dim) = units(x, space.len());
    // SAFETY: the space and the rows are the source's axes in whole vectors, so they cover
    // elements of `x` and of the output only.
    unsafe {
        split_kernel::launch_unchecked(
            &x.client,
            count,
            dim,
            indices.0,
            buffer(x, VECTOR),
            output.buffer(VECTOR),
            walk(&space, indices),
            apart,
            rows,
            width,
        );
    }
    true
}

/// The space in vectors, the number of rows, and the vectors from one row to the next.
fn plan(source: &Source, lanes: usize) -> Option<(Space<2>, usize, usize)> {
    let rows = source
        .axes
        .last()
        .map(|axis| axis.stride as usize)
        .filter(|rows| (2..=8).contains(rows))?;
    let mut axes = source.paired_axes();
    let across =
        axes.remove(axes.iter().position(|axis| axis.strides[0] == 1 && axis.len == rows)?);
    let space = Space::new([source.offset, 0], axes).grouped(lanes)?;
    let apart = across.strides[1] as usize;
    apart.is_multiple_of(lanes).then_some((space, rows, apart / lanes))
}

//! The running total of each row of repeat counts, in linear time.
//!
//! Each cube totals a block of a row. The blocks' totals are scanned in the same way, and then each cube
//! scans its block from the total of those before it.

use burn::tensor::{DType, Shape};
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use crate::kernels::cube::support::{
    checks::read,
    launch::{Indices, Output, UNITS, buffer, cubes, element},
    workgroup::{exchange, spill},
};

/// The counts that one unit takes.
const ITEMS: usize = 8;
const BLOCK: usize = UNITS * ITEMS;

/// CountRows of `len` counts, with `blocks` to each.
#[derive(CubeType, CubeLaunch)]
struct CountRows {
    count: usize,
    len: usize,
    blocks: usize,
    row_stride: usize,
    stride: usize,
}

/// With `totals_only`, writes each block's total. Otherwise writes the running total, starting
/// each block from the entry before its own in `carries`, if there is that table.
#[cube(launch_unchecked, address_type = "dynamic")]
fn scan_kernel<C: Int, W: Int>(
    counts: &[C],
    output: &mut [u32],
    carries: &Sequence<Box<[u32]>>,
    spill: &mut Sequence<Box<[u32]>>,
    rows: &CountRows,
    limit: u32,
    #[comptime] totals_only: bool,
    #[define(C, W)] _dtypes: [ElemType; 2],
) {
    if CUBE_POS >= rows.count * rows.blocks {
        terminate!();
    }
    let len = rows.len;
    let row = CUBE_POS / rows.blocks;
    let block = CUBE_POS % rows.blocks;
    let unit = UNIT_POS as usize;
    let first = block * BLOCK + unit * ITEMS;
    let mut own = Array::<u32>::new(ITEMS);
    let mut total = 0u32;
    #[unroll]
    for i in 0..ITEMS {
        let offset = row * rows.row_stride + min(first + i, len - 1) * rows.stride;
        let count = W::cast_from(read::<C>(counts, offset));
        let count = u32::cast_from(min(max(count, W::from_int(0)), W::cast_from(limit)));
        total = min(total + select(first + i < len, count, 0), limit);
        own[i] = total;
    }

    for round in 0..comptime![UNITS.ilog2() as usize] {
        let distance = 1usize << round;
        let before = exchange::<u32>(total, max(unit, distance) - distance, spill, UNITS, false);
        total = min(total + select(unit >= distance, before, 0), limit);
    }

    if totals_only {
        if unit == comptime![UNITS - 1] {
            output[CUBE_POS] = total;
        }
    } else {
        let before = exchange::<u32>(total, max(unit, 1) - 1, spill, UNITS, false);
        let mut earlier = select(unit > 0, before, 0);
        if comptime![carries.len() == 1] {
            let carry = read::<u32>(carries.index(0usize), max(CUBE_POS, 1) - 1);
            earlier = min(earlier + select(block > 0, carry, 0), limit);
        }
        #[unroll]
        for i in 0..ITEMS {
            if first + i < len {
                output[row * len + first + i] = min(earlier + own[i], limit);
            }
        }
    }
}

/// Running totals as `u32`, in a `shape` of one row or of several. They stay below 2^31, so two of
/// them add up without overflow.
pub(crate) fn run(counts: &CubeTensor, shape: &Shape, limit: usize) -> CubeTensor {
    let len = shape[shape.len() - 1];
    let (rows, blocks) = (shape.num_elements() / len, len.div_ceil(BLOCK));
    let axes = counts.meta.shape().iter().zip(counts.meta.strides().iter()).rev();
    let mut strides = axes.map(|(&len, &stride)| if len == 1 { 0 } else { stride });
    let [stride, row_stride] = [strides.next(), strides.next()].map(|stride| stride.unwrap_or(0));
    let totals = Shape::new([rows, blocks]);
    let wide = match counts.dtype {
        dtype if dtype.size() >= 4 => dtype,
        _ => DType::I32,
    };
    let launch = |carries: Option<&CubeTensor>, totals_only: bool| {
        let output = Output::new(counts, if totals_only { &totals } else { shape }, DType::U32);
        let (count, dim) = cubes(counts, rows * blocks, UNITS);
        // SAFETY: reads are clamped to a row's counts, and writes are checked against `len` or are
        // one for each block. `carries` has an entry for each block.
        unsafe {
            scan_kernel::launch_unchecked(
                &counts.client,
                count,
                dim,
                Indices::new(&[counts], rows * len).0,
                buffer(counts, counts.dtype.size()),
                output.buffer(size_of::<u32>()),
                carries.into_iter().map(|carries| buffer(carries, size_of::<u32>())).collect(),
                spill(counts, rows * blocks * UNITS, DType::U32).into_iter().collect(),
                CountRowsLaunch::new(rows, len, blocks, row_stride, stride),
                limit.min(i32::MAX as usize) as u32,
                totals_only,
                [counts.dtype, wide].map(element),
            );
        }
        output.tensor
    };
    let carries = (blocks > 1).then(|| run(&launch(None, true), &totals, limit));
    launch(carries.as_ref(), false)
}

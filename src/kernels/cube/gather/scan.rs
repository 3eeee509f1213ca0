//! The running total of repeat counts, in linear time.
//!
//! Each cube totals a block. The blocks' totals are scanned in the same way, and then each cube
//! scans its block from the total of those before it.

use burn::tensor::{DType, Shape};
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use crate::kernels::cube::support::{
    launch::{Indices, Output, UNITS, buffer, cubes, element},
    workgroup::{exchange, spill},
};

/// The counts that one unit takes.
const ITEMS: usize = 8;
const BLOCK: usize = UNITS * ITEMS;

/// With `totals_only`, writes each block's total. Otherwise writes the running total, starting
/// each block from the entry before its own in `carries`, if there is that table.
#[cube(launch_unchecked, address_type = "dynamic")]
fn scan_kernel<C: Int, W: Int>(
    counts: &[C],
    output: &mut [u32],
    carries: &Sequence<Box<[u32]>>,
    spill: &mut Sequence<Box<[u32]>>,
    stride: usize,
    len: usize,
    limit: u32,
    #[comptime] totals_only: bool,
    #[define(C, W)] _dtypes: [ElemType; 2],
) {
    if CUBE_POS * BLOCK >= len {
        terminate!();
    }
    let unit = UNIT_POS as usize;
    let first = CUBE_POS * BLOCK + unit * ITEMS;
    let mut own = Array::<u32>::new(ITEMS);
    let mut total = 0u32;
    #[unroll]
    for i in 0..ITEMS {
        let count = W::cast_from(counts[min(first + i, len - 1) * stride]);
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
            let carries = carries.index(0usize);
            earlier = min(earlier + select(CUBE_POS > 0, carries[max(CUBE_POS, 1) - 1], 0), limit);
        }
        #[unroll]
        for i in 0..ITEMS {
            if first + i < len {
                output[first + i] = min(earlier + own[i], limit);
            }
        }
    }
}

/// `len` running totals as `u32`. `limit` is below 2^31, so two of them add up without overflow.
pub(crate) fn run(counts: &CubeTensor, len: usize, limit: usize) -> CubeTensor {
    let blocks = len.div_ceil(BLOCK);
    let stride = if counts.meta.shape()[0] == 1 { 0 } else { counts.meta.strides()[0] };
    let wide = match counts.dtype {
        dtype if dtype.size() >= 4 => dtype,
        _ => DType::I32,
    };
    let launch = |carries: Option<&CubeTensor>, totals_only: bool| {
        let output =
            Output::new(counts, &Shape::new([if totals_only { blocks } else { len }]), DType::U32);
        let (count, dim) = cubes(counts, blocks, UNITS);
        // SAFETY: reads are clamped to `len` counts, and writes are checked against `len` or are
        // one for each block. `carries` has an entry for each block.
        unsafe {
            scan_kernel::launch_unchecked(
                &counts.client,
                count,
                dim,
                Indices::new(&[counts], len).0,
                buffer(counts, counts.dtype.size()),
                output.buffer(size_of::<u32>()),
                carries.into_iter().map(|carries| buffer(carries, size_of::<u32>())).collect(),
                spill(counts, blocks * UNITS, DType::U32).into_iter().collect(),
                stride,
                len,
                limit as u32,
                totals_only,
                [counts.dtype, wide].map(element),
            );
        }
        output.tensor
    };
    let carries = (blocks > 1).then(|| run(&launch(None, true), blocks, limit));
    launch(carries.as_ref(), false)
}

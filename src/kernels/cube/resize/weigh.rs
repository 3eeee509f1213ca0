//! Sums weighted taps. Each output is gathered by one unit, so a gradient needs no atomics.

use burn::tensor::{DType, Shape};
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::index::{AxisPair, ResizeIndex, ResizeIndexBuilder};
use crate::kernels::{
    cube::support::{
        checks::read,
        launch::{Indices, Output, buffer, element, lanes, real, units},
    },
    trace,
};

/// The planes in which a unit makes the same output, if it cannot load vectors. They share their
/// taps, which would otherwise be most of the loads.
const PLANES: usize = 4;

/// The shape of a table.
#[derive(CubeType, CubeLaunch)]
struct TapCounts {
    outputs: usize,
    turns: usize,
}

/// Each unit makes one vector in each of `together` items. Neighbouring units store neighbouring
/// vectors. The tables bound the turns of both loops.
#[cube(launch_unchecked, address_type = "dynamic")]
fn weigh_kernel<E: Float, A: Float, O: Float, M: Size, T: Size>(
    input: &[Vector<E, M>],
    output: &mut [Vector<O, M>],
    outer_taps: &[Vector<u32, T>],
    inner_taps: &[Vector<u32, T>],
    outer: &TapCounts,
    inner: &TapCounts,
    index: &ResizeIndex,
    items: usize,
    item_len: usize,
    len: usize,
    #[comptime] together: usize,
    #[define(E, A, O)] _dtypes: [ElemType; 3],
) {
    if ABSOLUTE_POS >= len {
        terminate!();
    }
    let at = index.locate(ABSOLUTE_POS);
    let zero = Vector::<A, M>::new(A::from_int(0));
    let mut starts = Sequence::<usize>::new();
    let mut sums = Array::<Vector<A, M>>::new(together);
    #[unroll]
    for i in 0..together {
        starts.push(at.offset + min(at.item * together + i, items - 1) * index.item_stride());
        sums[i] = zero;
    }
    for outer_turn in 0..outer.turns {
        let row = read::<Vector<u32, T>>(outer_taps, outer_turn * outer.outputs + at.outer);
        let row_offset = row.extract(0usize) as usize * index.outer_stride();
        let row_weight = weight_of::<A, T>(row);
        for inner_turn in 0..inner.turns {
            let tap = read::<Vector<u32, T>>(inner_taps, inner_turn * inner.outputs + at.inner);
            let offset = row_offset + tap.extract(0usize) as usize * index.inner_stride();
            let weight = Vector::<A, M>::new(row_weight * weight_of::<A, T>(tap));
            let is_tap = row.extract(1usize) != 0 && tap.extract(1usize) != 0;
            #[unroll]
            for i in 0..together {
                let value = read::<Vector<E, M>>(input, starts[i] + offset);
                sums[i] += weight * select(is_tap, Vector::cast_from(value), zero);
            }
        }
    }
    let within = ABSOLUTE_POS - at.item * item_len;
    #[unroll]
    for i in 0..together {
        let item = at.item * together + i;
        if item < items {
            output[item * item_len + within] = Vector::cast_from(sums[i]);
        }
    }
}

#[cube]
fn weight_of<A: Float, T: Size>(entry: Vector<u32, T>) -> A {
    let mut weight = A::cast_from(f32::reinterpret(entry.extract(1usize)));
    #[unroll]
    for word in 2..T::value() {
        weight += A::cast_from(f32::reinterpret(entry.extract(word)));
    }
    weight
}

/// The sums, rounded to `dtype`.
pub(super) fn run(x: &CubeTensor, pair: &AxisPair, shape: &Shape, dtype: DType) -> CubeTensor {
    let output = Output::new(x, shape, dtype);
    let index = ResizeIndexBuilder::new(x, pair, &[lanes(x, x.dtype).min(lanes(x, dtype))]);
    let (loaded, items, item_len) = (index.group, index.items(), index.item_len());
    let together = if loaded == 1 && items > 1 { PLANES } else { 1 };
    trace(if loaded > 1 { "gpu resize of vectors" } else { "gpu resize of elements" });
    let [(_, outer), (_, inner)] = pair;
    let indices = Indices::new(&[x, &output.tensor], outer.entries().max(inner.entries()));
    let len = items.div_ceil(together) * item_len;
    let (count, dim) = units(x, len);
    // SAFETY: a table has `turns` entries for each output, and each holds an index of its axis. A
    // unit checks its position, reads no item past the last, and stores only those that exist.
    unsafe {
        weigh_kernel::launch_unchecked(
            &x.client,
            count,
            dim,
            indices.0,
            loaded,
            outer.entry,
            buffer(x, x.dtype.size() * loaded),
            output.buffer(dtype.size() * loaded),
            outer.beside(x),
            inner.beside(x),
            TapCountsLaunch::new(outer.outputs, outer.turns),
            TapCountsLaunch::new(inner.outputs, inner.turns),
            index.build(indices),
            items,
            item_len,
            len,
            together,
            [x.dtype, real(x.dtype), dtype].map(element),
        );
    }
    output.tensor
}

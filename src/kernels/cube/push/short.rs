//! Sums of few terms. Each unit adds those of one vector of the result.

use burn_cubecl::tensor::CubeTensor;
use cubecl::{prelude::*, std::FastDivmod};

use super::{
    arithmetic::{Arithmetic, add_term, average, empty_sums, term},
    preimage::{Preimage, PushedAxes, PushedAxis},
    sums::Sums,
};
use crate::kernels::{
    cube::support::{
        launch::{Output, buffer, units},
        overlap::Cover,
    },
    trace,
};

/// A unit takes `together` loads' worth of its vector at a time. Those lie in one row, and so share
/// their preimages along the outer axes. No sum has more than `LONG` terms, which bounds the loops.
#[cube(launch_unchecked, address_type = "dynamic")]
fn short_sums_kernel<E: Numeric, A: Numeric, O: Numeric, M: Size, N: Size>(
    input: &[Vector<E, M>],
    output: &mut [Vector<O, N>],
    outer: &PushedAxes,
    last: &PushedAxis,
    row_len: FastDivmod<usize>,
    len: usize,
    how: &Arithmetic,
    #[comptime] together: usize,
    #[define(E, A, O)] _dtypes: [ElemType; 3],
) {
    let loaded = M::value();
    let lanes = N::value();
    let items = comptime![lanes / loaded];
    if ABSOLUTE_POS * items >= len {
        terminate!();
    }
    let mut vector = Vector::<O, N>::empty();
    #[unroll]
    for group in 0..comptime![items / together] {
        let first = comptime![group * together];
        let position = min(ABSOLUTE_POS * items + first, len - 1);
        let (row, column) = row_len.div_mod(position);
        let rows = outer.preimages(row, position);
        let mut columns = Sequence::new();
        let mut sums = empty_sums::<A, M>(how, together);
        #[unroll]
        for item in 0..together {
            columns.push(last.preimage(column + item, position + item));
        }
        let depth = comptime![rows.len()];
        add_rows::<E, A, M>(how, input, 0usize, outer, &rows, last, &columns, &mut sums, depth);
        #[unroll]
        for item in 0..together {
            let mut sum = sums[item];
            if comptime![how.averages] {
                let terms = outer.terms(&rows) * last.terms(columns.index(item));
                sum = average::<A, M>(how, &sums, item, together, terms);
            }
            #[unroll]
            for lane in 0..loaded {
                let place = comptime![(first + item) * loaded + lane];
                vector.insert(place, O::cast_from(sum.extract(lane)));
            }
        }
    }
    output[ABSOLUTE_POS] = vector;
}

/// Loops over the terms along each of the first `depth` outer axes, and adds the rows that they lead to.
#[cube]
#[allow(clippy::too_many_arguments, reason = "a shader has no closures to carry them")]
fn add_rows<E: Numeric, A: Numeric, M: Size>(
    how: &Arithmetic,
    input: &[Vector<E, M>],
    offset: usize,
    outer: &PushedAxes,
    rows: &Sequence<Preimage>,
    last: &PushedAxis,
    columns: &Sequence<Preimage>,
    sums: &mut Array<Vector<A, M>>,
    #[comptime] depth: usize,
) {
    if comptime![depth == 0] {
        add_row::<E, A, M>(how, input, offset, last, columns, sums);
    } else {
        let next = comptime![depth - 1];
        let axis = outer.each.index(next);
        let row = rows.index(next);
        if comptime![axis.is_kept] {
            add_rows::<E, A, M>(
                how,
                input,
                offset + row.first,
                outer,
                rows,
                last,
                columns,
                sums,
                next,
            );
        } else {
            for i in 0..row.len {
                if comptime![axis.windows.len() == 1] {
                    let windows = axis.windows.index(0usize);
                    let cover = windows.cover(row.offset(i), true);
                    for window in 0..cover.len {
                        let at = offset + windows.offset(&cover, window);
                        add_rows::<E, A, M>(how, input, at, outer, rows, last, columns, sums, next);
                    }
                } else {
                    let at = offset + row.offset(i);
                    add_rows::<E, A, M>(how, input, at, outer, rows, last, columns, sums, next);
                }
            }
        }
    }
}

/// Adds each column's terms in one row. The columns share the loops, which have no branch, so that
/// their loads are in flight together.
#[cube]
fn add_row<E: Numeric, A: Numeric, M: Size>(
    how: &Arithmetic,
    input: &[Vector<E, M>],
    offset: usize,
    last: &PushedAxis,
    columns: &Sequence<Preimage>,
    sums: &mut Array<Vector<A, M>>,
) {
    let together = comptime![columns.len()];
    let mut most = 0usize;
    #[unroll]
    for item in 0..together {
        most = max(most, columns.index(item).len);
    }
    for i in 0..most {
        if comptime![last.windows.len() == 1] {
            let windows = last.windows.index(0usize);
            let mut covers = Sequence::<Cover>::new();
            let mut deepest = 0usize;
            #[unroll]
            for item in 0..together {
                let column = columns.index(item);
                let cover = windows.cover(column.offset(i), i < column.len);
                deepest = max(deepest, cover.len);
                covers.push(cover);
            }
            for window in 0..deepest {
                #[unroll]
                for item in 0..together {
                    let cover = covers.index(item);
                    let at = offset + windows.offset(cover, window);
                    let term = term::<E, A, M>(how, input, at, window < cover.len);
                    add_term::<A, M>(how, sums, item, together, term);
                }
            }
        } else {
            #[unroll]
            for item in 0..together {
                let column = columns.index(item);
                let term = term::<E, A, M>(how, input, offset + column.offset(i), i < column.len);
                add_term::<A, M>(how, sums, item, together, term);
            }
        }
    }
}

pub(super) fn run(sums: &Sums) -> CubeTensor {
    let Sums { input, dtype, loaded, lanes, ref builder, .. } = *sums;
    let output = Output::new(input, sums.shape, dtype);
    let (last, outer) = sums.axes.split_last().expect("there is always an axis");
    let (items, row_len) = (lanes / loaded, last.0.map.input);
    let together = if row_len.is_multiple_of(items) { items } else { 1 };
    trace("gpu short sums");
    let (count, dim) = units(input, builder.positions.div_ceil(items));
    // SAFETY: preimages and covers hold elements of the target, which is `input`. In place of any
    // other, its first is read. The output is padded to a whole vector.
    unsafe {
        short_sums_kernel::launch_unchecked(
            &input.client,
            count,
            dim,
            builder.indices.0,
            loaded,
            lanes,
            buffer(input, input.dtype.size() * loaded),
            output.buffer(dtype.size() * lanes),
            sums.launch_axes(outer),
            sums.launch_axis(last),
            row_len,
            builder.positions,
            sums.arithmetic(),
            together,
            sums.elements(dtype),
        );
    }
    output.tensor
}

//! The adjoint of a gather: each element sums the gradients of the places that read it.
//!
//! Nothing is scattered, so there are no atomics, and every run gives the same bits.

use burn::tensor::Shape;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::preimage::{Preimage, SumAxis, all_preimages};
use crate::{
    kernels::cube::support::{
        launch::{
            Indices, Output, UNITS, buffer, cubes, element, is_aligned, lanes, real, strides, units,
        },
        workgroup::{Combine, exchange, reduce, spill},
    },
    layout::{MappedAxis, sum_axes},
    task::{AxisMap, Rule},
};

/// A sum of more terms is shared by a cube.
const LONG: usize = UNITS;
/// The terms that a unit loads at once in a shared sum.
const UNROLLED: usize = 4;

/// Each unit sums, and stores, one vector. It does so `together` loads' worth at a time, which lie
/// in one row and so share the readers along the outer axes.
#[cube(launch_unchecked, address_type = "dynamic")]
fn short_sums_kernel<E: Float, A: Float, M: Size, N: Size>(
    grad: &[Vector<E, M>],
    output: &mut [Vector<E, N>],
    outer: &Sequence<SumAxis>,
    last: &SumAxis,
    len: usize,
    #[comptime] together: usize,
    #[define(E, A)] _dtypes: [ElemType; 2],
) {
    let loaded = M::value();
    let lanes = N::value();
    let items = comptime![lanes / loaded];
    if ABSOLUTE_POS * items >= len {
        terminate!();
    }
    let mut vector = Vector::<E, N>::empty();
    #[unroll]
    for group in 0..comptime![items / together] {
        let first = comptime![group * together];
        let (row, column) = last.len.div_mod(min(ABSOLUTE_POS * items + first, len - 1));
        let (offset, rows) = all_preimages(outer, row);
        let mut columns = Sequence::new();
        let mut sums = Array::<Vector<A, M>>::new(together);
        #[unroll]
        for item in 0..together {
            columns.push(last.preimage(column + item));
            sums[item] = Vector::new(A::from_int(0));
        }
        accumulate::<E, A, M>(grad, offset, &rows, &columns, &mut sums, comptime![rows.len()]);
        #[unroll]
        for lane in 0..comptime![together * loaded] {
            let sum = sums[comptime![lane / loaded]].extract(comptime![lane % loaded]);
            vector.insert(comptime![first * loaded + lane], E::cast_from(sum));
        }
    }
    output[ABSOLUTE_POS] = vector;
}

/// One nested loop for each of the first `depth` of `rows`. The columns share the innermost loop,
/// which has no branch, so that their loads are in flight together.
#[cube]
fn accumulate<E: Float, A: Float, M: Size>(
    grad: &[Vector<E, M>],
    offset: usize,
    rows: &Sequence<Preimage>,
    columns: &Sequence<Preimage>,
    sums: &mut Array<Vector<A, M>>,
    #[comptime] depth: usize,
) {
    if comptime![depth == 0] {
        let mut most = 0usize;
        #[unroll]
        for item in 0..comptime![columns.len()] {
            most = max(most, columns.index(item).len);
        }
        for i in 0..most {
            #[unroll]
            for item in 0..comptime![columns.len()] {
                let readers = columns.index(item);
                let read = i < readers.len;
                let value = grad[select(read, offset + readers.offset(i), 0)];
                sums[item] += select(read, Vector::cast_from(value), Vector::new(A::from_int(0)));
            }
        }
    } else {
        let readers = rows.index(comptime![depth - 1]);
        for i in 0..readers.len {
            accumulate::<E, A, M>(
                grad,
                offset + readers.offset(i),
                rows,
                columns,
                sums,
                comptime![depth - 1],
            );
        }
    }
}

/// Each cube has `owned` elements. Units do the short sums alone, and then the long ones together.
#[cube(launch_unchecked, address_type = "dynamic")]
fn long_sums_kernel<E: Float, A: Float, M: Size>(
    grad: &[Vector<E, M>],
    output: &mut [Vector<E, M>],
    spill: &mut Sequence<Box<[A]>>,
    axes: &Sequence<SumAxis>,
    len: usize,
    owned: usize,
    #[define(E, A)] _dtypes: [ElemType; 2],
) {
    let first = CUBE_POS * owned;
    if first >= len {
        terminate!();
    }
    let unit = UNIT_POS as usize;
    let count = min(owned, len - first);
    let mut long = A::from_int(0);
    if unit < count {
        let (offset, readers) = all_preimages(axes, first + unit);
        let terms = terms(&readers);
        if terms > LONG {
            long = A::from_int(1);
        } else {
            let mut sum = Vector::<A, M>::new(A::from_int(0));
            for term in 0..terms {
                sum += Vector::cast_from(grad[offset + term_offset(&readers, term)]);
            }
            output[first + unit] = Vector::cast_from(sum);
        }
    }
    let any = reduce::<A>(long, spill, Combine::Sum, UNITS);
    let visited = select(exchange::<A>(any, 0usize, spill, UNITS, true) > A::from_int(0), count, 0);
    for element in 0..visited {
        if exchange::<A>(long, element, spill, UNITS, true) > A::from_int(0) {
            let (offset, readers) = all_preimages(axes, first + element);
            let terms = terms(&readers);
            let zero = Vector::<A, M>::new(A::from_int(0));
            let mut sum = zero;
            for start in range_stepped(unit, terms, comptime![UNROLLED * UNITS]) {
                #[unroll]
                for i in 0..UNROLLED {
                    let term = start + comptime![i * UNITS];
                    let value = grad[offset + term_offset(&readers, min(term, terms - 1))];
                    sum += select(term < terms, Vector::cast_from(value), zero);
                }
            }
            #[unroll]
            for lane in 0..M::value() {
                sum.insert(lane, reduce::<A>(sum.extract(lane), spill, Combine::Sum, UNITS));
            }
            if unit == 0 {
                output[first + element] = Vector::cast_from(sum);
            }
        }
    }
}

#[cube]
fn terms(readers: &Sequence<Preimage>) -> usize {
    let mut terms = 1usize;
    #[unroll]
    for axis in 0..comptime![readers.len()] {
        terms *= readers.index(axis).len;
    }
    terms
}

/// The offset of one combination of the readers along each axis.
#[cube]
fn term_offset(readers: &Sequence<Preimage>, term: usize) -> usize {
    let rank = comptime![readers.len()];
    let mut rest = term;
    let mut offset = 0usize;
    #[unroll]
    for axis in 0..rank {
        let along = readers.index(axis);
        if comptime![axis + 1 < rank] {
            offset += along.offset(rest % along.len);
            rest /= along.len;
        } else {
            offset += along.offset(rest);
        }
    }
    offset
}

/// `ends` is the table of a `Rule::Runs`.
pub(crate) fn run(
    grad: &CubeTensor,
    maps: &[AxisMap],
    ends: Option<&CubeTensor>,
    shape: &Shape,
) -> CubeTensor {
    let output = Output::new(grad, shape, grad.dtype);
    let indices = Indices::new(&[grad, &output.tensor], 0);
    let (size, lanes) = (grad.dtype.size(), lanes(grad, grad.dtype));
    let mut axes = sum_axes(&strides(grad), maps);
    let loaded = if is_aligned(grad) && group(&mut axes, lanes) { lanes } else { 1 };

    let len = shape.num_elements() / loaded;
    let dtypes = [grad.dtype, real(grad.dtype)].map(element);
    let arguments =
        |axes: &[MappedAxis]| axes.iter().map(|axis| axis.launch_arg(indices, ends)).collect();
    let input = buffer(grad, size * loaded);
    if axes.iter().map(MappedAxis::most_readers).fold(1, usize::saturating_mul) > LONG {
        // Where the typical sum is long, a cube takes few, so that there are cubes enough.
        let typical = grad.meta.num_elements() / shape.num_elements();
        let owned = if typical > LONG { (LONG * UNROLLED * 4 / typical).max(1) } else { UNITS };
        let (count, dim) = cubes(grad, len.div_ceil(owned), UNITS);
        // SAFETY: readers are outputs of the gather, so elements of `grad`. Writes are below `len`.
        unsafe {
            long_sums_kernel::launch_unchecked(
                &grad.client,
                count,
                dim,
                indices.0,
                loaded,
                input,
                output.buffer(size * loaded),
                spill(grad, len.div_ceil(owned) * UNITS, real(grad.dtype)).into_iter().collect(),
                arguments(&axes),
                len,
                owned,
                dtypes,
            );
        }
    } else {
        let (last, outer) = axes.split_last().expect("there is always an axis");
        let items = lanes / loaded;
        let together = if last.map.input.is_multiple_of(items) { items } else { 1 };
        let (count, dim) = units(grad, len.div_ceil(items));
        let last = last.launch_arg(indices, ends);
        // SAFETY: readers are outputs of the gather, so elements of `grad`, whose first is read
        // only beside one of them. The output is padded to a whole vector.
        unsafe {
            short_sums_kernel::launch_unchecked(
                &grad.client,
                count,
                dim,
                indices.0,
                loaded,
                lanes,
                input,
                output.buffer(size * lanes),
                arguments(outer),
                last,
                len,
                together,
                dtypes,
            );
        }
    }
    output.tensor
}

/// Makes the axes count in vectors of `lanes`, if the last is untouched and all are aligned.
fn group(axes: &mut [MappedAxis], lanes: usize) -> bool {
    let (last, outer) = axes.split_last_mut().expect("there is always an axis");
    let aligned = last.map.rule == Rule::Keep
        && last.stride == 1
        && last.map.input.is_multiple_of(lanes)
        && outer.iter().all(|axis| axis.stride % lanes as isize == 0);
    if aligned {
        last.map = AxisMap::keep(last.map.input / lanes);
        outer.iter_mut().for_each(|axis| axis.stride /= lanes as isize);
    }
    aligned
}

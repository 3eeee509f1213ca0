//! The adjoint of a gather: each element sums the gradients of the places that read it.
//!
//! Nothing is scattered, so there are no atomics, and every run gives the same bits.

use burn::tensor::{DType, Shape};
use burn_cubecl::tensor::CubeTensor;
use cubecl::{prelude::*, std::FastDivmod};

use super::preimage::{Preimage, all_preimages, largest_preimage, preimage};
use crate::{
    kernels::cube::support::{
        axis::{Axes, AxesBuilder, Axis, RunTable},
        checks::read,
        launch::{
            Indices, Output, UNITS, buffer, cubes, element, is_aligned, lanes, real, strides, units,
        },
        workgroup::{Combine, exchange, reduce, spill},
    },
    kernels::trace,
    layout::{Source, sum_axes},
    task::AxisMap,
};

/// A sum of more terms is shared by a cube.
const LONG: usize = UNITS;
/// The terms that a unit loads at once in a shared sum.
const UNROLLED: usize = 4;
/// The most terms that a cube adds in one launch. That is 16,384 turns for each unit, and
/// reducing the sums takes up to 20,000 more.
const TERMS_PER_LAUNCH: usize = 1 << 24;

/// Each unit sums, and stores, one vector. It does so `together` loads' worth at a time, which lie
/// in one row and so share their preimages along the outer axes. No sum has more than `LONG`
/// terms, which bounds the loops.
#[cube(launch_unchecked, address_type = "dynamic")]
fn short_sums_kernel<E: Float, A: Float, O: Float, M: Size, N: Size>(
    grad: &[Vector<E, M>],
    output: &mut [Vector<O, N>],
    outer: &Axes,
    last: &Axis,
    row_len: FastDivmod<usize>,
    len: usize,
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
        let (offset, rows) = all_preimages(outer, row, position);
        let mut columns = Sequence::new();
        let mut sums = Array::<Vector<A, M>>::new(together);
        #[unroll]
        for item in 0..together {
            columns.push(preimage(last, column + item, position + item));
            sums[item] = Vector::new(A::from_int(0));
        }
        accumulate::<E, A, M>(grad, offset, &rows, &columns, &mut sums, comptime![rows.len()]);
        #[unroll]
        for lane in 0..comptime![together * loaded] {
            let sum = sums[comptime![lane / loaded]].extract(comptime![lane % loaded]);
            vector.insert(comptime![first * loaded + lane], O::cast_from(sum));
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
                let column = columns.index(item);
                let is_term = i < column.len;
                let at = select(is_term, offset + column.offset(i), 0);
                let value = read::<Vector<E, M>>(grad, at);
                sums[item] +=
                    select(is_term, Vector::cast_from(value), Vector::new(A::from_int(0)));
            }
        }
    } else {
        let row = rows.index(comptime![depth - 1]);
        for i in 0..row.len {
            accumulate::<E, A, M>(
                grad,
                offset + row.offset(i),
                rows,
                columns,
                sums,
                comptime![depth - 1],
            );
        }
    }
}

/// Each cube has `owned` elements. Units do the short sums alone, and then the long ones together.
///
/// A long sum is cut into `parts`, and each launch adds one `part` to the output.
#[cube(launch_unchecked, address_type = "dynamic")]
fn long_sums_kernel<E: Float, A: Float, O: Float, M: Size>(
    grad: &[Vector<E, M>],
    output: &mut [Vector<O, M>],
    spill: &mut Sequence<Box<[A]>>,
    axes: &Axes,
    len: usize,
    owned: usize,
    part: usize,
    parts: usize,
    #[define(E, A, O)] _dtypes: [ElemType; 3],
) {
    let first = CUBE_POS * owned;
    if first >= len {
        terminate!();
    }
    let unit = UNIT_POS as usize;
    let count = min(owned, len - first);
    let zero = Vector::<A, M>::new(A::from_int(0));
    let mut long = A::from_int(0);
    if unit < count {
        let (offset, preimages) = all_preimages(axes, first + unit, first + unit);
        let terms = terms(&preimages);
        if terms > LONG {
            long = A::from_int(1);
        } else if part == 0 {
            let mut sum = zero;
            for term in 0..terms {
                let at = offset + term_offset(&preimages, term);
                sum += Vector::cast_from(read::<Vector<E, M>>(grad, at));
            }
            output[first + unit] = Vector::cast_from(sum);
        }
    }
    let any = reduce::<A>(long, spill, Combine::Sum, UNITS);
    let visited = select(exchange::<A>(any, 0usize, spill, UNITS, true) > A::from_int(0), count, 0);
    for element in 0..visited {
        if exchange::<A>(long, element, spill, UNITS, true) > A::from_int(0) {
            let position = first + element;
            let (offset, preimages) = all_preimages(axes, position, position);
            let terms = terms(&preimages);
            let each = terms.div_ceil(parts);
            let end = min((part + 1) * each, terms);
            let mut sum = zero;
            for start in range_stepped(part * each + unit, end, comptime![UNROLLED * UNITS]) {
                #[unroll]
                for i in 0..UNROLLED {
                    let term = start + comptime![i * UNITS];
                    let at = offset + term_offset(&preimages, min(term, end - 1));
                    let value = read::<Vector<E, M>>(grad, at);
                    sum += select(term < end, Vector::cast_from(value), zero);
                }
            }
            #[unroll]
            for lane in 0..M::value() {
                sum.insert(lane, reduce::<A>(sum.extract(lane), spill, Combine::Sum, UNITS));
            }
            if unit == 0 {
                if part > 0 {
                    sum += Vector::cast_from(output[position]);
                }
                output[position] = Vector::cast_from(sum);
            }
        }
    }
}

#[cube]
fn terms(preimages: &Sequence<Preimage>) -> usize {
    let mut terms = 1usize;
    #[unroll]
    for axis in 0..comptime![preimages.len()] {
        terms *= preimages.index(axis).len;
    }
    terms
}

/// The offset of one combination of a place from each axis's preimage. Only the device knows their
/// lengths, so these divisions are plain ones.
#[cube]
fn term_offset(preimages: &Sequence<Preimage>, term: usize) -> usize {
    let rank = comptime![preimages.len()];
    let mut rest = term;
    let mut offset = 0usize;
    #[unroll]
    for axis in 0..rank {
        let along = preimages.index(axis);
        if comptime![axis + 1 < rank] {
            offset += along.offset(rest % along.len);
            rest /= along.len;
        } else {
            offset += along.offset(rest);
        }
    }
    offset
}

/// The sums, rounded once to `dtype`.
pub(crate) fn run(
    grad: &CubeTensor,
    maps: &[AxisMap],
    table: Option<&RunTable>,
    shape: &Shape,
    dtype: DType,
) -> CubeTensor {
    let lanes = lanes(grad, grad.dtype).min(lanes(grad, dtype));
    let source = Source { offset: 0, axes: sum_axes(&strides(grad), maps) };
    let (source, loaded) = match source.grouped(lanes).filter(|_| is_aligned(grad)) {
        Some(grouped) => (grouped, lanes),
        None => (source, 1),
    };
    let positions = shape.num_elements() / loaded;
    let indices = Indices::new(&[grad], shape.num_elements());
    let builder = AxesBuilder { indices, width: size_of::<u64>(), table, positions };
    let sums = Sums { grad, source, builder, loaded, shape };
    let preimages = sums.source.axes.iter().map(|axis| largest_preimage(&axis.map));
    match preimages.fold(1, usize::saturating_mul) {
        ..=LONG => sums.short(dtype, lanes),
        longest => sums.long(dtype, longest),
    }
}

/// A contiguous copy of a gradient, in another float dtype.
pub(crate) fn convert(grad: &CubeTensor, dtype: DType) -> CubeTensor {
    let shape = grad.meta.shape();
    let maps: Vec<_> = shape.iter().copied().map(AxisMap::keep).collect();
    run(grad, &maps, None, shape, dtype)
}

struct Sums<'a> {
    grad: &'a CubeTensor,
    /// The merged axes, counted in loads.
    source: Source,
    builder: AxesBuilder<'a>,
    /// The elements in one load.
    loaded: usize,
    shape: &'a Shape,
}

impl Sums<'_> {
    fn short(&self, dtype: DType, lanes: usize) -> CubeTensor {
        let Self { grad, ref builder, loaded, .. } = *self;
        let output = Output::new(grad, self.shape, dtype);
        let (last, outer) = self.source.axes.split_last().expect("there is always an axis");
        let items = lanes / loaded;
        let together = if last.map.input.is_multiple_of(items) { items } else { 1 };
        trace("gpu short sums");
        let (count, dim) = units(grad, builder.positions.div_ceil(items));
        // SAFETY: a preimage holds outputs of the gather, so elements of `grad`, whose first is
        // read only beside one of them. The output is padded to a whole vector.
        unsafe {
            short_sums_kernel::launch_unchecked(
                &grad.client,
                count,
                dim,
                builder.indices.0,
                loaded,
                lanes,
                buffer(grad, grad.dtype.size() * loaded),
                output.buffer(dtype.size() * lanes),
                builder.axes(outer, |map| map.input),
                builder.axis(last),
                last.map.input,
                builder.positions,
                together,
                [grad.dtype, real(grad.dtype), dtype].map(element),
            );
        }
        output.tensor
    }

    /// No sum has more than `longest` terms.
    fn long(&self, dtype: DType, longest: usize) -> CubeTensor {
        let Self { grad, ref builder, loaded, .. } = *self;
        let (terms, real) = (grad.meta.num_elements() / loaded, real(grad.dtype));
        // Where the typical sum is long, a cube takes few, so that there are cubes enough.
        let typical = terms / builder.positions;
        let owned = if typical > LONG { (LONG * UNROLLED * 4 / typical).max(1) } else { UNITS };
        let parts = terms.min(longest.saturating_mul(owned)).div_ceil(TERMS_PER_LAUNCH);
        let stored = if parts > 1 && dtype.size() < real.size() { real } else { dtype };
        let output = Output::new(grad, self.shape, stored);
        let owners = builder.positions.div_ceil(owned);
        trace("gpu long sums");
        for part in 0..parts {
            let (count, dim) = cubes(grad, owners, UNITS);
            // SAFETY: a preimage holds outputs of the gather, so elements of `grad`. Each cube
            // keeps to its own elements of the output.
            unsafe {
                long_sums_kernel::launch_unchecked(
                    &grad.client,
                    count,
                    dim,
                    builder.indices.0,
                    loaded,
                    buffer(grad, grad.dtype.size() * loaded),
                    output.buffer(stored.size() * loaded),
                    spill(grad, owners * UNITS, real).into_iter().collect(),
                    builder.axes(&self.source.axes, |map| map.input),
                    builder.positions,
                    owned,
                    part,
                    parts,
                    [grad.dtype, real, stored].map(element),
                );
            }
        }
        if stored == dtype { output.tensor } else { convert(&output.tensor, dtype) }
    }
}

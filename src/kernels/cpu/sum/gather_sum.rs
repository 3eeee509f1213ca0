//! The adjoint of a gather: each element sums the gradients of the places that read it.
//!
//! The order of each sum depends on the shapes alone, so every thread count gives the same bits.
//! Long sums are halved again and again, which keeps them accurate and lets threads share them.

use std::ops::Range;

use burn::tensor::DType;
use fearless_simd::Simd;
use smallvec::{SmallVec, smallvec};

use super::{borders::Borders, row_sum::RowSum};
use crate::{
    kernels::{
        cpu::{
            items,
            memory::{
                buffer::{Scratch, Writer, Written},
                floats::{CHUNK, LANES, Real, narrow_into},
                threads,
                vector::vectorized,
                view::View,
            },
        },
        trace,
    },
    layout::{MappedAxis, Preimage, sum_axes},
    task::{AxisMap, Rule},
};

/// More rows than this are summed as two halves.
const ROWS_IN_TURN: usize = 128;

/// Writes the sums as `dtype`. `ends` is the table of a `Rule::Runs`.
pub(crate) fn run<'a>(
    grad: &View,
    maps: &[AxisMap],
    ends: &[i64],
    dtype: DType,
    out: Writer<'a>,
) -> Written<'a> {
    match Borders::new(grad, maps, dtype) {
        Some(borders) => borders.run(out),
        None => divided(grad, &sum_axes(&grad.strides, maps), ends, (dtype, 1), out),
    }
}

/// [`run`] for these axes of `grad`, with each sum divided by a count before it is rounded.
pub(super) fn divided<'a>(
    grad: &View,
    axes: &[MappedAxis],
    ends: &[i64],
    result: (DType, usize),
    out: Writer<'a>,
) -> Written<'a> {
    fn with<'a, A: Real>(
        sum: GatherSum<A>,
        offset: isize,
        moves: usize,
        out: Writer<'a>,
    ) -> Written<'a> {
        let (width, row) = (sum.dtype.size(), sum.row.axis.map.input);
        out.in_parts(if row <= CHUNK { row * width } else { width }, moves, |part, out| {
            sum.walk(0, offset, part.start / width..part.end / width, &mut Terms::default(), out);
        })
    }
    let moves = moves(grad, &out);
    match grad.dtype {
        DType::F64 => {
            with(GatherSum::<f64>::new(grad, axes, ends, result), grad.offset, moves, out)
        }
        _ => with(GatherSum::<f32>::new(grad, axes, ends, result), grad.offset, moves, out),
    }
}

/// [`run`], where each index of axis 0 has its own row of `ends`.
pub(crate) fn per_item<'a>(
    grad: &View,
    maps: &[AxisMap],
    ends: &[i64],
    out: Writer<'a>,
) -> Written<'a> {
    let (axes, count) = (sum_axes(&grad.strides[1..], &maps[1..]), maps[0].input);
    let (runs, result) = (ends.len() / count, (grad.dtype, 1));
    items::write(count, grad.dtype.size(), moves(grad, &out), out, |item, range, out| {
        let (offset, ends) =
            (grad.offset + item as isize * grad.strides[0], &ends[item * runs..][..runs]);
        let terms = &mut Terms::default();
        match grad.dtype {
            DType::F64 => {
                GatherSum::<f64>::new(grad, &axes, ends, result).walk(0, offset, range, terms, out)
            }
            _ => {
                GatherSum::<f32>::new(grad, &axes, ends, result).walk(0, offset, range, terms, out)
            }
        }
    })
}

fn moves(grad: &View, out: &Writer) -> usize {
    out.room().midpoint(grad.shape.iter().product::<usize>().saturating_mul(grad.dtype.size()))
}

/// The rows of the gradient that one row of the result sums: every combination of the preimages
/// along the axes where they are not one place.
#[derive(Default)]
struct Terms(SmallVec<[(Preimage, isize); 4]>);

impl Terms {
    fn len(&self) -> usize {
        self.0.iter().map(|(preimage, _)| preimage.len()).product()
    }

    #[inline]
    fn offset(&self, mut term: usize) -> isize {
        let Some(((preimage, stride), inner)) = self.0.split_first() else {
            return 0;
        };
        let mut offset = 0;
        for (preimage, stride) in inner.iter().rev() {
            offset += preimage.get(term % preimage.len()) as isize * stride;
            term /= preimage.len();
        }
        offset + preimage.get(term) as isize * stride
    }
}

struct GatherSum<'a, A> {
    outer: &'a [MappedAxis],
    /// For each outer axis, the elements of the result in one step along it.
    blocks: SmallVec<[usize; 8]>,
    ends: &'a [i64],
    row: RowSum<'a, A>,
    dtype: DType,
    divisor: usize,
}

impl<'a, A: Real> GatherSum<'a, A> {
    fn new(
        grad: &View<'a>,
        axes: &'a [MappedAxis],
        ends: &'a [i64],
        (dtype, divisor): (DType, usize),
    ) -> Self {
        let (last, outer) = axes.split_last().expect("there is always an axis");
        let mut blocks: SmallVec<[usize; 8]> = smallvec![last.map.input; outer.len()];
        for depth in (1..outer.len()).rev() {
            blocks[depth - 1] = blocks[depth] * outer[depth].map.input;
        }
        let row = RowSum::new((grad.bytes, grad.dtype), *last, ends);
        Self { outer, blocks, ends, row, dtype, divisor }
    }

    /// Appends the elements in `range` of the block that the axes from `depth` on make.
    fn walk(
        &self,
        depth: usize,
        offset: isize,
        range: Range<usize>,
        terms: &mut Terms,
        out: &mut Writer,
    ) {
        let Some(axis) = self.outer.get(depth) else {
            return self.row(offset, range, terms, out);
        };
        let block = self.blocks[depth];
        let mut index = if range.start == 0 { 0 } else { range.start / block };
        while index * block < range.end {
            if depth + 1 == self.outer.len() && terms.0.is_empty() && index * block >= range.start {
                index = self.runs_of_rows(offset, index..range.end / block, out);
                if index * block >= range.end {
                    return;
                }
            }
            let start = index * block;
            let within = range.start.saturating_sub(start)..block.min(range.end - start);
            let preimage = axis.map.preimage(index, self.ends);
            if preimage.len() == 1 {
                self.walk(
                    depth + 1,
                    offset + preimage.get(0) as isize * axis.stride,
                    within,
                    terms,
                    out,
                );
            } else {
                terms.0.push((preimage, axis.stride));
                self.walk(depth + 1, offset, within, terms, out);
                terms.0.pop();
            }
            index += 1;
        }
    }

    /// Sums runs of whole rows, or the runs within each row, in one loop. Returns the first of
    /// `indices` that is left to do.
    #[inline]
    fn runs_of_rows(&self, offset: isize, indices: Range<usize>, out: &mut Writer) -> usize {
        let (axis, len) = (&self.outer[self.outer.len() - 1], self.row.axis.map.input);
        let repeats = matches!(axis.map.rule, Rule::Repeat { .. } | Rule::Runs { .. });
        let plain = self.divisor == 1 && A::is(self.dtype);
        if plain && axis.is_direct() {
            let first = [offset + indices.start as isize * axis.stride, axis.stride];
            return indices.start + self.row.rows_of_runs(first, indices.len(), out);
        }
        let plain = plain && repeats && self.row.axis.is_direct();
        let Some(values) = self.row.native.filter(|_| plain) else {
            return indices.start;
        };
        trace("sum: runs of rows");
        let (rows, ends) = (*axis, self.ends);
        vectorized!(simd => out.in_registers(#[inline(always)] |out| sum_runs(simd, (values, offset), rows, ends, indices, len, out)))
    }

    fn row(&self, offset: isize, mut columns: Range<usize>, terms: &Terms, out: &mut Writer) {
        let native = A::is(self.dtype);
        while !columns.is_empty() {
            let part = columns.start..columns.start + CHUNK.min(columns.len());
            columns.start = part.end;
            let write = |out: &mut Writer| {
                self.sum(offset, terms, 0..terms.len(), part.clone(), out);
                if self.divisor > 1 {
                    let (sums, divisor) = (out.last::<A>(part.len()), A::of(self.divisor));
                    vectorized!(_ => sums.iter_mut().for_each(|sum| *sum /= divisor));
                }
            };
            match native {
                true => write(out),
                false => narrow_into::<A>(Scratch::new().stage(write), self.dtype, out),
            }
        }
    }

    /// Appends the sum of some of the terms. The columns are [`CHUNK`] at most.
    fn sum(
        &self,
        offset: isize,
        terms: &Terms,
        some: Range<usize>,
        columns: Range<usize>,
        out: &mut Writer,
    ) {
        if some.is_empty() {
            return out.fill(0, columns.len() * size_of::<A>());
        }
        if some.len() > ROWS_IN_TURN {
            return self.halves(offset, terms, some, columns, out);
        }
        self.row.write(offset + terms.offset(some.start), columns.clone(), out);
        for term in some.skip(1) {
            self.row.add(offset + terms.offset(term), columns.clone(), out.last(columns.len()));
        }
    }

    /// Not inlined, so that only a long sum has its buffer on the stack.
    #[inline(never)]
    fn halves(
        &self,
        offset: isize,
        terms: &Terms,
        some: Range<usize>,
        columns: Range<usize>,
        out: &mut Writer,
    ) {
        trace("sum: halves");
        let (middle, mut scratch) = (some.start + some.len() / 2, Scratch::new());
        let (mut lent, mut rest): (_, &[A]) = (Some(&mut scratch), &[]);
        threads::join(
            some.len() * columns.len() * size_of::<A>(),
            || self.sum(offset, terms, some.start..middle, columns.clone(), out),
            || {
                let scratch = lent.take().expect("it runs once");
                rest = scratch
                    .stage(|out| self.sum(offset, terms, middle..some.end, columns.clone(), out));
            },
        );
        out.last::<A>(columns.len()).iter_mut().zip(rest).for_each(|(sum, rest)| *sum += *rest);
    }
}

/// Appends the sums of these runs of rows, each `len` long, as far as they can be read in whole
/// vectors. Returns the first that is left to do.
#[inline(always)]
fn sum_runs<S: Simd, A: Real>(
    simd: S,
    (values, offset): (&[A], isize),
    rows: MappedAxis,
    ends: &[i64],
    indices: Range<usize>,
    len: usize,
    out: &mut Writer,
) -> usize {
    let readable = values.len() as isize - len.next_multiple_of(LANES) as isize;
    for index in indices.clone() {
        let run = match rows.map.rule {
            Rule::Repeat { count } => index * count..(index + 1) * count,
            _ => {
                index.checked_sub(1).map_or(0, |before| ends[before] as usize)..ends[index] as usize
            }
        };
        let [first, last] =
            [run.start as isize, run.end as isize - 1].map(|row| offset + row * rows.stride);
        if run.is_empty() {
            out.fill(0, len * size_of::<A>());
        } else if run.len() <= ROWS_IN_TURN && first.max(last) <= readable {
            sum_rows(simd, values, [first, rows.stride], [run.len(), len], out);
        } else {
            return index;
        }
    }
    indices.end.max(indices.start)
}

/// Appends the sum of `count` rows of `len` values, which are `apart`.
#[inline(always)]
fn sum_rows<S: Simd, A: Real>(
    simd: S,
    values: &[A],
    [first, apart]: [isize; 2],
    [count, len]: [usize; 2],
    out: &mut Writer,
) {
    /// Sums `N` vectors of columns, and keeps `len` columns.
    #[inline(always)]
    fn columns<S: Simd, A: Real, const N: usize>(
        simd: S,
        values: &[A],
        [first, apart]: [isize; 2],
        [count, len]: [usize; 2],
        out: &mut Writer,
    ) {
        let row = |at: usize| -> &[[A; LANES]; N] {
            values[at..].as_chunks().0.first_chunk().expect("it was checked")
        };
        let mut at = first as usize;
        let mut sums = [A::widen(simd, row(at)[0]); N];
        for (sum, &vector) in sums.iter_mut().zip(row(at)) {
            *sum = A::widen(simd, vector);
        }
        for _ in 1..count {
            at = at.wrapping_add_signed(apart);
            for (sum, &vector) in sums.iter_mut().zip(row(at)) {
                *sum += A::widen(simd, vector);
            }
        }
        for (i, sum) in sums.into_iter().enumerate() {
            out.push_front_of(A::narrow(simd, sum), LANES.min(len - i * LANES) * size_of::<A>());
        }
    }
    let mut done = 0;
    while len - done >= 4 * LANES {
        columns::<S, A, 4>(simd, values, [first + done as isize, apart], [count, 4 * LANES], out);
        done += 4 * LANES;
    }
    while done < len {
        columns::<S, A, 1>(simd, values, [first + done as isize, apart], [count, len - done], out);
        done += LANES;
    }
}

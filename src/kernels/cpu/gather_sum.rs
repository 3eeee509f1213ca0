//! The adjoint of a gather: each element sums the gradients of the places that read it.
//!
//! The order of each sum depends on the shapes alone, so every thread count gives the same bits.
//! Long sums are halved again and again, which keeps them accurate and lets threads share them.

use std::{mem::MaybeUninit, ops::Range};

use burn::tensor::DType;
use smallvec::{SmallVec, smallvec};

use super::{
    fold::Fold,
    numbers::{CHUNK, Reader, Real, Scratch, map_into, scratch},
    readers::Readers,
    threads,
    view::{Sink, View},
};
use crate::kernels::{
    AxisMap,
    source::{SumAxis, sum_axes},
};

/// More rows than this are summed as two halves.
const ROWS_IN_TURN: usize = 128;

/// Writes all of `out`. `ends` is the table of a `Rule::Runs`.
pub(super) fn run(grad: &View, maps: &[AxisMap], ends: &[i64], out: &mut [MaybeUninit<u8>]) {
    assert!(maps.iter().map(|map| &map.output).eq(grad.shape), "planned for another shape");
    let axes = sum_axes(&grad.strides, maps);
    match grad.dtype {
        DType::F64 => GatherSum::<f64>::run(grad, &axes, ends, out),
        _ => GatherSum::<f32>::run(grad, &axes, ends, out),
    }
}

/// The rows of the gradient that one row of the result sums: every combination of the readers
/// along the axes that have several.
struct Terms(SmallVec<[(Readers, isize); 4]>);

impl Terms {
    fn len(&self) -> usize {
        self.0.iter().map(|(readers, _)| readers.len()).product()
    }

    #[inline]
    fn offset(&self, mut term: usize) -> isize {
        let Some(((readers, stride), outer)) = self.0.split_last() else {
            return 0;
        };
        let mut offset = 0;
        for (readers, stride) in outer {
            offset += readers.get(term % readers.len()) as isize * stride;
            term /= readers.len();
        }
        offset + readers.get(term) as isize * stride
    }
}

struct GatherSum<'a, A> {
    outer: &'a [SumAxis],
    /// For each outer axis, the elements of the result in one step along it.
    blocks: SmallVec<[usize; 8]>,
    ends: &'a [i64],
    fold: Fold<'a, A>,
}

impl<A: Real> GatherSum<'_, A> {
    fn run(grad: &View, axes: &[SumAxis], ends: &[i64], out: &mut [MaybeUninit<u8>]) {
        let (last, outer) = axes.split_last().expect("there is always an axis");
        let mut blocks: SmallVec<[usize; 8]> = smallvec![last.map.input; outer.len()];
        for depth in (1..outer.len()).rev() {
            blocks[depth - 1] = blocks[depth] * outer[depth].map.input;
        }
        let fold = Fold::new(Reader::new(grad.bytes, grad.dtype), *last, ends);
        let sum = GatherSum::<A> { outer, blocks, ends, fold };
        let size = grad.dtype.size();
        assert_eq!(axes.iter().map(|axis| axis.map.input).product::<usize>() * size, out.len());
        let bytes = (out.len() + grad.shape.iter().product::<usize>() * size) / 2;
        let unit = if last.map.input <= CHUNK { last.map.input } else { 1 };
        threads::for_each_chunk_moving(out, unit * size, bytes, |start, out| {
            let (start, len) = (start / size, out.len() / size);
            let mut task = Task {
                sink: Sink::fresh(out, grad.dtype, &[len]),
                written: 0,
                terms: Terms(SmallVec::new()),
                staged: scratch(),
            };
            sum.walk(0, grad.offset, start..start + len, &mut task);
        });
    }

    /// Writes the elements in `range` of the block that the axes from `depth` on make.
    fn walk(&self, depth: usize, offset: isize, range: Range<usize>, task: &mut Task<A>) {
        let Some(axis) = self.outer.get(depth) else {
            return self.row(offset, range, task);
        };
        let block = self.blocks[depth];
        let mut index = if range.start == 0 { 0 } else { range.start / block };
        while index * block < range.end {
            let start = index * block;
            let within = range.start.saturating_sub(start)..block.min(range.end - start);
            let readers = axis.map.readers(index, self.ends);
            if readers.len() != 1 {
                task.terms.0.push((readers, axis.stride));
                self.walk(depth + 1, offset, within, task);
                task.terms.0.pop();
            } else if depth + 1 == self.outer.len() {
                self.row(offset + readers.get(0) as isize * axis.stride, within, task);
            } else {
                self.walk(depth + 1, offset + readers.get(0) as isize * axis.stride, within, task);
            }
            index += 1;
        }
    }

    #[inline(always)]
    fn row(&self, offset: isize, mut columns: Range<usize>, task: &mut Task<A>) {
        let Task { sink, written, terms, staged } = task;
        let most = if terms.0.is_empty() { self.fold.limit() } else { CHUNK };
        while !columns.is_empty() {
            let part = columns.start..columns.start + most.min(columns.len());
            let len = part.len();
            // SAFETY: the task has its sink to itself.
            unsafe {
                sink.store(*written as isize, 1, len, |out| match terms.0.is_empty() {
                    true => self.fold.write(offset, part, out, staged),
                    false => self.sum(offset, terms, 0..terms.len(), part, out, staged),
                });
            }
            *written += len;
            columns.start += len;
        }
    }

    /// Sums some of the terms, over at most [`CHUNK`] columns.
    fn sum<'o>(
        &self,
        offset: isize,
        terms: &Terms,
        some: Range<usize>,
        columns: Range<usize>,
        out: &'o mut [MaybeUninit<A>],
        staged: &mut Scratch<A>,
    ) -> &'o mut [A] {
        if some.is_empty() {
            return map_into(columns, out, |_| A::zero());
        }
        if some.len() > ROWS_IN_TURN {
            let (middle, mut other) = (some.start + some.len() / 2, scratch());
            let (sums, rest) = threads::join(
                some.len() * columns.len() * size_of::<A>(),
                || self.sum(offset, terms, some.start..middle, columns.clone(), out, staged),
                || {
                    self.sum(
                        offset,
                        terms,
                        middle..some.end,
                        columns.clone(),
                        &mut other,
                        &mut scratch(),
                    )
                },
            );
            sums.iter_mut().zip(rest).for_each(|(sum, rest)| *sum += *rest);
            return sums;
        }
        let sums = self.fold.write(offset + terms.offset(some.start), columns.clone(), out, staged);
        for term in some.skip(1) {
            self.fold.add(offset + terms.offset(term), columns.clone(), sums, staged);
        }
        sums
    }
}

/// One thread's share of the result.
struct Task<'a, A> {
    sink: Sink<'a>,
    written: usize,
    terms: Terms,
    staged: Scratch<A>,
}

//! The adjoint of a gather along the last axis: sums one row of the gradient.

use std::ops::Range;

use burn::tensor::DType;
use bytemuck::cast_slice;
use fearless_simd::prelude::*;

use super::runs::{SPARE, groups, partial_sums, sum_columns, sum_runs};
use crate::{
    kernels::{
        cpu::memory::{
            buffer::{SCRATCH, Scratch, Writer},
            floats::{CHUNK, LANES, Real, widen_into},
            threads,
            vector::vectorized,
        },
        trace,
    },
    layout::MappedAxis,
    task::{Origin, Rule},
};

/// A longer run is summed as two halves.
const RUN_IN_TURN: usize = CHUNK;

pub(super) struct RowSum<'a, A> {
    grad: (&'a [u8], DType),
    /// All of the gradient, if its rows are contiguous and need no conversion.
    pub native: Option<&'a [A]>,
    pub axis: MappedAxis,
    ends: &'a [i64],
}

impl<'a, A: Real> RowSum<'a, A> {
    pub fn new(grad: (&'a [u8], DType), axis: MappedAxis, ends: &'a [i64]) -> Self {
        let native = (A::is(grad.1) && axis.stride == 1).then(|| cast_slice(grad.0));
        Self { grad, native, axis, ends }
    }

    /// Calls `with` on the elements at `positions` of the row at `offset`, and on [`SPARE`] more.
    #[inline]
    fn load<R>(&self, offset: isize, positions: Range<usize>, with: impl FnOnce(&[A]) -> R) -> R {
        let stride = self.axis.stride;
        self.load_strided(
            [offset + positions.start as isize * stride, stride],
            positions.len(),
            with,
        )
    }

    #[inline]
    fn load_strided<R>(
        &self,
        [first, stride]: [isize; 2],
        len: usize,
        with: impl FnOnce(&[A]) -> R,
    ) -> R {
        let mut scratch = Scratch::new();
        with(match self.native.map(|values| &values[first as usize..]) {
            Some(values) if stride == 1 && values.len() >= len + SPARE => values,
            _ => scratch.stage(|out| {
                widen_into::<A>(self.grad, [first, stride], len, out);
                out.extend(SPARE, |_| A::zero());
            }),
        })
    }

    /// Appends these columns, [`CHUNK`] at most, of the sum of the row at `offset`.
    pub fn write(&self, offset: isize, columns: Range<usize>, out: &mut Writer) {
        let map = &self.axis.map;
        match map.rule {
            Rule::Keep => self.load(offset, columns.clone(), |values| {
                out.copy(cast_slice(&values[..columns.len()]))
            }),
            Rule::Repeat { count } if count <= RUN_IN_TURN => {
                let most = CHUNK / count;
                for start in columns.clone().step_by(most) {
                    let len = most.min(columns.end - start);
                    self.load(offset, start * count..(start + len) * count, |values| {
                        groups(values, count, len, out)
                    });
                }
            }
            Rule::Runs { .. } => self.runs(offset, columns, out),
            Rule::Pad { start, padding }
                if padding.is_constant() || map.output <= padding.kept + CHUNK =>
            {
                // The kept elements get their own gradient, and then that of each border element.
                let interior = padding.interior(map.output);
                let [from, to] = [start, start + interior.len()]
                    .map(|column| column.clamp(columns.start, columns.end));
                out.fill(0, (from - columns.start) * size_of::<A>());
                if from < to {
                    let first = interior.start + from - start;
                    self.load(offset, first..first + to - from, |values| {
                        out.copy(cast_slice(&values[..to - from]))
                    });
                }
                out.fill(0, (columns.end - to) * size_of::<A>());
                if !padding.is_constant() {
                    for side in [0..interior.start, interior.end..map.output] {
                        self.add_border(offset, side, columns.start, out.last(columns.len()));
                    }
                }
            }
            Rule::Slice { .. } | Rule::Repeat { .. } | Rule::Pad { .. } => {
                out.extend(columns.len(), |i| self.by_preimage(offset, columns.start + i));
            }
        }
    }

    /// Adds these columns, [`CHUNK`] at most, of the sum of the row at `offset` to `sums`.
    pub fn add(&self, offset: isize, columns: Range<usize>, sums: &mut [A]) {
        let mut add = |row: &[A]| vectorized!(_ => sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += *value));
        match self.axis.is_direct() {
            true => self.load(offset, columns, add),
            false => add(Scratch::new().stage(|out| self.write(offset, columns, out))),
        }
    }

    /// Adds the gradient at the positions in `side` to `sums`, which begin at column `first`.
    fn add_border(&self, offset: isize, side: Range<usize>, first: usize, sums: &mut [A]) {
        if side.is_empty() {
            return;
        }
        self.load(offset, side.clone(), |values| {
            let mut values = values.iter();
            for segment in self.axis.map.segments(side, &[]) {
                let Origin::Read { index, step } = segment.origin else {
                    unreachable!("it is no constant")
                };
                for (i, &value) in values.by_ref().take(segment.len).enumerate() {
                    let column = index.wrapping_add_signed(i as isize * step);
                    if let Some(sum) = sums.get_mut(column.wrapping_sub(first)) {
                        *sum += value;
                    }
                }
            }
        });
    }

    /// Takes as many runs at a time as one load can hold.
    fn runs(&self, offset: isize, mut columns: Range<usize>, out: &mut Writer) {
        trace("sum: runs in a row");
        while !columns.is_empty() {
            let start = columns.start.checked_sub(1).map_or(0, |before| self.ends[before] as usize);
            let ends = &self.ends[columns.clone()];
            let fits = |end: &i64| *end as usize - start <= RUN_IN_TURN;
            let count =
                if fits(&ends[ends.len() - 1]) { ends.len() } else { ends.partition_point(fits) };
            match ends[..count].last() {
                None => out.extend(1, |_| self.by_preimage(offset, columns.start)),
                Some(&end) if end as usize == start => out.fill(0, count * size_of::<A>()),
                Some(&end) => self.load(offset, start..end as usize, |values| {
                    self.short_runs(values, [0, 0], 1, (start, &ends[..count]), out);
                }),
            }
            columns.start += count.max(1);
        }
    }

    /// Appends the sums of whole rows that lie `apart`, if they are in runs that need no copy.
    /// Returns how many of `count` it did.
    pub fn rows_of_runs(
        &self,
        [offset, apart]: [isize; 2],
        count: usize,
        out: &mut Writer,
    ) -> usize {
        let (Some(values), Rule::Runs { longest, .. }) = (self.native, self.axis.map.rule) else {
            return 0;
        };
        let starts = std::iter::once(&0).chain(self.ends);
        let fits = longest <= RUN_IN_TURN
            || starts.zip(self.ends).all(|(start, end)| (end - start) as usize <= RUN_IN_TURN);
        let last = values.len() as isize - (self.axis.len() + SPARE) as isize;
        if !fits || apart <= 0 || offset > last {
            return 0;
        }
        trace("sum: rows of runs");
        let count = count.min(((last - offset) / apart) as usize + 1);
        // Few enough rows at a time that the L1 cache holds them.
        let (runs, together) =
            (self.ends.len(), 2 * SCRATCH / size_of::<A>() / self.axis.len().max(1));
        if longest > SPARE || runs < 4 || together.min(count) < 4 {
            self.short_runs(values, [offset, apart], count, (0, self.ends), out);
            return count;
        }
        trace("sum: columns of runs");
        for first in (0..count).step_by(together) {
            let len = together.min(count - first) * runs;
            let rows = (&values[(offset + first as isize * apart) as usize..], apart as usize);
            vectorized!(simd => {
                out.fill(0, len * size_of::<A>());
                match longest <= LANES {
                    true => sum_columns::<_, A, 1>(simd, rows, self.ends, out.last(len)),
                    false => sum_columns::<_, A, 2>(simd, rows, self.ends, out.last(len)),
                }
            });
        }
        count
    }

    /// Appends the sum of each run in `count` rows. A row of `values` begins at position `start`.
    fn short_runs(
        &self,
        values: &[A],
        [offset, apart]: [isize; 2],
        count: usize,
        (start, ends): (usize, &[i64]),
        out: &mut Writer,
    ) {
        let short = matches!(self.axis.map.rule, Rule::Runs { longest, .. } if longest <= LANES);
        vectorized!(simd => out.in_registers(#[inline(always)] |out| for row in 0..count as isize {
            let values = &values[(offset + row * apart) as usize..];
            match short {
                true => sum_runs::<_, A, 1>(simd, values, ends.len(), #[inline(always)] |i| ends[i] as usize - start, out),
                false => sum_runs::<_, A, 2>(simd, values, ends.len(), #[inline(always)] |i| ends[i] as usize - start, out),
            }
        }));
    }

    fn by_preimage(&self, offset: isize, column: usize) -> A {
        let (preimage, stride) = (self.axis.map.preimage(column, self.ends), self.axis.stride);
        let run = |i: usize| {
            let first = offset + preimage.starts[i] as isize * stride;
            self.run(first, preimage.step as isize * stride, preimage.counts[i])
        };
        match preimage.counts {
            [0, 0] => A::zero(),
            [_, 0] => run(0),
            _ => run(0) + run(1),
        }
    }

    /// The sum of `len` elements of the gradient.
    fn run(&self, offset: isize, stride: isize, len: usize) -> A {
        if len == 0 {
            return A::zero();
        }
        if len <= RUN_IN_TURN {
            let sum = |values: &[A]| {
                if len == 1 {
                    values[0]
                } else {
                    vectorized!(simd => partial_sums::<_, A, 1>(simd, values, 0..len).reduce_sum())
                }
            };
            return self.load_strided([offset, stride], len, sum);
        }
        let (half, [mut first, mut second]) = (len / 2, [A::zero(); 2]);
        threads::join(
            len * size_of::<A>(),
            || first = self.run(offset, stride, half),
            || second = self.run(offset + half as isize * stride, stride, len - half),
        );
        first + second
    }
}

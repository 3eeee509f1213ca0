//! The adjoint of a gather along the last axis: folds one row of the gradient.

use std::{mem::MaybeUninit, ops::Range};

use fearless_simd::{Level, dispatch};
use smallvec::SmallVec;

use super::{
    numbers::{CHUNK, Reader, Real, Scratch, map_into, scratch},
    threads,
};
use crate::kernels::{
    Rule,
    axis_map::Origin,
    source::{Reach, SourceAxis, SumAxis},
};

/// Borders of up to this many elements are added from a list.
const LISTED_BORDER: usize = CHUNK / 2;
/// A longer run is summed as two halves.
const RUN_IN_TURN: usize = CHUNK;
/// The partial sums of a run, which fill a vector register.
const LANES: usize = 8;

pub(super) struct Fold<'a, A> {
    grad: Reader<'a, A>,
    axis: SumAxis,
    ends: &'a [i64],
    method: Method,
}

enum Method {
    /// `kept` columns from `start` are the gradient's from `before`. Then each pair adds the
    /// gradient at its second index to the column at its first.
    Interior { start: usize, before: usize, kept: usize, border: SmallVec<[[usize; 2]; 8]> },
    /// Each column sums this many consecutive elements.
    Groups(usize),
    /// Each column looks up its readers.
    Readers,
}

impl<'a, A: Real> Fold<'a, A> {
    pub fn new(grad: Reader<'a, A>, axis: SumAxis, ends: &'a [i64]) -> Self {
        let len = axis.map.output;
        let interior =
            |start, before, kept, border| Method::Interior { start, before, kept, border };
        let method = match axis.map.rule {
            Rule::Keep => interior(0, 0, len, SmallVec::new()),
            Rule::Slice { start, step: 1 } => interior(start, 0, len, SmallVec::new()),
            Rule::Repeat { count } if count <= RUN_IN_TURN => Method::Groups(count),
            Rule::Pad { start, padding }
                if padding.is_constant() || len - padding.kept <= LISTED_BORDER =>
            {
                let padded = SourceAxis { len, stride: 1, reach: Reach::Padded(padding) };
                let mut border = SmallVec::new();
                for side in [0..padding.before, padding.before + padding.kept..len] {
                    let mut p = side.start;
                    for segment in padded.segments(side, &[]) {
                        if let Origin::Read { index, step } = segment.origin {
                            let column =
                                |i: usize| (start + index).wrapping_add_signed(i as isize * step);
                            border.extend((0..segment.len).map(|i| [column(i), p + i]));
                        }
                        p += segment.len;
                    }
                }
                interior(start, padding.before, padding.kept, border)
            }
            _ => Method::Readers,
        };
        Self { grad, axis, ends, method }
    }

    /// The most columns that one [`write`](Self::write) can take.
    #[inline(always)]
    pub fn limit(&self) -> usize {
        self.grad.limit(self.axis.stride)
    }

    /// Writes these columns of the fold of the row at `offset`.
    #[inline(always)]
    pub fn write<'o>(
        &self,
        offset: isize,
        columns: Range<usize>,
        out: &'o mut [MaybeUninit<A>],
        staged: &mut Scratch<A>,
    ) -> &'o mut [A] {
        let stride = self.axis.stride;
        let out = &mut out[..columns.len()];
        match &self.method {
            Method::Interior { start, before, kept, border } => {
                let [from, to] =
                    [*start, start + kept].map(|column| column.clamp(columns.start, columns.end));
                let (head, rest) = out.split_at_mut(from - columns.start);
                let (middle, tail) = rest.split_at_mut(to - from);
                head.iter_mut()
                    .chain(tail)
                    .for_each(|cropped| *cropped = MaybeUninit::new(A::zero()));
                if from < to {
                    let first = offset + (before + from - start) as isize * stride;
                    middle.write_copy_of_slice(self.grad.load(first, stride, to - from, staged));
                }
                // SAFETY: the head, the middle and the tail are all of it.
                let sums = unsafe { out.assume_init_mut() };
                for &[column, p] in border {
                    if let Some(sum) = sums.get_mut(column.wrapping_sub(columns.start)) {
                        *sum += self.grad.load(offset + p as isize * stride, stride, 1, staged)[0];
                    }
                }
                sums
            }
            Method::Groups(count) => {
                self.groups(offset + (columns.start * count) as isize * stride, *count, out, staged)
            }
            Method::Readers => self.by_readers(offset, columns, out),
        }
    }

    /// Adds these columns, [`CHUNK`] at most, of the fold of the row at `offset` to `sums`.
    #[inline]
    pub fn add(
        &self,
        offset: isize,
        columns: Range<usize>,
        sums: &mut [A],
        staged: &mut Scratch<A>,
    ) {
        let (stride, mut folded) = (self.axis.stride, scratch());
        let row = match self.axis.map.rule {
            Rule::Keep => self.grad.load(
                offset + columns.start as isize * stride,
                stride,
                columns.len(),
                staged,
            ),
            _ => self.write(offset, columns, &mut folded, staged),
        };
        sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += *value);
    }

    fn groups<'o>(
        &self,
        offset: isize,
        count: usize,
        out: &'o mut [MaybeUninit<A>],
        staged: &mut Scratch<A>,
    ) -> &'o mut [A] {
        let (stride, most) = (self.axis.stride, self.limit() / count);
        for (i, out) in out.chunks_mut(most).enumerate() {
            let values = self.grad.load(
                offset + (i * most * count) as isize * stride,
                stride,
                out.len() * count,
                staged,
            );
            macro_rules! unrolled {
                ($($count:literal)*) => {
                    match count {
                        $($count => dispatch!(Level::new(), _ => sum_groups::<A, $count>(values, out)),)*
                        _ => map_into(values.chunks_exact(count), out, sum),
                    }
                };
            }
            unrolled!(2 3 4 5 6 7 8);
        }
        // SAFETY: each chunk got one sum for each of its elements.
        unsafe { out.assume_init_mut() }
    }

    fn by_readers<'o>(
        &self,
        offset: isize,
        columns: Range<usize>,
        out: &'o mut [MaybeUninit<A>],
    ) -> &'o mut [A] {
        let stride = self.axis.stride;
        map_into(columns, out, |column| {
            let readers = self.axis.map.readers(column, self.ends);
            let run = |i: usize| {
                self.run(
                    offset + readers.starts[i] as isize * stride,
                    readers.step as isize * stride,
                    readers.counts[i],
                )
            };
            match readers.counts {
                [0, 0] => A::zero(),
                [_, 0] => run(0),
                _ => run(0) + run(1),
            }
        })
    }

    /// The sum of `len` elements of the gradient.
    #[inline]
    fn run(&self, offset: isize, stride: isize, len: usize) -> A {
        if len <= RUN_IN_TURN {
            return sum(self.grad.load(offset, stride, len, &mut scratch()));
        }
        let half = len / 2;
        let (first, second) = threads::join(
            len * size_of::<A>(),
            || self.run(offset, stride, half),
            || self.run(offset + half as isize * stride, stride, len - half),
        );
        first + second
    }
}

#[inline(always)]
fn sum_groups<'o, A: Real, const COUNT: usize>(
    values: &[A],
    out: &'o mut [MaybeUninit<A>],
) -> &'o mut [A] {
    map_into(values.as_chunks::<COUNT>().0.iter(), out, |group| {
        group[1..].iter().fold(group[0], |sum, &value| sum + value)
    })
}

#[inline(always)]
fn sum<A: Real>(values: &[A]) -> A {
    let (vectors, rest) = values.as_chunks::<LANES>();
    let rest = rest.iter().fold(A::neg_zero(), |sum, &value| sum + value);
    let Some((first, vectors)) = vectors.split_first() else {
        return rest;
    };
    let lanes =
        vectors.iter().fold(*first, |sums, vector| std::array::from_fn(|i| sums[i] + vector[i]));
    let halves: [A; LANES / 2] = std::array::from_fn(|i| lanes[i] + lanes[i + LANES / 2]);
    (halves[0] + halves[2]) + (halves[1] + halves[3]) + rest
}

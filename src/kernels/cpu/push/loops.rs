//! Runs one nest of loops: adds each of its terms to its total.
//!
//! Three loops are taken out of the nest to be the innermost. The *row* goes over neighbouring totals,
//! which share a vector. The *depth* goes over the terms of one total. And one more goes *along* the
//! rows, so that even a row of one element has a long loop around it.
//!
//! Each inner loop is a function that is not inlined, so that it has the registers to itself.

use fearless_simd::Simd;
use smallvec::SmallVec;

use super::{accumulate::Accumulate, runs::FourRuns};
use crate::{
    kernels::{
        cpu::memory::{buffer::LINE, floats::LANES, vector::vectorized},
        trace,
    },
    layout::{Axis, Nest, Space, UnevenRuns},
};

/// A longer run of the last axis is summed in the lanes of a vector. Up to here, its terms are added
/// one after another, like those of any other axis.
const LONGEST_GROUP: usize = 6;
/// Rows take several passes, one for each width of column. They go in batches of this many bytes of
/// terms, which stay in the L1 cache meanwhile.
const BATCH: usize = 16 << 10;
/// A loop of this many turns is long enough to go along the rows.
const LONG_ENOUGH: usize = 16;
const ONCE: Axis<2> = Axis { len: 1, strides: [1, 1] };

/// Whether the nest's innermost terms are summed in lanes. It decides how a float sum rounds, so it
/// must not depend on strides, or on how the result is cut.
pub(super) fn is_in_lanes(nest: &Nest) -> bool {
    let is_long = nest.reduced.last().is_some_and(|depth| depth.len > LONGEST_GROUP);
    nest.reduces_last_axis && (nest.runs.is_some() || is_long)
}

/// The innermost loops of a nest, over one batch of rows.
#[derive(Clone, Copy)]
struct Inner<'a> {
    /// The offsets of the first total and of the first term.
    starts: [isize; 2],
    along: Axis<2>,
    row: Axis<2>,
    depth: Axis<2>,
    /// These stand in for the depth. In lanes, they stand in for the row too.
    runs: Option<UnevenRuns<'a>>,
}

pub(super) fn add<C: Accumulate>(
    arithmetic: C,
    terms: &[C::Term],
    nest: &Nest,
    totals: &mut [C::Total],
) {
    let (in_lanes, runs) = (is_in_lanes(nest), nest.runs);
    let (mut kept, mut reduced) = (SmallVec::<[_; 6]>::from_slice(&nest.kept), &nest.reduced[..]);
    let has_row = match in_lanes {
        true => runs.is_none(),
        false => kept.last().is_some_and(|axis| axis.strides[0] == 1),
    };
    let row = has_row.then(|| kept.pop()).flatten().unwrap_or(ONCE);
    let depth = runs.is_none().then(|| reduced.split_off_last()).flatten().copied().unwrap_or(ONCE);
    // Of the loops that are long enough, the one whose terms lie closest goes along the rows.
    let merit = |axis: &Axis<2>| (axis.len.min(LONG_ENOUGH), -axis.strides[1].abs());
    if let Some(best) = (0..kept.len()).max_by_key(|&index| merit(&kept[index])) {
        kept[best..].rotate_left(1);
    }
    let is_grouped = (2..=LONGEST_GROUP).contains(&depth.len)
        && [row.strides[1], depth.strides[1]] == [depth.len as isize, 1]
        && row.len >= 2 * LANES;
    let (path, add_batch): (_, fn(_, &_, _, &mut _)) = match row.strides[1] {
        _ if in_lanes => ("push: lanes", add_in_lanes),
        _ if is_grouped => ("push: groups", add_groups),
        1 => ("push: rows", add_rows),
        _ => ("push: strided rows", add_strided_rows),
    };
    trace(path);
    let row_of_terms = row.len * runs.map_or(depth.len, |runs| runs.terms());
    let batch = (BATCH / (row_of_terms * size_of::<C::Term>()).max(LINE / 4)).max(LANES);
    let outer = Space::new(nest.starts, reduced.iter().chain(&kept).copied());
    let strides = outer.row().strides;
    for (starts, len) in outer.rows(0..outer.len()) {
        let mut first = 0;
        while first < len {
            let (starts, along) =
                (advance(starts, strides, first), Axis { len: batch.min(len - first), strides });
            add_batch(arithmetic, terms, Inner { starts, along, row, depth, runs }, totals);
            first += batch;
        }
    }
}

#[inline(always)]
fn advance(starts: [isize; 2], strides: [isize; 2], by: usize) -> [isize; 2] {
    [starts[0] + by as isize * strides[0], starts[1] + by as isize * strides[1]]
}

/// Defines a function that cuts rows into columns of these widths: as many of the widest as fit, and
/// then at most one of each other.
macro_rules! in_columns {
    ($name:ident, strided: $strided:literal, $widest:literal $($width:literal)*) => {
        fn $name<C: Accumulate>(arithmetic: C, terms: &[C::Term], mut inner: Inner, totals: &mut [C::Total]) {
            if inner.row.len >= $widest {
                add_columns::<C, $widest, $strided, true>(arithmetic, terms, &mut inner, totals);
            }
            $(if inner.row.len >= $width {
                add_columns::<C, $width, $strided, false>(arithmetic, terms, &mut inner, totals);
            })*
        }
    };
}
in_columns!(add_rows, strided: false, 32 16 8 4 2 1);
in_columns!(add_strided_rows, strided: true, 4 2 1);

/// Adds one column of `N` totals, or `MANY` side by side, and takes them off the front of the rows.
#[inline(never)]
fn add_columns<C: Accumulate, const N: usize, const STRIDED: bool, const MANY: bool>(
    arithmetic: C,
    terms: &[C::Term],
    inner: &mut Inner,
    totals: &mut [C::Total],
) {
    vectorized!(simd => {
        let (Inner { mut starts, along, row, depth, runs }, totals) = (*inner, totals);
        let columns = Columns::<_, C, N, STRIDED> {
            simd,
            arithmetic,
            terms,
            count: if MANY { row.len / N } else { 1 },
            stride: if STRIDED { row.strides[1] } else { 1 },
        };
        if runs.is_none() && depth.len == 1 {
            // Borders and windows have one term for each total, which needs no loop.
            for _ in 0..along.len {
                columns.add(starts, 1, 0, totals);
                starts = advance(starts, along.strides, 1);
            }
        } else {
            // An even depth is a single run.
            let end = [depth.len as i64];
            let runs = runs.unwrap_or(UnevenRuns { start: 0, ends: &end, strides: depth.strides });
            for _ in 0..along.len {
                for (starts, len) in runs.each(starts) {
                    columns.add(starts, len, runs.strides[1], totals);
                }
                starts = advance(starts, along.strides, 1);
            }
        }
        inner.starts = advance(inner.starts, row.strides, columns.count * N);
        inner.row.len -= columns.count * N;
    })
}

/// Some neighbouring columns of `N` totals each, whose terms lie `stride` apart.
struct Columns<'a, S, C: Accumulate, const N: usize, const STRIDED: bool> {
    simd: S,
    arithmetic: C,
    terms: &'a [C::Term],
    count: usize,
    stride: isize,
}

impl<S: Simd, C: Accumulate, const N: usize, const STRIDED: bool> Columns<'_, S, C, N, STRIDED> {
    /// In one row, loads each column's totals, adds `depth` terms to each, and stores them.
    #[inline(always)]
    fn add(&self, [to, mut from]: [isize; 2], depth: usize, apart: isize, totals: &mut [C::Total]) {
        let totals = &mut totals[to as usize..to as usize + self.count * N];
        for slots in totals.as_chunks_mut::<N>().0 {
            let (mut column, mut at) = (*slots, from);
            for _ in 0..depth {
                let mut next = [bytemuck::Zeroable::zeroed(); N];
                if STRIDED {
                    for (i, term) in next.iter_mut().enumerate() {
                        *term = self.terms[(at + i as isize * self.stride) as usize];
                    }
                } else {
                    next.copy_from_slice(&self.terms[at as usize..at as usize + N]);
                }
                let next = self.arithmetic.widen(self.simd, next);
                for i in 0..N {
                    column[i] = self.arithmetic.add(column[i], next[i]);
                }
                at += apart;
            }
            (*slots, from) = (column, from + N as isize * self.stride);
        }
    }
}

/// Adds rows in which the few terms of each total lie side by side, and those of the next follow.
/// With their number known, the compiler sorts them into vectors with a few shuffles.
fn add_groups<C: Accumulate>(
    arithmetic: C,
    terms: &[C::Term],
    inner: Inner,
    totals: &mut [C::Total],
) {
    #[inline(always)]
    fn of<S: Simd, C: Accumulate, const N: usize>(
        simd: S,
        arithmetic: C,
        terms: &[C::Term],
        totals: &mut [C::Total],
    ) {
        let (mut terms, mut totals) = (&terms[..totals.len() * N], totals);
        // Half floats are widened first, a vector at a time.
        while size_of::<C::Term>() < size_of::<C::Total>() && totals.len() >= 4 * LANES {
            let mut wide = [[arithmetic.empty(); 4 * LANES]; N];
            for (wide, &terms) in wide.iter_mut().zip(terms.as_chunks().0) {
                *wide = arithmetic.widen(simd, terms);
            }
            let some = totals.split_off_mut(..4 * LANES).expect("there are enough");
            for (total, group) in some.iter_mut().zip(wide.as_flattened().as_chunks::<N>().0) {
                *total = group.iter().fold(*total, |total, &term| arithmetic.add(total, term));
            }
            terms = &terms[4 * LANES * N..];
        }
        for (total, &group) in totals.iter_mut().zip(terms.as_chunks::<N>().0) {
            let mut sum = *total;
            for term in arithmetic.widen(simd, group) {
                sum = arithmetic.add(sum, term);
            }
            *total = sum;
        }
    }
    let Inner { starts, along, row, depth, .. } = inner;
    vectorized!(simd => for step in 0..along.len {
        let [to, from] = advance(starts, along.strides, step);
        let (terms, totals) = (&terms[from as usize..], &mut totals[to as usize..][..row.len]);
        match depth.len {
            2 => of::<_, C, 2>(simd, arithmetic, terms, totals),
            3 => of::<_, C, 3>(simd, arithmetic, terms, totals),
            4 => of::<_, C, 4>(simd, arithmetic, terms, totals),
            5 => of::<_, C, 5>(simd, arithmetic, terms, totals),
            _ => of::<_, C, LONGEST_GROUP>(simd, arithmetic, terms, totals),
        }
    })
}

/// Adds the runs of the rows four at a time.
fn add_in_lanes<C: Accumulate>(
    arithmetic: C,
    terms: &[C::Term],
    inner: Inner,
    totals: &mut [C::Total],
) {
    let Inner { starts, along, row, depth, runs } = inner;
    let (count, [apart, stride]) = match runs {
        Some(runs) => (runs.ends.len(), runs.strides),
        None => (row.len, [row.strides[0], depth.strides[1]]),
    };
    // Where a run begins among the terms, and its length.
    let run = |index: usize| match runs {
        Some(runs) => {
            let begin = index.checked_sub(1).map_or(runs.start, |before| runs.ends[before]);
            ((begin - runs.start) as isize * stride, (runs.ends[index] - begin) as usize)
        }
        None => (index as isize * row.strides[1], depth.len),
    };
    // The runs from `first` on. The last four of a row may reach back to some that are done, and
    // give those no terms.
    let four = |[to, from]: [isize; 2], first: usize| {
        let back = first.min(count.saturating_sub(4));
        let to = to + back as isize * apart;
        let mut four = FourRuns {
            count: count.min(4),
            to,
            apart,
            from: [from + run(first).0; 4],
            lens: [0; 4],
            stride,
        };
        for index in first..count.min(first + 4) {
            let (offset, len) = run(index);
            (four.from[index - back], four.lens[index - back]) = (from + offset, len);
        }
        four
    };
    let mut done = 0;
    // Equal runs are alike all through a row, so if that makes the longer loop, it goes there.
    if runs.is_none() && count / 4 > along.len {
        let through = Axis { len: count / 4, strides: row.strides.map(|stride| 4 * stride) };
        for step in 0..along.len {
            arithmetic.add_runs(
                terms,
                &four(advance(starts, along.strides, step), 0),
                through,
                totals,
            );
        }
        done = 4 * through.len;
    }
    for first in (done..count).step_by(4) {
        arithmetic.add_runs(terms, &four(starts, first), along, totals);
    }
}

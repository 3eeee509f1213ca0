//! Runs one nest of loops: adds each of its terms to its total.
//!
//! Three loops are taken out of the nest to be the innermost. The *row* goes over neighbouring totals,
//! which share a vector. The *depth* goes over the terms of one total. And one more goes *along* the
//! rows, so that even a row of one element has a long loop around it.
//!
//! Each inner loop is a function that is not inlined, so that it has the registers to itself.

use fearless_simd::Simd;
use smallvec::SmallVec;

use super::{
    accumulate::Accumulate,
    rows::{self, Rows},
    runs::FourRuns,
};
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
/// Lanes take several passes over the rows. Those go in batches of this many bytes of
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
    let depth = runs.is_none().then(|| reduced.split_off_last()).flatten().copied().unwrap_or(ONCE);
    let is_grouped = !in_lanes
        && kept.last().is_some_and(|row| {
            (2..=LONGEST_GROUP).contains(&depth.len)
                && [row.strides[0], row.strides[1], depth.strides[1]] == [1, depth.len as isize, 1]
                && row.len >= 2 * LANES
        });
    let has_row = match in_lanes {
        true => runs.is_none(),
        false => is_grouped || kept.last().is_some_and(|row| row.strides == [1, 1]),
    };
    let row = has_row.then(|| kept.pop()).flatten().unwrap_or(ONCE);
    let along = take_along(&mut kept);
    if !in_lanes && !is_grouped {
        trace(if row.len > 1 { "push: rows" } else { "push: strided rows" });
        let are_empty = nest.is_first && reduced.is_empty();
        let outer = take_along(&mut kept);
        kept.extend(outer);
        let along = along.unwrap_or(ONCE);
        let space = Space::new(nest.starts, reduced.iter().chain(&kept).copied());
        for (starts, _) in space.rows(0..space.len()) {
            let rows =
                Rows { starts, outer: space.row(), along, len: row.len, depth, runs, are_empty };
            rows::add(arithmetic, terms, &rows, totals);
        }
        return;
    }
    let (path, add_batch): (_, fn(_, &_, _, &mut _)) = match in_lanes {
        true => ("push: lanes", add_in_lanes),
        false => ("push: groups", add_groups),
    };
    trace(path);
    let row_of_terms = row.len * runs.map_or(depth.len, |runs| runs.terms());
    let batch = (BATCH / (row_of_terms * size_of::<C::Term>()).max(LINE / 4)).max(LANES);
    let outer = Space::new(nest.starts, reduced.iter().chain(&kept).chain(&along).copied());
    let along = outer.row();
    for (starts, len) in outer.rows(0..outer.len()) {
        let mut first = 0;
        while first < len {
            let (starts, along) =
                (along.advance(starts, first), Axis { len: batch.min(len - first), ..along });
            add_batch(arithmetic, terms, Inner { starts, along, row, depth, runs }, totals);
            first += batch;
        }
    }
}

/// Takes out the loop that is best to go along rows: of those that are long enough, the one whose terms
/// lie closest.
fn take_along(kept: &mut SmallVec<[Axis<2>; 6]>) -> Option<Axis<2>> {
    let merit = |axis: &Axis<2>| (axis.len.min(LONG_ENOUGH), -axis.strides[1].abs());
    (0..kept.len()).max_by_key(|&index| merit(&kept[index])).map(|best| kept.remove(best))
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
        let [to, from] = along.advance(starts, step);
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
            arithmetic.add_runs(terms, &four(along.advance(starts, step), 0), through, totals);
        }
        done = 4 * through.len;
    }
    for first in (done..count).step_by(4) {
        arithmetic.add_runs(terms, &four(starts, first), along, totals);
    }
}

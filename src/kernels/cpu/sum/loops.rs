//! Runs one nest of loops: adds each of its terms to its total.
//!
//! Three loops are taken out of the nest to be the innermost. The *row* goes over neighbouring totals,
//! which share a vector. The *depth* goes over the terms of one total. And one more goes *along* the
//! rows, so that even a row of one element has a long loop around it.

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
/// Rows are gone through column by column, this many bytes of terms at a time, which stay in the L1
/// cache meanwhile.
const TOGETHER: usize = 4 << 10;
/// A loop of this many turns is long enough to go along the rows.
const LONG_ENOUGH: usize = 16;
const ONCE: Axis<2> = Axis { len: 1, strides: [1, 1] };

/// Whether the nest's innermost terms are summed in lanes. It decides how a float sum rounds, so it
/// must not depend on strides, or on how the result is cut.
pub(super) fn is_in_lanes(nest: &Nest) -> bool {
    let is_long = nest.reduced.last().is_some_and(|depth| depth.len > LONGEST_GROUP);
    nest.reduces_last_axis && (nest.runs.is_some() || is_long)
}

/// The innermost loops of a nest.
#[derive(Clone, Copy)]
struct Inner<'a> {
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
    let outer = Space::new(nest.starts, reduced.iter().chain(&kept).copied());
    let inner = Inner { row, depth, runs };
    let is_grouped = (2..=LONGEST_GROUP).contains(&depth.len)
        && [row.strides[1], depth.strides[1]] == [depth.len as isize, 1]
        && row.len >= 2 * LANES;
    let row_of_terms = row.len * runs.map_or(depth.len, |runs| runs.terms());
    let together = (TOGETHER / (row_of_terms * size_of::<C::Term>()).max(LINE)).max(1);
    macro_rules! each_batch {
        ($add:ident) => {
            vectorized!(simd => for (starts, len) in outer.rows(0..outer.len()) {
                let strides = outer.row().strides;
                let mut first = 0;
                while first < len {
                    let along = Axis { len: together.min(len - first), strides };
                    $add(simd, arithmetic, terms, advance(starts, strides, first), &inner, along, totals);
                    first += together;
                }
            })
        };
    }
    if in_lanes {
        trace("push: lanes");
        each_batch!(add_in_lanes)
    } else if is_grouped {
        trace("push: groups");
        each_batch!(add_groups)
    } else if row.strides[1] == 1 {
        trace("push: rows");
        each_batch!(add_rows)
    } else {
        trace("push: strided rows");
        each_batch!(add_strided_rows)
    }
}

#[inline(always)]
fn advance(starts: [isize; 2], strides: [isize; 2], by: usize) -> [isize; 2] {
    [starts[0] + by as isize * strides[0], starts[1] + by as isize * strides[1]]
}

/// Defines a function that cuts rows into columns of these widths, the widest that fit first.
macro_rules! in_columns {
    ($name:ident, strided: $strided:literal, $($width:literal)*) => {
        #[inline(always)]
        fn $name<S: Simd, C: Accumulate>(
            simd: S,
            arithmetic: C,
            terms: &[C::Term],
            starts: [isize; 2],
            &Inner { row, depth, runs }: &Inner,
            along: Axis<2>,
            totals: &mut [C::Total],
        ) {
            // An even depth is a single run.
            let end = [depth.len as i64];
            let runs = runs.unwrap_or(UnevenRuns { start: 0, ends: &end, strides: depth.strides });
            for (starts, len) in runs.each(starts) {
                let (depth, mut done) = (Axis { len, strides: runs.strides }, if len == 0 { row.len } else { 0 });
                $(while row.len - done >= $width {
                    let starts = advance(starts, row.strides, done);
                    add_column::<S, C, $width, $strided>(simd, arithmetic, terms, starts, [along, depth, row], totals);
                    done += $width;
                })*
            }
        }
    };
}
in_columns!(add_rows, strided: false, 32 16 8 4 2 1);
in_columns!(add_strided_rows, strided: true, 8 4 1);

/// At each step along the rows, loads `N` neighbouring totals, adds their terms, and stores them.
#[inline(always)]
fn add_column<S: Simd, C: Accumulate, const N: usize, const STRIDED: bool>(
    simd: S,
    arithmetic: C,
    terms: &[C::Term],
    [mut to, mut from]: [isize; 2],
    [along, depth, row]: [Axis<2>; 3],
    totals: &mut [C::Total],
) {
    for _ in 0..along.len {
        let slots: &mut [C::Total; N] = array_at_mut(totals, to);
        let (mut column, mut at, mut left) = (*slots, from, depth.len);
        // The depth is often 1. This form of loop costs nothing then.
        loop {
            let mut next = [bytemuck::Zeroable::zeroed(); N];
            if STRIDED {
                for (i, term) in next.iter_mut().enumerate() {
                    *term = terms[(at + i as isize * row.strides[1]) as usize];
                }
            } else {
                next.copy_from_slice(&terms[at as usize..at as usize + N]);
            }
            let next = arithmetic.widen(simd, next);
            for i in 0..N {
                column[i] = arithmetic.add(column[i], next[i]);
            }
            (at, left) = (at + depth.strides[1], left - 1);
            if left == 0 {
                break;
            }
        }
        *slots = column;
        (to, from) = (to + along.strides[0], from + along.strides[1]);
    }
}

#[inline(always)]
fn array_at_mut<T, const N: usize>(values: &mut [T], at: isize) -> &mut [T; N] {
    (&mut values[at as usize..at as usize + N]).try_into().expect("it has that length")
}

/// Adds rows in which the few terms of each total lie side by side, and those of the next follow.
/// With their number known, the compiler sorts them into vectors with a few shuffles.
#[inline(always)]
fn add_groups<S: Simd, C: Accumulate>(
    simd: S,
    arithmetic: C,
    terms: &[C::Term],
    starts: [isize; 2],
    &Inner { row, depth, .. }: &Inner,
    along: Axis<2>,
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
    for step in 0..along.len {
        let [to, from] = advance(starts, along.strides, step);
        let (terms, totals) = (&terms[from as usize..], &mut totals[to as usize..][..row.len]);
        match depth.len {
            2 => of::<S, C, 2>(simd, arithmetic, terms, totals),
            3 => of::<S, C, 3>(simd, arithmetic, terms, totals),
            4 => of::<S, C, 4>(simd, arithmetic, terms, totals),
            5 => of::<S, C, 5>(simd, arithmetic, terms, totals),
            _ => of::<S, C, LONGEST_GROUP>(simd, arithmetic, terms, totals),
        }
    }
}

/// Adds the runs of a row four at a time.
#[inline(always)]
fn add_in_lanes<S: Simd, C: Accumulate>(
    simd: S,
    arithmetic: C,
    terms: &[C::Term],
    starts: [isize; 2],
    &Inner { row, depth, runs }: &Inner,
    along: Axis<2>,
    totals: &mut [C::Total],
) {
    let (count, [apart, stride]) = match runs {
        Some(runs) => (runs.ends.len(), runs.strides),
        None => (row.len, [row.strides[0], depth.strides[1]]),
    };
    let (mut done, mut from, mut start) = (0, starts[1], runs.map_or(0, |runs| runs.start));
    while done < count {
        let to = starts[0] + done as isize * apart;
        let mut four = FourRuns {
            count: (count - done).min(4),
            to,
            apart,
            from: [starts[1]; 4],
            lens: [0; 4],
            stride,
        };
        for run in 0..4 {
            if run < four.count {
                four.from[run] = from;
                match runs {
                    Some(runs) => {
                        let end = runs.ends[done + run];
                        four.lens[run] = (end - start) as usize;
                        (from, start) = (from + (end - start) as isize * stride, end);
                    }
                    None => (four.lens[run], from) = (depth.len, from + row.strides[1]),
                }
            }
        }
        // In a single row of equal runs, the loop goes along the row itself.
        let (mut along, fours) = (along, (count - done) / 4);
        if along.len == 1 && runs.is_none() && fours > 1 {
            along = Axis { len: fours, strides: row.strides.map(|stride| 4 * stride) };
            (done, from) = (done + 4 * (fours - 1), from + (fours - 1) as isize * along.strides[1]);
        }
        arithmetic.add_runs(simd, terms, &four, along, totals);
        done += 4;
    }
}

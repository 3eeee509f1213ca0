//! Sums runs of consecutive values.
//!
//! The loops that take four runs at a time all add in the same order, so a cut between threads, which
//! decides which of them takes a run, changes no bit.

use std::ops::Range;

use fearless_simd::{Simd, prelude::*};

use crate::kernels::cpu::memory::{
    buffer::Writer,
    floats::{LANES, Lanes, Real, read_lanes},
    vector::vectorized,
};

/// The elements that a sum may read past the end of a run.
pub(super) const SPARE: usize = 2 * LANES;

/// Appends the sums of `len` groups of `count` consecutive values.
pub(super) fn groups<A: Real>(values: &[A], count: usize, len: usize, out: &mut Writer) {
    #[inline(always)]
    fn unrolled<A: Real, const COUNT: usize>(values: &[A], len: usize, out: &mut Writer) {
        let groups = &values.as_chunks::<COUNT>().0[..len];
        out.extend(
            len,
            #[inline(always)]
            move |i| groups[i][1..].iter().fold(groups[i][0], |sum, &value| sum + value),
        );
    }
    vectorized!(simd => match count {
        2 => unrolled::<A, 2>(values, len, out),
        3 => unrolled::<A, 3>(values, len, out),
        4 => unrolled::<A, 4>(values, len, out),
        5 => unrolled::<A, 5>(values, len, out),
        6 => unrolled::<A, 6>(values, len, out),
        ..=LANES => long_groups::<_, A>(simd, values, [0, count], len, out),
        _ => long_groups::<_, A>(simd, values, [(count - 1) / LANES, count], len, out),
    });
}

/// [`groups`], four at a time, where each has `whole` vectors before its last.
#[inline(always)]
fn long_groups<S: Simd, A: Real>(
    simd: S,
    values: &[A],
    [whole, count]: [usize; 2],
    len: usize,
    out: &mut Writer,
) {
    let zero = Lanes::<A, S>::splat(simd, A::zero());
    let kept = read_lanes(simd, A::STEP, SPARE - (count - whole * LANES)).simd_lt(zero);
    out.extend(
        len / 4,
        #[inline(always)]
        |four| {
            let mut sums = [zero; 4];
            let values = &values[4 * four * count..][..3 * count + (whole + 1) * LANES];
            for at in (0..whole).map(|vector| vector * LANES) {
                for (i, sum) in sums.iter_mut().enumerate() {
                    *sum += read_lanes(simd, values, i * count + at);
                }
            }
            for (i, sum) in sums.iter_mut().enumerate() {
                *sum += kept.select(read_lanes(simd, values, i * count + whole * LANES), zero);
            }
            A::totals(sums)
        },
    );
    let rest = &values[len / 4 * 4 * count..];
    sum_runs::<_, A, 1>(
        simd,
        rest,
        len % 4,
        #[inline(always)]
        move |i| (i + 1) * count,
        out,
    );
}

/// Fills `sums` with those of the runs in rows that begin `apart`. There must be four runs or more,
/// none longer than `N` vectors. Each four go down all the rows, which share their masks.
#[inline(always)]
pub(super) fn sum_columns<S: Simd, A: Real, const N: usize>(
    simd: S,
    (values, apart): (&[A], usize),
    ends: &[i64],
    sums: &mut [A],
) {
    let zero = Lanes::<A, S>::splat(simd, A::zero());
    for first in (0..ends.len()).step_by(4).map(|first| first.min(ends.len() - 4)) {
        let base = first.checked_sub(1).map_or(0, |before| ends[before] as usize);
        let (mut starts, mut masks, mut at) = ([0; 4], [[zero.simd_lt(zero); N]; 4], base);
        for run in 0..4 {
            let end = ends[first + run] as usize;
            for (i, mask) in masks[run].iter_mut().enumerate() {
                *mask = read_lanes(simd, A::STEP, SPARE - (end - at) + i * LANES).simd_lt(zero);
            }
            (starts[run], at) = (at - base, end);
        }
        let reach = starts.iter().fold(0, |last, &start| start.max(last)) + N * LANES;
        let mut from = base;
        for sums in sums.chunks_exact_mut(ends.len()) {
            let (row, mut vectors) = (&values[from..from + reach], [zero; 4]);
            for run in 0..4 {
                let terms = row[starts[run]..starts[run] + N * LANES].as_chunks().0;
                for i in 0..N {
                    vectors[run] += masks[run][i].select(A::widen(simd, terms[i]), zero);
                }
            }
            sums[first..first + 4].copy_from_slice(&A::totals(vectors));
            from += apart;
        }
    }
}

/// Appends the sums of `count` runs, four at a time. The first begins at 0.
#[inline(always)]
pub(super) fn sum_runs<S: Simd, A: Real, const N: usize>(
    simd: S,
    values: &[A],
    count: usize,
    end: impl Fn(usize) -> usize,
    out: &mut Writer,
) {
    let (mut at, mut run) = (0, 0);
    while run < count {
        let mut vectors = [Lanes::<A, S>::splat(simd, A::zero()); 4];
        for (i, vector) in vectors.iter_mut().enumerate() {
            let end = end((run + i).min(count - 1));
            *vector = partial_sums::<S, A, N>(simd, values, std::mem::replace(&mut at, end)..end);
        }
        out.push_front_of(A::totals(vectors), (count - run).min(4) * size_of::<A>());
        run += 4;
    }
}

/// Lanes that add up to the sum of a run. Up to `N` vectors cost no branch on its length: lanes past
/// its end are masked. Its bits do not depend on `N`.
#[inline(always)]
pub(super) fn partial_sums<S: Simd, A: Real, const N: usize>(
    simd: S,
    values: &[A],
    run: Range<usize>,
) -> Lanes<A, S> {
    let zero = Lanes::<A, S>::splat(simd, A::zero());
    let (mut sums, mut at) = (zero, run.start);
    while run.end - at > N * LANES {
        sums += read_lanes(simd, values, at);
        at += LANES;
    }
    let last: &[[A; LANES]; N] =
        values[at..].as_chunks().0.first_chunk().expect("there are spare elements");
    let masks = &A::STEP[SPARE - (run.end - at)..];
    for (i, &vector) in last.iter().enumerate() {
        sums +=
            read_lanes(simd, masks, i * LANES).simd_lt(zero).select(A::widen(simd, vector), zero);
    }
    sums
}

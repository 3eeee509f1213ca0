//! Sums runs of floats that lie side by side, as the gradient of a repeat along the last axis has.
//!
//! Term `i` of a run goes to lane `i % 8` of a vector, and the lanes are added up at the end. Four
//! runs share that last step. A run's bits depend neither on its three companions nor on which form
//! of the loop takes it, since lanes past its end only add zeros.

use bytemuck::Zeroable;
use fearless_simd::prelude::*;

use crate::{
    kernels::cpu::memory::{
        floats::{Float, LANES, Lanes, Real, read_lanes},
        vector::{load, vectorized},
    },
    layout::Axis,
};

/// Up to four runs of terms, and their totals. Those that are missing have no terms.
pub(super) struct FourRuns {
    pub count: usize,
    /// The first total's offset, and the distance to the next.
    pub to: isize,
    pub apart: isize,
    /// Each run's first term, and its length.
    pub from: [isize; 4],
    pub lens: [usize; 4],
    /// From one term to the next.
    pub stride: isize,
}

/// Adds each run to its total, at every step `along` a loop.
#[inline]
pub(super) fn add_floats<T: Float>(
    terms: &[T],
    four: &FourRuns,
    along: Axis<2>,
    totals: &mut [T::Real],
) {
    let longest = four.lens[0].max(four.lens[1]).max(four.lens[2].max(four.lens[3]));
    let is_dense = [four.count as isize, four.apart, four.stride] == [4, 1, 1];
    let done = match longest.div_ceil(LANES) {
        0 | 1 if is_dense => add_short::<T, 1>(terms, four, along, totals),
        2 if is_dense => add_short::<T, 2>(terms, four, along, totals),
        _ => 0,
    };
    if done < along.len {
        add_any(terms, four, along, done, totals);
    }
}

/// Takes runs of up to `N` vectors. Those are read whole, and the lanes past a run's end are masked,
/// so that its length costs no branch. Returns how many steps it took before a vector would have
/// reached past the end of the tensor.
#[inline(never)]
fn add_short<T: Float, const N: usize>(
    terms: &[T],
    four: &FourRuns,
    along: Axis<2>,
    totals: &mut [T::Real],
) -> usize {
    vectorized!(simd => {
        let (terms, totals, Axis { len, strides }) = (terms, totals, along);
        let zero = Lanes::<T::Real, _>::splat(simd, T::Real::zeroed());
        let first = four.from[0].min(four.from[1]).min(four.from[2].min(four.from[3]));
        let (mut starts, mut masks, mut last) = ([0; 4], [[zero.simd_lt(zero); N]; 4], 0);
        for run in 0..4 {
            // Bounded like this, the starts need no checks in the loop.
            starts[run] = ((four.from[run] - first) as usize).min(isize::MAX as usize);
            last = starts[run].max(last);
            for (vector, mask) in masks[run].iter_mut().enumerate() {
                *mask = read_lanes(simd, T::Real::STEP, (2 + vector) * LANES - four.lens[run]).simd_lt(zero);
            }
        }
        let (mut to, mut from) = (four.to as usize, first as usize);
        for step in 0..len {
            let Some(terms) = terms.get(from..from + last + N * LANES) else { return step };
            let mut sums = [zero; 4];
            for run in 0..4 {
                let vectors = terms[starts[run]..starts[run] + N * LANES].as_chunks().0;
                for vector in 0..N {
                    sums[run] += masks[run][vector].select(T::widen(simd, vectors[vector]), zero);
                }
            }
            let (slots, sums) = (&mut totals[to..to + 4], T::Real::totals(sums));
            let added = [slots[0] + sums[0], slots[1] + sums[1], slots[2] + sums[2], slots[3] + sums[3]];
            slots.copy_from_slice(&added);
            (to, from) = (to.wrapping_add_signed(strides[0]), from.wrapping_add_signed(strides[1]));
        }
        len
    })
}

/// Takes runs of any length and stride, at the steps from `skipped` on.
#[inline(never)]
fn add_any<T: Float>(
    terms: &[T],
    four: &FourRuns,
    along: Axis<2>,
    skipped: usize,
    totals: &mut [T::Real],
) {
    vectorized!(simd => {
        let (terms, totals, &FourRuns { count, to, apart, from, lens, stride }) = (terms, totals, four);
        let zero = Lanes::<T::Real, _>::splat(simd, T::Real::zeroed());
        for step in skipped as isize..along.len as isize {
            let mut sums = [zero; 4];
            for run in 0..4 {
                let (at, whole) = (from[run] + step * along.strides[1], lens[run].saturating_sub(1) / LANES);
                let (end, mut sum) = (at + (whole * LANES) as isize * stride, zero);
                let last = if stride == 1 {
                    for &vector in terms[at as usize..end as usize].as_chunks().0 {
                        sum += T::widen(simd, vector);
                    }
                    load(terms, end)
                } else {
                    for vector in 0..whole as isize {
                        sum += T::widen(simd, gather(terms, at + vector * LANES as isize * stride, stride));
                    }
                    gather(terms, end, stride)
                };
                let mask = read_lanes(simd, T::Real::STEP, (2 + whole) * LANES - lens[run]).simd_lt(zero);
                sums[run] = sum + mask.select(T::widen(simd, last), zero);
            }
            for (run, &sum) in T::Real::totals(sums).iter().enumerate().take(count) {
                totals[(to + run as isize * apart + step * along.strides[0]) as usize] += sum;
            }
        }
    })
}

/// A vector of terms that lie `stride` apart, with zeros outside the tensor.
#[inline(always)]
fn gather<T: Float>(terms: &[T], at: isize, stride: isize) -> [T; LANES] {
    let mut vector = [T::zeroed(); LANES];
    for (lane, slot) in vector.iter_mut().enumerate() {
        if let Some(&term) =
            terms.get(at.wrapping_add((lane as isize).wrapping_mul(stride)) as usize)
        {
            *slot = term;
        }
    }
    vector
}

//! Sums runs of floats that lie side by side, as the gradient of a repeat along the last axis has.
//!
//! Term `i` of a run goes to lane `i % 8` of a vector, and the lanes are added up at the end. Four
//! runs share that last step. A run's bits depend neither on its three companions nor on which form
//! of the loop takes it, since lanes past its end only add zeros.

use bytemuck::Zeroable;
use fearless_simd::{Simd, prelude::*};

use crate::{
    kernels::cpu::memory::{
        floats::{Float, LANES, Lanes, Real, read_lanes},
        vector::load,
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
#[inline(always)]
pub(super) fn add_floats<S: Simd, T: Float>(
    simd: S,
    terms: &[T],
    four: &FourRuns,
    along: Axis<2>,
    totals: &mut [T::Real],
) {
    let longest = four.lens[0].max(four.lens[1]).max(four.lens[2].max(four.lens[3]));
    let short = four.stride == 1;
    match longest {
        ..=LANES if short => add_masked::<S, T, 1, false>(simd, terms, four, along, totals),
        _ if short && longest <= 2 * LANES => {
            add_masked::<S, T, 2, false>(simd, terms, four, along, totals)
        }
        _ => add_masked::<S, T, 1, true>(simd, terms, four, along, totals),
    }
}

/// The last `MASKED` vectors of each run are read whole, and the lanes past its end are set to zero,
/// so that they cost no branch on its length. Only the `GENERAL` form takes runs that are longer than
/// that, or strided.
#[inline(always)]
fn add_masked<S: Simd, T: Float, const MASKED: usize, const GENERAL: bool>(
    simd: S,
    terms: &[T],
    four: &FourRuns,
    along: Axis<2>,
    totals: &mut [T::Real],
) {
    let zero = Lanes::<T::Real, S>::splat(simd, T::Real::zeroed());
    let stride = if GENERAL { four.stride } else { 1 };
    let (mut whole, mut masks) = ([0; 4], [[zero.simd_lt(zero); MASKED]; 4]);
    for run in 0..4 {
        whole[run] = if GENERAL { four.lens[run].saturating_sub(1) / LANES } else { 0 };
        let left = four.lens[run] - whole[run] * LANES;
        for (vector, mask) in masks[run].iter_mut().enumerate() {
            *mask = read_lanes(simd, T::Real::STEP, (2 + vector) * LANES - left).simd_lt(zero);
        }
    }
    let [mut to, mut moved] = [four.to, 0];
    for _ in 0..along.len {
        let mut sums = [zero; 4];
        for run in 0..4 {
            let mut at = four.from[run] + moved;
            if GENERAL && stride == 1 {
                for &vector in terms[at as usize..][..whole[run] * LANES].as_chunks().0 {
                    sums[run] += T::widen(simd, vector);
                }
                at += (whole[run] * LANES) as isize;
            } else {
                for _ in 0..whole[run] {
                    sums[run] += T::widen(simd, gather(terms, at, stride));
                    at += LANES as isize * stride;
                }
            }
            if stride == 1 {
                let vectors: [[T; LANES]; MASKED] = last_vectors(terms, at);
                for vector in 0..MASKED {
                    sums[run] += masks[run][vector].select(T::widen(simd, vectors[vector]), zero);
                }
            } else {
                sums[run] += masks[run][0].select(T::widen(simd, gather(terms, at, stride)), zero);
            }
        }
        let sums = T::Real::totals(sums);
        if four.count == 4 && four.apart == 1 {
            let slots: &mut [T::Real; 4] =
                (&mut totals[to as usize..to as usize + 4]).try_into().expect("there are four");
            *slots =
                [slots[0] + sums[0], slots[1] + sums[1], slots[2] + sums[2], slots[3] + sums[3]];
        } else {
            for (run, &sum) in sums.iter().enumerate().take(four.count) {
                totals[(to + run as isize * four.apart) as usize] += sum;
            }
        }
        (to, moved) = (to + along.strides[0], moved + along.strides[1]);
    }
}

/// The vectors from `at` on, with zeros past the end of the tensor.
#[inline(always)]
fn last_vectors<T: Float, const N: usize>(terms: &[T], at: isize) -> [[T; LANES]; N] {
    let mut vectors = [[T::zeroed(); LANES]; N];
    for (index, vector) in vectors.iter_mut().enumerate() {
        *vector = load(terms, at + (index * LANES) as isize);
    }
    vectors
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

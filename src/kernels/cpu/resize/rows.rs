//! Resizes an axis before the last: each output is a weighted sum of rows.

use std::ops::Range;

use burn::tensor::{DType, bf16, f16};
use fearless_simd::{Simd, prelude::*};

use super::lines::SectionLines;
use crate::{
    kernels::cpu::memory::{
        buffer::Writer,
        floats::{Float, LANES, Lanes, Real},
        vector::{load, vectorized},
    },
    task::{Band, Tap},
};

/// The vectors that are summed together, so that none waits for the one before.
const SUMS: usize = 4;
/// A longer sum is made of partial sums of this many terms. One running total of a million terms
/// would be wrong in its third digit.
pub(super) const PARTIAL: usize = 512;

/// Appends these outputs of each line, as `A`. The lines may hold half floats.
pub(super) fn run<A: Real>(
    band: &Band<A>,
    lines: &SectionLines,
    outputs: Range<usize>,
    out: &mut Writer,
) {
    match lines.dtype {
        DType::F16 => of::<f16, A>(band, lines, outputs, out),
        DType::BF16 => of::<bf16, A>(band, lines, outputs, out),
        _ => of::<A, A>(band, lines, outputs, out),
    }
}

fn of<T: Float, A: Real>(
    band: &Band<A>,
    lines: &SectionLines,
    outputs: Range<usize>,
    out: &mut Writer,
) {
    let values: &[T] = bytemuck::cast_slice(lines.bytes);
    let whole = (lines.depth - 1) / (SUMS * LANES);
    let (rest, step) = (lines.depth - whole * SUMS * LANES, lines.step);
    vectorized!(simd => out.in_registers(#[inline(always)] |out| {
        for line in lines.starts() {
            for taps in band.each(outputs.clone()) {
                let rows = WeightedRows { simd, values, taps, step };
                out.extend(whole, #[inline(always)] |block| rows.sum::<SUMS>(line + (block * SUMS * LANES) as isize));
                let (at, bytes) = (line + (whole * SUMS * LANES) as isize, rest * size_of::<A>());
                match rest.div_ceil(LANES) {
                    1 => out.push_front_of(rows.sum::<1>(at), bytes),
                    2 => out.push_front_of(rows.sum::<2>(at), bytes),
                    _ => out.push_front_of(rows.sum::<SUMS>(at), bytes),
                }
            }
        }
    }));
}

/// The rows of one output.
#[derive(Clone, Copy)]
struct WeightedRows<'a, S, T, A> {
    simd: S,
    values: &'a [T],
    taps: &'a [Tap<A>],
    step: isize,
}

impl<S: Simd, T: Float, A: Real> WeightedRows<'_, S, T, A> {
    /// The sum of `N` vectors from each row. Those of row 0 lie `at` this offset.
    #[inline(always)]
    fn sum<const N: usize>(self, at: isize) -> [[T::Real; LANES]; N] {
        let (first, mut later) = self.taps.split_at(self.taps.len().min(PARTIAL));
        let mut sums = self.partial::<N>(first, at);
        while !later.is_empty() {
            let taps;
            (taps, later) = later.split_at(later.len().min(PARTIAL));
            let partial = self.partial::<N>(taps, at);
            for vector in 0..N {
                sums[vector] += partial[vector];
            }
        }
        let mut stored = [[num_traits::zero(); LANES]; N];
        for vector in 0..N {
            stored[vector] = sums[vector].to_array();
        }
        stored
    }

    #[inline(always)]
    fn partial<const N: usize>(self, taps: &[Tap<A>], at: isize) -> [Lanes<T::Real, S>; N] {
        let mut sums = [Lanes::<T::Real, S>::splat(self.simd, num_traits::zero()); N];
        for tap in taps {
            let weight = Lanes::<T::Real, S>::splat(self.simd, Real::of(tap.weight));
            let loaded = load_vectors::<T, N>(self.values, at + tap.index as isize * self.step);
            for vector in 0..N {
                sums[vector] = T::widen(self.simd, loaded[vector]).mul_add(weight, sums[vector]);
            }
        }
        sums
    }
}

/// [`load`], for `N` vectors with one check.
#[inline(always)]
fn load_vectors<T: Float, const N: usize>(values: &[T], at: isize) -> [[T; LANES]; N] {
    #[cold]
    #[inline(never)]
    fn partial<T: Float, const N: usize>(values: &[T], at: isize) -> [[T; LANES]; N] {
        std::array::from_fn(|vector| load(values, at + (vector * LANES) as isize))
    }
    match values.get(at as usize..).and_then(|rest| rest.as_chunks().0.first_chunk()) {
        Some(vectors) => *vectors,
        None => partial(values, at),
    }
}

//! Resizes an axis before the last: each output is a weighted sum of rows.

use std::ops::Range;

use burn::tensor::{DType, bf16, f16};
use fearless_simd::{Simd, prelude::*};

use super::lines::SectionLines;
use crate::{
    kernels::cpu::memory::{
        buffer::Writer,
        floats::{Float, LANES, Lanes, Real},
        overread::{Overread, Overreader},
        prefetch::SKIPPING_FROM,
        vector::vectorized,
    },
    task::{Band, Tap},
};

/// The vectors that are summed together, so that none waits for the one before.
const SUMS: usize = 4;
/// A longer sum is made of partial sums of this many terms. One running total of a million terms
/// would be wrong in its third digit.
pub(super) const PARTIAL: usize = 512;

/// The most rows that are asked for ahead.
const MOST_AHEAD: usize = 8;

/// The axis just before the one of a pass, where the pass resizes both.
pub(super) struct EarlierAxis<'a, A> {
    pub band: &'a Band<A>,
    pub outputs: Range<usize>,
    pub step: isize,
}

/// Appends these outputs of each line, as `A`. The lines may hold half floats.
pub(super) fn run<A: Real>(
    band: &Band<A>,
    earlier: Option<&EarlierAxis<A>>,
    lines: &SectionLines,
    outputs: Range<usize>,
    out: &mut Writer,
) {
    let run = match (lines.dtype, earlier) {
        (DType::F16, None) => of::<f16, A, false>,
        (DType::F16, Some(_)) => of::<f16, A, true>,
        (DType::BF16, None) => of::<bf16, A, false>,
        (DType::BF16, Some(_)) => of::<bf16, A, true>,
        (_, None) => of::<A, A, false>,
        (_, Some(_)) => of::<A, A, true>,
    };
    run(band, earlier, lines, outputs, out);
}

/// `BOTH` tells the compiler whether there is an earlier axis.
fn of<T: Float, A: Real, const BOTH: bool>(
    band: &Band<A>,
    earlier: Option<&EarlierAxis<A>>,
    lines: &SectionLines,
    outputs: Range<usize>,
    out: &mut Writer,
) {
    let values = Overread::<T>::new(bytemuck::cast_slice(lines.bytes));
    // Where the axis shrinks, each output needs a few rows that none before it has read. The processor
    // does not foresee those, since they are read side by side.
    let is_far = !BOTH && band.input > band.output() && lines.bytes.len() >= SKIPPING_FROM;
    let fresh = if is_far { band.input.div_ceil(band.output()).min(MOST_AHEAD) } else { 0 };
    vectorized!(simd => out.in_registers(#[inline(always)] |out| {
        let (values, earlier) = (values.loads(), earlier.filter(|_| BOTH));
        let whole = (lines.depth - 1) / (SUMS * LANES);
        let rest = lines.depth - whole * SUMS * LANES;
        let steps = [earlier.map_or(0, |earlier| earlier.step), lines.step];
        let alone = [Tap { index: 0, weight: A::one() }];
        for line in lines.starts() {
            for row in earlier.map_or(0..1, |earlier| earlier.outputs.clone()) {
                let outer = earlier.map_or(&alone[..], |earlier| earlier.band.taps_of(row));
                for taps in band.each(outputs.clone()) {
                    let rows = WeightedRows { simd, values, outer, taps, steps };
                    let next = taps.last().map_or(0, |tap| tap.index as isize + 1);
                    out.extend(whole, #[inline(always)] |block| {
                        let at = line + (block * SUMS * LANES) as isize;
                        for row in next..next + fresh as isize {
                            values.prefetch::<[T; SUMS * LANES]>(at + row * lines.step);
                        }
                        rows.sum::<SUMS>(at)
                    });
                    let (at, bytes) = (line + (whole * SUMS * LANES) as isize, rest * size_of::<A>());
                    match rest.div_ceil(LANES) {
                        1 => out.push_front_of(rows.sum::<1>(at), bytes),
                        2 => out.push_front_of(rows.sum::<2>(at), bytes),
                        _ => out.push_front_of(rows.sum::<SUMS>(at), bytes),
                    }
                }
            }
        }
    }));
}

/// The rows of one output: one for each of its taps on the earlier axis with each on this one.
#[derive(Clone, Copy)]
struct WeightedRows<'a, S, T, A> {
    simd: S,
    values: Overreader<'a, T>,
    outer: &'a [Tap<A>],
    taps: &'a [Tap<A>],
    steps: [isize; 2],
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
        for outer in self.outer {
            let at = at + outer.index as isize * self.steps[0];
            for tap in taps {
                let weight =
                    Lanes::<T::Real, S>::splat(self.simd, Real::of(outer.weight * tap.weight));
                let loaded: [[T; LANES]; N] =
                    self.values.at(at + tap.index as isize * self.steps[1]);
                for vector in 0..N {
                    sums[vector] =
                        T::widen(self.simd, loaded[vector]).mul_add(weight, sums[vector]);
                }
            }
        }
        sums
    }
}

//! The pass that sums weighted taps. A vector holds one of three things:
//!
//! - on an axis before the last, neighbouring elements of the later axes, which share their weights;
//! - on the last axis with few taps, neighbouring outputs, whose taps are shuffled to them;
//! - on the last axis with many taps, neighbouring taps of one output.

use std::ops::Range;

use fearless_simd::{Simd, prelude::*};
use num_traits::AsPrimitive;

use super::{
    pass::{AxisPass, TileLines},
    reach::Reach,
    shuffles::TapShuffles,
};
use crate::{
    error::{Call, Error},
    kernels::{
        cpu::memory::{
            buffer::Writer,
            floats::{LANES, Lanes, Real},
            vector::{load, vectorized},
        },
        trace,
    },
    task::{Band, Sampling, Tap},
};

/// The sums that are in flight together, so that none waits for the one before.
const SUMS: usize = 4;
/// A longer sum is made of partial sums of this many terms. One running total of a million terms
/// would be wrong in its third digit.
const PARTIAL: usize = 512;
/// With more shuffles for each vector of outputs, dot products are faster.
const MOST_SHUFFLES: usize = 6;

pub(super) struct Weigh<A> {
    band: Band<A>,
    reach: Reach,
    form: WeighLoop<A>,
}

enum WeighLoop<A> {
    Rows,
    /// With each shuffle's weights.
    Shuffled(TapShuffles, Vec<[A; LANES]>),
    Dots(Dots<A>),
}

/// For each output, its first input and the weights from there on, with zeros in any gaps.
struct Dots<A> {
    firsts: Vec<u32>,
    weights: Vec<[A; LANES]>,
    /// The vectors of weights that each output has.
    vectors: usize,
}

impl<A: Real> Weigh<A>
where
    f64: AsPrimitive<A>,
{
    pub fn new(call: Call, sampling: &Sampling, is_last: bool) -> Result<Self, Error> {
        let band = Band::new(call, sampling)?;
        let form = if is_last { WeighLoop::along_last_axis(call, &band)? } else { WeighLoop::Rows };
        Ok(Self { reach: Reach::new(call, &band)?, band, form })
    }
}

impl<A: Real> WeighLoop<A> {
    fn along_last_axis(call: Call, band: &Band<A>) -> Result<Self, Error> {
        let zeros = |len: usize| {
            let mut weights = call.reserve(len)?;
            weights.resize(len, [A::zero(); LANES]);
            Ok::<_, Error>(weights)
        };
        // A shuffle gives a pair of vectors, which are the lanes of f32 alone.
        if size_of::<A>() == size_of::<f32>()
            && let Some(shuffles) = TapShuffles::new(call, band, size_of::<A>(), MOST_SHUFFLES)?
        {
            let mut weights = zeros(band.output().div_ceil(LANES) * shuffles.per_group)?;
            let shuffles = shuffles.filled(band, |at, lane, weight| weights[at][lane] = weight);
            return Ok(Self::Shuffled(shuffles, weights));
        }
        let each = || band.each(0..band.output());
        let span = |taps: &[Tap<A>]| Some((taps.last()?.index - taps[0].index) as usize + 1);
        let vectors = each().filter_map(span).fold(1, usize::max).div_ceil(LANES);
        let (mut firsts, mut weights) =
            (call.reserve(band.output())?, zeros(band.output().saturating_mul(vectors))?);
        let mut first = 0;
        for (taps, weights) in each().zip(weights.chunks_mut(vectors)) {
            first = taps.first().map_or(first, |tap| tap.index);
            firsts.push(first);
            for tap in taps {
                weights.as_flattened_mut()[(tap.index - first) as usize] = tap.weight;
            }
        }
        Ok(Self::Dots(Dots { firsts, weights, vectors }))
    }
}

impl<A: Real> AxisPass for Weigh<A> {
    fn reach(&self) -> &Reach {
        &self.reach
    }

    fn run(&self, lines: &TileLines, outputs: Range<usize>, out: &mut Writer) {
        match &self.form {
            WeighLoop::Rows => {
                trace("resize: weighted rows");
                vectorized!(simd => out.in_registers(#[inline(always)] |out| {
                    rows(simd, &self.band, lines, outputs, out)
                }));
            }
            WeighLoop::Shuffled(shuffles, weights) => {
                trace("resize: shuffled taps");
                vectorized!(simd => out.in_registers(#[inline(always)] |out| {
                    shuffled(simd, &self.band, (shuffles, weights), lines, outputs, out)
                }));
            }
            WeighLoop::Dots(table) => {
                trace("resize: dot products");
                vectorized!(simd => out.in_registers(#[inline(always)] |out| {
                    dots(simd, table, lines, outputs, out)
                }));
            }
        }
    }

    fn bytes(&self) -> usize {
        let form = match &self.form {
            WeighLoop::Rows => 0,
            WeighLoop::Shuffled(shuffles, weights) => shuffles.bytes() + size_of_val(&weights[..]),
            WeighLoop::Dots(dots) => size_of_val(&dots.firsts[..]) + size_of_val(&dots.weights[..]),
        };
        self.band.bytes() + self.reach.bytes() + form
    }
}

/// Each output is a weighted sum of rows of `lines.depth` elements.
#[inline(always)]
fn rows<S: Simd, A: Real>(
    simd: S,
    band: &Band<A>,
    lines: &TileLines,
    outputs: Range<usize>,
    out: &mut Writer,
) {
    let values: &[A] = bytemuck::cast_slice(lines.bytes);
    let whole = (lines.depth - 1) / (SUMS * LANES);
    let rest = lines.depth - whole * SUMS * LANES;
    for line in lines.starts() {
        for taps in band.each(outputs.clone()) {
            let row = WeightedRows { simd, values, taps, step: lines.step };
            for block in 0..whole {
                row.append::<SUMS>(line + (block * SUMS * LANES) as isize, SUMS * LANES, out);
            }
            let at = line + (whole * SUMS * LANES) as isize;
            match rest.div_ceil(LANES) {
                1 => row.append::<1>(at, rest, out),
                2 => row.append::<2>(at, rest, out),
                _ => row.append::<SUMS>(at, rest, out),
            }
        }
    }
}

/// One output of [`rows`].
struct WeightedRows<'a, S, A> {
    simd: S,
    values: &'a [A],
    taps: &'a [Tap<A>],
    step: isize,
}

impl<S: Simd, A: Real> WeightedRows<'_, S, A> {
    /// Sums `N` vectors, which at index 0 lie `at` this offset, and appends `count` elements.
    #[inline(always)]
    fn append<const N: usize>(&self, at: isize, count: usize, out: &mut Writer) {
        let (first, mut later) = self.taps.split_at(self.taps.len().min(PARTIAL));
        let mut sums = self.sums::<N>(first, at);
        while !later.is_empty() {
            let taps;
            (taps, later) = later.split_at(later.len().min(PARTIAL));
            let partial = self.sums::<N>(taps, at);
            for vector in 0..N {
                sums[vector] += partial[vector];
            }
        }
        let mut stored = [[A::zero(); LANES]; N];
        for vector in 0..N {
            stored[vector] = sums[vector].to_array();
        }
        out.push_front_of(stored, count * size_of::<A>());
    }

    #[inline(always)]
    fn sums<const N: usize>(&self, taps: &[Tap<A>], at: isize) -> [Lanes<A, S>; N] {
        let mut sums = [Lanes::<A, S>::splat(self.simd, A::zero()); N];
        for tap in taps {
            let weight = Lanes::<A, S>::splat(self.simd, tap.weight);
            let loaded = load_vectors::<A, N>(self.values, at + tap.index as isize * self.step);
            for vector in 0..N {
                sums[vector] = A::widen(self.simd, loaded[vector]).mul_add(weight, sums[vector]);
            }
        }
        sums
    }
}

/// [`load`], for `N` vectors with one check.
#[inline(always)]
fn load_vectors<A: Real, const N: usize>(values: &[A], at: isize) -> [[A; LANES]; N] {
    #[cold]
    #[inline(never)]
    fn partial<A: Real, const N: usize>(values: &[A], at: isize) -> [[A; LANES]; N] {
        std::array::from_fn(|vector| load(values, at + (vector * LANES) as isize))
    }
    match values.get(at as usize..).and_then(|rest| rest.as_chunks().0.first_chunk()) {
        Some(vectors) => *vectors,
        None => partial(values, at),
    }
}

/// Each lane adds its taps in the same order as [`rows`] does, so that the result does not depend
/// on where a thread's part begins.
#[inline(always)]
fn shuffled<S: Simd, A: Real>(
    simd: S,
    band: &Band<A>,
    (shuffles, weights): (&TapShuffles, &[[A; LANES]]),
    lines: &TileLines,
    outputs: Range<usize>,
    out: &mut Writer,
) {
    let ((head, groups), each) = (shuffles.cover(&outputs), shuffles.per_group);
    let table = groups.start * each..groups.end * each;
    let (table, weights) = (&shuffles.all[table.clone()], &weights[table]);
    for line in lines.starts() {
        for taps in band.each(head.clone()) {
            let values = bytemuck::cast_slice(lines.bytes);
            WeightedRows { simd, values, taps, step: 1 }.append::<1>(line, 1, out);
        }
        let (line, mut left) = (line * size_of::<A>() as isize, outputs.end - head.end);
        for (group, weights) in table.chunks_exact(each).zip(weights.chunks_exact(each)) {
            let mut sum = Lanes::<A, S>::splat(simd, A::zero());
            for (shuffle, &weights) in group.iter().zip(weights) {
                let taps = shuffle.run(simd, lines.bytes, line, size_of::<A>()).to_array();
                sum = A::widen(simd, bytemuck::cast(taps)).mul_add(A::widen(simd, weights), sum);
            }
            out.push_front_of(sum.to_array(), left.min(LANES) * size_of::<A>());
            left = left.saturating_sub(LANES);
        }
    }
}

#[inline(always)]
fn dots<S: Simd, A: Real>(
    simd: S,
    table: &Dots<A>,
    lines: &TileLines,
    outputs: Range<usize>,
    out: &mut Writer,
) {
    let (values, vectors): (&[A], _) = (bytemuck::cast_slice(lines.bytes), table.vectors);
    let zero = Lanes::<A, S>::splat(simd, A::zero());
    for line in lines.starts() {
        for first in outputs.clone().step_by(SUMS) {
            let mut sums = [zero; SUMS];
            for start in (0..vectors).step_by(PARTIAL) {
                let mut partial = [zero; SUMS];
                for vector in start..vectors.min(start + PARTIAL) {
                    for (sum, p) in partial.iter_mut().zip(first..) {
                        let p = p.min(outputs.end - 1);
                        let weights = A::widen(simd, table.weights[p * vectors + vector]);
                        let at = line + table.firsts[p] as isize + (vector * LANES) as isize;
                        let taps =
                            weights.simd_eq(zero).select(zero, A::widen(simd, load(values, at)));
                        *sum = taps.mul_add(weights, *sum);
                    }
                }
                for (sum, partial) in sums.iter_mut().zip(partial) {
                    *sum += partial;
                }
            }
            let count = SUMS.min(outputs.end - first);
            out.push_front_of(A::totals::<S>(sums), count * size_of::<A>());
        }
    }
}

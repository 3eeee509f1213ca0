//! Resizes the last axis where its taps are many: each output is a dot product.

use std::ops::Range;

use fearless_simd::{Simd, prelude::*};

use super::{lines::SectionLines, rows::PARTIAL};
use crate::{
    error::{Call, Error},
    kernels::cpu::memory::{
        buffer::Writer,
        floats::{LANES, Lanes, Real},
        overread::{Overread, Overreader},
        vector::vectorized,
    },
    task::Band,
};

/// The outputs that are made together. Adding up their lanes then takes fewer shuffles.
const TOGETHER: usize = 4;

/// For each output, its first input and the weights from there on, with zeros in any gaps. A few
/// outputs of zeros follow the last, so that any output can begin a group.
pub(super) struct Dots<A> {
    firsts: Vec<u32>,
    weights: Vec<[A; LANES]>,
    /// The vectors of weights that each output has.
    vectors: usize,
}

impl<A> Dots<A> {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.firsts[..]) + size_of_val(&self.weights[..])
    }
}

impl<A: Real> Dots<A> {
    pub fn new(call: Call, band: &Band<A>) -> Result<Self, Error> {
        let (each, len) = (|| band.each(0..band.output()), band.output() + TOGETHER - 1);
        let vectors = band.widest().div_ceil(LANES);
        let (mut firsts, mut weights) =
            (call.reserve(len)?, call.reserve(len.saturating_mul(vectors))?);
        weights.resize(len * vectors, [A::zero(); LANES]);
        let mut first = 0;
        for (taps, weights) in each().zip(weights.chunks_mut(vectors)) {
            first = taps.first().map_or(first, |tap| tap.index);
            firsts.push(first);
            for tap in taps {
                weights.as_flattened_mut()[(tap.index - first) as usize] = tap.weight;
            }
        }
        firsts.resize(len, first);
        Ok(Self { firsts, weights, vectors })
    }

    pub fn run(&self, lines: &SectionLines, outputs: Range<usize>, out: &mut Writer) {
        match self.vectors {
            1 => self.with::<1>(lines, outputs, out),
            2 => self.with::<2>(lines, outputs, out),
            _ => self.with::<0>(lines, outputs, out),
        }
    }

    /// `N` is the vectors of each output, or 0 if the compiler is not told.
    fn with<const N: usize>(&self, lines: &SectionLines, outputs: Range<usize>, out: &mut Writer) {
        let values = Overread::<A>::new(bytemuck::cast_slice(lines.bytes));
        vectorized!(simd => out.in_registers(#[inline(always)] |out| {
            let (values, vectors) = (values.loads(), if N == 0 { self.vectors } else { N });
            let firsts = self.firsts[outputs.start..].as_chunks::<TOGETHER>().0;
            let weights = &self.weights[outputs.start * vectors..];
            for line in lines.starts() {
                out.extend_to(outputs.len() * size_of::<A>(), #[inline(always)] |group| {
                    let weights = &weights[group * TOGETHER * vectors..][..TOGETHER * vectors];
                    let starts = firsts[group].map(|first| line + first as isize);
                    let sums = products::<_, _, false>(simd, values, starts, weights);
                    if !(sums[0] + sums[1] + sums[2] + sums[3]).is_nan() {
                        return sums;
                    }
                    std::hint::cold_path();
                    products::<_, _, true>(simd, values, starts, weights)
                });
            }
        }));
    }
}

/// A group of outputs, each of which has its start in `values`.
///
/// What has no weight is no tap. If it is an infinity or a NaN, it gives a NaN unless it is `MASKED`.
#[inline(always)]
fn products<S: Simd, A: Real, const MASKED: bool>(
    simd: S,
    values: Overreader<A>,
    starts: [isize; TOGETHER],
    weights: &[[A; LANES]],
) -> [A; TOGETHER] {
    let vectors = weights.len() / TOGETHER;
    let mut sums = partial::<_, _, MASKED>(simd, values, starts, weights, 0..vectors.min(PARTIAL));
    for first in (PARTIAL..vectors).step_by(PARTIAL) {
        let part = partial::<_, _, MASKED>(
            simd,
            values,
            starts,
            weights,
            first..vectors.min(first + PARTIAL),
        );
        for output in 0..TOGETHER {
            sums[output] += part[output];
        }
    }
    A::totals::<S>(sums)
}

/// The products of some `vectors` of those outputs, whose lanes are yet to be added.
#[inline(always)]
fn partial<S: Simd, A: Real, const MASKED: bool>(
    simd: S,
    values: Overreader<A>,
    starts: [isize; TOGETHER],
    weights: &[[A; LANES]],
    vectors: Range<usize>,
) -> [Lanes<A, S>; TOGETHER] {
    let (zero, each) = (Lanes::<A, S>::splat(simd, A::zero()), weights.len() / TOGETHER);
    let mut sums = [zero; TOGETHER];
    for vector in vectors {
        for output in 0..TOGETHER {
            let weights = A::widen(simd, weights[output * each + vector]);
            let loaded = A::widen(simd, values.at(starts[output] + (vector * LANES) as isize));
            let taps = if MASKED { weights.simd_eq(zero).select(zero, loaded) } else { loaded };
            sums[output] = taps.mul_add(weights, sums[output]);
        }
    }
    sums
}

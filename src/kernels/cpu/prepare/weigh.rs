//! Weighted sums of rows of samples, which are rounded and clamped to samples again.
//!
//! Bytes are summed in fixed point, two taps in one instruction. Whatever needs more digits than
//! that has is summed in f64.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
use std::ops::Range;

use bytemuck::{Pod, cast, cast_slice, cast_slice_mut};
#[cfg(target_arch = "x86_64")]
use fearless_simd::kernel;
use fearless_simd::{Simd, i16x16, i32x4, i32x8, prelude::*, u8x16, u16x8};
use num_traits::{AsPrimitive, Bounded};

use crate::{
    error::{Call, Error},
    kernels::{
        cpu::memory::{
            overread::{Overread, Overreader},
            vector::{PAIR, Pair, vectorized, zip},
        },
        trace,
    },
    task::{Band, Sampling, Tap},
};

/// The bits after a weight's point, on an axis that does not shrink. A weight is then below 2, so
/// it fits an `i16`. Each halving of the axis halves the weights, and makes room for another bit.
const FEWEST_BITS: u32 = 14;
/// With more, a sum of bytes could overflow an `i32`.
const MOST_BITS: u32 = 22;
/// Beyond this many inputs for each output, the weights' rounding could add up to a quarter of a level.
const FIXED_SHRINKS_UP_TO: usize = 2048;
/// The samples that are summed together in f64.
const FLOATS: usize = 16;

/// What a pass reads. Its rows are an image's own, or the columns of one pixel each.
#[derive(Clone, Copy)]
pub(super) struct TapRows<'a> {
    pub bytes: &'a [u8],
    /// The index of the input that `bytes` begins with.
    pub first: usize,
    /// The bytes from one row to the next, and those of a row that are summed.
    pub stride: usize,
    pub len: usize,
}

/// The weights of some outputs of one axis.
pub(super) struct SampleWeights {
    pub sampling: Sampling,
    pub outputs: Range<usize>,
    table: SampleTable,
}

enum SampleTable {
    Fixed(FixedPoint),
    /// With the bytes of a sample.
    Floats(Band<f64>, usize),
}

impl SampleWeights {
    /// For samples of `sample` bytes.
    pub fn new(
        call: Call,
        sampling: Sampling,
        outputs: Range<usize>,
        sample: usize,
    ) -> Result<Self, Error> {
        let band = Band::of_outputs(call, &sampling, outputs.clone())?;
        let shrinks = (sampling.input() / sampling.output()).max(1);
        let table =
            if sample == 1 && shrinks < FIXED_SHRINKS_UP_TO && cfg!(target_endian = "little") {
                trace("images: sums in fixed point");
                let bits = (FEWEST_BITS + shrinks.ilog2()).min(MOST_BITS);
                SampleTable::Fixed(FixedPoint::new(call, &band, bits)?)
            } else {
                trace("images: sums in f64");
                SampleTable::Floats(band, sample)
            };
        Ok(Self { sampling, outputs, table })
    }

    /// Fills `to` with a row for each of these outputs.
    pub fn sum(&self, from: TapRows, outputs: Range<usize>, to: &mut [u8]) {
        let outputs = outputs.start - self.outputs.start..outputs.end - self.outputs.start;
        match &self.table {
            SampleTable::Fixed(fixed) => match fixed.per_output {
                1 => fixed.sum::<1>(from, outputs, to),
                2 => fixed.sum::<2>(from, outputs, to),
                _ => fixed.sum::<0>(from, outputs, to),
            },
            SampleTable::Floats(band, 1) => sum_in_floats::<u8>(band, from, outputs, to),
            SampleTable::Floats(band, _) => sum_in_floats::<u16>(band, from, outputs, to),
        }
    }
}

/// For each output, its first input and the weights from there on. All outputs have equally many,
/// so that no loop's end is mispredicted. Those to spare are 0.
struct FixedPoint {
    firsts: Vec<u32>,
    /// The weights, two by two.
    twos: Vec<[i16; 2]>,
    per_output: usize,
    /// The bits after the point.
    bits: u32,
}

impl FixedPoint {
    fn new(call: Call, band: &Band<f64>, bits: u32) -> Result<Self, Error> {
        let (outputs, per_output) = (band.output(), band.widest().div_ceil(2));
        let (mut firsts, mut twos) =
            (call.reserve(outputs)?, call.reserve(outputs.saturating_mul(per_output))?);
        twos.resize(outputs * per_output, [0; 2]);
        for (taps, twos) in band.each(0..outputs).zip(twos.chunks_exact_mut(per_output)) {
            firsts.push(taps[0].index);
            // The running total is what is rounded, so that the weights add up to exactly 1. It
            // starts at 1, and so is never negative, where a cast would round up.
            let (mut total, mut rounded) = (1.0, 1 << bits);
            for tap in taps {
                total += tap.weight;
                let next = (total * f64::from(1 << bits) + 0.5) as i32;
                twos.as_flattened_mut()[(tap.index - taps[0].index) as usize] =
                    (next - rounded) as i16;
                rounded = next;
            }
        }
        Ok(Self { firsts, twos, per_output, bits })
    }

    /// `N` is [`per_output`](Self::per_output), or 0 if the compiler is not told.
    fn sum<const N: usize>(&self, from: TapRows, outputs: Range<usize>, to: &mut [u8]) {
        let (bytes, TapRows { len, stride, .. }) = (Overread::new(from.bytes), from);
        vectorized!(simd => {
            let (bytes, each) = (bytes.loads(), if N == 0 { self.per_output } else { N });
            let twos = self.twos[outputs.start * each..].chunks_exact(each);
            let rows = self.firsts[outputs].iter().zip(twos).zip(to.chunks_exact_mut(len));
            let (bits, ahead) = (self.bits, (2 * each + 2).wrapping_mul(stride) as isize);
            for ((&first, twos), to) in rows {
                let start = (first as usize - from.first) * stride;
                let taps = FixedTaps { simd, bytes, twos, stride: stride as isize, bits, ahead };
                let (whole, rest) = to.as_chunks_mut::<PAIR>();
                for (index, to) in whole.iter_mut().enumerate() {
                    *to = taps.sum(start + index * PAIR);
                }
                if !rest.is_empty() {
                    // The last vector overlaps the one before it, if there is one.
                    let sums = taps.sum(start + len.saturating_sub(PAIR));
                    match to.last_chunk_mut() {
                        Some(last) => *last = sums,
                        None => to.copy_from_slice(&sums[..len]),
                    }
                }
            }
        });
    }
}

/// The taps of one output.
#[derive(Clone, Copy)]
struct FixedTaps<'a, S> {
    simd: S,
    bytes: Overreader<'a, u8>,
    twos: &'a [[i16; 2]],
    stride: isize,
    bits: u32,
    /// The bytes from these rows to those that are asked for, which later outputs weigh.
    ahead: isize,
}

impl<S: Simd> FixedTaps<'_, S> {
    /// The sums of the bytes from `at` on in the first row, and of those below them.
    #[inline(always)]
    fn sum(self, at: usize) -> [u8; PAIR] {
        let Self { simd, bytes, stride, bits, .. } = self;
        let (mut at, zero) = (at as isize, Pair::splat(simd, 0));
        let mut sums = [i32x8::splat(simd, 1 << (bits - 1)); 4];
        for &two in self.twos {
            let weights: i16x16<S> = i32x8::splat(simd, cast::<_, i32>(two)).bitcast();
            let below = at.wrapping_add(stride);
            bytes.prefetch::<[u8; PAIR]>(at.wrapping_add(self.ahead));
            bytes.prefetch::<[u8; PAIR]>(below.wrapping_add(self.ahead));
            let [upper, lower] = [bytes.at(at), bytes.at(below)];
            // Each byte comes beside the one below it, and zeros widen both to 16 bits.
            let [low, high] =
                zip::<S, 1>(Pair::load_array(simd, upper), Pair::load_array(simd, lower));
            let ([a, b], [c, d]) = (zip::<S, 1>(low, zero), zip::<S, 1>(high, zero));
            for (sum, samples) in sums.iter_mut().zip([a, b, c, d]) {
                *sum += samples.bitcast::<i16x16<S>>().pairwise_dot_product(weights);
            }
            at = below.wrapping_add(stride);
        }
        let [a, b, c, d] = sums;
        clamped([a >> bits, b >> bits, c >> bits, d >> bits]).to_array()
    }
}

/// Clamps to bytes. Like [`zip`], which it undoes, it keeps to each vector of a pair.
#[inline(always)]
fn clamped<S: Simd>([a, b, c, d]: [i32x8<S>; 4]) -> Pair<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = a.simd.level().as_avx2() {
        kernel!(
            #[inline(always)]
            fn pack(avx2: Avx2, a: __m256i, b: __m256i, c: __m256i, d: __m256i) -> __m256i {
                _mm256_packus_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d))
            }
        );
        return pack(avx2, a.into(), b.into(), c.into(), d.into()).simd_into(a.simd);
    }
    #[inline(always)]
    fn vector<S: Simd>([a, b, c, d]: [i32x4<S>; 4]) -> u8x16<S> {
        let low: u16x8<S> = a.saturating_narrow(b).max(0).bitcast();
        low.saturating_narrow(c.saturating_narrow(d).max(0).bitcast())
    }
    let (a, b, c, d) = (a.split(), b.split(), c.split(), d.split());
    vector([a.0, b.0, c.0, d.0]).combine(vector([a.1, b.1, c.1, d.1]))
}

/// The same sums for samples of any type `T`, and any number of taps.
fn sum_in_floats<T: Pod + Bounded + Into<f64>>(
    band: &Band<f64>,
    from: TapRows,
    outputs: Range<usize>,
    to: &mut [u8],
) where
    u64: AsPrimitive<T>,
{
    let samples = Overread::<T>::new(cast_slice(from.bytes));
    let [stride, len] = [from.stride, from.len].map(|bytes| bytes / size_of::<T>());
    vectorized!(_ => {
        let samples = samples.loads();
        for (taps, to) in band.each(outputs).zip(cast_slice_mut::<_, T>(to).chunks_exact_mut(len)) {
            for (to, at) in to.chunks_mut(FLOATS).zip((0..).step_by(FLOATS)) {
                let mut sums = [0.0; FLOATS];
                for &Tap { index, weight } in taps {
                    let row: [T; FLOATS] = samples.at(((index as usize - from.first) * stride + at) as isize);
                    for lane in 0..FLOATS {
                        sums[lane] += weight * row[lane].into();
                    }
                }
                let mut rounded = [T::zeroed(); FLOATS];
                for lane in 0..FLOATS {
                    // From 2^52 on floats are whole numbers, so the sum rounds, and its low bits are the result.
                    let shifted = sums[lane].clamp(0.0, T::max_value().into()) + f64::EPSILON.recip();
                    rounded[lane] = shifted.to_bits().as_();
                }
                match to.first_chunk_mut() {
                    Some(whole) => *whole = rounded,
                    None => to.copy_from_slice(&rounded[..to.len()]),
                }
            }
        }
    });
}

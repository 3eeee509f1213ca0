//! The pass that sums weighted taps along one axis. A vector holds one of three things:
//!
//! - on an axis before the last, neighbouring elements of the later axes, which share their weights;
//! - on the last axis with few taps, neighbouring outputs, whose taps are shuffled to them;
//! - on the last axis with many taps, neighbouring taps of one output.

use std::ops::Range;

use fearless_simd::{Simd, prelude::*};
use num_traits::AsPrimitive;

use super::{
    dots::Dots,
    lines::SectionLines,
    reach::Reach,
    rows,
    shuffles::{TapShuffle, TapShuffles},
};
use crate::{
    error::{Call, Error},
    kernels::{
        cpu::memory::{
            buffer::Writer,
            floats::{LANES, Lanes, Real},
            overread::{Overread, Overreader},
            vector::vectorized,
        },
        recent::Measured,
        trace,
    },
    task::{Band, Sampling},
};

/// With more shuffles for each vector of outputs, dot products are faster.
const MOST_SHUFFLES: usize = 6;

pub(super) struct Weights<A> {
    pub band: Band<A>,
    pub reach: Reach,
    form: WeighLoop<A>,
}

enum WeighLoop<A> {
    Rows,
    /// With each shuffle's weights.
    Shuffled(TapShuffles, Vec<[A; LANES]>),
    Dots(Dots<A>),
}

impl<A: Real> Weights<A> {
    pub fn new(call: Call, sampling: &Sampling, is_last: bool) -> Result<Self, Error>
    where
        f64: AsPrimitive<A>,
    {
        let band = Band::new(call, sampling)?;
        let form = if is_last { Self::along_last_axis(call, &band)? } else { WeighLoop::Rows };
        Ok(Self { reach: Reach::new(call, &band)?, band, form })
    }

    fn along_last_axis(call: Call, band: &Band<A>) -> Result<WeighLoop<A>, Error> {
        // A shuffle gives a pair of vectors, which are the lanes of f32 alone.
        if size_of::<A>() == size_of::<f32>()
            && let Some(shuffles) = TapShuffles::new(call, band, size_of::<A>(), MOST_SHUFFLES)?
        {
            let len = band.output().div_ceil(LANES) * shuffles.per_group;
            let mut weights = call.reserve(len)?;
            weights.resize(len, [A::zero(); LANES]);
            let shuffles = shuffles.filled(band, |at, lane, weight| weights[at][lane] = weight);
            return Ok(WeighLoop::Shuffled(shuffles, weights));
        }
        Dots::new(call, band).map(WeighLoop::Dots)
    }

    /// Appends these outputs of each line. Along the last axis, the lines must hold `A`.
    pub fn run(&self, lines: &SectionLines, outputs: Range<usize>, out: &mut Writer) {
        match &self.form {
            WeighLoop::Rows => {
                trace("resize: weighted rows");
                rows::run(&self.band, None, lines, outputs, out);
            }
            WeighLoop::Shuffled(shuffles, weights) => {
                trace("resize: shuffled taps");
                let run = match shuffles.per_group {
                    2 => Self::shuffle::<2>,
                    4 => Self::shuffle::<4>,
                    _ => Self::shuffle::<0>,
                };
                run(self, shuffles, weights, lines, outputs, out);
            }
            WeighLoop::Dots(dots) => {
                trace("resize: dot products");
                dots.run(lines, outputs, out);
            }
        }
    }

    /// `N` is the shuffles for each group of outputs, or 0 if the compiler is not told.
    fn shuffle<const N: usize>(
        &self,
        shuffles: &TapShuffles,
        weights: &[[A; LANES]],
        lines: &SectionLines,
        outputs: Range<usize>,
        out: &mut Writer,
    ) {
        let (head, groups) = shuffles.cover(&outputs);
        let len = (outputs.end - head.end) * size_of::<A>();
        let values = Overread::<A>::new(bytemuck::cast_slice(lines.bytes));
        vectorized!(simd => out.in_registers(#[inline(always)] |out| {
            let each = if N == 0 { shuffles.per_group } else { N };
            let table = groups.start * each..groups.end * each;
            let (table, weights) = (&shuffles.all[table.clone()], &weights[table]);
            let values = values.loads();
            for line in lines.starts() {
                // A lane adds its taps in the same order as a row does, so the result does not
                // depend on where a thread's part begins.
                if !head.is_empty() {
                    let line = SectionLines { offset: line, count: 1, ..*lines };
                    rows::run(&self.band, None, &line, head.clone(), out);
                }
                out.extend_to(len, #[inline(always)] |group| {
                    let group = group * each..(group + 1) * each;
                    weighted(simd, &table[group.clone()], &weights[group], values, line)
                });
            }
        }));
    }
}

/// One group of outputs, of the line that begins at this element.
#[inline(always)]
fn weighted<S: Simd, A: Real>(
    simd: S,
    shuffles: &[TapShuffle],
    weights: &[[A; LANES]],
    values: Overreader<A>,
    line: isize,
) -> [A; LANES] {
    let mut sum = Lanes::<A, S>::splat(simd, A::zero());
    for (shuffle, &weights) in shuffles.iter().zip(weights) {
        let taps = shuffle.run(simd, values, line).to_array();
        sum = A::widen(simd, bytemuck::cast(taps)).mul_add(A::widen(simd, weights), sum);
    }
    sum.to_array()
}

impl<A> Measured for Weights<A> {
    fn bytes(&self) -> usize {
        let form = match &self.form {
            WeighLoop::Rows => 0,
            WeighLoop::Shuffled(shuffles, weights) => shuffles.bytes() + size_of_val(&weights[..]),
            WeighLoop::Dots(dots) => dots.bytes(),
        };
        self.band.bytes() + self.reach.bytes() + form
    }
}

//! The matrix that resizes one axis: for each output, a few inputs and their weights.

use std::ops::Range;

use num_traits::AsPrimitive;

use super::sampling::Sampling;
use crate::error::{Call, Error};

/// One input of an output, with its weight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tap<W> {
    pub index: u32,
    pub weight: W,
}

/// The taps of each output, by rising index. None has the weight 0, so that a kernel that visits
/// only these passes an infinity or a NaN to no other output.
#[derive(Debug, PartialEq)]
pub(crate) struct Band<W> {
    /// The length of the axis that the taps index.
    pub input: usize,
    /// Output `p` has the taps `bounds[p]..bounds[p + 1]`.
    bounds: Vec<u32>,
    taps: Vec<Tap<W>>,
}

impl<W: Copy + 'static> Band<W>
where
    f64: AsPrimitive<W>,
{
    pub fn new(call: Call, sampling: &Sampling) -> Result<Self, Error> {
        let band = Self::of_outputs(call, sampling, 0..sampling.lens[1])?;
        if sampling.transposed { band.transposed(call) } else { Ok(band) }
    }

    /// The band of only these outputs, which it counts from 0. It is never transposed.
    pub fn of_outputs(
        call: Call,
        sampling: &Sampling,
        outputs: Range<usize>,
    ) -> Result<Self, Error> {
        let (input, count, most) = (sampling.lens[0], outputs.len(), sampling.most_taps());
        let mut band = Self::with_room(call, input, count, count.saturating_mul(most))?;
        let mut scratch = call.reserve(most)?;
        for p in outputs {
            sampling.for_each_tap(p, &mut scratch, |index, weight| {
                band.taps.push(Tap { index: index as u32, weight: weight.as_() });
            });
            band.end_output();
        }
        Ok(band)
    }

    fn transposed(&self, call: Call) -> Result<Self, Error> {
        let mut band = Self::with_room(call, self.output(), self.input, self.taps.len())?;
        band.taps.resize(self.taps.len(), Tap { index: 0, weight: 0f64.as_() });
        band.bounds.resize(self.input + 1, 0);
        // Each entry first counts an input's taps, then tells where they end, and then, as they are
        // placed from the last one back, comes to where they begin.
        self.taps.iter().for_each(|tap| band.bounds[tap.index as usize] += 1);
        (0..self.input).for_each(|index| band.bounds[index + 1] += band.bounds[index]);
        for p in (0..self.output()).rev() {
            for tap in self.taps_of(p) {
                let place = &mut band.bounds[tap.index as usize];
                *place -= 1;
                band.taps[*place as usize] = Tap { index: p as u32, weight: tap.weight };
            }
        }
        Ok(band)
    }

    /// Bands of at most `most` taps for each output, which give this one when applied in turn.
    ///
    /// A long sum becomes partial sums, which the next band adds up. Neighbouring partial sums take
    /// neighbouring taps, so that a GPU reads them together.
    pub fn in_stages(self, call: Call, most: usize) -> Result<Vec<Self>, Error> {
        let parts = self.most_taps().div_ceil(most);
        if parts <= 1 {
            return Ok(vec![self]);
        }
        let sums = self.output() * parts;
        let mut partial = Self::with_room(call, self.input, sums, self.taps.len())?;
        let mut total = Self::with_room(call, sums, self.output(), sums)?;
        for p in 0..self.output() {
            for part in 0..parts {
                partial.taps.extend(self.taps_of(p).iter().skip(part).step_by(parts));
                partial.end_output();
                total.taps.push(Tap { index: (p * parts + part) as u32, weight: 1f64.as_() });
            }
            total.end_output();
        }
        Ok([partial].into_iter().chain(total.in_stages(call, most)?).collect())
    }
}

impl<W> Band<W> {
    fn with_room(call: Call, input: usize, outputs: usize, taps: usize) -> Result<Self, Error> {
        let mut bounds = call.reserve(outputs + 1)?;
        bounds.push(0);
        Ok(Self { input, bounds, taps: call.reserve(taps)? })
    }

    fn end_output(&mut self) {
        self.bounds.push(self.taps.len() as u32);
    }

    pub fn output(&self) -> usize {
        self.bounds.len() - 1
    }

    #[inline(always)]
    pub fn taps_of(&self, p: usize) -> &[Tap<W>] {
        &self.taps[self.bounds[p] as usize..self.bounds[p + 1] as usize]
    }

    /// The taps of each of these outputs.
    #[inline(always)]
    pub fn each(&self, outputs: Range<usize>) -> impl Iterator<Item = &[Tap<W>]> {
        let bounds = self.bounds[outputs.start..=outputs.end].windows(2);
        bounds.map(|bounds| &self.taps[bounds[0] as usize..bounds[1] as usize])
    }

    /// The taps of all outputs.
    pub fn tap_count(&self) -> usize {
        self.taps.len()
    }

    /// The most taps that an output has.
    pub fn most_taps(&self) -> usize {
        self.each(0..self.output()).map(<[_]>::len).max().unwrap_or(0)
    }

    /// The most inputs from an output's first tap to its last. It is 1 or more.
    pub fn widest(&self) -> usize {
        let span = |taps: &[Tap<W>]| Some((taps.last()?.index - taps[0].index) as usize + 1);
        self.each(0..self.output()).filter_map(span).fold(1, usize::max)
    }

    /// The first tap of each output, then the second of each, and so on, up to the most that any
    /// has. An output that has run out gives `None`.
    pub fn by_turns(&self) -> impl Iterator<Item = Option<&Tap<W>>> {
        let turn = |turn| self.each(0..self.output()).map(move |taps| taps.get(turn));
        (0..self.most_taps()).flat_map(turn)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.bounds[..]) + size_of_val(&self.taps[..])
    }
}

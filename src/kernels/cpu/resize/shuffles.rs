//! Brings each output of the last axis its taps with byte shuffles, a whole vector at a time.
//!
//! When an axis doubles, say, outputs 4 to 7 weigh inputs 1 to 4. One load has them all. A first
//! shuffle puts each output's left tap in its lane, and a second one the right tap.

use std::ops::Range;

use bytemuck::Pod;
use fearless_simd::{Simd, prelude::*};

use crate::{
    error::{Call, Error},
    kernels::cpu::memory::{
        overread::Overreader,
        vector::{NO_BYTE, PAIR, Pair, VECTOR, pair, shuffle},
    },
    task::{Band, Tap},
};

/// Loads two vectors, and moves at most one tap to each lane. The other lanes get zeros, so
/// whatever else was loaded reaches no output.
pub(super) struct TapShuffle {
    indices: [u8; PAIR],
    /// The first input of each vector.
    firsts: [u32; 2],
}

impl TapShuffle {
    /// Runs on the line that begins at this element.
    #[inline(always)]
    pub fn run<S: Simd, T: Pod>(&self, simd: S, values: Overreader<T>, line: isize) -> Pair<S> {
        let [low, high] = [line + self.firsts[0] as isize, line + self.firsts[1] as isize];
        let loaded = pair(simd, [values.at(low), values.at(high)]);
        shuffle(loaded, Pair::load_array(simd, self.indices))
    }
}

/// The same number of shuffles for each group of outputs that fills a pair of vectors.
pub(super) struct TapShuffles {
    pub all: Vec<TapShuffle>,
    pub per_group: usize,
    /// The outputs in a group.
    pub lanes: usize,
}

impl TapShuffles {
    /// The shuffles for elements of `width` bytes, unless a group would need more than `most`.
    pub fn new<W>(
        call: Call,
        band: &Band<W>,
        width: usize,
        most: usize,
    ) -> Result<Option<Self>, Error> {
        let (lanes, mut per_group) = (PAIR / width, 1);
        for first in (0..band.output()).step_by(lanes / 2) {
            let (mut waiting, mut count) = (Waiting::new(band, first, width), 0);
            while waiting.serve(|_, _, _| ()).is_some() {
                count += 1;
                if count > most {
                    return Ok(None);
                }
            }
            per_group = per_group.max(count);
        }
        let all = call.reserve(band.output().div_ceil(lanes) * per_group)?;
        Ok(Some(Self { all, per_group, lanes }))
    }

    /// Fills the table, and tells `weigh` the shuffle and the lane that each tap has come to.
    pub fn filled<W: Copy>(
        mut self,
        band: &Band<W>,
        mut weigh: impl FnMut(usize, usize, W),
    ) -> Self {
        let (half, width) = (self.lanes / 2, PAIR / self.lanes);
        for first in (0..band.output()).step_by(self.lanes) {
            let mut halves = [first, first + half].map(|first| Waiting::new(band, first, width));
            // A vector that has no tap left loads what was loaded last, which is in the cache.
            let mut loaded = 0;
            for _ in 0..self.per_group {
                let mut shuffle = TapShuffle { indices: [NO_BYTE; PAIR], firsts: [0; 2] };
                for (side, waiting) in halves.iter_mut().enumerate() {
                    let served = waiting.serve(|lane, from, tap| {
                        let lane = side * half + lane;
                        for byte in 0..width {
                            shuffle.indices[lane * width + byte] = (from * width + byte) as u8;
                        }
                        weigh(self.all.len(), lane, tap.weight);
                    });
                    loaded = served.unwrap_or(loaded);
                    shuffle.firsts[side] = loaded;
                }
                self.all.push(shuffle);
            }
        }
        self
    }

    /// The outputs that come before the first whole group, and the groups that hold the others.
    pub fn cover(&self, outputs: &Range<usize>) -> (Range<usize>, Range<usize>) {
        let aligned = outputs.start.next_multiple_of(self.lanes);
        (
            outputs.start..aligned.min(outputs.end),
            aligned / self.lanes..outputs.end.div_ceil(self.lanes),
        )
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.all[..])
    }
}

/// The taps that the lanes of one vector have yet to get.
struct Waiting<'a, W> {
    taps: [&'a [Tap<W>]; VECTOR],
    lanes: usize,
}

impl<'a, W> Waiting<'a, W> {
    fn new(band: &'a Band<W>, first: usize, width: usize) -> Self {
        let (mut taps, lanes) = ([&[][..]; VECTOR], VECTOR / width);
        for (taps, p) in taps[..lanes].iter_mut().zip(first..band.output()) {
            *taps = band.taps_of(p);
        }
        Self { taps, lanes }
    }

    /// Loads from the lowest input that is wanted, which it returns. Each lane whose next tap is in
    /// that vector gets it: `visit` is told the lane, the one that the tap is loaded to, and the tap.
    fn serve(&mut self, mut visit: impl FnMut(usize, usize, &Tap<W>)) -> Option<u32> {
        let waiting = &mut self.taps[..self.lanes];
        let first = waiting.iter().filter_map(|taps| taps.first()).map(|tap| tap.index).min()?;
        for (lane, taps) in waiting.iter_mut().enumerate() {
            if let [tap, rest @ ..] = *taps
                && let from = (tap.index - first) as usize
                && from < self.lanes
            {
                visit(lane, from, tap);
                *taps = rest;
            }
        }
        Some(first)
    }
}

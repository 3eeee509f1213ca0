//! The pass of a nearest resize, which copies elements of any dtype.

use std::ops::Range;

use fearless_simd::{Simd, prelude::*};

use super::{
    pass::{AxisPass, TileLines},
    reach::Reach,
    shuffles::TapShuffles,
};
use crate::{
    error::{Call, Error},
    kernels::{
        cpu::memory::{
            buffer::{LINE, Writer},
            vector::{PAIR, Pair, VECTOR, load, vectorized},
        },
        trace,
    },
    task::{Band, Sampling},
};

pub(super) struct Pick {
    /// The input that each output copies.
    sources: Vec<u32>,
    reach: Reach,
    width: usize,
    shuffles: Option<TapShuffles>,
}

impl Pick {
    pub fn new(
        call: Call,
        sampling: &Sampling,
        width: usize,
        is_last: bool,
    ) -> Result<Self, Error> {
        let band = Band::<f32>::new(call, sampling)?;
        let mut sources = call.reserve(band.output())?;
        sources.extend(band.each(0..band.output()).map(|taps| taps[0].index));
        // With more shuffles than this, each would bring fewer than four elements.
        let most = PAIR / width / 4;
        let shuffles = if is_last { TapShuffles::new(call, &band, width, most)? } else { None };
        let shuffles = shuffles.map(|shuffles| shuffles.filled(&band, |_, _, _| ()));
        Ok(Self { sources, reach: Reach::new(call, &band)?, width, shuffles })
    }

    /// Copies what the later axes hold at each source, for the line that begins at byte `line`.
    #[inline(always)]
    fn copy(&self, lines: &TileLines, line: isize, outputs: Range<usize>, out: &mut Writer) {
        let (len, step) = (lines.depth * self.width, lines.step * self.width as isize);
        let starts = self.sources[outputs].iter().map(|&source| line + source as isize * step);
        if len <= VECTOR {
            for start in starts {
                out.push_front_of(load::<u8, VECTOR>(lines.bytes, start), len);
            }
            return;
        }
        for start in starts {
            let (whole, rest) = lines.bytes[start as usize..][..len].as_chunks::<LINE>();
            out.extend(whole.len(), |i| whole[i]);
            if !rest.is_empty() {
                let at = start + (len - rest.len()) as isize;
                out.push_front_of(load::<u8, LINE>(lines.bytes, at), rest.len());
            }
        }
    }

    #[inline(always)]
    fn shuffle<S: Simd>(
        &self,
        simd: S,
        shuffles: &TapShuffles,
        lines: &TileLines,
        outputs: Range<usize>,
        out: &mut Writer,
    ) {
        let (head, groups) = shuffles.cover(&outputs);
        let (all, each) = (&shuffles.all, shuffles.per_group);
        let table = &all[groups.start * each..groups.end * each];
        for line in lines.starts() {
            let line = line * self.width as isize;
            self.copy(lines, line, head.clone(), out);
            let mut left = (outputs.end - head.end) * self.width;
            for group in table.chunks_exact(each) {
                let mut picked = Pair::splat(simd, 0);
                for shuffle in group {
                    picked |= shuffle.run(simd, lines.bytes, line, self.width);
                }
                out.push_front_of(picked.to_array(), left.min(PAIR));
                left = left.saturating_sub(PAIR);
            }
        }
    }
}

impl AxisPass for Pick {
    fn reach(&self) -> &Reach {
        &self.reach
    }

    fn run(&self, lines: &TileLines, outputs: Range<usize>, out: &mut Writer) {
        if let Some(shuffles) = &self.shuffles {
            trace("resize: picks by shuffles");
            return vectorized!(simd => out.in_registers(#[inline(always)] |out| {
                self.shuffle(simd, shuffles, lines, outputs, out)
            }));
        }
        trace("resize: picks by copies");
        vectorized!(_ => out.in_registers(#[inline(always)] |out| {
            for line in lines.starts() {
                self.copy(lines, line * self.width as isize, outputs.clone(), out);
            }
        }));
    }

    fn bytes(&self) -> usize {
        let shuffles = self.shuffles.as_ref().map_or(0, TapShuffles::bytes);
        size_of_val(&self.sources[..]) + self.reach.bytes() + shuffles
    }
}

//! The loads and the shuffle that give a pair some of its bytes.

use fearless_simd::{Simd, i8x32, prelude::*};

use crate::kernels::cpu::memory::vector::{NO_BYTE, PAIR, Pair, shuffle};

/// Loads two vectors, and takes some bytes of each. Offsets count bytes.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub from: [i32; 2],
    /// For each byte of the pair, which one of its vector it is, or `NO_BYTE`.
    pub indices: [u8; PAIR],
    /// Whether it is the last step of its pair.
    pub last: bool,
}

impl Step {
    pub const IDLE: Self = Self { from: [0; 2], indices: [NO_BYTE; PAIR], last: false };

    /// The bytes that the step takes from what it `loaded`, and zeros.
    #[inline(always)]
    pub(super) fn shuffled<S: Simd>(&self, loaded: Pair<S>) -> Pair<S> {
        shuffle(loaded, Pair::load_array(loaded.simd, self.indices))
    }

    /// `bytes`, with those that the step takes from what it `loaded`.
    #[inline(always)]
    pub(super) fn take<S: Simd>(&self, loaded: Pair<S>, bytes: Pair<S>) -> Pair<S> {
        let indices = Pair::load_array(loaded.simd, self.indices);
        let skipped = indices.bitcast::<i8x32<S>>().simd_lt(0);
        skipped.select(bytes, self.shuffled(loaded))
    }
}

/// The steps of each pair.
pub(super) fn pairs(steps: &[Step]) -> impl Iterator<Item = &[Step]> {
    steps.split_inclusive(|step| step.last)
}

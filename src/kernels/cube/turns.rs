//! Gives each unit several vectors, so that it has several loads in flight at once.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::launch::{UNITS, cubes};

/// The items of one unit. They lie a cube's width apart, so each turn's accesses are coalesced.
#[derive(CubeType)]
pub(super) struct Turns {
    first: usize,
    len: usize,
}

#[cube]
impl Turns {
    /// This unit's share of `len` items, of which there must be one.
    pub fn new(len: usize, #[comptime] turns: usize) -> Turns {
        Turns { first: CUBE_POS * comptime![turns * UNITS] + UNIT_POS as usize, len }
    }

    /// The item of a turn, or the last item if it has none, so that a load needs no branch.
    pub fn item(&self, #[comptime] turn: usize) -> usize {
        min(self.first + comptime![turn * UNITS], self.len - 1)
    }

    pub fn has(&self, #[comptime] turn: usize) -> bool {
        self.first + comptime![turn * UNITS] < self.len
    }
}

/// The cubes for `len` items.
pub(super) fn grid(x: &CubeTensor, len: usize, turns: usize) -> (CubeCount, CubeDim) {
    cubes(x, len.div_ceil(turns * UNITS), UNITS)
}

pub(super) fn knob() -> usize {
    static K: std::sync::LazyLock<usize> =
        std::sync::LazyLock::new(|| std::env::var("TURNS").map_or(1, |v| v.parse().unwrap()));
    *K
}

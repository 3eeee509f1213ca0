//! Which terms of which result a unit takes.

use cubecl::prelude::*;

use super::division::{Division, INPUT, RESULT, SPREAD};
use crate::{
    kernels::cube::support::{
        launch::{Indices, UNITS},
        walk::{Walk, WalkLaunch, walk},
    },
    layout::{Axis, Space},
};

/// A [`Division`]. Its numbers are all run-time arguments, so that one shader serves every length.
#[derive(CubeType, CubeLaunch)]
pub(super) struct Shares {
    /// Offsets in the input and in the result.
    pub results: Walk,
    /// Offsets in the input and in its gradient.
    pub terms: Walk,
    /// The bits of a unit's position that tell the sharers of a result apart: how many, and the
    /// lowest.
    pub bits: usize,
    pub lowest_bit: usize,
    cubes: usize,
    parts: usize,
    part_len: usize,
}

#[derive(CubeType)]
pub(super) struct Share {
    /// A unit past the last result repeats that one's index, and has no terms.
    pub result: usize,
    pub part: usize,
    /// Whether this is the unit that stores the result.
    pub leads: bool,
    /// Its terms are `start..end`, `step` apart.
    pub start: usize,
    pub end: usize,
    pub step: usize,
}

#[cube]
impl Shares {
    /// Whether this whole cube is one that the launch was rounded up by.
    pub fn is_idle(&self) -> bool {
        CUBE_POS >= self.cubes * self.parts
    }

    pub fn own(&self) -> Share {
        let unit = UNIT_POS as usize;
        let step = 1usize << self.bits;
        let sharer = (unit >> self.lowest_bit) & (step - 1);
        let below = unit & ((1usize << self.lowest_bit) - 1);
        let above = (unit >> (self.lowest_bit + self.bits)) << self.lowest_bit;
        let part = CUBE_POS / self.cubes;
        let result = (CUBE_POS - part * self.cubes) * (UNITS >> self.bits) + above + below;
        let live = result < self.results.len;
        Share {
            result: min(result, self.results.len - 1),
            part,
            leads: live && sharer == 0,
            start: part * self.part_len + sharer,
            end: select(live, min((part + 1) * self.part_len, self.terms.len), 0usize),
            step,
        }
    }
}

pub(super) fn shares(division: &Division, indices: Indices) -> SharesLaunch {
    let bits = division.sharers.ilog2() as usize;
    SharesLaunch::new(
        walk_of(&division.results, RESULT, indices),
        walk_of(&division.terms, SPREAD, indices),
        bits,
        if division.adjacent { 0 } else { UNITS.ilog2() as usize - bits },
        division.cubes(),
        division.parts,
        division.part_len(),
    )
}

/// The walk of the input and one other operand through this space.
pub(super) fn walk_of(space: &Space<3>, operand: usize, indices: Indices) -> WalkLaunch {
    let axis = |axis: &Axis<3>| Axis {
        len: axis.len,
        strides: [axis.strides[INPUT], axis.strides[operand]],
    };
    walk(&Space { offsets: [0; 2], axes: space.axes.iter().map(axis).collect() }, indices)
}

//! How a unit finds its place in an index space.

use cubecl::{prelude::*, std::FastDivmod};

use super::launch::Indices;
use crate::layout::Space;

/// The lengths of a space's axes, the fastest first. The slowest needs no division, and is left out.
#[derive(CubeType, CubeLaunch)]
pub(crate) struct Lens {
    divisors: Sequence<FastDivmod<usize>>,
}

#[cube]
impl Lens {
    /// The index along each axis, the fastest first.
    pub fn split(&self, flat: usize) -> Sequence<usize> {
        let mut indices = Sequence::new();
        let mut rest = flat;
        #[unroll]
        for axis in 0..comptime![self.divisors.len()] {
            let (quotient, remainder) = self.divisors.index(axis).div_mod(rest);
            indices.push(remainder);
            rest = quotient;
        }
        indices.push(rest);
        indices
    }
}

/// The [`Lens`] of axes that are listed from the slowest.
pub(crate) fn lens(lens: impl DoubleEndedIterator<Item = usize> + ExactSizeIterator) -> LensLaunch {
    LensLaunch::new(lens.skip(1).rev().collect())
}

/// An index space with an offset in the input and one in the output.
#[derive(CubeType, CubeLaunch)]
pub(crate) struct Walk {
    lens: Lens,
    from_strides: Sequence<usize>,
    to_strides: Sequence<usize>,
    from: usize,
    pub len: usize,
}

#[cube]
impl Walk {
    /// The offsets of `index` in the input and in the output.
    pub fn offsets(&self, index: usize) -> (usize, usize) {
        let indices = self.lens.split(index);
        let mut from = self.from;
        let mut to = 0usize;
        #[unroll]
        for axis in 0..comptime![self.from_strides.len()] {
            from += indices[axis] * self.from_strides[axis];
            to += indices[axis] * self.to_strides[axis];
        }
        (from, to)
    }
}

pub(crate) fn walk(space: &Space<2>, indices: Indices) -> WalkLaunch {
    let strides = |operand: usize| {
        space.axes.iter().rev().map(|axis| indices.wrap(axis.strides[operand])).collect()
    };
    let lens = lens(space.axes.iter().map(|axis| axis.len));
    WalkLaunch::new(lens, strides(0), strides(1), indices.wrap(space.offsets[0]), space.len())
}

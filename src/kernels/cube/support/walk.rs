//! An index space with an offset in the input and one in the output.

use cubecl::{prelude::*, std::FastDivmod};

use super::launch::Indices;
use crate::layout::Space;

#[derive(CubeType, CubeLaunch)]
pub(crate) struct Walk {
    lens: Sequence<FastDivmod<usize>>,
    from_strides: Sequence<usize>,
    to_strides: Sequence<usize>,
    from: usize,
    pub len: usize,
}

#[cube]
impl Walk {
    /// The offsets of `index` in the input and in the output.
    pub fn offsets(&self, index: usize) -> (usize, usize) {
        let rank = comptime![self.lens.len()];
        let mut rest = index;
        let mut from = self.from;
        let mut to = 0usize;
        #[unroll]
        for i in 0..rank {
            let axis = comptime![rank - 1 - i];
            let p = take_index(&mut rest, self.lens.index(axis), comptime![axis == 0]);
            from += p * self.from_strides[axis];
            to += p * self.to_strides[axis];
        }
        (from, to)
    }
}

/// Takes the fastest axis's index off `rest`. The `slowest` is all that is left, and needs no division.
#[cube]
pub(crate) fn take_index(
    rest: &mut usize,
    len: &FastDivmod<usize>,
    #[comptime] slowest: bool,
) -> usize {
    let mut index = *rest;
    if comptime![!slowest] {
        let (quotient, remainder) = len.div_mod(index);
        *rest = quotient;
        index = remainder;
    }
    index
}

pub(crate) fn walk(space: &Space<2>, indices: Indices) -> WalkLaunch {
    let strides = |operand: usize| {
        space.axes.iter().map(|axis| indices.wrap(axis.strides[operand])).collect()
    };
    let lens = space.axes.iter().map(|axis| axis.len).collect();
    WalkLaunch::new(lens, strides(0), strides(1), indices.wrap(space.offsets[0]), space.len())
}

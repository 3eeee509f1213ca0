//! An index space with an offset in the input and one in the output.

use cubecl::{prelude::*, std::FastDivmod};

use super::launch::Indices;
use crate::kernels::strided::Strided;

#[derive(CubeType, CubeLaunch)]
pub(super) struct Walk {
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
            let p = take_digit(&mut rest, self.lens.index(axis), comptime![axis == 0]);
            from += p * self.from_strides[axis];
            to += p * self.to_strides[axis];
        }
        (from, to)
    }
}

/// Takes the fastest digit off `rest`. The `slowest` is all that is left, and needs no division.
#[cube]
pub(super) fn take_digit(
    rest: &mut usize,
    len: &FastDivmod<usize>,
    #[comptime] slowest: bool,
) -> usize {
    let mut digit = *rest;
    if comptime![!slowest] {
        let (quotient, remainder) = len.div_mod(digit);
        *rest = quotient;
        digit = remainder;
    }
    digit
}

/// The same space counted in vectors of `lanes` steps along its last axis, if all are aligned.
pub(super) fn in_vectors(mut space: Strided<2>, lanes: usize) -> Option<Strided<2>> {
    let (row, outer) = space.axes.split_last_mut()?;
    row.len.is_multiple_of(lanes).then(|| row.len /= lanes)?;
    for value in outer.iter_mut().flat_map(|axis| &mut axis.strides).chain(&mut space.offsets) {
        (*value % lanes as isize == 0).then(|| *value /= lanes as isize)?;
    }
    Some(space)
}

pub(super) fn walk(space: &Strided<2>, indices: Indices) -> WalkLaunch {
    let strides = |operand: usize| {
        space.axes.iter().map(|axis| indices.wrap(axis.strides[operand])).collect()
    };
    let lens = space.axes.iter().map(|axis| axis.len).collect();
    WalkLaunch::new(lens, strides(0), strides(1), indices.wrap(space.offsets[0]), space.len())
}

//! A gather that is too small to compile, and whose rows are too short to walk.

use bytemuck::Pod;
use num_traits::AsPrimitive;
use smallvec::SmallVec;

use super::spot::{Spot, element};
use crate::{
    kernels::{
        cpu::memory::{buffer::Writer, dtype::with_type},
        trace,
    },
    layout::MappedAxis,
};

/// A longer row is faster to copy segment by segment.
pub(super) const LONGEST_ROW: usize = 32;

/// Lists where each index of each axis leads, and then appends every combination of those.
pub(super) fn write(
    input: &[u8],
    width: usize,
    axes: &[MappedAxis],
    ends: &[i64],
    offset: isize,
    out: &mut Writer,
) {
    trace("gather: listed");
    let mut spots = SmallVec::<[Spot; 64]>::new();
    for axis in axes {
        Spot::At(0).for_each(std::slice::from_ref(axis), 0..axis.len(), ends, &mut |spot| {
            spots.push(spot)
        });
    }
    with_type!(width, width, T => combine::<T>(input, axes, &spots, Spot::At(offset), out));
}

/// There are two axes or more, and `spots` has those of each in turn.
fn combine<T: Pod>(input: &[u8], axes: &[MappedAxis], spots: &[Spot], from: Spot, out: &mut Writer)
where
    u64: AsPrimitive<T>,
{
    let (own, inner) = spots.split_at(axes[0].len());
    for from in own.iter().map(|&spot| from.then(spot)) {
        if axes.len() > 2 {
            combine::<T>(input, &axes[1..], inner, from, out);
            continue;
        }
        out.extend(inner.len(), |i| match from.then(inner[i]) {
            Spot::At(offset) => element::<T>(input, offset),
            Spot::Fill(bits) => bits.as_(),
        });
    }
}

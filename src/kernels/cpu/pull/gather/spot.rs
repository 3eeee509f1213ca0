//! Follows a source's axes to where an output comes from.

use std::ops::Range;

use bytemuck::{Pod, pod_read_unaligned};

use crate::{layout::MappedAxis, task::Origin};

/// What the axes so far lead to: an offset in the input, or a constant's bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Spot {
    At(isize),
    Fill(u64),
}

impl Spot {
    /// Follows one more axis. Returns the new spot, and how far it moves with each next output.
    /// Of two constants the later axis's wins, as NumPy pads the axes in order.
    #[inline(always)]
    pub fn follow(self, axis: &MappedAxis, origin: Origin) -> (Self, isize) {
        match (self, origin) {
            (_, Origin::Fill(bits)) | (Self::Fill(bits), _) => (Self::Fill(bits), 0),
            (Self::At(offset), Origin::Read { index, step }) => {
                (Self::At(offset + index as isize * axis.stride), step * axis.stride)
            }
        }
    }

    #[inline(always)]
    pub fn moved(self, by: isize) -> Self {
        match self {
            Self::At(offset) => Self::At(offset + by),
            fill => fill,
        }
    }

    /// Follows one more axis, which alone would lead to `inner`.
    #[inline(always)]
    pub fn then(self, inner: Self) -> Self {
        match inner {
            Self::At(by) => self.moved(by),
            fill => fill,
        }
    }

    pub fn offset(self) -> Option<isize> {
        if let Self::At(offset) = self { Some(offset) } else { None }
    }

    /// Calls `visit` with the spot of each output of `axes`, for the first axis's outputs in `range`.
    pub fn for_each(
        self,
        axes: &[MappedAxis],
        range: Range<usize>,
        ends: &[i64],
        visit: &mut impl FnMut(Self),
    ) {
        let Some((axis, inner)) = axes.split_first() else {
            return visit(self);
        };
        for segment in axis.map.segments(range, ends) {
            let (first, step) = self.follow(axis, segment.origin);
            for spot in (0..segment.len).map(|i| first.moved(i as isize * step)) {
                match inner.first() {
                    None => visit(spot),
                    Some(next) => spot.for_each(inner, 0..next.len(), ends, visit),
                }
            }
        }
    }
}

/// The constants that these axes may give.
pub(super) fn constants(axes: &[MappedAxis]) -> impl Iterator<Item = u64> {
    axes.iter().filter_map(|axis| axis.map.constants()).flatten()
}

#[inline(always)]
pub(super) fn element<T: Pod>(input: &[u8], offset: isize) -> T {
    pod_read_unaligned(&input[offset as usize * size_of::<T>()..][..size_of::<T>()])
}

//! Follows a source's axes to where an output comes from.

use std::ops::Range;

use bytemuck::{Pod, pod_read_unaligned};

use crate::{kernels::cpu::memory::dtype::repeated, layout::MappedAxis, task::Origin};

/// Where the axes that have been followed so far lead.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Address {
    /// To this offset in the input, in elements.
    Input(isize),
    /// Into the padding, to a constant with these bits.
    Constant(u64),
}

impl Address {
    /// Follows one more axis. Returns the new address, and how far it moves with each next output.
    /// Of two constants the later axis's wins, as NumPy pads the axes in order.
    #[inline(always)]
    pub fn follow(self, axis: &MappedAxis, origin: Origin) -> (Self, isize) {
        match (self, origin) {
            (_, Origin::Fill(bits)) | (Self::Constant(bits), _) => (Self::Constant(bits), 0),
            (Self::Input(offset), Origin::Read { index, step }) => {
                (Self::Input(offset + index as isize * axis.stride), step * axis.stride)
            }
        }
    }

    #[inline(always)]
    pub fn moved(self, by: isize) -> Self {
        match self {
            Self::Input(offset) => Self::Input(offset + by),
            constant => constant,
        }
    }

    pub fn offset(self) -> Option<isize> {
        if let Self::Input(offset) = self { Some(offset) } else { None }
    }

    /// Calls `visit` with the address of each output of `axes`, for the first axis's outputs in `range`.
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
            for address in (0..segment.len).map(|i| first.moved(i as isize * step)) {
                match inner.first() {
                    None => visit(address),
                    Some(next) => address.for_each(inner, 0..next.len(), ends, visit),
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

/// A word that repeats the element.
#[inline(always)]
pub(super) fn repeated_element<T: Pod + Into<i64>>(input: &[u8], offset: isize) -> u64 {
    let bits = element::<T>(input, offset).into() as u64 & (u64::MAX >> (64 - 8 * size_of::<T>()));
    repeated(bits, size_of::<T>())
}

//! An index space that several operands step through, with its axes merged.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::merge::{self, Merge};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Axis<const N: usize> {
    pub len: usize,
    pub strides: [isize; N],
}

/// Where `N` operands start, and how each moves along each axis. There is always an axis.
#[derive(Clone, Debug)]
pub(crate) struct Space<const N: usize> {
    pub offsets: [isize; N],
    pub axes: SmallVec<[Axis<N>; 8]>,
}

impl<const N: usize> Merge for Axis<N> {
    fn is_unit(&self) -> bool {
        self.len == 1
    }

    fn absorb(&mut self, inner: &Self) -> bool {
        let joins = self.strides == inner.strides.map(|stride| stride * inner.len as isize);
        if joins {
            *self = Self { len: self.len * inner.len, strides: inner.strides };
        }
        joins
    }
}

impl<const N: usize> Space<N> {
    /// Drops the axes of length 1, and joins neighbours that every operand walks as one.
    pub fn new(offsets: [isize; N], unmerged: impl IntoIterator<Item = Axis<N>>) -> Self {
        let mut axes = SmallVec::<[Axis<N>; 8]>::new();
        unmerged.into_iter().for_each(|axis| merge::push(&mut axes, axis));
        if axes.is_empty() {
            axes.push(Axis { len: 1, strides: [1; N] });
        }
        Self { offsets, axes }
    }

    /// The space of these axes, ordered and turned so that the first operand's offsets rise.
    pub fn in_memory_order(mut offsets: [isize; N], axes: impl Iterator<Item = Axis<N>>) -> Self {
        let mut axes: SmallVec<[Axis<N>; 8]> = axes.collect();
        for axis in axes.iter_mut().filter(|axis| axis.strides[0] < 0) {
            for (offset, stride) in offsets.iter_mut().zip(&mut axis.strides) {
                *offset += (axis.len as isize - 1) * *stride;
                *stride = -*stride;
            }
        }
        axes.sort_by_key(|axis| Reverse(axis.strides[0]));
        Self::new(offsets, axes)
    }

    /// The same space counted in groups of `factor` steps along its last axis, if all are aligned.
    #[cfg(feature = "cube")]
    pub fn grouped(mut self, factor: usize) -> Option<Self> {
        let (row, outer) = self.axes.split_last_mut()?;
        row.len.is_multiple_of(factor).then(|| row.len /= factor)?;
        let strides = outer.iter_mut().flat_map(|axis| &mut axis.strides);
        merge::regroup(strides.chain(&mut self.offsets), factor)?;
        Some(self)
    }

    /// The axes of `shape`, with each operand's strides.
    pub fn axes<'a>(
        shape: &'a [usize],
        strides: [&'a [isize]; N],
    ) -> impl Iterator<Item = Axis<N>> + 'a {
        shape
            .iter()
            .enumerate()
            .map(move |(axis, &len)| Axis { len, strides: strides.map(|strides| strides[axis]) })
    }

    pub fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    /// The innermost axis.
    pub fn row(&self) -> Axis<N> {
        self.axes[self.axes.len() - 1]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::strides::contiguous;

    fn merged(shape: &[usize], strides: [&[isize]; 2]) -> Vec<(usize, [isize; 2])> {
        let space = Space::new([0; 2], Space::axes(shape, strides));
        space.axes.iter().map(|axis| (axis.len, axis.strides)).collect()
    }

    #[test]
    fn axes_merge_only_where_every_operand_agrees() {
        let whole = contiguous(&[2, 3, 4]);
        assert_eq!(merged(&[2, 3, 4], [&whole, &whole]), [(24, [1, 1])]);
        assert_eq!(merged(&[2, 3, 4], [&whole, &[20, 4, 1]]), [(2, [12, 20]), (12, [1, 1])]);
    }

    #[test]
    fn flipped_broadcast_and_unit_axes_merge() {
        assert_eq!(merged(&[2, 1, 4], [&[-4, 99, -1], &[0, 7, 0]]), [(8, [-1, 0])]);
    }
}

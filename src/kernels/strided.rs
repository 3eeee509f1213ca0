//! An index space that several operands step through, with its axes merged.

use smallvec::{SmallVec, smallvec};

use super::AxisMap;

pub(super) type Strides = SmallVec<[isize; 8]>;

/// The row-major strides of a shape.
pub(super) fn contiguous(shape: &[usize]) -> Strides {
    let mut strides: Strides = smallvec![1; shape.len()];
    let mut size = 1;
    for (stride, &len) in strides.iter_mut().zip(shape).rev() {
        (*stride, size) = (size, size * len.max(1) as isize);
    }
    strides
}

/// Narrows a view to the slices in `maps`. Returns how far its first element moves.
pub(super) fn slice(strides: &mut [isize], maps: &[AxisMap]) -> isize {
    let mut offset = 0;
    for (stride, map) in strides.iter_mut().zip(maps) {
        let (start, step) = map.window();
        offset += start as isize * *stride;
        *stride *= step;
    }
    offset
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Axis<const N: usize> {
    pub len: usize,
    pub strides: [isize; N],
}

/// Where `N` operands start, and how each moves along each axis. There is always an axis.
#[derive(Clone, Debug)]
pub(super) struct Strided<const N: usize> {
    pub offsets: [isize; N],
    pub axes: SmallVec<[Axis<N>; 8]>,
}

impl<const N: usize> Strided<N> {
    /// Drops the axes of length 1, and joins neighbours that every operand walks as one.
    pub fn new(offsets: [isize; N], unmerged: impl IntoIterator<Item = Axis<N>>) -> Self {
        let mut axes = SmallVec::<[Axis<N>; 8]>::new();
        for axis in unmerged.into_iter().filter(|axis| axis.len != 1) {
            match axes.last_mut() {
                Some(outer) if outer.strides == axis.strides.map(|s| s * axis.len as isize) => {
                    outer.len *= axis.len;
                    outer.strides = axis.strides;
                }
                _ => axes.push(axis),
            }
        }
        if axes.is_empty() {
            axes.push(Axis { len: 1, strides: [1; N] });
        }
        Self { offsets, axes }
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

    fn merged(shape: &[usize], strides: [&[isize]; 2]) -> Vec<(usize, [isize; 2])> {
        let space = Strided::new([0; 2], Strided::axes(shape, strides));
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

//! Checks and lists the axes of a transposition. Strides count bytes: the input's, then the output's.

use std::ops::Range;

use smallvec::SmallVec;

use crate::layout::{Axis, Space, strides};

pub(super) type Axes = SmallVec<[Axis<2>; 8]>;

/// The offsets of some rows.
pub(super) type Offsets = SmallVec<[isize; 512]>;

/// The bytes of the output that these axes make. Panics unless they reach each of them once, and
/// read within `input`.
pub(super) fn check(input: &[u8], offset: isize, width: usize, axes: &[&[Axis<2>]]) -> usize {
    let mut axes: Axes = axes.iter().copied().flatten().copied().collect();
    let reads = strides::span(axes.iter().map(|axis| (axis.len, axis.strides[0])));
    assert!(offset + reads.start >= 0);
    assert!((offset + reads.end - 1) as usize + width <= input.len());
    axes.sort_unstable_by_key(|axis| axis.strides[1]);
    dense(&axes, 1, width)
}

/// Lists the offsets, on this side, of all indices of `axes`, of which the first is the fastest.
pub(super) fn list_offsets(
    axes: impl Iterator<Item = Axis<2>>,
    side: usize,
    offsets: &mut Offsets,
) {
    offsets.push(0);
    for axis in axes {
        let inner = offsets.len();
        offsets.resize(inner * axis.len, 0);
        let offsets = &mut offsets[..];
        (inner..offsets.len()).for_each(|i| offsets[i] = offsets[i - inner] + axis.strides[side]);
    }
}

/// The bytes that `axes` cover on this side. Panics if they leave a gap or overlap.
pub(super) fn dense(axes: &[Axis<2>], side: usize, width: usize) -> usize {
    axes.iter().fold(width, |bytes, axis| {
        assert!(axis.len > 0 && axis.strides[side] == bytes as isize, "the axes are not dense");
        bytes * axis.len
    })
}

/// The offsets of the elements in `range`.
pub(super) fn points<const N: usize>(
    space: &Space<N>,
    range: Range<usize>,
) -> impl Iterator<Item = [isize; N]> {
    let step = space.row().strides;
    space.rows(range).flat_map(move |(start, count)| {
        (0..count as isize).map(move |i| std::array::from_fn(|n| start[n] + i * step[n]))
    })
}

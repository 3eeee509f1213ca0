//! The strides of one tensor. They count elements, and may be zero or negative.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::task::AxisMap;

/// Axes, or their lengths.
pub(crate) type Axes = SmallVec<[usize; 8]>;
pub(crate) type Strides = SmallVec<[isize; 8]>;

/// The row-major strides of a shape.
pub(crate) fn contiguous(shape: &[usize]) -> Strides {
    let mut strides: Strides = smallvec![1; shape.len()];
    let mut size = 1;
    for (stride, &len) in strides.iter_mut().zip(shape).rev() {
        (*stride, size) = (size, size * len.max(1) as isize);
    }
    strides
}

/// Narrows a view to the slices in `maps`. Returns how far its first element moves.
pub(crate) fn slice(strides: &mut [isize], maps: &[AxisMap]) -> isize {
    let mut offset = 0;
    for (stride, map) in strides.iter_mut().zip(maps) {
        let (start, step) = map.window();
        offset += start as isize * *stride;
        *stride *= step;
    }
    offset
}

/// The offsets that these axes, none of them empty, reach from offset 0.
#[inline]
pub(crate) fn span(axes: impl IntoIterator<Item = (usize, isize)>) -> Range<isize> {
    axes.into_iter().fold(0..1, |span, (len, stride)| {
        let reach = (len as isize - 1) * stride;
        span.start + reach.min(0)..span.end + reach.max(0)
    })
}

/// The axes, from the slowest in memory to the fastest.
#[cfg(any(feature = "cube", feature = "ndarray"))]
pub(crate) fn memory_order(strides: &[isize]) -> Axes {
    let mut order: Axes = (0..strides.len()).collect();
    order.sort_by_key(|&axis| std::cmp::Reverse(strides[axis].unsigned_abs()));
    order
}

/// The permutation that undoes `order`.
pub(crate) fn inverse(order: &[usize]) -> Axes {
    let mut back = SmallVec::from_slice(order);
    order.iter().enumerate().for_each(|(place, &axis)| back[axis] = place);
    back
}

//! Adds one strided box of elements to another.

use std::ops::Range;

use crate::layout::{Axis, Space};

/// A row with fewer elements gives way to a longer axis, even if that is strided.
const SHORT_ROW: usize = 8;

/// Makes the longest axis that moves through the target the innermost, unless the row is long.
pub(super) fn lengthen_row(space: &mut Space<2>) {
    let moving = space.axes.iter().enumerate().filter(|(_, axis)| axis.strides[0] != 0);
    let longest = moving.max_by_key(|(_, axis)| axis.len).map(|(index, _)| index);
    if let Some(index) = longest.filter(|_| space.row().len < SHORT_ROW) {
        space.axes[index..].rotate_left(1);
    }
}

/// `target += source`, over the elements in `range` of a space whose operands are those two.
/// `target` begins at offset `start`.
#[inline(always)]
pub(super) fn accumulate<T: Copy>(
    (target, start): (&mut [T], isize),
    source: &[T],
    space: &Space<2>,
    range: Range<usize>,
    add: impl Fn(T, T) -> T,
) {
    let Axis { strides, .. } = space.row();
    for ([to, from], len) in space.rows(range) {
        let (mut to, mut from) = ((to - start) as usize, from as usize);
        if strides == [1, 1] {
            for (sum, &term) in target[to..][..len].iter_mut().zip(&source[from..][..len]) {
                *sum = add(*sum, term);
            }
            continue;
        }
        for _ in 0..len {
            target[to] = add(target[to], source[from]);
            (to, from) = (to.wrapping_add_signed(strides[0]), from.wrapping_add_signed(strides[1]));
        }
    }
}

//! Adds one strided box of elements to another.

use std::ops::Range;

use crate::layout::{Axis, Space};

/// A row with fewer elements gives way to a longer axis, even if that is strided.
const SHORT_ROW: usize = 8;
/// The elements that are added at once. The compiler's own choice would leave short rows to scalars.
const VECTOR: usize = 4;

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
    for ([to, from], mut len) in space.rows(range) {
        let (mut to, mut from) = ((to - start) as usize, from as usize);
        if strides == [1, 1] {
            let (sums, terms) = (
                target[to..][..len].as_chunks_mut::<VECTOR>().0,
                source[from..][..len].as_chunks::<VECTOR>().0,
            );
            for (sums, terms) in sums.iter_mut().zip(terms) {
                *sums = std::array::from_fn(|i| add(sums[i], terms[i]));
            }
            let done = len - len % VECTOR;
            (to, from, len) = (to + done, from + done, len - done);
        }
        for _ in 0..len {
            target[to] = add(target[to], source[from]);
            (to, from) = (to.wrapping_add_signed(strides[0]), from.wrapping_add_signed(strides[1]));
        }
    }
}

//! Adds one strided box of elements to another.

use std::ops::{Add, Range};

use crate::layout::{Axis, Space};

/// A row with fewer elements gives way to a longer axis, even if that is strided.
const SHORT_ROW: usize = 64;
/// The elements that are added at once. The compiler's own choice would leave short rows to scalars.
const VECTOR: usize = 4;

/// `target += source` over a whole space, whose rows may be short. Then its longest axis makes the
/// inner loop, for one piece of a row after another. Each element takes its terms in order.
#[inline(always)]
pub(super) fn add_box<T: Copy + Add<Output = T>>(
    target: &mut [T],
    source: &[T],
    mut space: Space<2>,
) {
    let row = space.row();
    let len = if row.strides == [1, 1] { row.len } else { 1 };
    let others = &space.axes[..space.axes.len() - usize::from(row.strides == [1, 1])];
    let moving = others.iter().enumerate().filter(|(_, axis)| axis.strides[0] != 0);
    let longest = moving.max_by_key(|(_, axis)| axis.len).map(|(index, _)| index);
    let Some(index) = longest.filter(|_| len < SHORT_ROW) else {
        return accumulate((target, 0), source, &space, 0..space.len(), |a, b| a + b);
    };
    space.axes.truncate(others.len());
    space.axes[index..].rotate_left(1);
    let along = space.row();
    for (starts, _) in space.rows(0..space.len()) {
        let mut done = 0;
        macro_rules! pieces {
            ($($piece:literal)*) => {$(
                while len - done >= $piece {
                    add_column::<T, $piece>(target, source, starts.map(|at| at as usize + done), along);
                    done += $piece;
                }
            )*};
        }
        pieces!(16 8 4 2 1);
    }
}

/// Adds `N` elements side by side at each step along an axis.
#[inline(always)]
fn add_column<T: Copy + Add<Output = T>, const N: usize>(
    target: &mut [T],
    source: &[T],
    [mut to, mut from]: [usize; 2],
    Axis { len, strides }: Axis<2>,
) {
    for _ in 0..len {
        let sums: &mut [T; N] = target[to..].first_chunk_mut().expect("it is in the box");
        let terms: &[T; N] = source[from..].first_chunk().expect("it is in the box");
        let mut added = *sums;
        for i in 0..N {
            added[i] = added[i] + terms[i];
        }
        *sums = added;
        (to, from) = (to.wrapping_add_signed(strides[0]), from.wrapping_add_signed(strides[1]));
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

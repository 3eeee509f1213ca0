//! Finds a window's maximum, minimum or median. All units of a cube call these together.
//!
//! Values are compared as unsigned keys: a shader may assume that there is no NaN, and may take a
//! subnormal for zero.

use cubecl::prelude::*;

use super::lines::{LINE_UNITS, Lines, NumberFormat, load};
use crate::{
    kernels::cube::support::workgroup::{Combine, Spill, reduce},
    task::Statistic,
};

/// The longest window of a median. Each side walks it up to 81 times, for 22,000 turns in all.
pub(super) const LONGEST_MEDIAN: usize = 1 << 14;

/// An element of a window. Of two with one key, the earlier comes first.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub(super) struct Keyed<K: Int> {
    pub key: K,
    pub index: usize,
}

/// A key that puts the maximum or the minimum first, and a NaN before that. For a median, keys rise
/// with the values, and a NaN is last. Both zeros have one key.
#[cube]
pub(super) fn key<A: Numeric, K: Int>(
    value: A,
    format: &NumberFormat,
    #[comptime] statistic: Statistic,
) -> K {
    let top = format.top_bit.get::<K>();
    let zero = K::from_int(0);
    let last = top + (top - K::from_int(1));
    let mut key = K::reinterpret(value);
    if comptime![!format.integer] {
        let negative = key >= top;
        let magnitude = select(negative, key - top, key);
        let nan = if comptime![statistic == Statistic::Minimum] { zero } else { last };
        let number = select(negative, top - magnitude, top + magnitude);
        key = select(magnitude > format.infinity.get::<K>(), nan, number);
    }
    if comptime![statistic == Statistic::Maximum] {
        key = last - key;
    }
    key
}

#[cube]
fn precedes<K: Int>(key: K, index: usize, other: Keyed<K>) -> bool {
    key < other.key || (key == other.key && index < other.index)
}

/// The first element in the statistic's order, of those that do not precede `from`.
#[cube]
fn first_from<E: Numeric, A: Numeric, K: Int>(
    x: &[E],
    spill: &mut Spill<K>,
    lines: &Lines,
    format: &NumberFormat,
    from: Keyed<K>,
    #[comptime] side: usize,
    #[comptime] statistic: Statistic,
) -> Keyed<K> {
    let len = lines.windows[side];
    let top = format.top_bit.get::<K>();
    let mut best = top + (top - K::from_int(1));
    let mut place = len;
    for i in range_stepped(UNIT_POS as usize, len, LINE_UNITS) {
        let key = key::<A, K>(load::<E, A>(x, lines.window(i, side), format), format, statistic);
        let wins = !precedes::<K>(key, i, from) && (key < best || place == len);
        best = select(wins, key, best);
        place = select(wins, i, place);
    }
    let key = least::<K>(best, spill);
    let index = least::<K>(K::cast_from(select(best == key, place, len)), spill);
    Keyed::<K> { key, index: usize::cast_from(index) }
}

#[cube]
fn least<K: Int>(value: K, spill: &mut Spill<K>) -> K {
    reduce::<K>(value, spill, Combine::Minimum, LINE_UNITS)
}

/// The first maximum or minimum, or the first NaN.
#[cube]
pub(super) fn extreme<E: Numeric, A: Numeric, K: Int>(
    x: &[E],
    spill: &mut Spill<K>,
    lines: &Lines,
    format: &NumberFormat,
    #[comptime] side: usize,
    #[comptime] statistic: Statistic,
) -> Keyed<K> {
    let start = Keyed::<K> { key: K::from_int(0), index: 0usize };
    first_from::<E, A, K>(x, spill, lines, format, start, side, statistic)
}

/// How many elements precede `other` in the statistic's order.
#[cube]
pub(super) fn count_before<E: Numeric, A: Numeric, K: Int>(
    x: &[E],
    spill: &mut Spill<K>,
    lines: &Lines,
    format: &NumberFormat,
    other: Keyed<K>,
    #[comptime] side: usize,
    #[comptime] statistic: Statistic,
) -> usize {
    let mut count = K::from_int(0);
    for i in range_stepped(UNIT_POS as usize, lines.windows[side], LINE_UNITS) {
        let key = key::<A, K>(load::<E, A>(x, lines.window(i, side), format), format, statistic);
        count += K::cast_from(precedes::<K>(key, i, other));
    }
    usize::cast_from(reduce::<K>(count, spill, Combine::Sum, LINE_UNITS))
}

/// The indices of the middle two elements of a stable sort, or of the middle one twice.
///
/// The lower is the last that has no more than half of the others before it. Its key and then its
/// index are found bit by bit, which takes no memory.
#[cube]
pub(super) fn middles<E: Numeric, A: Numeric, K: Int>(
    x: &[E],
    spill: &mut Spill<K>,
    lines: &Lines,
    format: &NumberFormat,
    #[comptime] side: usize,
) -> (usize, usize) {
    let median = comptime![Statistic::Median];
    let len = lines.windows[side];
    let mut key = K::from_int(0);
    let mut index = 0usize;
    let mut key_bit = format.top_bit.get::<K>();
    let mut index_bit = 1usize;
    while 2 * index_bit < len {
        index_bit *= 2;
    }
    while index_bit > 0 {
        let index_step = select(key_bit == K::from_int(0), index_bit, 0);
        let tried = Keyed::<K> { key: key + key_bit, index: index + index_step };
        let before = count_before::<E, A, K>(x, spill, lines, format, tried, side, median);
        key = select(2 * before < len, tried.key, key);
        index = select(2 * before < len, tried.index, index);
        key_bit /= K::from_int(2);
        index_bit = select(index_step > 0, index_bit / 2, index_bit);
    }
    let from = Keyed::<K> { key, index: index + 1 - len % 2 };
    (index, first_from::<E, A, K>(x, spill, lines, format, from, side, median).index)
}

//! Loads and stores tiles, two at a time: one in each vector of `K` pairs.
//!
//! A tile is `K` planes by one vector of pixels. In the planar buffer it is a vector from each plane.
//! In the packed buffer it is as many vectors, loaded in pieces where its pixels have gaps between
//! them.
//!
//! Two tiles that lie side by side in their planes are *wide*, and one access moves a pair there.

use fearless_simd::{Simd, prelude::*};

use crate::kernels::cpu::memory::{
    offsets::{Loads, Offsets, StoreOnly, Stores},
    prefetch::prefetch,
    vector::{PAIR, Pair, VECTOR, pair, vectors},
};

pub(super) const WITHIN: &str = "a tile lies within its buffer";

/// Whether rows of this many bytes take wide tiles. They do unless those would overlap much more at
/// the end of a row.
pub(super) fn is_wide(row: usize) -> bool {
    row >= PAIR && 4 * row.next_multiple_of(PAIR) <= 5 * row.next_multiple_of(VECTOR)
}

/// Where pieces of `each` begin that cover `0..len`. The last overlaps the one before it, so that
/// nothing is left over.
#[inline(always)]
pub(super) fn starts(len: usize, each: usize) -> impl Iterator<Item = usize> {
    let last = len.checked_sub(each).expect("there is one whole piece");
    (0..len.div_ceil(each)).map(move |index| last.min(index * each))
}

/// How many times over those pieces cover `len`. It is infinite if one piece does not fit.
pub(super) fn overlap(len: usize, each: usize) -> f32 {
    if len < each { f32::INFINITY } else { len.next_multiple_of(each) as f32 / len as f32 }
}

/// Loads a vector at each offset, from each of the two places. It asks for what lies `ahead` of the
/// first, unless that is 0.
#[inline(always)]
pub(super) fn load_planes<S: Simd, const K: usize, const WIDE: bool>(
    simd: S,
    input: &[u8],
    planes: &Offsets<[isize; K]>,
    at: [isize; 2],
    ahead: isize,
) -> [Pair<S>; K] {
    if WIDE {
        let both = planes.loads::<PAIR>(input, at[0]).expect(WITHIN);
        prefetch_each(K, ahead, |i| both.address(i));
        let mut pairs = [Pair::splat(simd, 0); K];
        for (i, pair) in pairs.iter_mut().enumerate() {
            *pair = Pair::load_array(simd, both.load(i));
        }
        return pairs;
    }
    let first = planes.loads::<VECTOR>(input, at[0]).expect(WITHIN);
    prefetch_each(K, ahead, |i| first.address(i));
    load_pieces(simd, [first, planes.loads(input, at[1]).expect(WITHIN)])
}

/// The opposite of [`load_planes`].
#[inline(always)]
pub(super) fn store_planes<S: Simd, const K: usize, const WIDE: bool>(
    pairs: [Pair<S>; K],
    output: StoreOnly,
    planes: &Offsets<[isize; K]>,
    at: [isize; 2],
    ahead: isize,
) {
    if WIDE {
        let both = planes.stores::<PAIR>(output, at[0]).expect(WITHIN);
        prefetch_each(K, ahead, |i| both.address(i));
        for (i, pair) in pairs.iter().enumerate() {
            both.store(i, pair.to_array());
        }
        return;
    }
    let first = planes.stores::<VECTOR>(output, at[0]).expect(WITHIN);
    prefetch_each(K, ahead, |i| first.address(i));
    store_pieces(pairs, [first, planes.stores(output, at[1]).expect(WITHIN)]);
}

/// Loads two tiles, in pieces of a vector or of half a vector.
#[inline(always)]
pub(super) fn load_pieces<S: Simd, const K: usize, const PIECE: usize>(
    simd: S,
    [first, second]: [Loads<PIECE>; 2],
) -> [Pair<S>; K] {
    #[inline(always)]
    fn vector<const PIECE: usize>(tile: Loads<PIECE>, index: usize) -> [u8; VECTOR] {
        match PIECE {
            VECTOR => bytemuck::cast(tile.load(index)),
            _ => bytemuck::cast([tile.load(2 * index), tile.load(2 * index + 1)]),
        }
    }
    let mut pairs = [Pair::splat(simd, 0); K];
    for (i, loaded) in pairs.iter_mut().enumerate() {
        *loaded = pair(simd, [vector(first, i), vector(second, i)]);
    }
    pairs
}

/// The opposite of [`load_pieces`].
#[inline(always)]
pub(super) fn store_pieces<S: Simd, const K: usize, const PIECE: usize>(
    pairs: [Pair<S>; K],
    [first, second]: [Stores<PIECE>; 2],
) {
    #[inline(always)]
    fn vector<const PIECE: usize>(tile: Stores<PIECE>, index: usize, bytes: [u8; VECTOR]) {
        if PIECE == VECTOR {
            return tile.store(index, bytemuck::cast(bytes));
        }
        let [low, high]: [u64; 2] = bytemuck::cast(bytes);
        tile.store(2 * index, bytemuck::cast(low));
        tile.store(2 * index + 1, bytemuck::cast(high));
    }
    for (i, &pair) in pairs.iter().enumerate() {
        vector(first, i, vectors(pair)[0]);
    }
    for (i, &pair) in pairs.iter().enumerate() {
        vector(second, i, vectors(pair)[1]);
    }
}

/// Asks for what lies `ahead` of `count` addresses, unless that is 0.
#[inline(always)]
pub(super) fn prefetch_each(count: usize, ahead: isize, address: impl Fn(usize) -> *const u8) {
    if ahead != 0 {
        for index in 0..count {
            prefetch(address(index), ahead);
        }
    }
}

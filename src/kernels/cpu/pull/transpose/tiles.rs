//! Loads and stores tiles, two at a time: one in each vector of `K` pairs.
//!
//! A tile is `K` planes by one vector of pixels. In the planar buffer it is a vector from each plane.
//! In the packed buffer it is as many vectors, loaded in pieces where its pixels have gaps between
//! them.
//!
//! Two tiles that lie side by side in their planes are *wide*, and one access moves a pair there.
//! That pays only for few planes.

use bytemuck::cast;
use fearless_simd::{Simd, prelude::*};

use crate::kernels::cpu::memory::{
    offsets::{Loads, Stores},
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

/// Loads two tiles in pieces of half a vector, of a vector, or of a pair. A pair has a vector of both,
/// and is loaded from the first's place.
#[inline(always)]
pub(super) fn load_tiles<S: Simd, const K: usize, const PIECE: usize>(
    simd: S,
    [first, second]: [Loads<PIECE>; 2],
) -> [Pair<S>; K] {
    #[inline(always)]
    fn vector<const PIECE: usize>(tile: Loads<PIECE>, index: usize) -> [u8; VECTOR] {
        match PIECE {
            VECTOR => cast(tile.load(index)),
            _ => cast([tile.load(2 * index), tile.load(2 * index + 1)]),
        }
    }
    let mut pairs = [Pair::splat(simd, 0); K];
    for (i, loaded) in pairs.iter_mut().enumerate() {
        *loaded = match PIECE {
            PAIR => Pair::load_array(simd, cast(first.load(i))),
            _ => pair(simd, [vector(first, i), vector(second, i)]),
        };
    }
    pairs
}

/// The opposite of [`load_tiles`].
#[inline(always)]
pub(super) fn store_tiles<S: Simd, const K: usize, const PIECE: usize>(
    pairs: [Pair<S>; K],
    [first, second]: [Stores<PIECE>; 2],
) {
    #[inline(always)]
    fn vector<const PIECE: usize>(tile: Stores<PIECE>, index: usize, bytes: [u8; VECTOR]) {
        if PIECE == VECTOR {
            return tile.store(index, cast(bytes));
        }
        let [low, high]: [u64; 2] = cast(bytes);
        tile.store(2 * index, cast(low));
        tile.store(2 * index + 1, cast(high));
    }
    if PIECE == PAIR {
        for (i, pair) in pairs.iter().enumerate() {
            first.store(i, cast(pair.to_array()));
        }
        return;
    }
    for (i, &pair) in pairs.iter().enumerate() {
        vector(first, i, vectors(pair)[0]);
    }
    for (i, &pair) in pairs.iter().enumerate() {
        vector(second, i, vectors(pair)[1]);
    }
}

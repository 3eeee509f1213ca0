//! Reorders a tile in vector registers: from a vector of each plane to packed pixels, or back.

use fearless_simd::{Simd, i8x32, prelude::*};

use crate::kernels::cpu::memory::vector::{PAIR, Pair, VECTOR, shuffle, zip};

/// What happens to two tiles of `K` planes between their loads and their stores.
///
/// Each way to do it is a type. Its elements have `W` bytes, and it `PACKS` or does the opposite.
pub(super) trait Interleave<const K: usize> {
    fn apply<S: Simd>(loaded: [Pair<S>; K]) -> [Pair<S>; K];
}

/// For a power of two of planes.
pub(super) struct Zips<const PACKS: bool, const W: usize>;

impl<const PACKS: bool, const W: usize, const K: usize> Interleave<K> for Zips<PACKS, W> {
    /// Each round rotates the bits of an element's index by one. Packing takes as many rounds as
    /// the plane has bits, and unpacking as many as the pixel has.
    #[inline(always)]
    fn apply<S: Simd>(mut pairs: [Pair<S>; K]) -> [Pair<S>; K] {
        let rounds = if PACKS { K.ilog2() } else { (VECTOR / W).ilog2() };
        macro_rules! round {
            ($($round:literal)*) => {$(
                if $round < rounds {
                    let old = pairs;
                    for i in 0..K / 2 {
                        [pairs[2 * i], pairs[2 * i + 1]] = zip::<S, W>(old[i], old[i + K / 2]);
                    }
                }
            )*};
        }
        round!(0 1 2 3);
        pairs
    }
}

/// For an odd number of planes, or twice that, which then go in twos as wider elements.
///
/// An odd number has no factor in common with a vector's length. So in the packed buffer, a plane's
/// elements all have different places in their vectors, and one shuffle puts them there. What is
/// left is to rotate each place across the vectors, by its index, in rounds of blends. This is
/// Catanzaro, Keller and Garland's decomposition.
pub(super) struct Rotations<const PACKS: bool, const W: usize, const K: usize>;

impl<const PACKS: bool, const W: usize, const K: usize> Rotations<PACKS, W, K> {
    /// The planes that go together.
    const JOINED: usize = 2 - K % 2;
    const ODD: usize = K / Self::JOINED;
    /// The wider elements in a vector.
    const PLACES: usize = VECTOR / W / Self::JOINED;

    /// The shuffle of each plane, or of each two, which have half a vector each.
    const INDICES: [[u8; PAIR]; K] = {
        let (mut indices, mut index) = ([[0; PAIR]; K], 0);
        while index < Self::ODD * VECTOR {
            let (plane, planar) = (index / VECTOR, index % VECTOR);
            let (half, pixel) = (planar / W / Self::PLACES, planar / W % Self::PLACES);
            let place = (pixel * Self::ODD + plane) % Self::PLACES;
            let packed = (place * Self::JOINED + half) * W + planar % W;
            let (from, to) = if PACKS { (planar, packed) } else { (packed, planar) };
            (indices[plane][to], indices[plane][VECTOR + to]) = (from as u8, from as u8);
            index += 1;
        }
        indices
    };

    /// For each round, the bytes that move in it are negative.
    const MOVED: [[i8; PAIR]; 3] = {
        let (mut moved, mut index) = ([[0; PAIR]; 3], 0);
        while index < 3 * PAIR {
            let (round, place) = (index / PAIR, index % VECTOR / W / Self::JOINED);
            moved[round][index % PAIR] = -(((place % Self::ODD) >> round & 1) as i8);
            index += 1;
        }
        moved
    };

    /// Pair `plane * JOINED + part` is a part of a plane's pixels, here and in the shuffles.
    #[inline(always)]
    fn rotate<S: Simd>(pairs: &mut [Pair<S>; K]) {
        macro_rules! round {
            ($($round:literal)*) => {$(
                if 1 << $round < Self::ODD.min(Self::PLACES) {
                    let (old, by) = (*pairs, Self::JOINED << $round);
                    let moved = i8x32::load_array(old[0].simd, Self::MOVED[$round]).simd_lt(0);
                    for i in 0..K {
                        let other = if PACKS { i + by } else { i + K - by };
                        pairs[i] = moved.select(old[other % K], old[i]);
                    }
                }
            )*};
        }
        round!(0 1 2);
    }

    #[inline(always)]
    fn shuffle<S: Simd>(pairs: &mut [Pair<S>; K]) {
        for (i, pair) in pairs.iter_mut().enumerate() {
            *pair = shuffle(*pair, Pair::load_array(pair.simd, Self::INDICES[i / Self::JOINED]));
        }
    }

    /// Exchanges halves between the planes that go together. It undoes itself.
    #[inline(always)]
    fn join<S: Simd>(pairs: &mut [Pair<S>; K]) {
        if Self::JOINED == 2 {
            for two in pairs.as_chunks_mut().0 {
                let [first, second] = *two;
                *two = zip::<S, 8>(first, second);
            }
        }
    }

    /// The rotated pair that is this vector of the packed buffer.
    #[inline(always)]
    fn rotated(vector: usize) -> usize {
        vector * Self::PLACES % Self::ODD * Self::JOINED + vector / Self::ODD
    }
}

impl<const PACKS: bool, const W: usize, const K: usize> Interleave<K> for Rotations<PACKS, W, K> {
    #[inline(always)]
    fn apply<S: Simd>(mut loaded: [Pair<S>; K]) -> [Pair<S>; K] {
        const { assert!(Self::ODD % 2 == 1 && Self::ODD < 8) };
        let mut stored = loaded;
        if PACKS {
            Self::join(&mut loaded);
            Self::shuffle(&mut loaded);
            Self::rotate(&mut loaded);
            for (vector, pair) in stored.iter_mut().enumerate() {
                *pair = loaded[Self::rotated(vector)];
            }
        } else {
            for (vector, pair) in loaded.into_iter().enumerate() {
                stored[Self::rotated(vector)] = pair;
            }
            Self::rotate(&mut stored);
            Self::shuffle(&mut stored);
            Self::join(&mut stored);
        }
        stored
    }
}

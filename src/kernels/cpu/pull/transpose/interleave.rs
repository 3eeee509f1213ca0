//! Interleaves the lanes of a tile, and takes them apart, in vector registers.

use fearless_simd::{Simd, i8x32, prelude::*};

use crate::kernels::cpu::memory::{
    buffer::{Writer, Written},
    transpose::{DENSE, Mover, Panels, Rearrange},
    vector::{PAIR, Pair, VECTOR, shuffle, zip},
};

/// A mover, with the name of its path.
pub(super) type Kernel = (Mover, &'static str);

/// The kernel for this many lanes of `width` bytes, whose positions are `pitch` bytes apart on the
/// packed side, if there is one.
pub(super) fn kernel(merges: bool, width: usize, lanes: usize, pitch: isize) -> Option<Kernel> {
    match merges {
        true => kernel_for::<true>(width, lanes, pitch),
        false => kernel_for::<false>(width, lanes, pitch),
    }
}

fn kernel_for<const MERGES: bool>(width: usize, lanes: usize, pitch: isize) -> Option<Kernel> {
    let dense = pitch == (lanes * width) as isize;
    Some(match (width, lanes, dense) {
        (1, 2, true) => zipped::<MERGES, 1, 2, DENSE>(),
        (1, 3, true) => rotated::<MERGES, 1, 3>(),
        (1, 4, true) => zipped::<MERGES, 1, 4, DENSE>(),
        (1, 5, true) => rotated::<MERGES, 1, 5>(),
        (1, 6, true) => rotated::<MERGES, 1, 6>(),
        (1, 7, true) => rotated::<MERGES, 1, 7>(),
        (1, 8, true) => zipped::<MERGES, 1, 8, DENSE>(),
        (1, 16.., _) => zipped::<MERGES, 1, 16, VECTOR>(),
        (1, 8.., _) => zipped::<MERGES, 1, 8, 8>(),
        (2, 2, true) => zipped::<MERGES, 2, 2, DENSE>(),
        (2, 3, true) => rotated::<MERGES, 2, 3>(),
        (2, 4, true) => zipped::<MERGES, 2, 4, DENSE>(),
        (2, 5, true) => rotated::<MERGES, 2, 5>(),
        (2, 6, true) => rotated::<MERGES, 2, 6>(),
        (2, 7, true) => rotated::<MERGES, 2, 7>(),
        (2, 8, true) => zipped::<MERGES, 2, 8, DENSE>(),
        (2, 8.., _) => zipped::<MERGES, 2, 8, VECTOR>(),
        (2, 4.., _) => zipped::<MERGES, 2, 4, 8>(),
        (4, 2, true) => zipped::<MERGES, 4, 2, DENSE>(),
        (4, 3, true) => rotated::<MERGES, 4, 3>(),
        (4, 4, true) => zipped::<MERGES, 4, 4, DENSE>(),
        (4, 5, true) => rotated::<MERGES, 4, 5>(),
        (4, 6, true) => rotated::<MERGES, 4, 6>(),
        (4, 7, true) => rotated::<MERGES, 4, 7>(),
        (4, 4.., _) => zipped::<MERGES, 4, 4, VECTOR>(),
        (4, 2.., _) => zipped::<MERGES, 4, 2, 8>(),
        (8, 2, true) => zipped::<MERGES, 8, 2, DENSE>(),
        (8, 3, true) => rotated::<MERGES, 8, 3>(),
        (8, 2.., _) => zipped::<MERGES, 8, 2, VECTOR>(),
        _ => return None,
    })
}

/// Transposes panels of elements of `width` bytes.
pub(super) fn panels<'a>(panels: &Panels, width: usize, out: Writer<'a>) -> Written<'a> {
    match width {
        1 => panels.run::<Zips<true, 1>, 1, 16>(out),
        2 => panels.run::<Zips<true, 2>, 2, 8>(out),
        4 => panels.run::<Zips<true, 4>, 4, 4>(out),
        _ => panels.run::<Zips<true, 8>, 8, 2>(out),
    }
}

fn zipped<const MERGES: bool, const W: usize, const K: usize, const PIECE: usize>() -> Kernel {
    let path = if PIECE == 8 { "shuffle: zips in halves" } else { "shuffle: zips" };
    (Mover::new::<Zips<MERGES, W>, MERGES, W, K, PIECE>(), path)
}

fn rotated<const MERGES: bool, const W: usize, const K: usize>() -> Kernel {
    (Mover::new::<Rotations<MERGES, W, K>, MERGES, W, K, DENSE>(), "shuffle: rotations")
}

/// For a power of two of lanes.
struct Zips<const MERGES: bool, const W: usize>;

impl<const MERGES: bool, const W: usize, const K: usize> Rearrange<K> for Zips<MERGES, W> {
    /// Each round rotates the bits of an element's index by one. Merging takes as many rounds as
    /// the lane has bits, and splitting as many as the position has.
    #[inline(always)]
    fn apply<S: Simd>(mut pairs: [Pair<S>; K]) -> [Pair<S>; K] {
        let rounds = if MERGES { K.ilog2() } else { (VECTOR / W).ilog2() };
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

/// For an odd number of lanes, or twice that, which then go in twos as wider elements.
///
/// An odd number has no factor in common with a vector's length. So on the packed side, a lane's
/// elements all have different places in their vectors, and one shuffle puts them there. What is
/// left is to rotate each place across the vectors, by its index, in rounds of blends. This is
/// Catanzaro, Keller and Garland's decomposition.
struct Rotations<const MERGES: bool, const W: usize, const K: usize>;

impl<const MERGES: bool, const W: usize, const K: usize> Rotations<MERGES, W, K> {
    /// The lanes that go together.
    const JOINED: usize = 2 - K % 2;
    const ODD: usize = K / Self::JOINED;
    /// The wider elements in a vector.
    const PLACES: usize = VECTOR / W / Self::JOINED;

    /// The shuffle of each lane, or of each two, which have half a vector each.
    const INDICES: [[u8; PAIR]; K] = {
        let (mut indices, mut index) = ([[0; PAIR]; K], 0);
        while index < Self::ODD * VECTOR {
            let (lane, planar) = (index / VECTOR, index % VECTOR);
            let (half, position) = (planar / W / Self::PLACES, planar / W % Self::PLACES);
            let place = (position * Self::ODD + lane) % Self::PLACES;
            let packed = (place * Self::JOINED + half) * W + planar % W;
            let (from, to) = if MERGES { (planar, packed) } else { (packed, planar) };
            (indices[lane][to], indices[lane][VECTOR + to]) = (from as u8, from as u8);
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

    /// Pair `lane * JOINED + part` is a part of a lane's positions, here and in the shuffles.
    #[inline(always)]
    fn rotate<S: Simd>(pairs: &mut [Pair<S>; K]) {
        macro_rules! round {
            ($($round:literal)*) => {$(
                if 1 << $round < Self::ODD.min(Self::PLACES) {
                    let (old, by) = (*pairs, Self::JOINED << $round);
                    let moved = i8x32::load_array(old[0].simd, Self::MOVED[$round]).simd_lt(0);
                    for i in 0..K {
                        let other = if MERGES { i + by } else { i + K - by };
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

    /// Exchanges halves between the lanes that go together. It undoes itself.
    #[inline(always)]
    fn join<S: Simd>(pairs: &mut [Pair<S>; K]) {
        if Self::JOINED == 2 {
            for two in pairs.as_chunks_mut().0 {
                let [first, second] = *two;
                *two = zip::<S, 8>(first, second);
            }
        }
    }

    /// The rotated pair that is this vector of the packed side.
    #[inline(always)]
    fn rotated(vector: usize) -> usize {
        vector * Self::PLACES % Self::ODD * Self::JOINED + vector / Self::ODD
    }
}

impl<const MERGES: bool, const W: usize, const K: usize> Rearrange<K> for Rotations<MERGES, W, K> {
    #[inline(always)]
    fn apply<S: Simd>(mut loaded: [Pair<S>; K]) -> [Pair<S>; K] {
        const { assert!(Self::ODD % 2 == 1 && Self::ODD < 8) };
        let mut stored = loaded;
        if MERGES {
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

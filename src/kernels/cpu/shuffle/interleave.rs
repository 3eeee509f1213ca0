//! Interleaves the lanes of a tile, and takes them apart, in vector registers.

use fearless_simd::{Simd, prelude::*};

use crate::kernels::{
    cpu::memory::{
        buffer::{Writer, Written},
        tiles::{DENSE, Panels, Rearrange, Tiles},
        vector::{NO_BYTE, PAIR, Pair, VECTOR, shuffle, zip},
    },
    trace,
};

type Kernel = for<'a> fn(&Tiles, Writer<'a>) -> Written<'a>;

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
        (4, 4, true) => zipped::<MERGES, 4, 4, DENSE>,
        (8, 2, true) => zipped::<MERGES, 8, 2, DENSE>,
        (2, 8, true) => zipped::<MERGES, 2, 8, DENSE>,
        (1, 16.., _) => zipped::<MERGES, 1, 16, VECTOR>,
        (2, 8.., _) => zipped::<MERGES, 2, 8, VECTOR>,
        (4, 4.., _) => zipped::<MERGES, 4, 4, VECTOR>,
        (8, 2.., _) => zipped::<MERGES, 8, 2, VECTOR>,
        (1, 2, true) => zipped::<MERGES, 1, 2, DENSE>,
        (1, 4, true) => zipped::<MERGES, 1, 4, DENSE>,
        (2, 2, true) => zipped::<MERGES, 2, 2, DENSE>,
        (1, 8, true) => zipped::<MERGES, 1, 8, DENSE>,
        (2, 4, true) => zipped::<MERGES, 2, 4, DENSE>,
        (4, 2, true) => zipped::<MERGES, 4, 2, DENSE>,
        (1, 3, true) => picked::<MERGES, 1, 3>,
        (1, 5, true) => picked::<MERGES, 1, 5>,
        (1, 6, true) => picked::<MERGES, 1, 6>,
        (1, 7, true) => picked::<MERGES, 1, 7>,
        (2, 3, true) => picked::<MERGES, 2, 3>,
        (2, 5, true) => picked::<MERGES, 2, 5>,
        (2, 6, true) => picked::<MERGES, 2, 6>,
        (4, 3, true) => picked::<MERGES, 4, 3>,
        (1, 8.., _) => zipped::<MERGES, 1, 8, 8>,
        (2, 4.., _) => zipped::<MERGES, 2, 4, 8>,
        (4, 2.., _) => zipped::<MERGES, 4, 2, 8>,
        _ => return None,
    })
}

/// Transposes panels of elements of `width` bytes.
pub(super) fn panels<'a>(panels: &Panels, width: usize, out: Writer<'a>) -> Written<'a> {
    match width {
        1 => panels.run::<1, 16>(&Zips::<true, 1>, out),
        2 => panels.run::<2, 8>(&Zips::<true, 2>, out),
        4 => panels.run::<4, 4>(&Zips::<true, 4>, out),
        _ => panels.run::<8, 2>(&Zips::<true, 8>, out),
    }
}

fn zipped<'a, const MERGES: bool, const W: usize, const K: usize, const PIECE: usize>(
    tiles: &Tiles,
    out: Writer<'a>,
) -> Written<'a> {
    trace(if PIECE == 8 { "shuffle: zips in halves" } else { "shuffle: zips" });
    tiles.run::<MERGES, W, K, PIECE>(&Zips::<MERGES, W>, out)
}

fn picked<'a, const MERGES: bool, const W: usize, const K: usize>(
    tiles: &Tiles,
    out: Writer<'a>,
) -> Written<'a> {
    trace("shuffle: picks");
    tiles.run::<MERGES, W, K, DENSE>(&Picks::<MERGES, W>, out)
}

/// For a power of two of lanes.
struct Zips<const MERGES: bool, const W: usize>;

impl<const MERGES: bool, const W: usize, const K: usize> Rearrange<K> for Zips<MERGES, W> {
    /// Each round rotates the bits of an element's index by one. Merging takes as many rounds as
    /// the lane has bits, and splitting as many as the position has.
    #[inline(always)]
    fn apply<S: Simd>(&self, mut pairs: [Pair<S>; K]) -> [Pair<S>; K] {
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

/// For any few lanes: each output picks its bytes from each input.
struct Picks<const MERGES: bool, const W: usize>;

impl<const MERGES: bool, const W: usize> Picks<MERGES, W> {
    /// `[output][input]` is what that output takes from that input.
    const fn indices<const K: usize>() -> [[[u8; PAIR]; K]; K] {
        let (mut indices, mut packed) = ([[[NO_BYTE; PAIR]; K]; K], 0);
        while packed < K * VECTOR {
            let (position, lane, byte) = (packed / W / K, packed / W % K, packed % W);
            let planar = lane * VECTOR + position * W + byte;
            let (from, to) = if MERGES { (planar, packed) } else { (packed, planar) };
            indices[to / VECTOR][from / VECTOR][to % VECTOR] = (from % VECTOR) as u8;
            indices[to / VECTOR][from / VECTOR][to % VECTOR + VECTOR] = (from % VECTOR) as u8;
            packed += 1;
        }
        indices
    }
}

impl<const MERGES: bool, const W: usize, const K: usize> Rearrange<K> for Picks<MERGES, W> {
    #[inline(always)]
    fn apply<S: Simd>(&self, loaded: [Pair<S>; K]) -> [Pair<S>; K] {
        let (simd, indices) = (loaded[0].simd, const { &Self::indices::<K>() });
        let mut stored = [Pair::splat(simd, 0); K];
        for output in 0..K {
            for input in 0..K {
                stored[output] |=
                    shuffle(loaded[input], Pair::load_array(simd, indices[output][input]));
            }
        }
        stored
    }
}

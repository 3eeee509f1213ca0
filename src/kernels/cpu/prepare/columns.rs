//! Transposes a few rows of an image into *columns*, and back.
//!
//! A column is a pair of vectors, with one sample from each of the rows. Once the samples that lie
//! side by side in a row are columns, a sum along the row is a sum of whole vectors.

use std::ops::Range;

use fearless_simd::{Simd, prelude::*};

use super::rows::PixelRows;
use crate::kernels::cpu::memory::{
    overread::Overread,
    vector::{PAIR, Pair, VECTOR, pair, vectorized, vectors, zip},
};

/// One sample from each of 32 rows of bytes, or from each of 16 rows of `u16`.
pub(super) type Column = [[u8; VECTOR]; 2];

/// The columns to make room for, if a row has this many samples. They are made in whole tiles.
pub(super) fn room_for(samples: usize) -> usize {
    samples.next_multiple_of(PAIR)
}

/// Fills `columns` from the first rows of `from`, whose samples have `W` bytes. Where `from` has too
/// few rows or samples, they get any values.
pub(super) fn from_rows<const W: usize>(from: PixelRows, columns: &mut [Column]) {
    let (bytes, side) = (Overread::new(from.bytes), VECTOR / W);
    vectorized!(simd => {
        let (bytes, stride) = (bytes.loads(), from.stride as isize);
        for half in 0..from.size[0].div_ceil(side).min(2) {
            for (index, columns) in columns.chunks_exact_mut(2 * side).enumerate() {
                let mut tile = [Pair::splat(simd, 0); VECTOR];
                for (row, pair) in tile[..side].iter_mut().enumerate() {
                    let at = ((half * side + row) as isize).wrapping_mul(stride);
                    let at = at.wrapping_add_unsigned(index * PAIR);
                    // These are the rows of the next call.
                    bytes.prefetch::<[u8; PAIR]>(at.wrapping_add(stride.wrapping_mul(2 * side as isize)));
                    *pair = Pair::load_array(simd, bytes.at(at));
                }
                let tile = transposed::<_, W>(tile);
                for column in 0..side {
                    [columns[column][half], columns[side + column][half]] = vectors(tile[column]);
                }
            }
        }
    });
}

/// The reverse. It fills the bytes `within` each row of `to`, whose rows have `stride` bytes.
pub(super) fn to_rows<const W: usize>(
    columns: &[Column],
    to: &mut [u8],
    stride: usize,
    within: Range<usize>,
) {
    let side = VECTOR / W;
    vectorized!(simd => {
        for (half, to) in to.chunks_mut(side * stride).enumerate().take(2) {
            for (columns, at) in columns.chunks_exact(2 * side).zip(within.clone().step_by(PAIR)) {
                let mut tile = [Pair::splat(simd, 0); VECTOR];
                for column in 0..side {
                    tile[column] = pair(simd, [columns[column][half], columns[side + column][half]]);
                }
                let tile = transposed::<_, W>(tile);
                if to.len() == side * stride && at + PAIR <= within.end {
                    for row in 0..side {
                        tile[row].store_slice(&mut to[row * stride + at..][..PAIR]);
                    }
                } else {
                    store_part(tile.map(Pair::to_array), to, stride, at..within.end.min(at + PAIR));
                }
            }
        }
    });
}

/// Stores a tile that sticks out of `to`, at the bottom or on the right.
#[inline(never)]
fn store_part(tile: [[u8; PAIR]; VECTOR], to: &mut [u8], stride: usize, within: Range<usize>) {
    for (row, to) in tile.iter().zip(to.chunks_exact_mut(stride)) {
        to[within.clone()].copy_from_slice(&row[..within.len()]);
    }
}

/// Transposes two squares of samples: one in the low vectors of the first `VECTOR / W` pairs, and
/// one in the high vectors. Each round interleaves the upper half of the rows with the lower half.
#[inline(always)]
fn transposed<S: Simd, const W: usize>(tile: [Pair<S>; VECTOR]) -> [Pair<S>; VECTOR] {
    #[inline(always)]
    fn round<S: Simd, const W: usize>(tile: [Pair<S>; VECTOR]) -> [Pair<S>; VECTOR] {
        let (mut next, half) = (tile, VECTOR / W / 2);
        for row in 0..half {
            [next[2 * row], next[2 * row + 1]] = zip::<S, W>(tile[row], tile[half + row]);
        }
        next
    }
    let tile = round::<S, W>(round::<S, W>(round::<S, W>(tile)));
    if W == 1 { round::<S, W>(tile) } else { tile }
}

//! Interleaves rows, and takes them apart, in vector registers.
//!
//! One side is *planar*: each lane is a row of its own. The other is *packed*: it holds one
//! element of every lane, then the next of every lane.

use fearless_simd::{Level, Simd, dispatch, prelude::*, u8x16, u16x8, u32x4, u64x2};
use smallvec::SmallVec;

use super::{
    prefetch::{AHEAD, prefetch},
    rows::Rows,
};
use crate::kernels::strided::{Axis, Strided};

pub(super) const VECTOR: usize = 16;
/// With many lanes, this many bytes of each are done before the next, to fill whole cache lines.
const STRIP: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    /// From planar to packed.
    Merge,
    /// From packed to planar.
    Split,
}

pub(super) struct Weave {
    form: Form,
    width: usize,
    /// Each lane's offset on the planar side, in bytes.
    lanes: SmallVec<[isize; 16]>,
    /// The bytes from one position to the next on the packed side.
    pitch: isize,
    /// The bytes from what is read now to something that will be read soon.
    pub ahead: isize,
    /// For a few lanes that are no power of two: `shuffles[o * lanes + i]` picks what output
    /// vector `o` takes from input vector `i`.
    shuffles: SmallVec<[[u8; VECTOR]; 9]>,
}

impl Weave {
    /// `None` if the lanes neither fill a vector nor are packed without gaps.
    pub fn new(
        form: Form,
        width: usize,
        lanes: SmallVec<[isize; 16]>,
        pitch: isize,
    ) -> Option<Self> {
        let (count, bytes) = (lanes.len(), lanes.len() * width);
        if count < 2 || (bytes < VECTOR && pitch != bytes as isize) {
            return None;
        }
        let mut shuffles = SmallVec::<[[u8; VECTOR]; 9]>::new();
        if bytes < VECTOR && !count.is_power_of_two() {
            shuffles.resize(count * count, [0x80; VECTOR]);
            for position in 0..VECTOR / width {
                for (lane, byte) in
                    (0..count).flat_map(|lane| (0..width).map(move |byte| (lane, byte)))
                {
                    let planar = lane * VECTOR + position * width + byte;
                    let packed = (position * count + lane) * width + byte;
                    let (from, to) =
                        if form == Form::Merge { (planar, packed) } else { (packed, planar) };
                    shuffles[to / VECTOR * count + from / VECTOR][to % VECTOR] =
                        (from % VECTOR) as u8;
                }
            }
        }
        Some(Self { form, width, lanes, pitch, ahead: AHEAD, shuffles })
    }

    /// The bytes that one position holds across the lanes.
    pub fn packed_bytes(&self) -> usize {
        self.lanes.len() * self.width
    }

    /// Copies each row, given as its byte offsets from `from` and `to` and its positions.
    ///
    /// # Safety
    ///
    /// Every lane of every position of every row must be readable at `from` and writable at `to`.
    pub unsafe fn run(&self, from: *const u8, to: *mut u8, rows: Rows<2>) {
        let run = match (self.form, self.width) {
            (Form::Merge, 1) => Self::dispatch::<1, true>,
            (Form::Merge, 2) => Self::dispatch::<2, true>,
            (Form::Merge, 4) => Self::dispatch::<4, true>,
            (Form::Merge, _) => Self::dispatch::<8, true>,
            (Form::Split, 1) => Self::dispatch::<1, false>,
            (Form::Split, 2) => Self::dispatch::<2, false>,
            (Form::Split, 4) => Self::dispatch::<4, false>,
            (Form::Split, _) => Self::dispatch::<8, false>,
        };
        // SAFETY: the caller's promise.
        unsafe { run(self, from, to, rows) }
    }

    /// Copies one row of `len` positions.
    ///
    /// # Safety
    ///
    /// As for [`Self::run`].
    pub unsafe fn row(&self, from: *const u8, to: *mut u8, len: usize) {
        let space = Strided::new([0; 2], [Axis { len, strides: [0; 2] }]);
        // SAFETY: the caller's promise.
        unsafe { self.run(from, to, space.rows(0..len)) }
    }

    /// # Safety
    ///
    /// As for [`Self::run`].
    unsafe fn dispatch<const W: usize, const MERGE: bool>(
        &self,
        from: *const u8,
        to: *mut u8,
        rows: Rows<2>,
    ) {
        macro_rules! with_group {
            ($group:literal) => {
                // SAFETY: the caller's promise, and there are `$group` lanes or, if that many fill
                // a vector, more.
                dispatch!(Level::new(), simd => unsafe { self.rows::<_, W, $group, MERGE>(simd, from, to, rows) })
            };
        }
        // The guards are constant, so no code is made for a group that overfills a vector.
        match self.lanes.len().min(VECTOR / W) {
            2 => with_group!(2),
            3 if const { W <= 4 } => with_group!(3),
            4 if const { W <= 4 } => with_group!(4),
            5 if const { W <= 2 } => with_group!(5),
            6 if const { W <= 2 } => with_group!(6),
            7 if const { W <= 2 } => with_group!(7),
            8 if const { W <= 2 } => with_group!(8),
            16 if const { W == 1 } => with_group!(16),
            _ => {
                for ([source, target], len) in rows {
                    // SAFETY: the caller's promise.
                    unsafe {
                        self.by_element::<W, MERGE>(from.offset(source), to.offset(target), len)
                    };
                }
            }
        }
    }

    /// Moves `K` lanes by one vector of positions at a time. The last tile along either axis
    /// overlaps the one before it, so nothing is left over.
    ///
    /// # Safety
    ///
    /// As for [`Self::run`]. There must be `K` lanes, or at least `K` if they fill a vector.
    #[inline(always)]
    unsafe fn rows<S: Simd, const W: usize, const K: usize, const MERGE: bool>(
        &self,
        simd: S,
        from: *const u8,
        to: *mut u8,
        rows: Rows<2>,
    ) {
        let (lanes, pitch, positions) = (&self.lanes[..], self.pitch, VECTOR / W);
        let tile = Tile::<S, W, K, MERGE> {
            simd,
            pitch,
            ahead: self.ahead,
            shuffles: match K.is_power_of_two() {
                true => [[[0; VECTOR]; K]; K],
                false => std::array::from_fn(|o| std::array::from_fn(|i| self.shuffles[o * K + i])),
            },
        };
        let group = |first: usize| *lanes[first..].first_chunk::<K>().expect("enough lanes");
        let first_group = group(0);
        for ([source, target], len) in rows {
            // SAFETY: each tile covers positions below `len` and lanes that exist.
            unsafe {
                let (from, to) = (from.offset(source), to.offset(target));
                if len < positions {
                    self.by_element::<W, MERGE>(from, to, len);
                } else if K * W < VECTOR || lanes.len() == K {
                    tile.run(from, to, first_group, 0, 0, len);
                } else {
                    for start in (0..len).step_by(STRIP / W) {
                        let end = len.min(start + STRIP / W);
                        for first in
                            (0..lanes.len()).step_by(K).map(|first| first.min(lanes.len() - K))
                        {
                            tile.run(from, to, group(first), first, start, end);
                        }
                    }
                }
            }
        }
    }

    /// # Safety
    ///
    /// Every lane of `len` positions must be readable at `from` and writable at `to`.
    #[inline(never)]
    unsafe fn by_element<const W: usize, const MERGE: bool>(
        &self,
        from: *const u8,
        to: *mut u8,
        len: usize,
    ) {
        for position in 0..len as isize {
            for (index, lane) in self.lanes.iter().enumerate() {
                let planar = lane + position * W as isize;
                let packed = position * self.pitch + (index * W) as isize;
                let (source, target) = if MERGE { (planar, packed) } else { (packed, planar) };
                // SAFETY: the caller's promise.
                unsafe { to.offset(target).copy_from_nonoverlapping(from.offset(source), W) };
            }
        }
    }
}

/// `K` lanes by one vector of positions.
struct Tile<S, const W: usize, const K: usize, const MERGE: bool> {
    simd: S,
    pitch: isize,
    ahead: isize,
    shuffles: [[[u8; VECTOR]; K]; K],
}

impl<S: Simd, const W: usize, const K: usize, const MERGE: bool> Tile<S, W, K, MERGE> {
    /// Moves the positions `start..end` of these lanes, the first of which is lane `first`.
    ///
    /// # Safety
    ///
    /// The positions below `end`, of which there must be a vector, must be readable at `from` and
    /// writable at `to` for these lanes.
    #[inline(always)]
    unsafe fn run(
        &self,
        from: *const u8,
        to: *mut u8,
        lanes: [isize; K],
        first: usize,
        start: usize,
        end: usize,
    ) {
        let positions = VECTOR / W;
        let mut position = start;
        while position + positions <= end {
            // SAFETY: the caller's promise.
            unsafe { self.at(from, to, &lanes, first, position) };
            position += positions;
        }
        if position < end {
            // SAFETY: the caller's promise.
            unsafe { self.at(from, to, &lanes, first, end - positions) };
        }
    }

    /// # Safety
    ///
    /// A vector of positions from `position` must be readable and writable for these lanes.
    #[inline(always)]
    unsafe fn at(
        &self,
        from: *const u8,
        to: *mut u8,
        lanes: &[isize; K],
        first: usize,
        position: usize,
    ) {
        // Lanes that fill a vector give one vector for each position. Fewer have no gaps.
        let (pitch, apart) = match K * W == VECTOR {
            true => (self.pitch, self.pitch),
            false => ((K * W) as isize, VECTOR as isize),
        };
        let (planar, packed) =
            ((position * W) as isize, position as isize * pitch + (first * W) as isize);
        let mut vectors = [u8x16::splat(self.simd, 0); K];
        for i in 0..K {
            let source = if MERGE { lanes[i] + planar } else { packed + i as isize * apart };
            // Packed vectors of few lanes lie side by side, and share their cache lines.
            if MERGE || K * W == VECTOR || i % 4 == 0 {
                prefetch(from, source + self.ahead);
            }
            // SAFETY: the vector holds only elements of the tile. Byte arrays need no alignment.
            vectors[i] = u8x16::load_array(self.simd, unsafe {
                from.offset(source).cast::<[u8; VECTOR]>().read()
            });
        }
        let vectors = self.rearrange(vectors);
        for i in 0..K {
            let target = if MERGE { packed + i as isize * apart } else { lanes[i] + planar };
            // SAFETY: as above.
            unsafe { to.offset(target).cast::<[u8; VECTOR]>().write(vectors[i].to_array()) };
        }
    }

    #[inline(always)]
    fn rearrange(&self, mut vectors: [u8x16<S>; K]) -> [u8x16<S>; K] {
        if !K.is_power_of_two() {
            let mut result = [u8x16::splat(self.simd, 0); K];
            for (result, shuffles) in result.iter_mut().zip(&self.shuffles) {
                for (vector, shuffle) in vectors.iter().zip(shuffles) {
                    *result |= vector.swizzle_dyn_precise(u8x16::load_array(self.simd, *shuffle));
                }
            }
            return result;
        }
        // Each round of zips rotates the bits of an element's index by one. Merging takes as many
        // rounds as the lane has bits, and splitting as many as the position has.
        let rounds = if MERGE { K.ilog2() } else { (VECTOR / W).ilog2() };
        macro_rules! round {
            ($($round:literal)*) => {$(
                if $round < rounds {
                    let old = vectors;
                    for i in 0..K / 2 {
                        (vectors[2 * i], vectors[2 * i + 1]) = zip::<S, W>(old[i], old[i + K / 2]);
                    }
                }
            )*};
        }
        round!(0 1 2 3);
        vectors
    }
}

/// Interleaves the elements of two vectors.
#[inline(always)]
fn zip<S: Simd, const W: usize>(a: u8x16<S>, b: u8x16<S>) -> (u8x16<S>, u8x16<S>) {
    macro_rules! zip_as {
        ($vector:ident) => {{
            let (a, b) = (a.bitcast::<$vector<S>>(), b.bitcast::<$vector<S>>());
            (a.zip_low(b).bitcast(), a.zip_high(b).bitcast())
        }};
    }
    match W {
        1 => zip_as!(u8x16),
        2 => zip_as!(u16x8),
        4 => zip_as!(u32x4),
        _ => zip_as!(u64x2),
    }
}

//! The unchecked loads and stores of listed strips and panels.

use std::mem::MaybeUninit;

use fearless_simd::{Simd, prelude::*};

use super::{
    panels::{Panel, Panels},
    strips::{SHORTEST_STAGED, STAGE, Strip, Strips, Tiling},
};
use crate::kernels::cpu::memory::{
    buffer::{LINE, Writer, Written},
    prefetch::prefetch,
    program::copy,
    threads,
    vector::{PAIR, Pair, VECTOR, pair, vectorized, vectors},
};

/// In place of a piece's bytes: a tile's lanes are all the lanes, and its positions have no gaps.
pub(crate) const DENSE: usize = 0;

/// What happens to a pair of tiles of `K` lanes between its loads and its stores.
pub(crate) trait Rearrange<const K: usize> {
    fn apply<S: Simd>(loaded: [Pair<S>; K]) -> [Pair<S>; K];
}

/// The input and the output, where the offsets of some tiles count from.
type Ends = (*const u8, *mut u8);

/// The output, of which each thread writes its own strips or panels.
struct Output(*mut u8);

// SAFETY: it stands for a `&mut [u8]`, and no two strips or panels share a byte of it.
unsafe impl Sync for Output {}

impl Strips<'_> {
    /// Panics unless the axes fit both buffers, and the mover.
    pub fn run<'o>(&self, mover: Mover, mut out: Writer<'o>) -> Written<'o> {
        #[repr(align(64))]
        struct Stage([MaybeUninit<u8>; STAGE]);

        self.list(mover.merges, mover.width, |listed| {
            let (tiling, output) = (&listed.tiling, Output(out.next()));
            assert!(listed.len == out.room() && mover.takes(tiling));
            threads::for_each_range(listed.count(), listed.len, |range| {
                let (output, mut stage) = (&output, Stage([MaybeUninit::uninit(); STAGE]));
                let stage = stage.0.as_mut_ptr().cast::<u8>();
                for Strip { offsets, ahead, tiles, rows } in listed.strips(range) {
                    let from = self.input.as_ptr().wrapping_offset(offsets[0]);
                    let to = output.0.wrapping_offset(offsets[1]);
                    // SAFETY: listed strips lie within both buffers and apart in the output, and
                    // the mover takes their tiling. The stage holds a strip's rows, and whichever
                    // of the two calls comes first writes all of them.
                    unsafe {
                        if rows.is_empty() {
                            mover.run(tiling, (from, to), tiles, ahead);
                        } else if mover.merges {
                            mover.run(tiling, (from, stage), tiles, [ahead[0], 0]);
                            copy_rows::<true>((stage, to), rows, listed.row, ahead[1]);
                        } else {
                            copy_rows::<false>((from, stage), rows, listed.row, ahead[0]);
                            mover.run(tiling, (stage, to), tiles, [0, ahead[1]]);
                        }
                    }
                }
            });
            // SAFETY: the strips reach every byte of the output.
            unsafe { out.advance(listed.len) };
        });
        out.finish()
    }
}

impl Panels<'_> {
    /// Moves pairs of tiles of `K` by `K` elements of `W` bytes. Panics unless the axes fit both
    /// buffers, and such tiles.
    pub fn run<'o, R: Rearrange<K>, const W: usize, const K: usize>(
        &self,
        mut out: Writer<'o>,
    ) -> Written<'o> {
        self.list::<_, W, K>(|listed| {
            assert_eq!(listed.len, out.room());
            let output = Output(out.next());
            threads::for_each_range(listed.count(), listed.len, |range| {
                let (output, along_input) = (&output, listed.along_input);
                let ends = (self.input.as_ptr(), output.0);
                for panel in listed.panels(range) {
                    // SAFETY: listed panels lie within both buffers and apart in the output, and
                    // have rows enough.
                    vectorized!(simd => unsafe { panel.run::<_, R, W, K>(simd, ends, along_input) });
                }
            });
            // SAFETY: the panels reach every byte of the output.
            unsafe { out.advance(listed.len) };
        });
        out.finish()
    }
}

/// The loop for one form of tile.
#[derive(Clone, Copy)]
pub(crate) struct Mover {
    /// Whether the input is the planar side.
    merges: bool,
    width: usize,
    lanes: usize,
    piece: usize,
    tiles: unsafe fn(&Tiling, Ends, &[[isize; 2]], [isize; 2]),
}

impl Mover {
    /// Moves `K` lanes of `W` bytes at a time. `PIECE` is the 8 or 16 bytes that they hold in one
    /// position, or [`DENSE`].
    pub fn new<R, const MERGES: bool, const W: usize, const K: usize, const PIECE: usize>() -> Self
    where
        R: Rearrange<K>,
    {
        let tiles = Form::<MERGES, W, K, PIECE>::tiles::<R>;
        Self { merges: MERGES, width: W, lanes: K, piece: PIECE, tiles }
    }

    /// The lanes that it moves at a time.
    pub fn lanes(&self) -> usize {
        self.lanes
    }

    pub fn is_dense(&self) -> bool {
        self.piece == DENSE
    }

    fn takes(&self, tiling: &Tiling) -> bool {
        let bytes = self.lanes * self.width;
        match self.piece {
            DENSE => tiling.lanes == self.lanes && tiling.pitch == bytes as isize,
            piece => matches!(piece, 8 | VECTOR) && piece == bytes && tiling.lanes >= self.lanes,
        }
    }

    /// Moves every lane of the tiles at these offsets. In the input and in the output, it asks for
    /// what lies `ahead` of each, unless that is 0.
    ///
    /// # Safety
    ///
    /// It must [take](Self::takes) the tiling, and each tile's elements must be readable and
    /// writable, with no other thread on them.
    unsafe fn run(&self, tiling: &Tiling, ends: Ends, table: &[[isize; 2]], ahead: [isize; 2]) {
        // SAFETY: the caller's promise.
        unsafe { (self.tiles)(tiling, ends, table, ahead) }
    }
}

/// How a tile lies in memory.
struct Form<const MERGES: bool, const W: usize, const K: usize, const PIECE: usize> {
    pitch: isize,
    ahead: [isize; 2],
}

impl<const MERGES: bool, const W: usize, const K: usize, const PIECE: usize>
    Form<MERGES, W, K, PIECE>
{
    /// # Safety
    ///
    /// As for [`Mover::run`].
    unsafe fn tiles<R: Rearrange<K>>(
        tiling: &Tiling,
        ends: Ends,
        table: &[[isize; 2]],
        ahead: [isize; 2],
    ) {
        // SAFETY: the caller's promise.
        vectorized!(simd => unsafe {
            match tiling.wide {
                true => Self::groups::<_, R, true>(simd, tiling, ends, table, ahead),
                false => Self::groups::<_, R, false>(simd, tiling, ends, table, ahead),
            }
        })
    }

    /// Moves the tiles for each group of `K` lanes. The last group overlaps the one before it.
    ///
    /// # Safety
    ///
    /// As for [`Mover::run`].
    #[inline(always)]
    unsafe fn groups<S: Simd, R: Rearrange<K>, const WIDE: bool>(
        simd: S,
        &Tiling { lanes, lane_stride, lane_offsets, pitch, wide: _ }: &Tiling,
        (from, to): Ends,
        table: &[[isize; 2]],
        ahead: [isize; 2],
    ) {
        let (form, mut next) = (Self { pitch, ahead }, 0);
        while next < lanes {
            let first = next.min(lanes - K);
            let group = match lane_offsets.get(first..).and_then(<[isize]>::first_chunk) {
                Some(offsets) => *offsets,
                None => std::array::from_fn(|lane| (first + lane) as isize * lane_stride),
            };
            let ends = match MERGES {
                true => (from, to.wrapping_add(first * W)),
                false => (from.wrapping_add(first * W), to),
            };
            // SAFETY: the caller's promise, for tiles and lanes that exist.
            unsafe {
                if WIDE {
                    let [planar, packed] = [VECTOR as isize, form.vector(K)];
                    let step = if MERGES { [planar, packed] } else { [packed, planar] };
                    for &[from, to] in table {
                        let tiles = [[from, to], [from + step[0], to + step[1]]];
                        form.run::<S, R, true>(simd, ends, tiles, &group);
                    }
                } else {
                    for &tiles in table.as_chunks().0 {
                        form.run::<S, R, false>(simd, ends, tiles, &group);
                    }
                }
            }
            next += K;
        }
    }

    /// The offset of a tile's vector on the packed side. Vector `K` is the next tile's first.
    #[inline(always)]
    fn vector(&self, index: usize) -> isize {
        match PIECE {
            DENSE => (index * VECTOR) as isize,
            piece => (index * VECTOR / piece) as isize * self.pitch,
        }
    }

    /// Asks for what lies `ahead` of two tiles on one side.
    #[inline(always)]
    fn prefetch<const WIDE: bool>(
        &self,
        tiles: [*const u8; 2],
        planar: bool,
        ahead: isize,
        lanes: &[isize; K],
    ) {
        if ahead == 0 {
            return;
        }
        for (i, lane) in lanes.iter().enumerate() {
            if planar {
                prefetch(tiles[0], lane + ahead);
            } else if PIECE != DENSE {
                prefetch(tiles[0], self.vector(i) + ahead);
                prefetch(tiles[1], self.vector(i) + ahead);
            } else if i % 2 == 0 {
                // The vectors of a dense run share their cache lines.
                prefetch(tiles[0], (i * if WIDE { PAIR } else { VECTOR }) as isize + ahead);
            }
        }
    }

    /// Moves two tiles of these lanes. If `WIDE`, they lie side by side on the planar side.
    ///
    /// # Safety
    ///
    /// Each tile's elements must be readable at `from` and writable at `to`.
    #[inline(always)]
    unsafe fn run<S: Simd, R: Rearrange<K>, const WIDE: bool>(
        &self,
        simd: S,
        (from, to): Ends,
        tiles: [[isize; 2]; 2],
        lanes: &[isize; K],
    ) {
        let from = [from.wrapping_offset(tiles[0][0]), from.wrapping_offset(tiles[1][0])];
        let to = [to.wrapping_offset(tiles[0][1]), to.wrapping_offset(tiles[1][1])];
        let source = |i: usize| if MERGES { lanes[i] } else { self.vector(i) };
        self.prefetch::<WIDE>(from, MERGES, self.ahead[0], lanes);
        self.prefetch::<WIDE>(
            [to[0], to[1]].map(<*mut u8>::cast_const),
            !MERGES,
            self.ahead[1],
            lanes,
        );
        let mut loaded = [Pair::splat(simd, 0); K];
        for (i, loaded) in loaded.iter_mut().enumerate() {
            let [low, high] =
                [from[0].wrapping_offset(source(i)), from[1].wrapping_offset(source(i))];
            // SAFETY: only the tiles' elements are read. Byte arrays need no alignment.
            *loaded = unsafe {
                match (MERGES, WIDE) {
                    (true, true) => Pair::load_array(simd, low.cast::<[u8; PAIR]>().read()),
                    _ => pair(simd, [self.read(low), self.read(high)]),
                }
            };
        }
        let stored = R::apply(loaded);
        // SAFETY: only the tiles' elements are written. Byte arrays need no alignment.
        unsafe {
            if WIDE && !MERGES {
                for i in 0..K {
                    to[0].offset(lanes[i]).cast::<[u8; PAIR]>().write(stored[i].to_array());
                }
                return;
            }
            if WIDE && PIECE == DENSE {
                // The first tile's vectors, and then the second's, lie side by side.
                for i in 0..K {
                    let [low, high] = [2 * i, 2 * i + 1];
                    let halves =
                        [vectors(stored[low % K])[low / K], vectors(stored[high % K])[high / K]];
                    to[0].add(i * PAIR).cast::<[u8; PAIR]>().write(pair(simd, halves).to_array());
                }
                return;
            }
            for (tile, to) in to.into_iter().enumerate() {
                for i in 0..K {
                    let at = if MERGES { self.vector(i) } else { lanes[i] };
                    self.write(to.offset(at), vectors(stored[i])[tile]);
                }
            }
        }
    }

    /// # Safety
    ///
    /// A vector of the input must be readable there: in one piece, or in two positions.
    #[inline(always)]
    unsafe fn read(&self, from: *const u8) -> [u8; VECTOR] {
        // SAFETY: the caller's promise. Byte arrays need no alignment.
        unsafe {
            match MERGES || PIECE != 8 {
                true => from.cast::<[u8; VECTOR]>().read(),
                false => bytemuck::cast(
                    [from, from.offset(self.pitch)].map(|at| at.cast::<[u8; 8]>().read()),
                ),
            }
        }
    }

    /// # Safety
    ///
    /// A vector of the output must be writable there: in one piece, or in two positions.
    #[inline(always)]
    unsafe fn write(&self, to: *mut u8, vector: [u8; VECTOR]) {
        // SAFETY: the caller's promise. Byte arrays need no alignment.
        unsafe {
            if !MERGES || PIECE != 8 {
                return to.cast::<[u8; VECTOR]>().write(vector);
            }
            let [low, high]: [u64; 2] = bytemuck::cast(vector);
            to.cast::<u64>().write_unaligned(low);
            to.offset(self.pitch).cast::<u64>().write_unaligned(high);
        }
    }
}

/// Copies rows of `len` bytes that lie end to end on one side and at `offsets` on the other, which
/// is `to` if it `SCATTERS`. On that side, it asks for what lies `ahead` of each, unless that is 0.
///
/// # Safety
///
/// Each row must be readable and writable, and have [`SHORTEST_STAGED`] bytes at least.
unsafe fn copy_rows<const SCATTERS: bool>(ends: Ends, offsets: &[isize], len: usize, ahead: isize) {
    // SAFETY: the caller's promise. No piece is longer than a row.
    vectorized!(_ => unsafe {
        match len {
            ..=VECTOR => in_pieces::<SCATTERS, SHORTEST_STAGED>(ends, offsets, len, ahead),
            _ if len <= PAIR => in_pieces::<SCATTERS, VECTOR>(ends, offsets, len, ahead),
            _ if len <= LINE => in_pieces::<SCATTERS, PAIR>(ends, offsets, len, ahead),
            _ => in_pieces::<SCATTERS, LINE>(ends, offsets, len, ahead),
        }
    })
}

/// The last piece of a row overlaps the one before it.
///
/// # Safety
///
/// As for [`copy_rows`]. A row must have `N` bytes, and twice that at most unless they are a line.
#[inline(always)]
unsafe fn in_pieces<const SCATTERS: bool, const N: usize>(
    (mut from, mut to): Ends,
    offsets: &[isize],
    len: usize,
    ahead: isize,
) {
    for &offset in offsets {
        let row = match SCATTERS {
            true => (from, to.wrapping_offset(offset)),
            false => (from.wrapping_offset(offset), to),
        };
        let mut at = 0;
        loop {
            if ahead != 0 {
                prefetch(if SCATTERS { row.1 } else { row.0 }, at as isize + ahead);
            }
            // SAFETY: the caller's promise.
            unsafe { copy::<N>(row.0, row.1, at) };
            at += N;
            if N < LINE || at >= len - N {
                break;
            }
        }
        // SAFETY: the caller's promise.
        unsafe { copy::<N>(row.0, row.1, len - N) };
        match SCATTERS {
            true => from = from.wrapping_add(len),
            false => to = to.wrapping_add(len),
        }
    }
}

impl Panel<'_> {
    /// The last tile along each side overlaps the one before it.
    ///
    /// # Safety
    ///
    /// Its elements must be readable and writable, with no other thread on them. There must be `K`
    /// rows to write at least, and twice as many to read.
    #[inline(always)]
    unsafe fn run<S: Simd, R: Rearrange<K>, const W: usize, const K: usize>(
        self,
        simd: S,
        (input, output): Ends,
        along_input: bool,
    ) {
        let Self { offsets, reads, writes, next } = self;
        let (from, to) = (input.wrapping_offset(offsets[0]), output.wrapping_offset(offsets[1]));
        let (last_i, last_j) = (writes.len() - K, reads.len() - 2 * K);
        let (mut awaited, mut column) = (if next.is_some() { reads } else { &[] }, 0);
        let next = next.map_or(from, |next| input.wrapping_offset(next));
        macro_rules! tile {
            ($i:expr, $j:expr, $reads:expr, $writes:expr) => {{
                if let [row, rest @ ..] = awaited {
                    (0..K / 2)
                        .for_each(|line| prefetch(next, row + (column + line * LINE) as isize));
                    column += K / 2 * LINE;
                    if column >= writes.len() * W {
                        (awaited, column) = (rest, 0);
                    }
                }
                let mut loaded = [Pair::splat(simd, 0); K];
                let (from, to) = (from.wrapping_add($i * W), to.wrapping_add($j * W));
                // SAFETY: the caller's promise. Byte arrays need no alignment.
                unsafe {
                    for k in 0..K {
                        let read = |half: usize| {
                            from.offset($reads[half][k]).cast::<[u8; VECTOR]>().read()
                        };
                        loaded[k] = pair(simd, [read(0), read(1)]);
                    }
                    let stored = R::apply(loaded);
                    for k in 0..K {
                        to.offset($writes[k]).cast::<[u8; PAIR]>().write(stored[k].to_array());
                    }
                }
            }};
        }
        // SAFETY: each is called with `last_i` or `last_j` at most, so the list has those entries.
        let (read, written) = unsafe {
            (
                |j: usize| &*reads.as_ptr().add(j).cast::<[[isize; K]; 2]>(),
                |i: usize| &*writes.as_ptr().add(i).cast::<[isize; K]>(),
            )
        };
        if along_input {
            for j in (0..reads.len().div_ceil(2 * K)).map(|tile| last_j.min(tile * 2 * K)) {
                let rows = *read(j);
                for i in (0..writes.len().div_ceil(K)).map(|tile| last_i.min(tile * K)) {
                    tile!(i, j, rows, written(i));
                }
            }
        } else {
            for i in (0..writes.len().div_ceil(K)).map(|tile| last_i.min(tile * K)) {
                let rows = *written(i);
                for j in (0..reads.len().div_ceil(2 * K)).map(|tile| last_j.min(tile * 2 * K)) {
                    tile!(i, j, read(j), rows);
                }
            }
        }
    }
}

//! Loads and stores a transposition tile by tile, on several threads.
//!
//! One side is *planar*: each lane is a row of its own. The other is *packed*: it holds one element
//! of every lane, then the next of every lane. A tile is some lanes by one vector of positions.
//! Its stores are scattered, so instead of a writer's order it is the axes that prove that every
//! byte is written.

use std::ops::Range;

use fearless_simd::{Simd, prelude::*};
use smallvec::SmallVec;

use super::{
    buffer::{LINE, Writer, Written},
    program::prefetch,
    threads,
    vector::{Pair, VECTOR, pair, vectorized, vectors},
};
use crate::layout::{Axis, Space, strides};

/// The most tiles that are listed. A last strip may have twice as many.
const LISTED: usize = 128;
/// The bytes that the listed tiles move at most, where there are lanes enough to choose.
const STRIP: usize = 8 << 10;
/// A strip has at least this many tiles, so that it takes whole cache lines of the planar side.
const FEWEST_TILES: usize = 8;

/// The most lanes that may lie on several axes.
pub(crate) const MOST_LISTED_LANES: usize = 256;

/// The offsets of each tile in the input and in the output. Tiles go in pairs.
type Table = SmallVec<[[isize; 2]; 2 * LISTED]>;

/// The axes of a transposition, by their part in it. Strides count bytes: the input's, then the
/// output's.
pub(crate) struct Transposition<'a> {
    /// Whether the input is the planar side.
    pub merges: bool,
    pub width: usize,
    pub offset: isize,
    /// The axes that are contiguous on the packed side, fastest first.
    pub lanes: &'a [Axis<2>],
    /// The axis that is contiguous on the planar side. It must fill a vector.
    pub positions: Axis<2>,
    /// The other axes, slowest first, in the order in which to walk them.
    pub outer: &'a [Axis<2>],
    /// The bytes from what is read now to something that will be read soon.
    pub ahead: isize,
}

/// What happens to a pair of tiles of `K` lanes between its loads and its stores.
pub(crate) trait Rearrange<const K: usize>: Sync {
    fn apply<S: Simd>(&self, loaded: [Pair<S>; K]) -> [Pair<S>; K];
}

/// A checked transposition.
pub(crate) struct Tiles<'a> {
    input: &'a [u8],
    len: usize,
    width: usize,
    merges: bool,
    lanes: usize,
    /// The bytes from one lane to the next on the planar side, if they lie on one axis.
    lane_stride: isize,
    /// Otherwise, each lane's offset there.
    lane_offsets: SmallVec<[isize; MOST_LISTED_LANES]>,
    /// The bytes from one position to the next on the packed side.
    pitch: isize,
    ahead: isize,
    /// The strips, which are the work of one table each. A third operand counts down to the last
    /// of an axis, which takes what is left of it.
    strips: Space<3>,
    /// The table of a strip, and of a last strip.
    tables: [Table; 2],
}

/// The output, of which each thread writes its own strips.
struct Output(*mut u8);

// SAFETY: it stands for a `&mut [u8]`, and no two strips share a byte of it.
unsafe impl Sync for Output {}

impl<'a> Tiles<'a> {
    /// Panics unless the axes read within `input`, and reach each byte of an output once.
    pub fn new(input: &'a [u8], plan: &Transposition) -> Self {
        let &Transposition { merges, width, offset, positions, ahead, .. } = plan;
        let (planar, packed) = if merges { (0, 1) } else { (1, 0) };
        let mut axes: SmallVec<[Axis<2>; 8]> = SmallVec::from_slice(plan.outer);
        axes.extend(plan.lanes.iter().copied().chain([positions]));
        let reads = strides::span(axes.iter().map(|axis| (axis.len, axis.strides[0])));
        assert!(offset + reads.start >= 0);
        assert!((offset + reads.end - 1) as usize + width <= input.len());
        axes.sort_unstable_by_key(|axis| axis.strides[1]);
        let len = dense(&axes, 1, width);
        dense(plan.lanes, packed, width);
        assert!(positions.strides[planar] == width as isize && positions.len * width >= VECTOR);

        let lanes: usize = plan.lanes.iter().map(|axis| axis.len).product();
        let mut tiles = Self {
            input,
            len,
            width,
            merges,
            lanes,
            lane_stride: plan.lanes[0].strides[planar],
            lane_offsets: SmallVec::new(),
            pitch: positions.strides[packed],
            ahead,
            strips: Space::new([0; 3], []),
            tables: Default::default(),
        };
        if let [_, _, ..] = plan.lanes {
            let offsets = &mut tiles.lane_offsets;
            offsets.push(0);
            for axis in plan.lanes {
                let inner = offsets.len();
                (inner..inner * axis.len)
                    .for_each(|lane| offsets.push(offsets[lane - inner] + axis.strides[planar]));
            }
        }
        tiles.list(plan, (STRIP / (lanes * VECTOR)).clamp(FEWEST_TILES, LISTED));
        tiles
    }

    /// The offsets of `K` lanes on the planar side.
    #[inline(always)]
    fn group<const K: usize>(&self, first: usize) -> [isize; K] {
        match self.lane_offsets.get(first..).and_then(<[isize]>::first_chunk) {
            Some(offsets) => *offsets,
            None => std::array::from_fn(|lane| (first + lane) as isize * self.lane_stride),
        }
    }

    /// Lists about `most` tiles: whole axes from the innermost on, and a strip of the next.
    fn list(&mut self, plan: &Transposition, most: usize) {
        let (positions, each) = (plan.positions, VECTOR / plan.width);
        // The last tile of a row overlaps the one before it, so that nothing is left over.
        let row = |len: usize, table: &mut Table| {
            let starts = (0..len).step_by(each).map(|start| start.min(len - each) as isize);
            table.extend(starts.map(|start| positions.strides.map(|stride| start * stride)));
        };
        let repeat = |table: &mut Table, axis: &Axis<2>, len: usize| {
            let inner = table.len();
            for tile in inner..inner * len {
                let [from, to] = table[tile - inner];
                table.push([from + axis.strides[0], to + axis.strides[1]]);
            }
        };
        let ([table, last], mut outer) = (&mut self.tables, plan.outer);
        let (cut, strip);
        if positions.len > most * each {
            (cut, strip) = (positions, most * each);
            row(strip, table);
            row(strip + cut.len % strip, last);
        } else {
            row(positions.len, table);
            while let Some((axis, rest)) = outer.split_last()
                && table.len() * axis.len <= most
            {
                repeat(table, axis, axis.len);
                outer = rest;
            }
            cut = outer.split_off_last().copied().unwrap_or(Axis { len: 1, strides: [0; 2] });
            strip = (most / table.len()).min(cut.len);
            last.extend_from_slice(table);
            repeat(table, &cut, strip);
            repeat(last, &cut, strip + cut.len % strip);
        }
        for table in [table, last] {
            if table.len() % 2 == 1 {
                table.push(table[table.len() - 1]);
            }
        }
        let (count, [from, to]) = (cut.len / strip, cut.strides.map(|s| s * strip as isize));
        let outer = outer
            .iter()
            .map(|&Axis { len, strides: [from, to] }| Axis { len, strides: [from, to, 0] });
        let axes = outer.chain([Axis { len: count, strides: [from, to, -1] }]);
        self.strips = Space::new([plan.offset, 0, count as isize - 1], axes);
    }

    /// Moves `K` lanes of `W` bytes at a time, which must be at most all of them. `PIECE` is the
    /// bytes in one access on the packed side: 8 or 16 if that is what `K` lanes hold, and 16 if
    /// `K` lanes are all, with no gaps between the positions.
    pub fn run<'o, const MERGES: bool, const W: usize, const K: usize, const PIECE: usize>(
        &self,
        rearrange: &impl Rearrange<K>,
        mut out: Writer<'o>,
    ) -> Written<'o> {
        let dense = self.lanes == K && self.pitch == (K * W) as isize && PIECE == VECTOR;
        let pieces = K * W == PIECE && matches!(PIECE, 8 | VECTOR) && self.lanes >= K;
        assert!(
            (MERGES, W, out.room()) == (self.merges, self.width, self.len) && (dense || pieces)
        );
        let output = Output(out.next());
        threads::for_each_range(self.strips.len(), self.len, |range| {
            let output = &output;
            // SAFETY: `new` checked the axes against both buffers. Strips, their tiles and the
            // lanes together are those axes, and the assertion ties the tile's form to them.
            vectorized!(simd => unsafe { self.strips::<_, MERGES, W, K, PIECE>(simd, rearrange, range, output.0) });
        });
        // SAFETY: the axes reach every byte of the output.
        unsafe { out.advance(self.len) };
        out.finish()
    }

    /// # Safety
    ///
    /// `run`'s assertion must hold, `output` have room for the whole, and no other thread be on
    /// these strips.
    #[inline(always)]
    unsafe fn strips<
        S: Simd,
        const MERGES: bool,
        const W: usize,
        const K: usize,
        const PIECE: usize,
    >(
        &self,
        simd: S,
        rearrange: &impl Rearrange<K>,
        range: Range<usize>,
        output: *mut u8,
    ) {
        let (lanes, along) = (self.lanes, self.strips.row().strides);
        let form = Form::<MERGES, W, K, PIECE> { pitch: self.pitch, ahead: self.ahead };
        for (offsets, count) in self.strips.rows(range) {
            for strip in 0..count as isize {
                let [from, to, left] = [0, 1, 2].map(|i| offsets[i] + strip * along[i]);
                let ends = (self.input.as_ptr().wrapping_offset(from), output.wrapping_offset(to));
                let pairs = self.tables[usize::from(left == 0)].as_chunks().0;
                if K * W != PIECE || lanes == K {
                    let lanes = self.group(0);
                    for tiles in pairs {
                        // SAFETY: the caller's promise, for tiles and lanes that exist.
                        unsafe { form.run(simd, rearrange, ends, tiles, &lanes, 0) };
                    }
                    continue;
                }
                // A cache line of the packed side is finished before the next. The last group of
                // lanes overlaps the one before it.
                for line in (0..lanes).step_by(LINE / W) {
                    for tiles in pairs {
                        let mut first = line;
                        while first < lanes.min(line + LINE / W) {
                            let at = first.min(lanes - K);
                            // SAFETY: as above.
                            unsafe { form.run(simd, rearrange, ends, tiles, &self.group(at), at) };
                            first += K;
                        }
                    }
                }
            }
        }
    }
}

/// The bytes that `axes` cover on this side. Panics if they leave a gap or overlap.
fn dense(axes: &[Axis<2>], side: usize, width: usize) -> usize {
    axes.iter().fold(width, |bytes, axis| {
        assert!(axis.len > 0 && axis.strides[side] == bytes as isize, "the axes are not dense");
        bytes * axis.len
    })
}

/// How a tile lies in memory.
struct Form<const MERGES: bool, const W: usize, const K: usize, const PIECE: usize> {
    pitch: isize,
    ahead: isize,
}

impl<const MERGES: bool, const W: usize, const K: usize, const PIECE: usize>
    Form<MERGES, W, K, PIECE>
{
    /// The offset of piece `index` on the packed side: a position's, or the next of a dense run.
    #[inline(always)]
    fn piece(&self, first: usize, index: usize) -> isize {
        match K * W == PIECE {
            true => (first * W) as isize + index as isize * self.pitch,
            false => (index * VECTOR) as isize,
        }
    }

    /// Moves two tiles of these lanes, the first of which is lane `first`.
    ///
    /// # Safety
    ///
    /// Each tile's elements must be readable at `from` and writable at `to`.
    #[inline(always)]
    unsafe fn run<S: Simd>(
        &self,
        simd: S,
        rearrange: &impl Rearrange<K>,
        (from, to): (*const u8, *mut u8),
        tiles: &[[isize; 2]; 2],
        lanes: &[isize; K],
        first: usize,
    ) {
        let from = [from.wrapping_offset(tiles[0][0]), from.wrapping_offset(tiles[1][0])];
        let to = [to.wrapping_offset(tiles[0][1]), to.wrapping_offset(tiles[1][1])];
        let whole = |planar: bool| planar || PIECE == VECTOR;
        let mut loaded = [Pair::splat(simd, 0); K];
        for i in 0..K {
            let at = if MERGES { lanes[i] } else { self.piece(first, i * VECTOR / PIECE) };
            if MERGES || K * W == PIECE || i % 4 == 0 {
                prefetch(from[0], at + self.ahead);
            }
            let mut read = [[0; VECTOR]; 2];
            for tile in 0..2 {
                // SAFETY: only the tile's elements are read. Byte arrays need no alignment.
                read[tile] = unsafe {
                    let first = from[tile].offset(at);
                    match whole(MERGES) {
                        true => first.cast::<[u8; VECTOR]>().read(),
                        false => bytemuck::cast([
                            first.cast::<u64>().read_unaligned(),
                            first.offset(self.pitch).cast::<u64>().read_unaligned(),
                        ]),
                    }
                };
            }
            loaded[i] = pair(simd, read);
        }
        let stored = rearrange.apply(loaded);
        for (tile, to) in to.into_iter().enumerate() {
            for i in 0..K {
                let at = if MERGES { self.piece(first, i * VECTOR / PIECE) } else { lanes[i] };
                let vector = vectors(stored[i])[tile];
                // SAFETY: only the tile's elements are written.
                unsafe {
                    let first = to.offset(at);
                    if whole(!MERGES) {
                        first.cast::<[u8; VECTOR]>().write(vector);
                    } else {
                        let [low, high]: [u64; 2] = bytemuck::cast(vector);
                        first.cast::<u64>().write_unaligned(low);
                        first.offset(self.pitch).cast::<u64>().write_unaligned(high);
                    }
                }
            }
        }
    }
}

//! Loads and stores a transposition tile by tile, on several threads.
//!
//! With few lanes ([`Tiles`]), one side is *planar*: each lane is a row of its own. The other is
//! *packed*: it holds one element of every lane, then the next of every lane. A tile is some lanes
//! by one vector of positions. Where both sides are long ([`Panels`]), square tiles go in panels
//! that fit the L1 cache.
//!
//! The stores are scattered, so instead of a writer's order it is the axes that prove that every
//! byte is written.

use std::{cmp::Reverse, ops::Range};

use fearless_simd::{Simd, prelude::*};
use smallvec::SmallVec;

use super::{
    buffer::{LINE, Writer, Written},
    program::{UNCACHED_FROM, prefetch},
    threads,
    vector::{PAIR, Pair, VECTOR, pair, vectorized, vectors},
};
use crate::{
    kernels::trace,
    layout::{Axis, Space, strides},
};

/// The most tiles that are listed. A last strip may have twice as many.
const LISTED: usize = 128;
/// The bytes that the listed tiles move at most, where there are lanes enough to choose.
const STRIP: usize = 8 << 10;
/// A strip has at least this many tiles, so that it takes whole cache lines of the planar side.
const FEWEST_TILES: usize = 8;

/// The most lanes that may lie on several axes.
pub(crate) const MOST_LISTED_LANES: usize = 256;

/// The bytes of a panel.
const PANEL: usize = 32 << 10;
/// The bytes that a panel writes side by side at least, where there are so many.
const PANEL_ROW: usize = 4 * LINE;
/// The most elements along a panel's side. A last panel may have twice as many.
const LONGEST_SIDE: usize = 256;

/// In place of a piece's bytes: a tile's lanes are all the lanes, and its positions have no gaps.
pub(crate) const DENSE: usize = 0;

/// The offsets of each tile in the input and in the output. Tiles go in pairs.
type Table = SmallVec<[[isize; 2]; 2 * LISTED]>;

/// The offsets of some rows.
type Offsets = SmallVec<[isize; 2 * LONGEST_SIDE]>;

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
    /// The bytes from what is read now to something that will be read soon, or 0.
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
    lane_offsets: Offsets,
    /// The bytes from one position to the next on the packed side.
    pitch: isize,
    ahead: isize,
    /// Whether the tiles of a pair lie side by side in a row. Then only the first is listed.
    wide: bool,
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
    /// Lends `run` the tiles, whose lists are too large to be worth moving. Panics unless the axes
    /// read within `input`, and reach each byte of an output once.
    pub fn with<R>(input: &'a [u8], plan: &Transposition, run: impl FnOnce(&Self) -> R) -> R {
        let &Transposition { merges, width, offset, positions, ahead, .. } = plan;
        let (planar, packed) = if merges { (0, 1) } else { (1, 0) };
        let len = check(input, offset, width, [plan.outer, plan.lanes, &[positions]]);
        dense(plan.lanes, packed, width);
        assert!(positions.strides[planar] == width as isize && positions.len * width >= VECTOR);

        let lanes: usize = plan.lanes.iter().map(|axis| axis.len).product();
        let row = positions.len * width;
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
            // Unless the pairs would overlap much more than single tiles do.
            wide: row >= PAIR && 4 * row.next_multiple_of(PAIR) <= 5 * row.next_multiple_of(VECTOR),
            strips: Space::new([0; 3], []),
            tables: Default::default(),
        };
        if let [_, _, ..] = plan.lanes {
            list_offsets(plan.lanes.iter().copied(), planar, &mut tiles.lane_offsets);
        }
        tiles.list(plan, (STRIP / (lanes * VECTOR)).clamp(FEWEST_TILES, LISTED));
        run(&tiles)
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
        let (positions, each) =
            (plan.positions, if self.wide { PAIR } else { VECTOR } / plan.width);
        let most = if self.wide { most / 2 } else { most };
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
            if !self.wide && table.len() % 2 == 1 {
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

    /// Moves `K` lanes of `W` bytes at a time. `PIECE` is the 8 or 16 bytes that they hold in one
    /// position, or [`DENSE`].
    pub fn run<'o, const MERGES: bool, const W: usize, const K: usize, const PIECE: usize>(
        &self,
        rearrange: &impl Rearrange<K>,
        mut out: Writer<'o>,
    ) -> Written<'o> {
        let dense = self.lanes == K && self.pitch == (K * W) as isize && PIECE == DENSE;
        let pieces = K * W == PIECE && matches!(PIECE, 8 | VECTOR) && self.lanes >= K;
        assert!(
            (MERGES, W, out.room()) == (self.merges, self.width, self.len) && (dense || pieces)
        );
        let output = Output(out.next());
        threads::for_each_range(self.strips.len(), self.len, |range| {
            let output = &output;
            // SAFETY: `with` checked the axes against both buffers. Strips, their tiles and the
            // lanes together are those axes, and the assertion ties the tile's form to them.
            vectorized!(simd => unsafe {
                match self.wide {
                    true => self.strips::<_, MERGES, W, K, PIECE, true>(simd, rearrange, range, output.0),
                    false => self.strips::<_, MERGES, W, K, PIECE, false>(simd, rearrange, range, output.0),
                }
            });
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
        const WIDE: bool,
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
                let table = &self.tables[usize::from(left == 0)][..];
                // The last group of lanes overlaps the one before it.
                let mut next = 0;
                while next < lanes {
                    let first = next.min(lanes - K);
                    let group = self.group(first);
                    let shift = (first * W) as isize;
                    let ends = if MERGES {
                        (ends.0, ends.1.wrapping_offset(shift))
                    } else {
                        (ends.0.wrapping_offset(shift), ends.1)
                    };
                    // SAFETY: the caller's promise, for tiles and lanes that exist.
                    unsafe {
                        if WIDE {
                            for &[from, to] in table {
                                let [planar, packed] = [VECTOR as isize, form.next_tile()];
                                let second = if MERGES {
                                    [from + planar, to + packed]
                                } else {
                                    [from + packed, to + planar]
                                };
                                form.run::<S, true>(
                                    simd,
                                    rearrange,
                                    ends,
                                    [[from, to], second],
                                    &group,
                                );
                            }
                        } else {
                            for &tiles in table.as_chunks().0 {
                                form.run::<S, false>(simd, rearrange, ends, tiles, &group);
                            }
                        }
                    }
                    next += K;
                }
            }
        }
    }
}

/// A transposition whose sides both fill vectors. Strides count bytes, as in [`Transposition`].
pub(crate) struct Panels<'a> {
    pub input: &'a [u8],
    pub offset: isize,
    /// The axes that are contiguous in the input, and those that are in the output, fastest first.
    pub sides: [&'a [Axis<2>]; 2],
    pub outer: &'a [Axis<2>],
}

impl Panels<'_> {
    /// Moves pairs of tiles of `K` by `K` elements of `W` bytes. Panics unless the axes read within
    /// the input and reach each byte of the output once, and the sides fill a vector and a pair.
    pub fn run<'o, const W: usize, const K: usize>(
        &self,
        transpose: &impl Rearrange<K>,
        mut out: Writer<'o>,
    ) -> Written<'o> {
        let len = check(self.input, self.offset, W, [self.outer, self.sides[0], self.sides[1]]);
        assert!(K * W == VECTOR && len == out.room());
        let across = (PANEL / dense(self.sides[0], 0, W)).clamp(PANEL_ROW / W, LONGEST_SIDE);
        let along = (PANEL / dense(self.sides[1], 1, W).min(across * W)).min(LONGEST_SIDE);

        // Two more operands count down to the last panel of each side, which takes what is left.
        let mut axes: SmallVec<[Axis<4>; 8]> =
            self.outer.iter().map(|axis| widened(axis, 1)).collect();
        let (mut starts, mut usual) = ([self.offset, 0, 0, 0], [0; 2]);
        let mut lists = [Offsets::new(), Offsets::new()];
        for (side, most) in [along, across].into_iter().enumerate() {
            let (mut rest, mut inner) = (self.sides[side], 1);
            while let [axis, next, ..] = rest
                && inner * axis.len * next.len.min(2) <= most
            {
                (inner, rest) = (inner * axis.len, &rest[1..]);
            }
            let (whole, cut) = (&self.sides[side][..self.sides[side].len() - rest.len()], rest[0]);
            let strip = match (most / inner).min(cut.len) {
                strip if strip > 2 * K && strip < cut.len => strip - strip % (2 * K),
                strip => strip,
            };
            let longest = Axis { len: strip + cut.len % strip, ..cut };
            list_offsets(whole.iter().copied().chain([longest]), 1 - side, &mut lists[side]);
            let mut strips = Axis { len: cut.len / strip, ..widened(&cut, strip as isize) };
            (strips.strides[2 + side], starts[2 + side]) = (-1, strips.len as isize - 1);
            axes.push(strips);
            axes.extend(rest[1..].iter().map(|axis| widened(axis, 1)));
            usual[side] = inner * strip;
        }
        assert!(usual[0] >= K && usual[1] >= 2 * K);
        axes.sort_by_key(|axis| Reverse(axis.strides[0].abs().min(axis.strides[1])));
        let panels = Space::new(starts, axes);
        // The rows that the inner loop steps between must stay in the cache until it comes back.
        let [written, read] = [0, 1].map(|side| crowding(&lists[side][..usual[side]]));
        let along_input = read > WAYS.max(written);
        trace(if along_input { "shuffle: panels along the input" } else { "shuffle: panels" });

        let output = Output(out.next());
        threads::for_each_range(panels.len(), len, |range| {
            let (output, step) = (&output, panels.row().strides);
            let at = |start: [isize; 4], i: isize| [0, 1, 2, 3].map(|n| start[n] + i * step[n]);
            let places = panels
                .rows(range)
                .flat_map(|(start, count)| (0..count as isize).map(move |i| at(start, i)));
            let mut places = places.peekable();
            while let Some([from, to, lefts @ ..]) = places.next() {
                let [writes, reads] = [0, 1].map(|side| match lefts[side] {
                    0 => &lists[side][..],
                    _ => &lists[side][..usual[side]],
                });
                let input = self.input.as_ptr();
                let next = places
                    .peek()
                    .filter(|_| len >= UNCACHED_FROM)
                    .map(|next| input.wrapping_offset(next[0]));
                let panel = Panel {
                    from: input.wrapping_offset(from),
                    to: output.0.wrapping_offset(to),
                    reads,
                    writes,
                    next,
                };
                // SAFETY: the axes were checked against both buffers, and the panels with their
                // lists are those axes. Each is at least as large as the usual one.
                vectorized!(simd => unsafe { panel.run::<_, W, K>(simd, transpose, along_input) });
            }
        });
        // SAFETY: the axes reach every byte of the output.
        unsafe { out.advance(len) };
        out.finish()
    }
}

/// An axis of panels that takes `step` steps of this one at a time.
fn widened(&Axis { len, strides: [from, to] }: &Axis<2>, step: isize) -> Axis<4> {
    Axis { len, strides: [from * step, to * step, 0, 0] }
}

/// The lines that one set of an L1 cache holds.
const WAYS: usize = 8;

/// The most lines of these rows that fall into one set of an L1 cache.
fn crowding(rows: &[isize]) -> usize {
    let mut sets = [(isize::MIN, 0); 64];
    for line in rows.iter().map(|row| row >> LINE.ilog2()) {
        let (last, count) = &mut sets[line as usize % 64];
        *count += usize::from(std::mem::replace(last, line) != line);
    }
    sets.iter().fold(0, |most, set| most.max(set.1))
}

/// Element `i` of the row at `reads[j]` goes to element `j` of the row at `writes[i]`.
#[derive(Clone, Copy)]
struct Panel<'a> {
    from: *const u8,
    to: *mut u8,
    reads: &'a [isize],
    writes: &'a [isize],
    /// The panel whose input is asked for meanwhile.
    next: Option<*const u8>,
}

impl Panel<'_> {
    /// The last tile along each side overlaps the one before it.
    ///
    /// # Safety
    ///
    /// Its elements must be readable and writable, with no other thread on them. There must be `K`
    /// rows to write at least, and twice as many to read.
    #[inline(always)]
    unsafe fn run<S: Simd, const W: usize, const K: usize>(
        self,
        simd: S,
        transpose: &impl Rearrange<K>,
        along_input: bool,
    ) {
        let Self { from, to, reads, writes, next } = self;
        let (last_i, last_j) = (writes.len() - K, reads.len() - 2 * K);
        let (mut awaited, mut column) = (if next.is_some() { reads } else { &[] }, 0);
        let next = next.unwrap_or(from);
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
                    let stored = transpose.apply(loaded);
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

/// The bytes of the output that these axes make. Panics unless they reach each of them once, and
/// read within `input`.
fn check(input: &[u8], offset: isize, width: usize, axes: [&[Axis<2>]; 3]) -> usize {
    let mut axes: SmallVec<[Axis<2>; 8]> = axes.into_iter().flatten().copied().collect();
    let reads = strides::span(axes.iter().map(|axis| (axis.len, axis.strides[0])));
    assert!(offset + reads.start >= 0);
    assert!((offset + reads.end - 1) as usize + width <= input.len());
    axes.sort_unstable_by_key(|axis| axis.strides[1]);
    dense(&axes, 1, width)
}

/// Lists the offsets, on this side, of all indices of `axes`, of which the first is the fastest.
fn list_offsets(axes: impl Iterator<Item = Axis<2>>, side: usize, offsets: &mut Offsets) {
    offsets.push(0);
    for axis in axes {
        let inner = offsets.len();
        offsets.resize(inner * axis.len, 0);
        let offsets = &mut offsets[..];
        (inner..offsets.len()).for_each(|i| offsets[i] = offsets[i - inner] + axis.strides[side]);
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
    /// The offset of a tile's vector on the packed side.
    #[inline(always)]
    fn vector(&self, index: usize) -> isize {
        match PIECE {
            DENSE => (index * VECTOR) as isize,
            piece => (index * VECTOR / piece) as isize * self.pitch,
        }
    }

    /// The offset of the next tile in a row, on the packed side.
    #[inline(always)]
    fn next_tile(&self) -> isize {
        self.vector(K)
    }

    /// Moves two tiles of these lanes. If `WIDE`, they lie side by side on the planar side.
    ///
    /// # Safety
    ///
    /// Each tile's elements must be readable at `from` and writable at `to`.
    #[inline(always)]
    unsafe fn run<S: Simd, const WIDE: bool>(
        &self,
        simd: S,
        rearrange: &impl Rearrange<K>,
        (from, to): (*const u8, *mut u8),
        tiles: [[isize; 2]; 2],
        lanes: &[isize; K],
    ) {
        let from = [from.wrapping_offset(tiles[0][0]), from.wrapping_offset(tiles[1][0])];
        let to = [to.wrapping_offset(tiles[0][1]), to.wrapping_offset(tiles[1][1])];
        let source = |i: usize| if MERGES { lanes[i] } else { self.vector(i) };
        if self.ahead != 0 {
            // The vectors of a dense run share their cache lines.
            for i in (0..K).step_by(if MERGES || PIECE != DENSE { 1 } else { 2 }) {
                prefetch(from[0], source(i) + self.ahead);
                if !MERGES && PIECE != DENSE {
                    prefetch(from[1], source(i) + self.ahead);
                }
            }
        }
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
        let stored = rearrange.apply(loaded);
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

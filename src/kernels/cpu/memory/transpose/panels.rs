//! Cuts a transposition with two long sides into panels, which fit the L1 cache.

use std::cmp::Reverse;

use fearless_simd::{Simd, prelude::*};
use smallvec::SmallVec;

use super::{
    axes::{Offsets, Output, check, dense, list_offsets, points},
    tile::Rearrange,
};
use crate::{
    kernels::{
        cpu::memory::{
            buffer::{LINE, Writer, Written},
            program::{UNCACHED_FROM, prefetch},
            threads,
            vector::{PAIR, Pair, VECTOR, pair, vectorized},
        },
        trace,
    },
    layout::{Axis, Space},
};

/// The bytes of a panel.
const PANEL: usize = 32 << 10;
/// The bytes that a panel writes side by side at least, where there are so many.
const PANEL_ROW: usize = 4 * LINE;
/// The most elements along a panel's side. A last panel may have twice as many.
const LONGEST_SIDE: usize = 256;

/// A transposition whose sides both fill vectors. Strides count bytes.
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
    pub fn run<'o, R: Rearrange<K>, const W: usize, const K: usize>(
        &self,
        mut out: Writer<'o>,
    ) -> Written<'o> {
        let len = check(self.input, self.offset, W, &[self.outer, self.sides[0], self.sides[1]]);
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
            let (output, mut places) = (&output, points(&panels, range).peekable());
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
                vectorized!(simd => unsafe { panel.run::<_, R, W, K>(simd, along_input) });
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
    unsafe fn run<S: Simd, R: Rearrange<K>, const W: usize, const K: usize>(
        self,
        simd: S,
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

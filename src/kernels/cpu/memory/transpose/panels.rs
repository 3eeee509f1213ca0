//! Cuts a transposition with two long sides into panels, which fit the L1 cache.

use std::{cmp::Reverse, ops::Range};

use smallvec::SmallVec;

use super::axes::{Offsets, check, dense, list_offsets, points};
use crate::{
    kernels::{
        cpu::memory::{buffer::LINE, prefetch::UNCACHED_FROM, vector::VECTOR},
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

/// Panels whose axes were checked. Together they are those axes, and each has a tile's rows to write
/// at least, and twice as many to read.
pub(super) struct Listed<'a> {
    /// The bytes of the output.
    pub len: usize,
    /// Whether the inner loop should go along the input.
    pub along_input: bool,
    panels: Space<4>,
    lists: &'a [Offsets; 2],
    usual: [usize; 2],
}

/// Element `i` of the row at `reads[j]` goes to element `j` of the row at `writes[i]`.
#[derive(Clone, Copy)]
pub(super) struct Panel<'a> {
    /// In the input and in the output.
    pub offsets: [isize; 2],
    pub reads: &'a [isize],
    pub writes: &'a [isize],
    /// The offset of the panel whose input is asked for meanwhile.
    pub next: Option<isize>,
}

impl<'a> Listed<'a> {
    pub fn count(&self) -> usize {
        self.panels.len()
    }

    pub fn panels(&self, range: Range<usize>) -> impl Iterator<Item = Panel<'a>> {
        let mut places = points(&self.panels, range).peekable();
        std::iter::from_fn(move || {
            let [from, to, lefts @ ..] = places.next()?;
            let [writes, reads] = [0, 1].map(|side| match lefts[side] {
                0 => &self.lists[side][..],
                _ => &self.lists[side][..self.usual[side]],
            });
            let next = places.peek().filter(|_| self.len >= UNCACHED_FROM).map(|next| next[0]);
            Some(Panel { offsets: [from, to], reads, writes, next })
        })
    }
}

impl Panels<'_> {
    /// Lends `run` the panels, for tiles of `K` by `K` elements of `W` bytes. Panics unless the axes
    /// read within the input and reach each byte of an output once, and the sides fill a vector and
    /// a pair.
    pub(super) fn list<R, const W: usize, const K: usize>(
        &self,
        run: impl FnOnce(&Listed) -> R,
    ) -> R {
        let len = check(self.input, self.offset, W, &[self.outer, self.sides[0], self.sides[1]]);
        assert!(K * W == VECTOR);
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
        run(&Listed { len, along_input, panels, lists: &lists, usual })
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

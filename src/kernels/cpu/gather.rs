//! Every op that only moves elements. An element is `W` bytes, whatever its dtype.

use std::{mem::MaybeUninit, ops::Range};

use fearless_simd::{Level, dispatch};
use smallvec::{SmallVec, smallvec};

use super::{
    pattern::Pattern,
    prefetch::{LINE, copy_row},
    threads,
    transpose::Transpose,
    view::{View, as_elements},
};
use crate::kernels::{
    Edge, Padding,
    axis_map::Origin,
    source::{Reach, Source, SourceAxis},
};

/// Rows of up to this many bytes are not cut between threads.
const WHOLE_ROWS_UP_TO: usize = 16 << 10;

/// Writes all of `out` from `x`. `ends` is the table of a [`Reach::Runs`].
pub(super) fn run(x: &View, source: &mut Source, ends: &[i64], out: &mut [MaybeUninit<u8>]) {
    let mut width = x.dtype.size();
    assert_eq!(source.len() * width, out.len());
    if source.is_direct() {
        // A short run that stays together is one wider element.
        let run = source.axes.last().map_or(1, |axis| axis.len);
        if let Some(mut grouped) =
            matches!(run * width, 2 | 4 | 8).then(|| source.grouped(run)).flatten()
        {
            grouped.axes.pop();
            (*source, width) = (grouped, run * width);
        }
        if let Some(transpose) = Transpose::new(source, width) {
            return transpose.run(x.bytes, out);
        }
    }
    match width {
        1 => Gather::<1>::run(x.bytes, source, ends, out),
        2 => Gather::<2>::run(x.bytes, source, ends, out),
        4 => Gather::<4>::run(x.bytes, source, ends, out),
        _ => Gather::<8>::run(x.bytes, source, ends, out),
    }
}

/// What the axes so far lead to: an offset in the input, or a constant's bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Spot {
    At(isize),
    Fill(u64),
}

impl Spot {
    /// Follows one more axis. Returns the new spot, and how far it moves with each next output.
    /// Of two constants the later axis's wins, as NumPy pads the axes in order.
    #[inline(always)]
    pub fn follow(self, axis: &SourceAxis, origin: Origin) -> (Self, isize) {
        match (self, origin) {
            (_, Origin::Fill(bits)) | (Self::Fill(bits), _) => (Self::Fill(bits), 0),
            (Self::At(offset), Origin::Read { index, step }) => {
                (Self::At(offset + index as isize * axis.stride), step * axis.stride)
            }
        }
    }

    #[inline(always)]
    pub fn moved(self, by: isize) -> Self {
        match self {
            Self::At(offset) => Self::At(offset + by),
            fill => fill,
        }
    }
}

/// The element whose value is the low `W` bytes of `bits`.
#[inline(always)]
pub(super) fn element<const W: usize>(bits: u64) -> [u8; W] {
    let low = if cfg!(target_endian = "big") { 8 - W } else { 0 };
    std::array::from_fn(|i| bits.to_ne_bytes()[low + i])
}

struct Gather<'a, const W: usize> {
    input: &'a [[u8; W]],
    ends: &'a [i64],
    axes: &'a [SourceAxis],
    /// For each axis, the outputs in one step along it.
    blocks: &'a [usize],
    pattern: Option<Pattern>,
}

// Each method is given the output from its own start to the end of the task. A pattern's vector
// stores may spill into what comes next, which is written afterwards.
impl<const W: usize> Gather<'_, W> {
    fn run(input: &[u8], source: &mut Source, ends: &[i64], out: &mut [MaybeUninit<u8>]) {
        while source.axes.len() < 2 || !source.axes[0].is_direct() {
            source.axes.insert(0, SourceAxis::direct(1, 0));
        }
        let axes = &source.axes[..];
        let mut blocks: SmallVec<[usize; 8]> = smallvec![1; axes.len()];
        for depth in (1..axes.len()).rev() {
            blocks[depth - 1] = blocks[depth] * axes[depth].len;
        }
        let gather = Gather::<W> {
            input: input.as_chunks().0,
            ends,
            axes,
            blocks: &blocks,
            pattern: Pattern::new::<W>(axes, ends),
        };
        let unit = blocks.iter().find(|&&block| block * W <= WHOLE_ROWS_UP_TO);
        let out = as_elements::<[u8; W]>(out);
        threads::for_each_chunk(out, *unit.unwrap_or(&1), |start, out| {
            gather.walk(0, Spot::At(source.offset), start..start + out.len(), out);
        });
    }

    /// Writes the outputs in `range` of the block that the axes from `depth` on make.
    fn walk(
        &self,
        depth: usize,
        spot: Spot,
        range: Range<usize>,
        out: &mut [MaybeUninit<[u8; W]>],
    ) {
        let (axis, block) = (&self.axes[depth], self.blocks[depth]);
        if depth + 1 == self.axes.len() {
            let mut done = 0;
            for segment in axis.segments(range, self.ends) {
                let (spot, step) = spot.follow(axis, segment.origin);
                self.row(spot, step, segment.len, &mut out[done..]);
                done += segment.len;
            }
            return;
        }
        let whole = match range.len() == axis.len * block {
            true => 0..axis.len,
            false => range.start.div_ceil(block)..range.end / block,
        };
        let part = |index: usize, part: Range<usize>, out: &mut [MaybeUninit<[u8; W]>]| {
            let segment = axis.segments(index..index + 1, self.ends).next().expect("one output");
            let within = part.start - index * block..part.end - index * block;
            self.walk(depth + 1, spot.follow(axis, segment.origin).0, within, out);
        };
        let mut done = (whole.start * block).min(range.end) - range.start;
        if done > 0 {
            part(whole.start - 1, range.start..range.start + done, out);
        }
        for segment in axis.segments(whole.clone(), self.ends) {
            let (spot, step) = spot.follow(axis, segment.origin);
            self.panel(depth + 1, spot, step, segment.len, &mut out[done..]);
            done += segment.len * block;
        }
        if done < range.len() {
            part(whole.end, range.start + done..range.end, &mut out[done..]);
        }
    }

    /// Writes `count` whole blocks of the axes from `depth` on, whose spots are `step` apart.
    #[inline]
    fn panel(
        &self,
        depth: usize,
        spot: Spot,
        step: isize,
        count: usize,
        out: &mut [MaybeUninit<[u8; W]>],
    ) {
        let (inner, block) = (&self.axes[depth..], self.blocks[depth - 1]);
        let done = match (spot, &self.pattern) {
            (Spot::Fill(bits), _) if inner.iter().all(|axis| fills_with(axis, bits)) => {
                return self.row(spot, 0, count * block, out);
            }
            (Spot::At(offset), Some(pattern)) if pattern.depth == depth => {
                pattern.run(self.input, offset, step, count, out)
            }
            _ => 0,
        };
        let spots = (done..count).map(|index| (index * block, spot.moved(index as isize * step)));
        match inner {
            // Too few and too short for a pattern. Column by column, the inner loop is the long one.
            [row]
                if let Spot::At(offset) = spot
                    && row.is_direct()
                    && block * W <= 16
                    && count - done <= 256 =>
            {
                for column in 0..block {
                    let first = offset + column as isize * row.stride;
                    for index in done..count {
                        out[index * block + column]
                            .write(self.input[(first + index as isize * step) as usize]);
                    }
                }
            }
            [row] if row.is_direct() => dispatch!(Level::new(), _ => for (at, spot) in spots {
                self.row(spot, row.stride, block, &mut out[at..]);
            }),
            [row] if matches!(row.reach, Reach::Padded(pad) if block <= 3 * pad.kept) => {
                let mut segments = SmallVec::<[_; 6]>::new();
                row.segments(0..block, &[]).for_each(|segment| segments.push(segment));
                let segments = &segments[..];
                dispatch!(Level::new(), _ => for (mut at, spot) in spots {
                    for segment in segments {
                        let (spot, step) = spot.follow(row, segment.origin);
                        self.row(spot, step, segment.len, &mut out[at..]);
                        at += segment.len;
                    }
                })
            }
            _ => spots.for_each(|(at, spot)| self.walk(depth, spot, 0..block, &mut out[at..])),
        }
    }

    /// Writes `len` elements whose sources are `step` apart.
    #[inline(always)]
    fn row(&self, spot: Spot, step: isize, len: usize, out: &mut [MaybeUninit<[u8; W]>]) {
        let offset = match spot {
            Spot::At(offset) => offset as usize,
            Spot::Fill(bits) => return splat(element(bits), len, out),
        };
        match step {
            0 => splat(self.input[offset], len, out),
            1 => {
                let (from, to) = (&self.input[offset..][..len], &mut out[..len]);
                // SAFETY: both slices are that long, and one is borrowed mutably.
                unsafe { copy_row(from.as_ptr().cast(), to.as_mut_ptr().cast(), len * W) };
            }
            -1 => {
                for (out, value) in
                    out.iter_mut().zip(self.input[offset + 1 - len..=offset].iter().rev())
                {
                    out.write(*value);
                }
            }
            _ => {
                for (i, out) in out[..len].iter_mut().enumerate() {
                    out.write(self.input[offset.wrapping_add_signed(i as isize * step)]);
                }
            }
        }
    }
}

/// Whether the axis has no constant of its own but `bits`.
pub(super) fn fills_with(axis: &SourceAxis, bits: u64) -> bool {
    match axis.reach {
        Reach::Padded(Padding { edge: Edge::Constant(fills), .. }) => fills == [bits; 2],
        Reach::Runs(_) => bits == 0,
        _ => true,
    }
}

/// Writes `len` copies. Short runs spill over, so that their length costs no branch.
#[inline(always)]
pub(super) fn splat<const W: usize>(value: [u8; W], len: usize, out: &mut [MaybeUninit<[u8; W]>]) {
    let Some(room) = out.get_mut(..len.next_multiple_of(LINE / W)) else {
        return out[..len].fill(MaybeUninit::new(value));
    };
    let word = u64::from_ne_bytes(std::array::from_fn(|i| value[i % W]));
    for line in room.chunks_exact_mut(LINE / W) {
        // SAFETY: the chunk has a line's bytes, and any bytes are valid elements.
        unsafe { line.as_mut_ptr().cast::<[u64; LINE / 8]>().write_unaligned([word; LINE / 8]) };
    }
}

//! Cuts the result into tiles, and takes each through the passes.
//!
//! A tile has a range of one axis, which is the *cut* one. It has one index of each axis before
//! that, and all of those after it, so it is one stretch of the result. Small images make tiles of
//! several planes, large ones of a few rows, and a long signal of part of a row.

use std::{ops::Range, sync::Arc};

use burn::tensor::DType;
use smallvec::SmallVec;

use super::pass::{AxisPass, TileLines};
use crate::{
    error::{Call, OrPanic},
    kernels::{
        cpu::memory::{
            buffer::{self, LINE, Writer, Written},
            dtype::with_type,
            floats::{narrow_into, widen_into},
            view::View,
        },
        trace,
    },
    layout::{Axis, Space, Strides, strides},
};

/// The bytes of a tile before and after its passes. Any L2 cache holds a few.
const TILE: usize = 128 << 10;
/// A tile of the last axis has a multiple of this many elements, so that it has whole vectors.
const LAST_AXIS_MULTIPLE: usize = 64;
/// The bytes after a tile in its buffer, which spare its last loads and stores their slow form.
const SLACK: usize = 4 * LINE;

pub(super) struct TiledAxis {
    pub input: usize,
    pub output: usize,
    /// In the input.
    pub stride: isize,
    /// `None` if the axis is kept.
    pub pass: Option<Arc<dyn AxisPass>>,
}

impl TiledAxis {
    /// The inputs that these outputs need.
    fn inputs(&self, outputs: &Range<usize>) -> Range<usize> {
        self.pass.as_ref().map_or_else(|| outputs.clone(), |pass| pass.reach().of(outputs))
    }

    /// About how many inputs `count` outputs need.
    fn needs(&self, count: usize) -> usize {
        let first = self.pass.as_ref().map_or(1, |pass| pass.reach().widest);
        let others = (count as u128 - 1) * self.input as u128 / self.output as u128;
        self.input.min(first + others as usize)
    }
}

/// A range of each axis.
type Ranges = SmallVec<[Range<usize>; 8]>;

pub(super) struct Tiling<'a> {
    call: Call<'a>,
    x: &'a View<'a>,
    /// What the passes read and write.
    dtype: DType,
    axes: Vec<TiledAxis>,
    cut: usize,
    /// The most indices of the cut axis in one tile.
    each: usize,
    /// The resized axes, in the order of their passes.
    order: SmallVec<[usize; 8]>,
}

impl<'a> Tiling<'a> {
    pub fn new(call: Call<'a>, x: &'a View<'a>, axes: Vec<TiledAxis>, dtype: DType) -> Self {
        let axes = merged(axes);
        let (room, last) = (TILE / dtype.size(), axes.len() - 1);
        // The elements of a tile that has one index of the cut axis: before, and after.
        let sizes = |cut: usize| {
            let (single, whole) = axes.split_at(cut + 1);
            let inputs = single.iter().map(|axis| axis.needs(1));
            let inputs: usize = inputs.chain(whole.iter().map(|axis| axis.input)).product();
            (inputs, whole.iter().map(|axis| axis.output).product::<usize>())
        };
        let fits = |(inputs, outputs): (usize, usize)| inputs.max(outputs) <= room;
        let cut = (0..last).find(|&cut| fits(sizes(cut))).unwrap_or(last);
        let ((inputs, outputs), axis) = (sizes(cut), &axes[cut]);
        let spare_inputs = (room / (inputs / axis.needs(1))).saturating_sub(axis.needs(1));
        let more = spare_inputs as u128 * axis.output as u128 / axis.input as u128;
        let each = (1 + more.min(room as u128) as usize).min(room / outputs);
        let each = if cut == last { each.next_multiple_of(LAST_AXIS_MULTIPLE) } else { each };

        // Axes that shrink go first, so that no pass makes more than the tile's input or result. A
        // later axis has the dearer pass, so it goes where the tile is smallest.
        let shrinks = |&index: &usize| {
            let count = match index.cmp(&cut) {
                std::cmp::Ordering::Less => 1,
                std::cmp::Ordering::Equal => each.min(axis.output),
                std::cmp::Ordering::Greater => axes[index].output,
            };
            count < axes[index].needs(count)
        };
        let resized = || (0..axes.len()).filter(|&index| axes[index].pass.is_some());
        let growing = resized().rev().filter(|index| !shrinks(index));
        let order = resized().filter(shrinks).chain(growing).collect();
        Self { call, x, dtype, axes, cut, each, order }
    }

    pub fn write<'w>(&self, out: Writer<'w>) -> Written<'w> {
        let (width, len) = (self.x.dtype.size(), self.axes[self.cut].output);
        let unit = self.axes[self.cut + 1..].iter().map(|axis| axis.output).product::<usize>();
        let read = self.x.shape.iter().product::<usize>().saturating_mul(width);
        let moves = read.saturating_add(out.room());
        out.in_parts(unit * width, moves, |part, out| {
            let (mut at, end) = (part.start / (unit * width), part.end / (unit * width));
            let mut tile: Ranges = self.axes.iter().map(|axis| 0..axis.output).collect();
            while at < end {
                let (mut outer, first) = (at / len, at % len);
                let count = (self.each - first % self.each).min(len - first).min(end - at);
                tile[self.cut] = first..first + count;
                for (range, axis) in tile[..self.cut].iter_mut().zip(&self.axes).rev() {
                    *range = outer % axis.output..outer % axis.output + 1;
                    outer /= axis.output;
                }
                self.write_tile(&tile, out);
                at += count;
            }
        })
    }

    fn write_tile(&self, tile: &Ranges, out: &mut Writer) {
        let mut held: Ranges = self.axes.iter().zip(tile).map(|(a, t)| a.inputs(t)).collect();
        let strides: Strides = self.axes.iter().map(|axis| axis.stride).collect();
        let starts = held.iter().zip(&strides).map(|(held, stride)| held.start as isize * stride);
        let input = TileMemory {
            bytes: self.x.bytes,
            offset: self.x.offset + starts.sum::<isize>(),
            strides,
        };
        let converts = self.dtype != self.x.dtype;
        let readable = !converts && input.lines(&held, self.order[0]).is_some();
        let mut buffer =
            (!readable).then(|| self.buffer(&held, |out| self.stage(&input, &held, out)));

        for (turn, &axis) in self.order.iter().enumerate() {
            let dense = buffer.as_deref().map(|words| TileMemory::dense(words, &held));
            let lines = dense.as_ref().unwrap_or(&input).lines(&held, axis);
            let lines = lines.expect("the input was found readable, and a buffer is dense");
            let pass = self.axes[axis].pass.as_ref().expect("it is a resized axis");
            let run = |out: &mut Writer| pass.run(&lines, tile[axis].clone(), out);
            if turn + 1 == self.order.len() && !converts {
                return run(out);
            }
            held[axis] = tile[axis].clone();
            buffer = Some(self.buffer(&held, run));
        }
        let wide: &[f32] = bytemuck::cast_slice(buffer.as_deref().expect("a pass has run"));
        narrow_into(&wide[..elements(tile)], self.x.dtype, out);
    }

    /// Appends a part of the input that the first pass cannot read where it lies.
    fn stage(&self, input: &TileMemory, held: &Ranges, out: &mut Writer) {
        trace("resize: staged");
        let space = input.space(held, 0..held.len());
        let Axis { len, strides: [stride] } = space.row();
        space.rows(0..space.len()).for_each(|([offset], _)| match self.dtype == self.x.dtype {
            true => with_type!(width, self.dtype.size(), T => {
                let values = self.x.elements::<T>();
                out.extend(len, |i| values[(offset + i as isize * stride) as usize]);
            }),
            false => widen_into::<f32>((input.bytes, self.x.dtype), [offset, stride], len, out),
        });
    }

    /// New memory for a tile with these ranges, which `write` fills.
    fn buffer(&self, held: &Ranges, write: impl Fn(&mut Writer)) -> Vec<u64> {
        let bytes = elements(held).saturating_mul(self.dtype.size());
        let words = bytes.saturating_add(SLACK) / size_of::<u64>();
        buffer::filled(self.call.reserve(words).or_panic(), words, &mut |mut out| {
            write(&mut out);
            out.fill(0, out.room());
            out.finish()
        })
    }
}

fn elements(ranges: &Ranges) -> usize {
    ranges.iter().map(Range::len).product()
}

/// The same axes, with neighbours that are kept joined, and those of length 1 dropped.
fn merged(mut axes: Vec<TiledAxis>) -> Vec<TiledAxis> {
    axes.retain(|axis| axis.pass.is_some() || axis.input > 1);
    axes.dedup_by(|inner, outer| {
        let kept = inner.pass.is_none() && outer.pass.is_none();
        let joins = kept && outer.stride == inner.stride * inner.input as isize;
        if joins {
            let len = outer.input * inner.input;
            *outer = TiledAxis { input: len, output: len, stride: inner.stride, pass: None };
        }
        joins
    });
    axes
}

/// Where a tile lies: in the input, or in a buffer between two passes.
struct TileMemory<'a> {
    bytes: &'a [u8],
    /// Of the tile's first element.
    offset: isize,
    strides: Strides,
}

impl<'a> TileMemory<'a> {
    fn dense(words: &'a [u64], held: &Ranges) -> Self {
        let lens: SmallVec<[usize; 8]> = held.iter().map(Range::len).collect();
        Self { bytes: bytemuck::cast_slice(words), offset: 0, strides: strides::contiguous(&lens) }
    }

    /// Some of the tile's axes, merged.
    fn space(&self, held: &Ranges, axes: Range<usize>) -> Space<1> {
        let axis = |axis: usize| Axis { len: held[axis].len(), strides: [self.strides[axis]] };
        Space::new([self.offset], axes.map(axis))
    }

    /// The tile as lines along `axis`, if it lies so.
    fn lines(&self, held: &Ranges, axis: usize) -> Option<TileLines<'a>> {
        let (before, after) = (self.space(held, 0..axis), self.space(held, axis + 1..held.len()));
        let ([Axis { len: count, strides: [stride] }], [Axis { len: depth, strides: [1] }]) =
            (&before.axes[..], &after.axes[..])
        else {
            return None;
        };
        let (step, is_last) = (self.strides[axis], axis + 1 == held.len());
        let offset = self.offset - held[axis].start as isize * step;
        let (count, stride, depth) = (*count, *stride, *depth);
        (step == 1 || !is_last).then_some(TileLines {
            bytes: self.bytes,
            offset,
            count,
            stride,
            step,
            depth,
        })
    }
}

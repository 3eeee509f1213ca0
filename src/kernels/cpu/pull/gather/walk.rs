//! Walks a gather's axes down to its compiled blocks, or to its rows.

use std::ops::Range;

use bytemuck::Pod;
use smallvec::{SmallVec, smallvec};

use super::{
    compile::{COMPILED_FROM, Compiled},
    small,
    spot::{Spot, constants, element},
};
use crate::{
    kernels::{
        cpu::memory::{
            buffer::Writer,
            dtype::{repeated, with_type},
            program::{Blocks, Series},
            vector::{PAIR, load, vectorized},
        },
        trace,
    },
    layout::MappedAxis,
    task::{Rule, Segment},
};

/// Parts of up to this many bytes are not cut between threads, or between scratch buffers.
const WHOLE_UP_TO: usize = 4 << 10;
/// Below this many bytes, a row is not worth a call to `memcpy`.
const SHORT_ROW: usize = 32;

/// A gather that can write any range of its output, from any offset in its input.
pub(crate) struct Gather<'a> {
    input: &'a [u8],
    width: usize,
    axes: &'a [MappedAxis],
    ends: &'a [i64],
    /// For each depth, the outputs of the axes from there on.
    lens: SmallVec<[usize; 8]>,
    compiled: Option<Box<Compiled>>,
}

impl<'a> Gather<'a> {
    #[inline]
    pub fn new(input: &'a [u8], width: usize, axes: &'a [MappedAxis], ends: &'a [i64]) -> Self {
        Self::among(1, input, width, axes, ends)
    }

    /// One of `count` gathers that each thread runs in turn, which leaves each more memory.
    #[inline]
    pub fn among(
        count: usize,
        input: &'a [u8],
        width: usize,
        axes: &'a [MappedAxis],
        ends: &'a [i64],
    ) -> Self {
        let mut lens: SmallVec<[usize; 8]> = smallvec![1; axes.len() + 1];
        for depth in (0..axes.len()).rev() {
            lens[depth] = lens[depth + 1] * axes[depth].len();
        }
        let compiled = Compiled::new(axes, width, ends, count.clamp(1, 4)).map(Box::new);
        Self { input, width, axes, ends, lens, compiled }
    }

    /// The outputs that are best written together.
    pub fn unit(&self) -> usize {
        let group = self.compiled.as_ref().and_then(|compiled| compiled.group.as_ref());
        let whole = self.lens.iter().copied().find(|len| len * self.width <= WHOLE_UP_TO);
        whole.unwrap_or(1).max(group.map_or(1, |(_, group)| group.len() / self.width))
    }

    /// Appends the outputs in `range`.
    #[inline]
    pub fn write(&self, offset: isize, range: Range<usize>, out: &mut Writer) {
        match self.axes {
            _ if range.is_empty() => {}
            [] => self.row(Spot::At(offset), 1, range.len(), out),
            [_, .., row]
                if row.len() <= small::LONGEST_ROW
                    && range.len() == self.lens[0]
                    && range.len() * self.width < COMPILED_FROM =>
            {
                small::write(self.input, self.width, self.axes, self.ends, offset, out)
            }
            _ => self.walk(0, Spot::At(offset), range, out),
        }
    }

    /// Appends the outputs in `range` of the block that the axes from `depth` on make.
    fn walk(&self, depth: usize, spot: Spot, range: Range<usize>, out: &mut Writer) {
        if let (Spot::At(offset), Some(compiled)) = (spot, &self.compiled)
            && let Some((_, table)) = compiled.table.as_ref().filter(|table| table.0 == depth)
            && let (unit, program, series) = compiled.unit()
            && let each = self.lens[unit]
            && range.start.is_multiple_of(each)
            && range.end.is_multiple_of(each)
        {
            let table = Some((table, [range.start / each, range.end / each]));
            let first = offset * self.width as isize;
            return program.run(
                self.input,
                Blocks { first, step: 0, count: 1, table, series },
                out,
            );
        }
        let (axis, block) = (&self.axes[depth], self.lens[depth + 1]);
        let whole = match range.len() == self.lens[depth] {
            true => 0..axis.len(),
            false => range.start.div_ceil(block)..range.end / block,
        };
        let part = |index: usize, part: Range<usize>, out: &mut Writer| {
            let segment =
                axis.map.segments(index..index + 1, self.ends).next().expect("one output");
            let within = part.start - index * block..part.end - index * block;
            self.walk(depth + 1, spot.follow(axis, segment.origin).0, within, out);
        };
        let head = range.start..(whole.start * block).min(range.end);
        if !head.is_empty() {
            part(whole.start - 1, head.clone(), out);
        }
        match (spot, axis.map.rule) {
            (Spot::At(offset), Rule::Runs { .. }) if depth + 1 == self.axes.len() => {
                with_type!(width, self.width, T => self.runs::<T>(offset, axis.stride, whole.clone(), out));
            }
            (Spot::At(offset), Rule::Runs { .. })
                if let [cell] = &self.axes[depth + 1..]
                    && cell.is_direct()
                    && cell.stride == 1 =>
            {
                self.runs_of_cells(offset, axis, block * self.width, whole.clone(), out);
            }
            _ => {
                for segment in axis.map.segments(whole.clone(), self.ends) {
                    let (spot, step) = spot.follow(axis, segment.origin);
                    self.panel(depth + 1, spot, step, segment.len, out);
                }
            }
        }
        let tail = head.end.max(whole.end * block)..range.end;
        if !tail.is_empty() {
            part(whole.end, tail, out);
        }
    }

    /// Appends `count` whole blocks of the axes from `depth` on, whose spots are `step` apart.
    #[inline]
    fn panel(&self, depth: usize, spot: Spot, step: isize, count: usize, out: &mut Writer) {
        let (inner, width) = (&self.axes[depth..], self.width as isize);
        match (spot, &self.compiled) {
            (Spot::Fill(bits), _) if constants(inner).all(|other| other == bits) => {
                return self.row(spot, 0, count * self.lens[depth], out);
            }
            (Spot::At(offset), Some(compiled)) => {
                let (first, (unit, program, series)) = (offset * width, compiled.unit());
                let blocks = Blocks { first, step: step * width, count, table: None, series: None };
                match (&compiled.group, &compiled.table) {
                    (Some((size, group)), _)
                        if compiled.depth == depth && step == self.axes[depth - 1].stride =>
                    {
                        let (step, len) = (blocks.step * *size as isize, compiled.block.len());
                        let series = Series { step, len: count * len };
                        return group.run_series(self.input, first, series, out);
                    }
                    (_, Some((listed, table))) if *listed == depth => {
                        let table = Some((table, [0, table.len()]));
                        return program.run(self.input, Blocks { table, series, ..blocks }, out);
                    }
                    _ if unit == depth => {
                        return program.run(self.input, Blocks { series, ..blocks }, out);
                    }
                    _ if compiled.depth == depth => {
                        return compiled.block.run(self.input, blocks, out);
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        let spots = (0..count).map(|index| spot.moved(index as isize * step));
        match (inner, spot) {
            ([], _) => self.row(spot, step, count, out),
            ([row], Spot::At(offset)) if row.is_direct() => {
                with_type!(width, self.width, T => self.rows::<T>(offset, [step, row.stride], [count, row.len()], out));
            }
            _ => spots.for_each(|spot| self.walk(depth, spot, 0..self.lens[depth], out)),
        }
    }

    /// Appends `len` elements whose sources are `step` apart.
    #[inline]
    fn row(&self, spot: Spot, step: isize, len: usize, out: &mut Writer) {
        match spot {
            Spot::At(offset) => {
                with_type!(width, self.width, T => self.rows::<T>(offset, [0, step], [1, len], out))
            }
            Spot::Fill(bits) if len * self.width <= 8 * SHORT_ROW => {
                out.fill(repeated(bits, self.width), len * self.width)
            }
            Spot::Fill(bits) => {
                vectorized!(_ => out.fill(repeated(bits, self.width), len * self.width))
            }
        }
    }

    /// Appends `count` rows of `len` elements, with these strides.
    fn rows<T: Pod + Into<i64>>(
        &self,
        offset: isize,
        [apart, step]: [isize; 2],
        [count, len]: [usize; 2],
        out: &mut Writer,
    ) {
        let (width, starts) = (size_of::<T>(), (0..count as isize).map(|row| offset + row * apart));
        let input = self.input;
        match step {
            0 if len * width >= SHORT_ROW => vectorized!(_ => for start in starts {
                out.fill(pattern::<T>(input, start), len * width);
            }),
            1 if len * width >= SHORT_ROW => {
                starts.for_each(|start| out.copy(&input[start as usize * width..][..len * width]));
            }
            _ => starts.for_each(|start| {
                out.extend(len, move |i| element::<T>(input, start + i as isize * step))
            }),
        }
    }

    /// Appends the outputs in `range` of an axis in runs, each of which is a contiguous `cell` of bytes.
    fn runs_of_cells(
        &self,
        offset: isize,
        axis: &MappedAxis,
        cell: usize,
        range: Range<usize>,
        out: &mut Writer,
    ) {
        trace("gather: runs of cells");
        let (input, width) = (self.input, self.width as isize);
        vectorized!(_ => out.in_registers(#[inline(always)] |out| {
            for Segment { len, origin } in axis.map.segments(range, self.ends) {
                let Spot::At(from) = Spot::At(offset).follow(axis, origin).0 else {
                    out.fill(0, len * cell);
                    continue;
                };
                match cell {
                    ..=PAIR => repeat_front::<PAIR>(load(input, from * width), cell, len, out),
                    _ if cell <= 4 * PAIR => repeat_front::<{ 4 * PAIR }>(load(input, from * width), cell, len, out),
                    _ => (0..len).for_each(|_| out.copy(&input[(from * width) as usize..][..cell])),
                }
            }
        }));
    }

    /// Appends the outputs in `range` of a row whose elements each fill a run.
    fn runs<T: Pod + Into<i64>>(
        &self,
        offset: isize,
        stride: isize,
        range: Range<usize>,
        out: &mut Writer,
    ) {
        trace("gather: runs");
        let first = if range.start > 0 {
            self.ends.partition_point(|&end| end as usize <= range.start)
        } else {
            0
        };
        #[inline(always)]
        fn fill<T: Pod + Into<i64>>(
            input: &[u8],
            [mut from, stride]: [isize; 2],
            ends: &[i64],
            range: Range<usize>,
            out: &mut Writer,
        ) {
            let mut at = range.start;
            for &end in ends {
                let end = range.end.min(end as usize);
                out.fill(pattern::<T>(input, from), (end - at) * size_of::<T>());
                (at, from) = (end, from + stride);
                if at == range.end {
                    break;
                }
            }
            out.fill(0, (range.end - at) * size_of::<T>());
        }
        let (from, ends) = ([offset + first as isize * stride, stride], &self.ends[first..]);
        vectorized!(_ => out.in_registers(#[inline(always)] |out| fill::<T>(self.input, from, ends, range, out)));
    }
}

/// Appends the first `len` of these bytes, `count` times.
#[inline(always)]
fn repeat_front<const N: usize>(bytes: [u8; N], len: usize, count: usize, out: &mut Writer) {
    for _ in 0..count {
        out.push_front_of(bytes, len);
    }
}

/// A word that repeats the element.
#[inline(always)]
fn pattern<T: Pod + Into<i64>>(input: &[u8], offset: isize) -> u64 {
    let bits = element::<T>(input, offset).into() as u64 & (u64::MAX >> (64 - 8 * size_of::<T>()));
    repeated(bits, size_of::<T>())
}

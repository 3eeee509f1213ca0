//! Walks a gather's axes down to its compiled motifs, or to its rows.

use std::ops::Range;

use bytemuck::Pod;
use smallvec::{SmallVec, smallvec};

use super::{
    address::{Address, constants, element, repeated_element},
    compile::Compiled,
    edges,
    motifs::{Motifs, Series},
    runs::RunsAxis,
};
use crate::{
    kernels::cpu::memory::{
        buffer::Writer,
        dtype::{repeated, with_type},
        vector::vectorized,
    },
    layout::MappedAxis,
    task::Rule,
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
    /// The elements have `width` bytes. `ends` is the table of a `Rule::Runs`.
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

    /// The number of outputs that are best written together.
    pub fn unit(&self) -> usize {
        let group = self.compiled.as_ref().and_then(|compiled| compiled.group.as_ref());
        let whole = self.lens.iter().copied().find(|len| len * self.width <= WHOLE_UP_TO);
        whole.unwrap_or(1).max(group.map_or(1, |group| group.len() / self.width))
    }

    /// Appends the outputs in `range`, of the source that begins at `offset`.
    #[inline]
    pub fn write(&self, offset: isize, range: Range<usize>, out: &mut Writer) {
        match self.axes {
            _ if range.is_empty() => {}
            [] => self.row(Address::Input(offset), 1, range.len(), out),
            _ => self.walk(0, Address::Input(offset), range, out),
        }
    }

    /// Appends the outputs in `range` of the axes from `depth` on.
    ///
    /// The range may begin and end within an index of the first of those. Such a head and tail are
    /// walked by themselves, one axis further down.
    fn walk(&self, depth: usize, from: Address, range: Range<usize>, out: &mut Writer) {
        if self.part_of_table(depth, from, &range, out).is_some() {
            return;
        }
        let (axis, each) = (&self.axes[depth], self.lens[depth + 1]);
        let whole = match range.len() == self.lens[depth] {
            true => 0..axis.len(),
            false => range.start.div_ceil(each)..range.end / each,
        };
        let within = |index: usize, part: Range<usize>, out: &mut Writer| {
            let segment = axis.map.segments(index..index + 1, self.ends).next();
            let (from, _) = from.follow(axis, segment.expect("one output").origin);
            self.walk(depth + 1, from, part.start - index * each..part.end - index * each, out);
        };
        let head = range.start..(whole.start * each).min(range.end);
        let tail = head.end.max(whole.end * each)..range.end;
        if !head.is_empty() {
            within(whole.start - 1, head, out);
        }
        self.indices(depth, from, whole.clone(), out);
        if !tail.is_empty() {
            within(whole.end, tail, out);
        }
    }

    /// Appends all outputs of these indices of the axis at `depth`, segment by segment.
    #[inline]
    fn indices(&self, depth: usize, from: Address, indices: Range<usize>, out: &mut Writer) {
        let (axis, width) = (&self.axes[depth], self.width);
        if let (Address::Input(offset), Rule::Runs { .. }) = (from, axis.map.rule)
            && depth + 1 == self.axes.len()
        {
            let runs = RunsAxis { input: self.input, offset, axis, ends: self.ends };
            return with_type!(width, width, T => runs.of_elements::<T>(indices, out));
        }
        for segment in axis.map.segments(indices, self.ends) {
            let (from, step) = from.follow(axis, segment.origin);
            self.segment(depth + 1, from, step, segment.len, out);
        }
    }

    /// Appends all outputs of the axes from `depth` on, `count` times, from addresses `step` apart.
    #[inline]
    fn segment(&self, depth: usize, from: Address, step: isize, count: usize, out: &mut Writer) {
        if self.compiled_segment(depth, from, step, count, out).is_some() {
            return;
        }
        match (&self.axes[depth..], from) {
            ([], _) => self.row(from, step, count, out),
            (inner, Address::Constant(bits)) if constants(inner).all(|other| other == bits) => {
                self.row(from, 0, count * self.lens[depth], out)
            }
            ([row], Address::Input(offset)) if row.is_direct() => {
                let (strides, shape) = ([step, row.stride], [count, row.len()]);
                with_type!(width, self.width, T => self.rows::<T>(offset, strides, shape, out));
            }
            _ => {
                for index in 0..count as isize {
                    self.walk(depth, from.moved(index * step), 0..self.lens[depth], out);
                }
            }
        }
    }

    /// [`segment`](Self::segment) as one run of a program, if these axes are compiled.
    #[inline]
    fn compiled_segment(
        &self,
        depth: usize,
        from: Address,
        step: isize,
        count: usize,
        out: &mut Writer,
    ) -> Option<()> {
        let (compiled, width) = (self.compiled.as_ref()?, self.width as isize);
        let (first, is_in_order) = (from.offset()? * width, step == self.axes[depth - 1].stride);
        let step = step * width;
        if depth == compiled.depth {
            let (program, series) = match &compiled.group {
                Some(group) if is_in_order => (group, compiled.in_groups(group, step, count)),
                _ => (&compiled.motif, Series { step, len: count * compiled.motif.len() }),
            };
            edges::run(program, self.input, Motifs::one_series(first, series), out);
            return Some(());
        }
        let (unit, program, series) = compiled.unit();
        let motifs = Motifs { step, count, ..Motifs::one_series(first, series) };
        let table = match &compiled.table {
            Some((listed, table)) if *listed == depth => table.part(0..table.entries().len()),
            _ if unit == depth => motifs.table,
            _ => return None,
        };
        edges::run(program, self.input, Motifs { table, ..motifs }, out);
        Some(())
    }

    /// [`walk`](Self::walk) as one run of a program, if the range is whole entries of the table.
    #[inline]
    fn part_of_table(
        &self,
        depth: usize,
        from: Address,
        range: &Range<usize>,
        out: &mut Writer,
    ) -> Option<()> {
        let compiled = self.compiled.as_ref()?;
        let (_, table) = compiled.table.as_ref().filter(|(listed, _)| *listed == depth)?;
        let (unit, program, series) = compiled.unit();
        let entry = |at: usize| at.is_multiple_of(self.lens[unit]).then(|| at / self.lens[unit]);
        let table = table.part(entry(range.start)?..entry(range.end)?);
        let first = from.offset()? * self.width as isize;
        edges::run(program, self.input, Motifs { table, ..Motifs::one_series(first, series) }, out);
        Some(())
    }

    /// Appends `len` elements whose sources are `step` apart.
    #[inline]
    fn row(&self, address: Address, step: isize, len: usize, out: &mut Writer) {
        match address {
            Address::Input(offset) => {
                with_type!(width, self.width, T => self.rows::<T>(offset, [0, step], [1, len], out))
            }
            Address::Constant(bits) if len * self.width <= 8 * SHORT_ROW => {
                out.fill(repeated(bits, self.width), len * self.width)
            }
            Address::Constant(bits) => {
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
                out.fill(repeated_element::<T>(input, start), len * width);
            }),
            1 if len * width >= SHORT_ROW => {
                starts.for_each(|start| out.copy(&input[start as usize * width..][..len * width]));
            }
            _ => starts.for_each(|start| {
                out.extend(len, move |i| element::<T>(input, start + i as isize * step))
            }),
        }
    }
}

//! Cuts the result into sections, and takes each through a pass for every resized axis.
//!
//! A section has a range of one axis, which is the *cut* one. It has one index of each axis before
//! that, and all of those after it, so it is one stretch of the result. With small images a section
//! is several planes, with large ones a few rows, and with a long signal part of a row.

use std::{cmp::Ordering, ops::Range};

use burn::tensor::DType;
use smallvec::SmallVec;

use super::{
    axes::ResizeAxis,
    lines::SectionLines,
    rows::{self, EarlierAxis},
    weigh::Weights,
};
use crate::{
    error::{Call, OrPanic},
    kernels::{
        cpu::memory::{
            buffer::{self, LINE, Writer, Written},
            floats::{Real, narrow_into, widen_into},
            view::View,
        },
        trace,
    },
    layout::{Axis, Space, Strides, strides},
};

/// The bytes of a section before and after its passes. Any L2 cache holds a few.
const SECTION: usize = 128 << 10;
/// A section of the last axis has a multiple of this many elements, so that it has whole vectors.
const LAST_AXIS_MULTIPLE: usize = 64;
/// With fewer channels, a pass of two axes would spend its time on their taps.
const SHARED_FROM: usize = 16;
/// From this many channels on, such a pass is bound by memory, so that a store which it saves is
/// worth two more loads.
const STORES_COUNT_FROM: usize = 64;
/// The bytes after a section in its buffer, so that its last store can be a whole vector.
const SLACK: usize = 4 * LINE;

impl<A> ResizeAxis<Weights<A>> {
    /// The inputs that these outputs need.
    fn inputs(&self, outputs: &Range<usize>) -> Range<usize> {
        self.table.as_ref().map_or_else(|| outputs.clone(), |table| table.reach.of(outputs))
    }

    /// About how many inputs `count` outputs need.
    fn needs(&self, count: usize) -> usize {
        let first = self.table.as_ref().map_or(1, |table| table.reach.widest);
        let others = (count as u128 - 1) * self.input as u128 / self.output as u128;
        self.input.min(first + others as usize)
    }
}

/// A range of each axis.
type Ranges = SmallVec<[Range<usize>; 8]>;

/// The passes write `A`. Half floats are rounded once, after the last.
pub(super) struct Sections<'a, A> {
    call: Call<'a>,
    x: &'a View<'a>,
    axes: &'a [ResizeAxis<Weights<A>>],
    cut: usize,
    /// The most indices of the cut axis in one section.
    each: usize,
    /// In their order, each as the one or two axes that it resizes.
    passes: Ranges,
}

impl<'a, A: Real> Sections<'a, A> {
    pub fn new(call: Call<'a>, x: &'a View<'a>, axes: &'a [ResizeAxis<Weights<A>>]) -> Self {
        let (cut, each) = largest_section(axes, SECTION / size_of::<A>());
        let shared = shared_pass(axes);
        // The axes that shrink go first, so that no pass makes more than the section's input or
        // result. A later axis has the dearer pass, so it goes where the section is smallest.
        let shrinks = |&axis: &usize| {
            let count = match axis.cmp(&cut) {
                Ordering::Less => 1,
                Ordering::Equal => each.min(axes[axis].output),
                Ordering::Greater => axes[axis].output,
            };
            count < axes[axis].needs(count)
        };
        let shares = |axis: usize| shared == Some(axis + 1);
        let passes = || (0..axes.len()).filter(|&axis| axes[axis].table.is_some() && !shares(axis));
        let growing = passes().rev().filter(|axis| !shrinks(axis));
        let first = |axis: usize| axis - usize::from(shared == Some(axis));
        let passes = passes().filter(shrinks).chain(growing).map(|axis| first(axis)..axis + 1);
        Self { call, x, axes, cut, each, passes: passes.collect() }
    }

    pub fn write<'w>(&self, out: Writer<'w>) -> Written<'w> {
        let (width, len) = (self.x.dtype.size(), self.axes[self.cut].output);
        let unit = self.axes[self.cut + 1..].iter().map(|axis| axis.output).product::<usize>();
        let read = self.x.shape.iter().product::<usize>().saturating_mul(width);
        let moves = read.saturating_add(out.room());
        out.in_parts(unit * width, moves, |part, out| {
            let (mut at, end) = (part.start / (unit * width), part.end / (unit * width));
            let mut section: Ranges = self.axes.iter().map(|axis| 0..axis.output).collect();
            while at < end {
                let (mut outer, first) = (at / len, at % len);
                let count = (self.each - first % self.each).min(len - first).min(end - at);
                section[self.cut] = first..first + count;
                for (range, axis) in section[..self.cut].iter_mut().zip(self.axes).rev() {
                    *range = outer % axis.output..outer % axis.output + 1;
                    outer /= axis.output;
                }
                self.write_section(&section, out);
                at += count;
            }
        })
    }

    fn write_section(&self, section: &Ranges, out: &mut Writer) {
        let mut held: Ranges = self.axes.iter().zip(section).map(|(a, s)| a.inputs(s)).collect();
        let strides: Strides = self.axes.iter().map(|axis| axis.stride).collect();
        let starts = held.iter().zip(&strides).map(|(held, stride)| held.start as isize * stride);
        let View { bytes, dtype, offset, .. } = *self.x;
        let input = SectionMemory { bytes, dtype, offset: offset + starts.sum::<isize>(), strides };
        let readable = input.lines::<A>(&held, &self.passes[0]).is_some();
        let mut buffer =
            (!readable).then(|| self.buffer(&held, |out| input.stage::<A>(&held, out)));

        for (turn, pass) in self.passes.iter().enumerate() {
            let dense = buffer.as_deref().map(|values| SectionMemory::dense(values, &held));
            let memory = dense.as_ref().unwrap_or(&input);
            let (lines, axis) = (memory.lines::<A>(&held, pass), pass.end - 1);
            let lines = lines.expect("the input was found readable, and a buffer is dense");
            let weights = |axis: usize| self.axes[axis].table.as_ref().expect("it is resized");
            let earlier = (pass.start < axis).then(|| EarlierAxis {
                band: &weights(pass.start).band,
                outputs: section[pass.start].clone(),
                step: memory.strides[pass.start],
            });
            let run = |out: &mut Writer| match &earlier {
                None => weights(axis).run(&lines, section[axis].clone(), out),
                Some(earlier) => {
                    trace("resize: two axes in a pass");
                    rows::run(
                        &weights(axis).band,
                        Some(earlier),
                        &lines,
                        section[axis].clone(),
                        out,
                    )
                }
            };
            if turn + 1 == self.passes.len() && A::is(dtype) {
                return run(out);
            }
            held[pass.clone()].clone_from_slice(&section[pass.clone()]);
            buffer = Some(self.buffer(&held, run));
        }
        narrow_into(&buffer.expect("a pass has run")[..elements(section)], dtype, out);
    }

    /// New memory for a section with these ranges, which `write` fills.
    fn buffer(&self, held: &Ranges, write: impl Fn(&mut Writer)) -> Vec<A> {
        let len = elements(held) + SLACK / size_of::<A>();
        buffer::filled(self.call.reserve(len).or_panic(), len, &mut |mut out| {
            write(&mut out);
            out.fill(0, SLACK);
            out.finish()
        })
    }
}

/// The resized axis that shares its pass with the one before it, if that is cheaper than a pass for
/// each. So it is for an image with many channels last and few taps. One pass then stores nothing in
/// between, and reads no pixel that no output weighs.
fn shared_pass<A>(axes: &[ResizeAxis<Weights<A>>]) -> Option<usize> {
    let [.., rows, columns, channels] = axes else { return None };
    let (down, across) = (rows.table.as_ref()?, columns.table.as_ref()?);
    let [down_taps, across_taps] = [down, across].map(|table| table.band.tap_count() as u64);
    // The cost of two passes in loads, if the first is along `a`.
    let store = if channels.input >= STORES_COUNT_FROM { 2 } else { 0 };
    let apart = |a: &ResizeAxis<_>, a_taps: u64, b: &ResizeAxis<_>, b_taps: u64| {
        (a_taps + store * a.output as u64) * b.input as u64 + b_taps * a.output as u64
    };
    let apart = apart(rows, down_taps, columns, across_taps).min(apart(
        columns,
        across_taps,
        rows,
        down_taps,
    ));
    let suits = channels.table.is_none()
        && channels.input >= SHARED_FROM
        && down.reach.widest.saturating_mul(across.reach.widest) <= rows::PARTIAL;
    (suits && down_taps * across_taps <= apart).then_some(axes.len() - 2)
}

/// The earliest axis to cut, and the most indices of it, that keep a section's input and result to
/// `room` elements. Where one output weighs more than that, it is the smallest section.
fn largest_section<A>(axes: &[ResizeAxis<Weights<A>>], room: usize) -> (usize, usize) {
    // The elements of a section that has one index of the cut axis: before, and after.
    let sizes = |cut: usize| {
        let (single, whole) = axes.split_at(cut + 1);
        let inputs = single.iter().map(|axis| axis.needs(1));
        let inputs: usize = inputs.chain(whole.iter().map(|axis| axis.input)).product();
        (inputs, whole.iter().map(|axis| axis.output).product::<usize>())
    };
    let fits = |(inputs, outputs): (usize, usize)| inputs.max(outputs) <= room;
    let last = axes.len() - 1;
    let cut = (0..last).find(|&cut| fits(sizes(cut))).unwrap_or(last);
    let ((inputs, outputs), axis) = (sizes(cut), &axes[cut]);
    let spare_inputs = (room / (inputs / axis.needs(1))).saturating_sub(axis.needs(1));
    let more = spare_inputs as u128 * axis.output as u128 / axis.input as u128;
    let each = (1 + more.min(room as u128) as usize).min(room / outputs);
    (cut, if cut == last { each.next_multiple_of(LAST_AXIS_MULTIPLE) } else { each })
}

fn elements(ranges: &Ranges) -> usize {
    ranges.iter().map(Range::len).product()
}

/// Where a section lies: in the input, or in a buffer between two passes.
struct SectionMemory<'a> {
    bytes: &'a [u8],
    dtype: DType,
    /// Of the section's first element.
    offset: isize,
    strides: Strides,
}

impl<'a> SectionMemory<'a> {
    fn dense<A: Real>(values: &'a [A], held: &Ranges) -> Self {
        let lens: SmallVec<[usize; 8]> = held.iter().map(Range::len).collect();
        let (bytes, strides) = (bytemuck::cast_slice(values), strides::contiguous(&lens));
        Self { bytes, dtype: A::DTYPE, offset: 0, strides }
    }

    /// Some of the section's axes, merged.
    fn space(&self, held: &Ranges, axes: Range<usize>) -> Space<1> {
        let axis = |axis: usize| Axis { len: held[axis].len(), strides: [self.strides[axis]] };
        Space::new([self.offset], axes.map(axis))
    }

    /// The section as lines along the last axis of a pass, if the pass can read it where it lies.
    fn lines<A: Real>(&self, held: &Ranges, pass: &Range<usize>) -> Option<SectionLines<'a>> {
        let axis = pass.end - 1;
        let (before, after) =
            (self.space(held, 0..pass.start), self.space(held, axis + 1..held.len()));
        let (&[Axis { len: count, strides: [stride] }], &[Axis { len: depth, strides: [1] }]) =
            (&before.axes[..], &after.axes[..])
        else {
            return None;
        };
        let (bytes, dtype, step) = (self.bytes, self.dtype, self.strides[axis]);
        let starts = pass.clone().map(|axis| held[axis].start as isize * self.strides[axis]);
        let offset = self.offset - starts.sum::<isize>();
        let readable = axis + 1 < held.len() || step == 1 && A::is(dtype);
        readable.then_some(SectionLines { bytes, dtype, offset, count, stride, step, depth })
    }

    /// Appends the section, as `A`.
    fn stage<A: Real>(&self, held: &Ranges, out: &mut Writer) {
        trace("resize: staged");
        let space = self.space(held, 0..held.len());
        let [stride] = space.row().strides;
        for ([offset], len) in space.rows(0..space.len()) {
            widen_into::<A>((self.bytes, self.dtype), [offset, stride], len, out);
        }
    }
}

//! Cuts a push's result into sections, and lists the nests of loops that fill each.

use std::ops::Range;

use smallvec::SmallVec;

use crate::{
    kernels::cpu::memory::{
        buffer::{LINE, SCRATCH, StackBuffer, Writer, Written},
        floats::{LANES, Real},
        view::View,
    },
    layout::{Axis, EndsTable, Nest, PushAxis, Source, Space, Wanted, push_axes, strides},
    task::{Move, Rule},
};

/// The most terms that are added to a total one after another. Longer sums are split in halves,
/// which keeps them accurate and lets threads share them.
pub(super) const IN_TURN: usize = 128;
/// The most bytes of a section, and about the most of its terms. The L2 cache holds both.
pub(super) const SECTION: usize = 128 << 10;
const TERMS_OF_SECTION: usize = 512 << 10;
/// With fewer elements in a section, listing its nests would take longer than running them.
const SMALLEST_SECTION: usize = 1024;

/// Room for sums that are not yet the result. A thread has up to three, which the L2 cache holds.
pub(super) type Buffer = StackBuffer<BUFFER>;
pub(super) const BUFFER: usize = 128 << 10;

/// A move, applied to the strides of the tensor that is pushed.
pub(super) struct Push<'a> {
    axes: SmallVec<[PushAxis; 6]>,
    /// The result's strides along `axes`.
    strides: strides::Strides,
    /// The offset of the first term, and the number of terms.
    offset: isize,
    terms: usize,
    /// The table of a `Rule::Runs`, and the length of an item's row in it if each has its own.
    ends: &'a [i64],
    runs_per_item: Option<usize>,
}

/// A part of the result that is completed while it is in the cache: some indices of one axis, at one
/// index of each axis before it. [`Push::in_planes`] puts several of those together, one from each plane.
#[derive(Clone)]
pub(super) struct Section {
    /// Its first element in the flattened result, and as many after that as it has.
    pub elements: Range<usize>,
    pub axes: SmallVec<[Wanted; 6]>,
}

/// Sections are cut along this axis, and have `most` elements at most.
#[derive(Clone, Copy)]
pub(super) struct SectionCut {
    pub axis: usize,
    most: usize,
}

impl<'a> Push<'a> {
    pub fn new(terms: &View, moved: &Move, ends: &'a [i64]) -> Self {
        Self::of_layout(terms.offset, &terms.strides, moved, ends)
    }

    /// For terms that have this offset and these strides. There must be some.
    pub fn of_layout(offset: isize, strides: &[isize], moved: &Move, ends: &'a [i64]) -> Self {
        let (axes, moved_by) = push_axes(moved, strides);
        let shape: strides::Axes = axes.iter().map(|axis| axis.map.input).collect();
        Self {
            axes,
            strides: strides::contiguous(&shape),
            offset: offset + moved_by,
            terms: moved.sub_axes.iter().map(|sub_axis| sub_axis.len).product(),
            ends,
            runs_per_item: moved.maps.iter().find(|map| map.is_per_item()).map(|map| map.input),
        }
    }

    /// The number of elements in the result.
    fn len(&self) -> usize {
        self.axes[0].map.input * self.strides[0] as usize
    }

    pub fn axes(&self) -> &[PushAxis] {
        &self.axes
    }

    /// The offset of the first term.
    pub fn offset(&self) -> isize {
        self.offset
    }

    /// Whether a sum may have to be split in halves.
    fn may_be_long(&self) -> bool {
        let terms = self.axes.iter().flat_map(|axis| [axis.depth(), axis.layers()]);
        terms.fold(1, usize::saturating_mul) > IN_TURN
    }

    /// What a pull reads to give each element its own term from the interior, if the move is a pad.
    ///
    /// Long sums are left out. Halving one adds zeros to the elements around it, as far as the section
    /// goes, so the sign of a zero that was copied would depend on how the result is cut.
    pub fn crop(&self) -> Option<Source> {
        let mut source = Source::view(self.offset, []);
        for axis in &self.axes {
            source.push(&axis.crop()?, axis.stride()?);
        }
        (!self.may_be_long()).then_some(source)
    }

    /// The cut into sections that have room for `bytes` of totals. `sizes` are the bytes of a term and
    /// of a total.
    pub fn cut(&self, [term, total]: [usize; 2], bytes: usize) -> SectionCut {
        let room = if self.may_be_long() { SCRATCH } else { bytes };
        let terms_of_element = self.terms.saturating_mul(term).div_ceil(self.len());
        let most = (TERMS_OF_SECTION / terms_of_element).max(SMALLEST_SECTION).min(room / total);
        self.cut_up_to(self.axes.len() - 1, most)
    }

    /// The cut into sections that have up to `rows` indices of `axis`, and all of each axis after it.
    pub fn cut_in_rows(&self, axis: usize, rows: usize) -> SectionCut {
        self.cut_up_to(axis, rows * self.strides[axis] as usize)
    }

    /// Sections are cut along the first axis whose steps are small enough, or else along `last`.
    fn cut_up_to(&self, last: usize, most: usize) -> SectionCut {
        let suits =
            |axis: usize| self.axes[axis].map.input > 1 && self.strides[axis] as usize <= most;
        SectionCut { axis: (0..last).find(|&axis| suits(axis)).unwrap_or(last), most }
    }

    /// Fills `out` section by section, on several threads if there is enough work. Each thread gives
    /// `write` the sections of its part of the result. A term has `term` bytes.
    pub fn in_sections<'o>(
        &self,
        SectionCut { axis: cut, most }: SectionCut,
        term: usize,
        out: Writer<'o>,
        write: &(dyn Fn(&mut dyn Iterator<Item = Section>, &mut Writer) + Sync),
    ) -> Written<'o> {
        let (width, bytes) = (out.room() / self.len(), self.terms.saturating_mul(term));
        let (step, len) = (self.strides[cut] as usize, self.axes[cut].map.input);
        // Threads must not share out the elements of a short row, whose terms share cache lines.
        let is_row = step == 1 && cut + 1 == self.axes.len() && self.axes[cut].map.is_keep();
        let unit = if is_row { len.min(SMALLEST_SECTION) } else { step };
        let moves = out.room().midpoint(bytes);
        out.in_parts(unit * width, moves, |part, out| {
            let (mut at, end) = (part.start / width / step, part.end / width / step);
            let mut sections = std::iter::from_fn(|| {
                let count = (most / step).min(end - at).min(len - at % len);
                at += count;
                (count > 0).then(|| self.section(cut, at - count, count))
            });
            write(&mut sections, out)
        })
    }

    /// The section of `count` steps along the axis `cut`, which follows `skipped` such steps.
    fn section(&self, cut: usize, skipped: usize, count: usize) -> Section {
        let step = self.strides[cut] as usize;
        let wanted = |(index, (axis, &stride)): (usize, (&PushAxis, &isize))| {
            let first = || skipped * step / stride as usize % axis.map.input;
            let elements = match index.cmp(&cut) {
                std::cmp::Ordering::Less => first()..first() + 1,
                std::cmp::Ordering::Equal => first()..first() + count,
                std::cmp::Ordering::Greater => 0..axis.map.input,
            };
            Wanted { elements, layers: 0..axis.layers(), stride }
        };
        Section {
            elements: skipped * step..(skipped + count) * step,
            axes: self.axes.iter().zip(&self.strides).enumerate().map(wanted).collect(),
        }
    }

    /// The section of the one element that has this index within another.
    pub fn element(&self, within: &Section, index: usize) -> Section {
        let along = |wanted: &Wanted| {
            wanted.elements.start + index / wanted.stride as usize % wanted.elements.len()
        };
        let offsets = within
            .axes
            .iter()
            .zip(&self.strides)
            .map(|(wanted, &stride)| along(wanted) * stride as usize);
        self.section(self.axes.len() - 1, offsets.sum(), 1)
    }

    /// Whether the axis before this one is kept, and has its terms closer together than this one's
    /// windows are, as the channels of an image's patches may. A section should then have many of those
    /// *planes*, or it would use only a part of each cache line that it reads.
    pub fn has_planes_before(&self, axis: usize) -> bool {
        let apart = |axis: usize| self.axes[axis].sub_axes()[0].strides[1].abs();
        let near = 1..apart(axis).min(LINE as isize);
        axis > 0 && self.axes[axis - 1].is_kept() && near.contains(&apart(axis - 1))
    }

    /// Fills `out` as [`in_sections`](Self::in_sections) does, with sections that have a few indices of
    /// `axis` in many planes, `rows` in all. `write` gets a writer for each of a section's planes.
    pub fn in_planes<'o>(
        &self,
        [axis, rows]: [usize; 2],
        term: usize,
        out: Writer<'o>,
        write: &(dyn Fn(&Section, &mut [Writer]) + Sync),
    ) -> Written<'o> {
        let [planes, height] = [axis - 1, axis].map(|axis| self.axes[axis].map.input);
        let (row, width) = (self.strides[axis] as usize, out.room() / self.len());
        let together = planes.div_ceil(planes.div_ceil(rows));
        let moves = out.room().midpoint(self.terms.saturating_mul(term));
        out.in_planes([planes, height * row, width], row, moves, |image, part, outs| {
            for first in (part.start / row..part.end / row).step_by(rows / together) {
                let count = (rows / together).min(part.end / row - first);
                for (outs, plane) in outs.chunks_mut(together).zip((0..).step_by(together)) {
                    let mut section =
                        self.section(axis, (image * planes + plane) * height + first, count);
                    section.axes[axis - 1].elements.end = plane + outs.len();
                    section.axes[axis - 1].stride = (count * row) as isize;
                    section.elements.end = section.elements.start + outs.len() * count * row;
                    write(&section, outs);
                }
            }
        })
    }

    /// About how many terms a section has.
    pub fn terms_of(&self, section: &Section) -> usize {
        let share = |(axis, wanted): (&PushAxis, &Wanted)| axis.layers() / wanted.layers.len();
        let shares: usize = self.axes.iter().zip(&section.axes).map(share).product();
        (self.terms / self.len()).saturating_mul(section.elements.len()) / shares
    }

    /// Calls `visit` on nests that hold each term of the section once. Their offsets in the result count
    /// from the section's start.
    pub fn for_each_nest(&self, section: &Section, visit: &mut dyn FnMut(&Nest)) {
        let outer = Nest::at(self.offset);
        if self.runs_per_item.is_none() {
            return self.nests_from(0, &section.axes, self.ends, &outer, visit);
        }
        let (mut axes, items) = (section.axes.clone(), section.axes[0].elements.clone());
        for item in items.clone() {
            axes[0].elements = item..item + 1;
            let starts = [(item - items.start) as isize * self.strides[0], self.offset];
            self.nests_from(0, &axes, self.ends_of(item), &Nest { starts, ..outer.clone() }, visit);
        }
    }

    /// Puts the loops of the axes from `index` on inside `outer`, in every combination.
    fn nests_from(
        &self,
        index: usize,
        wanted: &[Wanted],
        ends: &'a [i64],
        outer: &Nest<'a>,
        visit: &mut dyn FnMut(&Nest),
    ) {
        let Some(axis) = self.axes.get(index) else {
            return visit(outer);
        };
        let is_last = index + 1 == self.axes.len();
        // Along the last axis, each of a vector's lanes takes its share of a run.
        let table =
            EndsTable { ends, alone_above: if is_last { LANES * IN_TURN } else { IN_TURN } };
        axis.preimage(&wanted[index], table, is_last, outer, &mut |nest| {
            self.nests_from(index + 1, wanted, ends, nest, visit)
        });
    }

    fn ends_of(&self, item: usize) -> &'a [i64] {
        self.runs_per_item.map_or(self.ends, |runs| &self.ends[item * runs..][..runs])
    }

    /// How many terms one axis alone gives each of these elements. An element's number of terms is
    /// the product of these over the axes.
    pub fn count_terms<A: Real>(&self, axis: usize, elements: Range<usize>, counts: &mut Vec<A>) {
        assert!(self.runs_per_item.is_none(), "no op takes a mean of runs that differ by item");
        counts.clear();
        counts.resize(elements.len(), A::zero());
        let axis = &self.axes[axis];
        let wanted = Wanted { elements, layers: 0..axis.layers(), stride: 1 };
        let table = EndsTable { ends: self.ends, ..EndsTable::NONE };
        axis.preimage(&wanted, table, false, &Nest::at(0), &mut |nest| {
            if nest.runs.is_some() {
                return nest.for_each_element(|[at, _], run| counts[at as usize] += A::of(run));
            }
            // Without the terms' strides, windows that lie side by side merge into one row.
            let kept = nest.kept.iter().map(|it| Axis { len: it.len, strides: [it.strides[0]] });
            let (space, depth) = (Space::new([nest.starts[0]], kept), A::of(nest.depth()));
            for ([first], len) in space.rows(0..space.len()) {
                let counts = &mut counts[first as usize..];
                match space.row().strides[0] as usize {
                    1 => counts[..len].iter_mut().for_each(|count| *count += depth),
                    step => {
                        counts.iter_mut().step_by(step).take(len).for_each(|count| *count += depth)
                    }
                }
            }
        });
    }

    pub fn has_runs(&self, axis: usize) -> bool {
        matches!(self.axes[axis].map.rule, Rule::Runs { .. })
    }

    /// Whether an axis gives all of its elements this same number of terms.
    pub fn even_count(&self, axis: usize) -> Option<usize> {
        let axis = &self.axes[axis];
        let is_even = matches!(axis.map.rule, Rule::Keep | Rule::Repeat { .. });
        (is_even && axis.stride().is_some()).then(|| axis.depth())
    }
}

//! Cuts a push's result into sections, and lists the nests of loops that fill each.

use std::ops::Range;

use smallvec::SmallVec;

use crate::{
    kernels::cpu::memory::{
        buffer::{SCRATCH, Writer, Written},
        floats::LANES,
        view::View,
    },
    layout::{EndsTable, Nest, PushAxis, Source, Wanted, push_axes, strides},
    task::{Move, Rule},
};

/// The most terms that are added to a total one after another. Longer sums are split in halves,
/// which keeps them accurate and lets threads share them.
pub(super) const IN_TURN: usize = 128;
/// The most bytes of a section, and about the most of its terms. The L2 cache holds both.
const SECTION: usize = 128 << 10;
const TERMS_OF_SECTION: usize = 512 << 10;
/// With fewer elements in a section, listing its nests would take longer than running them.
const SMALLEST_SECTION: usize = 1024;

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

/// A contiguous part of the result that is completed while it is in the cache: some indices of one
/// axis, at one index of each axis before it.
#[derive(Clone)]
pub(super) struct Section {
    /// Where it lies in the flattened result.
    pub elements: Range<usize>,
    pub axes: SmallVec<[Wanted; 6]>,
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

    /// Whether a sum may have to be split in halves.
    fn may_be_long(&self) -> bool {
        let product =
            |of: fn(&PushAxis) -> usize| self.axes.iter().map(of).fold(1, usize::saturating_mul);
        product(PushAxis::depth).max(product(PushAxis::layers)) > IN_TURN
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

    /// Fills `out` section by section, on several threads if there is enough work.
    ///
    /// `sizes` are the bytes of a term and of a total. Totals that are `staged` must fit a scratch
    /// buffer. Each thread gives `write` the sections of its part of the result.
    pub fn in_sections<'o>(
        &self,
        [term, total]: [usize; 2],
        staged: bool,
        out: Writer<'o>,
        write: &(dyn Fn(&mut dyn Iterator<Item = Section>, &mut Writer) + Sync),
    ) -> Written<'o> {
        let (width, bytes) = (out.room() / self.len(), self.terms.saturating_mul(term));
        let room = if staged || self.may_be_long() { SCRATCH } else { SECTION };
        let most =
            (TERMS_OF_SECTION / bytes.div_ceil(self.len())).max(SMALLEST_SECTION).min(room / total);
        // Sections are cut along the first axis whose steps are small enough.
        let is_cut =
            |axis: usize| self.axes[axis].map.input > 1 && 2 * self.strides[axis] as usize <= most;
        let cut = (0..self.axes.len()).find(|&axis| is_cut(axis)).unwrap_or(self.axes.len() - 1);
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

    /// The section of one element.
    pub fn element(&self, index: usize) -> Section {
        self.section(self.axes.len() - 1, index, 1)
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
    pub fn count_terms(&self, axis: usize, elements: Range<usize>, counts: &mut Vec<usize>) {
        assert!(self.runs_per_item.is_none(), "no op takes a mean of runs that differ by item");
        counts.clear();
        counts.resize(elements.len(), 0);
        let axis = &self.axes[axis];
        let wanted = Wanted { elements, layers: 0..axis.layers(), stride: 1 };
        let table = EndsTable { ends: self.ends, alone_above: usize::MAX };
        axis.preimage(&wanted, table, false, &Nest::at(0), &mut |nest| {
            let depth = nest.depth();
            nest.for_each_element(|[element, _], run| counts[element as usize] += run * depth);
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

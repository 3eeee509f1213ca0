//! The preimage of part of a push's result: the terms that go to it, as nests of loops.
//!
//! Each axis is worked out alone. An axis with a reflected border, say, gives three loops: one for
//! the interior and one for each side. The nests of the whole are all the ways to pick one from
//! each axis.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::{
    layers::Layers,
    nest::{Nest, UnevenRuns},
    space::{Axis, Space},
};
use crate::task::{AxisMap, Edge, Move, Origin, Padding, Rule, SubAxis};

/// An axis of a push's result, and where its terms lie.
#[derive(Clone, Debug)]
pub(crate) struct PushAxis {
    pub map: AxisMap,
    terms: TermLayout,
    /// The mapped axis of a slice or a pad, the interior first. Other rules have none.
    segments: SmallVec<[PlacedSegment; 3]>,
}

/// How a mapped axis lies in the tensor that is pushed.
#[derive(Clone, Debug)]
enum TermLayout {
    /// In one piece, with this stride.
    Whole(isize),
    Windows(Box<Layers>),
}

/// Consecutive places of a mapped axis that go to evenly spaced elements. A border that is wider
/// than its axis repeats itself, so the segment occurs `turns` times, a `period` apart.
#[derive(Clone, Copy, Debug)]
struct PlacedSegment {
    place: usize,
    len: usize,
    element: usize,
    step: isize,
    turns: usize,
    period: usize,
}

/// Which elements of an axis are wanted, and from which of its layers.
#[derive(Clone, Debug)]
pub(crate) struct Wanted {
    pub elements: Range<usize>,
    pub layers: Range<usize>,
    /// The result's stride along the axis.
    pub stride: isize,
}

/// The table of a [`Rule::Runs`]. A run that is longer than `alone_above` gets a nest of its own.
#[derive(Clone, Copy)]
pub(crate) struct EndsTable<'a> {
    pub ends: &'a [i64],
    pub alone_above: usize,
}

impl EndsTable<'_> {
    /// For an axis that has no runs.
    pub const NONE: Self = Self { ends: &[], alone_above: usize::MAX };
}

/// The axes of a push whose input has these strides, and how far its first term moves.
///
/// They are the source's axes, with two changes. An axis that a pattern splits becomes one for each
/// sub-axis. And a sub-axis that the source lacks becomes an axis of length 1 that is repeated.
pub(crate) fn push_axes(moved: &Move, strides: &[isize]) -> (SmallVec<[PushAxis; 6]>, isize) {
    let stride = |s: &SubAxis| strides[s.to.axis] * s.to.step as isize;
    let lacked = moved.repeats().map(|s| Axis { len: s.len, strides: [stride(s)] });
    let mut lacked = Space::in_memory_order([0], lacked);
    lacked.axes.retain(|axis| axis.len > 1);
    let repeated = |axis: Axis<1>| {
        PushAxis::new(AxisMap::repeat(1, axis.len), TermLayout::Whole(axis.strides[0]))
    };
    let mut axes = SmallVec::<[PushAxis; 6]>::new();
    let per_item = moved.maps.iter().any(AxisMap::is_per_item);
    for (index, &map) in moved.maps.iter().enumerate() {
        let mut along: SmallVec<[&SubAxis; 4]> = moved.along(index).collect();
        let is_item = per_item && index == 0;
        if !is_item && moved.is_regrouped(index) {
            along.sort_by_key(|s| s.from.rank());
            along.iter().for_each(|s| push_kept(&mut axes, s.len, stride(s), per_item));
        } else if moved.is_whole(index) {
            axes.push(PushAxis::new(
                map,
                TermLayout::Whole(along.first().map_or(0, |s| stride(s))),
            ));
        } else {
            let sub_axis =
                |s: &&SubAxis| Axis { len: s.len, strides: [s.from.step as isize, stride(s)] };
            let layers = Layers::new(along.iter().map(sub_axis));
            axes.push(PushAxis::new(map, TermLayout::Windows(Box::new(layers))));
        }
    }
    // The last axis makes the inner loops, so one that is lacked goes there only if it is contiguous.
    let contiguous = lacked.axes.last().is_some_and(|axis| axis.strides == [1] || axes.is_empty());
    let last = contiguous.then(|| lacked.axes.pop()).flatten();
    axes.insert_many(usize::from(per_item), lacked.axes.into_iter().map(repeated));
    axes.extend(last.map(repeated));
    if axes.is_empty() {
        axes.push(PushAxis::new(AxisMap::keep(1), TermLayout::Whole(0)));
    }
    (axes, lacked.offsets[0])
}

/// Appends an axis that is kept, or merges it into the last. The axis of the items stays apart.
fn push_kept(axes: &mut SmallVec<[PushAxis; 6]>, mut len: usize, stride: isize, per_item: bool) {
    if let Some(PushAxis { map, terms: TermLayout::Whole(outer), .. }) = axes.last()
        && map.is_keep()
        && *outer == stride * len as isize
        && !(per_item && axes.len() == 1)
    {
        len *= map.input;
        axes.pop();
    }
    axes.push(PushAxis::new(AxisMap::keep(len), TermLayout::Whole(stride)));
}

impl PushAxis {
    fn new(map: AxisMap, terms: TermLayout) -> Self {
        let (interior, period) = match map.rule {
            Rule::Keep | Rule::Slice { .. } => (0..map.output, None),
            Rule::Pad { padding, .. } => {
                let interior = padding.interior(map.output);
                (
                    interior.start.min(interior.end)..interior.end,
                    padding.cycle().map(|cycle| cycle.period),
                )
            }
            Rule::Sequences(_) => unreachable!("the gradient of sequences is a pull"),
            Rule::Repeat { .. } | Rule::Runs { .. } => {
                assert!(matches!(terms, TermLayout::Whole(_)), "windows take no repeated axis");
                return Self { map, terms, segments: SmallVec::new() };
            }
        };
        let mut segments = SmallVec::new();
        for side in [interior.clone(), 0..interior.start, interior.end..map.output] {
            let (turns, period) = period.map_or((0, 0), |period| (side.len() / period, period));
            let one_turn = side.start..side.start + period * turns.min(1);
            for (places, turns) in [(one_turn, turns), (side.start + turns * period..side.end, 1)] {
                let mut place = places.start;
                for segment in map.segments(places, &[]) {
                    if let Origin::Read { index: element, step } = segment.origin {
                        segments.push(PlacedSegment {
                            place,
                            len: segment.len,
                            element,
                            step,
                            turns,
                            period,
                        });
                    }
                    place += segment.len;
                }
            }
        }
        Self { map, terms, segments }
    }

    /// The number of layers. Only windows have more than one: their own, for each turn of the border.
    pub fn layers(&self) -> usize {
        match &self.terms {
            TermLayout::Whole(_) => 1,
            TermLayout::Windows(layers) => {
                layers.count()
                    * self.segments.iter().map(|segment| segment.turns).fold(1, usize::max)
            }
        }
    }

    /// The most terms that one element gets from one nest along this axis.
    pub fn depth(&self) -> usize {
        match self.map.rule {
            Rule::Repeat { count } => count,
            Rule::Runs { longest, .. } => longest.max(1),
            Rule::Sequences(_) => 1,
            Rule::Keep | Rule::Slice { .. } | Rule::Pad { .. } => {
                let depth = |s: &PlacedSegment| if s.step == 0 { s.len } else { s.turns };
                self.segments.iter().map(depth).fold(1, usize::max) * self.depth_of_layer()
            }
        }
    }

    /// The most terms that a place of the mapped axis gets from one layer.
    pub fn depth_of_layer(&self) -> usize {
        match &self.terms {
            TermLayout::Whole(_) => 1,
            TermLayout::Windows(layers) => layers.depth(),
        }
    }

    /// Whether each element has one term, in its own place.
    pub fn is_kept(&self) -> bool {
        self.map.is_keep() && self.stride().is_some()
    }

    /// The axis's sub-axes, each with its step along the mapped axis and its stride in the terms. Of
    /// windows, the first is usually their position and the second their tap.
    pub fn sub_axes(&self) -> SmallVec<[Axis<2>; 4]> {
        match &self.terms {
            &TermLayout::Whole(stride) => {
                smallvec![Axis { len: self.map.output, strides: [1, stride] }]
            }
            TermLayout::Windows(layers) => layers.sub_axes().collect(),
        }
    }

    /// Gives the [`sub_axes`](Self::sub_axes) other strides in the terms.
    pub fn set_strides(&mut self, mut strides: impl Iterator<Item = isize>) {
        match &mut self.terms {
            TermLayout::Whole(stride) => *stride = strides.next().expect("there is one sub-axis"),
            TermLayout::Windows(layers) => layers.set_strides(strides),
        }
    }

    /// The terms' stride, if the axis lies among them in one piece.
    pub fn stride(&self) -> Option<isize> {
        match self.terms {
            TermLayout::Whole(stride) => Some(stride),
            TermLayout::Windows(_) => None,
        }
    }

    /// The map that crops the terms to the interior, with zeros for the elements that the move
    /// itself cropped. `None` unless the axis is only kept, cropped or padded.
    pub fn crop(&self) -> Option<AxisMap> {
        let interior = self.segments.first().filter(|s| s.step == 1 && s.turns == 1)?;
        let zeros = Padding::new(interior.element, interior.len, Edge::Constant([0; 2]));
        Some(AxisMap::pad(self.map.output, self.map.input, interior.place, zeros))
    }

    /// Calls `visit` on each nest that puts this axis's loops inside `outer`, in an order that does
    /// not depend on which elements are wanted. Offsets in the result count from the first of those.
    pub fn preimage<'a>(
        &self,
        wanted: &Wanted,
        table: EndsTable<'a>,
        is_last: bool,
        outer: &Nest<'a>,
        visit: &mut dyn FnMut(&Nest<'a>),
    ) {
        let from = match &self.terms {
            TermLayout::Whole(stride) => *stride,
            TermLayout::Windows(layers) => return self.windows(layers, wanted, outer, visit),
        };
        let (Range { start, end }, to) = (wanted.elements.clone(), wanted.stride);
        let is_last = is_last && outer.runs.is_none();
        match self.map.rule {
            Rule::Repeat { count } => {
                let elements = Axis { len: end - start, strides: [to, count as isize * from] };
                let copies = Axis { len: count, strides: [0, from] };
                let nest =
                    outer.with([0, start as isize * elements.strides[1]], &[elements, copies]);
                visit(&Nest { reduces_last_axis: is_last, ..nest });
            }
            Rule::Sequences(_) => unreachable!("the gradient of sequences is a pull"),
            Rule::Runs { longest, .. } => {
                let begin = |run: usize| run.checked_sub(1).map_or(0, |before| table.ends[before]);
                let len = |run: usize| (table.ends[run] - begin(run)) as usize;
                let is_alone = |&run: &usize| len(run) > table.alone_above;
                let mut run = start;
                while run < end {
                    let alone = (longest > table.alone_above).then(|| (run..end).find(is_alone));
                    let together = run..alone.flatten().unwrap_or(end);
                    let by = [(run - start) as isize * to, begin(run) as isize * from];
                    let nest = if together.is_empty() {
                        outer.with(by, &[Axis { len: len(run), strides: [0, from] }])
                    } else {
                        let ends = &table.ends[together.clone()];
                        let runs =
                            Some(UnevenRuns { start: begin(run), ends, strides: [to, from] });
                        Nest { runs, ..outer.with(by, &[]) }
                    };
                    visit(&Nest { reduces_last_axis: is_last, ..nest });
                    run += together.len().max(1);
                }
            }
            Rule::Keep | Rule::Slice { .. } | Rule::Pad { .. } => {
                for (index, segment) in self.segments.iter().enumerate() {
                    let Some(s) = segment.within(start..end) else { continue };
                    let turns = Axis { len: s.turns, strides: [0, s.period as isize * from] };
                    let places = Axis { len: s.len, strides: [s.step * to, from] };
                    let by = [(s.element - start) as isize * to, s.place as isize * from];
                    let mut nest = outer.with(by, &[turns, places]);
                    nest.reduces_last_axis = is_last && s.step == 0 && s.len > 1;
                    nest.is_first &= index == 0;
                    visit(&nest);
                }
            }
        }
    }

    /// [`preimage`](Self::preimage), layer by layer.
    fn windows<'a>(
        &self,
        layers: &Layers,
        wanted: &Wanted,
        outer: &Nest<'a>,
        visit: &mut dyn FnMut(&Nest<'a>),
    ) {
        let count = layers.count();
        for (turn, layer) in wanted.layers.clone().map(|layer| (layer / count, layer % count)) {
            for (index, segment) in self.segments.iter().enumerate() {
                let s = segment.within(wanted.elements.clone()).filter(|s| turn < s.turns);
                let Some(s) = s else { continue };
                let first = s.place + turn * s.period;
                // How far the result moves for one place of the mapped axis.
                let to = s.step * wanted.stride;
                layers.clip(layer, first..first + s.len, |[place, offset], loops| {
                    let element = (s.element - wanted.elements.start) as isize * wanted.stride;
                    let loops = loops.map(|Axis { len, strides }| Axis {
                        len,
                        strides: [strides[0] * to, strides[1]],
                    });
                    let mut nest =
                        outer.with([element + (place - first as isize) * to, offset], &loops);
                    nest.is_first &= [turn, layer, index] == [0; 3] && s.step != 0;
                    visit(&nest);
                });
            }
        }
    }
}

impl PlacedSegment {
    /// The part of the segment that goes to these elements.
    #[inline]
    fn within(self, elements: Range<usize>) -> Option<Self> {
        let distances = match self.step {
            0 => return elements.contains(&self.element).then_some(self),
            1.. => [elements.start, elements.end].map(|edge| edge.saturating_sub(self.element)),
            _ => [elements.end, elements.start].map(|edge| (self.element + 1).saturating_sub(edge)),
        };
        let [skipped, end] = distances.map(|distance| distance.div_ceil(self.step.unsigned_abs()));
        let len = end.min(self.len).checked_sub(skipped).filter(|&len| len > 0)?;
        let element = self.element.wrapping_add_signed(skipped as isize * self.step);
        Some(Self { place: self.place + skipped, len, element, ..self })
    }
}

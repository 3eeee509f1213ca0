//! Overlapping windows, as loops that bring each element its terms.
//!
//! The taps are sorted into groups, within which no two windows overlap. Windows of 6 taps with stride 2
//! have three: taps 0 and 1, taps 2 and 3, and taps 4 and 5. The second group of a window lies on the
//! same elements as the first group of the next, and so on. So an element's terms are evenly spaced, and
//! one loop visits them: each turn goes a group on and a window back.
//!
//! ```text
//! window 0   0 1 2 3 4 5
//! window 1       0 1 2 3 4 5
//! window 2           0 1 2 3 4 5
//! window 3               0 1 2 3 4 5
//! terms      1 1 2 2 3 3 3 3 2 2 1 1
//! ```
//!
//! The groups that share such a loop are a *layer*. Most windows have only one. Groups that do not
//! line up, as with stride 2 and dilation 3, are a layer each.

use std::ops::Range;

use smallvec::SmallVec;

use super::space::Axis;

/// The most groups in a layer. A sum of many terms can then be split between its layers.
const DEEPEST: usize = 16;

/// The sub-axes on one mapped axis. Each has its step along that axis (`strides[0]`), and its stride
/// in the terms (`strides[1]`).
#[derive(Clone, Debug)]
pub(super) struct Layers {
    /// Every layer has all of this one, which is usually the windows' position.
    outer: Axis<2>,
    /// A group has `group` indices of this one, usually taps: as many as fit into a step of `outer`.
    inner: Axis<2>,
    group: usize,
    /// The groups in a layer. Each lies where the one before it does in the window `back` places on.
    depth: usize,
    back: usize,
    /// A layer has one index of each of these. They exist only if a pattern splits the first two.
    others: SmallVec<[Axis<2>; 2]>,
}

impl Layers {
    /// Picks the two sub-axes that make the largest groups, and so the fewest. The choice depends on
    /// lengths and steps alone, so the order of an element's terms is the same in every layout.
    pub fn new(sub_axes: impl Iterator<Item = Axis<2>>) -> Self {
        let mut all: SmallVec<[Axis<2>; 4]> = sub_axes.collect();
        all.resize(all.len().max(2), Axis { len: 1, strides: [1, 0] });
        all.sort_by_key(|axis| (axis.strides[0], axis.len));
        let step = |index: usize| all[index].strides[0] as usize;
        let group = |outer, inner: usize| all[inner].len.min(step(outer).div_ceil(step(inner)));
        let pairs =
            (0..all.len()).flat_map(|outer| (0..all.len()).map(move |inner| (outer, inner)));
        let (outer, inner) = pairs
            .filter(|(outer, inner)| outer != inner)
            .max_by_key(|&(outer, inner)| all[outer].len * group(outer, inner))
            .expect("there are two sub-axes");
        let others = (0..all.len()).filter(|index| ![outer, inner].contains(index));
        let group = group(outer, inner);
        let span = group.saturating_mul(step(inner));
        let lines_up = span.is_multiple_of(step(outer));
        Self {
            outer: all[outer],
            inner: all[inner],
            group,
            depth: if lines_up { all[inner].len.div_ceil(group).min(DEEPEST) } else { 1 },
            back: (span / step(outer)).max(1),
            others: others.map(|index| all[index]).collect(),
        }
    }

    /// The sub-axes: the outer one, the inner one, and then any others.
    pub fn sub_axes(&self) -> impl Iterator<Item = Axis<2>> {
        [self.outer, self.inner].into_iter().chain(self.others.iter().copied())
    }

    /// Gives the [`sub_axes`](Self::sub_axes) other strides in the terms.
    pub fn set_strides(&mut self, strides: impl Iterator<Item = isize>) {
        let sub_axes = [&mut self.outer, &mut self.inner].into_iter().chain(&mut self.others);
        sub_axes.zip(strides).for_each(|(axis, stride)| axis.strides[1] = stride);
    }

    pub fn count(&self) -> usize {
        self.others.iter().map(|axis| axis.len).product::<usize>() * self.along_inner()
    }

    /// The most terms that a place gets from one layer.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// How many layers the inner sub-axis is cut into.
    fn along_inner(&self) -> usize {
        self.inner.len.div_ceil(self.group * self.depth)
    }

    /// Calls `visit` on loops that reach each term of a layer that lies on these `places` of the mapped
    /// axis. They go over windows, over the taps of a group, and over the terms of one place. They come
    /// with their first place and their first term's offset. No place is visited twice.
    pub fn clip(
        &self,
        layer: usize,
        places: Range<usize>,
        mut visit: impl FnMut([isize; 2], [Axis<2>; 3]),
    ) {
        let (size, along_inner) = (self.group * self.depth, self.along_inner());
        let (skipped, mut rest) = (layer % along_inner * size, layer / along_inner);
        let mut origin = self.inner.advance([0; 2], skipped);
        for axis in &self.others {
            (origin, rest) = (axis.advance(origin, rest % axis.len), rest / axis.len);
        }
        // The last group may be short, so the first taps of a group may have one term more.
        let taps = size.min(self.inner.len - skipped);
        let (whole, extra) = (taps / self.group, taps % self.group);
        for (taps, depth) in [(0..extra, whole + 1), (extra..self.group, whole)] {
            if taps.is_empty() || depth == 0 {
                continue;
            }
            let origin = self.inner.advance(origin, taps.start);
            // The later groups of the last window lie where windows would be that do not exist.
            let windows = self.outer.len + (depth - 1) * self.back;
            self.rectangles(origin[0], [windows, taps.len()], &places, |windows, taps| {
                let origin = self.inner.advance(origin, taps.start);
                self.by_depth(origin, windows, taps.len(), depth, &mut visit);
            });
        }
    }

    /// Calls `visit` on the windows and the taps, of so many from the place `start` on, that lie on
    /// `places`. It does so three times at most: for the end of one window, for whole windows, and for
    /// the start of another.
    fn rectangles(
        &self,
        start: isize,
        [count, taps]: [usize; 2],
        places: &Range<usize>,
        mut visit: impl FnMut(Range<usize>, Range<usize>),
    ) {
        // How many steps along `axis` lie before `end`, if the first is at `start`.
        let before = |end: usize, start: isize, axis: &Axis<2>| {
            end.saturating_sub(start as usize).div_ceil(axis.strides[0] as usize)
        };
        let last_tap = start + (taps - 1) as isize * self.inner.strides[0];
        let first = before(places.start, start, &self.outer);
        let end = before(places.end, last_tap, &self.outer).max(first);
        for windows in [first.saturating_sub(1)..first, first..end, end..end + 1] {
            let windows = windows.start..windows.end.min(count);
            if windows.is_empty() {
                continue;
            }
            let window = start + windows.start as isize * self.outer.strides[0];
            let [from, to] =
                [places.start, places.end].map(|end| before(end, window, &self.inner).min(taps));
            if from < to {
                visit(windows, from..to);
            }
        }
    }

    /// Cuts these windows into stretches whose places have the same terms. Near the two ends of the axis
    /// they have fewer than `depth`, since the windows that would give the others do not exist.
    fn by_depth(
        &self,
        origin: [isize; 2],
        mut windows: Range<usize>,
        taps: usize,
        depth: usize,
        visit: &mut impl FnMut([isize; 2], [Axis<2>; 3]),
    ) {
        let Self { outer, inner, group, back, .. } = *self;
        // From one term of a place to the next.
        let apart = match depth {
            1 => 0,
            _ => group as isize * inner.strides[1] - back as isize * outer.strides[1],
        };
        while !windows.is_empty() {
            // Term `n` is of the window `n * back` places before this one.
            let first = windows.start.checked_sub(outer.len).map_or(0, |past| past / back + 1);
            let end = depth.min(windows.start / back + 1);
            let gains_a_term = if end < depth { end * back } else { usize::MAX };
            let loses_a_term = outer.len + first * back;
            let next = windows.end.min(gains_a_term).min(loses_a_term);
            if first < end {
                let terms = Axis { len: end - first, strides: [0, apart] };
                visit(
                    terms.advance(outer.advance(origin, windows.start), first),
                    [
                        Axis { len: next - windows.start, ..outer },
                        Axis { len: taps, ..inner },
                        terms,
                    ],
                );
            }
            windows.start = next;
        }
    }
}

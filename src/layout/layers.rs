//! Overlapping windows, sorted into layers within which nothing overlaps.
//!
//! Windows of 5 taps with stride 2 make three layers: taps 0 and 1 of every window, then taps 2 and
//! 3, then tap 4. Each layer is two plain loops, and an element gets at most one term from it.

use std::ops::Range;

use smallvec::SmallVec;

use super::space::Axis;

/// The sub-axes on one mapped axis. Each has its step along that axis (`strides[0]`), and its stride
/// in the terms (`strides[1]`).
#[derive(Clone, Debug)]
pub(super) struct Layers {
    /// Every layer has all of this one, which is usually the windows' position.
    outer: Axis<2>,
    /// A layer has `group` indices of this one, usually taps: as many as fit into a step of `outer`.
    inner: Axis<2>,
    group: usize,
    /// A layer has one index of each of these. They exist only if a pattern splits the first two.
    others: SmallVec<[Axis<2>; 2]>,
}

impl Layers {
    /// Picks the two sub-axes that make the largest layers, and so the fewest. The choice depends on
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
        Self {
            outer: all[outer],
            inner: all[inner],
            group: group(outer, inner),
            others: others.map(|index| all[index]).collect(),
        }
    }

    pub fn count(&self) -> usize {
        self.others.iter().map(|axis| axis.len).product::<usize>() * self.groups()
    }

    fn groups(&self) -> usize {
        self.inner.len.div_ceil(self.group)
    }

    /// Calls `visit` on the rectangles of a layer that lie on these `places` of the mapped axis. Each
    /// comes as its first place, its first term's offset, and its two loops. There are three at most:
    /// the end of one window, whole windows, and the start of another.
    pub fn clip(
        &self,
        layer: usize,
        places: Range<usize>,
        mut visit: impl FnMut([isize; 2], [Axis<2>; 2]),
    ) {
        let advance = |[place, offset]: [isize; 2], axis: &Axis<2>, by: usize| {
            [place + by as isize * axis.strides[0], offset + by as isize * axis.strides[1]]
        };
        let (skipped, mut rest) = (layer % self.groups() * self.group, layer / self.groups());
        let mut origin = advance([0; 2], &self.inner, skipped);
        for axis in &self.others {
            (origin, rest) = (advance(origin, axis, rest % axis.len), rest / axis.len);
        }
        let taps = self.group.min(self.inner.len - skipped);
        // How many steps along `axis` lie before `end`, if the first is at `start`.
        let before = |end: usize, start: isize, axis: &Axis<2>| {
            end.saturating_sub(start as usize).div_ceil(axis.strides[0] as usize)
        };
        let last_tap = advance(origin, &self.inner, taps - 1)[0];
        let first = before(places.start, origin[0], &self.outer);
        let end = before(places.end, last_tap, &self.outer).max(first);
        for windows in [first.saturating_sub(1)..first, first..end, end..end + 1] {
            let windows = windows.start..windows.end.min(self.outer.len);
            if windows.is_empty() {
                continue;
            }
            let window = advance(origin, &self.outer, windows.start);
            let [from, to] =
                [places.start, places.end].map(|end| before(end, window[0], &self.inner).min(taps));
            if from < to {
                let outer = Axis { len: windows.len(), ..self.outer };
                visit(
                    advance(window, &self.inner, from),
                    [outer, Axis { len: to - from, ..self.inner }],
                );
            }
        }
    }
}

//! The outputs of a gather that read one input element, along one axis.

use std::ops::Range;

use smallvec::SmallVec;

use super::{
    merge::{self, Merge},
    source::MappedAxis,
};
use crate::task::{AxisMap, Edge, Rule};

/// At most two arithmetic progressions with one step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Preimage {
    pub starts: [usize; 2],
    pub counts: [usize; 2],
    pub step: usize,
}

impl Preimage {
    fn run(range: Range<usize>) -> Self {
        Self { starts: [range.start, 0], counts: [range.len(), 0], step: 1 }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.counts[0] + self.counts[1]
    }

    #[inline]
    pub fn get(&self, index: usize) -> usize {
        match index.checked_sub(self.counts[0]) {
            None => self.starts[0] + index * self.step,
            Some(index) => self.starts[1] + index * self.step,
        }
    }
}

impl AxisMap {
    /// The outputs that read input `index`. `ends` is the table of a [`Rule::Runs`].
    #[inline]
    pub(crate) fn preimage(&self, index: usize, ends: &[i64]) -> Preimage {
        let nobody = Preimage::run(0..0);
        match self.rule {
            Rule::Keep => Preimage::run(index..index + 1),
            Rule::Repeat { count } => Preimage::run(index * count..(index + 1) * count),
            Rule::Runs { .. } => {
                let start = index.checked_sub(1).map_or(0, |previous| ends[previous]);
                Preimage::run(start as usize..ends[index] as usize)
            }
            Rule::Slice { start, step } => {
                let distance = index as isize - start as isize;
                let p = (distance / step) as usize;
                if distance % step == 0 && p < self.output {
                    Preimage::run(p..p + 1)
                } else {
                    nobody
                }
            }
            Rule::Pad { start, padding } => {
                let i = index.wrapping_sub(start);
                if i >= padding.kept {
                    return nobody;
                }
                let own = padding.before + i;
                // Further from both ends than the borders are wide, only its own place reads it.
                let widest = padding.before.max(self.output - padding.interior(self.output).end);
                if padding.is_constant() || (i > widest && padding.kept - 1 - i > widest) {
                    return Preimage::run(own..own + 1);
                }
                let Some(cycle) = padding.cycle() else {
                    debug_assert_eq!(padding.edge, Edge::Replicate);
                    let first = if i == 0 { 0 } else { own };
                    return Preimage::run(
                        first..if i + 1 == padding.kept { self.output } else { own + 1 },
                    );
                };
                let mirrored = cycle.mirror.wrapping_sub(i);
                let starts = [i, mirrored.min(cycle.period)]
                    .map(|r| (r + padding.before % cycle.period) % cycle.period);
                let mut counts =
                    starts.map(|start| self.output.saturating_sub(start).div_ceil(cycle.period));
                if !(padding.kept..cycle.period).contains(&mirrored) {
                    counts[1] = 0;
                }
                Preimage { starts, counts, step: cycle.period }
            }
        }
    }
}

/// An axis of a gather's adjoint. Its stride is the gradient's, so along the map's output.
struct Summed(MappedAxis);

impl Merge for Summed {
    fn is_unit(&self) -> bool {
        self.0.is_unit()
    }

    // Only a kept axis joins the next, or the order of a sum would depend on the strides.
    fn absorb(&mut self, Self(inner): &Self) -> bool {
        let joins = self.0.is_direct()
            && matches!(inner.map.rule, Rule::Keep | Rule::Repeat { .. })
            && self.0.stride == inner.stride * inner.len() as isize;
        if joins {
            self.0 = MappedAxis { map: AxisMap::flatten(&[self.0.map, inner.map]), ..*inner };
        }
        joins
    }
}

/// The axes of a gather's adjoint, merged, with the gradient's strides. The first is always kept.
pub(crate) fn sum_axes(strides: &[isize], maps: &[AxisMap]) -> SmallVec<[MappedAxis; 6]> {
    let mut axes = SmallVec::<[Summed; 6]>::new();
    for (&map, &stride) in maps.iter().zip(strides) {
        merge::push(&mut axes, Summed(MappedAxis { map, stride }));
    }
    let top = !axes.first().is_some_and(|axis| axis.0.is_direct());
    let top = top.then(|| MappedAxis::direct(1, 0));
    top.into_iter().chain(axes.into_iter().map(|axis| axis.0)).collect()
}

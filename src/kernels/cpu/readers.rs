//! The outputs of a gather that read one input element, along one axis.

use std::ops::Range;

use crate::kernels::{AxisMap, Edge, Rule};

/// At most two arithmetic progressions with one step.
#[derive(Clone, Copy, Debug)]
pub(super) struct Readers {
    pub starts: [usize; 2],
    pub counts: [usize; 2],
    pub step: usize,
}

impl Readers {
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
    pub(super) fn readers(&self, index: usize, ends: &[i64]) -> Readers {
        let nobody = Readers::run(0..0);
        match self.rule {
            Rule::Keep => Readers::run(index..index + 1),
            Rule::Repeat { count } => Readers::run(index * count..(index + 1) * count),
            Rule::Runs { .. } => {
                let start = index.checked_sub(1).map_or(0, |previous| ends[previous]);
                Readers::run(start as usize..ends[index] as usize)
            }
            Rule::Slice { start, step } => {
                let distance = index as isize - start as isize;
                let p = (distance / step) as usize;
                if distance % step == 0 && p < self.output {
                    Readers::run(p..p + 1)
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
                let widest = padding.before.max(self.output - padding.before - padding.kept);
                if padding.is_constant() || (i > widest && padding.kept - 1 - i > widest) {
                    return Readers::run(own..own + 1);
                }
                let Some(cycle) = padding.cycle() else {
                    debug_assert_eq!(padding.edge, Edge::Replicate);
                    let first = if i == 0 { 0 } else { own };
                    return Readers::run(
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
                Readers { starts, counts, step: cycle.period }
            }
        }
    }
}

//! Which input index each output index of one axis reads.

use std::ops::Range;

use burn::tensor::Slice;

use super::{
    segment::{Origin, Segment},
    sequences::SequenceRule,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct AxisMap {
    pub input: usize,
    pub output: usize,
    pub rule: Rule,
}

/// What happens to an axis. Match on this without a wildcard, as on a task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rule {
    Keep,
    /// Output `p` reads `start + p * step`.
    Slice {
        start: usize,
        step: isize,
    },
    /// Output `p` reads `p / count`.
    Repeat {
        count: usize,
    },
    /// Element `i` fills the outputs `ends[i - 1]..ends[i]` of a rising table, and zeros follow.
    /// No run is longer than `longest`. With `per_item`, the table has a row for each index of
    /// axis 0, which is kept.
    Runs {
        longest: usize,
        per_item: bool,
    },
    /// Pads the elements from `start` on.
    Pad {
        start: usize,
        padding: Padding,
    },
    /// Pads or packs sequences, whose ends are in a table like that of runs.
    Sequences(SequenceRule),
}

/// `kept` elements that begin at output `before`, and what surrounds them. In a wrap, the output
/// may end before they do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Padding {
    pub before: usize,
    pub kept: usize,
    pub edge: Edge,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Edge {
    /// The bits of the value before and of the value after.
    Constant([u64; 2]),
    Replicate,
    Reflect,
    Symmetric,
    Wrap,
}

/// A reflection or a wrap: with `r = (p + shift) % period`, output `p` reads `r` if that is among
/// the kept elements, and `mirror - r` otherwise.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cycle {
    pub period: usize,
    pub shift: usize,
    pub mirror: usize,
}

impl AxisMap {
    pub fn new(input: usize, output: usize, rule: Rule) -> Self {
        Self { input, output, rule }
    }

    pub fn keep(len: usize) -> Self {
        Self::new(len, len, Rule::Keep)
    }

    pub fn is_keep(&self) -> bool {
        matches!(self.rule, Rule::Keep)
    }

    /// Whether the map has runs of its own for each index of axis 0.
    pub fn is_per_item(&self) -> bool {
        matches!(self.rule, Rule::Runs { per_item: true, .. })
    }

    /// The entries in each row of the table of run ends, if the map has one.
    pub fn table_len(&self) -> Option<usize> {
        match self.rule {
            Rule::Runs { .. } => Some(self.input),
            Rule::Sequences(rule) => Some(rule.count),
            Rule::Keep | Rule::Slice { .. } | Rule::Repeat { .. } | Rule::Pad { .. } => None,
        }
    }

    /// Moves every element `by` places up, and those that fall off the end to the start.
    pub fn rotate(len: usize, by: usize) -> Self {
        Self::pad(len, len, 0, Padding::new(by % len.max(1), len, Edge::Wrap))
    }

    pub fn repeat(len: usize, count: usize) -> Self {
        match count {
            1 => Self::keep(len),
            _ => Self::new(len, len * count, Rule::Repeat { count }),
        }
    }

    /// Burn's slicing: the range is clamped, and a negative step walks it from its end.
    pub fn slice(len: usize, slice: &Slice) -> Self {
        let (range, output) = (slice.to_range(len), slice.output_size(len));
        let start = match (output, slice.step > 0) {
            (0, _) => 0,
            (_, true) => range.start,
            (_, false) => range.end - 1,
        };
        Self::stepped(len, output, start, if output > 1 { slice.step } else { 1 })
    }

    pub fn pad(input: usize, output: usize, start: usize, padding: Padding) -> Self {
        match padding.before == 0 && padding.kept == output {
            true => Self::stepped(input, output, start, 1),
            false => Self::new(input, output, Rule::Pad { start, padding }),
        }
    }

    fn stepped(input: usize, output: usize, start: usize, step: isize) -> Self {
        match input == output && step == 1 {
            true => Self::keep(input),
            false => Self::new(input, output, Rule::Slice { start, step }),
        }
    }

    /// The map whose outputs are those in `range` of this one, which may slice or pad.
    pub fn narrowed(&self, range: Range<usize>) -> Self {
        let (skipped, len) = (range.start, range.len());
        let Rule::Pad { start, padding } = self.rule else {
            let (start, step) = self.window();
            let start = start.wrapping_add_signed(skipped as isize * step);
            return Self::stepped(self.input, len, start, step);
        };
        let Padding { before, kept, edge } = padding;
        if before <= skipped && range.end <= before + kept {
            return Self::stepped(self.input, len, start + skipped - before, 1);
        }
        if let Some(Cycle { period, .. }) = padding.cycle() {
            // The kept elements come round again after each period.
            let again = || (skipped - before).next_multiple_of(period) - (skipped - before);
            let before = before.checked_sub(skipped).unwrap_or_else(again);
            return Self::pad(self.input, len, start, Padding { before, ..padding });
        }
        // The kept elements outside the range are dropped, but for one that an edge repeats.
        let fewest = usize::from(edge == Edge::Replicate);
        let dropped = skipped.saturating_sub(before).min(kept - fewest);
        let before = before.saturating_sub(skipped).min(len);
        let kept = (kept - dropped).min(len - before).max(fewest);
        Self::pad(self.input, len, start + dropped, Padding { before, kept, edge })
    }

    /// The map that puts each element back, with zeros around, if none is read twice.
    pub fn inverse(&self) -> Option<Self> {
        let (start, before, kept) = match self.rule {
            Rule::Keep => return Some(*self),
            Rule::Sequences(rule) => {
                return Some(Self::new(self.output, self.input, Rule::Sequences(rule.inverse())));
            }
            Rule::Slice { start, step: 1 } => (start, 0, self.output),
            Rule::Pad { start, padding } if padding.is_constant() => {
                (start, padding.before, padding.kept)
            }
            Rule::Pad { padding: Padding { before, kept, edge: Edge::Wrap }, .. }
                if [self.input, self.output] == [kept; 2] =>
            {
                return Some(Self::rotate(kept, kept - before % kept.max(1)));
            }
            Rule::Slice { start, step: -1 } if self.input == self.output => {
                return Some(Self::stepped(self.input, self.output, start, -1));
            }
            Rule::Slice { .. } | Rule::Repeat { .. } | Rule::Runs { .. } | Rule::Pad { .. } => {
                return None;
            }
        };
        let zeros = Padding::new(start, kept, Edge::Constant([0; 2]));
        Some(Self::pad(self.output, self.input, before, zeros))
    }

    /// The segments that cover the outputs in `range`. `ends` is the table of a [`Rule::Runs`].
    #[inline]
    pub fn segments<'a>(
        &'a self,
        range: Range<usize>,
        ends: &'a [i64],
    ) -> impl Iterator<Item = Segment> + 'a {
        let mut p = range.start;
        let mut run = match &self.rule {
            Rule::Runs { .. } if p > 0 => ends.partition_point(|&end| end as usize <= p),
            Rule::Sequences(rule) => rule.sequence_of(p, ends),
            _ => 0,
        };
        std::iter::from_fn(move || {
            let left = range.end.checked_sub(p).filter(|&left| left > 0)?;
            let read = |index, step| Origin::Read { index, step };
            let (len, origin) = match &self.rule {
                Rule::Keep => (left, read(p, 1)),
                Rule::Slice { start, step } => {
                    (left, read(start.wrapping_add_signed(p as isize * step), *step))
                }
                Rule::Repeat { count } => (count - p % count, read(p / count, 0)),
                Rule::Pad { start, padding } => match padding.segment(p) {
                    Segment { len, origin: Origin::Read { index, step } } => {
                        (len, read(start + index, step))
                    }
                    Segment { len, origin } => (len, origin),
                },
                Rule::Sequences(rule) => {
                    let Segment { len, origin } = rule.segment(p, &mut run, ends);
                    (len, origin)
                }
                Rule::Runs { .. } => loop {
                    match ends.get(run) {
                        Some(&end) if end as usize <= p => run += 1,
                        Some(&end) => break (end as usize - p, read(run, 0)),
                        None => break (left, Origin::Fill(0)),
                    }
                },
            };
            let len = len.min(left);
            p += len;
            Some(Segment { len, origin })
        })
    }

    /// The bits of the constants that the map may give: the one before, and the one after.
    pub fn constants(&self) -> Option<[u64; 2]> {
        match self.rule {
            Rule::Pad { padding: Padding { edge: Edge::Constant(fills), .. }, .. } => Some(fills),
            Rule::Runs { .. } => Some([0; 2]),
            Rule::Sequences(rule) => Some([rule.fill.unwrap_or(0); 2]),
            Rule::Keep | Rule::Slice { .. } | Rule::Repeat { .. } | Rule::Pad { .. } => None,
        }
    }

    /// The first index and the step of a map that only slices.
    pub fn window(&self) -> (usize, isize) {
        match self.rule {
            Rule::Keep => (0, 1),
            Rule::Slice { start, step } => (start, step),
            Rule::Repeat { .. } | Rule::Runs { .. } | Rule::Pad { .. } | Rule::Sequences(_) => {
                unreachable!("{:?} is not a slice", self.rule)
            }
        }
    }
}

impl Padding {
    pub fn new(before: usize, kept: usize, edge: Edge) -> Self {
        let edge = match edge {
            Edge::Reflect | Edge::Symmetric | Edge::Wrap if kept == 1 => Edge::Replicate,
            edge => edge,
        };
        Self { before, kept, edge }
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.edge, Edge::Constant(_))
    }

    /// The outputs, of `output` in all, that hold the kept elements in their order.
    pub fn interior(&self, output: usize) -> Range<usize> {
        self.before..output.min(self.before + self.kept)
    }

    pub fn cycle(&self) -> Option<Cycle> {
        let (period, mirror) = match self.edge {
            Edge::Constant(_) | Edge::Replicate => return None,
            Edge::Reflect => (2 * self.kept - 2, 2 * self.kept - 2),
            Edge::Symmetric => (2 * self.kept, 2 * self.kept - 1),
            Edge::Wrap => (self.kept, 0),
        };
        let shift = (period - self.before % period) % period;
        Some(Cycle { period, shift, mirror })
    }

    /// The segment that begins at output `p`. The last one may run past the axis's end.
    #[inline]
    pub fn segment(&self, p: usize) -> Segment {
        let read = |index, step, len| Segment { len, origin: Origin::Read { index, step } };
        let inside = p.wrapping_sub(self.before);
        if inside < self.kept {
            return read(inside, 1, self.kept - inside);
        }
        if let Some(Cycle { period, shift, mirror }) = self.cycle() {
            let r = (p % period + shift) % period;
            return match r < self.kept {
                true => read(r, 1, self.kept - r),
                false => read(mirror - r, -1, period - r),
            };
        }
        let after = p >= self.before;
        let len = if after { usize::MAX } else { self.before - p };
        match self.edge {
            Edge::Constant(fills) => {
                Segment { len, origin: Origin::Fill(fills[usize::from(after)]) }
            }
            Edge::Reflect | Edge::Symmetric | Edge::Wrap => unreachable!("these are cycles"),
            Edge::Replicate => read(if after { self.kept - 1 } else { 0 }, 0, len),
        }
    }
}

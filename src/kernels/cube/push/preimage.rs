//! Finds, on the device, the elements of a target that meet one element of the source.

use cubecl::prelude::*;

use crate::{
    kernels::cube::support::{
        axis::{AxisRule, AxisRuleExpand, Kept, Period, RuledAxis},
        checks::read,
        overlap::Overlap,
        walk::Lens,
    },
    task::{AxisMap, Edge, Rule},
};

/// Two arithmetic progressions of offsets: `split` from `first`, and the rest from `second`.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub(crate) struct Preimage {
    pub first: usize,
    second: usize,
    split: usize,
    step: usize,
    pub len: usize,
}

#[cube]
impl Preimage {
    fn run(first: usize, len: usize, stride: usize) -> Preimage {
        Preimage { first: first * stride, second: 0usize, split: len, step: stride, len }
    }

    pub fn offset(&self, index: usize) -> usize {
        select(
            index < self.split,
            self.first + index * self.step,
            self.second + (index - self.split) * self.step,
        )
    }
}

/// The outputs that read `index` of this axis, which is at `position` in the whole input.
#[cube]
fn preimage(axis: &RuledAxis, index: usize, position: usize) -> Preimage {
    let stride = axis.stride;
    match &axis.rule {
        AxisRule::Keep => Preimage::run(index, 1usize, stride),
        AxisRule::Repeat { count } => Preimage::run(index * *count, *count, stride),
        AxisRule::Slice { kept, step } => {
            let i = index - kept.start;
            let p = i / *step;
            let is_read = index >= kept.start && p < kept.len && p * *step == i;
            Preimage::run(kept.before + p, usize::cast_from(is_read), stride)
        }
        AxisRule::Constant { kept, .. } => {
            let i = index - kept.start;
            Preimage::run(kept.before + i, usize::cast_from(i < kept.len), stride)
        }
        AxisRule::Replicate { kept, outputs } => {
            let i = index - kept.start;
            let first = select(i == 0, 0, kept.before + i);
            let end = select(i + 1 == kept.len, *outputs, kept.before + i + 1);
            Preimage::run(first, select(i < kept.len, end - first, 0), stride)
        }
        AxisRule::Cycle { kept, cycle } => in_cycle(kept, cycle, index - kept.start, stride),
        AxisRule::Runs { runs } => {
            let entry = runs.row(position) + index;
            let previous = read::<u32>(&runs.ends, max(entry, 1) - 1) as usize;
            let first = select(index == 0, 0usize, previous);
            Preimage::run(first, read::<u32>(&runs.ends, entry) as usize - first, stride)
        }
        AxisRule::Listed { .. } => unreachable!("a sum is given the run ends"),
        AxisRule::Sequences { .. } => unreachable!("the gradient of sequences is a pull"),
    }
}

/// The readers of kept element `i`, and then those of its mirror image.
#[cube]
fn in_cycle(kept: &Kept, cycle: &Period, i: usize, stride: usize) -> Preimage {
    let mirrored = cycle.mirror - i;
    let has_image = i < kept.len && mirrored >= kept.len && mirrored < cycle.period;
    let first = first_at(cycle, i);
    let second = first_at(cycle, mirrored);
    let split = select(i < kept.len, cycle.turns + usize::cast_from(first < cycle.rest), 0);
    let images = select(has_image, cycle.turns + usize::cast_from(second < cycle.rest), 0);
    Preimage {
        first: first * stride,
        second: second * stride,
        split,
        step: cycle.period * stride,
        len: split + images,
    }
}

/// The first output at this phase of the cycle.
#[cube]
fn first_at(cycle: &Period, phase: usize) -> usize {
    select(phase < cycle.shift, phase + cycle.period, phase) - cycle.shift
}

/// An axis of a push's result.
#[derive(CubeType, CubeLaunch)]
pub(crate) struct PushedAxis {
    axis: RuledAxis,
    /// The windows along it, if it has any. Its preimages then hold indices of the mapped axis, for
    /// the windows to turn into offsets.
    pub windows: Sequence<Overlap>,
    /// Whether each index has one term, and so needs no loop.
    #[cube(comptime)]
    pub is_kept: bool,
}

#[cube]
impl PushedAxis {
    pub fn preimage(&self, index: usize, position: usize) -> Preimage {
        preimage(&self.axis, index, position)
    }

    /// The terms along this axis. Under windows, the preimage must have one index at most.
    pub fn terms(&self, preimage: &Preimage) -> usize {
        if comptime![self.windows.len() == 1] {
            self.windows.index(0usize).cover(preimage.first, preimage.len > 0).len
        } else {
            preimage.len
        }
    }
}

/// Some axes of a push's result, the fastest first.
#[derive(CubeType, CubeLaunch)]
pub(crate) struct PushedAxes {
    lens: Lens,
    pub each: Sequence<PushedAxis>,
}

#[cube]
impl PushedAxes {
    /// The preimage along each axis of their `index`, which is at `position` in the whole result.
    pub fn preimages(&self, index: usize, position: usize) -> Sequence<Preimage> {
        let indices = self.lens.split(index);
        let mut preimages = Sequence::new();
        #[unroll]
        for i in 0..comptime![self.each.len()] {
            preimages.push(self.each.index(i).preimage(indices[i], position));
        }
        preimages
    }

    pub fn terms(&self, preimages: &Sequence<Preimage>) -> usize {
        let mut terms = 1usize;
        #[unroll]
        for i in 0..comptime![self.each.len()] {
            terms *= self.each.index(i).terms(preimages.index(i));
        }
        terms
    }
}

/// No element of this axis has a larger preimage.
pub(crate) fn largest_preimage(map: &AxisMap) -> usize {
    match map.rule {
        Rule::Keep | Rule::Slice { .. } | Rule::Sequences(_) => 1,
        Rule::Repeat { count } => count,
        Rule::Runs { longest, .. } => longest,
        Rule::Pad { padding, .. } => match padding.edge {
            Edge::Constant(_) => 1,
            Edge::Replicate => map.output - padding.kept + 1,
            Edge::Reflect | Edge::Symmetric | Edge::Wrap => {
                2 * map.output.div_ceil(padding.cycle().expect("these edges are cycles").period)
            }
        },
    }
}

//! Finds, on the device, the outputs of a gather that read one input element.

use burn_cubecl::tensor::CubeTensor;
use cubecl::{prelude::*, std::FastDivmod};

use crate::{
    kernels::cube::support::{
        launch::{Indices, buffer},
        walk::take_index,
    },
    layout::MappedAxis,
    task::{Edge, Rule},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Keep,
    Repeat,
    Runs,
    /// `count` elements from `start` on, `step` apart, are read once each.
    Once,
    Replicate,
    Cycle,
}

/// A [`MappedAxis`]. Each kind reads only some of the fields.
#[derive(CubeType, CubeLaunch)]
pub(crate) struct SumAxis {
    pub len: FastDivmod<usize>,
    pub stride: usize,
    start: usize,
    count: usize,
    step: usize,
    /// The output that reads `start`. For a cycle, that modulo its period.
    before: usize,
    /// The outputs. For a cycle, those that are left after `turns` whole periods.
    outputs: usize,
    turns: usize,
    mirror: usize,
    ends: Sequence<Box<[u32]>>,
    #[cube(comptime)]
    pub kind: Kind,
}

/// Two arithmetic progressions of offsets: `split` from `first`, and the rest from `second`.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub(crate) struct Preimage {
    first: usize,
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

#[cube]
impl SumAxis {
    pub fn preimage(&self, index: usize) -> Preimage {
        let kind = comptime![self.kind];
        let i = index - self.start;
        if comptime![kind == Kind::Keep] {
            Preimage::run(index, 1usize, self.stride)
        } else if comptime![kind == Kind::Repeat] {
            Preimage::run(index * self.count, self.count, self.stride)
        } else if comptime![kind == Kind::Runs] {
            let ends = self.ends.index(0usize);
            let first = select(index == 0, 0usize, ends[max(index, 1) - 1] as usize);
            Preimage::run(first, ends[index] as usize - first, self.stride)
        } else if comptime![kind == Kind::Once] {
            let p = i / self.step;
            let read = index >= self.start && p < self.count && p * self.step == i;
            Preimage::run(self.before + p, select(read, 1usize, 0usize), self.stride)
        } else if comptime![kind == Kind::Replicate] {
            let first = select(i == 0, 0, self.before + i);
            let end = select(i + 1 == self.count, self.outputs, self.before + i + 1);
            Preimage::run(first, select(i < self.count, end - first, 0), self.stride)
        } else {
            let mirrored = self.mirror - i;
            let has_image = i < self.count && mirrored >= self.count && mirrored < self.step;
            let first = self.first_reader(i);
            let second = self.first_reader(mirrored);
            let split = select(
                i < self.count,
                self.turns + select(first < self.outputs, 1usize, 0usize),
                0,
            );
            let images =
                select(has_image, self.turns + select(second < self.outputs, 1usize, 0usize), 0);
            Preimage {
                first: first * self.stride,
                second: second * self.stride,
                split,
                step: self.step * self.stride,
                len: split + images,
            }
        }
    }

    /// The first output at this phase of the cycle.
    fn first_reader(&self, phase: usize) -> usize {
        let p = phase + self.before;
        select(p < self.step, p, p - self.step)
    }
}

/// The offset of `index` along the axes that have one reader, and the readers of the others.
#[cube]
pub(crate) fn all_preimages(axes: &Sequence<SumAxis>, index: usize) -> (usize, Sequence<Preimage>) {
    let rank = comptime![axes.len()];
    let mut rest = index;
    let mut offset = 0usize;
    let mut readers = Sequence::new();
    #[unroll]
    for i in 0..rank {
        let axis = axes.index(comptime![rank - 1 - i]);
        let p = take_index(&mut rest, &axis.len, comptime![i + 1 == rank]);
        if comptime![axis.kind == Kind::Keep] {
            offset += p * axis.stride;
        } else {
            readers.push(axis.preimage(p));
        }
    }
    (offset, readers)
}

impl MappedAxis {
    /// No element has more readers along this axis.
    pub(crate) fn most_readers(&self) -> usize {
        match self.map.rule {
            Rule::Repeat { count } => count,
            Rule::Runs { longest, .. } => longest,
            Rule::Pad { padding, .. } if !padding.is_constant() => match padding.cycle() {
                Some(cycle) => 2 * self.map.output.div_ceil(cycle.period),
                None => self.map.output - padding.kept + 1,
            },
            _ => 1,
        }
    }

    pub(crate) fn launch_arg(&self, indices: Indices, table: Option<&CubeTensor>) -> SumAxisLaunch {
        let (mut stride, mut outputs, mut ends) =
            (self.stride, self.map.output, SequenceArg::new());
        let (mut turns, mut mirror) = (0, 0);
        let (kind, start, count, step, before) = match self.map.rule {
            Rule::Keep => (Kind::Keep, 0, 0, 0, 0),
            Rule::Repeat { count } => (Kind::Repeat, 0, count, 0, 0),
            Rule::Runs { .. } => {
                ends.push(buffer(table.expect("runs have a table"), size_of::<u32>()));
                (Kind::Runs, 0, 0, 0, 0)
            }
            Rule::Slice { start, step } if step > 0 => {
                (Kind::Once, start, outputs, step as usize, 0)
            }
            // Backwards through the input is forwards through it, and backwards through the output.
            Rule::Slice { start, step } => {
                let (last, step) = (outputs - 1, step.unsigned_abs());
                stride = -stride;
                (Kind::Once, start - last * step, outputs, step, indices.wrap(-(last as isize)))
            }
            Rule::Pad { start, padding } => match (padding.edge, padding.cycle()) {
                (Edge::Constant(_), _) => (Kind::Once, start, padding.kept, 1, padding.before),
                (_, None) => (Kind::Replicate, start, padding.kept, 0, padding.before),
                (_, Some(cycle)) => {
                    (turns, outputs, mirror) =
                        (outputs / cycle.period, outputs % cycle.period, cycle.mirror);
                    (Kind::Cycle, start, padding.kept, cycle.period, padding.before % cycle.period)
                }
            },
        };
        SumAxisLaunch::new(
            self.map.input,
            indices.wrap(stride),
            start,
            count,
            step,
            before,
            outputs,
            turns,
            mirror,
            ends,
            kind,
        )
    }
}

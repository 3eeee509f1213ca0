//! The description of one pass over memory.

use std::sync::Arc;

use burn::tensor::{DType, Shape};

use super::{
    affine::{Affine, Arrangement},
    axis_map::{AxisMap, Rule},
    border::ComputedPad,
    extra::Extra,
    moves::Move,
    sampling::Sampling,
    sub_axis::Reducer,
};

/// A task with its shapes. Plans make it, and have checked that the sizes do not overflow.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The op that the kernel belongs to, for messages.
    pub(crate) op: &'static str,
    pub(crate) input: Shape,
    pub(crate) output: Shape,
    pub(crate) task: Task,
    /// The table of a [`Rule::Runs`], if the host knows it.
    pub(crate) run_ends: Option<Arc<Vec<i64>>>,
    pub(crate) density: Density,
}

/// When a result on a GPU must be contiguous, even where a strided view would do. On a CPU it always is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Density {
    Optional,
    /// If the input is contiguous.
    Kept,
    Always,
}

/// Match on this without a wildcard, so that a new task fails to compile until it is handled.
#[derive(Clone, Debug)]
pub(crate) enum Task {
    /// The same elements in the same order, in the output's shape.
    Reshape,
    /// Reads the move's source, and writes its target. The result may share the input's memory.
    Pull(Move),
    /// Reads the move's target, and writes its source: each element reduces those that meet it. The
    /// move's constants play no part. An element that none meets is [`Move::of_no_terms`].
    Push(Move, Reducer),
    /// The gradient of a push that takes a mean, a maximum or a minimum. It pulls, and shares each
    /// value between the terms that it came from. A maximum or minimum saves its input.
    Spread(Move, Reducer),
    /// The running total of counts along the last axis, each clamped below at 0, that stops rising
    /// at `limit`. A single count stands for its whole row.
    Scan {
        limit: usize,
        dtype: DType,
    },
    /// These integers, as a tensor of `dtype` on the input's device. A GPU keeps them there, so that
    /// a graph can record the call. The input's values are not read.
    Constant {
        values: Arc<Vec<i64>>,
        dtype: DType,
    },
    Affine(Affine),
    /// Adds a slice of the addend to the input.
    AddSlice(Vec<AxisMap>),
    /// Adds the addend to a slice of the input.
    AddInto(Vec<AxisMap>),
    Pad(ComputedPad),
    /// The adjoint of that pad. A half float is rounded only once, at the end. An order statistic
    /// saves its result.
    PadAdjoint(ComputedPad),
    /// Resizes each axis that has a sampling, of which there is at least one. Its adjoint is the
    /// same task with the samplings transposed.
    Resize(Vec<Option<Sampling>>),
}

impl Task {
    /// The pull that maps each axis, or a reshape if all are kept.
    pub fn of_maps(maps: Vec<AxisMap>) -> Self {
        match maps.iter().all(AxisMap::is_keep) {
            true => Self::Reshape,
            false => Self::Pull(Move::of_maps(maps)),
        }
    }

    /// The map of each axis, for the tasks that have them.
    pub fn maps(&self) -> &[AxisMap] {
        match self {
            Self::Pull(moved) | Self::Push(moved, _) | Self::Spread(moved, _) => &moved.maps,
            Self::AddSlice(maps) | Self::AddInto(maps) => maps,
            Self::Pad(pad) | Self::PadAdjoint(pad) => &pad.maps,
            Self::Reshape
            | Self::Scan { .. }
            | Self::Constant { .. }
            | Self::Affine(_)
            | Self::Resize(_) => &[],
        }
    }
}

impl Kernel {
    pub(crate) fn new(op: &'static str, input: Shape, output: Shape, task: Task) -> Self {
        Self { op, input, output, task, run_ends: None, density: Density::Optional }
    }

    /// The pull that maps one axis and keeps the others.
    pub(crate) fn along(op: &'static str, input: Shape, axis: usize, map: AxisMap) -> Self {
        let mut maps: Vec<_> = input.iter().copied().map(AxisMap::keep).collect();
        maps[axis] = map;
        let output = maps.iter().map(|map| map.output).collect();
        Self::new(op, input, output, Task::of_maps(maps))
    }

    /// Whether the result is the input itself.
    pub(crate) fn is_identity(&self) -> bool {
        matches!(self.task, Task::Reshape) && self.input == self.output
    }

    /// Whether the result is empty, or all zeros because there is nothing to read.
    pub(crate) fn is_all_zeros(&self) -> bool {
        let fills = || match &self.task {
            Task::Pull(Move { maps, .. }) | Task::Pad(ComputedPad { maps, .. }) => {
                maps.iter().any(|map| match map.rule {
                    Rule::Sequences(rule) => rule.fill.is_some(),
                    rule => matches!(rule, Rule::Pad { .. }),
                })
            }
            // The mean of nothing is NaN, and its maximum is -inf.
            Task::Push(_, reducer) => *reducer != Reducer::Sum,
            Task::Reshape
            | Task::Spread(..)
            | Task::Scan { .. }
            | Task::Constant { .. }
            | Task::Affine(_)
            | Task::AddSlice(_)
            | Task::AddInto(_)
            | Task::PadAdjoint(_)
            | Task::Resize(_) => false,
        };
        self.output.contains(&0) || (self.input.contains(&0) && !fills())
    }

    /// The result's dtype, given the input's.
    pub(crate) fn dtype(&self, input: DType) -> DType {
        match self.task {
            Task::Scan { dtype, .. }
            | Task::Constant { dtype, .. }
            | Task::Affine(Affine { dtype, .. }) => dtype,
            Task::Reshape
            | Task::Pull(_)
            | Task::Push(..)
            | Task::Spread(..)
            | Task::AddSlice(_)
            | Task::AddInto(_)
            | Task::Pad(_)
            | Task::PadAdjoint(_)
            | Task::Resize(_) => input,
        }
    }

    /// Whether the result is written over an input of this dtype that nothing else holds.
    pub(crate) fn works_in_place(&self, input: DType) -> bool {
        match &self.task {
            Task::Affine(affine) => {
                matches!(affine.arrangement, Arrangement::Same { .. }) && affine.dtype == input
            }
            Task::AddSlice(_) | Task::AddInto(_) => true,
            Task::Reshape
            | Task::Pull(_)
            | Task::Push(..)
            | Task::Spread(..)
            | Task::Scan { .. }
            | Task::Constant { .. }
            | Task::Pad(_)
            | Task::PadAdjoint(_)
            | Task::Resize(_) => false,
        }
    }

    /// The tensors that the kernel takes beside its input, as their shapes.
    pub(crate) fn extra(&self) -> Extra<Shape> {
        let run_ends = |Move { maps, .. }: &Move| {
            let table = maps.iter().find_map(|map| match (map.table_len()?, map.is_per_item()) {
                (len, true) => Some([maps[0].input, len].into()),
                (len, false) => Some([len].into()),
            });
            table.filter(|_| self.run_ends.is_none()).map_or(Extra::None, Extra::RunEnds)
        };
        match &self.task {
            Task::AddSlice(maps) => Extra::Addend(maps.iter().map(|map| map.input).collect()),
            Task::AddInto(maps) => Extra::Addend(maps.iter().map(|map| map.output).collect()),
            Task::Spread(moved, Reducer::Maximum | Reducer::Minimum) => {
                run_ends(moved).with_saved(self.output.clone())
            }
            Task::Pull(moved) | Task::Push(moved, _) | Task::Spread(moved, _) => run_ends(moved),
            Task::PadAdjoint(pad) if pad.depends_on_order() => Extra::Saved(self.input.clone()),
            Task::Reshape
            | Task::Scan { .. }
            | Task::Constant { .. }
            | Task::Affine(_)
            | Task::Pad(_)
            | Task::PadAdjoint(_)
            | Task::Resize(_) => Extra::None,
        }
    }
}

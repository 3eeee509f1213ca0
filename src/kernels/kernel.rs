//! The description of one pass over memory.

use burn::tensor::{DType, Shape};

use super::{Affine, AxisMap, BorderFill, Rule, digit::Digit};

/// A task with its shapes. Plans make it, and have checked that the sizes do not overflow.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The op that the kernel belongs to, for messages.
    pub(crate) op: &'static str,
    pub(crate) input: Shape,
    pub(crate) output: Shape,
    pub(crate) task: Task,
}

#[derive(Clone, Debug)]
pub(crate) enum Task {
    Identity,
    /// Moves every element to one other place.
    Shuffle(Vec<Digit>),
    /// Reads through an index map on each axis. [`Rule::Runs`] has its table as second operand.
    Gather(Vec<AxisMap>),
    /// The adjoint of that gather: each element sums the places that read it.
    GatherSum(Vec<AxisMap>),
    /// The running total of counts, each clamped below at 0, that stops rising at `limit`. A
    /// single count stands for all.
    Scan {
        limit: usize,
        dtype: DType,
    },
    Affine(Affine),
    /// Adds a slice of the second operand to the first.
    AddSlice(Vec<AxisMap>),
    /// Adds the second operand to a slice of the first.
    AddInto(Vec<AxisMap>),
    /// Overwrites one axis's border from its interior.
    Border(BorderFill),
    /// Adds the border's gradient to the interior's. The border is left as it is, since a pad's
    /// gather crops it afterwards. An order statistic has its forward result as second operand.
    BorderAdjoint(BorderFill),
}

impl Task {
    pub fn shuffle(digits: Vec<Digit>) -> Self {
        match digits.iter().all(|digit| digit.from == digit.to) {
            true => Self::Identity,
            false => Self::Shuffle(digits),
        }
    }

    pub fn gather(maps: Vec<AxisMap>) -> Self {
        match maps.iter().all(|map| map.rule == Rule::Keep) {
            true => Self::Identity,
            false => Self::Gather(maps),
        }
    }
}

impl Kernel {
    pub(crate) fn new(op: &'static str, input: Shape, output: Shape, task: Task) -> Self {
        Self { op, input, output, task }
    }

    /// Whether the result is the first operand.
    pub(crate) fn is_identity(&self) -> bool {
        matches!(self.task, Task::Identity) && self.input == self.output
    }

    /// Whether the result is empty, or all zeros because there is nothing to read.
    pub(crate) fn is_all_zeros(&self) -> bool {
        let fills = match &self.task {
            Task::Gather(maps) => maps.iter().any(|map| matches!(map.rule, Rule::Pad { .. })),
            _ => false,
        };
        self.output.contains(&0) || (self.input.contains(&0) && !fills)
    }

    /// Whether a GPU leaves this kernel to the host.
    pub(crate) fn runs_on_host(&self) -> bool {
        matches!(&self.task, Task::Border(border) | Task::BorderAdjoint(border) if border.needs_host())
            && !self.is_all_zeros()
    }

    /// The result's dtype, given the first operand's.
    pub(crate) fn dtype(&self, input: DType) -> DType {
        match self.task {
            Task::Scan { dtype, .. } | Task::Affine(Affine { dtype, .. }) => dtype,
            _ => input,
        }
    }
}

//! The gradient of each kernel, as another kernel.

use crate::kernels::{
    Affine, AxisMap, BorderFill, Direction, Formula, Kernel, Layout, Task, digit::invert,
};

impl Kernel {
    /// The kernel that takes the output's gradient to that of the first operand.
    pub(super) fn adjoint(&self) -> Kernel {
        let task = match &self.task {
            Task::Shuffle(digits) => Task::Shuffle(invert(digits)),
            Task::Gather(maps) if maps.len() != self.output.len() => {
                Task::GatherSum(vec![AxisMap::flatten(maps)])
            }
            Task::Gather(maps) => transpose(maps),
            Task::Border(BorderFill { formula: Formula::Constant(_), .. }) => Task::Identity,
            Task::Border(border) => Task::BorderAdjoint(*border),
            Task::Affine(affine) => Task::Affine(Affine {
                // Adding -0.0 or subtracting 0.0 changes no value, not even a zero's sign.
                mean: match affine.direction {
                    Direction::Normalize => affine.mean.iter().map(|_| 0.0).collect(),
                    Direction::Restore => affine.mean.iter().map(|_| -0.0).collect(),
                },
                layout: match affine.layout {
                    Layout::Planes => Layout::Pixels,
                    Layout::Pixels => Layout::Planes,
                    same => same,
                },
                ..affine.clone()
            }),
            Task::AddSlice(_) | Task::AddInto(_) => Task::Identity,
            Task::Identity | Task::GatherSum(_) | Task::BorderAdjoint(_) | Task::Scan { .. } => {
                unreachable!("{} is never recorded with {:?}", self.op, self.task)
            }
        };
        Kernel::new(self.op, self.output.clone(), self.input.clone(), task)
    }

    /// The kernel that takes the output's gradient to that of the addend.
    pub(super) fn addend_adjoint(&self) -> Kernel {
        let (shape, task) = match &self.task {
            Task::AddSlice(maps) => (maps.iter().map(|map| map.input).collect(), transpose(maps)),
            Task::AddInto(maps) => {
                (maps.iter().map(|map| map.output).collect(), Task::gather(maps.clone()))
            }
            task => unreachable!("{task:?} has no addend"),
        };
        Kernel::new(self.op, self.output.clone(), shape, task)
    }
}

/// The adjoint of a gather. Where no element is read twice it needs no sums, and is a gather too.
fn transpose(maps: &[AxisMap]) -> Task {
    match maps.iter().map(AxisMap::inverse).collect() {
        Some(inverse) => Task::gather(inverse),
        None => Task::GatherSum(maps.to_vec()),
    }
}

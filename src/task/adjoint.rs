//! The gradient of each kernel, as another kernel.

use burn::tensor::DType;

use super::{
    affine::{Affine, Arrangement, Direction},
    axis_map::AxisMap,
    kernel::{Kernel, Task},
    sub_axis::{Place, Reducer, invert},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Saves {
    Nothing,
    Input,
    Output,
}

impl Kernel {
    /// The kernel that takes the output's gradient to that of an input of this dtype.
    pub(crate) fn adjoint(&self, dtype: DType) -> Kernel {
        let task = match &self.task {
            Task::Reshape | Task::AddSlice(_) | Task::AddInto(_) => Task::Reshape,
            Task::Shuffle(sub_axes) if sub_axes.iter().any(|s| s.from == Place::ABSENT) => {
                Task::Reduce(Reducer::Sum, invert(sub_axes))
            }
            Task::Shuffle(sub_axes) | Task::Reduce(Reducer::Sum, sub_axes) => {
                Task::Shuffle(invert(sub_axes))
            }
            Task::Reduce(reducer, sub_axes) => Task::ReduceAdjoint(*reducer, sub_axes.clone()),
            Task::Gather(maps) if maps.len() != self.output.len() => {
                Task::GatherSum(vec![AxisMap::flatten(maps)])
            }
            Task::Gather(maps) => transpose(maps),
            Task::Pad(pad) => Task::PadAdjoint(pad.clone()),
            Task::Affine(affine) => Task::Affine(Affine {
                // Adding -0.0 or subtracting 0.0 changes no value, not even a zero's sign.
                mean: match affine.direction {
                    Direction::Normalize => affine.mean.iter().map(|_| 0.0).collect(),
                    Direction::Restore => affine.mean.iter().map(|_| -0.0).collect(),
                },
                arrangement: match affine.arrangement {
                    Arrangement::Planes => Arrangement::Pixels,
                    Arrangement::Pixels => Arrangement::Planes,
                    same @ Arrangement::Same { .. } => same,
                },
                dtype,
                ..affine.clone()
            }),
            Task::ReduceAdjoint(..)
            | Task::GatherSum(_)
            | Task::PadAdjoint(_)
            | Task::Scan { .. } => unreachable!("{} never records {:?}", self.op, self.task),
        };
        let (input, output) = (self.output.clone(), self.input.clone());
        Kernel {
            op: self.op,
            input,
            output,
            task,
            run_ends: self.run_ends.clone(),
            is_adjoint: true,
            stays_contiguous: self.stays_contiguous,
        }
    }

    /// The kernel that takes the output's gradient to the addend's, if there is one.
    pub(crate) fn addend_adjoint(&self) -> Option<Kernel> {
        let task = match &self.task {
            Task::AddSlice(maps) => transpose(maps),
            Task::AddInto(maps) => Task::gather(maps.clone()),
            Task::Reshape
            | Task::Shuffle(_)
            | Task::Reduce(..)
            | Task::ReduceAdjoint(..)
            | Task::Gather(_)
            | Task::GatherSum(_)
            | Task::Scan { .. }
            | Task::Affine(_)
            | Task::Pad(_)
            | Task::PadAdjoint(_) => return None,
        };
        Some(Kernel::new(self.op, self.output.clone(), self.extra().addend(), task))
    }

    /// Which of the forward pass's tensors the adjoint takes as its saved one.
    pub(crate) fn saves(&self) -> Saves {
        match &self.task {
            Task::Reduce(Reducer::Maximum | Reducer::Minimum, _) => Saves::Input,
            Task::Pad(pad) if pad.depends_on_order() => Saves::Output,
            Task::Reshape
            | Task::Shuffle(_)
            | Task::Reduce(Reducer::Sum | Reducer::Mean, _)
            | Task::ReduceAdjoint(..)
            | Task::Gather(_)
            | Task::GatherSum(_)
            | Task::Scan { .. }
            | Task::Affine(_)
            | Task::AddSlice(_)
            | Task::AddInto(_)
            | Task::Pad(_)
            | Task::PadAdjoint(_) => Saves::Nothing,
        }
    }
}

/// The adjoint of a gather. Where no element is read twice it needs no sums, and is a gather too.
fn transpose(maps: &[AxisMap]) -> Task {
    match maps.iter().map(AxisMap::inverse).collect() {
        Some(inverse) => Task::gather(inverse),
        None => Task::GatherSum(maps.to_vec()),
    }
}

//! The gradient of each kernel, as another kernel.

use burn::tensor::DType;

use super::{
    affine::{Affine, Arrangement, Direction},
    kernel::{Kernel, Task},
    moves::Move,
    sampling::Sampling,
    sub_axis::Reducer,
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
            Task::Pull(moved) => transpose(moved, &self.output),
            Task::Push(moved, Reducer::Sum) => Task::Pull(moved.clone()),
            Task::Push(moved, reducer) => Task::Spread(moved.clone(), *reducer),
            Task::Pad(pad) => Task::PadAdjoint(pad.clone()),
            Task::Resize(samplings) => {
                Task::Resize(samplings.iter().map(|axis| axis.map(Sampling::transpose)).collect())
            }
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
            Task::Spread(..) | Task::PadAdjoint(_) | Task::Scan { .. } | Task::Constant { .. } => {
                unreachable!("{} never records {:?}", self.op, self.task)
            }
        };
        let (input, output) = (self.output.clone(), self.input.clone());
        Kernel { input, output, task, run_ends: self.run_ends.clone(), ..*self }
    }

    /// The kernel that takes the output's gradient to the addend's, if there is one.
    pub(crate) fn addend_adjoint(&self) -> Option<Kernel> {
        let task = match &self.task {
            Task::AddSlice(maps) => transpose(&Move::of_maps(maps.clone()), &self.output),
            Task::AddInto(maps) => Task::of_maps(maps.clone()),
            Task::Reshape
            | Task::Pull(_)
            | Task::Push(..)
            | Task::Spread(..)
            | Task::Scan { .. }
            | Task::Constant { .. }
            | Task::Affine(_)
            | Task::Pad(_)
            | Task::PadAdjoint(_)
            | Task::Resize(_) => return None,
        };
        Some(Kernel::new(self.op, self.output.clone(), self.extra().addend(), task))
    }

    /// Which of the forward pass's tensors the adjoint takes as its saved one.
    pub(crate) fn saves(&self) -> Saves {
        match &self.task {
            Task::Push(_, Reducer::Maximum | Reducer::Minimum) => Saves::Input,
            Task::Pad(pad) if pad.depends_on_order() => Saves::Output,
            Task::Reshape
            | Task::Pull(_)
            | Task::Push(_, Reducer::Sum | Reducer::Mean)
            | Task::Spread(..)
            | Task::Scan { .. }
            | Task::Constant { .. }
            | Task::Affine(_)
            | Task::AddSlice(_)
            | Task::AddInto(_)
            | Task::Pad(_)
            | Task::PadAdjoint(_)
            | Task::Resize(_) => Saves::Nothing,
        }
    }
}

/// The adjoint of a pull into a target of this shape. Where no element is read twice it needs no
/// sums, and is a pull too.
fn transpose(moved: &Move, target: &[usize]) -> Task {
    match moved.inverse(target) {
        Some(inverse) if inverse.keeps_axes() && inverse.only_maps() => Task::Reshape,
        Some(inverse) => Task::Pull(inverse),
        None => Task::Push(moved.clone(), Reducer::Sum),
    }
}

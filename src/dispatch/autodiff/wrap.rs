//! Moves an operand out of autodiff, and back in without a gradient.

use burn::backend::{AutodiffBackend, Backend};
use burn_autodiff::{Autodiff, checkpoint::strategy::CheckpointStrategy};

use crate::operand::Operand;

pub(super) fn inner<B: Backend, C: CheckpointStrategy>(x: Operand<Autodiff<B, C>>) -> Operand<B> {
    match x {
        Operand::Float(x) => Operand::Float(x.into_primitive()),
        Operand::Int(x) => Operand::Int(x),
        Operand::Bool(x) => Operand::Bool(x),
    }
}

pub(super) fn untracked<B: Backend, C: CheckpointStrategy>(
    x: Operand<B>,
) -> Operand<Autodiff<B, C>> {
    match x {
        Operand::Float(x) => Operand::Float(Autodiff::<B, C>::from_inner(x)),
        Operand::Int(x) => Operand::Int(x),
        Operand::Bool(x) => Operand::Bool(x),
    }
}

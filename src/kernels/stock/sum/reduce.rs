//! Reduces along sub-axes.

use burn::backend::Backend;

use crate::{
    kernels::stock::operand::Operand,
    task::{Reducer, SubAxis},
};

/// Whether stock ops cannot reduce these integers or bools as we do.
pub(crate) fn needs_host<B: Backend>(_: Reducer, _: &Operand<B>) -> bool {
    true
}

/// The reduced elements, in no particular shape.
pub(crate) fn run<B: Backend>(_: Operand<B>, _: Reducer, _: &[SubAxis]) -> Operand<B> {
    unimplemented!("no op plans a reduction yet")
}

//! Reduces along sub-axes, and gives that its gradient.

use burn::tensor::Shape;
use burn_cubecl::tensor::CubeTensor;

use crate::task::{Reducer, SubAxis};

pub(crate) fn run(_: &CubeTensor, _: Reducer, _: &[SubAxis], _: &Shape) -> CubeTensor {
    unimplemented!("no op plans a reduction yet")
}

/// `input` is the forward pass's, for a maximum or a minimum.
pub(crate) fn adjoint(
    _grad: &CubeTensor,
    _input: Option<CubeTensor>,
    _: Reducer,
    _: &[SubAxis],
    _: &Shape,
) -> CubeTensor {
    unimplemented!("no op plans a reduction yet")
}

//! Between Burn's `Tensor` and a [`Plan`].

use burn::{
    backend::{Dispatch, DispatchTensor, TensorMetadata, TensorPrimitive},
    tensor::{
        DType, Shape, Tensor,
        kind::{Basic, Kind},
    },
};

use super::plan::Plan;
use crate::{
    dispatch::Operand,
    error::{Error, OrPanic},
};

/// Unwraps a tensor, dequantizing it if need be.
pub(super) fn primitive<const D: usize, K: Basic>(tensor: Tensor<D, K>) -> DispatchTensor {
    let tensor = tensor.into_dispatch();
    match tensor.dtype() {
        DType::QFloat(_) => TensorPrimitive::<Dispatch>::QFloat(tensor).tensor(),
        _ => tensor,
    }
}

/// Tags a tensor from [`primitive`] with its kind.
pub(super) fn operand<K: Basic>(x: DispatchTensor) -> Operand<Dispatch> {
    match K::KIND {
        Kind::Float => Operand::Float(x),
        Kind::Int => Operand::Int(x),
        Kind::Bool => Operand::Bool(x),
    }
}

/// The body of a method with one input: plans the op for the shape and dtype of `x`, and runs it.
#[track_caller]
pub(super) fn apply<const D: usize, const R: usize, K: Basic, P: AsRef<Plan>>(
    x: Tensor<D, K>,
    plan: impl FnOnce(Shape, DType) -> Result<P, Error>,
) -> Tensor<R, K> {
    let x = operand::<K>(primitive(x));
    let plan = plan(x.shape(), x.dtype()).or_panic();
    run(plan.as_ref(), [x]).or_panic()
}

/// Runs a plan, and wraps its result, which must have rank `R` and kind `K`.
#[track_caller]
pub(super) fn run<const R: usize, K: Basic>(
    plan: &Plan,
    inputs: impl IntoIterator<Item = Operand<Dispatch>>,
) -> Result<Tensor<R, K>, Error> {
    plan.call().check_rank(plan.output_shape(), R)?;
    Ok(Tensor::from_dispatch(plan.run(inputs)?.into_any()))
}

mod sealed {
    /// Keeps the extension traits to `Tensor`, so that they can gain methods.
    pub trait Sealed {}
}
pub(super) use sealed::Sealed;

impl<const D: usize, K: Basic> Sealed for Tensor<D, K> {}

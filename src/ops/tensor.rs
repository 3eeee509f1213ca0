//! Between `Tensor` and the backend traits.

use burn::{
    backend::{Dispatch, DispatchTensor, TensorMetadata, TensorPrimitive},
    tensor::{
        DType, Tensor,
        kind::{Basic, Kind},
    },
};

use crate::{
    dispatch::{Operand, route},
    task::Kernel,
};

/// Unwraps a tensor for the backend traits, dequantizing it if need be.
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

/// Runs a kernel on a tensor from [`primitive`], for an op that has no backend trait.
#[track_caller]
pub(super) fn run<const D: usize, K: Basic>(kernel: &Kernel, x: DispatchTensor) -> Tensor<D, K> {
    Tensor::from_dispatch(route::unary(kernel, operand::<K>(x)).into_any())
}

/// Calls the backend trait method for the tensor kind `$kind`, and wraps its result.
macro_rules! by_kind {
    ($kind:ty, [$float:ident, $int:ident, $bool:ident] $args:tt) => {{
        use burn::{backend::Dispatch, tensor::kind::Kind};
        burn::tensor::Tensor::from_dispatch(match <$kind>::KIND {
            Kind::Float => Dispatch::$float $args,
            Kind::Int => Dispatch::$int $args,
            Kind::Bool => Dispatch::$bool $args,
        })
    }};
}
pub(super) use by_kind;

mod sealed {
    /// Keeps the extension traits to `Tensor`, so that they can gain methods.
    pub trait Sealed {}
}
pub(super) use sealed::Sealed;

impl<const D: usize, K: Basic> Sealed for Tensor<D, K> {}

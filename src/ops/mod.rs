//! What each op means: its tensor methods, its plan and its backend trait.

mod adjoint;
pub(crate) mod args;
mod autodiff;
pub(crate) mod depth_space;
pub(crate) mod image;
pub(crate) mod pad;
pub(crate) mod repeat;
pub(crate) mod route;
pub(crate) mod slice_sum;

use burn::{
    backend::{Dispatch, DispatchTensor, TensorMetadata, TensorPrimitive},
    tensor::{DType, Tensor, kind::Basic},
};

/// Unwraps a tensor for the backend traits, dequantizing it if need be.
fn primitive<const D: usize, K: Basic>(tensor: Tensor<D, K>) -> DispatchTensor {
    let tensor = tensor.into_dispatch();
    match tensor.dtype() {
        DType::QFloat(_) => TensorPrimitive::<Dispatch>::QFloat(tensor).tensor(),
        _ => tensor,
    }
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
use by_kind;

mod sealed {
    /// Keeps the extension traits to `Tensor`, so that they can gain methods.
    pub trait Sealed {}
}
use sealed::Sealed;

impl<const D: usize, K: Basic> Sealed for Tensor<D, K> {}

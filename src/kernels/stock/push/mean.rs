//! Keeps a mean from overflowing where its sum does.

use burn::backend::{Backend, TensorMetadata, tensor::FloatTensor};

use crate::kernels::stock::support::bool_dtype;

/// A power of two, so that scaling by it is exact, and above any number of terms.
const SCALE: f64 = (1u64 << 40) as f64;

/// The `mean` of `x`, which must be f32 or wider. Where that overflows, it is taken of scaled-down terms.
pub(super) fn without_overflow<B: Backend>(
    x: FloatTensor<B>,
    mean: impl Fn(FloatTensor<B>) -> FloatTensor<B>,
) -> FloatTensor<B> {
    let bools = bool_dtype::<B>(&x.device());
    let scaled = mean(B::float_mul_scalar(x.clone(), SCALE.recip().into()));
    let (scaled, plain) = (B::float_mul_scalar(scaled, SCALE.into()), mean(x));
    let magnitude = B::float_abs(B::float_detach(plain.clone()));
    B::float_mask_where(scaled, B::float_lower_elem(magnitude, f64::INFINITY.into(), bools), plain)
}

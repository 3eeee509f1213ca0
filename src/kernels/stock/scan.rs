//! The running total of each row of repeat counts.

use burn::{
    backend::{Backend, TensorMetadata, tensor::IntTensor},
    tensor::{DType, FloatDType, Shape, Slice},
};

/// The totals as `dtype`, with a row in the last axis of `shape`.
pub(crate) fn run<B: Backend>(
    counts: IntTensor<B>,
    shape: &Shape,
    limit: usize,
    dtype: DType,
) -> IntTensor<B> {
    let own = counts.dtype();
    let largest = u64::MAX >> (64 - 8 * own.size() + usize::from(!own.is_uint()));
    let clamped = B::int_clamp(counts, 0.into(), largest.min(limit as u64).into());
    let counts = match own == dtype {
        true => clamped,
        // Burn's remote server panics on `int_cast`.
        false if B::supports_dtype(&clamped.device(), DType::F64) => {
            B::float_into_int(B::int_into_float(clamped, FloatDType::F64), dtype.into())
        }
        false => B::int_cast(clamped, dtype.into()),
    };
    let len = shape[shape.len() - 1];
    let rows = Shape::new([shape.num_elements() / len, len]);
    running_total::<B>(B::int_reshape(B::int_expand(counts, shape.clone()), rows), limit)
}

/// A running total along each row of a matrix that stops at `limit`, by doubling. Burn's `cumsum`
/// could overflow, and is quadratic on a GPU.
pub(super) fn running_total<B: Backend>(mut x: IntTensor<B>, limit: usize) -> IntTensor<B> {
    let ([rows, len], device, dtype) = (x.shape().dims(), x.device(), x.dtype().into());
    let mut shift = 1;
    while shift < len {
        let zeros = B::int_zeros(Shape::new([rows, shift]), &device, dtype);
        let kept = B::int_slice(x.clone(), &[Slice::full(), (0..len - shift).into()]);
        let earlier = B::int_cat(vec![zeros, kept], 1);
        // Subtracting the limit first keeps the sum within a signed dtype.
        let limit = limit as i64;
        let excess = B::int_add(B::int_sub_scalar(x, limit.into()), earlier);
        x = B::int_add_scalar(B::int_clamp_max(excess, 0.into()), limit.into());
        shift *= 2;
    }
    x
}

//! Maximum, minimum and median, with our rules for ties and NaN, which Burn's reductions lack.

use burn::backend::{Backend, TensorMetadata, tensor::FloatTensor};

use crate::{
    kernels::stock::support::{bool_dtype, middle},
    task::Statistic,
};

/// The statistic of `window` along its middle axis.
pub(crate) fn ordered<B: Backend>(window: FloatTensor<B>, statistic: Statistic) -> FloatTensor<B> {
    let (shape, dtype) = (window.shape(), window.dtype().into());
    let bools = bool_dtype::<B>(&window.device());
    let ones_where = |mask| B::bool_into_float(mask, dtype);
    let spread = |x: &FloatTensor<B>| B::float_expand(x.clone(), shape.clone());

    let detached = B::float_detach(window.clone());
    let nans = B::float_is_nan(detached.clone(), bools);
    let values = B::float_mask_fill(detached, nans.clone(), 0.into());
    let ties =
        |value: &FloatTensor<B>| ones_where(B::float_equal(values.clone(), spread(value), bools));
    let nan_ones = ones_where(nans);
    let any_nan = B::float_greater_elem(B::float_sum_dim(nan_ones.clone(), 1), 0.into(), bools);
    let shared = |value: FloatTensor<B>| {
        let has_nan = B::bool_expand(any_nan.clone(), shape.clone());
        let ties = B::float_mask_where(ties(&value), has_nan, nan_ones);
        (value, B::float_div(ties.clone(), B::float_sum_dim(ties, 1)))
    };
    let (value, weights) = match statistic {
        Statistic::Maximum => shared(B::float_max_dim(values.clone(), 1)),
        Statistic::Minimum => shared(B::float_min_dim(values.clone(), 1)),
        Statistic::Mean => unreachable!("a mean has no order"),
        Statistic::Median => {
            let sorted = B::float_sort(values.clone(), 1, false);
            // The element of this rank in a stable sort: its value, and a 1 in its place.
            let ranked = |rank: usize| {
                let value = B::float_slice(sorted.clone(), &middle(rank..rank + 1));
                let lower = ones_where(B::float_lower(values.clone(), spread(&value), bools));
                let ties = ties(&value);
                let count =
                    B::float_add(B::float_cumsum(ties.clone(), 1), B::float_sum_dim(lower, 1));
                let reached = B::float_equal_elem(count, (rank as u64 + 1).into(), bools);
                (value, B::float_mul(ties, ones_where(reached)))
            };
            let (low, high) = (ranked((shape[1] - 1) / 2), ranked(shape[1] / 2));
            let mean = |a, b| {
                B::float_add(B::float_mul_scalar(a, 0.5.into()), B::float_mul_scalar(b, 0.5.into()))
            };
            (mean(low.0, high.0), mean(low.1, high.1))
        }
    };
    let value = B::float_mask_fill(value, any_nan, f64::NAN.into());
    B::float_sub(value, B::float_sum_dim(carrier::<B>(window, values, weights), 1))
}

/// Terms whose sum, subtracted from a statistic, gives each element of `x` its weight as a gradient.
/// `values` is `x`, detached and with 0 for NaN.
///
/// The sum changes no value: it is 0, or else infinite or NaN where the statistic is so already.
pub(crate) fn carrier<B: Backend>(
    x: FloatTensor<B>,
    values: FloatTensor<B>,
    weights: FloatTensor<B>,
) -> FloatTensor<B> {
    let bools = bool_dtype::<B>(&x.device());
    let infinite = B::float_equal_elem(B::float_abs(values.clone()), f64::INFINITY.into(), bools);
    let unused = B::float_equal_elem(weights.clone(), 0.into(), bools);
    let used = |x| B::float_mask_fill(x, unused.clone(), 0.into());
    let zeros = B::float_sub(used(B::float_mask_fill(values, infinite, 0.into())), used(x));
    B::float_mul(zeros, weights)
}

//! Sums small windows that lie side by side, as the gradient of an upsampling does.
//!
//! A plan would give each unit one such result, which is too little to keep memory busy. The
//! adjoint of a gather gives it a vector of them.

use burn::tensor::Shape;
use burn_cubecl::tensor::CubeTensor;

use crate::{
    kernels::cube::{
        sum::gather_sum,
        support::{launch::strides, safe_layout::with_layout},
    },
    layout::Strides,
    task::{AxisMap, Place, SubAxis},
};

/// The most terms in a window, and in one of its rows.
const MOST_TERMS: usize = 64;
const WIDEST: usize = 4;

/// The sum of floats, if it is of such windows.
pub(super) fn try_sum(x: &CubeTensor, sub_axes: &[SubAxis], shape: &Shape) -> Option<CubeTensor> {
    let strides = strides(x);
    let stride = |s: &SubAxis| strides[s.from.axis] * s.from.step as isize;
    let (kept, summed) = sub_axes.split_at(sub_axes.partition_point(|s| s.to != Place::ABSENT));
    let width = summed.iter().find(|s| stride(s) == 1)?.len;
    let terms: usize = summed.iter().map(|s| s.len).product();
    (width <= WIDEST && terms <= MOST_TERMS && stride(kept.last()?) == width as isize)
        .then_some(())?;

    // Each summed sub-axis is the output of a gather that repeats one element.
    let maps: Vec<_> = (summed.iter().map(|s| AxisMap::repeat(1, s.len)))
        .chain(kept.iter().map(|s| AxisMap::keep(s.len)))
        .collect();
    let lens = maps.iter().map(|map| map.output).collect();
    let strides: Strides = summed.iter().chain(kept).map(stride).collect();
    Some(gather_sum::run(&with_layout(x.clone(), &lens, &strides), &maps, None, shape, x.dtype))
}

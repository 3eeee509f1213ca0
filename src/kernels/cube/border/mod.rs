//! The computed pad modes: one pull, and then a pass in place for each axis.

mod adjoint;
mod fill;
mod integers;
mod lines;
mod order;
mod ranged;

use burn::tensor::{DType, Shape};
use burn_cubecl::tensor::CubeTensor;

use self::{lines::LONGEST_LINE, order::LONGEST_MEDIAN};
use crate::{
    kernels::cube::{
        pull, push,
        support::launch::{is_writable, real, strides},
    },
    layout::Source,
    task::{BorderFormula, ComputedPad, Statistic},
};

/// The most reflections that a GPU takes, since one unit sums an element's images.
const MOST_REFLECTIONS: usize = 1 << 12;

pub(super) fn needs_host(pad: &ComputedPad) -> bool {
    pad.borders.iter().any(|fill| {
        fill.len() > LONGEST_LINE
            || match fill.formula {
                BorderFormula::Statistic(statistic, [before, after]) => {
                    statistic == Statistic::Median && before.max(after) > LONGEST_MEDIAN
                }
                BorderFormula::Odd { .. } => fill.len() / fill.kept > MOST_REFLECTIONS,
                BorderFormula::Constant(_) | BorderFormula::Ramp(_) => false,
            }
    })
}

/// The size of the buffer in which [`adjoint`] works on a gradient of this shape.
pub(super) fn scratch_bytes(shape: &Shape, dtype: DType) -> u64 {
    shape.num_elements() as u64 * real(dtype).size() as u64
}

pub(super) fn run(x: &CubeTensor, pad: &ComputedPad, shape: &Shape) -> CubeTensor {
    let y = pull::run(x, Source::gather(0, &strides(x), &pad.maps).into(), None, shape);
    pad.borders.iter().fold(y, fill::run)
}

/// `forward` is the forward pass's result, for an order statistic.
pub(super) fn adjoint(
    grad: CubeTensor,
    forward: Option<CubeTensor>,
    pad: &ComputedPad,
    shape: &Shape,
) -> CubeTensor {
    let forward = forward.map(pull::contiguous);
    // A half float stays in f32 until every side and every axis has added its part.
    let dtype = grad.dtype;
    let wide = match dtype.size() < real(dtype).size() {
        true => push::convert(&grad, real(dtype)),
        false if is_writable(&grad) && grad.is_contiguous() => grad,
        false => pull::copy(&grad),
    };
    let wide = pad.backwards().fold(wide, |wide, fill| {
        adjoint::run(wide, forward.as_ref().filter(|_| fill.depends_on_order()), fill)
    });
    push::through_maps(&wide, &pad.maps, shape, dtype)
}

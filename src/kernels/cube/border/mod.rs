//! The computed pad modes: one gather, and then a pass in place for each axis.

mod adjoint;
mod fill;

use burn::tensor::Shape;
use burn_cubecl::tensor::CubeTensor;

use crate::{
    kernels::cube::{gather, sum::gather_sum, support::launch::strides},
    layout::Source,
    task::{BorderFormula, ComputedPad, Statistic},
};

/// The longest line that a GPU takes. One workgroup walks it, and its integer arithmetic counts on
/// this bound.
const LONGEST_LINE: usize = 1 << 20;
/// The most reflections that a GPU takes, since one unit sums an element's images.
const MOST_REFLECTIONS: usize = 1 << 12;

pub(super) fn needs_host(pad: &ComputedPad) -> bool {
    pad.borders.iter().any(|fill| {
        fill.len() > LONGEST_LINE
            || match fill.formula {
                BorderFormula::Statistic(statistic, _) => statistic == Statistic::Median,
                BorderFormula::Odd { .. } => fill.len() / fill.kept > MOST_REFLECTIONS,
                BorderFormula::Constant(_) | BorderFormula::Ramp(_) => false,
            }
    })
}

pub(super) fn run(x: &CubeTensor, pad: &ComputedPad, shape: &Shape) -> CubeTensor {
    let y = gather::run(x, Source::gather(0, &strides(x), &pad.maps), None, shape);
    pad.borders.iter().fold(y, fill::run)
}

/// `forward` is the forward pass's result, for an order statistic.
pub(super) fn adjoint(
    grad: CubeTensor,
    forward: Option<CubeTensor>,
    pad: &ComputedPad,
    shape: &Shape,
) -> CubeTensor {
    let grad = pad.backwards().fold(gather::owned(grad), |grad, fill| {
        adjoint::run(grad, forward.clone().filter(|_| fill.depends_on_order()), fill)
    });
    gather_sum::run(&grad, &pad.maps, None, shape)
}

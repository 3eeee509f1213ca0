//! Gives a push's sums to the shader that suits their length.

use burn::tensor::{DType, Shape};
use burn_cubecl::tensor::CubeTensor;

use super::{long, short, sums::Sums};
use crate::task::{AxisMap, Move, Reducer};

pub(super) fn launch(sums: &Sums) -> CubeTensor {
    let y = if sums.most_terms() <= long::LONG { short::run(sums) } else { long::run(sums) };
    if y.dtype == sums.dtype { y } else { convert(&y, sums.dtype) }
}

/// The gradient of a pull through these maps, rounded once to `dtype`.
pub(crate) fn through_maps(
    grad: &CubeTensor,
    maps: &[AxisMap],
    shape: &Shape,
    dtype: DType,
) -> CubeTensor {
    launch(&Sums::new(grad, &Move::of_maps(maps.to_vec()), None, shape, dtype, Reducer::Sum))
}

/// A contiguous copy of a gradient, in another float dtype.
pub(crate) fn convert(grad: &CubeTensor, dtype: DType) -> CubeTensor {
    let shape = grad.meta.shape();
    let maps: Vec<_> = shape.iter().copied().map(AxisMap::keep).collect();
    through_maps(grad, &maps, shape, dtype)
}

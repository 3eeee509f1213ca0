//! `resize`: PyTorch's `interpolate` and ONNX's `Resize`, on any axes.

mod onnx;
mod options;
mod plan;
mod pytorch;
mod to;

use burn::tensor::{Tensor, kind::Basic};

pub(crate) use self::plan::check_arguments;
pub use self::{
    onnx::{AspectPolicy, CoordinateMode, NearestMode, OnnxAttributes},
    options::Resize,
    to::{ResizeTo, Scale},
};
use super::{
    plan::Plan,
    tensor::{Sealed, apply},
};

/// Resizes any axes of a tensor, with PyTorch's or ONNX's values.
///
/// The gradient is exact, and has the same bits on every run. `docs/resize.md` has the conventions.
pub trait ResizeExt: Sized + Sealed {
    /// Resizes the last axes, or those of [`Resize::with_dims`], to sizes or by a [`Scale`].
    ///
    /// A nearest resize moves elements of any dtype, bit for bit. The others take floats, and add
    /// half floats in f32.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<2>::from_floats([[0., 4.], [8., 12.]], &Device::default());
    /// let wide = x.clone().resize([4], &Resize::linear());
    /// assert_eq!(wide.into_data(), TensorData::from([[0f32, 1., 3., 4.], [8., 9., 11., 12.]]));
    ///
    /// let tall = x.resize(Scale([1.5]), &Resize::nearest().with_dims([0]));
    /// assert_eq!(tall.into_data(), TensorData::from([[0f32, 4.], [0., 4.], [8., 12.]]));
    /// ```
    ///
    /// # Panics
    ///
    /// With the error that [`Plan::resize`] returns: if a size is negative, a scale is not finite
    /// and above 0, an axis is out of range or named twice, an empty axis is to be sampled, the
    /// options contradict each other, the mode does not take the dtype, or the result is too large.
    fn resize(self, to: impl Into<ResizeTo>, options: &Resize) -> Self;
}

impl<const D: usize, K: Basic> ResizeExt for Tensor<D, K> {
    #[track_caller]
    fn resize(self, to: impl Into<ResizeTo>, options: &Resize) -> Self {
        apply(self, |shape, dtype| Plan::resize(shape, dtype, to, options))
    }
}

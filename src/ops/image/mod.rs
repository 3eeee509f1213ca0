//! Images to tensors and back, and per-channel normalization.

mod batch;
mod bytes;
mod geometry;
mod options;
mod per_channel;
mod pixels;
mod plan;
mod view;

use burn::{
    backend::TensorMetadata,
    tensor::{AsIndex, DType, Shape, Tensor, kind::Numeric},
};

pub use batch::{
    image_batch, image_batch_with_lengths, try_image_batch, try_image_batch_with_lengths,
};
pub use bytes::{
    image_from_bytes, image_into_bytes, image_into_bytes_async, try_image_from_bytes,
    try_image_into_bytes,
};
pub use geometry::Placement;
pub use options::ImageOptions;
pub use per_channel::PerChannel;
pub(crate) use per_channel::check_statistics;
pub use pixels::{Pixels, Sample};
pub use plan::ImagePlan;
pub use view::ImageView;

use super::tensor::{self, Sealed, apply, operand, primitive};
use crate::error::{Error, OrPanic};

/// Turns pixels `(.., H, W, C)` into float planes `(.., C, H, W)`.
///
/// Unless options say otherwise, an Int tensor gives f32 and a Float tensor keeps its dtype. A Float
/// tensor has a gradient.
///
/// # Panics
///
/// If the rank is below 3, or for the reasons of [`NormalizeExt`].
pub trait ImageExt: Sized + Sealed {
    /// The float tensor of the same rank.
    type Planes;

    /// Moves the channels forward and divides by 255, whatever the dtype.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let pixels = Tensor::<3, Int>::from_ints([[[0, 51, 255]]], &Device::default());
    /// let planes = TensorData::from([[[0f32]], [[0.2]], [[1.]]]);
    /// assert_eq!(pixels.image_to_tensor().into_data(), planes);
    /// ```
    #[track_caller]
    fn image_to_tensor(self) -> Self::Planes {
        self.image_to_normalized(0.0, 1.0)
    }

    /// [`image_to_tensor`](Self::image_to_tensor) and
    /// [`normalize_channels`](NormalizeExt::normalize_channels), in one pass.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let pixels = Tensor::<3, Int>::from_ints([[[0, 255]]], &Device::default());
    /// let x = pixels.image_to_normalized(0.5, [0.5, 0.25]);
    /// assert_eq!(x.into_data(), TensorData::from([[[-1f32]], [[2.]]]));
    /// ```
    fn image_to_normalized(
        self,
        mean: impl Into<PerChannel>,
        std: impl Into<PerChannel>,
    ) -> Self::Planes;

    /// What [`image_from_bytes`] does, for pixels that are already a tensor.
    ///
    /// The result has the options' dtype. The default scale is 65535 if the tensor's dtype is
    /// `U16`, and 255 otherwise. Burn widens integers unless it is given a dtype, and WGSL has no
    /// `U16`, so it is safest to name the scale of 16-bit samples.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let pixels = Tensor::<3, Int>::from_ints([[[0, 13107, 65535]]], &Device::default());
    /// let x = pixels.image_to_tensor_with(&ImageOptions::new().with_scale(65535.0).with_bgr(true));
    /// assert_eq!(x.into_data(), TensorData::from([[[1f32]], [[0.2]], [[0.]]]));
    /// ```
    fn image_to_tensor_with(self, options: &ImageOptions) -> Self::Planes;
}

impl<const D: usize, K: Numeric> ImageExt for Tensor<D, K> {
    type Planes = Tensor<D>;

    #[track_caller]
    fn image_to_normalized(
        self,
        mean: impl Into<PerChannel>,
        std: impl Into<PerChannel>,
    ) -> Tensor<D> {
        let x = primitive(self);
        let plan = ImagePlan::to_tensor(x.shape(), x.dtype(), mean, std).or_panic();
        tensor::run(plan.as_ref(), [operand::<K>(x)]).or_panic()
    }

    #[track_caller]
    fn image_to_tensor_with(self, options: &ImageOptions) -> Tensor<D> {
        let x = primitive(self);
        let plan = ImagePlan::with_options(x.shape(), x.dtype(), options).or_panic();
        tensor::run(plan.as_ref(), [operand::<K>(x)]).or_panic()
    }
}

/// Normalizes a float tensor channel by channel, as torchvision does, and undoes that.
///
/// `mean` and `std` each hold one value for all channels or one for each. The result is written
/// over the input when nothing else holds it.
///
/// # Panics
///
/// If the axis does not exist, a list has the wrong length, a value is not finite, or a `std` is 0.
pub trait NormalizeExt: Sized + Sealed {
    /// `(x - mean[c]) / std[c]`, with the channels on axis -3.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<3>::ones([2, 1, 1], &Device::default());
    /// let y = x.normalize_channels([0.5, 2.0], 0.5);
    /// assert_eq!(y.into_data(), TensorData::from([[[1f32]], [[-2.]]]));
    /// ```
    #[track_caller]
    fn normalize_channels(self, mean: impl Into<PerChannel>, std: impl Into<PerChannel>) -> Self {
        self.normalize_dim(-3, mean, std)
    }

    /// `(x - mean[c]) / std[c]`, with the channels on `dim`.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<2>::ones([1, 2], &Device::default());
    /// let y = x.normalize_dim(-1, [0.5, 2.0], 0.5);
    /// assert_eq!(y.into_data(), TensorData::from([[1f32, -2.]]));
    /// ```
    fn normalize_dim(
        self,
        dim: impl AsIndex,
        mean: impl Into<PerChannel>,
        std: impl Into<PerChannel>,
    ) -> Self;

    /// `x * std[c] + mean[c]`, with the channels on axis -3.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<3>::ones([2, 1, 1], &Device::default());
    /// let y = x.denormalize_channels([0.5, 2.0], 0.5);
    /// assert_eq!(y.into_data(), TensorData::from([[[1f32]], [[2.5]]]));
    /// ```
    #[track_caller]
    fn denormalize_channels(self, mean: impl Into<PerChannel>, std: impl Into<PerChannel>) -> Self {
        self.denormalize_dim(-3, mean, std)
    }

    /// `x * std[c] + mean[c]`, with the channels on `dim`.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<1>::ones([2], &Device::default());
    /// assert_eq!(x.denormalize_dim(0, 1.0, [2.0, 3.0]).into_data(), TensorData::from([3f32, 4.]));
    /// ```
    fn denormalize_dim(
        self,
        dim: impl AsIndex,
        mean: impl Into<PerChannel>,
        std: impl Into<PerChannel>,
    ) -> Self;
}

impl<const D: usize> NormalizeExt for Tensor<D> {
    #[track_caller]
    fn normalize_dim(
        self,
        dim: impl AsIndex,
        mean: impl Into<PerChannel>,
        std: impl Into<PerChannel>,
    ) -> Self {
        apply(self, |shape, dtype| ImagePlan::normalize(shape, dtype, dim.as_index(), mean, std))
    }

    #[track_caller]
    fn denormalize_dim(
        self,
        dim: impl AsIndex,
        mean: impl Into<PerChannel>,
        std: impl Into<PerChannel>,
    ) -> Self {
        apply(self, |shape, dtype| ImagePlan::denormalize(shape, dtype, dim.as_index(), mean, std))
    }
}

/// The shape that [`ImageExt::image_to_normalized`] gives, or the error that it panics with.
///
/// ```
/// use burn::tensor::DType;
/// use burn_shapeops::image_to_tensor_output_shape;
///
/// let shape = image_to_tensor_output_shape([4, 5, 3], DType::U8, 0.0, 1.0);
/// assert_eq!(shape.unwrap().dims(), [3, 4, 5]);
/// ```
pub fn image_to_tensor_output_shape(
    shape: impl Into<Shape>,
    dtype: DType,
    mean: impl Into<PerChannel>,
    std: impl Into<PerChannel>,
) -> Result<Shape, Error> {
    ImagePlan::to_tensor(shape, dtype, mean, std).map(|plan| plan.output_shape().clone())
}

/// The shape that [`NormalizeExt::normalize_dim`] and its inverse give, or their error.
///
/// ```
/// use burn::tensor::DType;
/// use burn_shapeops::normalize_output_shape;
///
/// assert!(normalize_output_shape([1, 4, 4], DType::F32, -3, [0.1, 0.2, 0.3], 1.0).is_err());
/// ```
pub fn normalize_output_shape(
    shape: impl Into<Shape>,
    dtype: DType,
    dim: isize,
    mean: impl Into<PerChannel>,
    std: impl Into<PerChannel>,
) -> Result<Shape, Error> {
    ImagePlan::normalize(shape, dtype, dim, mean, std).map(|plan| plan.output_shape().clone())
}

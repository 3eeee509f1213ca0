//! `depth_to_space` and `space_to_depth`.

mod block;
mod plan;

use burn::tensor::{Shape, Tensor, kind::Basic};

pub use block::{Block, BlockOrder};
pub use plan::DepthSpacePlan;

use super::tensor::{Sealed, apply};
use crate::error::Error;

/// Moves elements between the channel axis and blocks of the spatial axes.
///
/// Any axes before those are kept.
///
/// # Panics
///
/// If a block size is not positive or does not divide its axis, if the rank is too low for the
/// block, or if `swap_hw` is asked of one spatial axis.
pub trait DepthSpaceExt: Sized + Sealed {
    /// Spreads channels over blocks: `(.., C * b1 * b2, H, W)` becomes `(.., C, H * b1, W * b2)`.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<2>::from_floats([[1.], [2.], [3.], [4.]], &Device::default());
    /// let y = x.depth_to_space([2], BlockOrder::DCR);
    /// assert_eq!(y.into_data(), TensorData::from([[1f32, 3.], [2., 4.]]));
    /// ```
    fn depth_to_space(self, block: impl Into<Block>, order: BlockOrder) -> Self;

    /// Gathers blocks into channels: the inverse of [`depth_to_space`](Self::depth_to_space).
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let video = Tensor::<5>::zeros([1, 3, 8, 4, 4], &Device::default());
    /// assert_eq!(video.space_to_depth([1, 2, 2], BlockOrder::CRD).dims(), [1, 12, 8, 2, 2]);
    /// ```
    fn space_to_depth(self, block: impl Into<Block>, order: BlockOrder) -> Self;

    /// PyTorch's `pixel_shuffle`: `depth_to_space` in [`BlockOrder::CRD`].
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<4>::zeros([1, 12, 4, 5], &Device::default());
    /// assert_eq!(x.pixel_shuffle(2).dims(), [1, 3, 8, 10]);
    /// ```
    #[track_caller]
    fn pixel_shuffle(self, block: impl Into<Block>) -> Self {
        self.depth_to_space(block, BlockOrder::CRD)
    }

    /// PyTorch's `pixel_unshuffle`: `space_to_depth` in [`BlockOrder::CRD`].
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<4>::zeros([1, 3, 8, 10], &Device::default());
    /// assert_eq!(x.pixel_unshuffle(2).dims(), [1, 12, 4, 5]);
    /// ```
    #[track_caller]
    fn pixel_unshuffle(self, block: impl Into<Block>) -> Self {
        self.space_to_depth(block, BlockOrder::CRD)
    }
}

impl<const D: usize, K: Basic> DepthSpaceExt for Tensor<D, K> {
    #[track_caller]
    fn depth_to_space(self, block: impl Into<Block>, order: BlockOrder) -> Self {
        apply(self, |shape, _| DepthSpacePlan::depth_to_space(shape, block, order))
    }

    #[track_caller]
    fn space_to_depth(self, block: impl Into<Block>, order: BlockOrder) -> Self {
        apply(self, |shape, _| DepthSpacePlan::space_to_depth(shape, block, order))
    }
}

/// The shape that [`DepthSpaceExt::depth_to_space`] gives, or the error that it panics with.
///
/// ```
/// use burn_shapeops::{BlockOrder, depth_to_space_output_shape};
///
/// let shape = depth_to_space_output_shape([8, 3, 3], 2, BlockOrder::DCR);
/// assert_eq!(shape.unwrap().dims(), [2, 6, 6]);
/// ```
pub fn depth_to_space_output_shape(
    shape: impl Into<Shape>,
    block: impl Into<Block>,
    order: BlockOrder,
) -> Result<Shape, Error> {
    DepthSpacePlan::depth_to_space(shape, block, order).map(|plan| plan.output_shape().clone())
}

/// The shape that [`DepthSpaceExt::space_to_depth`] gives, or the error that it panics with.
///
/// ```
/// use burn_shapeops::{BlockOrder, space_to_depth_output_shape};
///
/// assert!(space_to_depth_output_shape([1, 3, 4], 2, BlockOrder::DCR).is_err());
/// ```
pub fn space_to_depth_output_shape(
    shape: impl Into<Shape>,
    block: impl Into<Block>,
    order: BlockOrder,
) -> Result<Shape, Error> {
    DepthSpacePlan::space_to_depth(shape, block, order).map(|plan| plan.output_shape().clone())
}

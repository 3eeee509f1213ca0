//! `slice_sum` and its converse, `slice_add`.

mod plan;
mod slices;

use burn::tensor::{AsIndex, Shape, Slice, Tensor, kind::Numeric};
pub use plan::SliceSumPlan;
pub use slices::Slices;
use smallvec::smallvec;

use super::tensor::{self, Sealed, operand, primitive};
use crate::error::{Call, Error, OrPanic};

/// Adds a slice of one tensor to another without making the slice.
///
/// Slices are Burn's: ends may be negative or past the axis, and steps may be negative. Integers
/// wrap around. The sum is written over `self` when nothing else holds it.
///
/// # Panics
///
/// If the slice's shape is not exactly that of the other tensor (nothing is broadcast), if `dim`
/// is out of range, or if the tensors differ in dtype or device.
pub trait SliceSumExt: Sized + Sealed {
    /// `self + other[.., slice, ..]`, with the slice on `dim`.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let a = Tensor::<1>::from_floats([10., 20.], &Device::default());
    /// let b = Tensor::<1>::from_floats([1., 2., 3.], &Device::default());
    /// assert_eq!(a.slice_sum(b, 0, -2..).into_data(), TensorData::from([12f32, 23.]));
    /// ```
    fn slice_sum(self, other: Self, dim: impl AsIndex, slice: impl Into<Slice>) -> Self;

    /// `self + other[slices]`.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let a = Tensor::<2>::from_floats([[10., 20.]], &Device::default());
    /// let b = Tensor::<2>::from_floats([[1., 2., 3.], [4., 5., 6.]], &Device::default());
    /// let sum = a.slice_sum_dims(b, s![1.., ..;2]);
    /// assert_eq!(sum.into_data(), TensorData::from([[14f32, 26.]]));
    /// ```
    fn slice_sum_dims(self, other: Self, slices: impl Into<Slices>) -> Self;

    /// `self[slices] += other`.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let a = Tensor::<1>::from_floats([1., 2., 3.], &Device::default());
    /// let b = Tensor::<1>::from_floats([10., 20.], &Device::default());
    /// assert_eq!(a.slice_add(s![1..], b).into_data(), TensorData::from([1f32, 12., 23.]));
    /// ```
    fn slice_add(self, slices: impl Into<Slices>, other: Self) -> Self;
}

impl<const D: usize, K: Numeric> SliceSumExt for Tensor<D, K> {
    #[track_caller]
    fn slice_sum(self, other: Self, dim: impl AsIndex, slice: impl Into<Slice>) -> Self {
        let axis = Call::new("slice_sum", &self.shape()).axis(dim.as_index()).or_panic();
        let mut slices = smallvec![Slice::full(); axis];
        slices.push(slice.into());
        self.slice_sum_dims(other, Slices(slices))
    }

    #[track_caller]
    fn slice_sum_dims(self, other: Self, slices: impl Into<Slices>) -> Self {
        let plan = SliceSumPlan::slice_sum(self.shape(), other.shape(), slices).or_panic();
        sum(&plan, [self, other])
    }

    #[track_caller]
    fn slice_add(self, slices: impl Into<Slices>, other: Self) -> Self {
        let plan = SliceSumPlan::slice_add(self.shape(), slices, other.shape()).or_panic();
        sum(&plan, [self, other])
    }
}

#[track_caller]
fn sum<const D: usize, K: Numeric>(plan: &SliceSumPlan, terms: [Tensor<D, K>; 2]) -> Tensor<D, K> {
    tensor::run(plan.as_ref(), terms.map(|term| operand::<K>(primitive(term)))).or_panic()
}

/// The shape that [`SliceSumExt::slice_sum_dims`] gives, or the error that it panics with.
///
/// `a.slice_add(slices, b)` accepts the same shapes as `b.slice_sum_dims(a, slices)`.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::slice_sum_output_shape;
///
/// assert_eq!(slice_sum_output_shape([2, 3], [2, 5], s![.., 1..4]).unwrap().dims(), [2, 3]);
/// assert!(slice_sum_output_shape([2, 3], [2, 5], s![.., 4..]).is_err());
/// ```
pub fn slice_sum_output_shape(
    a: impl Into<Shape>,
    b: impl Into<Shape>,
    slices: impl Into<Slices>,
) -> Result<Shape, Error> {
    SliceSumPlan::slice_sum(a, b, slices).map(|plan| plan.output_shape().clone())
}

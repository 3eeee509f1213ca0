//! `slice_sum` and its converse, `slice_add`.

mod plan;
mod slices;

use burn::{
    backend::{
        Dispatch, DispatchTensor, TensorMetadata,
        tensor::{FloatTensor, IntTensor},
    },
    tensor::{AsIndex, Shape, Slice, Tensor, kind::Numeric},
};
pub use plan::SliceSumPlan;
pub use slices::Slices;
use smallvec::smallvec;

use super::tensor::{Sealed, primitive};
use crate::{
    dispatch::{Operand, Primitives},
    error::{Call, Error, OrPanic},
};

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
        let (a, b) = (primitive(self), primitive(other));
        let plan = SliceSumPlan::slice_sum(a.shape(), b.shape(), slices).or_panic();
        Self::from_dispatch(dispatch(a, b, &plan))
    }

    #[track_caller]
    fn slice_add(self, slices: impl Into<Slices>, other: Self) -> Self {
        let (a, b) = (primitive(self), primitive(other));
        let plan = SliceSumPlan::slice_add(a.shape(), slices, b.shape()).or_panic();
        Self::from_dispatch(dispatch(a, b, &plan))
    }
}

#[track_caller]
fn dispatch(a: DispatchTensor, b: DispatchTensor, plan: &SliceSumPlan) -> DispatchTensor {
    match a.dtype().is_float() {
        true => Dispatch::float_slice_sum(a, b, plan),
        false => Dispatch::int_slice_sum(a, b, plan),
    }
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
    SliceSumPlan::slice_sum(a, b, slices).map(|plan| plan.kernel.output)
}

/// Runs a [`SliceSumPlan`] on backend primitives.
///
/// ```
/// use burn::{backend::Dispatch, prelude::*};
/// use burn_shapeops::backend::*;
///
/// let [a, b] = [2, 5].map(|len| Tensor::<1>::ones([len], &Device::default()));
/// let plan = SliceSumPlan::slice_sum(a.shape(), b.shape(), 3..).unwrap();
/// let y = Dispatch::float_slice_sum(a.into_dispatch(), b.into_dispatch(), &plan);
/// assert_eq!(Tensor::<1>::from_dispatch(y).into_data(), TensorData::from([2f32, 2.]));
/// ```
pub trait SliceSumOps: Primitives {
    /// Runs the plan on float tensors.
    #[track_caller]
    fn float_slice_sum(
        a: FloatTensor<Self>,
        b: FloatTensor<Self>,
        plan: &SliceSumPlan,
    ) -> FloatTensor<Self> {
        plan.run::<Self>(Operand::Float(a), Operand::Float(b)).float()
    }

    /// Runs the plan on int tensors.
    #[track_caller]
    fn int_slice_sum(
        a: IntTensor<Self>,
        b: IntTensor<Self>,
        plan: &SliceSumPlan,
    ) -> IntTensor<Self> {
        plan.run::<Self>(Operand::Int(a), Operand::Int(b)).int()
    }
}

impl<B: Primitives> SliceSumOps for B {}

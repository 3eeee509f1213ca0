//! NumPy's `repeat`.

mod counts;
mod plan;
mod rows;

use burn::{
    backend::{DispatchTensor, TensorMetadata},
    tensor::{AsIndex, Int, Shape, Tensor, kind::Basic},
};

pub use counts::Counts;
pub use plan::RepeatPlan;

use super::{
    lengths::Lengths,
    tensor::{self, Sealed, apply, operand, primitive},
};
use crate::{
    dispatch::{Operand, host},
    error::{Error, OrPanic},
};

/// Repeats each element in place, as `numpy.repeat` and `torch.repeat_interleave` do.
///
/// The axis comes first, as in Burn's `repeat_dim`. A count of 0 drops its element, and the
/// gradient sums each run.
///
/// # Panics
///
/// If `dim` is out of range, a count is negative, a list has neither one count nor one for each
/// element, or the result is too large.
pub trait RepeatExt: Sized + Sealed {
    /// The tensor of the same kind and rank 1.
    type Flat;

    /// Repeats the elements along `dim`.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<1>::from_floats([1., 2., 3.], &Device::default());
    /// let y = x.repeat_interleave(0, [1, 0, 3]);
    /// assert_eq!(y.into_data(), TensorData::from([1f32, 3., 3., 3.]));
    /// ```
    fn repeat_interleave(self, dim: impl AsIndex, counts: impl Into<Counts>) -> Self;

    /// Repeats the elements of the flattened tensor: NumPy's `axis=None`.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<2>::from_floats([[1.], [2.]], &Device::default());
    /// assert_eq!(x.repeat_interleave_flat(2).into_data(), TensorData::from([1f32, 1., 2., 2.]));
    /// ```
    fn repeat_interleave_flat(self, counts: impl Into<Counts>) -> Self::Flat;

    /// Repeats along `dim`, with the counts in a tensor of any integer dtype.
    ///
    /// With `Some(n)` nothing is read back from the device: the result is cut, or filled with
    /// zeros, to `n` elements along `dim`, and a negative count acts as 0. With `None` the counts
    /// are read back and checked.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let device = Device::default();
    /// let x = Tensor::<1>::from_floats([1., 2.], &device);
    /// let y = x.repeat_interleave_tensor(0, Tensor::from_ints([2, 1], &device), Some(4));
    /// assert_eq!(y.into_data(), TensorData::from([1f32, 1., 2., 0.]));
    /// ```
    #[track_caller]
    fn repeat_interleave_tensor(
        self,
        dim: impl AsIndex,
        counts: Tensor<1, Int>,
        output_size: Option<usize>,
    ) -> Self {
        self.try_repeat_interleave_tensor(dim, counts, output_size).or_panic()
    }

    /// [`repeat_interleave_tensor`](Self::repeat_interleave_tensor), returning its error.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let device = Device::default();
    /// let x = Tensor::<1>::from_floats([1., 2.], &device);
    /// let counts = Tensor::from_ints([2, -1], &device);
    /// assert!(x.try_repeat_interleave_tensor(0, counts, None).is_err());
    /// ```
    fn try_repeat_interleave_tensor(
        self,
        dim: impl AsIndex,
        counts: Tensor<1, Int>,
        output_size: Option<usize>,
    ) -> Result<Self, Error>;

    /// [`try_repeat_interleave_tensor`](Self::try_repeat_interleave_tensor) with `None`, without
    /// blocking on the device. A browser's GPU has no other way to read the counts back.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::{Error, prelude::*};
    ///
    /// async fn stretch(x: Tensor<1>, counts: Tensor<1, Int>) -> Result<Tensor<1>, Error> {
    ///     x.repeat_interleave_tensor_async(0, counts).await
    /// }
    /// # let device = Device::default();
    /// # let y = stretch(Tensor::ones([2], &device), Tensor::from_ints([2, 1], &device));
    /// # assert_eq!(burn::tensor::read_sync(y).unwrap().dims(), [3]);
    /// ```
    fn repeat_interleave_tensor_async(
        self,
        dim: impl AsIndex,
        counts: Tensor<1, Int>,
    ) -> impl Future<Output = Result<Self, Error>> + Send;

    /// Repeats along `dim`, with a row of `counts` for each index of axis 0: FastSpeech's length
    /// regulator. A row of one count stands for the whole axis.
    ///
    /// With `Some(n)` nothing is read back from the device: each item is cut, or filled with zeros,
    /// to `n` elements along `dim`, and a negative count acts as 0. With `None` the counts are read
    /// back and checked, and each item is filled with zeros to the longest.
    ///
    /// # Panics
    ///
    /// Also if `dim` is axis 0, or `counts` does not have a row for each item.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let device = Device::default();
    /// let x = Tensor::<2>::from_floats([[1., 2.], [3., 4.]], &device);
    /// let y = x.repeat_interleave_rows(1, Tensor::from_ints([[2, 1], [0, 2]], &device), None);
    /// assert_eq!(y.into_data(), TensorData::from([[1f32, 1., 2.], [4., 4., 0.]]));
    /// ```
    #[track_caller]
    fn repeat_interleave_rows(
        self,
        dim: impl AsIndex,
        counts: Tensor<2, Int>,
        output_size: Option<usize>,
    ) -> Self {
        self.try_repeat_interleave_rows(dim, counts, output_size).or_panic()
    }

    /// [`repeat_interleave_rows`](Self::repeat_interleave_rows), returning its error.
    fn try_repeat_interleave_rows(
        self,
        dim: impl AsIndex,
        counts: Tensor<2, Int>,
        output_size: Option<usize>,
    ) -> Result<Self, Error>;

    /// [`try_repeat_interleave_rows`](Self::try_repeat_interleave_rows) with `None`, without
    /// blocking on the device.
    fn repeat_interleave_rows_async(
        self,
        dim: impl AsIndex,
        counts: Tensor<2, Int>,
    ) -> impl Future<Output = Result<Self, Error>> + Send;

    /// [`repeat_interleave_rows`](Self::repeat_interleave_rows), with the [`Lengths`] of the items
    /// after any cut.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let device = Device::default();
    /// let counts = Tensor::from_ints([[2, 7], [1, 2]], &device);
    /// let x = Tensor::<2>::ones([2, 2], &device);
    /// let (_, lengths) = x.repeat_interleave_rows_with_lengths(1, counts, Some(4));
    /// assert!(lengths.along(1).into_data().iter::<i64>().eq([4, 3]));
    /// ```
    #[track_caller]
    fn repeat_interleave_rows_with_lengths(
        self,
        dim: impl AsIndex,
        counts: Tensor<2, Int>,
        output_size: Option<usize>,
    ) -> (Self, Lengths) {
        self.try_repeat_interleave_rows_with_lengths(dim, counts, output_size).or_panic()
    }

    /// [`repeat_interleave_rows_with_lengths`](Self::repeat_interleave_rows_with_lengths),
    /// returning its error.
    fn try_repeat_interleave_rows_with_lengths(
        self,
        dim: impl AsIndex,
        counts: Tensor<2, Int>,
        output_size: Option<usize>,
    ) -> Result<(Self, Lengths), Error>;

    /// [`try_repeat_interleave_rows_with_lengths`](Self::try_repeat_interleave_rows_with_lengths)
    /// with `None`, without blocking on the device.
    fn repeat_interleave_rows_with_lengths_async(
        self,
        dim: impl AsIndex,
        counts: Tensor<2, Int>,
    ) -> impl Future<Output = Result<(Self, Lengths), Error>> + Send;
}

impl<const D: usize, K: Basic> RepeatExt for Tensor<D, K> {
    type Flat = Tensor<1, K>;

    #[track_caller]
    fn repeat_interleave(self, dim: impl AsIndex, counts: impl Into<Counts>) -> Self {
        apply(self, |shape, _| RepeatPlan::new(shape, Some(dim.as_index()), counts))
    }

    #[track_caller]
    fn repeat_interleave_flat(self, counts: impl Into<Counts>) -> Tensor<1, K> {
        apply(self, |shape, _| RepeatPlan::new(shape, None, counts))
    }

    #[track_caller]
    fn try_repeat_interleave_tensor(
        self,
        dim: impl AsIndex,
        counts: Tensor<1, Int>,
        output_size: Option<usize>,
    ) -> Result<Self, Error> {
        let (x, dim) = (primitive(self), dim.as_index());
        let Some(size) = output_size else {
            let instead = "give an output_size, or use repeat_interleave_tensor_async";
            let plan = RepeatPlan::from_tensor(x.shape(), dim, counts);
            return try_run(x, None, &host::wait(plan::OP, instead, plan)?);
        };
        let plan = RepeatPlan::with_output_size(x.shape(), dim, counts.dims()[0], size)?;
        try_run(x, Some(counts.without_autodiff().into_dispatch()), &plan)
    }

    fn repeat_interleave_tensor_async(
        self,
        dim: impl AsIndex,
        counts: Tensor<1, Int>,
    ) -> impl Future<Output = Result<Self, Error>> + Send {
        let (x, dim) = (primitive(self), dim.as_index());
        async move {
            let plan = RepeatPlan::from_tensor(x.shape(), dim, counts).await?;
            try_run(x, None, &plan)
        }
    }

    #[track_caller]
    fn try_repeat_interleave_rows(
        self,
        dim: impl AsIndex,
        counts: Tensor<2, Int>,
        output_size: Option<usize>,
    ) -> Result<Self, Error> {
        let (x, counts) = (primitive(self), primitive(counts.without_autodiff()));
        let repeat = rows::plan(&x, dim.as_index(), &counts, output_size)?;
        Ok(Self::from_dispatch(repeat.run(operand::<K>(x), Operand::Int(counts))?.into_any()))
    }

    #[track_caller]
    fn try_repeat_interleave_rows_with_lengths(
        self,
        dim: impl AsIndex,
        counts: Tensor<2, Int>,
        output_size: Option<usize>,
    ) -> Result<(Self, Lengths), Error> {
        let (x, counts) = (primitive(self), primitive(counts.without_autodiff()));
        let repeat = rows::plan(&x, dim.as_index(), &counts, output_size)?;
        let y = repeat.run(operand::<K>(x), Operand::Int(counts.clone()))?.into_any();
        let lengths = rows::lengths(&repeat, counts, &y)?;
        Ok((Self::from_dispatch(y), lengths))
    }

    fn repeat_interleave_rows_async(
        self,
        dim: impl AsIndex,
        counts: Tensor<2, Int>,
    ) -> impl Future<Output = Result<Self, Error>> + Send {
        let (x, dim, counts) = (primitive(self), dim.as_index(), counts.without_autodiff());
        async move {
            let size = rows::longest(&x, dim, &primitive(counts.clone())).await?;
            Self::from_dispatch(x).try_repeat_interleave_rows(dim, counts, Some(size))
        }
    }

    fn repeat_interleave_rows_with_lengths_async(
        self,
        dim: impl AsIndex,
        counts: Tensor<2, Int>,
    ) -> impl Future<Output = Result<(Self, Lengths), Error>> + Send {
        let (x, dim, counts) = (primitive(self), dim.as_index(), counts.without_autodiff());
        async move {
            let size = rows::longest(&x, dim, &primitive(counts.clone())).await?;
            Self::from_dispatch(x).try_repeat_interleave_rows_with_lengths(dim, counts, Some(size))
        }
    }
}

/// Runs a plan whose counts came in a tensor. They are `Some` if they stayed on the device, and
/// `None` if they were read back into the plan.
#[track_caller]
fn try_run<const D: usize, K: Basic>(
    x: DispatchTensor,
    counts: Option<DispatchTensor>,
    plan: &RepeatPlan,
) -> Result<Tensor<D, K>, Error> {
    let (x, plan) = (operand::<K>(x), plan.as_ref());
    plan.check_room(&x)?;
    tensor::run(plan, [x].into_iter().chain(counts.map(Operand::Int)))
}

/// The shape that [`RepeatExt::repeat_interleave`] gives, or the error that it panics with.
/// A `dim` of `None` flattens.
///
/// ```
/// use burn_shapeops::repeat_output_shape;
///
/// assert_eq!(repeat_output_shape([2, 3], Some(-1), [1, 0, 4]).unwrap().dims(), [2, 5]);
/// assert_eq!(repeat_output_shape([2, 3], None, 2).unwrap().dims(), [12]);
/// ```
pub fn repeat_output_shape(
    shape: impl Into<Shape>,
    dim: Option<isize>,
    counts: impl Into<Counts>,
) -> Result<Shape, Error> {
    RepeatPlan::new(shape, dim, counts).map(|plan| plan.output_shape().clone())
}

//! NumPy's `pad`.

mod border;
mod fill;
mod pads;
mod plan;

use burn::tensor::{AsIndex, DType, Shape, Tensor, kind::Basic};

pub use border::{Border, Borders};
pub use fill::Fill;
pub use pads::{Pads, Widths};
pub use plan::PadPlan;
pub(crate) use plan::{check_arguments, moving_edge};

use super::{
    args::Integer,
    tensor::{Sealed, apply},
};
use crate::error::{Call, Error, OrPanic};

/// Pads or crops a tensor, as `numpy.pad` does.
///
/// A width may exceed its axis. A negative width crops, before anything is padded. Axes are
/// padded first to last, which decides the corners.
///
/// # Panics
///
/// If the widths or borders do not fit the rank, more is cropped than an axis holds, an empty axis
/// is to grow by anything but a constant, the dtype cannot hold a fill, a `stat_length` is 0, a
/// border needs arithmetic on bools, or the result is too large.
pub trait PadExt: Sized + Sealed {
    /// Pads with one [`Border`] for all the axes in `pads`, or a list with one for each.
    ///
    /// Pairs are `(before, after)` for the trailing axes, as in `Tensor::pad`. [`Pads`] has the
    /// other frameworks' forms.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<2>::from_floats([[1., 2., 3.]], &Device::default());
    /// let y = x.pad_with([(0, 1), (1, -1)], [Border::constant(0), Border::Reflect]);
    /// assert_eq!(y.into_data(), TensorData::from([[2f32, 1., 2.], [0., 0., 0.]]));
    /// ```
    fn pad_with(self, pads: impl Into<Pads>, borders: impl Into<Borders>) -> Self;

    /// Pads one axis.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<1>::from_floats([1., 2.], &Device::default());
    /// let y = x.pad_dim(-1, (3, 0), Border::Wrap);
    /// assert_eq!(y.into_data(), TensorData::from([2f32, 1., 2., 1., 2.]));
    /// ```
    #[track_caller]
    fn pad_dim(
        self,
        dim: impl AsIndex,
        widths: impl Into<Widths>,
        border: impl Into<Borders>,
    ) -> Self {
        self.pad_with(Pads::dim(dim, widths), border)
    }

    /// Grows or crops the end of one axis to `len`.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<1>::from_floats([1., 2.], &Device::default());
    /// let y = x.pad_to(0, 3, Border::constant(9));
    /// assert_eq!(y.into_data(), TensorData::from([1f32, 2., 9.]));
    /// ```
    fn pad_to(self, dim: impl AsIndex, len: impl Integer, border: impl Into<Borders>) -> Self;

    /// Grows the ends of the trailing axes to the next multiples of `multiples`.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<3>::zeros([3, 30, 16], &Device::default());
    /// assert_eq!(x.pad_to_multiple([8, 8], Border::Reflect).dims(), [3, 32, 16]);
    /// ```
    fn pad_to_multiple<I: Integer>(
        self,
        multiples: impl AsRef<[I]>,
        borders: impl Into<Borders>,
    ) -> Self;
}

impl<const D: usize, K: Basic> PadExt for Tensor<D, K> {
    #[track_caller]
    fn pad_with(self, pads: impl Into<Pads>, borders: impl Into<Borders>) -> Self {
        apply(self, |shape, dtype| PadPlan::new(shape, dtype, pads, borders))
    }

    #[track_caller]
    fn pad_to(self, dim: impl AsIndex, len: impl Integer, border: impl Into<Borders>) -> Self {
        let pads = Pads::to_len(Call::new("pad_to", &self.shape()), dim.as_index(), len.widen());
        self.pad_with(pads.or_panic(), border)
    }

    #[track_caller]
    fn pad_to_multiple<I: Integer>(
        self,
        multiples: impl AsRef<[I]>,
        borders: impl Into<Borders>,
    ) -> Self {
        let multiples: Vec<_> = multiples.as_ref().iter().map(|m| m.widen()).collect();
        let pads = Pads::to_multiples(Call::new("pad_to_multiple", &self.shape()), &multiples);
        self.pad_with(pads.or_panic(), borders)
    }
}

/// The shape that [`PadExt::pad_with`] gives, or the error that it panics with.
///
/// ```
/// use burn::tensor::DType;
/// use burn_shapeops::{Border, Pads, pad_output_shape};
///
/// let shape = pad_output_shape([2, 3], DType::U8, Pads::all(1), Border::Edge);
/// assert_eq!(shape.unwrap().dims(), [4, 5]);
/// assert!(pad_output_shape([2, 3], DType::U8, Pads::all(1), Border::constant(256)).is_err());
/// ```
pub fn pad_output_shape(
    shape: impl Into<Shape>,
    dtype: DType,
    pads: impl Into<Pads>,
    borders: impl Into<Borders>,
) -> Result<Shape, Error> {
    PadPlan::new(shape, dtype, pads, borders).map(|plan| plan.output_shape().clone())
}

//! Sliding windows, and the way back by overlap-add.

mod options;
mod plan;
mod slide;

use burn::tensor::{DType, Shape, Tensor, kind::Basic};

pub use options::{WindowPadding, WindowSteps, Windows};
pub(crate) use plan::{check_overlap_add, check_windows};

use super::{
    plan::Plan,
    tensor::{Sealed, apply},
};
use crate::error::Error;

/// Cuts a tensor into windows that may overlap, and adds such windows up again.
///
/// In the *plain* layout of windows, each axis that they slide along counts their positions, and
/// their taps follow as new last axes, as in NumPy's `sliding_window_view`. So 3 by 3 windows on
/// `(b, c, H, W)` are `(b, c, h, w, 3, 3)`. A pattern gives any other layout, in the same one pass.
///
/// # Panics
///
/// If a size, a stride or a dilation is not positive, a list of the [`Windows`] has the wrong length,
/// a window is longer than its padded axis, or the result is too large or does not have rank `R`.
pub trait WindowsExt: Sized + Sealed {
    /// The tensor of the same kind and rank `R`.
    type Ranked<const R: usize>;

    /// The windows, in their plain layout. The result is never a view whose elements overlap.
    ///
    /// # Panics
    ///
    /// Also if the border computes its values, or the dtype cannot hold its constant.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<1>::from_floats([1., 2., 3., 4., 5., 6.], &Device::default());
    /// let frames: Tensor<2> = x.windows(&Windows::new([3]).with_stride(2));
    /// assert_eq!(frames.into_data(), TensorData::from([[1f32, 2., 3.], [3., 4., 5.]]));
    /// ```
    fn windows<const R: usize>(self, windows: &Windows) -> Self::Ranked<R>;

    /// [`windows`](Self::windows), and then a [`rearrange`](crate::PatternExt::rearrange) whose
    /// left side names the axes of the plain layout.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// // PyTorch's F.unfold(x, 3, padding=1).
    /// let x = Tensor::<4>::ones([1, 2, 5, 5], &Device::default());
    /// let window = Windows::new([3, 3]).with_padding(1);
    /// let columns: Tensor<3> = x.windows_as(&window, "b c h w i j -> b (c i j) (h w)");
    /// assert_eq!(columns.dims(), [1, 18, 25]);
    /// ```
    fn windows_as<const R: usize>(self, windows: &Windows, pattern: &str) -> Self::Ranked<R>;

    /// Puts windows in their plain layout back in their places, and adds the taps that meet.
    ///
    /// `output_size` is the result's length along each axis of the windows. What falls on the
    /// padding is dropped, and an element under no window is 0. Integers wrap around.
    /// [`Windows::with_reduction`] asks for the mean in place of the sum.
    ///
    /// # Panics
    ///
    /// Also if `output_size` has another number of windows than the input, on bools, and on a mean
    /// of integers.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let frames = Tensor::<2>::from_floats([[1., 2., 3.], [3., 4., 5.]], &Device::default());
    /// let x: Tensor<1> = frames.overlap_add(&Windows::new([3]).with_stride(2), [6]);
    /// assert_eq!(x.into_data(), TensorData::from([1f32, 2., 6., 4., 5., 0.]));
    /// ```
    fn overlap_add<const R: usize>(
        self,
        windows: &Windows,
        output_size: impl AsRef<[usize]>,
    ) -> Self::Ranked<R>;

    /// A [`rearrange`](crate::PatternExt::rearrange) whose right side is the plain layout, and then
    /// [`overlap_add`](Self::overlap_add). The names of the positions and the taps get their lengths
    /// from the windows and `output_size`.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// // PyTorch's F.fold(columns, (5, 5), 3, padding=1).
    /// let columns = Tensor::<3>::ones([1, 18, 25], &Device::default());
    /// let window = Windows::new([3, 3]).with_padding(1);
    /// let x: Tensor<4> = columns.overlap_add_from("b (c i j) (h w) -> b c h w i j", &window, [5, 5]);
    /// assert_eq!(x.dims(), [1, 2, 5, 5]);
    /// assert_eq!([x.clone().min(), x.max()].map(|x| x.into_scalar::<f32>()), [4., 9.]);
    /// ```
    fn overlap_add_from<const R: usize>(
        self,
        pattern: &str,
        windows: &Windows,
        output_size: impl AsRef<[usize]>,
    ) -> Self::Ranked<R>;
}

impl<const D: usize, K: Basic> WindowsExt for Tensor<D, K> {
    type Ranked<const R: usize> = Tensor<R, K>;

    #[track_caller]
    fn windows<const R: usize>(self, windows: &Windows) -> Tensor<R, K> {
        apply(self, |shape, dtype| Plan::windows(shape, dtype, windows, None))
    }

    #[track_caller]
    fn windows_as<const R: usize>(self, windows: &Windows, pattern: &str) -> Tensor<R, K> {
        apply(self, |shape, dtype| Plan::windows(shape, dtype, windows, Some(pattern)))
    }

    #[track_caller]
    fn overlap_add<const R: usize>(
        self,
        windows: &Windows,
        output_size: impl AsRef<[usize]>,
    ) -> Tensor<R, K> {
        apply(self, |shape, dtype| {
            Plan::overlap_add(shape, dtype, None, windows, output_size.as_ref())
        })
    }

    #[track_caller]
    fn overlap_add_from<const R: usize>(
        self,
        pattern: &str,
        windows: &Windows,
        output_size: impl AsRef<[usize]>,
    ) -> Tensor<R, K> {
        let size = output_size.as_ref();
        apply(self, |shape, dtype| Plan::overlap_add(shape, dtype, Some(pattern), windows, size))
    }
}

/// The shape that [`WindowsExt::windows`] gives, or with a pattern [`WindowsExt::windows_as`], or
/// the error that it panics with.
///
/// ```
/// use burn::tensor::DType;
/// use burn_shapeops::{Windows, windows_output_shape};
///
/// let frames = |len| windows_output_shape([len], DType::F32, &Windows::new([400]).with_stride(160), None);
/// assert_eq!(frames(16000).unwrap().dims(), [98, 400]);
/// assert!(frames(399).is_err());
/// ```
pub fn windows_output_shape(
    shape: impl Into<Shape>,
    dtype: DType,
    windows: &Windows,
    pattern: Option<&str>,
) -> Result<Shape, Error> {
    Plan::windows(shape, dtype, windows, pattern).map(|plan| plan.output_shape().clone())
}

/// The shape that [`WindowsExt::overlap_add`] gives, or with a pattern
/// [`WindowsExt::overlap_add_from`], or the error that it panics with.
///
/// ```
/// use burn::tensor::DType;
/// use burn_shapeops::{Windows, overlap_add_output_shape};
///
/// let window = Windows::new([400]).with_stride(160);
/// let audio = |len| overlap_add_output_shape([2, 98, 400], DType::F32, None, &window, [len]);
/// assert_eq!(audio(16000).unwrap().dims(), [2, 16000]);
/// assert!(audio(17000).is_err());
/// ```
pub fn overlap_add_output_shape(
    shape: impl Into<Shape>,
    dtype: DType,
    pattern: Option<&str>,
    windows: &Windows,
    output_size: impl AsRef<[usize]>,
) -> Result<Shape, Error> {
    let plan = Plan::overlap_add(shape, dtype, pattern, windows, output_size.as_ref())?;
    Ok(plan.output_shape().clone())
}

//! The size of sliding windows, and how they step through a tensor.

use burn::{config::Config, tensor::AsIndex};
use serde::{Deserialize, Serialize};

use crate::ops::{
    args::{Integer, from_lists},
    pad::{Border, Borders, Widths},
    pattern::Reduce,
    stored::{OneOrList, Stored},
};

/// The size of sliding windows, and how they step through a tensor.
///
/// The elements of a window are its *taps*. Along each axis, tap `i` of window `p` is the element
/// `p * stride + i * dilation` of the padded tensor. A tail that fills no window is dropped.
///
/// Every list has one entry for each entry of the size, in the same order. The windows can be a
/// field of a `Config`, or be stored as one.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::prelude::*;
///
/// let window = Windows::new([3]).with_stride(2).with_padding(1).with_border(Border::Reflect);
/// let x = Tensor::<1>::from_floats([1., 2., 3., 4.], &Device::default());
/// let frames: Tensor<2> = x.windows(&window);
/// assert_eq!(frames.into_data(), TensorData::from([[2f32, 1., 2.], [2., 3., 4.]]));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredWindows")]
pub struct Windows {
    pub(super) size: Vec<i128>,
    pub(super) stride: Vec<i128>,
    pub(super) dilation: Vec<i128>,
    pub(super) padding: Vec<Widths>,
    pub(super) borders: Vec<Border>,
    pub(super) dims: Option<Vec<isize>>,
    pub(super) reduction: Reduce,
}

impl Config for Windows {}

impl Windows {
    /// Windows with this many taps along each of the last axes. They step by 1, without padding.
    pub fn new<I: Integer>(size: impl AsRef<[I]>) -> Self {
        let size: Vec<_> = size.as_ref().iter().map(|taps| taps.widen()).collect();
        Self {
            stride: vec![1; size.len()],
            dilation: vec![1; size.len()],
            padding: vec![0.into(); size.len()],
            borders: vec![Border::constant(0)],
            dims: None,
            reduction: Reduce::Sum,
            size,
        }
    }

    /// The axes that the windows slide along, in place of the last ones. For `overlap_add` they are
    /// axes of the result, so that the same windows serve both ways.
    pub fn with_dims<A: AsIndex + Copy>(self, dims: impl AsRef<[A]>) -> Self {
        Self { dims: Some(dims.as_ref().iter().map(|dim| dim.as_index()).collect()), ..self }
    }

    /// The distance from one window to the next: an STFT's hop.
    pub fn with_stride(self, stride: impl Into<WindowSteps>) -> Self {
        Self { stride: stride.into().0.into_each(self.axes()), ..self }
    }

    /// The distance from one tap to the next.
    pub fn with_dilation(self, dilation: impl Into<WindowSteps>) -> Self {
        Self { dilation: dilation.into().0.into_each(self.axes()), ..self }
    }

    /// How far the windows reach beyond the tensor, before and after each axis.
    pub fn with_padding(self, padding: impl Into<WindowPadding>) -> Self {
        Self { padding: padding.into().0.into_each(self.axes()), ..self }
    }

    /// What `windows` finds in the padding: one border, or one for each axis. It may be a constant,
    /// `Edge`, `Reflect`, `Symmetric` or `Wrap`, and is zeros by default.
    ///
    /// `overlap_add` drops what falls on the padding, whatever the border.
    pub fn with_border(self, border: impl Into<Borders>) -> Self {
        Self { borders: border.into().0.into_vec(), ..self }
    }

    /// What `overlap_add` makes of the taps that fall on one element: their `Sum`, which is the
    /// default, or their `Mean`, which blends tiles.
    pub fn with_reduction(self, reduction: Reduce) -> Self {
        Self { reduction, ..self }
    }

    /// The number of axes that the windows slide along.
    pub(crate) fn axes(&self) -> usize {
        self.size.len()
    }

    pub(crate) fn dims(&self) -> Option<&[isize]> {
        self.dims.as_deref()
    }
}

/// A stride or a dilation of [`Windows`]: one integer for all axes, or a list with one for each.
///
/// ```
/// use burn_shapeops::Windows;
///
/// assert_eq!(Windows::new([3, 3]).with_stride(2), Windows::new([3, 3]).with_stride([2, 2]));
/// ```
#[derive(Clone, Debug)]
pub struct WindowSteps(OneOrList<i128>);

impl WindowSteps {
    fn from_list<I: Integer>(steps: &[I]) -> Self {
        Self(OneOrList::List(steps.iter().map(|step| step.widen()).collect()))
    }
}

impl<I: Integer> From<I> for WindowSteps {
    fn from(step: I) -> Self {
        Self(OneOrList::One(step.widen()))
    }
}

from_lists!(WindowSteps, I, [I: Integer]);

/// The padding of [`Windows`]: one integer for every side, or a list with an entry for each axis.
/// An entry is one integer for both sides, as in PyTorch, or a pair `(before, after)`.
///
/// ```
/// use burn_shapeops::Windows;
///
/// let window = || Windows::new([3, 5]);
/// assert_eq!(window().with_padding([1, 2]), window().with_padding([(1, 1), (2, 2)]));
/// assert_eq!(window().with_padding(1), window().with_padding([1, 1]));
/// ```
#[derive(Clone, Debug)]
pub struct WindowPadding(OneOrList<Widths>);

impl WindowPadding {
    fn from_list<W: Into<Widths> + Copy>(widths: &[W]) -> Self {
        Self(OneOrList::List(widths.iter().map(|&widths| widths.into()).collect()))
    }
}

impl<I: Integer> From<I> for WindowPadding {
    fn from(width: I) -> Self {
        Self(OneOrList::One(width.into()))
    }
}

from_lists!(WindowPadding, W, [W: Into<Widths> + Copy]);

/// [`Windows`] as a file has them: all but the size may be left out, or be one value for all axes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename = "Windows")]
struct StoredWindows {
    size: Vec<Stored<i128>>,
    #[serde(default = "one")]
    stride: OneOrList<Stored<i128>>,
    #[serde(default = "one")]
    dilation: OneOrList<Stored<i128>>,
    #[serde(default = "no_padding")]
    padding: OneOrList<Widths>,
    #[serde(default = "zeros")]
    borders: OneOrList<Border>,
    #[serde(default)]
    dims: Option<Vec<isize>>,
    #[serde(default = "sum")]
    reduction: Reduce,
}

fn one() -> OneOrList<Stored<i128>> {
    OneOrList::One(Stored(1))
}

fn no_padding() -> OneOrList<Widths> {
    OneOrList::One(0.into())
}

fn zeros() -> OneOrList<Border> {
    OneOrList::One(Border::constant(0))
}

fn sum() -> Reduce {
    Reduce::Sum
}

impl From<StoredWindows> for Windows {
    fn from(stored: StoredWindows) -> Self {
        let axes = stored.size.len();
        let numbers = |list: Vec<Stored<i128>>| list.into_iter().map(|Stored(n)| n).collect();
        Self {
            size: numbers(stored.size),
            stride: numbers(stored.stride.into_each(axes)),
            dilation: numbers(stored.dilation.into_each(axes)),
            padding: stored.padding.into_each(axes),
            borders: stored.borders.into_list(),
            dims: stored.dims,
            reduction: stored.reduction,
        }
    }
}

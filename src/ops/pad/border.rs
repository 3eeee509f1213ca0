//! What goes into the padding.

use burn::tensor::ops::PadMode;
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use super::fill::Fill;
use crate::ops::args::from_lists;

/// What one axis is padded with: the modes of `numpy.pad`.
///
/// The examples pad `1 2 4` by two on each side. A statistic takes NumPy's `stat_length` as
/// `Some((before, after))`, clamped to the axis, or `None` for the whole axis.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::prelude::*;
///
/// let x = Tensor::<1>::from_floats([1., 2., 4.], &Device::default());
/// let y = x.pad_dim(0, 1, Border::Mean(Some((1, 2))));
/// assert_eq!(y.into_data(), TensorData::from([1f32, 1., 2., 4., 3.]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Border {
    /// One value before and one after: `a a | 1 2 4 | b b`. See [`Border::constant`].
    Constant(Fill, Fill),
    /// The edge element: `1 1 | 1 2 4 | 4 4`. PyTorch's `replicate`.
    Edge,
    /// The mirror image about the edge element: `4 2 | 1 2 4 | 2 1`.
    Reflect,
    /// The mirror image, edge element included: `2 1 | 1 2 4 | 4 2`.
    Symmetric,
    /// The other end: `2 4 | 1 2 4 | 1 2`. PyTorch's `circular`.
    Wrap,
    /// [`Reflect`](Self::Reflect), subtracted from twice the edge: `-2 0 | 1 2 4 | 6 7`.
    ReflectOdd,
    /// [`Symmetric`](Self::Symmetric), subtracted from twice the edge: `0 1 | 1 2 4 | 4 6`.
    SymmetricOdd,
    /// A line from the edge element to an end value on each side. See [`Border::linear_ramp`].
    LinearRamp(Fill, Fill),
    /// The largest element: `4 4 | 1 2 4 | 4 4`. Tied elements share the gradient evenly.
    Maximum(Option<(usize, usize)>),
    /// The smallest element: `1 1 | 1 2 4 | 1 1`. Tied elements share the gradient evenly.
    Minimum(Option<(usize, usize)>),
    /// The mean. Integers round half to even.
    Mean(Option<(usize, usize)>),
    /// The median: `2 2 | 1 2 4 | 2 2`. A GPU leaves a median of more than 16,384 elements to the
    /// host, as it does any computed border on an axis of more than 2^20.
    Median(Option<(usize, usize)>),
}

impl Border {
    /// The same constant on both sides: with 0, `0 0 | 1 2 4 | 0 0`.
    pub fn constant(value: impl Into<Fill>) -> Self {
        let value = value.into();
        Self::Constant(value, value)
    }

    /// A ramp to the same end on both sides: with 0, `0 0.5 | 1 2 4 | 2 0`.
    pub fn linear_ramp(end: impl Into<Fill>) -> Self {
        let end = end.into();
        Self::LinearRamp(end, end)
    }
}

impl From<PadMode> for Border {
    fn from(mode: PadMode) -> Self {
        match mode {
            PadMode::Constant(value) => Self::constant(value),
            PadMode::Reflect => Self::Reflect,
            PadMode::Edge => Self::Edge,
        }
    }
}

/// The borders of a pad: one [`Border`], Burn's `PadMode`, a number to fill with, or a list.
///
/// A list has one border for each axis that the widths name, in the order of the tensor's axes.
///
/// ```
/// use burn_shapeops::{Border, Borders};
///
/// assert_eq!(Borders::from(1.5), Borders::from([Border::constant(1.5)]));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Borders(pub(crate) SmallVec<[Border; 2]>);

impl Borders {
    fn from_list(borders: &[Border]) -> Self {
        Self(borders.into())
    }
}

from_lists!(Borders, Border, []);

impl From<Border> for Borders {
    fn from(border: Border) -> Self {
        Self(smallvec![border])
    }
}

impl From<PadMode> for Borders {
    fn from(mode: PadMode) -> Self {
        Border::from(mode).into()
    }
}

impl<F: Into<Fill>> From<F> for Borders {
    fn from(value: F) -> Self {
        Border::constant(value).into()
    }
}

//! How the items of a stack are padded.

use burn::{config::Config, tensor::AsIndex};
use serde::{Deserialize, Serialize};

use crate::ops::{args::Integer, pad::Fill, side::Side, stored};

/// How [`pad_stack`](crate::pad_stack) pads its items.
///
/// [`with_dims`](Self::with_dims) names the axes that sizes and multiples are for. Without it they
/// are for an item's last axes, so `[32, 32]` leaves the channels of `(C, H, W)` alone. The options
/// can be a field of a `Config`, or be stored as one.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::prelude::*;
///
/// // Frames of shape `[T, D]`, whose time is rounded up to a multiple of 8.
/// let frames = [5, 11].map(|len| Tensor::<2>::ones([len, 3], &Device::default()));
/// let options = StackOptions::new().with_dims([0]).with_multiple([8]);
/// let batch: Tensor<3> = pad_stack(frames.into(), &options);
/// assert_eq!(batch.dims(), [2, 16, 3]);
///
/// let images = vec![Tensor::<3>::ones([3, 20, 50], &Device::default())];
/// let batch: Tensor<4> = pad_stack(images, &StackOptions::new().with_multiple([32, 32]));
/// assert_eq!(batch.dims(), [1, 3, 32, 64]);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StackOptions {
    pub(super) fill: Fill,
    pub(super) side: Side,
    #[serde(deserialize_with = "stored::list")]
    pub(super) size: Vec<i128>,
    #[serde(deserialize_with = "stored::list")]
    pub(super) multiple: Vec<i128>,
    pub(super) dims: Option<Vec<isize>>,
}

impl Config for StackOptions {}

impl Default for StackOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl StackOptions {
    /// Zeros after each item, up to the largest along each axis.
    pub fn new() -> Self {
        Self {
            fill: 0.into(),
            side: Side::After,
            size: Vec::new(),
            multiple: Vec::new(),
            dims: None,
        }
    }

    /// The value of the padding. The items' dtype must be able to hold it.
    pub fn with_fill(self, fill: impl Into<Fill>) -> Self {
        Self { fill: fill.into(), ..self }
    }

    /// Where the padding goes.
    pub fn with_side(self, side: Side) -> Self {
        Self { side, ..self }
    }

    /// The axes that [`with_size`](Self::with_size) and [`with_multiple`](Self::with_multiple) are
    /// for, in the order of their lists. They are axes of an item, not of the batch: time in frames
    /// of shape `[T, D]` is 0.
    pub fn with_dims<A: AsIndex + Copy>(self, dims: impl AsRef<[A]>) -> Self {
        Self { dims: Some(dims.as_ref().iter().map(|dim| dim.as_index()).collect()), ..self }
    }

    /// Fixed lengths, in place of the largest item's, for the axes of
    /// [`with_dims`](Self::with_dims) or else the last ones. A longer item is an error.
    pub fn with_size<I: Integer>(self, size: impl AsRef<[I]>) -> Self {
        Self { size: widened(size.as_ref()), ..self }
    }

    /// What lengths are rounded up to a multiple of, fixed ones too. The list is for the axes of
    /// [`with_dims`](Self::with_dims), or else the last ones.
    pub fn with_multiple<I: Integer>(self, multiple: impl AsRef<[I]>) -> Self {
        Self { multiple: widened(multiple.as_ref()), ..self }
    }
}

fn widened<I: Integer>(list: &[I]) -> Vec<i128> {
    list.iter().map(|len| len.widen()).collect()
}

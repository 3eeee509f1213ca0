//! The side of an item that a batch's padding is on.

use serde::{Deserialize, Serialize};

/// Where the padding goes, on every axis of an item.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::{Side, StackOptions, pad_stack};
///
/// let items = [1, 2].map(|len| Tensor::<1>::ones([len], &Device::default()));
/// let batch: Tensor<2> = pad_stack(items.into(), &StackOptions::new().with_side(Side::Before));
/// assert_eq!(batch.into_data(), TensorData::from([[0f32, 1.], [1., 1.]]));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Side {
    /// The item begins at index 0: PyTorch's `padding_side="right"`.
    #[default]
    After,
    /// The item ends where the axis does, as a decoder's prompts must.
    Before,
}

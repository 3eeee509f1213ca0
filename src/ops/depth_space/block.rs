//! A block's size and order.

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use crate::{
    error::{Call, Error, ensure},
    ops::args::{Integer, from_lists},
};

/// A block's size: one integer for two spatial axes, or a list for one to three.
///
/// ```
/// use burn_shapeops::Block;
///
/// assert_eq!(Block::from(2), Block::from([2, 2]));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block(pub(super) SmallVec<[i128; 3]>);

impl Block {
    fn from_list<I: Integer>(sizes: &[I]) -> Self {
        Self(sizes.iter().map(|size| size.widen()).collect())
    }

    /// Checks the block against the order, and returns the number of its elements.
    pub(crate) fn area(&self, call: Call, order: BlockOrder) -> Result<usize, Error> {
        let block = &self.0;
        ensure!(call, (1..=3).contains(&block.len()), "block {block:?} must have 1 to 3 sizes");
        ensure!(call, block.iter().all(|&size| size > 0), "block {block:?} must be positive");
        ensure!(
            call,
            block.len() > 1 || !order.swap_hw,
            "order {order} needs two spatial axes, and block {block:?} has one"
        );
        let area =
            block.iter().try_fold(1isize, |area, &size| area.checked_mul(size.try_into().ok()?));
        let overflow = || call.too_large(format_args!("the area of block {block:?} overflows"));
        area.map(isize::unsigned_abs).ok_or_else(overflow)
    }
}

impl<I: Integer> From<I> for Block {
    fn from(size: I) -> Self {
        Self(smallvec![size.widen(); 2])
    }
}

from_lists!(Block, I, [I: Integer]);

/// Where a block's elements lie on the channel axis, and where that axis is.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::prelude::*;
///
/// let x = Tensor::<3>::from_floats([[[1., 2.], [3., 4.]]], &Device::default());
/// let focus = x.space_to_depth(2, BlockOrder::DCR.swap_hw());
/// assert_eq!(focus.reshape([4]).into_data(), TensorData::from([1f32, 3., 2., 4.]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BlockOrder {
    pub(super) mode: ChannelOrder,
    #[serde(default)]
    pub(super) swap_hw: bool,
    #[serde(default)]
    pub(super) channels_last: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum ChannelOrder {
    Dcr,
    Crd,
}

impl BlockOrder {
    /// With blocks in the channels, their index is `(b1, .., bN, c)`, as in TensorFlow, MXNet and ONNX's default.
    pub const DCR: Self = Self { mode: ChannelOrder::Dcr, swap_hw: false, channels_last: false };

    /// With blocks in the channels, their index is `(c, b1, .., bN)`, as in PyTorch.
    pub const CRD: Self = Self { mode: ChannelOrder::Crd, ..Self::DCR };

    /// Exchanges the block's row and column in the channel index, as YOLOX and Swin do: `(b1, b2, c)`
    /// becomes `(b2, b1, c)`.
    pub const fn swap_hw(self) -> Self {
        Self { swap_hw: true, ..self }
    }

    /// Takes `(.., spatial.., C)` instead of `(.., C, spatial..)`.
    pub const fn channels_last(self) -> Self {
        Self { channels_last: true, ..self }
    }
}

impl std::fmt::Display for BlockOrder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self.mode {
            ChannelOrder::Dcr => "DCR",
            ChannelOrder::Crd => "CRD",
        })?;
        if self.swap_hw {
            f.write_str(".swap_hw()")?;
        }
        if self.channels_last {
            f.write_str(".channels_last()")?;
        }
        Ok(())
    }
}

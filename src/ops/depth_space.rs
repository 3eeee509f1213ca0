//! `depth_to_space` and `space_to_depth`.

use burn::{
    backend::{
        TensorMetadata,
        tensor::{BoolTensor, FloatTensor, IntTensor},
    },
    tensor::{Shape, Tensor, kind::Basic},
};
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use super::{
    args::{Integer, from_lists},
    by_kind, primitive, route,
};
use crate::{
    error::{Call, Error, OrPanic, ensure},
    kernels::{
        Kernel, Operand, Primitives, Task,
        digit::{Digit, Place, in_output_order, invert},
    },
};

/// A block's size: one integer for two spatial axes, or a list for one to three.
///
/// ```
/// use burn_shapeops::Block;
///
/// assert_eq!(Block::from(2), Block::from([2, 2]));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block(SmallVec<[i128; 3]>);

impl Block {
    fn from_list<I: Integer>(sizes: &[I]) -> Self {
        Self(sizes.iter().map(|size| size.widen()).collect())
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
pub struct BlockOrder {
    mode: Mode,
    swap_hw: bool,
    channels_last: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Dcr,
    Crd,
}

impl BlockOrder {
    /// The deep channel index is `(b1, .., bN, c)`, as in TensorFlow, MXNet and ONNX's default.
    pub const DCR: Self = Self { mode: Mode::Dcr, swap_hw: false, channels_last: false };

    /// The deep channel index is `(c, b1, .., bN)`, as in PyTorch.
    pub const CRD: Self = Self { mode: Mode::Crd, ..Self::DCR };

    /// Exchanges the last two block digits in the channel index, as YOLOX and Swin do.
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
            Mode::Dcr => "DCR",
            Mode::Crd => "CRD",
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

/// Moves elements between the channel axis and blocks of the spatial axes.
///
/// Any axes before those are kept.
///
/// # Panics
///
/// If a block size is not positive or does not divide its axis, if the rank is too low for the
/// block, or if `swap_hw` is asked of one spatial axis.
pub trait DepthSpaceExt: Sized + super::Sealed {
    /// Spreads channels over blocks: `(.., C * b1 * b2, H, W)` becomes `(.., C, H * b1, W * b2)`.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<2>::from_floats([[1.], [2.], [3.], [4.]], &Device::default());
    /// let y = x.depth_to_space([2], BlockOrder::DCR);
    /// assert_eq!(y.into_data(), TensorData::from([[1f32, 3.], [2., 4.]]));
    /// ```
    fn depth_to_space(self, block: impl Into<Block>, order: BlockOrder) -> Self;

    /// Gathers blocks into channels: the inverse of [`depth_to_space`](Self::depth_to_space).
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let video = Tensor::<5>::zeros([1, 3, 8, 4, 4], &Device::default());
    /// assert_eq!(video.space_to_depth([1, 2, 2], BlockOrder::CRD).dims(), [1, 12, 8, 2, 2]);
    /// ```
    fn space_to_depth(self, block: impl Into<Block>, order: BlockOrder) -> Self;

    /// PyTorch's `pixel_shuffle`: `depth_to_space` in [`BlockOrder::CRD`].
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<4>::zeros([1, 12, 4, 5], &Device::default());
    /// assert_eq!(x.pixel_shuffle(2).dims(), [1, 3, 8, 10]);
    /// ```
    #[track_caller]
    fn pixel_shuffle(self, block: impl Into<Block>) -> Self {
        self.depth_to_space(block, BlockOrder::CRD)
    }

    /// PyTorch's `pixel_unshuffle`: `space_to_depth` in [`BlockOrder::CRD`].
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<4>::zeros([1, 3, 8, 10], &Device::default());
    /// assert_eq!(x.pixel_unshuffle(2).dims(), [1, 12, 4, 5]);
    /// ```
    #[track_caller]
    fn pixel_unshuffle(self, block: impl Into<Block>) -> Self {
        self.space_to_depth(block, BlockOrder::CRD)
    }
}

impl<const D: usize, K: Basic> DepthSpaceExt for Tensor<D, K> {
    #[track_caller]
    fn depth_to_space(self, block: impl Into<Block>, order: BlockOrder) -> Self {
        let x = primitive(self);
        let plan = DepthSpacePlan::depth_to_space(x.shape(), block, order).or_panic();
        by_kind!(K, [float_depth_space, int_depth_space, bool_depth_space](x, &plan))
    }

    #[track_caller]
    fn space_to_depth(self, block: impl Into<Block>, order: BlockOrder) -> Self {
        let x = primitive(self);
        let plan = DepthSpacePlan::space_to_depth(x.shape(), block, order).or_panic();
        by_kind!(K, [float_depth_space, int_depth_space, bool_depth_space](x, &plan))
    }
}

/// The shape that [`DepthSpaceExt::depth_to_space`] gives, or the error that it panics with.
///
/// ```
/// use burn_shapeops::{BlockOrder, depth_to_space_output_shape};
///
/// let shape = depth_to_space_output_shape([8, 3, 3], 2, BlockOrder::DCR);
/// assert_eq!(shape.unwrap().dims(), [2, 6, 6]);
/// ```
pub fn depth_to_space_output_shape(
    shape: impl Into<Shape>,
    block: impl Into<Block>,
    order: BlockOrder,
) -> Result<Shape, Error> {
    DepthSpacePlan::depth_to_space(shape, block, order).map(|plan| plan.0.output)
}

/// The shape that [`DepthSpaceExt::space_to_depth`] gives, or the error that it panics with.
///
/// ```
/// use burn_shapeops::{BlockOrder, space_to_depth_output_shape};
///
/// assert!(space_to_depth_output_shape([1, 3, 4], 2, BlockOrder::DCR).is_err());
/// ```
pub fn space_to_depth_output_shape(
    shape: impl Into<Shape>,
    block: impl Into<Block>,
    order: BlockOrder,
) -> Result<Shape, Error> {
    DepthSpacePlan::space_to_depth(shape, block, order).map(|plan| plan.0.output)
}

/// A checked `depth_to_space` or `space_to_depth`, for [`DepthSpaceOps`].
///
/// ```
/// use burn_shapeops::{BlockOrder, backend::DepthSpacePlan};
///
/// let plan = DepthSpacePlan::space_to_depth([1, 4, 4], 2, BlockOrder::CRD).unwrap();
/// assert_eq!(plan.output_shape().dims(), [4, 2, 2]);
/// ```
#[derive(Clone, Debug)]
pub struct DepthSpacePlan(Kernel);

impl DepthSpacePlan {
    /// Plans [`DepthSpaceExt::depth_to_space`] for an input of this shape.
    pub fn depth_to_space(
        shape: impl Into<Shape>,
        block: impl Into<Block>,
        order: BlockOrder,
    ) -> Result<Self, Error> {
        let shape = shape.into();
        let call = Call::new("depth_to_space", &shape);
        let grid = Grid::new(call, &block.into(), order)?;
        let channels = shape[grid.channel];
        ensure!(
            call,
            channels.is_multiple_of(grid.area),
            "block {:?} needs a multiple of {} channels, not {channels}",
            grid.block,
            grid.area
        );
        let lens = call.lens().enumerate().map(|(axis, len)| match axis == grid.channel {
            true => len / grid.area as i128,
            false => len * grid.block_on(axis) as i128,
        });
        let output = call.output_shape(lens, format_args!("block {:?}", grid.block))?;
        let task = Task::shuffle(grid.digits(&shape));
        Ok(Self(Kernel::new(call.op, shape, output, task)))
    }

    /// Plans [`DepthSpaceExt::space_to_depth`] for an input of this shape.
    pub fn space_to_depth(
        shape: impl Into<Shape>,
        block: impl Into<Block>,
        order: BlockOrder,
    ) -> Result<Self, Error> {
        let shape = shape.into();
        let call = Call::new("space_to_depth", &shape);
        let grid = Grid::new(call, &block.into(), order)?;
        for (axis, len) in shape.iter().enumerate() {
            ensure!(
                call,
                len.is_multiple_of(grid.block_on(axis)),
                "block {:?} does not divide axis {axis} of length {len}",
                grid.block
            );
        }
        let lens = call.lens().enumerate().map(|(axis, len)| match axis == grid.channel {
            true => len * grid.area as i128,
            false => len / grid.block_on(axis) as i128,
        });
        let output = call.output_shape(lens, format_args!("block {:?}", grid.block))?;
        let task = Task::shuffle(invert(&grid.digits(&output)));
        Ok(Self(Kernel::new(call.op, shape, output, task)))
    }

    /// The shape of the result.
    pub fn output_shape(&self) -> &Shape {
        &self.0.output
    }
}

/// A block, placed on a tensor's axes.
struct Grid {
    block: SmallVec<[usize; 3]>,
    area: usize,
    order: BlockOrder,
    channel: usize,
    first_spatial: usize,
}

impl Grid {
    fn new(call: Call, Block(block): &Block, order: BlockOrder) -> Result<Self, Error> {
        call.check_input()?;
        let (rank, spatial) = (call.shape.len(), block.len());
        ensure!(call, (1..=3).contains(&spatial), "block {block:?} must have 1 to 3 sizes");
        ensure!(call, block.iter().all(|&size| size > 0), "block {block:?} must be positive");
        ensure!(call, rank > spatial, "block {block:?} needs rank {} or more", spatial + 1);
        ensure!(
            call,
            spatial > 1 || !order.swap_hw,
            "order {order} needs two spatial axes, and block {block:?} has one"
        );
        let area = block
            .iter()
            .try_fold(1isize, |area, &size| area.checked_mul(size.try_into().ok()?))
            .ok_or_else(|| call.too_large(format_args!("the area of block {block:?} overflows")))?;
        let leading = rank - spatial - 1;
        let (channel, first_spatial) = match order.channels_last {
            true => (rank - 1, leading),
            false => (leading, leading + 1),
        };
        Ok(Self {
            block: block.iter().map(|&size| size as usize).collect(),
            area: area as usize,
            order,
            channel,
            first_spatial,
        })
    }

    fn block_on(&self, axis: usize) -> usize {
        let spatial = axis.checked_sub(self.first_spatial);
        spatial.and_then(|i| self.block.get(i).copied()).unwrap_or(1)
    }

    /// The digits of `depth_to_space` on a tensor of shape `deep`.
    fn digits(&self, deep: &[usize]) -> Vec<Digit> {
        let channels = deep[self.channel] / self.area;
        let (channel_step, mut step) = match self.order.mode {
            Mode::Crd => (self.area, 1),
            Mode::Dcr => (1, channels),
        };
        let mut digits = Vec::with_capacity(deep.len() + self.block.len());
        digits.extend(deep.iter().enumerate().map(|(axis, &len)| match axis == self.channel {
            true => Digit::new(channels, Place::new(axis, channel_step), Place::new(axis, 1)),
            false => Digit::new(len, Place::new(axis, 1), Place::new(axis, self.block_on(axis))),
        }));
        let mut fastest_first: SmallVec<[usize; 3]> = (0..self.block.len()).rev().collect();
        if self.order.swap_hw {
            fastest_first.swap(0, 1);
        }
        for i in fastest_first {
            let to = Place::new(self.first_spatial + i, 1);
            digits.push(Digit::new(self.block[i], Place::new(self.channel, step), to));
            step *= self.block[i];
        }
        in_output_order(digits)
    }
}

/// Runs a [`DepthSpacePlan`] on backend primitives.
///
/// ```
/// use burn::{backend::Dispatch, prelude::*};
/// use burn_shapeops::{BlockOrder, backend::*};
///
/// let x = Tensor::<3>::ones([4, 1, 1], &Device::default());
/// let plan = DepthSpacePlan::depth_to_space(x.shape(), 2, BlockOrder::CRD).unwrap();
/// let y = Dispatch::float_depth_space(x.into_dispatch(), &plan);
/// assert_eq!(Tensor::<3>::from_dispatch(y).dims(), [1, 2, 2]);
/// ```
pub trait DepthSpaceOps: Primitives {
    /// Runs the plan on a float tensor.
    #[track_caller]
    fn float_depth_space(x: FloatTensor<Self>, plan: &DepthSpacePlan) -> FloatTensor<Self> {
        route::unary::<Self>(&plan.0, Operand::Float(x)).float()
    }

    /// Runs the plan on an int tensor.
    #[track_caller]
    fn int_depth_space(x: IntTensor<Self>, plan: &DepthSpacePlan) -> IntTensor<Self> {
        route::unary::<Self>(&plan.0, Operand::Int(x)).int()
    }

    /// Runs the plan on a bool tensor.
    #[track_caller]
    fn bool_depth_space(x: BoolTensor<Self>, plan: &DepthSpacePlan) -> BoolTensor<Self> {
        route::unary::<Self>(&plan.0, Operand::Bool(x)).bool()
    }
}

impl<B: Primitives> DepthSpaceOps for B {}

//! Turns a block and its order into a shuffle.

use burn::tensor::Shape;
use smallvec::SmallVec;

use super::block::{Block, BlockOrder, Mode};
use crate::{
    error::{Call, Error, ensure},
    task::{
        Kernel, Place, SubAxis, Task,
        sub_axis::{in_output_order, invert},
    },
};

/// A checked `depth_to_space` or `space_to_depth`, for [`DepthSpaceOps`](super::DepthSpaceOps).
///
/// ```
/// use burn_shapeops::{BlockOrder, backend::DepthSpacePlan};
///
/// let plan = DepthSpacePlan::space_to_depth([1, 4, 4], 2, BlockOrder::CRD).unwrap();
/// assert_eq!(plan.output_shape().dims(), [4, 2, 2]);
/// ```
#[derive(Clone, Debug)]
pub struct DepthSpacePlan(pub(super) Kernel);

impl DepthSpacePlan {
    /// Plans [`depth_to_space`](super::DepthSpaceExt::depth_to_space) for an input of this shape.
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
        let task = Task::shuffle(grid.sub_axes(&shape));
        Ok(Self(Kernel::new(call.op, shape, output, task)))
    }

    /// Plans [`space_to_depth`](super::DepthSpaceExt::space_to_depth) for an input of this shape.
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
        let task = Task::shuffle(invert(&grid.sub_axes(&output)));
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
    fn new(call: Call, block: &Block, order: BlockOrder) -> Result<Self, Error> {
        call.check_input()?;
        let (area, Block(block)) = (block.area(call, order)?, block);
        let (rank, spatial) = (call.shape.len(), block.len());
        ensure!(call, rank > spatial, "block {block:?} needs rank {} or more", spatial + 1);
        let leading = rank - spatial - 1;
        let (channel, first_spatial) = match order.channels_last {
            true => (rank - 1, leading),
            false => (leading, leading + 1),
        };
        Ok(Self {
            block: block.iter().map(|&size| size as usize).collect(),
            area,
            order,
            channel,
            first_spatial,
        })
    }

    fn block_on(&self, axis: usize) -> usize {
        let spatial = axis.checked_sub(self.first_spatial);
        spatial.and_then(|i| self.block.get(i).copied()).unwrap_or(1)
    }

    /// The sub-axes of `depth_to_space` on a tensor of shape `deep`.
    fn sub_axes(&self, deep: &[usize]) -> Vec<SubAxis> {
        let channels = deep[self.channel] / self.area;
        let (channel_step, mut step) = match self.order.mode {
            Mode::Crd => (self.area, 1),
            Mode::Dcr => (1, channels),
        };
        let mut sub_axes = Vec::with_capacity(deep.len() + self.block.len());
        sub_axes.extend(deep.iter().enumerate().map(|(axis, &len)| match axis == self.channel {
            true => SubAxis::new(channels, Place::new(axis, channel_step), Place::new(axis, 1)),
            false => SubAxis::new(len, Place::new(axis, 1), Place::new(axis, self.block_on(axis))),
        }));
        let mut fastest_first: SmallVec<[usize; 3]> = (0..self.block.len()).rev().collect();
        if self.order.swap_hw {
            fastest_first.swap(0, 1);
        }
        for i in fastest_first {
            let to = Place::new(self.first_spatial + i, 1);
            sub_axes.push(SubAxis::new(self.block[i], Place::new(self.channel, step), to));
            step *= self.block[i];
        }
        in_output_order(sub_axes)
    }
}

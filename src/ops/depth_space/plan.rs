//! Turns a block and its order into the two sides of a pattern.

use burn::tensor::Shape;
use smallvec::SmallVec;

use super::block::{Block, BlockOrder, ChannelOrder};
use crate::{
    error::{Call, Error, ensure},
    ops::{
        pattern::lower::{Member, Members, lower},
        plan::{Plan, named_plan},
    },
    task::{Density, Kernel},
};

named_plan! {
    /// A checked `depth_to_space` or `space_to_depth`, for [`DepthSpaceOps`](crate::backend::DepthSpaceOps).
    ///
    /// ```
    /// use burn_shapeops::{BlockOrder, backend::DepthSpacePlan};
    ///
    /// let plan = DepthSpacePlan::space_to_depth([1, 4, 4], 2, BlockOrder::CRD).unwrap();
    /// assert_eq!(plan.output_shape().dims(), [4, 2, 2]);
    /// ```
    DepthSpacePlan
}

impl DepthSpacePlan {
    /// Plans [`depth_to_space`](super::DepthSpaceExt::depth_to_space) for an input of this shape.
    pub fn depth_to_space(
        shape: impl Into<Shape>,
        block: impl Into<Block>,
        order: BlockOrder,
    ) -> Result<Self, Error> {
        let shape = shape.into();
        let call = Call::new("depth_to_space", &shape);
        let grid = PlacedBlock::new(call, &block.into(), order)?;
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
        let task = lower(&grid.lens(&shape), (&shape, &grid.deep()), (&output, &grid.wide()), None);
        Ok(Self::new(Kernel::new(call.op, shape, output, task)))
    }

    /// Plans [`space_to_depth`](super::DepthSpaceExt::space_to_depth) for an input of this shape.
    pub fn space_to_depth(
        shape: impl Into<Shape>,
        block: impl Into<Block>,
        order: BlockOrder,
    ) -> Result<Self, Error> {
        let shape = shape.into();
        let call = Call::new("space_to_depth", &shape);
        let grid = PlacedBlock::new(call, &block.into(), order)?;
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
        let task =
            lower(&grid.lens(&output), (&shape, &grid.wide()), (&output, &grid.deep()), None);
        Ok(Self::new(Kernel::new(call.op, shape, output, task)))
    }

    /// Asks for a contiguous result. With one channel and one spatial axis, a transposed view of the
    /// input would have the right values, but these ops promise one layout for every shape.
    fn new(kernel: Kernel) -> Self {
        Self(Plan::of_kernel(Kernel { density: Density::Kept, ..kernel }))
    }
}

/// A block, placed on a tensor's axes.
///
/// Both ops are patterns between a *deep* tensor, which has the blocks in its channels, and a *wide*
/// one, which has them in its spatial axes. Sub-axes `0..rank` are the tensor's axes without the
/// block, and the block's own axes follow.
struct PlacedBlock {
    rank: usize,
    block: SmallVec<[usize; 3]>,
    area: usize,
    order: BlockOrder,
    channel: usize,
    first_spatial: usize,
}

impl PlacedBlock {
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
            rank,
            block: block.iter().map(|&size| size as usize).collect(),
            area,
            order,
            channel,
            first_spatial,
        })
    }

    /// The block's size along this axis, which is 1 unless it is a spatial one.
    fn block_on(&self, axis: usize) -> usize {
        let spatial = axis.checked_sub(self.first_spatial);
        spatial.and_then(|i| self.block.get(i).copied()).unwrap_or(1)
    }

    /// The lengths of the sub-axes, given the deep tensor's shape.
    fn lens(&self, deep: &[usize]) -> SmallVec<[usize; 12]> {
        let mut lens = SmallVec::from_slice(deep);
        lens[self.channel] /= self.area;
        lens.extend_from_slice(&self.block);
        lens
    }

    /// The deep tensor's side of the pattern: `.. (c b1 b2) h w` in CRD, and `.. (b1 b2 c) h w` in DCR.
    fn deep(&self) -> Members {
        let mut members = self.axes();
        let first = match self.order.mode {
            ChannelOrder::Crd => self.channel + 1,
            ChannelOrder::Dcr => self.channel,
        };
        let count = self.block.len();
        members.insert_many(first, (0..count).map(|i| Member::new(self.channel, self.rank + i)));
        if self.order.swap_hw {
            members.swap(first + count - 2, first + count - 1);
        }
        members
    }

    /// The wide tensor's side of the pattern: `.. c (h b1) (w b2)`.
    fn wide(&self) -> Members {
        let mut members = self.axes();
        for i in (0..self.block.len()).rev() {
            let axis = self.first_spatial + i;
            members.insert(axis + 1, Member::new(axis, self.rank + i));
        }
        members
    }

    fn axes(&self) -> Members {
        (0..self.rank).map(|axis| Member::new(axis, axis)).collect()
    }
}

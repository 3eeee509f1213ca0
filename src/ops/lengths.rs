//! Where the items of a padded batch lie, as lengths or as a mask.

use std::{ops::Range, sync::Arc};

use burn::{
    backend::{Dispatch, DispatchTensor, TensorMetadata},
    tensor::{AsIndex, Bool, DType, Device, Int, Shape, Tensor},
};

use crate::{
    dispatch::{KnownDevice, Operand, route},
    error::{Call, Error, OrPanic, ensure},
    task::{AxisMap, Edge, Extra, Kernel, Padding, Rule, Task},
};

/// How much of a padded batch its items take up, along each axis but the first.
///
/// The `*_with_lengths` forms of the batch ops return it. Its methods take the axes of the batch,
/// and make their tensors on its device without reading anything back.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::{StackOptions, pad_stack_with_lengths};
///
/// let items = [2, 3].map(|len| Tensor::<1>::ones([len], &Device::default()));
/// let (_, lengths): (Tensor<2>, _) = pad_stack_with_lengths(items.into(), &StackOptions::new());
/// assert!(lengths.along(1).into_data().iter::<i64>().eq([2, 3]));
/// let padding = [false, false, true, false, false, false];
/// assert!(lengths.mask(1).into_data().iter::<bool>().eq(padding));
/// ```
#[derive(Clone, Debug)]
pub struct Lengths {
    op: &'static str,
    batch: Shape,
    device: Device,
    spans: Spans,
}

/// Where the items lie in a batch.
#[derive(Clone, Debug)]
pub(super) enum Spans {
    /// Each item's indices along each of its axes.
    Known(Vec<Range<usize>>),
    /// Only this axis is padded, at its end, and only the device knows by how much. The lengths have
    /// shape `[N, 1]`, and the dtype that the device's kernels take run ends in. `None` means all 0.
    Ragged { axis: usize, lengths: Option<Box<DispatchTensor>> },
}

impl Spans {
    /// The spans in a batch of shape `batch`, item by item.
    pub fn collect(
        op: &'static str,
        batch: &[usize],
        spans: impl Iterator<Item = Range<usize>>,
    ) -> Result<Self, Error> {
        let mut known = Call::new(op, &[]).reserve(batch[0] * (batch.len() - 1))?;
        known.extend(spans);
        Ok(Self::Known(known))
    }
}

impl Lengths {
    pub(super) fn new(op: &'static str, batch: &DispatchTensor, spans: Spans) -> Self {
        Self { op, batch: batch.shape(), device: Device::new(batch.device()), spans }
    }

    /// For each item, the number of indices along `dim` that are not padding.
    ///
    /// # Panics
    ///
    /// If `dim` is out of range, is the axis of the items, or is too long for the device's integers.
    #[track_caller]
    pub fn along(&self, dim: impl AsIndex) -> Tensor<1, Int> {
        let (axis, count) = (self.countable_axis(dim.as_index()).or_panic(), self.batch[0]);
        let Some(lengths) = self.on_device(axis) else {
            let lengths = (0..count).map(|item| self.known(item, axis).len() as i64);
            let dtype = self.device.settings().int_dtype.into();
            return Tensor::from_dispatch(self.constant(lengths, [count].into(), dtype).int());
        };
        let lengths = Tensor::<2, Int>::from_dispatch(lengths).reshape([count]);
        let lengths = lengths.cast(self.device.settings().int_dtype);
        // The counts were added up without autodiff. The result needs the batch's, and its way of
        // checkpointing too, or Burn refuses an op on the two.
        match self.device.gradient_checkpointing_strategy() {
            Some(strategy) => lengths.autodiff().with_gradient_checkpointing_strategy(strategy),
            None => lengths,
        }
    }

    /// A mask `[N, length of dim]` that is true on padding, as Burn's attention takes it.
    ///
    /// # Panics
    ///
    /// If `dim` is out of range or is the axis of the items, or if the mask is too large.
    #[track_caller]
    pub fn mask(&self, dim: impl AsIndex) -> Tensor<2, Bool> {
        self.mask_dims(&[dim])
    }

    /// A mask over the items and `dims`, in that order, that is true where any of them is padded.
    ///
    /// # Panics
    ///
    /// As [`mask`](Self::mask) does, or if `D` is not `1 + dims.len()`.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::{ImageOptions, ImageView, image_batch_with_lengths};
    ///
    /// let views = [ImageView::new(&[7u8], [1, 1, 1])];
    /// let (_, lengths) =
    ///     image_batch_with_lengths(&views, [2, 2], &ImageOptions::new(), &Device::default());
    /// let mask: Tensor<3, Bool> = lengths.mask_dims(&[2, 3]);
    /// assert!(mask.into_data().iter::<bool>().eq([false, true, true, true]));
    /// ```
    #[track_caller]
    pub fn mask_dims<const D: usize>(&self, dims: &[impl AsIndex]) -> Tensor<D, Bool> {
        let dims: Vec<_> = dims.iter().map(|dim| dim.as_index()).collect();
        Tensor::from_dispatch(self.padding(&dims, D).or_panic().bool())
    }

    fn padding(&self, dims: &[isize], rank: usize) -> Result<Operand<Dispatch>, Error> {
        let call = Call::new(self.op, &self.batch);
        let needed = 1 + dims.len();
        ensure!(call, rank == needed, "a mask of dims {dims:?} has rank {needed}, not {rank}");
        let axes = dims.iter().map(|&dim| self.axis(dim)).collect::<Result<Vec<_>, _>>()?;
        let lens = std::iter::once(0).chain(axes.iter().copied()).map(|axis| self.batch[axis]);
        let mut shape =
            call.output_shape(lens.map(|len| len as i128), format_args!("dims {dims:?}"))?;
        let (dtype, device) = (self.device.settings().bool_dtype.into(), self.device.as_dispatch());
        if shape.contains(&0) {
            return Ok(Operand::zeros(shape, dtype, device));
        }
        self.check_room(shape.clone(), dtype)?;
        // Each axis in turn grows from one element to three runs: padding, the item, and padding.
        shape[1..].fill(1);
        let mut mask = Operand::zeros(shape, dtype, device);
        for (place, axis) in (1..).zip(axes) {
            let runs = three_runs(self.batch[axis]);
            let ends = Extra::RunEnds(self.run_ends(axis));
            mask = self.gather(self.between(mask, place, [1, 1]), place, runs, ends);
        }
        Ok(mask)
    }

    /// Refuses a result that the device cannot hold. The passes that make a mask would refuse it
    /// too, but with their own shapes in the error, and not the batch's.
    fn check_room(&self, shape: Shape, dtype: DType) -> Result<(), Error> {
        let (mut before, last) = (shape.clone(), shape.len() - 1);
        before[last] = 3;
        let last_pass = Kernel::along(self.op, before, last, three_runs(shape[last]));
        route::check_room(self.device.as_dispatch().kind(), &[(&last_pass, dtype)]).map_err(|_| {
            let bytes = shape.num_elements() as u128 * dtype.size() as u128;
            Call::new(self.op, &self.batch).too_large(format_args!(
                "the result {:?} needs {bytes} bytes, which the device cannot hold",
                &shape[..]
            ))
        })
    }

    /// For each item, where it begins along `axis`, where it ends, and where the axis does.
    fn run_ends(&self, axis: usize) -> Operand<Dispatch> {
        let (count, len) = (self.batch[0], self.batch[axis]);
        if let Some(lengths) = self.on_device(axis) {
            return self.between(Operand::Int(lengths), 1, [0, len as u64]);
        }
        let spans = (0..count).map(|item| self.known(item, axis));
        let ends = spans.flat_map(|span| [span.start, span.end, len].map(|end| end as i64));
        let dtype = route::run_end_dtype::<Dispatch>(self.device.as_dispatch());
        self.constant(ends, [count, 3].into(), dtype)
    }

    /// Puts integers on the batch's device. A graph could not record a plain upload.
    fn constant(
        &self,
        values: impl Iterator<Item = i64>,
        shape: Shape,
        dtype: DType,
    ) -> Operand<Dispatch> {
        let x = Operand::placeholder(dtype, self.device.as_dispatch());
        let task = Task::Constant { values: Arc::new(values.collect()), dtype };
        route::unary(&Kernel::new(self.op, x.shape(), shape, task), x)
    }

    /// Puts the one element along `axis` between two with these bits.
    fn between(&self, x: Operand<Dispatch>, axis: usize, bits: [u64; 2]) -> Operand<Dispatch> {
        let map = AxisMap::pad(1, 3, 0, Padding::new(1, 1, Edge::Constant(bits)));
        self.gather(x, axis, map, Extra::None)
    }

    fn gather(
        &self,
        x: Operand<Dispatch>,
        axis: usize,
        map: AxisMap,
        ends: Extra<Operand<Dispatch>>,
    ) -> Operand<Dispatch> {
        route::run(&Kernel::along(self.op, x.shape(), axis, map), x, ends)
    }

    fn axis(&self, dim: isize) -> Result<usize, Error> {
        let call = Call::new(self.op, &self.batch);
        let axis = call.axis(dim)?;
        ensure!(call, axis > 0, "dim {dim} is the axis of the items, which has no padding");
        Ok(axis)
    }

    /// [`Self::axis`], if the device can hold a length along it for each item.
    fn countable_axis(&self, dim: isize) -> Result<usize, Error> {
        let (axis, dtype) = (self.axis(dim)?, DType::from(self.device.settings().int_dtype));
        let (len, bits) = (self.batch[axis], 8 * dtype.size() - usize::from(dtype.is_int()));
        let call = Call::new(self.op, &self.batch);
        ensure!(call, (len as u128) < 1 << bits, "the length {len} of dim {dim} exceeds {dtype:?}");
        self.check_room(Shape::new([self.batch[0]]), dtype)?;
        Ok(axis)
    }

    /// The lengths along `axis`, if only the device knows them.
    fn on_device(&self, axis: usize) -> Option<DispatchTensor> {
        match &self.spans {
            Spans::Ragged { axis: ragged, lengths } if *ragged == axis => {
                lengths.as_deref().cloned()
            }
            Spans::Ragged { .. } | Spans::Known(_) => None,
        }
    }

    fn known(&self, item: usize, axis: usize) -> Range<usize> {
        match &self.spans {
            Spans::Known(spans) => spans[item * (self.batch.len() - 1) + axis - 1].clone(),
            Spans::Ragged { axis: ragged, .. } if *ragged == axis => 0..0,
            Spans::Ragged { .. } => 0..self.batch[axis],
        }
    }
}

/// Stretches three elements to `len`: the padding before an item, the item, and the padding after.
fn three_runs(len: usize) -> AxisMap {
    AxisMap::new(3, len, Rule::Runs { longest: len, per_item: true })
}

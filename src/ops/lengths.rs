//! Where the items of a padded batch lie, as lengths or as a mask.

use std::{fmt::Display, ops::Range, sync::Arc};

use burn::{
    backend::{Dispatch, DispatchTensor, TensorMetadata},
    tensor::{AsIndex, Bool, DType, Device, Int, Shape, Tensor},
};

use super::side::Side;
use crate::{
    dispatch::{KnownDevice, Operand, route},
    error::{Call, Error, OrPanic, ensure},
    task::{AxisMap, Edge, Extra, Kernel, Padding, Rule, Task},
};

/// How much of a padded batch its items take up, along each axis but the first.
///
/// `pad_packed` and the `*_with_lengths` forms of the batch ops return it. Its methods take the axes
/// of the batch, and make their tensors on its device without reading anything back.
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
    pub(super) spans: Spans,
}

/// Where the items lie in a batch.
#[derive(Clone, Debug)]
pub(super) enum Spans {
    /// Each item's indices along each of its axes.
    Known(Vec<Range<usize>>),
    /// Only this axis is padded, at its end, and only the device knows by how much. The lengths have
    /// shape `[N, 1]`, and the dtype that the device's kernels take run ends in. `None` means all 0.
    Ragged { axis: usize, lengths: Option<Box<DispatchTensor>> },
    /// Axis 1 holds sequences that were packed into `total` rows, and only the device knows their
    /// `ends` there. Along each other axis, all items have the same span, which `item` lists.
    Packed { ends: Box<DispatchTensor>, total: usize, before: bool, item: Vec<Range<usize>> },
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
        self.for_the_caller(Tensor::<2, Int>::from_dispatch(lengths).reshape([count]))
    }

    /// Where each item begins once the items are laid end to end along axis 1, and then where the
    /// last one ends. Variable-length attention takes this as its `cu_seqlens`.
    ///
    /// These are always the places in the packed rows. If `pad_packed` cut a sequence that was too long,
    /// they count all of it, and [`along`](Self::along) only what the batch has.
    ///
    /// # Panics
    ///
    /// If the batch is too large for the device's integers to count its rows.
    #[track_caller]
    pub fn offsets(&self) -> Tensor<1, Int> {
        let (count, dtype) = (self.batch[0], DType::from(self.device.settings().int_dtype));
        if let Some(spans) = self.listed() {
            let ends = spans.scan(0, |end, span| {
                *end += span.len();
                Some(*end)
            });
            let offsets: Vec<_> = std::iter::once(0).chain(ends).collect();
            self.check_countable("the total", offsets[count]).or_panic();
            let offsets = offsets.into_iter().map(|offset| offset as i64);
            return Tensor::from_dispatch(self.constant(offsets, [count + 1].into(), dtype).int());
        }
        let ends = match &self.spans {
            Spans::Packed { ends, total, .. } => {
                self.check_countable("the total", *total).or_panic();
                Operand::Int((**ends).clone())
            }
            Spans::Known(_) | Spans::Ragged { .. } => {
                let limit = count * self.batch[1];
                self.check_countable("the most that the total can be", limit).or_panic();
                let dtype = route::run_end_dtype::<Dispatch>(self.device.as_dispatch());
                let scan = Task::Scan { limit, dtype };
                let scan = Kernel::new(self.op, [count].into(), [count].into(), scan);
                route::unary(&scan, Operand::Int(self.along(1).into_dispatch()))
            }
        };
        self.for_the_caller(Tensor::from_dispatch(self.after_zero(ends, count).int()))
    }

    /// Gives integers that the kernels worked with the device's usual dtype.
    fn for_the_caller(&self, lengths: Tensor<1, Int>) -> Tensor<1, Int> {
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
            let Spans::Packed { before: true, .. } = self.spans else {
                return self.between(Operand::Int(lengths), 1, [0, len as u64]);
            };
            let lengths = Tensor::<2, Int>::from_dispatch(lengths);
            let starts = lengths.full_like(len as i64) - lengths;
            let ends = AxisMap::pad(1, 3, 0, Padding::new(0, 1, Edge::Constant([len as u64; 2])));
            return self.gather(Operand::Int(starts.into_dispatch()), 1, ends, Extra::None);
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

    /// A zero, and then the first `kept` of these ends.
    fn after_zero(&self, ends: Operand<Dispatch>, kept: usize) -> Operand<Dispatch> {
        let padding = Padding::new(1, kept, Edge::Constant([0; 2]));
        self.gather(ends, 0, AxisMap::pad(self.batch[0], kept + 1, 0, padding), Extra::None)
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
        let axis = self.axis(dim)?;
        self.check_countable(format_args!("the length of dim {dim}"), self.batch[axis])?;
        Ok(axis)
    }

    /// Checks that the device can hold a number for each item, and that its integers reach `most`.
    fn check_countable(&self, what: impl Display, most: usize) -> Result<(), Error> {
        let dtype = DType::from(self.device.settings().int_dtype);
        let bits = 8 * dtype.size() - usize::from(dtype.is_int());
        let call = Call::new(self.op, &self.batch);
        ensure!(call, (most as u128) < 1 << bits, "{what}, {most}, exceeds {dtype:?}");
        self.check_room(Shape::new([self.batch[0]]), dtype)
    }

    /// The lengths along `axis`, if only the device knows them.
    fn on_device(&self, axis: usize) -> Option<DispatchTensor> {
        match &self.spans {
            Spans::Ragged { axis: ragged, lengths } if *ragged == axis => {
                lengths.as_deref().cloned()
            }
            Spans::Packed { ends, .. } if axis == 1 => {
                let starts = self.after_zero(Operand::Int((**ends).clone()), self.batch[0] - 1);
                let [starts, ends] =
                    [starts.int(), (**ends).clone()].map(Tensor::<1, Int>::from_dispatch);
                let lengths = (ends - starts).clamp_max(self.batch[1] as i64);
                Some(lengths.reshape([self.batch[0], 1]).into_dispatch())
            }
            Spans::Ragged { .. } | Spans::Packed { .. } | Spans::Known(_) => None,
        }
    }

    fn known(&self, item: usize, axis: usize) -> Range<usize> {
        match &self.spans {
            Spans::Known(spans) => spans[item * (self.batch.len() - 1) + axis - 1].clone(),
            Spans::Ragged { axis: ragged, .. } if *ragged == axis => 0..0,
            Spans::Ragged { .. } => 0..self.batch[axis],
            Spans::Packed { item, .. } => item[axis - 1].clone(),
        }
    }

    /// Each item's span along axis 1, if the host knows them.
    pub(super) fn listed(&self) -> Option<impl Iterator<Item = Range<usize>> + Clone> {
        let on_device = matches!(
            self.spans,
            Spans::Packed { .. } | Spans::Ragged { axis: 1, lengths: Some(_) }
        );
        (!on_device).then(|| (0..self.batch[0]).map(|item| self.known(item, 1)))
    }

    /// The side of axis 1 that the padding is on, unless the caller has `given` it. The call's input
    /// must be a batch like this one.
    pub(super) fn side_in(&self, call: Call, given: Option<Side>) -> Result<Side, Error> {
        let (own, size) = (&self.batch[..2], self.batch[1]);
        ensure!(
            call,
            own == &call.shape[..2],
            "the lengths are those of a batch that begins {own:?}"
        );
        let Some(spans) = self.listed().filter(|_| given.is_none()) else {
            let before = matches!(self.spans, Spans::Packed { before: true, .. });
            return Ok(given.unwrap_or(if before { Side::Before } else { Side::After }));
        };
        let mut spans = spans.enumerate().filter(|(_, span)| !span.is_empty());
        let Some((item, span)) = spans.clone().find(|(_, span)| span.start > 0) else {
            return Ok(Side::After);
        };
        ensure!(
            call,
            spans.all(|(_, span)| span.end == size),
            "item {item} lies at {span:?} of axis 1, and the items are not all padded on one side"
        );
        Ok(Side::Before)
    }
}

/// Stretches three elements to `len`: the padding before an item, the item, and the padding after.
fn three_runs(len: usize) -> AxisMap {
    AxisMap::new(3, len, Rule::Runs { longest: len, per_item: true })
}

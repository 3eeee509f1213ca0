//! Turns counts into a gather, and the table that it may need.

use std::sync::Arc;

use burn::{
    backend::{Dispatch, TensorMetadata, tensor::IntTensor},
    tensor::{DType, Int, Shape, Tensor},
};
use smallvec::SmallVec;

use super::counts::{self, CountList, Counts};
use crate::{
    dispatch::{KnownDevice, Operand, Primitives, host, route},
    error::{Call, Error, OrPanic, ensure},
    task::{AxisMap, Extra, Kernel, Rule, Task},
};

pub(super) const OP: &str = "repeat_interleave";
pub(super) const ROWS: &str = "repeat_interleave_rows";

/// A checked repeat, for [`RepeatOps`](super::RepeatOps).
///
/// ```
/// use burn_shapeops::backend::RepeatPlan;
///
/// let plan = RepeatPlan::with_output_size([128, 384], 0, 128, 800).unwrap();
/// assert_eq!(plan.output_shape().dims(), [800, 384]);
/// ```
#[derive(Clone, Debug)]
pub struct RepeatPlan {
    input: Shape,
    /// Its input is flat, if a list of counts is for the flattened tensor.
    kernel: Kernel,
    /// The axis, and the shape of a tensor of counts that stays on the device.
    pub(super) counts: Option<(usize, Shape)>,
}

impl RepeatPlan {
    /// Plans a repeat with counts that the host knows. A `dim` of `None` flattens.
    pub fn new(
        shape: impl Into<Shape>,
        dim: Option<isize>,
        counts: impl Into<Counts>,
    ) -> Result<Self, Error> {
        let shape = shape.into();
        let call = Call::new(OP, &shape).check_input()?;
        let axis = dim.map(|dim| call.axis(dim)).transpose()?;
        let len = axis.map_or_else(|| shape.num_elements(), |axis| shape[axis]);
        match counts.into().0 {
            CountList::All(count) => Self::uniform(call, axis, len, count),
            CountList::Each(counts) => Self::listed(call, axis, len, &counts),
            CountList::TooMany(counts) => {
                Err(call.too_large(format_args!("there is no memory for {counts} counts")))
            }
        }
    }

    /// Reads the counts back from their device, and plans with them.
    pub(super) async fn from_tensor(
        shape: Shape,
        dim: isize,
        counts: Tensor<1, Int>,
    ) -> Result<Self, Error> {
        let call = Call::new(OP, &shape);
        let axis = call.axis(dim)?;
        check_count_len(call, counts.dims()[0], shape[axis])?;
        let data = host::read(OP, Operand::<Dispatch>::Int(counts.into_dispatch())).await?;
        let mut counts = call.reserve::<i128>(data.num_elements())?;
        counts.extend(counts::widened(&data));
        Self::listed(call, Some(axis), shape[axis], &counts)
    }

    /// Plans a repeat whose `counts_len` counts stay on the device, with a result of
    /// `output_size` along `dim`.
    pub fn with_output_size(
        shape: impl Into<Shape>,
        dim: isize,
        counts_len: usize,
        output_size: usize,
    ) -> Result<Self, Error> {
        let shape = shape.into();
        let call = Call::new(OP, &shape).check_input()?;
        Self::scanned(call, call.axis(dim)?, Shape::new([counts_len]), output_size)
    }

    /// Plans a repeat with a row of counts for each index of axis 0. The counts stay on the
    /// device, and the result has `output_size` along `dim`.
    pub fn with_rows(
        shape: impl Into<Shape>,
        dim: isize,
        counts_shape: [usize; 2],
        output_size: usize,
    ) -> Result<Self, Error> {
        let shape = shape.into();
        let call = Call::new(ROWS, &shape).check_input()?;
        let (axis, rows) = (call.axis(dim)?, counts_shape[0]);
        ensure!(call, axis > 0, "dim {dim} is the axis of the items, which cannot repeat");
        ensure!(call, rows == shape[0], "got {rows} rows of counts for {} items", shape[0]);
        Self::scanned(call, axis, Shape::new(counts_shape), output_size)
    }

    /// The shape of the result.
    pub fn output_shape(&self) -> &Shape {
        &self.kernel.output
    }

    fn scanned(call: Call, axis: usize, counts: Shape, size: usize) -> Result<Self, Error> {
        let (len, per_item) = (call.shape[axis], counts.len() == 2);
        check_count_len(call, counts[counts.len() - 1], len)?;
        resized(call, Some(axis), size as i128, format_args!("output_size {size}"))?;
        let map = AxisMap::new(len, size, Rule::Runs { longest: size, per_item });
        let kernel = Kernel::along(call.op, copied(call.shape), axis, map);
        Ok(Self { input: copied(call.shape), kernel, counts: Some((axis, counts)) })
    }

    fn uniform(call: Call, axis: Option<usize>, len: usize, count: i128) -> Result<Self, Error> {
        ensure!(call, count >= 0, "count {count} is negative");
        let total = count.saturating_mul(len as i128);
        let output = resized(call, axis, total, format_args!("count {count}"))?;
        // Repeating along the last axis puts the elements in the order of the flattened repeat.
        let repeated = axis.unwrap_or(call.shape.len().saturating_sub(1));
        let count = if len == 0 { 1 } else { count as usize };
        let maps = call.shape.iter().enumerate().map(|(axis, &len)| match axis == repeated {
            true => AxisMap::repeat(len, count),
            false => AxisMap::keep(len),
        });
        let kernel = Kernel::new(OP, copied(call.shape), output, Task::gather(maps.collect()));
        Ok(Self { input: copied(call.shape), kernel, counts: None })
    }

    fn listed(call: Call, axis: Option<usize>, len: usize, counts: &[i128]) -> Result<Self, Error> {
        check_count_len(call, counts.len(), len)?;
        if let Some(&first) = counts.first()
            && counts.iter().all(|&count| count == first)
        {
            return Self::uniform(call, axis, len, first);
        }
        let (mut total, mut longest) = (0i128, 0);
        let mut ends = call.reserve(counts.len())?;
        for (index, &count) in counts.iter().enumerate() {
            ensure!(call, count >= 0, "count {count} at index {index} is negative");
            total = total.saturating_add(count);
            longest = longest.max(count);
            ends.push(total as i64);
        }
        resized(call, axis, total, format_args!("counts that sum to {total}"))?;
        let input = copied(call.shape);
        let source = axis.map_or_else(|| input.clone().flatten(), |_| input.clone());
        let rule = Rule::Runs { longest: longest as usize, per_item: false };
        let map = AxisMap::new(len, total as usize, rule);
        let kernel = Kernel::along(OP, source, axis.unwrap_or(0), map);
        Ok(Self {
            input,
            kernel: Kernel { run_ends: Some(Arc::new(ends)), ..kernel },
            counts: None,
        })
    }

    /// The kernel that turns a tensor of counts into run ends, unless there is no run.
    pub(super) fn scan<B: Primitives>(&self, device: &B::Device) -> Option<Kernel> {
        let (axis, counts) = self.counts.as_ref()?;
        let (limit, dtype) = (self.kernel.output[*axis], route::run_end_dtype::<B>(device));
        let mut ends = counts.clone();
        ends[counts.len() - 1] = self.input[*axis];
        let scan = Kernel::new(self.kernel.op, counts.clone(), ends, Task::Scan { limit, dtype });
        (limit > 0 && !scan.is_all_zeros()).then_some(scan)
    }

    /// That kernel, if the repeat reads anything.
    fn needed_scan<B: Primitives>(&self, device: &B::Device) -> Option<Kernel> {
        self.scan::<B>(device).filter(|_| !self.kernel.is_all_zeros())
    }

    pub(super) fn check_counts<B: Primitives>(
        &self,
        device: &B::Device,
        counts: Option<&IntTensor<B>>,
    ) -> Result<(), Error> {
        let call = Call::new(self.kernel.op, &self.input);
        let given =
            "counts must be given with a plan from with_output_size or with_rows, and only then";
        ensure!(call, self.counts.is_some() == counts.is_some(), "{given}");
        let Some(((_, planned), counts)) = self.counts.as_ref().zip(counts) else {
            return Ok(());
        };
        let (shape, dtype) = (counts.shape(), counts.dtype());
        ensure!(
            call,
            shape == *planned,
            "counts has shape {:?}; the plan is for {:?}",
            &shape[..],
            &planned[..]
        );
        ensure!(call, dtype.is_int() || dtype.is_uint(), "counts has dtype {dtype:?}");
        route::check_device(call, "counts", &counts.device(), device)
    }

    pub(super) fn check_room<B: Primitives>(
        &self,
        device: &B::Device,
        dtype: DType,
    ) -> Result<(), Error> {
        route::check_fallback::<B>(&self.kernel, dtype, device)?;
        let scan = self.needed_scan::<B>(device);
        let scan = scan.iter().map(|scan| (scan, scan.dtype(dtype)));
        let kernels: SmallVec<[_; 2]> = scan.chain([(&self.kernel, dtype)]).collect();
        route::check_room(device.kind(), &kernels)
    }

    #[track_caller]
    pub(super) fn run<B: Primitives>(
        &self,
        mut x: Operand<B>,
        counts: Option<IntTensor<B>>,
    ) -> Operand<B> {
        let mut ends = Extra::None;
        if self.counts.is_some() || counts.is_some() {
            let device = x.device();
            route::check_shape(self.kernel.op, &x.shape(), &self.input).or_panic();
            self.check_counts::<B>(&device, counts.as_ref()).or_panic();
            self.check_room::<B>(&device, x.dtype()).or_panic();
            if let Some((scan, counts)) = self.needed_scan::<B>(&device).zip(counts) {
                ends = Extra::RunEnds(route::unary(&scan, Operand::Int(counts)));
            }
        }
        if self.input != self.kernel.input {
            let flat = self.kernel.input.clone();
            x = route::unary(&Kernel::new(OP, self.input.clone(), flat, Task::Reshape), x);
        }
        route::run(&self.kernel, x, ends)
    }
}

/// One `memcpy`, where `clone` and `into` go element by element.
fn copied(shape: &[usize]) -> Shape {
    Shape::new_raw(SmallVec::from_slice(shape))
}

fn check_count_len(call: Call, counts: usize, len: usize) -> Result<(), Error> {
    ensure!(
        call,
        counts == 1 || counts == len,
        "got {counts} counts for an axis of length {len}; expected 1 or {len}"
    );
    Ok(())
}

/// The input's shape with `len` along `axis`, or `[len]` without one.
fn resized(
    call: Call,
    axis: Option<usize>,
    len: i128,
    cause: std::fmt::Arguments,
) -> Result<Shape, Error> {
    match axis {
        None => call.output_shape([len].into_iter(), cause),
        Some(axis) => {
            let lens = call.lens().enumerate();
            call.output_shape(lens.map(|(i, old)| if i == axis { len } else { old }), cause)
        }
    }
}

//! Turns counts into a kernel, with the table of where each run ends if the counts differ.

use std::sync::Arc;

use burn::{
    backend::Dispatch,
    tensor::{Int, Shape, Tensor},
};
use smallvec::SmallVec;

use super::counts::{CountList, Counts};
use crate::{
    dispatch::{Operand, host},
    error::{Call, Error, ensure},
    ops::{
        args::widened,
        plan::{CountedRepeat, Plan, PlanWork, named_plan},
    },
    task::{AxisMap, Kernel, Rule, Task},
};

pub(super) const OP: &str = "repeat_interleave";
pub(super) const ROWS: &str = "repeat_interleave_rows";

named_plan! {
    /// A checked repeat, for [`RepeatOps`](crate::backend::RepeatOps).
    ///
    /// ```
    /// use burn_shapeops::backend::RepeatPlan;
    ///
    /// let plan = RepeatPlan::with_output_size([128, 384], 0, 128, 800).unwrap();
    /// assert_eq!(plan.output_shape().dims(), [800, 384]);
    /// ```
    RepeatPlan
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
        counts.extend(widened(&data));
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
        let repeat = counted(call, call.axis(dim)?, Shape::new([counts_len]), output_size)?;
        Ok(Self(Plan::of_work(PlanWork::Counted(repeat))))
    }

    /// Plans a repeat with a row of counts for each index of axis 0. The counts stay on the
    /// device, and the result has `output_size` along `dim`.
    pub fn with_rows(
        shape: impl Into<Shape>,
        dim: isize,
        counts_shape: [usize; 2],
        output_size: usize,
    ) -> Result<Self, Error> {
        let repeat = by_rows(&shape.into(), dim, counts_shape, output_size)?;
        Ok(Self(Plan::of_work(PlanWork::Counted(repeat))))
    }

    /// Every element is repeated `count` times.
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
        let task = match Task::of_maps(maps.collect()) {
            Task::Pull(moved) if axis.is_none() => Task::Pull(moved.flattened()),
            task => task,
        };
        let kernel = Kernel::new(OP, copied(call.shape), output, task);
        Ok(Self(Plan::of_kernel(kernel)))
    }

    /// Each element has a count of its own.
    fn listed(call: Call, axis: Option<usize>, len: usize, counts: &[i128]) -> Result<Self, Error> {
        check_count_len(call, counts.len(), len)?;
        if let Some(&first) = counts.first()
            && counts.iter().all(|&count| count == first)
        {
            return Self::uniform(call, axis, len, first);
        }
        let (ends, total) = call.running_total("count", counts.iter().copied())?;
        let longest = counts.iter().copied().max().unwrap_or(0);
        resized(call, axis, total, format_args!("counts that sum to {total}"))?;
        let input = copied(call.shape);
        let source = axis.map_or_else(|| input.clone().flatten(), |_| input.clone());
        let rule = Rule::Runs { longest: longest as usize, per_item: false };
        let map = AxisMap::new(len, total as usize, rule);
        let kernel = Kernel::along(OP, source, axis.unwrap_or(0), map);
        let kernel = Kernel { run_ends: Some(Arc::new(ends)), ..kernel };
        Ok(Self(Plan::of_work(match input == kernel.input {
            true => PlanWork::Kernel(kernel),
            false => PlanWork::Flattened(input, kernel),
        })))
    }
}

/// The repeat with a row of counts for each index of axis 0, and a result of `size` along `dim`.
pub(super) fn by_rows(
    shape: &[usize],
    dim: isize,
    counts: [usize; 2],
    size: usize,
) -> Result<CountedRepeat, Error> {
    let call = Call::new(ROWS, shape).check_input()?;
    let (axis, rows) = (call.axis(dim)?, counts[0]);
    ensure!(call, axis > 0, "dim {dim} is the axis of the items, which cannot repeat");
    ensure!(call, rows == shape[0], "got {rows} rows of counts for {} items", shape[0]);
    counted(call, axis, Shape::new(counts), size)
}

/// The repeat by a tensor of shape `counts`, with a result of `size` along `axis`.
fn counted(call: Call, axis: usize, counts: Shape, size: usize) -> Result<CountedRepeat, Error> {
    let (len, per_item) = (call.shape[axis], counts.len() == 2);
    check_count_len(call, counts[counts.len() - 1], len)?;
    resized(call, Some(axis), size as i128, format_args!("output_size {size}"))?;
    let map = AxisMap::new(len, size, Rule::Runs { longest: size, per_item });
    let kernel = Kernel::along(call.op, copied(call.shape), axis, map);
    Ok(CountedRepeat { kernel, axis, counts })
}

/// Copies a shape with one `memcpy`. Burn's `clone` and `into` go element by element, which shows
/// in the time of a tiny call.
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

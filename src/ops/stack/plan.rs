//! Turns the items' shapes and the options into a stack.

use burn::tensor::{DType, Shape};
use smallvec::{SmallVec, smallvec};

use super::options::StackOptions;
use crate::{
    error::{Call, Error, ensure},
    ops::{
        plan::{Plan, PlanWork, named_plan},
        side::Side,
    },
    task::Stack,
};

pub(super) const OP: &str = "pad_stack";

named_plan! {
    /// A checked padded stack, for [`StackOps`](crate::backend::StackOps).
    ///
    /// ```
    /// use burn::tensor::DType;
    /// use burn_shapeops::{StackOptions, backend::StackPlan};
    ///
    /// let options = StackOptions::new().with_multiple([8]);
    /// let plan = StackPlan::new([[5], [12], [0]], DType::I64, &options).unwrap();
    /// assert_eq!(plan.output_shape().dims(), [3, 16]);
    /// ```
    StackPlan
}

impl StackPlan {
    /// Plans [`pad_stack`](super::pad_stack) for items of these shapes and this dtype.
    pub fn new(
        shapes: impl IntoIterator<Item: Into<Shape>>,
        dtype: DType,
        options: &StackOptions,
    ) -> Result<Self, Error> {
        let stack = stack(Call::new(OP, &[]), shapes, dtype, options)?;
        Ok(Self(Plan::of_work(PlanWork::Stack(stack)).for_dtype(dtype)))
    }
}

/// Checks the options against the items, and finds the shape of the result.
pub(crate) fn stack(
    call: Call,
    shapes: impl IntoIterator<Item: Into<Shape>>,
    dtype: DType,
    options: &StackOptions,
) -> Result<Stack, Error> {
    let StackOptions { fill, side, size, multiple, dims } = options;
    let mut shapes = shapes.into_iter().map(Into::into).peekable();
    let mut largest =
        shapes.peek().cloned().ok_or_else(|| call.invalid("the list of items is empty"))?;
    let rank = largest.len();
    let axes = dims.as_ref().map(|dims| call.distinct_axes(dims, rank)).transpose()?;
    let fixed = per_axis(call, "size", size, 0, axes.as_deref(), rank)?;
    let steps = per_axis(call, "multiple", multiple, 1, axes.as_deref(), rank)?;
    ensure!(call, !matches!(dtype, DType::QFloat(_)), "dtype {dtype:?} must be dequantized");
    let number = fill.to_dtype(dtype).ok_or_else(|| {
        call.invalid(format_args!("dtype {} cannot hold the fill {fill:?}", dtype.name()))
    })?;

    let mut count = 0;
    for shape in shapes {
        let shape = &shape[..];
        ensure!(call, shape.len() == rank, "item {count} has shape {shape:?}, not rank {rank}");
        for (axis, (&len, most)) in shape.iter().zip(&fixed).enumerate() {
            ensure!(
                call,
                most.is_none_or(|most| len as i128 <= most),
                "item {count} has shape {shape:?}, which exceeds size {size:?} along its axis {axis}"
            );
        }
        largest.iter_mut().zip(shape).for_each(|(largest, &len)| *largest = len.max(*largest));
        count += 1;
    }
    let lens = largest.iter().enumerate().map(|(axis, &largest)| {
        let (len, step) = (fixed[axis].unwrap_or(largest as i128), steps[axis].unwrap_or(1));
        len.saturating_add((-len).rem_euclid(step))
    });
    let cause = format_args!("size {size:?} and multiple {multiple:?}");
    let output = call.output_shape(std::iter::once(count).chain(lens), cause)?;
    let before = *side == Side::Before;
    Ok(Stack { op: call.op, output, fill: number.bits(dtype), before })
}

/// Checks the option `name`, and gives each axis of an item its entry in `list`, if it has one.
/// The entries are for `axes`, or else for the last axes, and none may be below `least`.
fn per_axis(
    call: Call,
    name: &str,
    list: &[i128],
    least: i128,
    axes: Option<&[usize]>,
    rank: usize,
) -> Result<SmallVec<[Option<i128>; 6]>, Error> {
    ensure!(call, list.len() <= rank, "{name} {list:?} is too long for items of rank {rank}");
    ensure!(call, list.iter().all(|&len| len >= least), "{name} {list:?} must be at least {least}");
    if let Some(axes) = axes {
        let fits = list.is_empty() || list.len() == axes.len();
        ensure!(call, fits, "{name} {list:?} must have one entry for each of dims {axes:?}");
    }
    let mut entries = smallvec![None; rank];
    for (i, &entry) in list.iter().enumerate() {
        entries[axes.map_or(rank - list.len() + i, |axes| axes[i])] = Some(entry);
    }
    Ok(entries)
}

/// Whether the options fix the length of the first axis, for items of this rank.
pub(crate) fn has_fixed_length(
    call: Call,
    options: &StackOptions,
    rank: usize,
) -> Result<bool, Error> {
    let axes = options.dims.as_ref().map(|dims| call.distinct_axes(dims, rank)).transpose()?;
    Ok(per_axis(call, "size", &options.size, 0, axes.as_deref(), rank)?[0].is_some())
}

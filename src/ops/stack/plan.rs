//! Turns the items' shapes and the options into a stack.

use burn::{
    backend::TensorMetadata,
    tensor::{DType, Shape},
};
use smallvec::{SmallVec, smallvec};

use super::options::{Side, StackOptions};
use crate::{
    dispatch::{self, Operand, Primitives},
    error::{Call, Error, OrPanic, ensure},
    task::Stack,
};

pub(super) const OP: &str = "pad_stack";

/// A checked padded stack, for [`StackOps`](super::StackOps).
///
/// ```
/// use burn::tensor::DType;
/// use burn_shapeops::{StackOptions, backend::StackPlan};
///
/// let options = StackOptions::new().with_multiple([8]);
/// let plan = StackPlan::new([[5], [12], [0]], DType::I64, &options).unwrap();
/// assert_eq!(plan.output_shape().dims(), [3, 16]);
/// ```
#[derive(Clone, Debug)]
pub struct StackPlan {
    dtype: DType,
    pub(super) stack: Stack,
}

impl StackPlan {
    /// Plans [`pad_stack`](super::pad_stack) for items of these shapes and this dtype.
    pub fn new(
        shapes: impl IntoIterator<Item: Into<Shape>>,
        dtype: DType,
        options: &StackOptions,
    ) -> Result<Self, Error> {
        let call = Call::new(OP, &[]);
        let StackOptions { fill, side, size, multiple, dims } = options;
        let mut shapes = shapes.into_iter().map(Into::into).peekable();
        let mut largest = shapes.peek().cloned().ok_or_else(no_items)?;
        let rank = largest.len();
        let axes = dims.as_ref().map(|dims| call.distinct_axes(dims, rank)).transpose()?;
        let fixed = per_axis("size", size, 0, axes.as_deref(), rank)?;
        let steps = per_axis("multiple", multiple, 1, axes.as_deref(), rank)?;
        ensure!(call, !matches!(dtype, DType::QFloat(_)), "dtype {dtype:?} must be dequantized");
        let number = fill.to_dtype(dtype).ok_or_else(|| {
            call.invalid(format_args!("dtype {} cannot hold the fill {fill:?}", dtype.name()))
        })?;

        let mut count = 0;
        for shape in shapes {
            let shape = &shape[..];
            ensure!(call, shape.len() == rank, "item {count} has shape {shape:?}, not rank {rank}");
            let fits = shape
                .iter()
                .zip(&fixed)
                .all(|(&len, most)| most.is_none_or(|most| len as i128 <= most));
            ensure!(call, fits, "item {count} has shape {shape:?}, which exceeds size {size:?}");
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
        Ok(Self { dtype, stack: Stack { op: OP, output, fill: number.bits(dtype), before } })
    }

    /// The shape of the result.
    pub fn output_shape(&self) -> &Shape {
        &self.stack.output
    }

    #[track_caller]
    pub(super) fn run<B: Primitives>(&self, items: Vec<Operand<B>>) -> Operand<B> {
        self.check(&items).and_then(|()| dispatch::stack::run(&self.stack, items)).or_panic()
    }

    fn check<B: Primitives>(&self, items: &[Operand<B>]) -> Result<(), Error> {
        let call = Call::new(OP, &[]);
        let (count, room) = (self.stack.output[0], &self.stack.output[1..]);
        ensure!(call, items.len() == count, "got {} items; the plan is for {count}", items.len());
        for (index, item) in items.iter().enumerate() {
            let shape = &item.shape()[..];
            let fits = shape.len() == room.len() && shape.iter().zip(room).all(|(a, b)| a <= b);
            ensure!(call, fits, "item {index} has shape {shape:?}; the plan has room for {room:?}");
        }
        dispatch::route::check_dtype(OP, &items[0], self.dtype)
    }
}

/// Checks the option `name`, and gives each axis of an item its entry in `list`, if it has one.
/// The entries are for `axes`, or else for the last axes, and none may be below `least`.
fn per_axis(
    name: &str,
    list: &[i128],
    least: i128,
    axes: Option<&[usize]>,
    rank: usize,
) -> Result<SmallVec<[Option<i128>; 6]>, Error> {
    let call = Call::new(OP, &[]);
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

pub(super) fn no_items() -> Error {
    Call::new(OP, &[]).invalid("the list of items is empty")
}

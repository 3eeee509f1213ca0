//! PyTorch's `pad_sequence`, on every axis.

mod options;
mod plan;

use burn::{
    backend::{Dispatch, TensorMetadata},
    tensor::{Tensor, kind::Basic},
};

pub use options::StackOptions;
pub use plan::StackPlan;

pub(super) use self::plan::{has_fixed_length, stack};

use self::plan::OP;
use super::{
    lengths::{Lengths, Spans},
    list,
};
use crate::{
    dispatch::Operand,
    error::{Call, Error, OrPanic},
    task::{Parts, Stack},
};

/// Pads tensors to one shape and stacks them along a new first axis, in one pass.
///
/// By default each axis is padded to the largest item's, with zeros at its end; see
/// [`StackOptions`]. An item may be empty. `D2` must be `D + 1`, as in `Tensor::stack`.
///
/// # Panics
///
/// If there is no item, the items differ in dtype or device, one exceeds a fixed size, the dtype
/// cannot hold the fill, or the result is too large.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::prelude::*;
///
/// let device = Device::default();
/// let items = vec![Tensor::<1>::from_floats([1., 2.], &device), Tensor::from_floats([3.], &device)];
/// let batch: Tensor<2> = pad_stack(items, &StackOptions::new().with_fill(-1));
/// assert_eq!(batch.into_data(), TensorData::from([[1f32, 2.], [3., -1.]]));
/// ```
#[track_caller]
pub fn pad_stack<const D: usize, const D2: usize, K: Basic>(
    items: Vec<Tensor<D, K>>,
    options: &StackOptions,
) -> Tensor<D2, K> {
    try_pad_stack(items, options).or_panic()
}

/// [`pad_stack`], returning its error.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::{StackOptions, try_pad_stack};
///
/// let items = [2, 5].map(|len| Tensor::<1>::ones([len], &Device::default()));
/// let batch: Result<Tensor<2>, _> = try_pad_stack(items.into(), &StackOptions::new().with_size([4]));
/// assert!(batch.unwrap_err().to_string().contains("item 1"));
/// ```
pub fn try_pad_stack<const D: usize, const D2: usize, K: Basic>(
    items: Vec<Tensor<D, K>>,
    options: &StackOptions,
) -> Result<Tensor<D2, K>, Error> {
    let items = list::operands(OP, items)?;
    list::join(&stacked(&items, options)?.1, items)
}

/// [`pad_stack`], with the [`Lengths`] of the items.
#[track_caller]
pub fn pad_stack_with_lengths<const D: usize, const D2: usize, K: Basic>(
    items: Vec<Tensor<D, K>>,
    options: &StackOptions,
) -> (Tensor<D2, K>, Lengths) {
    try_pad_stack_with_lengths(items, options).or_panic()
}

/// [`pad_stack_with_lengths`], returning its error.
pub fn try_pad_stack_with_lengths<const D: usize, const D2: usize, K: Basic>(
    items: Vec<Tensor<D, K>>,
    options: &StackOptions,
) -> Result<(Tensor<D2, K>, Lengths), Error> {
    let items = list::operands(OP, items)?;
    let (stack, parts) = stacked(&items, options)?;
    let places = parts.shapes.iter().flat_map(|shape| stack.place(shape));
    let spans = Spans::collect(OP, &stack.output, places)?;
    let batch = list::join::<D2, K>(&parts, items)?.into_dispatch();
    let lengths = Lengths::new(OP, &batch, spans);
    Ok((Tensor::from_dispatch(batch), lengths))
}

fn stacked(items: &[Operand<Dispatch>], options: &StackOptions) -> Result<(Stack, Parts), Error> {
    let shapes: Vec<_> = items.iter().map(Operand::shape).collect();
    let stack = stack(Call::new(OP, &[]), shapes.iter().cloned(), items[0].dtype(), options)?;
    let parts = Parts::padded(&stack, shapes);
    Ok((stack, parts))
}

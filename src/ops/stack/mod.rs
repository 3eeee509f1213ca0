//! PyTorch's `pad_sequence`, on every axis.

mod options;
mod plan;

use burn::{
    backend::{Dispatch, DispatchAutodiffContext, ExtensionType, TensorMetadata},
    tensor::{Tensor, kind::Basic},
};

pub use options::{Side, StackOptions};
pub use plan::StackPlan;

use self::plan::{OP, no_items, stack};
use super::{
    lengths::{Lengths, Spans},
    tensor::{operand, primitive},
};
use crate::{
    dispatch::{self, Operand},
    error::{Call, Error, OrPanic, ensure},
    task::Stack,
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
    let items = operands(items);
    let stack = checked_stack(&items, D2, options)?;
    Ok(Tensor::from_dispatch(dispatch::stack::run(&stack, items)?.into_any()))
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
    let items = operands(items);
    let stack = checked_stack(&items, D2, options)?;
    let places = items.iter().flat_map(|item| stack.place(&item.shape()));
    let spans = Spans::collect(OP, &stack.output, places)?;
    let batch = dispatch::stack::run(&stack, items)?.into_any();
    let lengths = Lengths::new(OP, &batch, spans);
    Ok((Tensor::from_dispatch(batch), lengths))
}

fn operands<const D: usize, K: Basic>(items: Vec<Tensor<D, K>>) -> Vec<Operand<Dispatch>> {
    items.into_iter().map(|item| operand::<K>(primitive(item))).collect()
}

/// The stack of these items, whose result must have this rank.
fn checked_stack(
    items: &[Operand<Dispatch>],
    rank: usize,
    options: &StackOptions,
) -> Result<Stack, Error> {
    let dtype = items.first().ok_or_else(no_items)?.dtype();
    let stack = stack(items.iter().map(Operand::shape), dtype, options)?;
    let (call, output) = (Call::new(OP, &[]), &stack.output[..]);
    ensure!(call, output.len() == rank, "the result {output:?} does not have rank {rank}");
    // Burn lets tensors with and without autodiff meet, and panics on two ways to checkpoint.
    let contexts = items.iter().map(Operand::<Dispatch>::autodiff_context).enumerate();
    let mut contexts =
        contexts.filter(|(_, context)| *context != DispatchAutodiffContext::Disabled);
    if let Some((first, context)) = contexts.next() {
        for (index, other) in contexts {
            ensure!(call, other == context, "items {first} and {index} differ in checkpointing");
        }
    }
    Ok(stack)
}

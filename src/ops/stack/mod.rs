//! PyTorch's `pad_sequence`, on every axis.

mod options;
mod plan;

use burn::{
    backend::{
        Dispatch, DispatchAutodiffContext, DispatchTensor, ExtensionType, TensorMetadata,
        tensor::{BoolTensor, FloatTensor, IntTensor},
    },
    tensor::{Tensor, kind::Basic},
};

pub use options::{Side, StackOptions};
pub use plan::StackPlan;

use self::plan::{OP, no_items};
use super::{
    lengths::{Lengths, Spans},
    tensor::{operand, primitive},
};
use crate::{
    dispatch::{self, Operand, Primitives},
    error::{Call, Error, OrPanic, ensure},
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
    let plan = plan(&items, D2, options)?;
    stacked(&plan, items).map(Tensor::from_dispatch)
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
    let plan = plan(&items, D2, options)?;
    let places = items.iter().flat_map(|item| plan.stack.place(&item.shape()));
    let spans = Spans::collect(OP, plan.output_shape(), places)?;
    let batch = stacked(&plan, items)?;
    let lengths = Lengths::new(OP, &batch, spans);
    Ok((Tensor::from_dispatch(batch), lengths))
}

fn operands<const D: usize, K: Basic>(items: Vec<Tensor<D, K>>) -> Vec<Operand<Dispatch>> {
    items.into_iter().map(|item| operand::<K>(primitive(item))).collect()
}

fn plan(
    items: &[Operand<Dispatch>],
    rank: usize,
    options: &StackOptions,
) -> Result<StackPlan, Error> {
    let dtype = items.first().ok_or_else(no_items)?.dtype();
    let plan = StackPlan::new(items.iter().map(Operand::shape), dtype, options)?;
    let (call, output) = (Call::new(OP, &[]), &plan.output_shape()[..]);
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
    Ok(plan)
}

fn stacked(plan: &StackPlan, items: Vec<Operand<Dispatch>>) -> Result<DispatchTensor, Error> {
    dispatch::stack::run(&plan.stack, items).map(Operand::into_any)
}

/// Runs a [`StackPlan`] on backend primitives.
///
/// ```
/// use burn::{backend::Dispatch, prelude::*};
/// use burn_shapeops::{StackOptions, backend::*};
///
/// let items = [2, 3].map(|len| Tensor::<1>::ones([len], &Device::default()));
/// let plan = StackPlan::new([[2], [3]], items[0].dtype(), &StackOptions::new()).unwrap();
/// let y = Dispatch::float_pad_stack(items.map(Tensor::into_dispatch).into(), &plan);
/// assert_eq!(Tensor::<2>::from_dispatch(y).dims(), [2, 3]);
/// ```
pub trait StackOps: Primitives {
    /// Runs the plan on float tensors.
    #[track_caller]
    fn float_pad_stack(items: Vec<FloatTensor<Self>>, plan: &StackPlan) -> FloatTensor<Self> {
        plan.run::<Self>(items.into_iter().map(Operand::Float).collect()).float()
    }

    /// Runs the plan on int tensors.
    #[track_caller]
    fn int_pad_stack(items: Vec<IntTensor<Self>>, plan: &StackPlan) -> IntTensor<Self> {
        plan.run::<Self>(items.into_iter().map(Operand::Int).collect()).int()
    }

    /// Runs the plan on bool tensors.
    #[track_caller]
    fn bool_pad_stack(items: Vec<BoolTensor<Self>>, plan: &StackPlan) -> BoolTensor<Self> {
        plan.run::<Self>(items.into_iter().map(Operand::Bool).collect()).bool()
    }
}

impl<B: Primitives> StackOps for B {}

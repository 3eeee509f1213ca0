//! The route of a padded stack, which has any number of inputs.

use burn::{backend::TensorMetadata, tensor::TensorData};

use super::{
    device::{DeviceKind, KnownDevice},
    items::Items,
    limits,
    primitives::Primitives,
};
use crate::{
    error::{Call, Error, ensure},
    kernels::{
        cpu,
        stock::{self, Operand},
    },
    task::Stack,
};

/// Stacks items that have the number and the shapes that `stack` is for.
pub(crate) fn run<B: Primitives>(
    stack: &Stack,
    items: Vec<Operand<B>>,
) -> Result<Operand<B>, Error> {
    let call = Call::new(stack.op, &[]);
    let (dtype, device) = (items[0].dtype(), items[0].device());
    for (index, item) in items.iter().enumerate().skip(1) {
        let (own, at) = (item.dtype(), item.device());
        ensure!(call, own == dtype, "item {index} has dtype {own:?}, and item 0 {dtype:?}");
        ensure!(
            call,
            at == device || at.is_same_as(&device),
            "item {index} is on {at:?}, and item 0 on {device:?}"
        );
    }
    let kind = device.kind();
    limits::check(kind, call, &stack.output, dtype)?;
    let bytes = stack.output.num_elements() as u128 * dtype.size() as u128;
    match kind {
        DeviceKind::Foreign => stock::stack::run(stack, items),
        DeviceKind::Cpu if !cpu::can_allocate(bytes) => Err(call.no_memory(&stack.output, bytes)),
        DeviceKind::Cpu => Ok(B::launch_stack(Items(items), stack)),
        DeviceKind::Gpu { .. } => Ok(B::launch_stack(Items(with_fresh_empties(items)), stack)),
    }
}

/// Burn's fusion miscomputes an elementwise op that it joins with one on an empty tensor, as the
/// ops that make a batch's items, or their gradients, would be. So as in Burn's `cat`, nothing comes
/// to depend on an empty item. Only a leaf is kept, which then still gets its empty gradient.
fn with_fresh_empties<B: Primitives>(items: Vec<Operand<B>>) -> Vec<Operand<B>> {
    let is_empty = |item: &Operand<B>| item.shape().contains(&0);
    if items.iter().all(is_empty) {
        return items;
    }
    let is_leaf = |x: &Operand<B>| matches!(x, Operand::Float(x) if B::float_is_require_grad(x));
    // All are dropped before the first upload, which makes Burn run what it has queued.
    let kept = items.into_iter().map(|item| match is_empty(&item) && !is_leaf(&item) {
        true => Err((item.shape(), item.dtype(), item.device())),
        false => Ok(item),
    });
    let fresh = |(shape, dtype, device)| {
        Operand::from_data_as(TensorData::new(Vec::<f32>::new(), shape), dtype, &device)
    };
    Vec::from_iter(kept).into_iter().map(|item| item.unwrap_or_else(fresh)).collect()
}

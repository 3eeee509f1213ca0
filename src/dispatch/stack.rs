//! The route of a padded stack, which has any number of inputs.

use burn::backend::TensorMetadata;

use super::{
    device::{DeviceKind, KnownDevice},
    items::Items,
    limits,
    primitives::Primitives,
};
use crate::{
    capacity,
    error::{Call, Error, ensure},
    kernels::stock,
    operand::Operand,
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
        DeviceKind::Cpu if !capacity::can_allocate(bytes) => {
            Err(call.no_memory(&stack.output, bytes))
        }
        DeviceKind::Cpu | DeviceKind::Gpu { .. } => Ok(B::launch_stack(Items(items), stack)),
    }
}

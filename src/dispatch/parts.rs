//! The route of a join and of a split, which have any number of inputs or of results.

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
    task::Parts,
};

/// Joins items that have the number and the shapes that `parts` is for.
pub(crate) fn join<B: Primitives>(
    parts: &Parts,
    items: Vec<Operand<B>>,
) -> Result<Operand<B>, Error> {
    let call = Call::new(parts.op, &[]);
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
    limits::check(kind, call, &parts.whole, dtype)?;
    let bytes = parts.whole.num_elements() as u128 * dtype.size() as u128;
    match kind {
        DeviceKind::Foreign => stock::parts::join(parts, items),
        DeviceKind::Cpu if !capacity::can_allocate(bytes) => {
            Err(call.no_memory(&parts.whole, bytes))
        }
        DeviceKind::Cpu | DeviceKind::Gpu { .. } => Ok(B::launch_join(Items::all(items), parts)),
    }
}

/// Splits a tensor that has the shape that `parts` is for.
pub(crate) fn split<B: Primitives>(parts: &Parts, x: Operand<B>) -> Result<Vec<Operand<B>>, Error> {
    let kind = x.device().kind();
    // The input may be a broadcast, and far larger than its memory.
    limits::check(kind, Call::new(parts.op, &parts.whole), &parts.whole, x.dtype())?;
    match kind {
        _ if parts.count() == 0 => Ok(Vec::new()),
        DeviceKind::Foreign => stock::parts::split(parts, x),
        DeviceKind::Cpu | DeviceKind::Gpu { .. } => {
            Ok(B::launch_split(x, parts, &vec![true; parts.count()]).given().collect())
        }
    }
}

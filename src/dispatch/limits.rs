//! Refuses a result that a device cannot hold, before anything is allocated or queued.

use burn::tensor::DType;

use super::device::DeviceKind;
use crate::{
    capacity,
    error::{Call, Error},
    task::Kernel,
};

/// Our CPU kernels fail cleanly by themselves. From this size on the allocator is asked ahead all
/// the same, so that the panic points at the caller.
const ASK_AHEAD_FROM: u128 = 1 << 30;

pub(super) fn check_kernel(kind: DeviceKind, kernel: &Kernel, dtype: DType) -> Result<(), Error> {
    let has_runs = || kernel.task.maps().iter().any(|map| map.table_len().is_some());
    let kind = match kind {
        // A GPU's table has 32-bit entries, and two of them must add up without overflow.
        DeviceKind::Gpu { max_bytes, max_elements } if has_runs() => {
            DeviceKind::Gpu { max_bytes, max_elements: max_elements.min(i32::MAX as usize) }
        }
        kind => kind,
    };
    check(kind, Call::new(kernel.op, &kernel.input), &kernel.output, dtype)?;
    check_padding(kind, kernel, dtype)
}

/// Windows with a long stride can lie on a padded tensor far larger than their input and result. A
/// shader must be able to index that tensor, and stock ops store it.
fn check_padding(kind: DeviceKind, kernel: &Kernel, dtype: DType) -> Result<(), Error> {
    let padded = || kernel.task.maps().iter().map(|map| map.output);
    let elements = || padded().fold(1, usize::saturating_mul);
    let fits = match kind {
        DeviceKind::Cpu => true,
        DeviceKind::Gpu { max_elements, .. } => elements() <= max_elements,
        DeviceKind::Foreign => capacity::can_allocate(elements() as u128 * dtype.size() as u128),
    };
    match fits {
        true => Ok(()),
        false => Err(Call::new(kernel.op, &kernel.input).too_large(format_args!(
            "the windows lie on a tensor padded to {:?}, which is too large for the device",
            padded().collect::<Vec<_>>()
        ))),
    }
}

#[inline]
pub(super) fn check(
    kind: DeviceKind,
    call: Call,
    output: &[usize],
    dtype: DType,
) -> Result<(), Error> {
    let elements: usize = output.iter().product();
    let bytes = elements as u128 * dtype.size() as u128;
    let refuse = |why: std::fmt::Arguments| {
        Err(call.too_large(format_args!("the result {output:?} needs {bytes} bytes, {why}")))
    };
    match kind {
        DeviceKind::Gpu { max_bytes, .. } if bytes > u128::from(max_bytes) => {
            refuse(format_args!("and the device's largest buffer holds {max_bytes}"))
        }
        DeviceKind::Gpu { max_elements, .. }
            if elements.max(call.shape.iter().product()) > max_elements =>
        {
            refuse(format_args!("and the device addresses {max_elements} elements at most"))
        }
        DeviceKind::Cpu if bytes < ASK_AHEAD_FROM => Ok(()),
        // A foreign device does not tell its limit, and stock ops abort where they run out of
        // memory. The host's limit is the best stand-in.
        DeviceKind::Cpu | DeviceKind::Foreign if !capacity::can_allocate(bytes) => {
            refuse(format_args!("which cannot be allocated"))
        }
        DeviceKind::Cpu | DeviceKind::Foreign | DeviceKind::Gpu { .. } => Ok(()),
    }
}

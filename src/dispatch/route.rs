//! The one door to the kernels: checks, identities, and native kernel, host or fallback.

use std::sync::Once;

use burn::{
    backend::{TensorMetadata, get_or_init_device_settings},
    tensor::DType,
};

use super::{
    device::{DeviceKind, KnownDevice},
    host,
    items::Items,
    limits,
    primitives::Primitives,
};
use crate::{
    capacity,
    error::{Call, Error, OrPanic, ensure},
    kernels::stock,
    operand::Operand,
    task::{Density, Extra, Kernel},
};

/// Runs a kernel that takes no tensor but its input.
#[track_caller]
#[inline]
pub(crate) fn unary<B: Primitives>(kernel: &Kernel, x: Operand<B>) -> Operand<B> {
    run(kernel, x, Extra::None)
}

/// Runs a kernel, or panics with what [`check`] finds.
#[track_caller]
pub(crate) fn run<B: Primitives>(
    kernel: &Kernel,
    x: Operand<B>,
    extra: Extra<Operand<B>>,
) -> Operand<B> {
    let kind = check(kernel, &x, extra.as_ref()).or_panic();
    // Even an identity may have to copy: a CPU's results are contiguous, and on a GPU Burn's own ops
    // misread some layouts from rank 3 on.
    let any_layout_serves =
        kind != DeviceKind::Cpu && x.rank() < 3 && kernel.density != Density::Always;
    if kernel.is_identity() && (any_layout_serves || kernel.is_all_zeros()) {
        return x;
    }
    // Autodiff records a float op and comes back here with its inner backend, so the host waits.
    let recorded = |x: &Operand<B>| matches!(x, Operand::Float(_)) && B::ad_enabled(&x.device());
    let innermost = || !recorded(&x) && !extra.as_ref().tensors().any(recorded);
    match kind {
        DeviceKind::Foreign if stock::needs_host(kernel, &x) => host::run(kernel, x, extra),
        DeviceKind::Foreign => {
            static NOTICE: Once = Once::new();
            NOTICE.call_once(|| {
                log::warn!("burn-shapeops has no kernels for {:?}; using stock ops", x.device());
            });
            stock::run(kernel, x, extra)
        }
        DeviceKind::Gpu { max_bytes, .. }
            if host::takes_from_gpu(kernel, x.dtype(), max_bytes) && innermost() =>
        {
            host::run(kernel, x, extra)
        }
        DeviceKind::Cpu | DeviceKind::Gpu { .. } => match extra {
            Extra::None => B::launch(x, kernel),
            extra => B::launch_with(x, Items::all(extra.tensors()), kernel),
        },
    }
}

/// The dtype that the device's kernels take run ends in.
pub(crate) fn run_end_dtype<B: Primitives>(device: &B::Device) -> DType {
    match device.kind() {
        DeviceKind::Cpu => DType::I64,
        DeviceKind::Gpu { .. } => DType::U32,
        DeviceKind::Foreign => get_or_init_device_settings::<B>(device).int_dtype.into(),
    }
}

/// Checks that these are the tensors that the kernel was planned for, and that the device can hold
/// the result. Returns the device's kind.
#[inline]
fn check<B: Primitives>(
    kernel: &Kernel,
    x: &Operand<B>,
    extra: Extra<&Operand<B>>,
) -> Result<DeviceKind, Error> {
    let (call, device) = (Call::new(kernel.op, &kernel.input), x.device());
    check_shape(call.op, &x.shape(), &kernel.input)?;
    if let Extra::Addend(addend) = extra {
        let (shape, planned) = (addend.shape(), kernel.extra().addend());
        ensure!(
            call,
            shape == planned,
            "other has shape {:?}; the plan is for {:?}",
            &shape[..],
            &planned[..]
        );
        let (own, other) = (x.dtype(), addend.dtype());
        ensure!(call, own == other, "other has dtype {other:?}, and the input {own:?}");
        let other = addend.device();
        ensure!(call, device == other, "other is on {other:?}, and the input on {device:?}");
    }
    let kind = device.kind();
    if kind == DeviceKind::Foreign {
        stock::check::<B>(kernel, x.dtype(), &device)?;
    }
    // `contiguous` is an identity that copies, and its input may be a vast broadcast.
    if !kernel.is_identity() || kernel.density == Density::Always {
        limits::check_kernel(kind, kernel, kernel.dtype(x.dtype()))?;
    }
    Ok(kind)
}

/// For a `try_` form: the error that a device without our kernels would panic with.
pub(crate) fn check_fallback<B: Primitives>(
    kernel: &Kernel,
    dtype: DType,
    device: &B::Device,
) -> Result<(), Error> {
    match device.kind() {
        DeviceKind::Foreign => stock::check::<B>(kernel, dtype, device),
        DeviceKind::Cpu | DeviceKind::Gpu { .. } => Ok(()),
    }
}

/// For a `try_` form: the error that running these kernels, each with a result of its dtype, would
/// panic with for want of memory.
pub(crate) fn check_room(kind: DeviceKind, kernels: &[(&Kernel, DType)]) -> Result<(), Error> {
    let mut bytes = 0;
    for &(kernel, dtype) in kernels {
        limits::check_kernel(kind, kernel, dtype)?;
        bytes += kernel.output.num_elements() as u128 * dtype.size() as u128;
    }
    match kernels.last() {
        Some((kernel, _)) if kind == DeviceKind::Cpu && !capacity::can_allocate(bytes) => {
            Err(Call::new(kernel.op, &kernel.input).no_memory(&kernel.output, bytes))
        }
        _ => Ok(()),
    }
}

#[inline]
pub(crate) fn check_shape(
    op: &'static str,
    shape: &[usize],
    planned: &[usize],
) -> Result<(), Error> {
    match shape == planned {
        true => Ok(()),
        false => Err(Call::new(op, shape).invalid(format_args!("the plan is for {planned:?}"))),
    }
}

pub(crate) fn check_dtype<T: TensorMetadata>(
    op: &'static str,
    tensor: &T,
    planned: DType,
) -> Result<(), Error> {
    let dtype = tensor.dtype();
    match dtype == planned {
        true => Ok(()),
        false => Err(Call::new(op, &tensor.shape())
            .invalid(format_args!("the plan is for dtype {planned:?}, not {dtype:?}"))),
    }
}

/// Checks that the argument with this `name` is on the input's device.
pub(crate) fn check_device<D: KnownDevice + std::fmt::Debug>(
    call: Call,
    name: impl std::fmt::Display,
    other: &D,
    input: &D,
) -> Result<(), Error> {
    ensure!(call, input.is_same_as(other), "{name} is on {other:?}, and the input on {input:?}");
    Ok(())
}

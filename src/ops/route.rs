//! The one door to the kernels: size limits, identities, and native kernel or fallback.

use std::sync::Once;

use burn::{
    backend::TensorMetadata,
    tensor::{DType, Device},
};

use crate::{
    error::{Call, Error, OrPanic},
    kernels::{Kernel, Operand, Primitives, Site, Target, cpu, host, stock},
};

/// Whether this crate has kernels for `device`.
///
/// Where it has none, every op still gives the same values and gradients, from stock Burn ops.
///
/// ```
/// use burn::prelude::*;
///
/// # #[cfg(feature = "flex")]
/// assert!(burn_shapeops::is_accelerated(&Device::flex().autodiff()));
/// ```
pub fn is_accelerated(device: &Device) -> bool {
    device.as_dispatch().site() != Site::Foreign
}

/// Runs a kernel of one operand.
#[track_caller]
pub(crate) fn unary<B: Primitives>(kernel: &Kernel, x: Operand<B>) -> Operand<B> {
    run(kernel, x, None)
}

/// Runs a kernel. `second` is the operand that [`crate::kernels::Task`] names for it, if any.
#[track_caller]
pub(crate) fn run<B: Primitives>(
    kernel: &Kernel,
    x: Operand<B>,
    second: Option<Operand<B>>,
) -> Operand<B> {
    check_shape(kernel.op, &x.shape(), &kernel.input).or_panic();
    if kernel.is_identity() {
        return x;
    }
    let device = x.device();
    let dtype = kernel.dtype(x.dtype());
    let site = device.site();
    check_size(site, kernel, dtype).or_panic();

    if site == Site::Foreign {
        static NOTICE: Once = Once::new();
        NOTICE.call_once(|| {
            log::warn!("burn-shapeops has no kernels for {device:?}; using stock Burn ops");
        });
        return stock::run(kernel, x, second);
    }
    // Autodiff records a float op and comes back here with its inner backend, so the host waits.
    let recorded = |x: &Operand<B>| matches!(x, Operand::Float(_)) && B::ad_enabled(&x.device());
    let innermost = || !recorded(&x) && !second.as_ref().is_some_and(recorded);
    if site != Site::Cpu && kernel.runs_on_host() && innermost() {
        return host::run(kernel, x, second);
    }
    match second {
        None => B::launch(x, kernel),
        Some(second) => B::launch_with(x, second, kernel),
    }
}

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

/// Refuses a result that the device cannot hold, before anything is allocated or queued.
pub(crate) fn check_size(site: Site, kernel: &Kernel, dtype: DType) -> Result<(), Error> {
    let elements = kernel.output.num_elements();
    let bytes = elements as u128 * dtype.size() as u128;
    let refuse = |why: std::fmt::Arguments| {
        Err(Call::new(kernel.op, &kernel.input).too_large(format_args!(
            "the result {:?} needs {bytes} bytes, {why}",
            kernel.output.as_slice()
        )))
    };
    match site {
        Site::Gpu { max_bytes, .. } if bytes > u128::from(max_bytes) => {
            refuse(format_args!("and the device's largest buffer holds {max_bytes}"))
        }
        Site::Gpu { max_elements, .. }
            if elements.max(kernel.input.num_elements()) > max_elements =>
        {
            refuse(format_args!("and the device addresses {max_elements} elements at most"))
        }
        // A foreign device does not tell its limit, and stock ops abort where they run out of
        // memory. The host's limit is the best stand-in.
        Site::Cpu | Site::Foreign if !cpu::can_allocate(bytes) => {
            refuse(format_args!("which cannot be allocated"))
        }
        _ => Ok(()),
    }
}

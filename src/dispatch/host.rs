//! Runs a kernel on the host, for a device that cannot run it.

use burn::{
    backend::{Backend, TensorMetadata},
    tensor::{DType, TensorData},
};

use crate::{
    error::{Call, Error, OrPanic},
    kernels::{cpu, stock::Operand},
    task::{Extra, Kernel},
};

/// Whether a GPU whose largest buffer holds `max_bytes` leaves this kernel to the host.
#[cfg_attr(not(feature = "cube"), allow(unused_variables))]
pub(super) fn takes_from_gpu(kernel: &Kernel, dtype: DType, max_bytes: u64) -> bool {
    #[cfg(feature = "cube")]
    return crate::kernels::cube::needs_host(kernel, dtype, max_bytes);
    #[cfg(not(feature = "cube"))]
    false
}

#[track_caller]
pub(super) fn run<B: Backend>(
    kernel: &Kernel,
    x: Operand<B>,
    extra: Extra<Operand<B>>,
) -> Operand<B> {
    let (device, dtype) = (x.device(), kernel.dtype(x.dtype()));
    let x = read(kernel.op, x).or_panic();
    let extra = extra.map(|extra| read(kernel.op, extra).or_panic());
    Operand::from_data_as(cpu::try_run(kernel, x, extra).or_panic(), dtype, &device)
}

/// Burn aborts where the host has no room for the copy, so that is asked first.
pub(super) fn read<B: Backend>(op: &'static str, x: Operand<B>) -> Result<TensorData, Error> {
    let shape = x.shape();
    let bytes = shape.num_elements() as u128 * x.dtype().size() as u128;
    match cpu::can_allocate(bytes) {
        true => x.read(op),
        false => Err(Call::new(op, &[]).too_large(format_args!(
            "reading a tensor of shape {:?} needs {bytes} bytes, which cannot be allocated",
            shape.as_slice()
        ))),
    }
}

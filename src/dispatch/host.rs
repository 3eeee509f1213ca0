//! Reads tensors to the host, and runs a kernel there for a device that cannot run it.

use burn::{
    backend::{Backend, TensorMetadata},
    tensor::{DType, TensorData, try_read_sync},
};

use crate::{
    capacity,
    error::{Call, Error, OrPanic},
    kernels::cpu,
    operand::Operand,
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
    let instead = "these arguments are computed on the host, so move the tensor to a CPU device";
    let fetch = |x| wait(kernel.op, instead, read(kernel.op, x)).or_panic();
    let x = fetch(x);
    let extra = match extra.map(fetch) {
        Extra::RunEnds(ends) => Extra::RunEnds(ends.convert_dtype(DType::I64)),
        Extra::SavedAndRunEnds(saved, ends) => {
            Extra::SavedAndRunEnds(saved, ends.convert_dtype(DType::I64))
        }
        extra @ (Extra::None | Extra::Addend(_) | Extra::Saved(_)) => extra,
    };
    Operand::from_data_as(cpu::try_run(kernel, x, extra).or_panic(), dtype, &device)
}

/// Blocks on `work`, which reads from a device. In a browser that is an error unless the work is
/// done at once, and `instead` tells the user what to do.
pub(crate) fn wait<T>(
    op: &'static str,
    instead: &str,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let mut work = Box::pin(work);
    try_read_sync(&mut work).unwrap_or_else(|| {
        // Dropped halfway, a read would give back a staging buffer that is still being mapped, and
        // the next read that took it would fail.
        std::mem::forget(work);
        Err(Error::read_failed(op, format_args!("this platform cannot wait for it; {instead}")))
    })
}

/// Copies a tensor to the host, on behalf of `op`.
///
/// Burn aborts where the host has no room for the copy, so that is asked first.
pub(crate) async fn read<B: Backend>(op: &'static str, x: Operand<B>) -> Result<TensorData, Error> {
    let shape = x.shape();
    let bytes = shape.num_elements() as u128 * x.dtype().size() as u128;
    match capacity::can_allocate(bytes) {
        true => x.read(op).await,
        false => Err(Call::new(op, &[]).too_large(format_args!(
            "reading a tensor of shape {:?} needs {bytes} bytes, which cannot be allocated",
            shape.as_slice()
        ))),
    }
}

//! The kernels as compositions of Burn's own ops, for a backend that has none of ours.
//!
//! Gradients come from Burn's autodiff, so each composition is chosen to have the right one.
//! Most work on a view `[outer, axis, inner]`, which keeps clear of backends' rank limits.

mod add;
mod affine;
mod border;
pub(crate) mod parts;
mod pull;
mod push;
mod resize;
mod scan;
mod support;
#[cfg(all(test, feature = "flex"))]
mod tests;

use burn::{
    backend::{Backend, TensorMetadata},
    tensor::{DType, TensorData},
};

use self::support::{MAX_RANK, is_ndarray, laid_out, link, safe_to_fuse};
use crate::{
    error::{Call, Error, OrPanic, ensure},
    operand::Operand,
    task::{Arrangement, Density, Extra, Kernel, Task},
};

/// Refuses what neither stock ops nor the host can do.
pub(crate) fn check<B: Backend>(
    kernel: &Kernel,
    dtype: DType,
    device: &B::Device,
) -> Result<(), Error> {
    ensure!(
        Call::new(kernel.op, &kernel.input),
        !(exceeds_rank::<B>(kernel, device) && dtype.is_float() && B::ad_enabled(device)),
        "stock ops on NdArray give no gradient above rank {MAX_RANK}; turn on this crate's feature `ndarray`"
    );
    Ok(())
}

/// Whether the composition would reshape to or from a rank that the backend cannot.
fn exceeds_rank<B: Backend>(kernel: &Kernel, device: &B::Device) -> bool {
    let reshapes = || match &kernel.task {
        Task::Affine(_) | Task::AddSlice(_) => kernel.is_all_zeros(),
        Task::AddInto(maps) => maps.iter().any(|map| map.output == 0),
        Task::Reshape => !kernel.is_identity() || kernel.density == Density::Always,
        Task::Pull(_)
        | Task::Push(..)
        | Task::Spread(..)
        | Task::Scan { .. }
        | Task::Constant { .. }
        | Task::Pad(_)
        | Task::PadAdjoint(_)
        | Task::Resize(_) => true,
    };
    kernel.input.len().max(kernel.output.len()) > MAX_RANK && reshapes() && is_ndarray::<B>(device)
}

/// Whether stock ops cannot give our result for this input, so that the host must.
pub(crate) fn needs_host<B: Backend>(kernel: &Kernel, x: &Operand<B>) -> bool {
    if exceeds_rank::<B>(kernel, &x.device()) {
        return !kernel.is_all_zeros();
    }
    if x.dtype().is_float() || kernel.is_all_zeros() {
        return false;
    }
    match kernel.task {
        // In a debug build, NdArray's integer sum panics where ours wraps.
        Task::AddSlice(_) | Task::AddInto(_) => is_ndarray::<B>(&x.device()),
        // Stock integer ops would overflow where the exact result fits.
        Task::Pad(_) => true,
        Task::Push(ref moved, reducer) => push::needs_host(moved, reducer),
        Task::Reshape
        | Task::Pull(_)
        | Task::Spread(..)
        | Task::Scan { .. }
        | Task::Constant { .. }
        | Task::Affine(_)
        | Task::PadAdjoint(_)
        | Task::Resize(_) => false,
    }
}

#[track_caller]
pub(crate) fn run<B: Backend>(
    kernel: &Kernel,
    x: Operand<B>,
    extra: Extra<Operand<B>>,
) -> Operand<B> {
    if kernel.is_all_zeros() {
        let zeros = Operand::zeros(kernel.output.clone(), kernel.dtype(x.dtype()), &x.device());
        return std::iter::once(x).chain(extra.tensors()).fold(zeros, link);
    }
    let shape = &kernel.output;
    let x = if kernel.input.contains(&0) { x } else { safe_to_fuse(x) };
    let run_ends = |extra: Extra<Operand<B>>, device| match &kernel.run_ends {
        Some(known) => Some(support::indices::<B>(known.to_vec(), &device)),
        None => extra.run_ends().map(Operand::int),
    };
    let device = x.device();
    let y = match &kernel.task {
        Task::Reshape if kernel.density == Density::Always => x.reshape([shape.num_elements()]),
        Task::Reshape => x,
        Task::Push(moved, reducer) => push::run(x, moved, *reducer, run_ends(extra, device)),
        Task::Pull(moved) => pull::run(x, moved, run_ends(extra, device)),
        Task::Scan { limit, dtype } => Operand::Int(scan::run::<B>(x.int(), shape, *limit, *dtype)),
        Task::Constant { values, dtype } => {
            Operand::from_data_as(TensorData::new(values.to_vec(), shape), *dtype, &x.device())
        }
        Task::Affine(affine) => {
            // For the sake of the gradient, which is otherwise a permuted view.
            let moves = !matches!(affine.arrangement, Arrangement::Same { .. });
            let x =
                if moves && B::ad_enabled(&x.device()) { laid_out(x, &kernel.input) } else { x };
            Operand::Float(affine::run(x, affine, shape))
        }
        Task::AddSlice(maps) => add::slice_of_addend(x, extra.addend(), maps),
        Task::AddInto(maps) => add::into_slice(x, extra.addend(), maps),
        Task::Resize(samplings) => {
            resize::run(Call::new(kernel.op, &kernel.input), x, samplings).or_panic()
        }
        Task::Pad(pad) => border::run(x, pad, shape),
        Task::Spread(..) | Task::PadAdjoint(_) => {
            unreachable!("Burn's autodiff gives the fallback its gradients")
        }
    };
    laid_out(y, shape)
}

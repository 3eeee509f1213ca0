//! The kernels as compositions of Burn's own ops, for a backend that has none of ours.
//!
//! Gradients come from Burn's autodiff, so each composition is chosen to have the right one.
//! Most work on a view `[outer, axis, inner]`, which keeps clear of backends' rank limits.

pub(crate) mod affine;
mod border;
mod gather;
mod operand;
mod shuffle;
mod sum;
mod support;

use burn::backend::{Backend, TensorMetadata};

pub(crate) use self::operand::Operand;
#[cfg(feature = "cube")]
pub(crate) use self::support::floats;
use self::support::link;
use crate::task::{Extra, Kernel, Task};

/// Whether stock ops cannot give our result for this input, so that the host must.
pub(crate) fn needs_host<B: Backend>(kernel: &Kernel, x: &Operand<B>) -> bool {
    if x.dtype().is_float() || kernel.is_all_zeros() {
        return false;
    }
    match kernel.task {
        // In a debug build, NdArray's integer sum panics where ours wraps.
        Task::AddSlice(_) | Task::AddInto(_) => B::name(&x.device()).contains("ndarray"),
        // Stock integer ops would overflow where the exact result fits.
        Task::Pad(_) => true,
        Task::Reduce(reducer, _) => sum::reduce::needs_host(reducer),
        Task::Reshape
        | Task::Shuffle(_)
        | Task::ReduceAdjoint(..)
        | Task::Gather(_)
        | Task::GatherSum(_)
        | Task::Scan { .. }
        | Task::Affine(_)
        | Task::PadAdjoint(_) => false,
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
        return std::iter::once(x).chain(extra.tensor()).fold(zeros, link);
    }
    let shape = &kernel.output;
    match &kernel.task {
        Task::Reshape => x.reshape(shape),
        Task::Shuffle(sub_axes) => shuffle::run(x, sub_axes).reshape(shape),
        Task::Reduce(reducer, sub_axes) => sum::reduce::run(x, *reducer, sub_axes).reshape(shape),
        Task::Gather(maps) => {
            let known = kernel.run_ends.as_ref().map(|ends| ends.to_vec());
            let known = known.map(|ends| support::indices::<B>(ends, &x.device()));
            gather::run(x, maps, known.or(extra.run_ends().map(Operand::int))).reshape(shape)
        }
        Task::Scan { limit, dtype } => {
            Operand::Int(gather::scan::<B>(x.int(), shape[0], *limit, *dtype))
        }
        Task::Affine(affine) => Operand::Float(affine::run(x, affine, support::floats::<B>)),
        Task::AddSlice(maps) => sum::add::slice_of_addend(x, extra.addend(), maps),
        Task::AddInto(maps) => sum::add::into_slice(x, extra.addend(), maps),
        Task::Pad(pad) => border::run(x, pad, shape),
        Task::ReduceAdjoint(..) | Task::GatherSum(_) | Task::PadAdjoint(_) => {
            unreachable!("Burn's autodiff gives the fallback its gradients")
        }
    }
}

//! The kernels over slices and strides, for every backend whose tensors are in host memory.

mod add;
mod affine;
mod border;
mod buffer;
mod exact;
#[cfg(feature = "flex")]
mod flex;
mod fold;
mod formula;
mod gather;
mod gather_sum;
#[cfg(feature = "ndarray")]
mod ndarray;
mod numbers;
mod pattern;
mod prefetch;
mod readers;
mod rows;
mod scan;
mod threads;
mod transpose;
mod view;
mod weave;

use std::mem::MaybeUninit;

use burn::tensor::{Bytes, DType, TensorData};

pub(crate) use buffer::can_allocate;

use self::view::{HostTensor, Sink, View};
use super::{Affine, Kernel, Layout, Task, source::Source, strided};
use crate::error::{Call, OrPanic};

pub(crate) fn launch<T: HostTensor>(kernel: &Kernel, mut x: T, second: Option<T>) -> T {
    let second = second.as_ref().map(HostTensor::view);
    if is_elementwise(kernel, x.view().dtype)
        && let Some(sink) = x.sink()
    {
        update(kernel, sink, second.as_ref());
        return x;
    }
    let x = x.view();
    assert_eq!(x.shape, kernel.input.as_slice(), "{}: planned for another shape", kernel.op);
    let write = |out: &mut [MaybeUninit<u8>]| write(kernel, &x, second.as_ref(), out);
    // SAFETY: every kernel writes all of its output.
    T::from_data(unsafe { output(kernel, kernel.dtype(x.dtype), write) })
}

/// Convolutions on the CPU want contiguous tensors. A shuffle transposes anyway, and gives one. A
/// gather's adjoint sums the last axis in its own way, so another order would round differently.
#[cfg(any(feature = "flex", feature = "ndarray"))]
fn order(kernel: &Kernel, x: &impl HostTensor) -> Option<super::order::Order> {
    match kernel.task {
        Task::Gather(_) | Task::AddSlice(_) | Task::AddInto(_) => {
            super::order::Order::new(kernel, &x.view().strides)
        }
        _ => None,
    }
}

/// Runs an image kernel straight from the caller's buffers, which split the batch evenly.
pub(crate) fn convert_images(
    kernel: &Kernel,
    affine: &Affine,
    buffers: &[&[u8]],
    sample: DType,
) -> TensorData {
    let write = |out: &mut [MaybeUninit<u8>]| {
        if out.is_empty() {
            return;
        }
        let skipped = if buffers.len() > 1 { kernel.input.len() - 3 } else { 0 };
        let (pixels, planes) = (&kernel.input[skipped..], &kernel.output[skipped..]);
        let each = out.len() / buffers.len();
        threads::for_each_chunk(out, each, |start, out| {
            for (out, buffer) in out.chunks_mut(each).zip(&buffers[start / each..]) {
                let x = View::contiguous(buffer, sample, pixels);
                affine::run(affine, Some(&x), Sink::fresh(out, affine.dtype, planes));
            }
        });
    };
    // SAFETY: the buffers' images make up the output, and the kernel writes all of each.
    unsafe { output(kernel, affine.dtype, write) }
}

/// Whether the kernel can write its result over its first operand.
fn is_elementwise(kernel: &Kernel, dtype: DType) -> bool {
    match &kernel.task {
        Task::Affine(affine) => {
            matches!(affine.layout, Layout::Same { .. }) && affine.dtype == dtype
        }
        Task::AddSlice(_) | Task::AddInto(_) | Task::Border(_) | Task::BorderAdjoint(_) => true,
        _ => false,
    }
}

/// Runs an elementwise kernel in place.
fn update(kernel: &Kernel, x: Sink, second: Option<&View>) {
    assert_eq!(x.shape, kernel.input, "{}: planned for another shape", kernel.op);
    match (&kernel.task, second) {
        (Task::Affine(affine), None) => affine::run(affine, None, x),
        (Task::AddSlice(maps), Some(b)) => add::run(None, &b.sliced(maps), x),
        (Task::AddInto(maps), Some(b)) => add::run(None, b, x.sliced(maps)),
        (Task::Border(fill), None) => border::fill(fill, x),
        (Task::BorderAdjoint(fill), forward) => border::adjoint(fill, forward, x),
        (task, _) => unreachable!("{task:?} does not run in place"),
    }
}

/// Runs a kernel into fresh memory.
fn write(kernel: &Kernel, x: &View, second: Option<&View>, out: &mut [MaybeUninit<u8>]) {
    let ends = || second.map_or(&[][..], View::table);
    let shape = &kernel.output;
    match (&kernel.task, second) {
        (Task::Shuffle(digits), _) => {
            gather::run(x, &mut Source::shuffle(x.offset, &x.strides, digits), &[], out)
        }
        (Task::Gather(maps), _) => {
            gather::run(x, &mut Source::gather(x.offset, &x.strides, maps), ends(), out)
        }
        (Task::GatherSum(maps), _) => gather_sum::run(x, maps, ends(), out),
        (Task::Scan { limit, .. }, _) => scan::run(x, *limit, out),
        (Task::Affine(affine), _) => {
            affine::run(affine, Some(x), Sink::fresh(out, affine.dtype, shape))
        }
        (Task::AddSlice(maps), Some(b)) => {
            add::run(Some(x), &b.sliced(maps), Sink::fresh(out, x.dtype, shape))
        }
        _ => {
            let axes = x.shape.iter().copied().zip(x.strides.iter().copied());
            gather::run(x, &mut Source::view(x.offset, axes), &[], out);
            // SAFETY: the copy above wrote all of it.
            let copy = unsafe { out.assume_init_mut() };
            update(
                kernel,
                Sink::existing(copy, x.dtype, shape, strided::contiguous(shape), 0),
                second,
            );
        }
    }
}

/// Allocates the kernel's output, and has `write` fill it.
///
/// # Safety
///
/// `write` must write every byte.
unsafe fn output(
    kernel: &Kernel,
    dtype: DType,
    write: impl FnOnce(&mut [MaybeUninit<u8>]),
) -> TensorData {
    let len = kernel.output.num_elements();
    // SAFETY: the caller's promise is the one that `filled` asks for. The unsigned type has the
    // dtype's alignment, so a backend can take the buffer over without a copy.
    let bytes = unsafe {
        match dtype.size() {
            1 => buffer::filled::<u8>(len, write).map(Bytes::from_elems),
            2 => buffer::filled::<u16>(len, write).map(Bytes::from_elems),
            4 => buffer::filled::<u32>(len, write).map(Bytes::from_elems),
            _ => buffer::filled::<u64>(len, write).map(Bytes::from_elems),
        }
    };
    let bytes = bytes.ok_or_else(|| {
        Call::new(kernel.op, &kernel.input).too_large(format_args!(
            "the result {:?} needs {} bytes, which cannot be allocated",
            kernel.output.as_slice(),
            len as u128 * dtype.size() as u128
        ))
    });
    TensorData::from_bytes(bytes.or_panic(), kernel.output.clone(), dtype)
}

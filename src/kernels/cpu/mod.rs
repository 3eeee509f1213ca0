//! The kernels over slices and strides, for every backend whose tensors are in host memory.
//!
//! They are safe code. Each is given a `Writer` for its output, and must hand back a `Written`.

mod adapters;
#[forbid(unsafe_code)]
mod add;
#[forbid(unsafe_code)]
mod affine;
#[forbid(unsafe_code)]
mod border;
#[forbid(unsafe_code)]
mod items;
mod memory;
#[forbid(unsafe_code)]
mod output;
#[cfg(any(feature = "flex", feature = "ndarray"))]
#[forbid(unsafe_code)]
mod parts;
#[forbid(unsafe_code)]
mod prepare;
mod pull;
#[forbid(unsafe_code)]
mod push;
#[forbid(unsafe_code)]
mod resize;
#[forbid(unsafe_code)]
mod scan;

use burn::tensor::{Shape, TensorData};

pub(crate) use self::memory::view::HostTensor;
use self::memory::{
    buffer::{Writer, Written},
    view::View,
};
#[cfg(any(feature = "flex", feature = "ndarray"))]
pub(crate) use self::parts::{join, split};
#[cfg(feature = "cube")]
pub(crate) use self::prepare::with_prepared;
use crate::{
    error::{Call, Error},
    kernels::trace,
    layout::Source,
    task::{Affine, AxisMap, Extra, HostImages, Kernel, Move, Task},
};

/// The order in which the kernel would rather run its axes, if not their own.
///
/// A pattern transposes anyway. A push sums the last axis in its own way, so another order would
/// round differently.
#[cfg(any(feature = "flex", feature = "ndarray"))]
#[inline]
pub(crate) fn order(kernel: &Kernel, x: &impl HostTensor) -> Option<crate::layout::Order> {
    let transposes = match &kernel.task {
        Task::Pull(moved) => moved.keeps_axes(),
        task => matches!(task, Task::Push(..)),
    };
    (!transposes).then(|| crate::layout::Order::new(kernel, &x.view().strides))?
}

/// [`try_run`], or a panic that can be caught.
#[cfg(any(feature = "flex", feature = "ndarray"))]
#[inline]
pub(crate) fn run<T: HostTensor>(kernel: &Kernel, x: T, extra: Extra<T>) -> T {
    crate::error::OrPanic::or_panic(try_run(kernel, x, extra))
}

/// Runs the kernel. The result is contiguous, since Flex's next op would read any other tensor one
/// element at a time, and some of NdArray's would refuse it. It fails only if memory is refused.
pub(crate) fn try_run<T: HostTensor>(
    kernel: &Kernel,
    mut x: T,
    extra: Extra<T>,
) -> Result<T, Error> {
    let (call, extra) = (Call::new(kernel.op, &kernel.input), extra.as_ref().map(T::view));
    let view = x.view();
    let (input, dtype) = (view.dtype, kernel.dtype(view.dtype));
    assert_eq!(view.shape, call.shape, "{}: planned for another shape", call.op);
    if kernel.is_all_zeros() {
        return output::new(call, &kernel.output, dtype, &mut |out| output::repeat(0, out))
            .map(T::from_data);
    }
    let unmoved = unmoved(&kernel.task, &view);
    if unmoved.is_none() && !kernel.works_in_place(input) {
        return fresh(kernel, &view, &extra).map(T::from_data);
    }
    drop(view);
    if let Some(offset) = unmoved {
        if let Some(y) = x.stretch(offset, &kernel.output) {
            trace("view");
            return Ok(y);
        }
    } else if let Some(bytes) = x.bytes_mut() {
        trace("in place");
        match &kernel.task {
            Task::Affine(affine) => affine::in_place(affine, &kernel.input, bytes),
            Task::AddSlice(maps) => add::in_place(bytes, &extra.addend(), maps),
            Task::AddInto(maps) => add::into_slice(bytes, &extra.addend(), maps),
            task => unreachable!("{task:?} does not work in place"),
        }
        return Ok(x);
    }
    fresh(kernel, &x.view(), &extra).map(T::from_data)
}

/// Where the result already lies in the input's memory, if a reshape or a pattern moves nothing.
#[inline]
fn unmoved(task: &Task, x: &View) -> Option<isize> {
    let source = match task {
        Task::Reshape => x.whole(),
        Task::Pull(moved) if moved.only_regroups() => Source::new(x.offset, &x.strides, moved),
        _ => return None,
    };
    source.is_one_run().then_some(source.offset)
}

/// Runs the kernel into new memory.
fn fresh(kernel: &Kernel, x: &View, extra: &Extra<View>) -> Result<TensorData, Error> {
    if cfg!(debug_assertions) {
        trace(memory::vector::path());
    }
    let (call, shape) = (Call::new(kernel.op, &kernel.input), &kernel.output);
    let (width, dtype) = (x.dtype.size(), kernel.dtype(x.dtype));
    let ends = match (&kernel.run_ends, extra.as_ref().run_ends()) {
        (Some(ends), _) => &ends[..],
        (None, table) => table.map_or(&[][..], View::table),
    };
    let new = |write: &mut dyn for<'a> FnMut(Writer<'a>) -> Written<'a>| {
        output::new(call, shape, dtype, write)
    };
    match &kernel.task {
        Task::Reshape => new(&mut |out| pull::run(x.bytes, width, &mut x.whole(), &[], out)),
        Task::Spread(moved, reducer) => {
            push::spread::run(call, x, extra.as_ref().saved(), moved, *reducer, ends, shape)
        }
        Task::Pull(Move { maps, .. }) if is_per_item(maps) => new(&mut |out| {
            let item = |index: usize| {
                let offset = x.offset + index as isize * x.strides[0];
                let ends =
                    &ends[index * (ends.len() / maps[0].input)..][..ends.len() / maps[0].input];
                (x.bytes, Source::gather(offset, &x.strides[1..], &maps[1..]), ends)
            };
            pull::each(maps[0].input, width, item, out)
        }),
        Task::Pull(moved) if !moved.is_separable() => {
            new(&mut |out| pull::windows::run(x, moved, out))
        }
        Task::Pull(moved) => new(&mut |out| {
            pull::run(x.bytes, width, &mut Source::new(x.offset, &x.strides, moved), ends, out)
        }),
        Task::Push(moved, reducer) => {
            new(&mut |out| push::run(x, moved, *reducer, ends, dtype, out))
        }
        Task::Scan { limit, .. } => {
            new(&mut |out| scan::run(x, shape[shape.len() - 1], *limit, out))
        }
        Task::Constant { values, .. } => {
            Ok(TensorData::new(values.to_vec(), shape.clone()).convert_dtype(dtype))
        }
        Task::Affine(affine) => new(&mut |out| affine::run(affine, x, shape, out)),
        Task::AddSlice(maps) => new(&mut |out| add::run(x, extra.as_ref().addend(), maps, out)),
        Task::AddInto(maps) => new(&mut |out| {
            let mut copy = pull::run(x.bytes, width, &mut x.whole(), &[], out);
            add::into_slice(&mut copy, extra.as_ref().addend(), maps);
            copy
        }),
        Task::Resize(samplings) => resize::run(call, x, samplings, shape),
        Task::Pad(pad) => border::run(call, x, pad, shape),
        Task::PadAdjoint(pad) => border::adjoint(call, x, extra.as_ref().saved(), pad, shape),
    }
}

fn is_per_item(maps: &[AxisMap]) -> bool {
    maps.iter().any(AxisMap::is_per_item)
}

/// Maps the windows to planes of shape `shape`, straight from the caller's buffers.
pub(crate) fn from_images(
    call: Call,
    images: &HostImages,
    affine: &Affine,
    shape: Shape,
) -> Result<TensorData, Error> {
    let planes = shape[shape.len() - 3];
    let slabs = prepare::Slabs::new(call, images);
    let result = output::new(call, &shape, affine.dtype, &mut |out| {
        affine::from_images(affine, images, &slabs, planes, out)
    });
    slabs.finish().and(result)
}

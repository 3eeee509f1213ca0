//! The kernels in CubeCL, each beside its launcher.
//!
//! Outputs are dense, and consecutive units write consecutive vectors of them. Any scatter
//! is on the read side. Shapes and strides are run-time arguments; a shader's variants depend only
//! on the number and kind of the merged axes, and on alignment.
//!
//! Lavapipe ends a unit's loops without a word once they have made 65,535 turns in all. So each
//! kernel that loops says what bounds it.

mod affine;
mod border;
mod gather;
mod shuffle;
mod stack;
mod sum;
mod support;

use burn::{
    backend::ops::{BoolTensorOps, FloatTensorOps, IntTensorOps},
    tensor::DType,
};
use burn_cubecl::{CubeBackend, kernel::untile, ops::permute, tensor::CubeTensor};

use self::support::{
    axis::RunTable,
    launch::{is_writable, strides, whole},
    safe_layout::{safe_strides, with_layout, with_unit_strides},
};
pub(crate) use self::{affine::image_buffer, stack::stack, support::limits::limits};
use crate::{
    kernels::trace,
    layout::{self, Order, Source},
    task::{AxisMap, Extra, Kernel, Move, Task, sub_axis::invert},
};

/// Whether there is no kernel here for this one, so that the host must run it. `max_bytes` is the
/// size of the device's largest buffer.
pub(crate) fn needs_host(kernel: &Kernel, dtype: DType, max_bytes: u64) -> bool {
    let needs_host = match &kernel.task {
        Task::Pad(pad) => border::needs_host(pad),
        Task::PadAdjoint(pad) => {
            border::needs_host(pad) || border::scratch_bytes(&kernel.input, dtype) > max_bytes
        }
        Task::Reshape
        | Task::Pull(_)
        | Task::Push(..)
        | Task::Spread(..)
        | Task::Scan { .. }
        | Task::Affine(_)
        | Task::AddSlice(_)
        | Task::AddInto(_) => false,
    };
    needs_host && !kernel.is_all_zeros()
}

/// The result is a view, or the input written over, or in the input's memory order, wherever Burn
/// reads that layout correctly. Otherwise it is contiguous.
pub(crate) fn run(kernel: &Kernel, x: CubeTensor, extra: Extra<CubeTensor>) -> CubeTensor {
    if kernel.is_all_zeros() {
        return zeros(kernel, &x);
    }
    let (x, extra) = (untile(x), extra.map(untile));
    assert_eq!(x.meta.shape(), &kernel.input, "{}: planned for another shape", kernel.op);
    let (shape, input) = (&kernel.output, strides(&x));

    let view = as_view(kernel, &x).and_then(|strides| safe_strides(shape, &strides));
    if let Some(strides) = view {
        trace("gpu view");
        return with_layout(x, shape, &strides);
    }
    let writable = kernel.works_in_place(x.dtype) && is_writable(&x);
    let in_place = writable && safe_strides(shape, &input).is_some();
    let y = match in_memory_order(kernel, &input) {
        Some((order, permuted)) => {
            trace("gpu memory order");
            let extra = match extra {
                Extra::Addend(addend) => Extra::Addend(permute(addend, &order.0)),
                Extra::None | Extra::RunEnds(_) | Extra::Saved(_) => extra,
            };
            permute(launch(&permuted, permute(x, &order.0), extra, in_place), &order.back())
        }
        None => launch(kernel, x, extra, in_place),
    };
    with_unit_strides(y)
}

fn zeros(kernel: &Kernel, x: &CubeTensor) -> CubeTensor {
    let shape = kernel.output.clone();
    match kernel.dtype(x.dtype) {
        dtype if dtype.is_bool() => CubeBackend::bool_zeros(shape, &x.device, dtype.into()),
        dtype if dtype.is_float() => CubeBackend::float_zeros(shape, &x.device, dtype.into()),
        dtype => CubeBackend::int_zeros(shape, &x.device, dtype.into()),
    }
}

/// The strides that make the result out of `x` as it lies, if there are any.
fn as_view(kernel: &Kernel, x: &CubeTensor) -> Option<layout::Strides> {
    let source = match &kernel.task {
        Task::Reshape => whole(x),
        Task::Pull(moved) if moved.only_regroups() => Source::new(0, &strides(x), moved),
        Task::AddInto(maps) if maps.iter().any(|map| map.output == 0) => whole(x),
        Task::Pull(_)
        | Task::Push(..)
        | Task::Spread(..)
        | Task::Scan { .. }
        | Task::Affine(_)
        | Task::AddSlice(_)
        | Task::AddInto(_)
        | Task::Pad(_)
        | Task::PadAdjoint(_) => return None,
    };
    source.as_result(kernel, || whole(x))
}

/// The order of an input with these strides and the kernel for it, if the result may keep it.
fn in_memory_order(kernel: &Kernel, strides: &[isize]) -> Option<(Order, Kernel)> {
    let order = Order::new(kernel, strides)?;
    let permuted = order.permuted(kernel);
    let dense = layout::strides::contiguous(&permuted.output);
    let result: layout::Strides = order.back().iter().map(|&place| dense[place]).collect();
    safe_strides(&kernel.output, &result).map(|_| (order, permuted))
}

/// The result is contiguous, or with `in_place` may be `x`.
fn launch(kernel: &Kernel, x: CubeTensor, extra: Extra<CubeTensor>, in_place: bool) -> CubeTensor {
    let shape = &kernel.output;
    match &kernel.task {
        Task::Reshape => shuffle::run(&x, whole(&x), shape),
        Task::Pull(moved) => match Source::new(0, &strides(&x), moved) {
            source if source.is_direct() => shuffle::run(&x, source, shape),
            source => {
                let table =
                    RunTable::for_gather(kernel, &x, extra.run_ends().map(gather::contiguous));
                gather::run(&x, source, table.as_ref(), shape)
            }
        },
        Task::Push(moved, reducer) if moved.only_regroups() => {
            sum::reduce::run(&x, *reducer, &invert(&moved.sub_axes), shape)
        }
        Task::Push(Move { maps, .. }, _) => {
            let table = RunTable::ends(kernel, &x, extra.run_ends().map(gather::contiguous));
            let flat = [AxisMap::flatten(maps)];
            let maps = if maps.len() == x.meta.shape().len() { &maps[..] } else { &flat };
            sum::gather_sum::run(&x, maps, table.as_ref(), shape, x.dtype)
        }
        Task::Spread(moved, reducer) => {
            sum::reduce::adjoint(&x, extra.saved(), *reducer, &invert(&moved.sub_axes), shape)
        }
        Task::Scan { limit, .. } => gather::scan::run(&x, shape, *limit),
        Task::Affine(affine) => affine::run(x, affine, shape, in_place),
        Task::AddSlice(maps) => sum::add::slice_of_addend(x, &extra.addend(), maps, in_place),
        Task::AddInto(maps) => sum::add::into_slice(x, &extra.addend(), maps, in_place),
        Task::Pad(pad) => border::run(&x, pad, shape),
        Task::PadAdjoint(pad) => border::adjoint(x, extra.saved(), pad, shape),
    }
}

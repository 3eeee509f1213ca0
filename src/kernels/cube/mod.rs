//! The kernels in CubeCL, each beside its launcher.
//!
//! Outputs are dense, and consecutive units write consecutive vectors of them. Only the reads
//! are scattered. Shapes and strides are run-time arguments; a shader's variants depend only
//! on the number and kind of the merged axes, and on alignment.
//!
//! Lavapipe ends a unit's loops without a word once they have made 65,535 turns in all. So each
//! kernel that loops says what bounds it.

mod add;
mod affine;
mod border;
mod parts;
mod pull;
mod push;
mod resize;
mod scan;
mod support;

use burn::{
    backend::ops::{BoolTensorOps, FloatTensorOps, IntTensorOps},
    tensor::DType,
};
use burn_cubecl::{CubeBackend, kernel::untile, ops::permute, tensor::CubeTensor};

use self::support::{
    axis::RunTable,
    launch::{MAX_NARROW_INDEX, is_writable, strides, whole},
    overlap::is_solvable,
    reads::Reads,
    safe_layout::{safe_strides, with_layout, with_unit_strides},
    table::{Content, Table},
};
pub(crate) use self::{
    affine::image_buffer,
    parts::{join, split},
    support::limits::limits,
};
use crate::{
    error::{Call, OrPanic},
    kernels::trace,
    layout::{self, Order, Source},
    task::{Extra, Kernel, Move, Task},
};

/// Whether there is no kernel here for this one, so that the host must run it. `max_bytes` is the
/// size of the device's largest buffer.
pub(crate) fn needs_host(kernel: &Kernel, dtype: DType, max_bytes: u64) -> bool {
    if kernel.is_all_zeros() {
        return false;
    }
    match &kernel.task {
        Task::Pad(pad) => border::needs_host(pad),
        Task::PadAdjoint(pad) => {
            border::needs_host(pad) || border::scratch_bytes(&kernel.input, dtype) > max_bytes
        }
        Task::Pull(moved) | Task::Push(moved, _) | Task::Spread(moved, _) => {
            has_vast_windows(moved)
        }
        Task::Resize(samplings) => resize::needs_host(kernel, samplings, dtype, max_bytes),
        Task::Reshape
        | Task::Scan { .. }
        | Task::Constant { .. }
        | Task::Affine(_)
        | Task::AddSlice(_)
        | Task::AddInto(_) => false,
    }
}

/// Whether a move has windows on an axis, or with steps, too large for a shader's arithmetic.
fn has_vast_windows(moved: &Move) -> bool {
    let is_vast = |axis: usize| {
        let map = &moved.maps[axis];
        let is_plain = || moved.is_whole(axis) || moved.is_regrouped(axis);
        !is_plain() && (map.output > MAX_NARROW_INDEX || !is_solvable(&moved.counters(axis)))
    };
    (0..moved.maps.len()).any(is_vast)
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
                Extra::None | Extra::RunEnds(_) | Extra::Saved(_) | Extra::SavedAndRunEnds(..) => {
                    extra
                }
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
        | Task::Constant { .. }
        | Task::Affine(_)
        | Task::AddSlice(_)
        | Task::AddInto(_)
        | Task::Pad(_)
        | Task::PadAdjoint(_)
        | Task::Resize(_) => return None,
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
        Task::Reshape => pull::run(&x, whole(&x).into(), None, shape),
        Task::Pull(moved) => {
            let table = RunTable::for_pull(kernel, &x, extra.run_ends().map(pull::contiguous));
            pull::run(&x, Reads::new(&strides(&x), moved), table.as_ref(), shape)
        }
        Task::Push(moved, reducer) => {
            let table = RunTable::ends(kernel, &x, extra.run_ends().map(pull::contiguous));
            push::run(&x, moved, *reducer, table.as_ref(), shape)
        }
        Task::Spread(moved, reducer) => {
            let table = RunTable::ends(kernel, &x, extra.clone().run_ends().map(pull::contiguous));
            push::spread(&x, extra.saved(), moved, *reducer, table.as_ref(), shape)
        }
        Task::Scan { limit, .. } => scan::run(&x, shape, *limit),
        Task::Constant { values, dtype } => {
            let content = Content::Integers(values.clone());
            let table = Table { dtype: *dtype, shape: shape.clone(), content }.beside(&x);
            // The table is shared with the cache, so no op will write over it.
            CubeTensor::new_contiguous(x.client, x.device, shape.clone(), table, *dtype)
        }
        Task::Affine(affine) => affine::run(x, affine, shape, in_place),
        Task::AddSlice(maps) => add::slice_of_addend(x, &extra.addend(), maps, in_place),
        Task::AddInto(maps) => add::into_slice(x, &extra.addend(), maps, in_place),
        Task::Resize(samplings) => {
            resize::run(Call::new(kernel.op, &kernel.input), x, samplings).or_panic()
        }
        Task::Pad(pad) => border::run(&x, pad, shape),
        Task::PadAdjoint(pad) => border::adjoint(x, extra.saved(), pad, shape),
    }
}

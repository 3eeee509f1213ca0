//! The kernels in CubeCL, each beside its launcher.
//!
//! Outputs are dense, and consecutive units write consecutive vectors of them. Any scatter
//! is on the read side. Shapes and strides are run-time arguments; a shader's variants depend only
//! on the number and kind of the merged axes, and on alignment.

mod affine;
mod border;
mod gather;
mod shuffle;
mod sum;
mod support;

use burn::backend::ops::{BoolTensorOps, FloatTensorOps, IntTensorOps};
use burn_cubecl::{CubeBackend, CubeDevice, kernel::untile, tensor::CubeTensor};
use cubecl::ir::AddressType;

use self::support::launch::{MAX_NARROW_INDEX, strides, whole};
use crate::{
    layout::{Order, Source},
    task::{Extra, Kernel, Task},
};

/// The bytes of the device's largest buffer and the elements that it can address, if it can run
/// these kernels.
pub(crate) fn limits(device: &CubeDevice) -> Option<(u64, usize)> {
    let client = device.client();
    let properties = client.properties();
    let wide = properties.supports_address(AddressType::U64);
    Some((properties.memory.max_page_size, if wide { usize::MAX } else { MAX_NARROW_INDEX }))
}

/// Whether there is no kernel here for this one, so that the host must run it.
pub(crate) fn needs_host(kernel: &Kernel) -> bool {
    matches!(&kernel.task, Task::Pad(pad) | Task::PadAdjoint(pad) if border::needs_host(pad))
        && !kernel.is_all_zeros()
}

/// The order to run the kernel's axes in, if not their own.
pub(crate) fn order(kernel: &Kernel, x: &CubeTensor) -> Option<Order> {
    (!x.meta.is_tiled()).then(|| Order::new(kernel, &strides(x)))?
}

pub(crate) fn run(kernel: &Kernel, x: CubeTensor, extra: Extra<CubeTensor>) -> CubeTensor {
    let shape = &kernel.output;
    if kernel.is_all_zeros() {
        return match kernel.dtype(x.dtype) {
            dtype if dtype.is_bool() => {
                CubeBackend::bool_zeros(shape.clone(), &x.device, dtype.into())
            }
            dtype if dtype.is_float() => {
                CubeBackend::float_zeros(shape.clone(), &x.device, dtype.into())
            }
            dtype => CubeBackend::int_zeros(shape.clone(), &x.device, dtype.into()),
        };
    }
    let (x, extra) = (untile(x), extra.map(untile));
    assert_eq!(x.meta.shape(), &kernel.input, "{}: planned for another shape", kernel.op);
    let run_ends = |extra: Extra<CubeTensor>| {
        let known = kernel.run_ends.as_ref().map(|ends| gather::table(ends, &x.device));
        known.or(extra.run_ends())
    };
    match &kernel.task {
        Task::Reshape => shuffle::run(&x, whole(&x), shape),
        Task::Shuffle(sub_axes) => {
            shuffle::run(&x, Source::shuffle(0, &strides(&x), sub_axes), shape)
        }
        Task::Reduce(reducer, sub_axes) => sum::reduce::run(&x, *reducer, sub_axes, shape),
        Task::ReduceAdjoint(reducer, sub_axes) => {
            sum::reduce::adjoint(&x, extra.saved(), *reducer, sub_axes, shape)
        }
        Task::Gather(maps) => {
            gather::run(&x, Source::gather(0, &strides(&x), maps), run_ends(extra).as_ref(), shape)
        }
        Task::GatherSum(maps) => sum::gather_sum::run(&x, maps, run_ends(extra).as_ref(), shape),
        Task::Scan { limit, .. } => gather::scan::run(&x, shape[0], *limit),
        Task::Affine(affine) => {
            let in_place = kernel.works_in_place(x.dtype);
            affine::run(x, affine, shape, in_place)
        }
        Task::AddSlice(maps) => sum::add::slice_of_addend(x, &extra.addend(), maps),
        Task::AddInto(maps) => sum::add::into_slice(x, &extra.addend(), maps),
        Task::Pad(pad) => border::run(&x, pad, shape),
        Task::PadAdjoint(pad) => border::adjoint(x, extra.saved(), pad, shape),
    }
}

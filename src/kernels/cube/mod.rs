//! The kernels in CubeCL, each beside its launcher.
//!
//! Outputs are dense, and consecutive units write consecutive vectors of them. Any scatter
//! is on the read side. Shapes and strides are run-time arguments; a shader's variants depend only
//! on the number and kind of the merged axes, and on alignment.

mod add;
mod affine;
mod border;
mod border_adjoint;
mod divide;
mod formula;
mod gather;
mod gather_sum;
mod launch;
mod locator;
mod planes;
mod quantize;
mod readers;
mod scan;
mod split;
mod team;
mod tile;
mod walk;

use burn_cubecl::{CubeBackend, CubeDevice, kernel::untile, tensor::CubeTensor};
use cubecl::ir::AddressType;

use self::launch::strides;
use super::{Kernel, Site, Target, Task, impl_primitives, order::Order, source::Source};

impl_primitives!(CubeBackend, run, order);

impl Target for CubeDevice {
    fn site(&self) -> Site {
        let client = self.client();
        let properties = client.properties();
        Site::Gpu {
            max_bytes: properties.memory.max_page_size,
            max_elements: match properties.supports_address(AddressType::U64) {
                true => usize::MAX,
                false => launch::MAX_NARROW_INDEX,
            },
        }
    }
}

fn order(kernel: &Kernel, x: &CubeTensor) -> Option<Order> {
    (!x.meta.is_tiled()).then(|| Order::new(kernel, &strides(x)))?
}

fn run(kernel: &Kernel, x: CubeTensor, second: Option<CubeTensor>) -> CubeTensor {
    let (x, second) = (untile(x), second.map(untile));
    assert_eq!(x.meta.shape(), &kernel.input, "{}: planned for another shape", kernel.op);
    let shape = &kernel.output;
    match (&kernel.task, second) {
        (Task::Shuffle(digits), None) => {
            gather::run(&x, Source::shuffle(0, &strides(&x), digits), None, shape)
        }
        (Task::Gather(maps), ends) => {
            gather::run(&x, Source::gather(0, &strides(&x), maps), ends.as_ref(), shape)
        }
        (Task::GatherSum(maps), ends) => gather_sum::run(&x, maps, ends.as_ref(), shape),
        (Task::Scan { limit, .. }, None) => scan::run(&x, shape[0], *limit),
        (Task::Affine(affine), None) => affine::run(x, affine, shape),
        (Task::AddSlice(maps), Some(b)) => add::slice_of_second(x, &b, maps),
        (Task::AddInto(maps), Some(b)) => add::into_slice(x, &b, maps),
        (Task::Border(fill), None) => border::run(gather::owned(x), fill),
        (Task::BorderAdjoint(fill), forward) => {
            border_adjoint::run(gather::owned(x), forward, fill)
        }
        (task, _) => unreachable!("{task:?} is not launched"),
    }
}

//! [`Primitives`] for the backends that have kernels of ours.
#![allow(deprecated, reason = "Burn has deprecated NdArray")]

use burn::backend::TensorMetadata;

use super::{items::Items, primitives::Primitives};
use crate::{
    error::OrPanic,
    kernels,
    operand::Operand,
    task::{Extra, Kernel, Parts},
};

/// Runs a kernel on a CPU, where every result is contiguous.
///
/// An input whose last axis is not the fastest in memory would be slow to read. So it is transposed
/// in a pass apart, or the kernel runs in its order and the result is, whichever is the smaller.
#[cfg(any(feature = "flex", feature = "ndarray"))]
#[inline]
fn cpu<B, T>(kernel: &Kernel, x: Operand<B>, extra: Extra<Operand<B>>) -> Operand<B>
where
    B: burn::backend::Backend<
            FloatTensorPrimitive = T,
            IntTensorPrimitive = T,
            BoolTensorPrimitive = T,
        >,
    T: TensorMetadata + kernels::cpu::HostTensor,
{
    let run = |kernel: &Kernel, x: Operand<B>, extra: Extra<Operand<B>>| {
        Operand::from_any(kernels::cpu::run(kernel, x.into_any(), extra.map(Operand::into_any)))
    };
    let order = kernels::cpu::order(kernel, x.as_any());
    let Some(order) = order.filter(|_| !kernel.is_all_zeros()) else {
        return run(kernel, x, extra);
    };
    let dense = |x: Operand<B>| {
        run(
            &Kernel::new(kernel.op, x.shape(), x.shape(), crate::task::Task::Reshape),
            x,
            Extra::None,
        )
    };
    let extra = match extra {
        Extra::Addend(addend) => Extra::Addend(addend.permute(&order.0)),
        _ if kernel.input.num_elements() <= kernel.output.num_elements() => {
            return run(kernel, dense(x), extra);
        }
        Extra::None | Extra::RunEnds(_) | Extra::Saved(_) | Extra::SavedAndRunEnds(..) => extra,
    };
    dense(run(&order.permuted(kernel), x.permute(&order.0), extra).permute(&order.back()))
}

#[cfg(feature = "cube")]
fn cube(
    kernel: &Kernel,
    x: Operand<burn_cubecl::CubeBackend>,
    extra: Extra<Operand<burn_cubecl::CubeBackend>>,
) -> Operand<burn_cubecl::CubeBackend> {
    Operand::from_any(kernels::cube::run(kernel, x.into_any(), extra.map(Operand::into_any)))
}

/// Implements [`Primitives`] for a backend that has one tensor type for all kinds. `$folder` names
/// its function above, and its folder in `kernels`, which has a `join` and a `split`.
macro_rules! native {
    ($backend:ty, $folder:ident) => {
        impl Primitives for $backend {
            fn launch(x: Operand<Self>, kernel: &Kernel) -> Operand<Self> {
                $folder(kernel, x, Extra::None)
            }

            fn launch_with(x: Operand<Self>, extra: Items<Self>, kernel: &Kernel) -> Operand<Self> {
                $folder(kernel, x, kernel.extra().filled_with(extra.given()))
            }

            fn launch_join(items: Items<Self>, parts: &Parts) -> Operand<Self> {
                if parts.whole.contains(&0) {
                    let (dtype, device) = (items.first().dtype(), items.first().device());
                    return Operand::zeros(parts.whole.clone(), dtype, &device);
                }
                let items: Vec<_> = items.0.into_iter().map(|x| x.map(Operand::into_any)).collect();
                Operand::from_any(kernels::$folder::join(parts, &items).or_panic())
            }

            fn launch_split(x: Operand<Self>, parts: &Parts, wanted: &[bool]) -> Items<Self> {
                let items = kernels::$folder::split(parts, x.into_any(), wanted).or_panic();
                Items(items.into_iter().map(|x| x.map(Operand::from_any)).collect())
            }
        }
    };
}

#[cfg(feature = "flex")]
native!(burn_flex::Flex, cpu);
#[cfg(feature = "ndarray")]
native!(burn_ndarray::NdArray, cpu);
#[cfg(feature = "cube")]
native!(burn_cubecl::CubeBackend, cube);

#[cfg(all(test, feature = "flex"))]
mod tests {
    use burn::tensor::TensorData;
    use burn_flex::{Flex, FlexTensor};

    use super::*;
    use crate::task::AxisMap;

    /// The strides of a `[2, 3, 4]` tensor that lies in memory as `stored`, once it is repeated.
    fn repeated_strides(stored: [usize; 3], axes: [usize; 3]) -> Vec<isize> {
        let x = FlexTensor::from_data(TensorData::full(stored, 1f32)).permute(&axes);
        let kernel = Kernel::along("test", [2, 3, 4].into(), 1, AxisMap::repeat(3, 2));
        Flex::launch(Operand::Float(x), &kernel).float().layout().strides().to_vec()
    }

    #[test]
    fn every_memory_order_gives_a_contiguous_result() {
        assert_eq!(repeated_strides([3, 4, 2], [2, 0, 1]), [24, 4, 1]);
        assert_eq!(repeated_strides([3, 2, 4], [1, 0, 2]), [24, 4, 1]);
    }
}

//! [`Primitives`] for the backends that have kernels of ours.
#![allow(deprecated, reason = "Burn has deprecated NdArray")]

use burn::backend::{Backend, TensorMetadata};

use super::{items::Items, primitives::Primitives};
use crate::{
    error::OrPanic,
    kernels,
    layout::Order,
    operand::Operand,
    task::{Extra, Kernel, Stack},
};

/// Has `run` run the kernel, with its axes in `order` if there is one.
#[inline]
fn launch<B, T>(
    kernel: &Kernel,
    x: Operand<B>,
    extra: Extra<Operand<B>>,
    order: impl FnOnce(&Kernel, &T) -> Option<Order>,
    run: impl FnOnce(&Kernel, T, Extra<T>) -> T,
) -> Operand<B>
where
    B: Backend<FloatTensorPrimitive = T, IntTensorPrimitive = T, BoolTensorPrimitive = T>,
    T: TensorMetadata,
{
    let run = |kernel: &Kernel, x: Operand<B>, extra: Extra<Operand<B>>| {
        Operand::from_any(run(kernel, x.into_any(), extra.map(Operand::into_any)))
    };
    let Some(order) = order(kernel, x.as_any()).filter(|_| !kernel.is_all_zeros()) else {
        return run(kernel, x, extra);
    };
    let extra = match extra {
        Extra::Addend(addend) => Extra::Addend(addend.permute(&order.0)),
        Extra::None | Extra::RunEnds(_) | Extra::Saved(_) | Extra::SavedAndRunEnds(..) => extra,
    };
    run(&order.permuted(kernel), x.permute(&order.0), extra).permute(&order.back())
}

/// Implements [`Primitives`] for a backend that has one tensor type for all kinds, from the `order`,
/// the `run` and the `stack` of its folder in `kernels`.
macro_rules! native {
    ($backend:ty, $folder:ident, $order:expr) => {
        impl Primitives for $backend {
            fn launch(x: Operand<Self>, kernel: &Kernel) -> Operand<Self> {
                launch(kernel, x, Extra::None, $order, kernels::$folder::run)
            }

            fn launch_with(
                x: Operand<Self>,
                Items(extra): Items<Self>,
                kernel: &Kernel,
            ) -> Operand<Self> {
                let extra = kernel.extra().filled_with(extra);
                launch(kernel, x, extra, $order, kernels::$folder::run)
            }

            fn launch_stack(Items(items): Items<Self>, stack: &Stack) -> Operand<Self> {
                if stack.output.contains(&0) {
                    let (dtype, device) = (items[0].dtype(), items[0].device());
                    return Operand::zeros(stack.output.clone(), dtype, &device);
                }
                let items: Vec<_> = items.into_iter().map(Operand::into_any).collect();
                Operand::from_any(kernels::$folder::stack(stack, &items).or_panic())
            }
        }
    };
}

#[cfg(feature = "flex")]
native!(burn_flex::Flex, cpu, kernels::cpu::order);
// Some of NdArray's own ops, such as `scatter_nd`, take only contiguous tensors.
#[cfg(feature = "ndarray")]
native!(burn_ndarray::NdArray, cpu, |_, _| None);
// The GPU orders a kernel's axes itself, since not every order is safe to hand to Burn there.
#[cfg(feature = "cube")]
native!(burn_cubecl::CubeBackend, cube, |_, _| None);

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
    fn channels_stay_last_in_memory() {
        assert_eq!(repeated_strides([3, 4, 2], [2, 0, 1]), [1, 8, 2]);
    }

    #[test]
    fn whole_rows_give_a_contiguous_result() {
        assert_eq!(repeated_strides([3, 2, 4], [1, 0, 2]), [24, 4, 1]);
    }
}

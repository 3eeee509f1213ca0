//! How bytes move. Nothing here knows `Tensor` or autodiff.
//!
//! A [`Kernel`] describes one pass over memory, free of any backend. A backend supplies
//! [`Primitives`] to run it.
#![allow(deprecated, reason = "the dispatch names NdArray, which Burn has deprecated")]
#![cfg_attr(
    not(any(feature = "flex", feature = "ndarray", feature = "cube")),
    allow(unused_variables, reason = "the dispatch has no backend to go to")
)]

mod affine;
mod axis_map;
mod border;
pub(crate) mod cpu;
#[cfg(feature = "cube")]
mod cube;
pub(crate) mod digit;
#[cfg(feature = "cube")]
mod fusion;
pub(crate) mod host;
mod kernel;
mod operand;
#[cfg(any(feature = "flex", feature = "ndarray", feature = "cube"))]
mod order;
mod site;
mod source;
pub(crate) mod stock;
mod strided;

use burn::backend::{Backend, backend_extension};

pub(crate) use affine::{Affine, Coefficients, Direction, Layout, Packed};
pub(crate) use axis_map::{AxisMap, Edge, Padding, Rule};
pub(crate) use border::{BorderFill, Formula, Number, Statistic};
pub(crate) use kernel::{Kernel, Task};
pub(crate) use operand::Operand;
pub(crate) use site::{Site, Target};

/// What a backend supplies. Call it through `ops::route`, which does the checks.
///
/// The trait is `pub` in a private module, which seals the public traits that extend it.
#[backend_extension(
    Flex: cfg(feature = "flex"),
    NdArray: cfg(feature = "ndarray"),
    Cube: cfg(feature = "cube"),
    Autodiff,
)]
pub trait Primitives: Backend<Device: Target> {
    #[doc(hidden)]
    fn launch(#[extension_type] x: Operand<Self>, kernel: &Kernel) -> Operand<Self>;

    #[doc(hidden)]
    fn launch_with(
        #[extension_type] x: Operand<Self>,
        #[extension_type] second: Operand<Self>,
        kernel: &Kernel,
    ) -> Operand<Self>;
}

/// Implements [`Primitives`] for a backend that has one tensor type for all kinds, given
/// `fn(&Kernel, Tensor, Option<Tensor>) -> Tensor` and `fn(&Kernel, &Tensor) -> Option<Order>`.
#[cfg(any(feature = "flex", feature = "ndarray", feature = "cube"))]
macro_rules! impl_primitives {
    ($backend:ty, $launch:path, $order:path) => {
        const _: () = {
            use burn::backend::TensorMetadata;
            use $crate::kernels::{Kernel, Operand, Primitives};

            type Any = Operand<$backend>;

            #[inline]
            fn in_memory_order(kernel: &Kernel, x: Any, second: Option<Any>) -> Any {
                if kernel.is_all_zeros() {
                    return Any::zeros(kernel.output.clone(), kernel.dtype(x.dtype()), &x.device());
                }
                let launch = |kernel: &Kernel, x: Any, second: Option<Any>| {
                    Any::from_any($launch(kernel, x.into_any(), second.map(Any::into_any)))
                };
                match $order(kernel, x.as_any()) {
                    None => launch(kernel, x, second),
                    Some(order) => order.run(kernel, x, second, launch),
                }
            }

            impl Primitives for $backend {
                fn launch(x: Any, kernel: &Kernel) -> Any {
                    in_memory_order(kernel, x, None)
                }

                fn launch_with(x: Any, second: Any, kernel: &Kernel) -> Any {
                    in_memory_order(kernel, x, Some(second))
                }
            }
        };
    };
}
#[cfg(any(feature = "flex", feature = "ndarray", feature = "cube"))]
use impl_primitives;

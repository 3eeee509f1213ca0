//! The one trait that a backend implements.
#![allow(deprecated, reason = "the dispatch names NdArray, which Burn has deprecated")]
#![cfg_attr(
    not(any(feature = "flex", feature = "ndarray", feature = "cube")),
    allow(unused_variables, reason = "the dispatch has no backend to go to")
)]

use burn::backend::{Backend, backend_extension};

use super::{device::KnownDevice, items::Items};
use crate::{
    operand::Operand,
    task::{Kernel, Parts},
};

/// What a backend supplies. Call it through `route`, which does the checks.
///
/// The trait is `pub` in a private module, which seals the public traits that extend it.
#[backend_extension(
    Flex: cfg(feature = "flex"),
    NdArray: cfg(feature = "ndarray"),
    Cube: cfg(feature = "cube"),
    Autodiff,
)]
pub trait Primitives: Backend<Device: KnownDevice> {
    #[doc(hidden)]
    fn launch(#[extension_type] x: Operand<Self>, kernel: &Kernel) -> Operand<Self>;

    /// `extra` has the tensors that `Kernel::extra` describes.
    #[doc(hidden)]
    fn launch_with(
        #[extension_type] x: Operand<Self>,
        #[extension_type] extra: Items<Self>,
        kernel: &Kernel,
    ) -> Operand<Self>;

    /// A part that is missing gives zeros.
    #[doc(hidden)]
    fn launch_join(#[extension_type] items: Items<Self>, parts: &Parts) -> Operand<Self>;

    /// Gives the parts that are `wanted`.
    #[doc(hidden)]
    fn launch_split(
        #[extension_type] x: Operand<Self>,
        parts: &Parts,
        wanted: &[bool],
    ) -> Items<Self>;
}

//! Kernels under Burn's fusion.
//!
//! This is built whenever a GPU feature is on. Burn's default features make the GPU backend a
//! `Fusion` without any feature that this crate could see.

mod chain;
mod constants;
mod queue;

use burn_fusion::{Fusion, FusionBackend};

use super::{items::Items, primitives::Primitives};
use crate::{
    kernels::stock::Operand,
    task::{Extra, Kernel, Stack},
};

impl<B: FusionBackend + Primitives> Primitives for Fusion<B> {
    fn launch(x: Operand<Self>, kernel: &Kernel) -> Operand<Self> {
        chain::run(kernel, x, Extra::None)
    }

    fn launch_with(x: Operand<Self>, extra: Operand<Self>, kernel: &Kernel) -> Operand<Self> {
        chain::run(kernel, x, kernel.extra().map(|_| extra))
    }

    fn launch_stack(Items(items): Items<Self>, stack: &Stack) -> Operand<Self> {
        queue::stack(stack.clone(), items)
    }
}

//! Kernels under Burn's fusion.
//!
//! This is built whenever a GPU feature is on. Burn's default features make the GPU backend a
//! `Fusion` without any feature that this crate could see.
//!
//! Every kernel is queued as a custom op, which ends the block of ops that Burn is fusing. Stock ops
//! in its place could join that block, but Burn's fused kernels misread some views.

mod queue;

use burn_fusion::{Fusion, FusionBackend};

use super::{items::Items, primitives::Primitives};
use crate::{
    operand::Operand,
    task::{Kernel, Parts},
};

impl<B: FusionBackend + Primitives> Primitives for Fusion<B> {
    fn launch(x: Operand<Self>, kernel: &Kernel) -> Operand<Self> {
        queue::kernel(kernel.clone(), x, Vec::new())
    }

    fn launch_with(x: Operand<Self>, extra: Items<Self>, kernel: &Kernel) -> Operand<Self> {
        queue::kernel(kernel.clone(), x, extra.given().collect())
    }

    fn launch_join(items: Items<Self>, parts: &Parts) -> Operand<Self> {
        queue::join(parts.clone(), items)
    }

    fn launch_split(x: Operand<Self>, parts: &Parts, wanted: &[bool]) -> Items<Self> {
        queue::split(parts.clone(), x, wanted.to_vec())
    }
}

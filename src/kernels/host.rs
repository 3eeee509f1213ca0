//! Runs a kernel on the host, for a device that cannot run it.

use burn::backend::{Backend, TensorMetadata};

use super::{Kernel, Operand, cpu};
use crate::error::OrPanic;

#[track_caller]
pub(crate) fn run<B: Backend>(
    kernel: &Kernel,
    x: Operand<B>,
    second: Option<Operand<B>>,
) -> Operand<B> {
    let device = x.device();
    let x = x.read(kernel.op).or_panic();
    let second = second.map(|second| second.read(kernel.op)).transpose().or_panic();
    Operand::from_data(cpu::launch(kernel, x, second), &device)
}

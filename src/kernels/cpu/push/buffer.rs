//! Room on the stack for sums that are not yet the result.

use std::mem::MaybeUninit;

use bytemuck::Pod;

use crate::kernels::cpu::memory::{
    buffer::{Writer, stage_in},
    vector::vectorized,
};

/// The bytes of a buffer. A thread has up to three at a time, which the L2 cache holds.
pub(super) const BUFFER: usize = 128 << 10;

#[repr(align(64))]
pub(super) struct Buffer([MaybeUninit<u8>; BUFFER]);

impl Buffer {
    #[inline(always)]
    pub fn new() -> Self {
        Self([MaybeUninit::uninit(); BUFFER])
    }

    /// What `write` appends to an empty buffer.
    pub fn stage<T: Pod>(&mut self, write: impl FnOnce(&mut Writer)) -> &mut [T] {
        bytemuck::cast_slice_mut(stage_in(&mut self.0, write))
    }

    pub fn zeros<T: Pod>(&mut self, len: usize) -> &mut [T] {
        self.stage(|out| vectorized!(_ => out.fill(0, len * size_of::<T>())))
    }
}

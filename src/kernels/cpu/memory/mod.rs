//! What the kernels read and write through. With the adapters, it holds all of the CPU's `unsafe`.

pub(super) mod buffer;
pub(super) mod dtype;
pub(super) mod floats;
pub(super) mod overread;
mod pages;
#[cfg(feature = "rayon")]
mod pool;
pub(super) mod prefetch;
pub(super) mod program;
pub(super) mod threads;
pub(super) mod transpose;
pub(super) mod vector;
pub(super) mod view;

//! What the kernels read and write through.
//!
//! Most of the CPU's `unsafe` is here. `buffer` hands out memory that is yet to be written. `offsets` and
//! `grid` check several accesses at once, and `overread` loads past a slice's end. `pool` lends a closure
//! to other threads. `pages` and `prefetch` only give hints.

pub(super) mod buffer;
pub(super) mod dtype;
pub(super) mod floats;
pub(super) mod grid;
pub(super) mod offsets;
pub(super) mod overread;
mod pages;
#[cfg(feature = "rayon")]
mod pool;
pub(super) mod prefetch;
pub(super) mod threads;
pub(super) mod vector;
pub(super) mod view;

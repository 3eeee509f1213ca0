//! Asks the processor for memory before a loop gets to it.

/// How many bytes ahead a sequential read asks for its input. A processor foresees a few long
/// reads, but short rows and many planes defeat it.
pub(crate) const AHEAD: isize = 2048;
/// How many bytes ahead a sequential write asks for its output.
pub(crate) const STORES_AHEAD: isize = 1024;
/// From this many bytes on, an input is taken not to be in a cache, and is asked for ahead.
pub(crate) const UNCACHED_FROM: usize = 4 << 20;
/// A read that skips gets no help from the processor, so it asks ahead once the L2 cache is too small.
pub(crate) const SKIPPING_FROM: usize = 1 << 20;

/// Any address will do: it is only a hint. Rust has no stable form of it for other processors.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(crate) fn prefetch(base: *const u8, offset: isize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, and it neither reads a value nor faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(base.wrapping_offset(offset).cast());
    }
}

/// Goes with a sequential store `at` some bytes from `to`. Stores leave the core in order, so each
/// that misses the L1 cache holds up the rest. This pays even where the L2 cache has the output.
#[inline(always)]
pub(crate) fn prefetch_output(to: *mut u8, at: usize) {
    prefetch(to.wrapping_add(at), STORES_AHEAD);
}

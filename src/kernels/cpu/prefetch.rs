//! Asks for input before it is needed.
//!
//! A processor foresees a few long sequential reads. Short rows and many planes defeat it, and
//! each load would then wait for its cache line.

/// The bytes of a cache line.
pub(super) const LINE: usize = 64;
/// How many bytes ahead a sequential read asks.
pub(super) const AHEAD: isize = 2048;

/// Any address will do: it is only a hint. Rust has no stable form of it for other processors.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(super) fn prefetch(base: *const u8, offset: isize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, and it neither reads a value nor faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(base.wrapping_offset(offset).cast());
    }
}

/// Copies one of many rows. Only for long ones is `memcpy` worth its call.
///
/// # Safety
///
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline(always)]
pub(super) unsafe fn copy_row(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise. Each line lies within `len`; the last overlaps the one before.
    unsafe {
        if !(LINE..=AHEAD as usize).contains(&len) {
            return to.copy_from_nonoverlapping(from, len);
        }
        let line = |at: usize| {
            prefetch(from, at as isize + AHEAD);
            to.add(at).cast::<[u8; LINE]>().write(from.add(at).cast::<[u8; LINE]>().read());
        };
        let mut at = 0;
        while at + LINE < len {
            line(at);
            at += LINE;
        }
        line(len - LINE);
    }
}

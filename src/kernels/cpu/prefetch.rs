//! Asks for input before it is needed.
//!
//! A processor foresees a few long sequential reads. Short rows and many planes defeat it, and
//! each load would then wait for its cache line.

use fearless_simd::{Level, dispatch};

/// The bytes of a cache line.
pub(super) const LINE: usize = 64;
/// How many bytes ahead a sequential read asks.
pub(super) const AHEAD: isize = 2048;
/// Above this many bytes, a row is worth aligning.
const LONG_ROW: usize = 1024;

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

/// Copies one of many rows. `memcpy` costs a short one its call, and is slow on a long one whose
/// source and target are not aligned alike.
///
/// # Safety
///
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline(always)]
pub(super) unsafe fn copy_row(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise. Each piece lies within `len`; the last overlaps the one before.
    unsafe {
        if len > LONG_ROW {
            return copy_long_row(from, to, len);
        }
        if len > LINE {
            let mut at = 0;
            while at + LINE < len {
                copy_piece::<LINE>(from, to, at);
                at += LINE;
            }
            copy_piece::<LINE>(from, to, len - LINE);
        } else if len >= LINE / 2 {
            copy_piece::<{ LINE / 2 }>(from, to, 0);
            copy_piece::<{ LINE / 2 }>(from, to, len - LINE / 2);
        } else {
            to.copy_from_nonoverlapping(from, len);
        }
    }
}

/// # Safety
///
/// As for [`copy_row`], with at least a line.
#[inline(never)]
unsafe fn copy_long_row(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: as in `copy_row`. The pieces between the first and the last are whole target lines.
    dispatch!(Level::new(), _ => unsafe {
        copy_piece::<LINE>(from, to, 0);
        let mut at = LINE - to.addr() % LINE;
        while at + LINE < len {
            copy_piece::<LINE>(from, to, at);
            at += LINE;
        }
        copy_piece::<LINE>(from, to, len - LINE);
    })
}

/// # Safety
///
/// `N` bytes from `at` must be readable at `from`, and writable at `to`.
#[inline(always)]
unsafe fn copy_piece<const N: usize>(from: *const u8, to: *mut u8, at: usize) {
    prefetch(from, at as isize + AHEAD);
    // SAFETY: the caller's promise. Byte arrays need no alignment.
    unsafe { to.add(at).cast::<[u8; N]>().write(from.add(at).cast::<[u8; N]>().read()) };
}

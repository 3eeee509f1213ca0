//! Fresh output memory. The benchmark's copy includes this file, to allocate in the same way.

use std::mem::MaybeUninit;

/// From this size on, a buffer asks for huge pages. Writing a fresh one is otherwise bound by
/// page faults. Smaller ones would hold at most one whole huge page.
#[cfg(target_os = "linux")]
const HUGE_PAGES_FROM: usize = 4 << 20;

/// Below this size no allocation is tried ahead of time. The kernel's own still fails cleanly.
const PROBE_FROM: u128 = 1 << 30;

/// Whether the allocator would grant `bytes`. Reserving touches no memory.
pub(crate) fn can_allocate(bytes: u128) -> bool {
    bytes < PROBE_FROM
        || usize::try_from(bytes).is_ok_and(|bytes| {
            let mut probe = Vec::<u8>::new();
            let granted = probe.try_reserve_exact(bytes).is_ok();
            // An allocation that nothing sees could be optimized into a success.
            std::hint::black_box(&probe);
            granted
        })
}

/// A vector of `len` elements whose bytes `write` fills, or `None` if the allocator refuses.
///
/// # Safety
///
/// `write` must write every byte.
pub(crate) unsafe fn filled<T: bytemuck::Pod>(
    len: usize,
    write: impl FnOnce(&mut [MaybeUninit<u8>]),
) -> Option<Vec<T>> {
    let mut buffer = Vec::<T>::new();
    buffer.try_reserve_exact(len).ok()?;
    // SAFETY: the vector owns room for `len` elements, and `MaybeUninit` asks nothing of them.
    let bytes =
        unsafe { std::slice::from_raw_parts_mut(buffer.as_mut_ptr().cast(), len * size_of::<T>()) };
    #[cfg(target_os = "linux")]
    advise_huge_pages(bytes);
    write(bytes);
    // SAFETY: `write` has written every byte, and any bytes are a valid `T`.
    unsafe { buffer.set_len(len) };
    Some(buffer)
}

#[cfg(target_os = "linux")]
fn advise_huge_pages(bytes: &mut [MaybeUninit<u8>]) {
    if bytes.len() < HUGE_PAGES_FROM {
        return;
    }
    // A multiple of every page size that Linux uses.
    const PAGE: usize = 64 << 10;
    let skipped = bytes.as_ptr().addr().wrapping_neg() % PAGE;
    let pages = &mut bytes[skipped..];
    // SAFETY: the range is page-aligned and ours, and this advice changes no contents. If the
    // kernel declines it, the buffer just keeps small pages.
    unsafe {
        libc::madvise(pages.as_mut_ptr().cast(), pages.len() / PAGE * PAGE, libc::MADV_HUGEPAGE)
    };
}

//! Asks Linux for huge pages while a large output is written for the first time.
//!
//! Fresh memory costs a page fault for every 4 KiB, which takes longer than any of our kernels. A
//! huge page costs one for 2 MiB. But the request is a mark on a range of addresses, and those
//! belong to the allocator, which will reuse them: a few small objects there would then hold 2 MiB
//! each. So the mark is taken off again before the output is returned. The pages stay huge.

use std::mem::MaybeUninit;

/// Calls `write` on `bytes`, which get huge pages if they are many and have no pages yet.
#[inline]
pub(super) fn with_huge_pages(
    bytes: &mut [MaybeUninit<u8>],
    write: impl FnOnce(&mut [MaybeUninit<u8>]),
) {
    #[cfg(target_os = "linux")]
    let _mark = linux::HugePageMark::new(bytes);
    write(bytes);
}

#[cfg(target_os = "linux")]
mod linux {
    use std::{ffi::c_int, mem::MaybeUninit, ops::Range, sync::OnceLock};

    /// The usual size of a huge page, and a multiple of every small page's.
    const HUGE_PAGE: usize = 2 << 20;

    /// Addresses that are marked for huge pages until this is dropped.
    pub struct HugePageMark(Range<usize>);

    impl HugePageMark {
        #[inline]
        pub fn new(bytes: &mut [MaybeUninit<u8>]) -> Option<Self> {
            // A smaller buffer may not hold one whole huge page.
            (bytes.len() >= 2 * HUGE_PAGE).then_some(())?;
            let skipped = bytes.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
            let (pages, _) = bytes[skipped..].as_chunks_mut::<HUGE_PAGE>();
            let start = pages.as_ptr().addr();
            let marked = start..start + size_of_val(pages);
            // Heaps grow upwards, so if the end has been used before, the rest has too.
            let last = pages.last_mut().filter(|last| !is_present(last))?;
            static MUST_ASK: OnceLock<bool> = OnceLock::new();
            MUST_ASK.get_or_init(|| must_ask(last)).then(|| {
                advise(&marked, libc::MADV_HUGEPAGE);
                Self(marked)
            })
        }
    }

    impl Drop for HugePageMark {
        fn drop(&mut self) {
            advise(&self.0, libc::MADV_NOHUGEPAGE);
        }
    }

    /// Whether this process gets huge pages only where we ask. Linux can only turn a mark into its
    /// opposite, which is the same as no mark only in that case.
    ///
    /// Some allocators ask by themselves. Then one write brings in all of a `fresh` huge page.
    fn must_ask(fresh: &mut [MaybeUninit<u8>; HUGE_PAGE]) -> bool {
        let mode = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled");
        std::hint::black_box(fresh[0].write(0));
        mode.is_ok_and(|mode| mode.contains("[madvise]")) && !is_present(fresh)
    }

    /// Whether there is memory behind the middle of this range yet.
    fn is_present(page: &[MaybeUninit<u8>; HUGE_PAGE]) -> bool {
        let (middle, mut state) = (page[HUGE_PAGE / 2..].as_ptr(), 0);
        // SAFETY: the call reads no memory, and for a length of 1 it writes one byte, to `state`.
        unsafe { libc::mincore(middle.cast_mut().cast(), 1, &mut state) };
        state & 1 == 1
    }

    /// If the system declines, the pages just stay as they are.
    fn advise(addresses: &Range<usize>, advice: c_int) {
        let start = std::ptr::without_provenance_mut(addresses.start);
        // SAFETY: neither of the two kinds of advice changes what any address holds.
        unsafe { libc::madvise(start, addresses.len(), advice) };
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    /// Whether the mapping that holds this address is marked for huge pages.
    fn is_marked(address: usize) -> bool {
        let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
        let holds = |line: &str| {
            let (start, end) = line.split(' ').next()?.split_once('-')?;
            let [start, end] = [start, end].map(|text| usize::from_str_radix(text, 16).ok());
            Some((start?..end?).contains(&address))
        };
        let mut lines = maps.lines().skip_while(|line| holds(line) != Some(true));
        lines.find(|line| line.starts_with("VmFlags:")).unwrap().contains(" hg")
    }

    #[test]
    fn the_mark_lasts_only_while_the_output_is_written() {
        let mode = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled");
        let on_mark = mode.is_ok_and(|mode| mode.contains("[madvise]"));
        // glibc maps a block of this size afresh.
        let mut buffer = Vec::<u8>::with_capacity(64 << 20);
        let middle = buffer.as_ptr().addr() + (32 << 20);
        let before = is_marked(middle);
        with_huge_pages(buffer.spare_capacity_mut(), |_| {
            assert_eq!(is_marked(middle), before || on_mark);
        });
        assert_eq!(is_marked(middle), before);
    }
}

//! Several loads or stores behind one bounds check.
//!
//! A vector loop makes the same few accesses again and again, from a place that moves. To check each
//! by itself would take as many instructions as the work. [`Offsets`] knows its lowest and its highest
//! entry, so one comparison shows that all of them lie within a buffer.

use std::marker::PhantomData;

/// A list that gives the same entries each time it is asked, as [`Offsets`] relies on.
pub(crate) trait OffsetList: AsRef<[isize]> {}

impl<const N: usize> OffsetList for [isize; N] {}
impl OffsetList for &[isize] {}

/// Offsets in bytes, each of which lies in `lowest..=lowest + span`.
#[derive(Clone, Copy)]
pub(crate) struct Offsets<L> {
    list: L,
    lowest: isize,
    span: usize,
}

impl<const N: usize> Offsets<[isize; N]> {
    /// 0, `step`, twice that, and so on.
    #[inline(always)]
    pub fn every(step: usize) -> Self {
        let mut list = [0; N];
        for (index, offset) in list.iter_mut().enumerate() {
            *offset = (index * step) as isize;
        }
        Self::new(list)
    }
}

impl<L: OffsetList> Offsets<L> {
    #[inline(always)]
    pub fn new(list: L) -> Self {
        let first = list.as_ref().first().copied().unwrap_or(0);
        let (mut lowest, mut highest) = (first, first);
        for &offset in list.as_ref() {
            (lowest, highest) = (lowest.min(offset), highest.max(offset));
        }
        Self { list, lowest, span: highest.abs_diff(lowest) }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.list.as_ref().len()
    }

    /// A copy of the `N` offsets from `first` on, which a loop can keep in registers. It is checked
    /// as the whole list would be.
    #[inline(always)]
    pub fn array<const N: usize>(&self, first: usize) -> Offsets<[isize; N]> {
        let list = *self.list.as_ref()[first..].first_chunk().expect("the list has that many");
        Offsets { list, lowest: self.lowest, span: self.span }
    }

    /// The one check: whether a buffer of `len` bytes has `bytes` bytes at `at` plus each offset.
    /// Addresses wrap around, here as in the accesses, so no overflow gets past it.
    #[inline(always)]
    fn fit(&self, len: usize, at: isize, bytes: usize) -> bool {
        // A loop works this line out once.
        let starts = len.saturating_sub(self.span).saturating_sub(bytes.saturating_sub(1));
        (at.wrapping_add(self.lowest) as usize) < starts
    }

    /// The loads of `BYTES` bytes from `at` plus each offset, if all lie within `input`.
    #[inline(always)]
    pub fn loads<'a, const BYTES: usize>(
        &'a self,
        input: &'a [u8],
        at: isize,
    ) -> Option<Loads<'a, BYTES>> {
        let (base, offsets) = (input.as_ptr().wrapping_offset(at), self.list.as_ref());
        self.fit(input.len(), at, BYTES).then_some(Loads { base, offsets })
    }

    /// Gives the [`loads`](Self::loads) from each of `count` places that are `step` apart, by its
    /// index. If the first and the last lie within `input`, so do those between them.
    #[inline(always)]
    pub fn evenly_spaced<'a, const BYTES: usize>(
        &'a self,
        input: &'a [u8],
        [at, step]: [isize; 2],
        count: usize,
    ) -> Option<impl Fn(usize) -> Loads<'a, BYTES>> {
        let reach = step.checked_mul(count.checked_sub(1)?.try_into().ok()?)?;
        // The first starts within the input, so the last cannot wrap around to there.
        let Loads { base, offsets } = self.loads::<BYTES>(input, at)?;
        self.fit(input.len(), at.wrapping_add(reach), BYTES).then_some(move |index: usize| {
            assert!(index < count);
            Loads { base: base.wrapping_offset(index as isize * step), offsets }
        })
    }

    /// The stores of `BYTES` bytes to `at` plus each offset, if all lie within `output`.
    #[inline(always)]
    pub fn stores<'a, const BYTES: usize>(
        &'a self,
        output: StoreOnly<'a>,
        at: isize,
    ) -> Option<Stores<'a, BYTES>> {
        let (base, offsets) = (output.start.wrapping_offset(at), self.list.as_ref());
        self.fit(output.len, at, BYTES).then_some(Stores { base, offsets })
    }
}

/// Loads that were found to lie within an input, which is borrowed for `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Loads<'a, const BYTES: usize> {
    base: *const u8,
    offsets: &'a [isize],
}

impl<const BYTES: usize> Loads<'_, BYTES> {
    #[inline(always)]
    pub fn load(self, index: usize) -> [u8; BYTES] {
        // SAFETY: `Offsets::fit` found these bytes within the input. They need no alignment.
        unsafe { self.address(index).cast::<[u8; BYTES]>().read() }
    }

    #[inline(always)]
    pub fn address(self, index: usize) -> *const u8 {
        self.base.wrapping_offset(self.offsets[index])
    }

    /// The `len` loads from `first` on.
    #[inline(always)]
    pub fn part(self, first: usize, len: usize) -> Self {
        Self { base: self.base, offsets: &self.offsets[first..][..len] }
    }
}

/// Stores that were found to lie within an output, which is borrowed for `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Stores<'a, const BYTES: usize> {
    base: *mut u8,
    offsets: &'a [isize],
}

impl<const BYTES: usize> Stores<'_, BYTES> {
    #[inline(always)]
    pub fn store(self, index: usize, bytes: [u8; BYTES]) {
        // SAFETY: `Offsets::fit` found these bytes within a `StoreOnly`, so no other thread has
        // them. They need no alignment.
        unsafe { self.address(index).cast::<[u8; BYTES]>().write(bytes) }
    }

    #[inline(always)]
    pub fn address(self, index: usize) -> *mut u8 {
        self.base.wrapping_offset(self.offsets[index])
    }

    /// The `len` stores from `first` on.
    #[inline(always)]
    pub fn part(self, first: usize, len: usize) -> Self {
        Self { base: self.base, offsets: &self.offsets[first..][..len] }
    }
}

/// Memory that takes stores in any order, and cannot be read. It cannot leave its thread.
#[derive(Clone, Copy)]
pub(crate) struct StoreOnly<'a> {
    start: *mut u8,
    len: usize,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> StoreOnly<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self { start: bytes.as_mut_ptr(), len: bytes.len(), borrow: PhantomData }
    }

    /// Where it begins, for prefetching.
    #[inline(always)]
    pub fn address(self) -> *const u8 {
        self.start
    }

    /// # Safety
    ///
    /// For all of `'a`, `len` bytes from `start` must be writable, nothing may read them, and no
    /// other thread may write one that is stored through this.
    pub(super) unsafe fn shared(start: *mut u8, len: usize) -> Self {
        Self { start, len, borrow: PhantomData }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Small offsets, and those that make a sum overflow.
    fn offset() -> impl Strategy<Value = isize> {
        let near = |middle: isize| (-20isize..40).prop_map(move |by| middle.wrapping_add(by));
        prop_oneof![8 => near(0), 1 => near(isize::MAX)]
    }

    proptest! {
        #[test]
        fn loads_are_granted_only_within_the_input(
            list in prop::collection::vec(offset(), 1..4),
            at in offset(),
            len in 0u8..80,
        ) {
            let (input, offsets) = (Vec::from_iter(0..len), Offsets::new(&list[..]));
            let plain = |start: isize| input.get(start as usize..)?.first_chunk::<4>().copied();
            match offsets.loads::<4>(&input, at) {
                Some(loads) => for (index, offset) in list.iter().enumerate() {
                    let expected = plain(at.wrapping_add(*offset));
                    prop_assert!(expected.is_some());
                    prop_assert_eq!(Some(loads.load(index)), expected);
                },
                None => {
                    let outside = |offset: &isize| at.checked_add(*offset).and_then(plain).is_none();
                    prop_assert!(list.iter().any(outside));
                }
            }
        }
    }

    #[test]
    fn evenly_spaced_loads_are_checked_at_both_ends() {
        let (input, offsets) = ([0, 1, 2, 3, 4, 5, 6], Offsets::new([1]));
        let last = |places, count| {
            Some(offsets.evenly_spaced::<2>(&input, places, count)?(count - 1).load(0))
        };
        assert_eq!([last([0, 2], 3), last([3, -2], 3)], [Some([5, 6]), Some([0, 1])]);
        let wraps = 1 << (isize::BITS - 2);
        assert_eq!(
            [last([1, 2], 3), last([2, -2], 3), last([5, -2], 2), last([0, wraps], 5)],
            [None; 4]
        );
    }

    #[test]
    fn stores_reach_both_ends_and_no_further() {
        let (mut bytes, offsets) = ([0; 6], Offsets::new([3, -1]));
        let output = StoreOnly::new(&mut bytes);
        assert!(
            offsets.stores::<2>(output, 0).is_none() && offsets.stores::<2>(output, 2).is_none()
        );
        let stores = offsets.stores(output, 1).unwrap();
        stores.store(0, [1, 2]);
        stores.part(1, 1).store(0, [3, 4]);
        assert_eq!(bytes, [3, 4, 0, 0, 1, 2]);
    }

    #[test]
    fn a_part_of_the_list_is_checked_as_the_whole() {
        let part = Offsets::new([0, 1, 8]).array::<2>(0);
        assert!(part.loads::<1>(&[0; 8], 0).is_none() && part.loads::<1>(&[0; 9], 0).is_some());
    }
}

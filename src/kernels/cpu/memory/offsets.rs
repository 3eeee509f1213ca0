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

    /// The accesses of `BYTES` bytes at `at` plus each offset, if all lie within the buffer.
    #[inline(always)]
    pub fn at<'a, B: Accessible + 'a, const BYTES: usize>(
        &'a self,
        buffer: B,
        at: isize,
    ) -> Option<Accesses<'a, B, BYTES>> {
        self.anywhere_in(buffer, at, 0)
    }

    /// Gives the accesses [`at`](Self::at) `start` plus each of `places`, by the place's index.
    #[inline(always)]
    pub fn at_each<'a, B: Accessible + 'a, const BYTES: usize>(
        &'a self,
        buffer: B,
        start: isize,
        places: Offsets<&'a [isize]>,
    ) -> Option<impl Fn(usize) -> Accesses<'a, B, BYTES>> {
        let lowest = self.anywhere_in(buffer, start.wrapping_add(places.lowest), places.span)?;
        let start = lowest.moved(places.lowest.wrapping_neg());
        Some(
            #[inline(always)]
            move |index: usize| start.moved(places.list[index]),
        )
    }

    /// Gives the accesses [`at`](Self::at) each of `count` places that are `step` apart, by its index.
    #[inline(always)]
    pub fn evenly_spaced<'a, B: Accessible + 'a, const BYTES: usize>(
        &'a self,
        buffer: B,
        [start, step]: [isize; 2],
        count: usize,
    ) -> Option<impl Fn(usize) -> Accesses<'a, B, BYTES>> {
        let reach = step.checked_mul(count.checked_sub(1)?.try_into().ok()?)?;
        let lowest =
            self.anywhere_in(buffer, start.wrapping_add(reach.min(0)), reach.unsigned_abs())?;
        let start = lowest.moved(reach.min(0).wrapping_neg());
        Some(
            #[inline(always)]
            move |index: usize| {
                assert!(index < count);
                start.moved(index as isize * step)
            },
        )
    }

    /// The one check. It gives the accesses at `at` if they lie within the buffer, and still do when
    /// they are moved on by up to `spare` bytes. Addresses wrap around, here as in the accesses, so
    /// no overflow gets past it.
    #[inline(always)]
    fn anywhere_in<'a, B: Accessible + 'a, const BYTES: usize>(
        &'a self,
        buffer: B,
        at: isize,
        spare: usize,
    ) -> Option<Accesses<'a, B, BYTES>> {
        let (start, len) = buffer.memory();
        let starts = len.saturating_sub(self.span).saturating_sub(BYTES - 1).saturating_sub(spare);
        let (base, offsets) = (start.wrapping_offset(at), self.list.as_ref());
        let accesses = Accesses { base, offsets, buffer: PhantomData };
        ((at.wrapping_add(self.lowest) as usize) < starts).then_some(accesses)
    }
}

/// An input to load from, or an output to store to.
pub(crate) trait Accessible: Copy {
    /// Where it begins, and its bytes.
    fn memory(self) -> (*mut u8, usize);

    /// An address to prefetch, which may lie anywhere.
    #[inline(always)]
    fn address(self, offset: isize) -> *const u8 {
        self.memory().0.wrapping_offset(offset)
    }
}

impl Accessible for &[u8] {
    #[inline(always)]
    fn memory(self) -> (*mut u8, usize) {
        (self.as_ptr().cast_mut(), self.len())
    }
}

impl Accessible for StoreOnly<'_> {
    #[inline(always)]
    fn memory(self) -> (*mut u8, usize) {
        (self.start, self.len)
    }
}

/// Accesses of `BYTES` bytes each, which were found to lie within a buffer that is still borrowed.
#[derive(Clone, Copy)]
pub(crate) struct Accesses<'a, B, const BYTES: usize> {
    base: *mut u8,
    offsets: &'a [isize],
    buffer: PhantomData<B>,
}

pub(crate) type Loads<'a, const BYTES: usize> = Accesses<'a, &'a [u8], BYTES>;
pub(crate) type Stores<'a, const BYTES: usize> = Accesses<'a, StoreOnly<'a>, BYTES>;

impl<B, const BYTES: usize> Accesses<'_, B, BYTES> {
    #[inline(always)]
    pub fn address(self, index: usize) -> *mut u8 {
        self.base.wrapping_offset(self.offsets[index])
    }

    /// The `len` accesses from `first` on.
    #[inline(always)]
    pub fn part(self, first: usize, len: usize) -> Self {
        Self { offsets: &self.offsets[first..][..len], ..self }
    }

    /// This file hands out the result only for a move that `Offsets::anywhere_in` has allowed for.
    #[inline(always)]
    fn moved(self, by: isize) -> Self {
        Self { base: self.base.wrapping_offset(by), ..self }
    }
}

impl<const BYTES: usize> Loads<'_, BYTES> {
    #[inline(always)]
    pub fn load(self, index: usize) -> [u8; BYTES] {
        // SAFETY: these bytes were found within the input. They need no alignment.
        unsafe { self.address(index).cast::<[u8; BYTES]>().read() }
    }
}

impl<const BYTES: usize> Stores<'_, BYTES> {
    #[inline(always)]
    pub fn store(self, index: usize, bytes: [u8; BYTES]) {
        // SAFETY: these bytes were found within a `StoreOnly`, so no other thread has them. They
        // need no alignment.
        unsafe { self.address(index).cast::<[u8; BYTES]>().write(bytes) }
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
            match offsets.at::<_, 4>(&input[..], at) {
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

        #[test]
        fn many_places_are_granted_exactly_if_each_of_them_is(
            list in prop::collection::vec(-9isize..9, 1..4),
            (count, step) in (1usize..6, -9isize..9),
            start in offset(),
            len in 0u8..80,
        ) {
            let (input, offsets) = (&Vec::from_iter(0..len)[..], Offsets::new(&list[..]));
            let places = Vec::from_iter((0..count as isize).map(|index| index * step));
            let each = |place: &isize| Some(offsets.at::<_, 4>(input, start.wrapping_add(*place))?.load(0));
            let expected: Option<Vec<_>> = places.iter().map(each).collect();

            let listed = offsets.at_each::<_, 4>(input, start, Offsets::new(&places[..]));
            prop_assert_eq!(&listed.map(|at| Vec::from_iter((0..count).map(|i| at(i).load(0)))), &expected);
            let even = offsets.evenly_spaced::<_, 4>(input, [start, step], count);
            prop_assert_eq!(&even.map(|at| Vec::from_iter((0..count).map(|i| at(i).load(0)))), &expected);
        }
    }

    #[test]
    fn evenly_spaced_loads_are_checked_at_both_ends() {
        let (input, offsets) = ([0, 1, 2, 3, 4, 5, 6], Offsets::new([1]));
        let last = |places, count| {
            Some(offsets.evenly_spaced::<_, 2>(&input[..], places, count)?(count - 1).load(0))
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
        assert!(offsets.at::<_, 2>(output, 0).is_none() && offsets.at::<_, 2>(output, 2).is_none());
        let stores = offsets.at(output, 1).unwrap();
        stores.store(0, [1, 2]);
        stores.part(1, 1).store(0, [3, 4]);
        assert_eq!(bytes, [3, 4, 0, 0, 1, 2]);
    }

    #[test]
    fn a_part_of_the_list_is_checked_as_the_whole() {
        let part = Offsets::new([0, 1, 8]).array::<2>(0);
        assert!(
            part.at::<_, 1>(&[0; 8][..], 0).is_none() && part.at::<_, 1>(&[0; 9][..], 0).is_some()
        );
    }
}

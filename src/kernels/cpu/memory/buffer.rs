//! Memory that is yet to be written. The benchmark's copy includes this file, to allocate likewise.
//!
//! A kernel is given a [`Writer`] and must hand back a [`Written`], which only a full writer turns
//! into. So no output is zeroed first, and none can be returned with a gap.

use std::{
    marker::PhantomData,
    mem::MaybeUninit,
    ops::{Deref, DerefMut, Range},
    sync::atomic::{AtomicPtr, Ordering::Relaxed},
};

use bytemuck::Pod;
use smallvec::SmallVec;

use super::{offsets::StoreOnly, pages, prefetch::prefetch_output, threads};

/// The bytes that are staged at a time. A few such buffers fit in the L1 cache.
pub(crate) const SCRATCH: usize = 8 << 10;
/// The bytes of a cache line.
pub(crate) const LINE: usize = 64;

/// What a debug build fills fresh memory with. It is a NaN in every float dtype.
const POISON: u8 = 0xff;

/// Has `write` fill an empty vector with `len` elements, for which it must have room.
pub(crate) fn filled<T: Pod>(
    mut buffer: Vec<T>,
    len: usize,
    write: &mut dyn for<'a> FnMut(Writer<'a>) -> Written<'a>,
) -> Vec<T> {
    assert!(buffer.is_empty());
    let room = &mut buffer.spare_capacity_mut()[..len];
    // SAFETY: these are the bytes of `room`, and `MaybeUninit` asks nothing of them.
    let slots =
        unsafe { std::slice::from_raw_parts_mut(room.as_mut_ptr().cast(), size_of_val(room)) };
    pages::with_huge_pages(slots, |slots| {
        if cfg!(debug_assertions) {
            slots.fill(MaybeUninit::new(POISON));
        }
        write(Writer::new(slots));
    });
    // SAFETY: `write` returned a `Written`, which only the writer that it was given turns into, and
    // only when it is full. Any bytes are a valid `T`.
    unsafe { buffer.set_len(len) };
    buffer
}

/// Room on the stack for `N` bytes.
#[repr(align(64))]
pub(crate) struct StackBuffer<const N: usize>([MaybeUninit<u8>; N]);

/// Has room for [`SCRATCH`] bytes, and for a store that spills past them.
pub(crate) type Scratch = StackBuffer<{ SCRATCH + 2 * LINE }>;

impl<const N: usize> StackBuffer<N> {
    #[inline(always)]
    pub fn new() -> Self {
        Self([MaybeUninit::uninit(); N])
    }

    /// What `write` appends to an empty buffer.
    #[inline(always)]
    pub fn stage<T: Pod>(&mut self, write: impl FnOnce(&mut Writer)) -> &mut [T] {
        let mut writer = Writer::new(&mut self.0);
        write(&mut writer);
        bytemuck::cast_slice_mut(writer.into_prefix())
    }
}

/// Fills memory from its start. The first `len` bytes hold values, and no byte ever loses one.
pub(crate) struct Writer<'a> {
    slots: &'a mut [MaybeUninit<u8>],
    len: usize,
    brand: Brand<'a>,
}

/// All of the memory that a [`Writer`] was given, and the proof that it is full.
///
/// Writers are only ever lent to a closure that must work for any lifetime, and the brand keeps one
/// lifetime from standing in for another. So the compiler sees to it that the `Written` which such a
/// closure returns came from the writer that it was given.
pub(crate) struct Written<'a>(&'a mut [u8], Brand<'a>);

type Brand<'a> = PhantomData<fn(&'a ()) -> &'a ()>;

impl Deref for Written<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0
    }
}

impl DerefMut for Written<'_> {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.0
    }
}

impl<'a> Writer<'a> {
    #[inline(always)]
    fn new(slots: &'a mut [MaybeUninit<u8>]) -> Self {
        Self { slots, len: 0, brand: PhantomData }
    }

    /// The bytes that are left to write.
    #[inline(always)]
    pub fn room(&self) -> usize {
        self.slots.len() - self.len
    }

    /// Panics unless every byte has been written.
    pub fn finish(self) -> Written<'a> {
        assert_eq!(self.room(), 0, "a kernel left a gap in its output");
        Written(self.into_prefix(), PhantomData)
    }

    #[inline(always)]
    fn into_prefix(self) -> &'a mut [u8] {
        // SAFETY: the first `len` bytes hold values.
        unsafe { self.slots[..self.len].assume_init_mut() }
    }

    /// The last `count` elements that were written.
    #[inline(always)]
    pub fn last<T: Pod>(&mut self, count: usize) -> &mut [T] {
        let slots = &mut self.slots[..self.len][self.len - count * size_of::<T>()..];
        // SAFETY: the first `len` bytes hold values.
        bytemuck::cast_slice_mut(unsafe { slots.assume_init_mut() })
    }

    /// Appends `value(i)` for each `i` below `count`.
    #[inline(always)]
    pub fn extend<T: Pod>(&mut self, count: usize, value: impl FnMut(usize) -> T) {
        self.extend_front(count, count * size_of::<T>(), value);
    }

    /// Appends `value(0)`, `value(1)` and so on, and of the last only as much as makes `bytes`.
    #[inline(always)]
    #[allow(clippy::redundant_closure, reason = "only a closure can be made to inline")]
    pub fn extend_to<T: Pod>(&mut self, bytes: usize, mut value: impl FnMut(usize) -> T) {
        let count = bytes.div_ceil(size_of::<T>());
        let whole = count.min(self.room() / size_of::<T>());
        self.extend_front(
            whole,
            bytes.min(whole * size_of::<T>()),
            #[inline(always)]
            |i| value(i),
        );
        if whole < count {
            self.push_front_of(value(whole), bytes - whole * size_of::<T>());
        }
    }

    /// Stores `count` values as [`extend`](Self::extend) does, but appends only their first `bytes`.
    /// The rest is a *spill*, which whatever is appended next overwrites.
    #[inline(always)]
    pub fn extend_front<T: Pod>(
        &mut self,
        count: usize,
        bytes: usize,
        mut value: impl FnMut(usize) -> T,
    ) {
        assert!(count <= self.room() / size_of::<T>() && bytes <= count * size_of::<T>());
        let next = self.next().cast::<T>();
        let mut i = 0;
        while i < count {
            prefetch_for::<T>(next.cast(), i * size_of::<T>());
            // SAFETY: there is room for `count` values, and a `Pod` has no padding.
            unsafe { next.add(i).write_unaligned(value(i)) };
            i += 1;
        }
        self.len += bytes;
    }

    /// Appends the first `each` bytes of `value(i)`, for each `i` below `count`. There must be room
    /// for all of the last.
    #[inline(always)]
    pub fn extend_overlapping<T: Pod>(
        &mut self,
        count: usize,
        each: usize,
        mut value: impl FnMut(usize) -> T,
    ) {
        let Some(last) = count.checked_sub(1) else { return };
        assert!(
            each <= size_of::<T>()
                && last.saturating_mul(each).saturating_add(size_of::<T>()) <= self.room()
        );
        let next = self.next();
        for i in 0..count {
            prefetch_for::<T>(next, i * each);
            // SAFETY: there is room for each value, and a `Pod` has no padding.
            unsafe { next.add(i * each).cast::<T>().write_unaligned(value(i)) };
        }
        self.len += count * each;
    }

    /// Appends the first `bytes` of `value`. Where there is room, all of it is stored at once.
    #[inline(always)]
    pub fn push_front_of<T: Pod>(&mut self, value: T, bytes: usize) {
        assert!(bytes <= size_of::<T>());
        #[cold]
        fn exactly<T: Pod>(slots: &mut [MaybeUninit<u8>], value: T) {
            slots.write_copy_of_slice(&bytemuck::bytes_of(&value)[..slots.len()]);
        }
        if self.room() < size_of::<T>() {
            exactly(&mut self.slots[self.len..][..bytes], value);
        } else {
            prefetch_for::<T>(self.next(), 0);
            // SAFETY: there is room for it, and a `Pod` has no padding.
            unsafe { self.next().cast::<T>().write_unaligned(value) };
        }
        self.len += bytes;
    }

    #[inline(always)]
    pub fn copy(&mut self, bytes: &[u8]) {
        self.slots[self.len..][..bytes.len()].write_copy_of_slice(bytes);
        self.len += bytes.len();
    }

    /// Appends `bytes` of a pattern that repeats. A short run costs no branch on its length.
    #[inline(always)]
    pub fn fill(&mut self, pattern: u64, mut bytes: usize) {
        if bytes > LINE {
            self.extend((bytes - 1) / LINE, |_| [pattern; LINE / 8]);
            bytes = (bytes - 1) % LINE + 1;
        }
        // Apart from the usual case, which would otherwise put its vectors on the stack for this one.
        #[cold]
        #[inline(never)]
        fn near_the_end(slots: &mut [MaybeUninit<u8>], pattern: u64) {
            slots.write_copy_of_slice(&bytemuck::bytes_of(&[pattern; LINE / 8])[..slots.len()]);
        }
        if self.room() >= LINE {
            return self.extend_front(1, bytes, |_| [pattern; LINE / 8]);
        }
        near_the_end(&mut self.slots[self.len..][..bytes], pattern);
        self.len += bytes;
    }

    /// Appends `bytes` that a kernel writes as if they were all of its output.
    pub fn append(&mut self, bytes: usize, write: impl for<'b> FnOnce(Writer<'b>) -> Written<'b>) {
        write(Writer::new(&mut self.slots[self.len..][..bytes]));
        self.len += bytes;
    }

    /// Fills an empty writer in parts that are multiples of `unit` bytes, on several threads if
    /// the work `moves` enough bytes. `write` gets each part's place, and must fill it.
    #[inline]
    pub fn in_parts(
        mut self,
        unit: usize,
        moves: usize,
        write: impl Fn(Range<usize>, &mut Writer) + Sync,
    ) -> Written<'a> {
        threads::for_each_chunk(self.slots, unit, moves, |start, slots| {
            let range = start..start + slots.len();
            Writer::fill_all([slots], |parts| write(range, &mut parts[0]));
        });
        // The chunks cover the memory, and each was found full.
        self.len = self.slots.len();
        self.finish()
    }

    /// Fills an empty writer as images of `planes` planes, each of `len` elements of `size` bytes.
    /// `write` gets an image's index, a range of elements, and a writer for them in each plane.
    /// The ranges begin at multiples of `grain`.
    pub fn in_planes(
        mut self,
        [planes, len, size]: [usize; 3],
        grain: usize,
        moves: usize,
        write: impl Fn(usize, Range<usize>, &mut [Writer]) + Sync,
    ) -> Written<'a> {
        let (plane, image) = (len * size, planes * len * size);
        assert!(self.slots.len().is_multiple_of(image));
        let grains = len.div_ceil(grain);
        let cuts = threads::tasks(moves).div_ceil(self.slots.len() / image).min(grains);
        if cuts == 1 {
            threads::for_each_chunk(self.slots, image, moves, |start, slots| {
                for (slots, index) in slots.chunks_mut(image).zip(start / image..) {
                    Writer::fill_all(slots.chunks_mut(plane), |parts| write(index, 0..len, parts));
                }
            });
        } else {
            let tasks = self.slots.chunks_mut(image).enumerate().flat_map(|(index, slots)| {
                let mut rests: SmallVec<[_; 4]> = slots.chunks_mut(plane).collect();
                (0..cuts).map(move |cut| {
                    let share = threads::share(grains, cut, cuts);
                    let range = share.start * grain..len.min(share.end * grain);
                    let parts =
                        rests.iter_mut().map(|rest| rest.split_off_mut(..range.len() * size));
                    let parts: Option<SmallVec<[_; 4]>> = parts.collect();
                    (index, range, parts.expect("the shares add up to a plane"))
                })
            });
            threads::for_each(tasks, |(index, range, parts)| {
                Writer::fill_all(parts, |parts| write(index, range, parts));
            });
        }
        // The parts cover the memory, and each was found full.
        self.len = self.slots.len();
        self.finish()
    }

    /// Has `write` fill each of `parts`, and panics if it does not.
    #[inline]
    fn fill_all<'b>(
        parts: impl IntoIterator<Item = &'b mut [MaybeUninit<u8>]>,
        write: impl FnOnce(&mut [Writer]),
    ) {
        let mut writers: SmallVec<[_; 4]> = parts.into_iter().map(Writer::new).collect();
        write(&mut writers);
        assert!(writers.iter().all(|part| part.room() == 0), "a kernel left a gap in its output");
    }

    /// Lends `write` a copy of the writer, which a loop of many small stores can keep in registers.
    #[inline(always)]
    pub fn in_registers<R>(&mut self, write: impl FnOnce(&mut Writer) -> R) -> R {
        let mut copy = Writer { len: self.len, ..Writer::new(self.slots) };
        let result = write(&mut copy);
        self.len = copy.len;
        result
    }

    /// Fills an empty writer by stores in any order. The work is `count` items, and `write` gets
    /// ranges of them on several threads.
    ///
    /// # Safety
    ///
    /// Each byte must be stored for exactly one of the items, though it may be stored for it twice.
    pub unsafe fn scatter(
        mut self,
        count: usize,
        write: impl Fn(Range<usize>, StoreOnly) + Sync,
    ) -> Written<'a> {
        // This makes the pointer `Sync`. It never changes.
        let (start, len) = (AtomicPtr::new(self.slots.as_mut_ptr().cast()), self.slots.len());
        threads::for_each_range(count, len, |items| {
            // SAFETY: `self` holds the memory meanwhile, and by the caller's promise other threads,
            // which have other items, store other bytes.
            write(items, unsafe { StoreOnly::shared(start.load(Relaxed), len) });
        });
        // By the caller's promise, every byte has been stored.
        self.len = len;
        self.finish()
    }

    /// The next byte to write, with [`room`](Self::room) after it. Store only values there.
    #[inline(always)]
    pub fn next(&mut self) -> *mut u8 {
        self.slots.as_mut_ptr().cast::<u8>().wrapping_add(self.len)
    }

    /// # Safety
    ///
    /// That many bytes from [`next`](Self::next) must lie within the room, and have been written.
    #[inline(always)]
    pub unsafe fn advance(&mut self, bytes: usize) {
        self.len += bytes;
    }
}

/// Goes with the store of a `T` in a loop. A loop of small values is left as it is, since the
/// compiler could no longer vectorize it.
#[inline(always)]
fn prefetch_for<T>(to: *mut u8, at: usize) {
    if size_of::<T>() >= LINE / 2 {
        for line in 0..size_of::<T>().div_ceil(LINE) {
            prefetch_output(to, at + line * LINE);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn bytes(len: usize, mut write: impl for<'a> FnMut(Writer<'a>) -> Written<'a>) -> Vec<u8> {
        filled(Vec::with_capacity(len), len, &mut write)
    }

    /// Eight bytes that count up from `first`.
    fn counting(first: usize) -> [u8; 8] {
        std::array::from_fn(|i| (first + i) as u8)
    }

    proptest! {
        #[test]
        fn stores_spill_only_within_the_writers_own_memory(
            appends in prop::collection::vec((0..4, 0usize..20), 1..8),
        ) {
            let len: usize = appends.iter().map(|append| append.1).sum();
            let written = bytes(len + 8, |mut out| {
                out.append(len, |mut out| {
                    for &(way, bytes) in &appends {
                        let at = len - out.room();
                        match way {
                            0 if bytes <= 8 => out.push_front_of(counting(at), bytes),
                            1 if out.room() >= bytes + 8 => out.extend_overlapping(bytes, 1, |i| counting(at + i)),
                            2 => out.extend(bytes, |i| (at + i) as u8),
                            _ => out.extend_to(bytes, |i| counting(at + 8 * i)),
                        }
                    }
                    out.finish()
                });
                // SAFETY: a debug build has filled these bytes.
                let unwritten = cfg!(debug_assertions).then(|| unsafe { out.slots[len..].assume_init_ref() });
                assert!(unwritten.is_none_or(|bytes| bytes == [POISON; 8]));
                out.copy(&counting(len));
                out.finish()
            });
            prop_assert_eq!(written, Vec::from_iter(0..len as u8 + 8));
        }

        #[test]
        fn parts_cover_the_output_once(units in 1usize..50, unit in 1usize..6, moves in 0usize..4 << 20) {
            let count = |range: Range<usize>, out: &mut Writer| out.extend(range.len(), |i| (range.start + i) as u8);
            let written = bytes(units * unit, |out| out.in_parts(unit, moves, count));
            prop_assert_eq!(written, Vec::from_iter(0..(units * unit) as u8));
        }
    }

    #[test]
    #[should_panic(expected = "left a gap")]
    fn a_part_with_a_gap_is_refused() {
        bytes(9, |out| out.in_parts(1, 9, |_, out| out.fill(0, 8)));
    }

    #[test]
    fn a_store_past_the_end_is_refused_even_if_its_size_overflows() {
        let attempts: [fn(&mut Writer); 5] = [
            |out| out.extend_front(2, 9, |_| 0u64),
            |out| out.extend_front(usize::MAX / 8 + 1, 0, |_| 0u64),
            |out| out.extend_overlapping(3, 1, |_| 0u64),
            |out| out.extend_overlapping(usize::MAX / 2 + 2, 2, |_| 0u64),
            |out| out.push_front_of([0u64; 2], 10),
        ];
        for attempt in attempts {
            let stage = || _ = StackBuffer::<9>::new().stage::<u8>(attempt);
            assert!(std::panic::catch_unwind(stage).is_err());
        }
    }
}

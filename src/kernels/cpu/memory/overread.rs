//! Loads whole vectors from any place in a slice, with one comparison each.
//!
//! A loop whose offsets come from a table cannot check them ahead. `vector::load` would do there,
//! but its slow case is a call, around which the loop's sums would have to leave their registers.

use bytemuck::Pod;

use super::{buffer::LINE, prefetch::prefetch};

/// The most elements in one load.
const WIDEST: usize = 64;

/// A slice that reads as if zeros followed it.
pub(crate) struct Overread<'a, T> {
    /// It has [`WIDEST`] elements after each index below `in_place`.
    values: &'a [T],
    in_place: usize,
    /// The elements from `in_place` on, and then zeros.
    tail: [T; 2 * WIDEST],
}

impl<'a, T: Pod> Overread<'a, T> {
    #[inline]
    pub fn new(values: &'a [T]) -> Self {
        let (in_place, mut tail) = (values.len().saturating_sub(WIDEST), [T::zeroed(); 2 * WIDEST]);
        tail[..values.len() - in_place].copy_from_slice(&values[in_place..]);
        Self { values, in_place, tail }
    }

    /// What loads from it. A loop can keep this in registers.
    #[inline(always)]
    pub fn loads(&self) -> Overreader<'_, T> {
        Overreader { values: self.values, in_place: self.in_place, tail: &self.tail }
    }
}

/// The fields of an [`Overread`].
#[derive(Clone, Copy)]
pub(crate) struct Overreader<'a, T> {
    values: &'a [T],
    in_place: usize,
    tail: &'a [T; 2 * WIDEST],
}

impl<T: Pod> Overreader<'_, T> {
    /// Asks for the cache lines of a `V` at any place.
    #[inline(always)]
    pub fn prefetch<V>(self, at: isize) {
        for line in 0..size_of::<V>().div_ceil(LINE) {
            prefetch(self.values.as_ptr().wrapping_offset(at).cast(), (line * LINE) as isize);
        }
    }

    /// The elements from `at` on, as many as fill a `V`. With a negative `at`, all are zero.
    #[inline(always)]
    pub fn at<V: Pod>(self, at: isize) -> V {
        const { assert!(size_of::<V>() <= WIDEST * size_of::<T>()) };
        let first = if (at as usize) < self.in_place {
            self.values.as_ptr().wrapping_offset(at)
        } else {
            // Without the black box, the compiler would work this out for every load, to save a branch.
            std::hint::cold_path();
            let past = std::hint::black_box(at) as usize - self.in_place;
            self.tail.as_ptr().wrapping_add(WIDEST.min(past))
        };
        // SAFETY: either way `WIDEST` elements lie from `first` on, which is at least a `V`. Both
        // types are `Pod`, so the bytes are initialised and valid.
        unsafe { first.cast::<V>().read_unaligned() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zeros_follow_a_slice_of_any_length() {
        for len in [0, 1, WIDEST - 1, WIDEST, WIDEST + 1, 3 * WIDEST] {
            let values: Vec<u16> = (1..=len as u16).collect();
            let overread = Overread::new(&values);
            for at in 0..len + 2 * WIDEST {
                let want = std::array::from_fn(|i| values.get(at + i).copied().unwrap_or(0));
                assert_eq!(overread.loads().at::<[u16; WIDEST]>(at as isize), want);
            }
            for at in [-1, isize::MIN, isize::MAX] {
                assert_eq!(overread.loads().at::<[u16; WIDEST]>(at), [0; WIDEST]);
            }
        }
    }
}

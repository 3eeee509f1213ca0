//! Where many motifs lie in the input, and the one check that they all lie within it.

use std::ops::Range;

/// In a table, the entry of a series that is all constant, and reads nothing.
pub(super) const CONSTANT: i32 = i32::MIN;

/// There is a series at `first + i * step + entry`, for each `i` below `count` and each entry of the
/// table. All offsets count bytes.
#[derive(Clone, Copy)]
pub(super) struct Motifs<'a> {
    pub first: isize,
    pub step: isize,
    pub count: usize,
    pub table: OffsetTable<&'a [i32]>,
    pub series: Series,
}

/// Motifs that are `step` bytes apart in the input, as far as they fill `len` bytes of the output. The
/// last one may be cut short.
#[derive(Clone, Copy)]
pub(super) struct Series {
    pub step: isize,
    pub len: usize,
}

/// Offsets that are not evenly spaced. All but the constants lie in `lowest..=highest`.
#[derive(Clone, Copy)]
pub(super) struct OffsetTable<L> {
    entries: L,
    lowest: i32,
    highest: i32,
}

impl<L: AsRef<[i32]>> OffsetTable<L> {
    pub fn new(entries: L) -> Self {
        // A constant is the lowest `i32`, so it is never the highest, and less 1 it is never the lowest.
        let offsets = || entries.as_ref().iter().copied();
        let (lowest, highest) = match offsets().fold(CONSTANT, i32::max) {
            CONSTANT => (0, 0),
            highest => {
                (offsets().map(|at| at.wrapping_sub(1)).fold(i32::MAX, i32::min) + 1, highest)
            }
        };
        Self { entries, lowest, highest }
    }

    pub fn entries(&self) -> &[i32] {
        self.entries.as_ref()
    }

    /// Some of the entries, with the bounds of them all.
    pub fn part(&self, range: Range<usize>) -> OffsetTable<&[i32]> {
        OffsetTable { entries: &self.entries()[range], lowest: self.lowest, highest: self.highest }
    }
}

impl Motifs<'_> {
    pub fn one_series(first: isize, series: Series) -> Self {
        let table = OffsetTable { entries: &[0][..], lowest: 0, highest: 0 };
        Self { first, step: 0, count: 1, table, series }
    }

    /// The bytes of the output. `None` if they overflow.
    pub fn len(&self) -> Option<usize> {
        self.count.checked_mul(self.table.entries.len())?.checked_mul(self.series.len)
    }

    /// Whether an input of `len` bytes has the bytes in `reads` of every motif, which writes `each`.
    /// If anything overflows, it has not.
    pub fn lie_within(&self, len: usize, reads: Range<isize>, each: usize) -> bool {
        let reach =
            |step: isize, count: usize| step.checked_mul(count.checked_sub(1)?.try_into().ok()?);
        let in_series = if self.series.len == each { 1 } else { self.series.len.div_ceil(each) };
        let bounds = || {
            let mut start =
                self.first.checked_add(self.table.lowest as isize)?.checked_add(reads.start)?;
            let mut end =
                self.first.checked_add(self.table.highest as isize)?.checked_add(reads.end)?;
            for by in [reach(self.step, self.count)?, reach(self.series.step, in_series)?] {
                (start, end) = (start.checked_add(by.min(0))?, end.checked_add(by.max(0))?);
            }
            Some((start, end))
        };
        bounds().is_some_and(|(start, end)| start >= 0 && end as usize <= len)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_check_agrees_with_looking_at_each_motif(
            [first, len] in [0isize..120, 0isize..200],
            [step, inner] in [-20isize..20, -20isize..20],
            [count, bytes] in [1usize..4, 1usize..10],
            mut entries in prop::collection::vec(prop_oneof![4 => -30..30, 1 => Just(CONSTANT)], 0..4),
        ) {
            entries.push(0);
            let (table, series) = (OffsetTable::new(&entries[..]), Series { step: inner, len: bytes });
            let mut all_within = true;
            for &entry in entries.iter().filter(|&&entry| entry != CONSTANT) {
                for (i, j) in (0..count).flat_map(|i| (0..bytes.div_ceil(3)).map(move |j| (i, j))) {
                    let at = first + i as isize * step + entry as isize + j as isize * inner;
                    all_within &= at - 2 >= 0 && at + 5 <= len;
                }
            }
            let motifs = Motifs { first, step, count, table, series };
            prop_assert_eq!(motifs.lie_within(len as usize, -2..5, 3), all_within);
        }
    }

    #[test]
    fn a_reach_that_wraps_around_is_outside() {
        let one = Motifs::one_series(0, Series { step: 0, len: 1 });
        assert!(one.lie_within(8, 0..1, 1));
        assert!(!Motifs { step: 1 << (isize::BITS - 2), count: 5, ..one }.lie_within(8, 0..1, 1));
        assert!(!Motifs { first: isize::MAX, ..one }.lie_within(8, 0..1, 1));
    }
}

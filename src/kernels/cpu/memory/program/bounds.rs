//! Which blocks read within their input.

use std::ops::Range;

/// Whether `reads`, from `offset` on, lies within the input.
#[inline(always)]
pub(super) fn is_within(input: &[u8], reads: &Range<isize>, offset: isize) -> bool {
    offset.checked_add(reads.start).is_some_and(|start| start >= 0)
        && offset.checked_add(reads.end).is_some_and(|end| end <= input.len() as isize)
}

/// Those of `count` evenly spaced places from which `reads` lies within the input.
#[inline(always)]
pub(super) fn within(
    input: &[u8],
    reads: Range<isize>,
    [first, step]: [isize; 2],
    count: usize,
) -> Range<usize> {
    let is_safe = |index: usize| {
        let offset = step.checked_mul(index as isize).and_then(|by| first.checked_add(by));
        offset.is_some_and(|offset| is_within(input, &reads, offset))
    };
    let start = (0..count).find(|&index| is_safe(index)).unwrap_or(count);
    start..(start..count).rfind(|&index| is_safe(index)).map_or(start, |last| last + 1)
}

//! Outputs that are made of one part for each item of a batch.

use std::ops::Range;

use super::memory::{
    buffer::{Writer, Written},
    threads,
};

/// Fills `out` with `count` items of equal length, whose elements have `width` bytes.
///
/// `write` gets an item's index and a range of its elements, and must append those. The work `moves`
/// that many bytes in all, which decides how many threads share it.
pub(super) fn write<'a>(
    count: usize,
    width: usize,
    moves: usize,
    out: Writer<'a>,
    write: impl Fn(usize, Range<usize>, &mut Writer) + Sync,
) -> Written<'a> {
    let len = out.room() / width / count;
    // Each part of an item repeats its setup, so items are cut only if threads would lack work.
    let unit = if 2 * count >= threads::tasks(moves) { len } else { 1 };
    out.in_parts(unit * width, moves, |part, out| {
        let (start, end) = (part.start / width, part.end / width);
        for index in start / len..end.div_ceil(len) {
            write(index, start.saturating_sub(index * len)..len.min(end - index * len), out);
        }
    })
}

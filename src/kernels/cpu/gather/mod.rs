//! Every op that only moves elements, in the output's order. An element is some bytes, whatever
//! its dtype.

mod compile;
pub(super) mod scan;
mod small;
mod spot;
pub(super) mod stream;
pub(super) mod walk;

use std::ops::Range;

use self::walk::Gather;
use super::memory::{
    buffer::{Writer, Written},
    threads,
};
use crate::layout::Source;

/// Writes the elements, of `width` bytes, that `source` reads from `input`. `ends` is the table of
/// a `Rule::Runs`.
pub(super) fn run<'a>(
    input: &[u8],
    width: usize,
    source: &Source,
    ends: &[i64],
    out: Writer<'a>,
) -> Written<'a> {
    let (gather, bytes) = (Gather::new(input, width, &source.axes, ends), out.room());
    out.in_parts(gather.unit() * width, bytes, |part, out| {
        gather.write(source.offset, part.start / width..part.end / width, out);
    })
}

/// Writes `count` gathers of equal length end to end. `item` gives the input, the source and the
/// table of run ends of each.
pub(super) fn each<'a, 'i>(
    count: usize,
    width: usize,
    item: impl Fn(usize) -> (&'i [u8], Source, &'i [i64]) + Sync,
    out: Writer<'a>,
) -> Written<'a> {
    let bytes = out.room();
    let in_turn = count / threads::count(bytes);
    super::items::write(count, width, bytes, out, |index, range: Range<usize>, out| {
        let (input, source, ends) = item(index);
        Gather::among(in_turn, input, width, &source.axes, ends).write(source.offset, range, out);
    })
}

//! Every op that only moves elements. Here an element is some bytes, whatever its dtype.
//!
//! A [`Source`] says where each output comes from, and [`run`] writes them all. It has two ways:
//!
//! - A [`Gather`] writes the output from its start to its end. It takes any source.
//! - If the input and the output are contiguous along different axes, a gather would read one element
//!   from each cache line. Such a source is transposed in tiles instead.
//!
//! Windows on a padded axis have no one source, and [`windows`] makes them of two pulls.
//! A kernel that computes reads its input through a [`Stream`], which gathers a little at a time.

mod gather;
mod stream;
mod transpose;
pub(super) mod windows;

pub(super) use self::{
    gather::Gather,
    stream::{Stream, locate},
};
use super::{
    items,
    memory::{
        buffer::{Writer, Written},
        threads,
    },
};
use crate::layout::Source;

/// Below this many bytes, listing tiles takes longer than moving each element.
const TILED_FROM: usize = 1024;

/// Writes the elements, of `width` bytes, that `source` reads from `input`. `ends` is the table of
/// a `Rule::Runs`.
pub(super) fn run<'a>(
    input: &[u8],
    mut width: usize,
    source: &mut Source,
    ends: &[i64],
    mut out: Writer<'a>,
) -> Written<'a> {
    if source.is_direct() && out.room() >= TILED_FROM {
        // A short run that stays together is one wider element.
        let run = source.axes.last().map_or(1, |axis| axis.len());
        if matches!(run * width, 2 | 4 | 8)
            && let Some(mut grouped) = source.grouped(run)
        {
            grouped.axes.pop();
            (*source, width) = (grouped, run * width);
        }
        out = match transpose::run(input, width, source, out) {
            Ok(written) => return written,
            Err(out) => out,
        };
    }
    let (gather, bytes) = (Gather::new(input, width, &source.axes, ends), out.room());
    out.in_parts(gather.unit() * width, bytes, |part, out| {
        gather.write(source.offset, part.start / width..part.end / width, out);
    })
}

/// Writes `count` sources of equal length end to end. `item` gives the input, the source and the
/// table of run ends of each.
pub(super) fn each<'a, 'i>(
    count: usize,
    width: usize,
    item: impl Fn(usize) -> (&'i [u8], Source, &'i [i64]) + Sync,
    out: Writer<'a>,
) -> Written<'a> {
    let bytes = out.room();
    let in_turn = count / threads::count(bytes);
    items::write(count, width, bytes, out, |index, range, out| {
        let (input, source, ends) = item(index);
        Gather::among(in_turn, input, width, &source.axes, ends).write(source.offset, range, out);
    })
}

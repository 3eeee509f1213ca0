//! Strided copies. Where the input and the output are contiguous along different axes, tiles are
//! transposed in vector registers. Anything else is a gather.

mod interleave;
mod transposition;

use super::{
    gather,
    memory::buffer::{Writer, Written},
};
use crate::layout::Source;

/// Below this many bytes, listing tiles takes longer than moving each element.
const TILED_FROM: usize = 1024;

/// Writes the elements, of `width` bytes, that `source` reads from `input`.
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
        out = match transposition::run(input, width, source, out) {
            Ok(written) => return written,
            Err(out) => out,
        };
    }
    gather::run(input, width, source, ends, out)
}

//! Sets apart the motifs that come too near an end of the input or of the output.
//!
//! Loads and stores are whole vectors, which for those few motifs would reach past the end. They are
//! written with each access checked, and all the others by the fast loop.

use std::ops::Range;

use super::{
    loops::{fit, try_run},
    motifs::{CONSTANT, Motifs, OffsetTable, Series},
    program::Program,
};
use crate::kernels::cpu::memory::buffer::Writer;

/// Appends the motifs.
pub(super) fn run(program: &Program, input: &[u8], motifs: Motifs, out: &mut Writer) {
    if motifs.len() == Some(0) || try_run(program, input, &motifs, out) {
        return;
    }
    let (Motifs { first, step, count, table, series }, each) = (motifs, program.len());
    match (count, table.entries()) {
        (2.., _) => in_two(program, input, count, out, |part| Motifs {
            first: first + part.start as isize * step,
            count: part.len(),
            ..motifs
        }),
        (_, &[CONSTANT]) => out.fill(program.constant, series.len),
        (_, &[entry]) if series.len <= each => {
            program.run_at_edge(input, first + entry as isize, series.len, out)
        }
        (_, &[entry]) => in_two(program, input, series.len.div_ceil(each), out, |part| {
            let len = series.len.min(part.end * each) - part.start * each;
            let first = first + entry as isize + part.start as isize * series.step;
            Motifs::one_series(first, Series { len, ..series })
        }),
        // If only the room is short, the bounds of the whole table will do for its parts.
        (_, entries) if fit(program, input, &motifs, usize::MAX) => {
            in_two(program, input, entries.len(), out, |part| Motifs {
                table: table.part(part),
                ..motifs
            })
        }
        (_, entries) => in_two(program, input, entries.len(), out, |part| Motifs {
            table: OffsetTable::new(&entries[part]),
            ..motifs
        }),
    }
}

/// Appends `count` items as two parts. It is mostly the last few that do not fit, so the second part
/// grows until the first fits, or until they are halves.
fn in_two<'a>(
    program: &Program,
    input: &[u8],
    count: usize,
    out: &mut Writer,
    part: impl Fn(Range<usize>) -> Motifs<'a>,
) {
    let mut last = 1;
    while !try_run(program, input, &part(0..count - last), out) {
        if last >= count / 2 {
            run(program, input, part(0..count - last), out);
            break;
        }
        last = (4 * last).min(count / 2);
    }
    run(program, input, part(count - last..count), out);
}

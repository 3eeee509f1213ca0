//! Asks for the next panel of a large transposition while one is moved.
//!
//! Tiles cross the rows of one buffer, and memory is slow to read in that order. So the next panel is
//! asked for row by row, a few cache lines with each tile.

use super::panels::{INPUT, OUTPUT};
use crate::kernels::cpu::memory::{buffer::LINE, prefetch::prefetch};

/// What is left to ask for of the next panel.
#[derive(Clone, Copy)]
pub(super) struct NextPanel<'a> {
    /// Its first element, in the input and in the output.
    pub starts: [*const u8; 2],
    /// The offsets of cache lines from those.
    pub lines: &'a [[isize; 2]],
}

impl NextPanel<'_> {
    /// The lines of a panel that has these `rows` in the input and in the output. A row of one has an
    /// element for each row of the other.
    pub fn lines(rows: [&[isize]; 2], width: usize) -> Vec<[isize; 2]> {
        let [input, output] = [INPUT, OUTPUT].map(|buffer| {
            let (bytes, mut previous) = ((rows[1 - buffer].len() * width) as isize, None);
            let lines = rows[buffer].iter().flat_map(move |&row| (row..row + bytes).step_by(LINE));
            // Short rows may share a line.
            lines.filter(move |at| previous.replace(at >> LINE.ilog2()) != Some(at >> LINE.ilog2()))
        });
        input.zip(output).map(<[isize; 2]>::from).collect()
    }

    /// Asks for the next `count` lines of both buffers.
    #[inline(always)]
    pub fn ask_for(&mut self, count: usize) {
        for line in self.lines.split_off(..count).unwrap_or_default() {
            prefetch(self.starts[INPUT], line[INPUT]);
            prefetch(self.starts[OUTPUT], line[OUTPUT]);
        }
    }
}

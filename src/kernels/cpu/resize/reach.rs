//! Which inputs a range of outputs needs.

use std::ops::Range;

use crate::{
    error::{Call, Error},
    task::Band,
};

pub(super) struct Reach {
    /// For each output, the lowest input that it or a later one weighs.
    starts: Vec<u32>,
    /// For each output, the end of the inputs that it and the earlier ones weigh.
    ends: Vec<u32>,
    /// The most inputs that one output needs.
    pub widest: usize,
}

impl Reach {
    pub fn new<W>(call: Call, band: &Band<W>) -> Result<Self, Error> {
        let outputs = band.output();
        let (mut starts, mut ends) = (call.reserve(outputs)?, call.reserve(outputs)?);
        let (mut lowest, mut end) = (band.input as u32 - 1, 0);
        for taps in band.each(0..outputs) {
            end = taps.last().map_or(end, |tap| end.max(tap.index + 1));
            starts.push(taps.first().map_or(lowest, |tap| tap.index));
            ends.push(end);
        }
        for start in starts.iter_mut().rev() {
            lowest = lowest.min(*start);
            *start = lowest;
        }
        let mut reach = Self { starts, ends, widest: 0 };
        reach.widest = (0..outputs).map(|p| reach.of(&(p..p + 1)).len()).fold(1, usize::max);
        Ok(reach)
    }

    /// The inputs that hold all taps of these outputs. There is at least one.
    pub fn of(&self, outputs: &Range<usize>) -> Range<usize> {
        let start = self.starts[outputs.start] as usize;
        start..(self.ends[outputs.end - 1] as usize).max(start + 1)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.starts[..]) + size_of_val(&self.ends[..])
    }
}

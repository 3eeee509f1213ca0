//! An axis in runs, where each element is repeated its own number of times.
//!
//! Runs are mostly short and of no predictable length. So each is stored as whole vectors, which may
//! spill past its end, and costs no branch on its length.

use std::ops::Range;

use bytemuck::Pod;

use super::address::repeated_element;
use crate::{
    kernels::{
        cpu::memory::{buffer::Writer, vector::vectorized},
        trace,
    },
    layout::MappedAxis,
};

/// An axis in runs, from `offset` on in the input. `ends` is where each run ends in the output.
#[derive(Clone, Copy)]
pub(super) struct RunsAxis<'a> {
    pub input: &'a [u8],
    pub offset: isize,
    pub axis: &'a MappedAxis,
    pub ends: &'a [i64],
}

impl RunsAxis<'_> {
    /// Appends the outputs in `range` of a last axis, whose runs repeat one element each.
    pub fn of_elements<T: Pod + Into<i64>>(self, range: Range<usize>, out: &mut Writer) {
        trace("gather: runs");
        let first = match range.start {
            0 => 0,
            start => self.ends.partition_point(|&end| end as usize <= start),
        };
        let (input, stride, ends) = (self.input, self.axis.stride, &self.ends[first..]);
        let from = self.offset + first as isize * stride;
        vectorized!(_ => out.in_registers(#[inline(always)] move |out| {
            let (mut from, mut at) = (from, range.start);
            for &end in ends {
                let end = range.end.min(end as usize);
                out.fill(repeated_element::<T>(input, from), (end - at) * size_of::<T>());
                (at, from) = (end, from + stride);
                if at == range.end {
                    break;
                }
            }
            out.fill(0, (range.end - at) * size_of::<T>());
        }));
    }
}

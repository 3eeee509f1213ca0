//! What a tile's walk asks of the loops that resize one axis.

use std::ops::Range;

use super::reach::Reach;
use crate::kernels::cpu::memory::buffer::Writer;

/// Resizes one axis.
pub(super) trait AxisPass: Send + Sync {
    fn reach(&self) -> &Reach;

    /// Appends these outputs of each line. It may load memory around their taps, and drops that.
    fn run(&self, lines: &TileLines, outputs: Range<usize>, out: &mut Writer);

    /// The memory that its tables take.
    fn bytes(&self) -> usize;
}

/// A tile as `count` lines along the resized axis. Offsets count elements.
///
/// At each index a line has `depth` adjacent elements: all that the later axes hold. Along the
/// tensor's last axis, `depth` and `step` are 1.
#[derive(Clone, Copy)]
pub(super) struct TileLines<'a> {
    pub bytes: &'a [u8],
    /// Where index 0 of the first line is, or would be if the tile began there.
    pub offset: isize,
    pub count: usize,
    /// From one line to the next.
    pub stride: isize,
    /// From one index to the next.
    pub step: isize,
    pub depth: usize,
}

impl TileLines<'_> {
    /// Where index 0 of each line is.
    #[inline(always)]
    pub fn starts(&self) -> impl Iterator<Item = isize> + use<> {
        let Self { offset, stride, .. } = *self;
        (0..self.count as isize).map(move |line| offset + line * stride)
    }
}

//! What a pass reads.

use burn::tensor::DType;

/// A section as `count` lines along the resized axis. Offsets count elements.
///
/// At each index a line has `depth` adjacent elements: all that the later axes hold. Along the
/// tensor's last axis, `depth` and `step` are 1. A pass may load memory around its taps, and drops it.
#[derive(Clone, Copy)]
pub(super) struct SectionLines<'a> {
    pub bytes: &'a [u8],
    pub dtype: DType,
    /// Where index 0 of the first line is, or would be if the section began there.
    pub offset: isize,
    pub count: usize,
    /// From one line to the next.
    pub stride: isize,
    /// From one index to the next.
    pub step: isize,
    pub depth: usize,
}

impl SectionLines<'_> {
    /// Where index 0 of each line is.
    #[inline(always)]
    pub fn starts(&self) -> impl Iterator<Item = isize> + use<> {
        let Self { offset, stride, .. } = *self;
        (0..self.count as isize).map(move |line| offset + line * stride)
    }
}

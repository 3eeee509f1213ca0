//! Hands arithmetic its input as plain slices, whatever the layout.
//!
//! A kernel that adds or normalizes then needs one loop, over a slice. A long contiguous row is lent
//! to it where it lies. Anything else is gathered into a scratch buffer, a piece at a time.

use std::ops::Range;

use super::gather::Gather;
use crate::{
    kernels::{
        cpu::memory::buffer::{SCRATCH, Scratch},
        trace,
    },
    layout::{MappedAxis, Source},
};

/// Rows of this many bytes are lent where they lie. Shorter ones are gathered, many at a time.
const LENT_FROM: usize = 512;

/// The elements of a source, in pieces.
pub(crate) struct Stream<'a> {
    input: &'a [u8],
    width: usize,
    source: &'a Source,
    /// `None` if the rows are lent.
    gather: Option<Gather<'a>>,
    /// The elements of a row that is lent, or of the largest piece that is gathered.
    piece: usize,
}

impl<'a> Stream<'a> {
    pub fn new(input: &'a [u8], width: usize, source: &'a Source) -> Self {
        Self::with_run_ends(input, width, source, &[])
    }

    /// For a source that may have a `Rule::Runs`, whose table is `ends`.
    pub fn with_run_ends(
        input: &'a [u8],
        width: usize,
        source: &'a Source,
        ends: &'a [i64],
    ) -> Self {
        let row = match &source.axes[..] {
            [] => Some(1),
            [.., row] if row.stride != 1 || !source.is_direct() => None,
            [row] => Some(row.len()),
            [.., row] => (row.len() * width >= LENT_FROM).then(|| row.len()),
        };
        if let Some(piece) = row {
            return Self { input, width, source, gather: None, piece };
        }
        trace("stream: gathered");
        let gather = Gather::new(input, width, &source.axes, ends);
        let piece = SCRATCH / width / gather.unit() * gather.unit();
        Self { input, width, source, gather: Some(gather), piece }
    }

    /// The end of the longest piece that begins at `start`.
    #[inline]
    pub fn piece_end(&self, start: usize) -> usize {
        if start < self.piece { self.piece } else { (start + 1).next_multiple_of(self.piece) }
    }

    /// The elements in `range`, which must lie within one piece. `by` is added to the source's offset.
    #[inline]
    pub fn read<'s>(
        &'s self,
        by: isize,
        range: Range<usize>,
        scratch: &'s mut Scratch,
    ) -> &'s [u8] {
        let offset = self.source.offset + by;
        let Some(gather) = &self.gather else {
            let start = offset + locate(&self.source.axes, range.start);
            return &self.input[start as usize * self.width..][..range.len() * self.width];
        };
        scratch.stage(|out| gather.write(offset, range, out))
    }

    /// Calls `visit` on pieces of `most` elements or fewer that cover `range`, with each one's start.
    #[inline]
    pub fn for_each(
        &self,
        by: isize,
        range: Range<usize>,
        most: usize,
        mut visit: impl FnMut(usize, &[u8]),
    ) {
        let (mut start, mut scratch) = (range.start, Scratch::new());
        while start < range.end {
            let end = self.piece_end(start).min(range.end).min(start.saturating_add(most));
            visit(start, self.read(by, start..end, &mut scratch));
            start = end;
        }
    }
}

/// The offset of an element along direct axes.
#[inline]
pub(crate) fn locate(axes: &[MappedAxis], mut index: usize) -> isize {
    let Some((first, inner)) = axes.split_first() else {
        return 0;
    };
    let mut offset = 0;
    for axis in inner.iter().rev() {
        offset += (index % axis.len()) as isize * axis.stride;
        index /= axis.len();
    }
    offset + index as isize * first.stride
}

//! A rectangle of pixels in someone else's buffer.

use std::ops::Range;

/// Rows of pixels, with any gap between them. A pixel of a planar image is one sample.
#[derive(Clone, Copy)]
pub(super) struct PixelRows<'a> {
    /// Begins with the first row.
    pub bytes: &'a [u8],
    /// `[height, width]`
    pub size: [usize; 2],
    /// The bytes from one row to the next, and from one pixel to the next.
    pub stride: usize,
    pub pixel: usize,
}

impl<'a> PixelRows<'a> {
    /// All of `bytes`, as rows of `width` pixels without gaps.
    pub fn dense(bytes: &'a [u8], width: usize, pixel: usize) -> Self {
        let stride = width * pixel;
        Self { bytes, size: [bytes.len() / stride, width], stride, pixel }
    }

    pub fn row(&self, index: usize) -> &'a [u8] {
        &self.bytes[index * self.stride..][..self.size[1] * self.pixel]
    }

    /// A part that is not empty.
    pub fn part(&self, rows: Range<usize>, columns: Range<usize>) -> Self {
        assert!(rows.end <= self.size[0] && columns.end <= self.size[1]);
        let bytes = &self.bytes[rows.start * self.stride + columns.start * self.pixel..];
        Self { bytes, size: [rows.len(), columns.len()], ..*self }
    }
}

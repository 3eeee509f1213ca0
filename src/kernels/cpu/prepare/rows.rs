//! A rectangle of pixels in someone else's buffer, in the form that `fast_image_resize` reads.

use std::{marker::PhantomData, ops::Range};

use fast_image_resize::{ImageView, PixelTrait};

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

    /// The library's own views cannot have a stride that is not a whole number of pixels.
    pub fn typed<P: PixelTrait>(self) -> impl ImageView<Pixel = P> {
        assert_eq!(size_of::<P>(), self.pixel);
        TypedRows(self, PhantomData)
    }
}

struct TypedRows<'a, P>(PixelRows<'a>, PhantomData<P>);

// SAFETY: the trait asks that no row be shorter than the width, and `iter_rows` checks that.
unsafe impl<P: PixelTrait> ImageView for TypedRows<'_, P> {
    type Pixel = P;

    fn height(&self) -> u32 {
        self.0.size[0] as u32
    }

    fn width(&self) -> u32 {
        self.0.size[1] as u32
    }

    fn iter_rows(&self, first: u32) -> impl Iterator<Item = &[P]> {
        (first as usize..self.0.size[0]).map(|index| {
            // SAFETY: only the library's pixels are `PixelTrait`. Each is an array of numbers, for
            // which any bytes are valid.
            let (_, pixels, _) = unsafe { self.0.row(index).align_to() };
            assert_eq!(pixels.len(), self.0.size[1], "samples are aligned");
            pixels
        })
    }
}

//! Decoded images in host memory, as the input of an image kernel.

use std::ops::Range;

use burn::tensor::DType;

/// The images of a batch. Each is described on demand, so that a long batch needs no list.
pub(crate) struct HostImages<'a> {
    pub count: usize,
    /// `[height, width]` of every window.
    pub size: [usize; 2],
    /// The samples in a pixel.
    #[cfg_attr(not(feature = "cube"), allow(dead_code))]
    pub channels: usize,
    /// `U8` or `U16`.
    pub sample: DType,
    /// The sample that each of an image's channels has outside it. Without, the result is 0 there.
    pub fill: Option<&'a [f64]>,
    pub get: &'a (dyn Fn(usize) -> HostImage<'a> + Sync),
}

/// One image, and where the window lies on it. Its op has checked that `bytes` holds every sample.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HostImage<'a> {
    pub bytes: &'a [u8],
    /// `[height, width]` of the image.
    pub size: [usize; 2],
    /// The samples from one row, one column and one channel to the next.
    pub strides: [usize; 3],
    /// The window's first row and column on the image. They may lie outside it.
    pub origin: [isize; 2],
    /// Whether the window's columns are taken last to first.
    pub mirror: bool,
}

impl<'a> HostImage<'a> {
    /// All of an image of shape `[height, width, channels]` that has no gaps.
    pub fn whole(bytes: &'a [u8], [height, width, channels]: [usize; 3]) -> Self {
        let strides = [width * channels, channels, 1];
        Self { bytes, size: [height, width], strides, origin: [0; 2], mirror: false }
    }

    /// The rows and the columns of a window of `size` that lie on the image, before any mirroring.
    pub fn covered(&self, size: [usize; 2]) -> [Range<usize>; 2] {
        [0, 1].map(|axis| {
            let clamp = |edge: i128| edge.clamp(0, size[axis] as i128) as usize;
            let start = -(self.origin[axis] as i128);
            clamp(start)..clamp(start + self.size[axis] as i128)
        })
    }

    /// The rows and the columns of the result that show the image: those covered, after mirroring.
    pub fn shown(&self, size: [usize; 2]) -> [Range<usize>; 2] {
        let [rows, Range { start, end }] = self.covered(size);
        [rows, if self.mirror { size[1] - end..size[1] - start } else { start..end }]
    }
}

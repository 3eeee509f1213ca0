//! Decoded images in host memory, as the input of an image kernel.

use std::ops::Range;

use burn::tensor::DType;
use serde::{Deserialize, Serialize};

use super::axis_map::Edge;

/// How [`image_batch`](crate::image_batch) resizes. Each is Pillow's filter of that name, which
/// torchvision uses for a PIL image.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::{ImageFilter, ImageOptions, ImageView, image_batch};
///
/// let labels = ImageView::new(&[1u8, 9], [1, 2, 1]).with_resize([1, 4]).with_filter(ImageFilter::Nearest);
/// let x = image_batch(&[labels], [1, 4], &ImageOptions::new().with_scale(1.0), &Device::default());
/// assert_eq!(x.into_data(), TensorData::from([[[[1f32, 1., 9., 9.]]]]));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ImageFilter {
    /// Linear on each axis, and antialiased. The default, as in torchvision.
    #[default]
    Bilinear,
    /// Cubic on each axis with a = -0.5, and antialiased.
    Bicubic,
    /// The pixel under each output's centre, as label maps need.
    Nearest,
}

/// The images of a batch. Each is described on demand, so that a long batch needs no list.
pub(crate) struct HostImages<'a> {
    pub count: usize,
    /// `[height, width]` of every window.
    pub size: [usize; 2],
    /// The samples in a pixel.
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
    /// Another size that the image gets before the window is taken.
    pub resized: Option<[usize; 2]>,
    pub filter: ImageFilter,
    /// What lies outside the image in place of the fill. It is not a constant, and an image that has
    /// one is not empty.
    pub border: Option<Edge>,
    /// The window's first row and column on the image, after any resize. They may lie outside it.
    pub origin: [isize; 2],
    /// Whether the window's columns are taken last to first.
    pub mirror: bool,
}

impl<'a> HostImage<'a> {
    /// All of an image of shape `[height, width, channels]` that has no gaps.
    pub fn whole(bytes: &'a [u8], [height, width, channels]: [usize; 3]) -> Self {
        let strides = [width * channels, channels, 1];
        Self {
            bytes,
            size: [height, width],
            strides,
            resized: None,
            filter: ImageFilter::default(),
            border: None,
            origin: [0; 2],
            mirror: false,
        }
    }

    /// Whether the window can be read straight from the buffer, with a fill around it.
    pub fn is_plain(&self) -> bool {
        self.resized.is_none() && self.border.is_none()
    }

    /// `[height, width]` of the image that the window lies on.
    pub fn size_under_window(&self) -> [usize; 2] {
        self.resized.unwrap_or(self.size)
    }

    /// The rows and the columns of a window of `size` that lie on the image, before any mirroring.
    pub fn covered(&self, size: [usize; 2]) -> [Range<usize>; 2] {
        [0, 1].map(|axis| {
            let clamp = |edge: i128| edge.clamp(0, size[axis] as i128) as usize;
            let start = -(self.origin[axis] as i128);
            clamp(start)..clamp(start + self.size_under_window()[axis] as i128)
        })
    }

    /// The rows and the columns of the result that show the image: those covered, after mirroring.
    pub fn shown(&self, size: [usize; 2]) -> [Range<usize>; 2] {
        let [rows, Range { start, end }] = self.covered(size);
        [rows, if self.mirror { size[1] - end..size[1] - start } else { start..end }]
    }
}

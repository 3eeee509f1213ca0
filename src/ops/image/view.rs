//! One decoded image of a batch, and the window that is taken from it.

use std::fmt;

use super::pixels::Sample;
use crate::{
    error::{Call, Error, ensure},
    ops::args::Integer,
    task::HostImage,
};

/// Borrowed pixels, and where the window of an [`image_batch`](crate::image_batch) lies on them.
///
/// The window begins at the origin and has the batch's size. It may stick out of the image on any
/// side, or miss it. Nothing is checked until the batch is made.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::{ImageOptions, ImageView, image_batch};
///
/// // Two rows of two grey pixels, with a byte of padding between the rows.
/// let frame = [1u8, 2, 0xff, 3, 4];
/// let view = ImageView::new(&frame, [2, 2, 1]).with_row_stride(3).with_origin(1, -1);
/// let options = ImageOptions::new().with_scale(1.0);
/// let x = image_batch(&[view, view.with_mirror(true)], [1, 3], &options, &Device::default());
/// assert_eq!(x.into_data(), TensorData::from([[[[0f32, 3., 4.]]], [[[4., 3., 0.]]]]));
/// ```
#[derive(Clone, Copy)]
pub struct ImageView<'a, S> {
    samples: &'a [S],
    size: [usize; 2],
    pub(super) channels: usize,
    planar: bool,
    row_stride: Option<i128>,
    origin: [i128; 2],
    mirror: bool,
}

impl<'a, S: Sample> ImageView<'a, S> {
    /// An image of shape `[height, width, channels]`, with each pixel's samples side by side.
    ///
    /// Unless there is a [row stride](Self::with_row_stride), `samples` must hold exactly that many.
    /// So an RGBA buffer that is described as RGB is refused.
    pub fn new(samples: &'a [S], [height, width, channels]: [usize; 3]) -> Self {
        let size = [height, width];
        Self {
            samples,
            size,
            channels,
            planar: false,
            row_stride: None,
            origin: [0; 2],
            mirror: false,
        }
    }

    /// An image of shape `[channels, height, width]`: all rows of one channel, then of the next.
    /// Its length must be exact, as for [`new`](Self::new).
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::{ImageOptions, ImageView, image_batch};
    ///
    /// let view = ImageView::planar(&[1u16, 2, 3, 4], [2, 1, 2]);
    /// let x = image_batch(&[view], [1, 2], &ImageOptions::new().with_scale(1.0), &Device::default());
    /// assert_eq!(x.into_data(), TensorData::from([[[[1f32, 2.]], [[3., 4.]]]]));
    /// ```
    pub fn planar(samples: &'a [S], [channels, height, width]: [usize; 3]) -> Self {
        Self { planar: true, ..Self::new(samples, [height, width, channels]) }
    }

    /// The samples, not bytes, from the start of one row to the start of the next. The last row
    /// need not be that long, and whatever follows it in the buffer is ignored.
    pub fn with_row_stride(self, samples: impl Integer) -> Self {
        Self { row_stride: Some(samples.widen()), ..self }
    }

    /// The row and the column of the image at which the window begins. The default is `(0, 0)`.
    pub fn with_origin(self, top: impl Integer, left: impl Integer) -> Self {
        Self { origin: [top.widen(), left.widen()], ..self }
    }

    /// Whether the window, with any padding in it, is flipped left to right.
    pub fn with_mirror(self, mirror: bool) -> Self {
        Self { mirror, ..self }
    }

    /// Checks the view with this index, for a window of `size`.
    pub(super) fn check(&self, call: Call, index: usize, size: [usize; 2]) -> Result<(), Error> {
        let (shape, origin) = (self.shape(), self.origin);
        let overflows = |what: fmt::Arguments| {
            Err(call.too_large(format_args!("item {index}: {what} overflows")))
        };
        if Call::new(call.op, &shape).check_input().is_err() {
            return overflows(format_args!("the size of an image of shape {shape:?}"));
        }
        let fits = |at: i128| isize::try_from(at).is_ok();
        if !(0..2).all(|axis| fits(origin[axis]) && fits(origin[axis] + size[axis] as i128)) {
            return overflows(format_args!("a window of size {size:?} at origin {origin:?}"));
        }
        let [rows, row] = self.rows().map(|len| len as i128);
        let stride = self.row_stride.unwrap_or(row);
        ensure!(
            call,
            stride >= row,
            "item {index}: row stride {stride} is below the {row} samples in a row of shape {shape:?}"
        );
        if !fits(stride) {
            return overflows(format_args!("row stride {stride}"));
        }
        let needed = if rows * row == 0 { 0 } else { (rows - 1) * stride + row };
        let len = self.samples.len();
        ensure!(
            call,
            self.row_stride.is_some() || len as i128 == needed,
            "item {index} has {len} samples; shape {shape:?} without a row stride needs exactly {needed}"
        );
        ensure!(
            call,
            len as i128 >= needed,
            "item {index} has {len} samples; shape {shape:?} with row stride {stride} needs {needed}"
        );
        Ok(())
    }

    /// A view that has been checked, as the kernels take it.
    pub(super) fn host_image(&self) -> HostImage<'a> {
        let [rows, row] = self.rows();
        // Where no row follows another, the buffer puts no bound on the stride.
        let stride = self.row_stride.filter(|_| rows > 1 && row > 0).map_or(row, |s| s as usize);
        let strides = match self.planar && self.channels > 1 {
            true => [stride, 1, self.size[0] * stride],
            false => [stride, self.channels, 1],
        };
        let (bytes, origin) =
            (bytemuck::cast_slice(self.samples), self.origin.map(|at| at as isize));
        HostImage { bytes, size: self.size, strides, origin, mirror: self.mirror }
    }

    /// The rows in the buffer, and the samples in each.
    fn rows(&self) -> [usize; 2] {
        let [height, width] = self.size;
        if self.planar { [self.channels * height, width] } else { [height, width * self.channels] }
    }
}

impl<S> ImageView<'_, S> {
    /// The shape as it was given.
    fn shape(&self) -> [usize; 3] {
        let [height, width] = self.size;
        if self.planar { [self.channels, height, width] } else { [height, width, self.channels] }
    }
}

/// Counts the samples instead of listing them.
impl<S> fmt::Debug for ImageView<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ImageView")
            .field("samples", &self.samples.len())
            .field("shape", &self.shape())
            .field("planar", &self.planar)
            .field("row_stride", &self.row_stride)
            .field("origin", &self.origin)
            .field("mirror", &self.mirror)
            .finish()
    }
}

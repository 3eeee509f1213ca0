//! One decoded image of a batch, and the window that is taken from it.

use std::fmt;

use super::{
    geometry::{Crop, Geometry, Placement, Position, Sizing},
    pixels::Sample,
};
use crate::{
    error::{Call, Error, ensure},
    ops::{args::Integer, pad::Border},
    task::{Edge, HostImage, ImageFilter},
};

/// Borrowed pixels, and where the window of an [`image_batch`](crate::image_batch) lies on them.
///
/// The image is cropped, then resized, then the window is taken, and that is mirrored. The steps
/// have this order whatever the order of the calls, and each is optional.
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
    geometry: Geometry,
    filter: ImageFilter,
    border: Option<Border>,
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
            geometry: Geometry::default(),
            filter: ImageFilter::default(),
            border: None,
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

    /// Keeps the part of `size`, `[height, width]`, that begins at this row and column. It must lie
    /// inside the image. The later steps see nothing of the rest, as if it had been cut off.
    ///
    /// With [`with_resize`](Self::with_resize) this is torchvision's `resized_crop`:
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::{ImageOptions, ImageView, image_batch};
    ///
    /// let view = ImageView::new(&[255u8, 0, 40], [1, 3, 1]).with_crop(0, 1, [1, 2]).with_resize([1, 4]);
    /// let x = image_batch(&[view], [1, 4], &ImageOptions::new().with_scale(1.0), &Device::default());
    /// assert_eq!(x.into_data(), TensorData::from([[[[0f32, 10., 30., 40.]]]]));
    /// ```
    pub fn with_crop(mut self, top: impl Integer, left: impl Integer, size: [usize; 2]) -> Self {
        self.geometry.crop = Some(Crop { corner: [top.widen(), left.widen()], size });
        self
    }

    /// Resizes the image, or its crop, to `[height, width]` with the view's
    /// [filter](Self::with_filter). No side, before or after, may be above 2²⁴.
    ///
    /// Each channel is resized by itself, so colours are not weighed by alpha.
    pub fn with_resize(mut self, size: [usize; 2]) -> Self {
        self.geometry.sizing = Sizing::Exact(size);
        self
    }

    /// How the image is resized. The default is [`ImageFilter::Bilinear`].
    pub fn with_filter(self, filter: ImageFilter) -> Self {
        Self { filter, ..self }
    }

    /// Resizes so that the shorter side has this length, and rounds the longer one down, as
    /// torchvision's `Resize(len)` does. It takes the place of [`with_resize`](Self::with_resize).
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::{ImageOptions, ImageView, image_batch};
    ///
    /// // Resize(32) and CenterCrop(28).
    /// let pixels = vec![255u8; 50 * 80 * 3];
    /// let view = ImageView::new(&pixels, [50, 80, 3]).with_shorter_side(32).with_center_crop();
    /// let x = image_batch(&[view], [28, 28], &ImageOptions::new(), &Device::default());
    /// assert_eq!(x.min().into_scalar::<f32>(), 1.0);
    /// assert_eq!(view.placement([28, 28]).offset, [-2.0, -12.0]);
    /// ```
    pub fn with_shorter_side(mut self, len: usize) -> Self {
        self.geometry.sizing = Sizing::ShorterSide(len);
        self
    }

    /// Resizes the image to just fit the window, with its proportions, and puts it in the middle,
    /// as the `LetterBox` of Ultralytics' YOLO does. It takes the place of both
    /// [`with_resize`](Self::with_resize) and [`with_origin`](Self::with_origin). A later
    /// `with_origin(0, 0)` moves the image to the top left.
    pub fn with_letterbox(mut self) -> Self {
        self.geometry.sizing = Sizing::FitWindow;
        self.with_center_crop()
    }

    /// The row and the column at which the window begins, on the image after its crop and resize.
    /// The default is `(0, 0)`.
    pub fn with_origin(mut self, top: impl Integer, left: impl Integer) -> Self {
        self.geometry.position = Position::At([top.widen(), left.widen()]);
        self
    }

    /// Puts the window in the middle of the image, after its crop and resize, with the rounding of
    /// torchvision's `CenterCrop`. An image that is smaller than the window is padded. It takes the
    /// place of [`with_origin`](Self::with_origin).
    pub fn with_center_crop(mut self) -> Self {
        self.geometry.position = Position::Center;
        self
    }

    /// What the window shows outside the image, in place of the batch's fill: [`Border::Edge`],
    /// [`Reflect`](Border::Reflect), [`Symmetric`](Border::Symmetric) or [`Wrap`](Border::Wrap). It
    /// surrounds the image after its crop and resize.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::{ImageView, prelude::*};
    ///
    /// let view = ImageView::new(&[1u8, 2, 3], [1, 3, 1]).with_origin(0, -2).with_border(Border::Reflect);
    /// let x = image_batch(&[view], [1, 6], &ImageOptions::new().with_scale(1.0), &Device::default());
    /// assert_eq!(x.into_data(), TensorData::from([[[[3f32, 2., 1., 2., 3., 2.]]]]));
    /// ```
    pub fn with_border(self, border: Border) -> Self {
        Self { border: Some(border), ..self }
    }

    /// Whether the window, with any padding in it, is flipped left to right.
    pub fn with_mirror(mut self, mirror: bool) -> Self {
        self.geometry.mirror = mirror;
        self
    }

    /// Where the image's points land in a batch of this `size`, after all the steps. Boxes and
    /// keypoints follow their image with it.
    pub fn placement(&self, size: [usize; 2]) -> Placement {
        self.geometry.placement(self.size, size)
    }

    /// Checks the view with this index, for a window of `size`.
    pub(super) fn check(&self, call: Call, index: usize, size: [usize; 2]) -> Result<(), Error> {
        let shape = self.shape();
        let overflows = |what: fmt::Arguments| {
            Err(call.too_large(format_args!("item {index}: {what} overflows")))
        };
        if Call::new(call.op, &shape).check_input().is_err() {
            return overflows(format_args!("the size of an image of shape {shape:?}"));
        }
        self.geometry.check(call, index, self.size, size)?;
        self.check_border(call, index)?;
        let [rows, row] = self.rows().map(|len| len as i128);
        let stride = self.row_stride.unwrap_or(row);
        ensure!(
            call,
            stride >= row,
            "item {index}: row stride {stride} is below the {row} samples in a row of shape {shape:?}"
        );
        if isize::try_from(stride).is_err() {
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

    fn check_border(&self, call: Call, index: usize) -> Result<(), Error> {
        let Some(border) = self.border else {
            return Ok(());
        };
        ensure!(
            call,
            self.edge().is_some(),
            "item {index}: border {border:?} is not Edge, Reflect, Symmetric or Wrap; a constant is given with ImageOptions::with_fill"
        );
        let size = self.geometry.crop_of(self.size).size;
        ensure!(
            call,
            !size.contains(&0),
            "item {index}: border {border:?} needs pixels, and the image has size {size:?}"
        );
        Ok(())
    }

    /// The border, if it only moves pixels.
    fn edge(&self) -> Option<Edge> {
        match self.border? {
            Border::Edge => Some(Edge::Replicate),
            Border::Reflect => Some(Edge::Reflect),
            Border::Symmetric => Some(Edge::Symmetric),
            Border::Wrap => Some(Edge::Wrap),
            _ => None,
        }
    }

    /// A view that has been checked, for a window of this size, as the kernels take it.
    pub(super) fn host_image(&self, window: [usize; 2]) -> HostImage<'a> {
        let [rows, row] = self.rows();
        // Where no row follows another, the buffer puts no bound on the stride.
        let stride = self.row_stride.filter(|_| rows > 1 && row > 0).map_or(row, |s| s as usize);
        let strides = match self.planar && self.channels > 1 {
            true => [stride, 1, self.size[0] * stride],
            false => [stride, self.channels, 1],
        };
        let Crop { corner, size } = self.geometry.crop_of(self.size);
        // An empty crop may begin past the buffer's end.
        let samples = match size.contains(&0) {
            true => &[],
            false => {
                &self.samples[corner[0] as usize * strides[0] + corner[1] as usize * strides[1]..]
            }
        };
        let resized = self.geometry.resized(size, window);
        HostImage {
            bytes: bytemuck::cast_slice(samples),
            size,
            strides,
            resized: (resized != size).then_some(resized),
            filter: self.filter,
            border: self.edge(),
            origin: self.geometry.origin(resized, window).map(|at| at as isize),
            mirror: self.geometry.mirror,
        }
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
            .field("geometry", &self.geometry)
            .field("filter", &self.filter)
            .field("border", &self.border)
            .finish()
    }
}

//! Decoded images of any sizes to one normalized batch.

use burn::{
    backend::{DispatchTensor, TensorMetadata},
    tensor::{Device, Tensor},
};

use super::{options::ImageOptions, pixels::Sample, view::ImageView};
use crate::{
    dispatch::pixels,
    error::{Call, Error, OrPanic, ensure},
    ops::lengths::{Lengths, Spans},
    task::HostImages,
};

const OP: &str = "image_batch";

/// Takes a window of `size`, `[height, width]`, from each image, and makes of them one normalized
/// tensor `(N, C, height, width)`, in one pass.
///
/// Each [`ImageView`] may first be cropped and resized. Outside an image stands the
/// [fill](ImageOptions::with_fill), or its [border](ImageView::with_border). Only the samples
/// inside the windows are computed, and cross to a GPU, at their own width and in one upload.
///
/// # Panics
///
/// If there is no view, the views differ in their channels, a buffer does not fit its shape and
/// stride, a stride is below its row's length, a crop lies outside its image, an empty image is
/// resized or given a border, an origin or a size overflows, the options do not fit the channels,
/// or the device lacks the dtype.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::{ImageView, prelude::*};
///
/// let (wide, narrow) = ([0u8, 255, 0], [255u8]);
/// let views = [ImageView::new(&wide, [1, 3, 1]).with_origin(0, 1), ImageView::new(&narrow, [1, 1, 1])];
/// let options = ImageOptions::new().with_mean(0.5).with_std(0.5).with_fill(0);
/// let x = image_batch(&views, [1, 2], &options, &Device::default());
/// assert_eq!(x.into_data(), TensorData::from([[[[1f32, -1.]]], [[[1., -1.]]]]));
/// ```
#[track_caller]
pub fn image_batch<S: Sample>(
    views: &[ImageView<S>],
    size: [usize; 2],
    options: &ImageOptions,
    device: &Device,
) -> Tensor<4> {
    try_image_batch(views, size, options, device).or_panic()
}

/// [`image_batch`], returning its error.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::{ImageOptions, ImageView, try_image_batch};
///
/// let views = [12, 11].map(|len| ImageView::new(&[0u8; 12][..len], [2, 2, 3]));
/// let error = try_image_batch(&views, [2, 2], &ImageOptions::new(), &Device::default());
/// assert!(error.unwrap_err().to_string().contains("item 1 has 11 samples"));
/// ```
pub fn try_image_batch<S: Sample>(
    views: &[ImageView<S>],
    size: [usize; 2],
    options: &ImageOptions,
    device: &Device,
) -> Result<Tensor<4>, Error> {
    batch(views, size, options, device).map(Tensor::from_dispatch)
}

/// [`image_batch`], with the [`Lengths`] of what each image covers of its window.
#[track_caller]
pub fn image_batch_with_lengths<S: Sample>(
    views: &[ImageView<S>],
    size: [usize; 2],
    options: &ImageOptions,
    device: &Device,
) -> (Tensor<4>, Lengths) {
    try_image_batch_with_lengths(views, size, options, device).or_panic()
}

/// [`image_batch_with_lengths`], returning its error.
pub fn try_image_batch_with_lengths<S: Sample>(
    views: &[ImageView<S>],
    size: [usize; 2],
    options: &ImageOptions,
    device: &Device,
) -> Result<(Tensor<4>, Lengths), Error> {
    let batch = batch(views, size, options, device)?;
    let shape = batch.shape();
    let spans = views.iter().flat_map(|view| {
        let [rows, columns] = view.host_image(size).shown(size);
        [0..shape[1], rows, columns]
    });
    let lengths = Lengths::new(OP, &batch, Spans::collect(OP, &shape, spans)?);
    Ok((Tensor::from_dispatch(batch), lengths))
}

fn batch<S: Sample>(
    views: &[ImageView<S>],
    size: [usize; 2],
    options: &ImageOptions,
    device: &Device,
) -> Result<DispatchTensor, Error> {
    let call = Call::new(OP, &[]);
    ensure!(call, !views.is_empty(), "the list of views is empty");
    let (count, channels) = (views.len(), views[0].channels);
    for (index, view) in views.iter().enumerate() {
        view.check(call, index, size)?;
        let own = view.channels;
        ensure!(call, own == channels, "item {index} has {own} channels, and item 0 {channels}");
    }
    let lens = [count, channels, size[0], size[1]].map(|len| len as i128);
    let mut output = call.output_shape(lens.into_iter(), format_args!("size {size:?}"))?;
    output[1] = options.planes(channels);
    let affine = options.affine(call, S::WHITE, output[1], options.dtype_on(call, device)?)?;
    let fill = options.fill(call, S::WHITE, channels)?;

    let get = |index: usize| views[index].host_image(size);
    let (sample, fill) = (S::dtype(), fill.as_deref());
    let images = HostImages { count, size, channels, sample, fill, get: &get };
    Ok(pixels::from_images(call, &images, affine, output, device.as_dispatch())?.float())
}

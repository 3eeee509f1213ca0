//! Decoded pixels to a normalized tensor, and back.

use burn::{
    backend::{DispatchTensor, TensorMetadata},
    tensor::{Device, Shape, Tensor},
};

use super::{
    options::ImageOptions,
    pixels::{Pixels, Sample},
    plan::{last_three, planes_shape},
};
use crate::{
    dispatch::{Operand, host, pixels},
    error::{Call, Error, OrPanic, ensure},
    ops::tensor::primitive,
    task::{Affine, Arrangement, Direction, HostImage, HostImages},
};

const INTO_BYTES: &str = "image_into_bytes";

/// Makes a normalized tensor `(.., C, H, W)` from decoded pixels of shape `(.., H, W, C)`.
///
/// `pixels` is one buffer of `u8` or `u16`, or a list with a buffer for each image (see
/// [`Pixels`]). The samples cross to a GPU at their own width and are converted there.
///
/// # Panics
///
/// If the buffers do not have the size that `shape` says, the options do not fit the channels, or
/// the device lacks the dtype.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::prelude::*;
///
/// let options = ImageOptions::new().with_mean(0.5).with_std(0.5);
/// let x = image_from_bytes(&[0u8, 255, 255, 0], [1, 2, 2], &options, &Device::default());
/// assert_eq!(x.into_data(), TensorData::from([[[-1f32, 1.]], [[1., -1.]]]));
/// ```
#[track_caller]
pub fn image_from_bytes<P: Pixels, const D: usize>(
    pixels: &[P],
    shape: [usize; D],
    options: &ImageOptions,
    device: &Device,
) -> Tensor<D> {
    try_image_from_bytes(pixels, shape, options, device).or_panic()
}

/// [`image_from_bytes`], returning its error.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::{ImageOptions, try_image_from_bytes};
///
/// let short = try_image_from_bytes(&[0u8; 11], [2, 2, 3], &ImageOptions::new(), &Device::default());
/// assert!(short.is_err());
/// ```
pub fn try_image_from_bytes<P: Pixels, const D: usize>(
    pixels: &[P],
    shape: [usize; D],
    options: &ImageOptions,
    device: &Device,
) -> Result<Tensor<D>, Error> {
    let buffers = P::buffers(pixels);
    from_buffers(&buffers, P::SEPARATE, shape.into(), options, device).map(Tensor::from_dispatch)
}

fn from_buffers<S: Sample>(
    buffers: &[&[S]],
    separate: bool,
    shape: Shape,
    options: &ImageOptions,
    device: &Device,
) -> Result<DispatchTensor, Error> {
    let call = Call::new("image_from_bytes", &shape).check_input()?;
    let [height, width, channels] = last_three(call)?;
    let (count, each) = match separate {
        true => (shape[..shape.len() - 3].iter().product(), height * width * channels),
        false => (1, shape.num_elements()),
    };
    ensure!(call, buffers.len() == count, "got {} buffers for {count} images", buffers.len());
    for (index, buffer) in buffers.iter().enumerate() {
        ensure!(
            call,
            buffer.len() == each,
            "buffer {index} has {} samples; expected {each}",
            buffer.len()
        );
    }
    let planes = options.planes(channels);
    let affine = options.affine(call, S::WHITE, planes, options.dtype_on(call, device)?)?;

    let image = height * width * channels;
    let get = |index: usize| {
        let samples = if separate { buffers[index] } else { &buffers[0][index * image..][..image] };
        HostImage::whole(bytemuck::cast_slice(samples), [height, width, channels])
    };
    let count = shape[..shape.len() - 3].iter().product();
    let size = [height, width];
    let images = HostImages { count, size, channels, sample: S::dtype(), fill: None, get: &get };
    let output = planes_shape(&shape, planes);
    pixels::from_whole_images(call, &images, affine, output, device.as_dispatch())
        .map(Operand::float)
}

/// Undoes [`image_from_bytes`]: turns `(.., C, H, W)` into samples in the order `(.., H, W, C)`.
///
/// Values are clamped to the sample's range and rounded half to even, and NaN becomes 0. A
/// dropped alpha channel does not come back.
///
/// # Panics
///
/// If the rank is below 3, the options do not fit the channels, or the device cannot be read. A
/// browser's GPU can be read only by [`image_into_bytes_async`].
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::prelude::*;
///
/// let x = Tensor::<3>::from_floats([[[0.5, 2.0]], [[-1.0, f32::NAN]]], &Device::default());
/// let bytes: Vec<u8> = image_into_bytes(x, &ImageOptions::new());
/// assert_eq!(bytes, [128, 0, 255, 0]);
/// ```
#[track_caller]
pub fn image_into_bytes<S: Sample, const D: usize>(
    tensor: Tensor<D>,
    options: &ImageOptions,
) -> Vec<S> {
    try_image_into_bytes(tensor, options).or_panic()
}

/// [`image_into_bytes`], returning its error.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::{ImageOptions, try_image_into_bytes};
///
/// let grey = Tensor::<3>::zeros([1, 2, 2], &Device::default());
/// assert!(try_image_into_bytes::<u8, 3>(grey, &ImageOptions::new().with_bgr(true)).is_err());
/// ```
pub fn try_image_into_bytes<S: Sample, const D: usize>(
    tensor: Tensor<D>,
    options: &ImageOptions,
) -> Result<Vec<S>, Error> {
    host::wait(INTO_BYTES, "use image_into_bytes_async", image_into_bytes_async(tensor, options))
}

/// [`try_image_into_bytes`], without blocking on the device.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::{Error, ImageOptions, image_into_bytes_async};
///
/// async fn to_canvas(image: Tensor<3>) -> Result<Vec<u8>, Error> {
///     image_into_bytes_async(image, &ImageOptions::new()).await
/// }
/// # let white = Tensor::ones([4, 1, 1], &Device::default());
/// # assert_eq!(burn::tensor::read_sync(to_canvas(white)).unwrap(), [255; 4]);
/// ```
pub async fn image_into_bytes_async<S: Sample, const D: usize>(
    tensor: Tensor<D>,
    options: &ImageOptions,
) -> Result<Vec<S>, Error> {
    let x = primitive(tensor.without_autodiff());
    let shape = x.shape();
    let call = Call::new(INTO_BYTES, &shape);
    let [channels, _, _] = last_three(call)?;
    let affine = Affine {
        direction: Direction::Restore,
        arrangement: Arrangement::Pixels,
        dtype: S::dtype(),
        ..options.affine(call, S::WHITE, channels, x.dtype())?
    };
    let mut output = shape.clone();
    output[D - 3..].rotate_left(1);
    pixels::to_host(call.op, Operand::Float(x), affine, output).await
}

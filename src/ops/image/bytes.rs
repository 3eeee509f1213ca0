//! Decoded pixels to a normalized tensor, and back.

use burn::{
    backend::{Dispatch, DispatchTensor, TensorMetadata},
    tensor::{DType, Device, FloatDType, Shape, Tensor, TensorData},
};

use super::{
    PerChannel, Pixels, Sample, per_channel,
    plan::{last_three, planes_shape},
};
use crate::{
    error::{Call, Error, OrPanic, ensure},
    kernels::{Affine, Direction, Kernel, Layout, Operand, Packed, Site, Target, Task, cpu},
    ops::{primitive, route},
};

/// How [`image_from_bytes`] and [`image_into_bytes`] relate samples to floats:
/// `x = (sample / scale - mean) / std`.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::prelude::*;
///
/// // YOLOX takes BGR in 0..=255.
/// let options = ImageOptions::new().with_scale(1.0).with_bgr(true).with_drop_alpha(true);
/// let x = image_from_bytes(&[1u8, 2, 3, 255], [1, 1, 4], &options, &Device::default());
/// assert_eq!(x.into_data(), TensorData::from([[[3f32]], [[2.]], [[1.]]]));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct ImageOptions {
    mean: PerChannel,
    std: PerChannel,
    scale: Option<f64>,
    bgr: bool,
    drop_alpha: bool,
    dtype: FloatDType,
}

impl Default for ImageOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl ImageOptions {
    /// Every channel as it comes, scaled to `0..=1`, in f32.
    pub fn new() -> Self {
        Self {
            mean: 0.0.into(),
            std: 1.0.into(),
            scale: None,
            bgr: false,
            drop_alpha: false,
            dtype: FloatDType::F32,
        }
    }

    /// The mean of each of the tensor's channels, in the tensor's order.
    pub fn with_mean(self, mean: impl Into<PerChannel>) -> Self {
        Self { mean: mean.into(), ..self }
    }

    /// The standard deviation of each of the tensor's channels, in the tensor's order.
    pub fn with_std(self, std: impl Into<PerChannel>) -> Self {
        Self { std: std.into(), ..self }
    }

    /// What samples are divided by. The default is 255 for `u8` and 65535 for `u16`.
    pub fn with_scale(self, scale: f64) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// Whether the first and third channels change places, from BGR to RGB or back.
    pub fn with_bgr(self, bgr: bool) -> Self {
        Self { bgr, ..self }
    }

    /// Whether [`image_from_bytes`] leaves out the last of two or four channels.
    pub fn with_drop_alpha(self, drop_alpha: bool) -> Self {
        Self { drop_alpha, ..self }
    }

    /// The dtype of the tensor that [`image_from_bytes`] makes.
    pub fn with_dtype(self, dtype: FloatDType) -> Self {
        Self { dtype, ..self }
    }

    /// The conversion from samples to a tensor with this many channels of `dtype`.
    fn affine(
        &self,
        call: Call,
        white: f64,
        channels: usize,
        dtype: DType,
    ) -> Result<Affine, Error> {
        let scale = self.scale.unwrap_or(white);
        let computed = per_channel::as_computed(scale, dtype);
        ensure!(
            call,
            computed.is_finite() && computed != 0.0,
            "scale {scale:?} must be finite and not zero"
        );
        ensure!(
            call,
            !self.bgr || matches!(channels, 3 | 4),
            "bgr needs 3 or 4 channels, not {channels}"
        );
        let [mean, std] =
            per_channel::checked(call, channels, dtype, self.mean.clone(), self.std.clone())?;
        Ok(Affine {
            scale,
            bgr: self.bgr,
            ..Affine::new(Direction::Normalize, Layout::Planes, mean, std, dtype)
        })
    }
}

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
    let dtype = DType::from(options.dtype);
    ensure!(call, device.supports_dtype(dtype), "the device lacks dtype {}", dtype.name());
    let channels = channels - usize::from(options.drop_alpha && matches!(channels, 2 | 4));
    let affine = options.affine(call, S::WHITE, channels, dtype)?;
    let output = planes_shape(&shape, channels);
    let mut kernel = Kernel::new(call.op, shape.clone(), output, Task::Affine(affine.clone()));

    let device = device.as_dispatch();
    let site = device.site();
    route::check_size(site, &kernel, dtype)?;
    let buffers: Vec<&[u8]> = buffers.iter().map(|&buffer| bytemuck::cast_slice(buffer)).collect();
    let tensor = if matches!(site, Site::Gpu { .. }) && !kernel.is_all_zeros() {
        let packed = Packed { shape, sample: S::dtype() };
        kernel.input = Shape::new([packed.words()]);
        let mut words = vec![0u32; packed.words()];
        let slots = bytemuck::cast_slice_mut(&mut words).chunks_mut(each * size_of::<S>());
        for (slot, buffer) in slots.zip(buffers) {
            slot.copy_from_slice(buffer);
        }
        kernel.task = Task::Affine(Affine { packed: Some(packed), ..affine });
        let words = TensorData::new(words, kernel.input.clone());
        route::unary::<Dispatch>(&kernel, Operand::from_data(words, device))
    } else {
        Operand::from_data(cpu::convert_images(&kernel, &affine, &buffers, S::dtype()), device)
    };
    Ok(tensor.float())
}

/// Undoes [`image_from_bytes`]: turns `(.., C, H, W)` into samples in the order `(.., H, W, C)`.
///
/// Values are clamped to the sample's range and rounded half to even, and NaN becomes 0. A
/// dropped alpha channel does not come back.
///
/// # Panics
///
/// If the rank is below 3, the options do not fit the channels, or the device cannot be read.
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
    let x = primitive(tensor.without_autodiff());
    let shape = x.shape();
    let call = Call::new("image_into_bytes", &shape);
    let [channels, _, _] = last_three(call)?;
    let mut affine = Affine {
        direction: Direction::Restore,
        layout: Layout::Pixels,
        dtype: S::dtype(),
        ..options.affine(call, S::WHITE, channels, x.dtype())?
    };
    let (mut output, len) = (shape.clone(), shape.num_elements());
    output[D - 3..].rotate_left(1);
    if len == 0 {
        return Ok(Vec::new());
    }

    let site = x.device().site();
    if let Site::Gpu { .. } = site {
        let packed = Packed { shape: output, sample: S::dtype() };
        output = Shape::new([packed.words()]);
        affine.dtype = DType::U32;
        affine.packed = Some(packed);
    }
    let (op, dtype) = (call.op, affine.dtype);
    let kernel = Kernel::new(op, shape, output, Task::Affine(affine));
    route::check_size(site, &kernel, dtype)?;
    let x = Operand::<Dispatch>::Float(x);
    let data = match site {
        Site::Foreign => cpu::launch(&kernel, x.read(op)?, None),
        _ => route::unary(&kernel, x).read(op)?,
    };
    Ok(match site {
        Site::Gpu { .. } => bytemuck::cast_slice(data.as_bytes())[..len].to_vec(),
        _ => data.try_into_vec().expect("the kernel wrote samples"),
    })
}

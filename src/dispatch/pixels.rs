//! The route of an image kernel whose pixels are in host memory, on the way in or on the way out.
//!
//! They cross to or from a GPU at their own width, packed into words.

use burn::{
    backend::{Dispatch, DispatchDevice, TensorMetadata},
    tensor::{DType, Element, Shape, TensorData},
};
use bytemuck::Pod;

use super::{
    device::{DeviceKind, KnownDevice},
    host, limits, route,
};
use crate::{
    error::{Call, Error},
    kernels::cpu,
    operand::Operand,
    task::{Affine, Extra, HostImages, Kernel, Packed, Task},
};

/// Maps the images' windows to planes of shape `output`. The host does any resize, for a GPU too,
/// since a photo is mostly far larger than its window and would cost more to upload.
pub(crate) fn from_images(
    call: Call,
    images: &HostImages,
    affine: Affine,
    output: Shape,
    device: &DispatchDevice,
) -> Result<Operand<Dispatch>, Error> {
    let kind = device.kind();
    limits::check(kind, call, &output, affine.dtype)?;
    #[cfg(feature = "cube")]
    if matches!(kind, DeviceKind::Gpu { .. }) && !output.contains(&0) {
        use crate::kernels::cube::image_buffer;
        let words = cpu::with_prepared(call, images, |images| {
            let len = image_buffer::len(call, images)?;
            limits::check(kind, call, &[len], DType::U32)?;
            image_buffer::pack(call, images, len)
        })?;
        let shape = Shape::new([images.count, images.size[0], images.size[1], images.channels]);
        let packed = Some(Packed { shape, sample: images.sample, windowed: true });
        return Ok(unpack(call.op, words, Affine { packed, ..affine }, output, device));
    }
    Ok(Operand::from_data(cpu::from_images(call, images, &affine, output)?, device))
}

/// [`from_images`], where each window is a whole image without gaps and `call` has their shape.
/// A GPU then needs no table, and reads each pixel once for all its planes.
pub(crate) fn from_whole_images(
    call: Call,
    images: &HostImages,
    affine: Affine,
    output: Shape,
    device: &DispatchDevice,
) -> Result<Operand<Dispatch>, Error> {
    let kind = device.kind();
    if !matches!(kind, DeviceKind::Gpu { .. }) || output.contains(&0) {
        return from_images(call, images, affine, output, device);
    }
    limits::check(kind, call, &output, affine.dtype)?;
    let packed = Packed { shape: call.shape.into(), sample: images.sample, windowed: false };
    let len = packed.words();
    limits::check(kind, call, &[len], DType::U32)?;
    let mut bytes = call.reserve::<u8>(4 * len)?;
    (0..images.count).for_each(|index| bytes.extend_from_slice((images.get)(index).bytes));
    bytes.resize(4 * len, 0);
    let words = TensorData::from_bytes_vec(bytes, [len], DType::U32);
    Ok(unpack(call.op, words, Affine { packed: Some(packed), ..affine }, output, device))
}

/// Uploads packed pixels, and maps them on the device.
fn unpack(
    op: &'static str,
    words: TensorData,
    affine: Affine,
    output: Shape,
    device: &DispatchDevice,
) -> Operand<Dispatch> {
    let words = Operand::from_data(words, device);
    route::unary(&Kernel::new(op, words.shape(), output, Task::Affine(affine)), words)
}

/// Maps planes to the samples of pixels of shape `output`.
pub(crate) async fn to_host<S: Element + Pod>(
    op: &'static str,
    x: Operand<Dispatch>,
    mut affine: Affine,
    mut output: Shape,
) -> Result<Vec<S>, Error> {
    let (kind, len) = (x.device().kind(), output.num_elements());
    if len == 0 {
        return Ok(Vec::new());
    }
    if let DeviceKind::Gpu { .. } = kind {
        let packed = Packed { shape: output, sample: S::dtype(), windowed: false };
        output = Shape::new([packed.words()]);
        affine = Affine { dtype: DType::U32, packed: Some(packed), ..affine };
    }
    let dtype = affine.dtype;
    let kernel = Kernel::new(op, x.shape(), output, Task::Affine(affine));
    route::check_room(kind, &[(&kernel, dtype)])?;
    let data = match kind {
        DeviceKind::Foreign => cpu::try_run(&kernel, host::read(op, x).await?, Extra::None)?,
        DeviceKind::Cpu | DeviceKind::Gpu { .. } => route::unary(&kernel, x).read(op).await?,
    };
    if let DeviceKind::Gpu { .. } = kind {
        let mut samples = Call::new(op, &kernel.input).reserve(len)?;
        samples.extend_from_slice(&bytemuck::cast_slice(data.as_bytes())[..len]);
        return Ok(samples);
    }
    Ok(data.try_into_vec().expect("the kernel wrote samples"))
}

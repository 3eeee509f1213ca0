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
    limits, route,
};
use crate::{
    error::{Call, Error},
    kernels::{cpu, stock::Operand},
    task::{Affine, Extra, Kernel, Packed, Task, Windows},
};

/// Maps the windows to planes of shape `output`.
pub(crate) fn from_host(
    call: Call,
    windows: &Windows,
    affine: Affine,
    output: Shape,
    device: &DispatchDevice,
) -> Result<Operand<Dispatch>, Error> {
    let kind = device.kind();
    limits::check(kind, call, &output, affine.dtype)?;
    if !matches!(kind, DeviceKind::Gpu { .. }) || output.contains(&0) {
        return Ok(Operand::from_data(cpu::from_windows(call, windows, &affine, output)?, device));
    }
    let packed = Packed { shape: call.shape.into(), sample: windows.sample };
    let input = Shape::new([packed.words()]);
    limits::check(kind, call, &input, DType::U32)?;
    let mut words = call.reserve::<u32>(packed.words())?;
    words.resize(packed.words(), 0);
    let each = windows.size[0] * windows.size[1] * windows.channels * windows.sample.size();
    let slots = bytemuck::cast_slice_mut(&mut words).chunks_exact_mut(each);
    for (slot, index) in slots.zip(0..windows.count) {
        slot.copy_from_slice((windows.get)(index).bytes);
    }
    let words = Operand::from_data(TensorData::new(words, input.clone()), device);
    let task = Task::Affine(Affine { packed: Some(packed), ..affine });
    Ok(route::unary::<Dispatch>(&Kernel::new(call.op, input, output, task), words))
}

/// Maps planes to the samples of pixels of shape `output`.
pub(crate) fn to_host<S: Element + Pod>(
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
        let packed = Packed { shape: output, sample: S::dtype() };
        output = Shape::new([packed.words()]);
        affine = Affine { dtype: DType::U32, packed: Some(packed), ..affine };
    }
    let dtype = affine.dtype;
    let kernel = Kernel::new(op, x.shape(), output, Task::Affine(affine));
    route::check_room(kind, &[(&kernel, dtype)])?;
    let data = match kind {
        DeviceKind::Foreign => cpu::try_run(&kernel, route::read(op, x)?, Extra::None)?,
        DeviceKind::Cpu | DeviceKind::Gpu { .. } => route::unary(&kernel, x).read(op)?,
    };
    if let DeviceKind::Gpu { .. } = kind {
        let mut samples = Call::new(op, &kernel.input).reserve(len)?;
        samples.extend_from_slice(&bytemuck::cast_slice(data.as_bytes())[..len]);
        return Ok(samples);
    }
    Ok(data.try_into_vec().expect("the kernel wrote samples"))
}

//! Runs the conversion of a tensor of pixels to planes.

use burn::{backend::TensorMetadata, tensor::DType};

use crate::{
    dispatch::{Operand, Primitives, route},
    error::{Call, Error, ensure},
    task::{AxisMap, Kernel},
};

#[track_caller]
pub(super) fn run<B: Primitives>(kernel: &Kernel, x: Operand<B>) -> Result<Operand<B>, Error> {
    let Kernel { op, input, output, .. } = kernel;
    let dtype = kernel.dtype(x.dtype());
    let known = dtype == x.dtype() || dtype == DType::F32;
    let supported = known || B::supports_dtype(&x.device(), dtype);
    ensure!(Call::new(op, input), supported, "the device lacks dtype {}", dtype.name());

    // The gradient of a kernel that drops alpha would have to add a channel, which no kernel of
    // this kind can. So where a gradient may be needed, a slice drops the alpha first.
    let drops_alpha = output.num_elements() < input.num_elements();
    if drops_alpha && x.dtype().is_float() && B::ad_enabled(&x.device()) {
        let last = input.len() - 1;
        let opaque = AxisMap::slice(input[last], &(..-1).into());
        let slice = Kernel::along(op, input.clone(), last, opaque);
        let rest = Kernel { input: slice.output.clone(), ..kernel.clone() };
        return Ok(route::unary(&rest, route::unary(&slice, x)));
    }
    Ok(route::unary(kernel, x))
}

//! The image ops as elementwise stock ops.

use burn::{
    backend::{Backend, TensorMetadata, tensor::FloatTensor},
    tensor::DType,
};

use crate::{
    kernels::stock::support::{cast, floats, indices, widen},
    operand::Operand,
    task::{Affine, Direction},
};

/// Images from bytes and into bytes are converted on the host, and do not come here.
pub(crate) fn run<B: Backend>(x: Operand<B>, affine: &Affine, output: &[usize]) -> FloatTensor<B> {
    let mut axes: Vec<_> = (0..x.rank()).collect();
    affine.to_output_order(&mut axes);
    let x = if axes.is_sorted() { x } else { x.permute(&axes) };
    let real = if affine.dtype == DType::F64 { DType::F64 } else { DType::F32 };
    let mut x = match x {
        Operand::Float(x) if [x.dtype(), real].contains(&DType::F64) => cast::<B>(x, real),
        Operand::Float(x) => widen::<B>(x),
        x => B::int_into_float(x.int(), real.into()),
    };
    let axis = affine.channel_axis(axes.len());
    if affine.bgr || x.shape()[axis] != output[axis] {
        let sources = (0..output[axis]).map(|channel| affine.source_channel(channel) as i64);
        let sources = indices::<B>(sources.collect(), &x.device());
        x = B::float_select(x, axis, sources);
    }

    let mut shape = vec![1; axes.len()];
    shape[axis] = affine.mean.len();
    let mean = shifts(affine).then(|| floats::<B>(affine.mean.to_vec(), &shape, &x));
    let std = floats::<B>(affine.std.to_vec(), &shape, &x);
    if affine.scale != 1.0 {
        // Not `div_scalar`, which a backend may turn into a product.
        shape.fill(1);
        let scale = floats::<B>(vec![affine.scale], &shape, &x);
        x = B::float_div(x, scale);
    }
    let x = match affine.direction {
        Direction::Normalize => B::float_div(mean.into_iter().fold(x, B::float_sub), std),
        Direction::Restore => mean.into_iter().fold(B::float_mul(x, std), B::float_add),
    };
    cast::<B>(x, affine.dtype)
}

/// Whether the mean changes anything. A gradient's is the zero that keeps even another zero's sign.
fn shifts(affine: &Affine) -> bool {
    let neutral: f64 = match affine.direction {
        Direction::Normalize => 0.0,
        Direction::Restore => -0.0,
    };
    affine.mean.iter().any(|mean| mean.to_bits() != neutral.to_bits())
}

#[cfg(all(test, feature = "flex"))]
mod tests {
    use burn::{backend::Dispatch, prelude::*};

    use super::*;
    use crate::task::Arrangement;

    #[test]
    fn channels_are_swapped_and_dropped_and_the_dtype_changes() {
        let (mean, std) = ([1.0, 0.0, 0.0][..].into(), [1.0, 2.0, 4.0][..].into());
        let affine = Affine::new(Direction::Normalize, Arrangement::Planes, mean, std, DType::F64);
        let affine = Affine { bgr: true, scale: 0.5, ..affine };
        let planes = |x| Tensor::<3>::from_dispatch(run::<Dispatch>(x, &affine, &[3, 1, 1]));
        let (device, want) =
            (Device::flex().autodiff(), TensorData::from([[[5f64]], [[2.]], [[0.5]]]));
        let ints = Tensor::<3, Int>::from_ints([[[1, 2, 3, 4]]], &device);
        assert_eq!(planes(Operand::Int(ints.clone().into_dispatch())).into_data(), want);

        let x = ints.float().require_grad();
        let y = planes(Operand::Float(x.clone().into_dispatch()));
        assert_eq!(y.to_data(), want);
        let grad = x.grad(&y.backward()).unwrap();
        assert_eq!(grad.into_data(), TensorData::from([[[0.5f32, 1., 2., 0.]]]));
    }
}

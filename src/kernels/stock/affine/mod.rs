//! The image ops as elementwise stock ops.

use burn::{
    backend::{Backend, TensorMetadata, tensor::FloatTensor},
    tensor::FloatDType,
};

use crate::{
    kernels::stock::{
        operand::Operand,
        support::{cast, widen},
    },
    task::{Affine, Direction},
};

/// Images from bytes and into bytes are converted on the host, and do not come here.
pub(crate) fn run<B: Backend>(
    x: Operand<B>,
    affine: &Affine,
    upload: impl Fn(Vec<f64>, &[usize], &FloatTensor<B>) -> FloatTensor<B>,
) -> FloatTensor<B> {
    let mut axes: Vec<_> = (0..x.rank()).collect();
    affine.to_output_order(&mut axes);
    let x = if axes.is_sorted() { x } else { x.permute(&axes) };
    let mut x = match x {
        Operand::Float(x) => widen::<B>(x),
        x => B::int_into_float(x.int(), FloatDType::F32),
    };

    let mut shape = statistics_shape(affine, axes.len());
    let mean = shifts(affine).then(|| upload(affine.mean.to_vec(), &shape, &x));
    let std = upload(affine.std.to_vec(), &shape, &x);
    if affine.scale != 1.0 {
        // Not `div_scalar`, which a backend may turn into a product.
        shape.fill(1);
        let scale = upload(vec![affine.scale], &shape, &x);
        x = B::float_div(x, scale);
    }
    let x = match affine.direction {
        Direction::Normalize => B::float_div(mean.into_iter().fold(x, B::float_sub), std),
        Direction::Restore => mean.into_iter().fold(B::float_mul(x, std), B::float_add),
    };
    cast::<B>(x, affine.dtype)
}

/// The shape in which the statistics broadcast to an output of this rank.
pub(crate) fn statistics_shape(affine: &Affine, rank: usize) -> Vec<usize> {
    let mut shape = vec![1; rank];
    shape[affine.channel_axis(rank)] = affine.mean.len();
    shape
}

/// Whether the mean changes anything. A gradient's is the zero that keeps even another zero's sign.
pub(crate) fn shifts(affine: &Affine) -> bool {
    let neutral: f64 = match affine.direction {
        Direction::Normalize => 0.0,
        Direction::Restore => -0.0,
    };
    affine.mean.iter().any(|mean| mean.to_bits() != neutral.to_bits())
}

//! Turns the image ops' arguments into a kernel.

use burn::tensor::{DType, Shape};

use super::per_channel::{self, PerChannel};
use crate::{
    dispatch::{Operand, Primitives, route},
    error::{Call, Error, OrPanic, ensure},
    task::{Affine, Arrangement, Direction, Kernel, Task},
};

/// A checked image conversion or normalization, for [`ImageOps`](super::ImageOps).
///
/// ```
/// use burn::tensor::DType;
/// use burn_shapeops::backend::ImagePlan;
///
/// let plan = ImagePlan::to_tensor([8, 32, 32, 3], DType::U8, 0.5, 0.5).unwrap();
/// assert_eq!(plan.output_shape().dims(), [8, 3, 32, 32]);
/// ```
#[derive(Clone, Debug)]
pub struct ImagePlan {
    dtype: DType,
    kernel: Kernel,
}

impl ImagePlan {
    /// Plans [`image_to_normalized`](super::ImageExt::image_to_normalized) for an input of this
    /// shape and dtype. A mean of 0 and a std of 1 give `image_to_tensor`.
    pub fn to_tensor(
        shape: impl Into<Shape>,
        dtype: DType,
        mean: impl Into<PerChannel>,
        std: impl Into<PerChannel>,
    ) -> Result<Self, Error> {
        let shape = shape.into();
        let call = Call::new("image_to_tensor", &shape).check_input()?;
        let float = dtype.is_float();
        ensure!(
            call,
            float || dtype.is_int() || dtype.is_uint(),
            "dtype {dtype:?} is not a number"
        );
        let [_, _, channels] = last_three(call)?;
        let result = if float { dtype } else { DType::F32 };
        let [mean, std] = per_channel::checked(call, channels, result, mean.into(), std.into())?;
        let affine = Affine {
            scale: 255.0,
            ..Affine::new(Direction::Normalize, Arrangement::Planes, mean, std, result)
        };
        let output = planes_shape(&shape, channels);
        let kernel = Kernel::new(call.op, shape, output, Task::Affine(affine));
        Ok(Self { dtype, kernel })
    }

    /// Plans [`normalize_dim`](super::NormalizeExt::normalize_dim).
    pub fn normalize(
        shape: impl Into<Shape>,
        dtype: DType,
        dim: isize,
        mean: impl Into<PerChannel>,
        std: impl Into<PerChannel>,
    ) -> Result<Self, Error> {
        Self::along(Direction::Normalize, shape.into(), dtype, dim, mean.into(), std.into())
    }

    /// Plans [`denormalize_dim`](super::NormalizeExt::denormalize_dim).
    pub fn denormalize(
        shape: impl Into<Shape>,
        dtype: DType,
        dim: isize,
        mean: impl Into<PerChannel>,
        std: impl Into<PerChannel>,
    ) -> Result<Self, Error> {
        Self::along(Direction::Restore, shape.into(), dtype, dim, mean.into(), std.into())
    }

    /// The shape of the result.
    pub fn output_shape(&self) -> &Shape {
        &self.kernel.output
    }

    fn along(
        direction: Direction,
        shape: Shape,
        dtype: DType,
        dim: isize,
        mean: PerChannel,
        std: PerChannel,
    ) -> Result<Self, Error> {
        let op = match direction {
            Direction::Normalize => "normalize",
            Direction::Restore => "denormalize",
        };
        let call = Call::new(op, &shape).check_input()?;
        ensure!(call, dtype.is_float(), "dtype {dtype:?} is not a float");
        let axis = call.axis(dim)?;
        let [mean, std] = per_channel::checked(call, shape[axis], dtype, mean, std)?;
        let affine = Affine::new(direction, Arrangement::Same { axis }, mean, std, dtype);
        let task = match affine.has_statistics() {
            true => Task::Affine(affine),
            false => Task::Reshape,
        };
        let kernel = Kernel::new(op, shape.clone(), shape, task);
        Ok(Self { dtype, kernel })
    }

    #[track_caller]
    pub(super) fn run<B: Primitives>(&self, x: Operand<B>) -> Operand<B> {
        route::check_dtype(self.kernel.op, &x, self.dtype).or_panic();
        route::unary(&self.kernel, x)
    }
}

pub(super) fn last_three(call: Call) -> Result<[usize; 3], Error> {
    let rank = call.shape.len();
    let image = call.shape.last_chunk().copied();
    image.ok_or_else(|| call.invalid(format_args!("an image needs rank 3 or more, not {rank}")))
}

/// `(.., channels, H, W)` for pixels of shape `(.., H, W, C)`.
pub(super) fn planes_shape(pixels: &Shape, channels: usize) -> Shape {
    let (mut planes, first) = (pixels.clone(), pixels.len() - 3);
    planes[first..].rotate_right(1);
    planes[first] = channels;
    planes
}

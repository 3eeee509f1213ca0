//! Turns the image ops' arguments into a kernel.

use burn::tensor::{DType, Shape};

use super::{
    options::ImageOptions,
    per_channel::{self, PerChannel},
};
use crate::{
    error::{Call, Error, ensure},
    ops::plan::{Plan, PlanWork, named_plan},
    task::{Affine, Arrangement, Direction, Kernel, Task},
};

named_plan! {
    /// A checked image conversion or normalization, for [`ImageOps`](crate::backend::ImageOps).
    ///
    /// ```
    /// use burn::tensor::DType;
    /// use burn_shapeops::backend::ImagePlan;
    ///
    /// let plan = ImagePlan::to_tensor([8, 32, 32, 3], DType::U8, 0.5, 0.5).unwrap();
    /// assert_eq!(plan.output_shape().dims(), [8, 3, 32, 32]);
    /// ```
    ImagePlan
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
        let result = if dtype.is_float() { dtype } else { DType::F32 };
        let options = ImageOptions::new().with_mean(mean).with_std(std).with_scale(255.0);
        Self::with_options(shape, dtype, &options.with_dtype(result.into()))
    }

    /// Plans [`image_to_tensor_with`](super::ImageExt::image_to_tensor_with).
    pub fn with_options(
        shape: impl Into<Shape>,
        dtype: DType,
        options: &ImageOptions,
    ) -> Result<Self, Error> {
        let shape = shape.into();
        let call = Call::new("image_to_tensor", &shape).check_input()?;
        let number = dtype.is_float() || dtype.is_int() || dtype.is_uint();
        ensure!(call, number, "dtype {dtype:?} is not a number");
        let planes = options.planes(last_three(call)?[2]);
        let white = if dtype == DType::U16 { u16::MAX } else { u8::MAX.into() };
        let affine = options.affine(call, white.into(), planes, options.dtype.into())?;
        let output = planes_shape(&shape, planes);
        let kernel = Kernel::new(call.op, shape, output, Task::Affine(affine));
        Ok(Self(Plan::of_work(PlanWork::Image(kernel)).for_dtype(dtype)))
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
        Ok(Self(Plan::of_kernel(kernel).for_dtype(dtype)))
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

//! Checks a resize, and turns it into a sampling for each axis.

use burn::tensor::{DType, Shape};

use super::{
    onnx::AspectPolicy,
    options::{Interpolation, Resize},
    pytorch,
    to::{ResizeTo, SizeOrScale, Stretch},
};
use crate::{
    error::{Call, Error, ensure},
    ops::plan::Plan,
    task::{Curve, Kernel, Sampling, Task, Weighing},
};

impl Plan {
    /// Plans [`ResizeExt::resize`](crate::ResizeExt::resize) for an input of this shape and dtype.
    ///
    /// ```
    /// use burn::tensor::DType;
    /// use burn_shapeops::{Resize, Scale, backend::Plan};
    ///
    /// let plan = |scale| Plan::resize([3, 10], DType::F32, Scale([scale]), &Resize::linear());
    /// assert_eq!(plan(0.75).unwrap().output_shape().dims(), [3, 7]);
    /// assert!(plan(0.0).is_err());
    /// ```
    pub fn resize(
        shape: impl Into<Shape>,
        dtype: DType,
        to: impl Into<ResizeTo>,
        options: &Resize,
    ) -> Result<Self, Error> {
        let (shape, to) = (shape.into(), to.into());
        let call = Call::new("resize", &shape).check_input()?;
        check_arguments(call, &to, options)?;
        let (mode, rank, count) = (options.mode, shape.len(), to.len());
        ensure!(
            call,
            dtype.is_float()
                || matches!(mode, Interpolation::Nearest | Interpolation::NearestExact),
            "mode {} takes floats, not {dtype:?}; cast the tensor, or use a nearest mode",
            mode.name()
        );
        ensure!(call, count <= rank, "{to} is for {count} axes, and the input has {rank}");
        let axes = match &options.dims {
            Some(dims) => call.distinct_axes(dims, rank)?,
            None => (rank - count..rank).collect(),
        };

        let inputs: Vec<_> = axes.iter().map(|&axis| shape[axis]).collect();
        let targets = targets(&inputs, &to, options);
        let mut lens: Vec<_> = call.lens().collect();
        axes.iter().zip(&targets).for_each(|(&axis, &(len, _))| lens[axis] = len);
        let output = call.output_shape(lens.into_iter(), &to)?;

        let mut samplings = vec![None; rank];
        for (&axis, &(_, scale)) in axes.iter().zip(&targets) {
            let lens @ [input, output] = [shape[axis], output[axis]];
            ensure!(
                call,
                input > 0 || output == 0,
                "with {to}, axis {axis} is empty and has nothing to sample"
            );
            let weighing = weighing(options, Stretch { input, output, scale }, count);
            if weighing.is_some() && input.max(output) > Sampling::LONGEST {
                return Err(call.too_large(format_args!(
                    "with {to}, axis {axis} goes from {input} to {output} elements, and a resized \
                     axis can have {} at most",
                    Sampling::LONGEST
                )));
            }
            samplings[axis] = weighing.map(|weighing| Sampling::new(lens, weighing));
        }
        let task = match samplings.iter().any(Option::is_some) {
            true => Task::Resize(samplings),
            false => Task::Reshape,
        };
        Ok(Self::of_kernel(Kernel::new(call.op, shape.clone(), output, task)).for_dtype(dtype))
    }
}

/// Refuses arguments that fit no tensor.
pub(crate) fn check_arguments(call: Call, to: &ResizeTo, options: &Resize) -> Result<(), Error> {
    match &to.0 {
        SizeOrScale::Size(sizes) => {
            ensure!(call, sizes.iter().all(|&size| size >= 0), "{to} must not be negative");
        }
        SizeOrScale::Scale(scales) => {
            let valid = |scale: &f64| scale.is_finite() && *scale > 0.0;
            ensure!(call, scales.iter().all(valid), "{to} must be finite and above 0");
        }
    }
    ensure!(call, to.len() > 0, "{to} is for no axis");
    if let Some(dims) = &options.dims {
        ensure!(call, dims.len() == to.len(), "{to} must have a number for each of dims {dims:?}");
        let twice = dims.iter().enumerate().find(|(place, dim)| dims[..*place].contains(dim));
        if let Some((_, dim)) = twice {
            return Err(call.invalid(format_args!("dims {dims:?} name axis {dim} twice")));
        }
    }

    let &Resize { mode, align_corners, antialias, onnx, .. } = options;
    let (name, has_curve) =
        (mode.name(), matches!(mode, Interpolation::Linear | Interpolation::Cubic));
    for (option, is_set) in [("align_corners", align_corners), ("antialias", antialias)] {
        ensure!(call, has_curve || !is_set, "{option} is for modes linear and cubic, not {name}");
    }
    if let Some(onnx) = onnx {
        ensure!(call, has_curve || mode == Interpolation::Nearest, "ONNX has no mode {name}");
        ensure!(
            call,
            !align_corners,
            "align_corners is PyTorch's; with ONNX's attributes, use CoordinateMode::AlignCorners"
        );
        let a = onnx.cubic_coeff_a;
        ensure!(call, a.is_finite(), "cubic_coeff_a {a} must be finite");
    }
    Ok(())
}

/// The new length of each resized axis, and the scale that places its outputs, if there is one.
fn targets(inputs: &[usize], to: &ResizeTo, options: &Resize) -> Vec<(i128, Option<f64>)> {
    let inputs = || inputs.iter().map(|&len| len as f64);
    let sizes = match &to.0 {
        SizeOrScale::Size(sizes) => sizes,
        SizeOrScale::Scale(scales) => {
            return inputs().zip(scales).map(|(len, &by)| ((len * by) as i128, Some(by))).collect();
        }
    };
    let choose = match options.onnx.unwrap_or_default().keep_aspect_ratio_policy {
        AspectPolicy::NotLarger if !inputs().any(|len| len == 0.0) => f64::min,
        AspectPolicy::NotSmaller if !inputs().any(|len| len == 0.0) => f64::max,
        _ => return sizes.iter().map(|&size| (size, None)).collect(),
    };
    let scale = inputs().zip(sizes).map(|(len, &size)| size as f64 / len).fold(f64::NAN, choose);
    inputs().map(|len| ((len * scale).round() as i128, Some(scale))).collect()
}

/// How one of `axes` resized axes is weighed, or `None` if it stays as it is.
fn weighing(options: &Resize, stretch: Stretch, axes: usize) -> Option<Weighing> {
    let Some(onnx) = &options.onnx else {
        return pytorch::weighing(options, stretch, axes);
    };
    let curve = match options.mode {
        Interpolation::Linear => Some(Curve::Linear),
        Interpolation::Cubic => Some(Curve::Cubic(onnx.cubic_coeff_a)),
        Interpolation::Nearest | Interpolation::NearestExact | Interpolation::Area => None,
    };
    onnx.weighing(stretch, curve, options.antialias)
}

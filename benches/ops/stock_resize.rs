//! A resize with Burn's `interpolate`, where that can do it.

use burn::{
    backend::{Dispatch, ops::ModuleOps},
    tensor::{
        DType, Device,
        ops::{InterpolateMode, InterpolateOptions},
    },
};

use crate::{
    copy,
    support::{op::get, resize::Resizing, tensor::Any},
};

/// It takes floats of rank 4, resizes their last two axes to a size, and cannot antialias.
pub fn form(
    resizing: &Resizing,
    shape: &[usize],
    dtype: DType,
    device: &Device,
) -> Option<impl Fn(Any) -> Any + use<>> {
    let (args, axes) = (&resizing.args, resizing.axes(shape.len()));
    let mode = match resizing.mode() {
        "nearest" => InterpolateMode::Nearest,
        // On a GPU, the backward pass of the other modes panics.
        _ if device.is_autodiff() && copy::is_gpu(&device.clone().inner()) => return None,
        "nearest-exact" => InterpolateMode::NearestExact,
        "linear" => InterpolateMode::Bilinear,
        "bicubic" => InterpolateMode::Bicubic,
        _ => return None,
    };
    let size: Vec<usize> = get(args.get("size")?);
    let (first, last) = (axes[0], axes[axes.len() - 1]);
    if !dtype.is_float()
        || args["antialias"] == true
        || axes.len() > 2
        || last + 1 != first + axes.len()
    {
        return None;
    }
    let options = InterpolateOptions::new(mode).with_align_corners(args["align_corners"] == true);
    let sides =
        |lens: &[usize]| if let [rows, columns] = *lens { [rows, columns] } else { [1, lens[0]] };
    let ([rows, columns], to) = (sides(&shape[first..=last]), sides(&size));
    let [before, after] = [&shape[..first], &shape[last + 1..]].map(|lens| lens.iter().product());
    let output = [&shape[..first], &size, &shape[last + 1..]].concat();
    let batch = if first > 1 { shape[0] } else { 1 };
    Some(move |x: Any| {
        let resized = |x: Any| Any(Dispatch::interpolate(x.0, to, options.clone()));
        let y = match after {
            1 => resized(x.reshape([batch, before / batch, rows, columns])),
            _ => {
                let planes = x.reshape([before, rows, columns, after]).permute(&[0, 3, 1, 2]);
                resized(planes).permute(&[0, 2, 3, 1])
            }
        };
        y.reshape(&output[..])
    })
}

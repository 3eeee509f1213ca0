//! `ImageOptions` for pixels that are already a tensor.

use burn::{prelude::*, tensor::DType};
use burn_shapeops::prelude::*;
use proptest::{prelude::*, sample::select};

use super::reference::offset;
use crate::{
    check::{assert_close, numbers},
    layout::LAYOUTS,
    properties::for_all,
    reference::indices,
    support::{self, tensor::Any},
};

matrix!(random_options, the_default_scale_follows_the_dtype);

fn random_options(device: &Device) {
    const FLOATS: &[&str] = &["f32", "f32", "f32", "f64", "f16", "bf16"];
    let dtypes = [
        prop_oneof![select(FLOATS), select(&["u8", "u16", "i32"][..])].boxed(),
        select(FLOATS).boxed(),
    ];
    let shape = (1..3usize, 1..5usize, select(&[1, 4, 7, 16, 37][..]), 1..=5usize);
    let calls = (shape, dtypes, select(&LAYOUTS[..]), any::<[bool; 3]>());
    for_all(device, calls, |(shape, [from, to], layout, [bgr, drop_alpha, checkpointing])| {
        let shape @ [count, height, width, channels]: [usize; 4] = shape.into();
        let substitute = if from.contains('f') { DType::F32 } else { DType::I32 };
        let from = support::dtype(from, device).unwrap_or(substitute);
        let to = support::dtype(to, device).unwrap_or(DType::F32);
        let planes = channels - usize::from(drop_alpha && channels % 2 == 0);
        let bgr = bgr && matches!(channels, 3 | 4);
        let (mean, std) = ([0.1, 0.2, 0.3, 0.4, 0.5], [0.5, -2.0, 1.5, 0.25, 3.0]);
        let options = ImageOptions::new()
            .with_scale(50.0)
            .with_mean(&mean[..planes])
            .with_std(&std[..planes])
            .with_bgr(bgr)
            .with_drop_alpha(drop_alpha)
            .with_dtype(to.into());
        let tolerance = |dtype| match dtype {
            DType::F64 => 1e-12,
            DType::F32 => 2e-6,
            _ => 1e-2,
        };
        let output = [count, planes, height, width];
        let sources: Vec<_> = indices(&output)
            .map(|i| {
                let channel = if bgr && i[1] < 3 { 2 - i[1] } else { i[1] };
                (offset(&[i[0], i[2], i[3], channel], &shape), i[1])
            })
            .collect();

        let autodiff = device.clone().autodiff();
        let autodiff = if checkpointing { autodiff.gradient_checkpointing() } else { autodiff };
        for device in [device, &autodiff] {
            let mut values = numbers(shape.iter().product(), 101, 1);
            let x = layout.build(&mut values, &shape, from, device);
            let tracked = from.is_float() && device.is_autodiff();
            let x = if tracked { x.require_grad() } else { x };
            let y = match from.is_float() {
                true => Tensor::<4>::from_dispatch(x.0.clone()).image_to_tensor_with(&options),
                false => {
                    Tensor::<4, Int>::from_dispatch(x.0.clone()).image_to_tensor_with(&options)
                }
            };
            assert_eq!((y.dims(), y.dtype()), (output, to));
            let y = Any(y.into_dispatch());
            let want = sources.iter().map(|&(at, c)| (values[at] / 50.0 - mean[c]) / std[c]);
            assert_close("output", &y.values(), &want.collect::<Vec<_>>(), tolerance(to));
            if tracked {
                let upstream = numbers(sources.len(), 100, 2);
                let mut want = vec![0.0; values.len()];
                for (&(at, c), upstream) in sources.iter().zip(&upstream) {
                    want[at] = upstream / 50.0 / std[c];
                }
                let grads = y.gradients(Some(Any::new(&upstream, &output, to, device)), &[x]);
                assert_eq!((grads[0].shape().dims(), grads[0].dtype()), (shape, from));
                let tolerance = f64::max(tolerance(from), tolerance(to));
                assert_close("gradient", &grads[0].values(), &want, tolerance);
            }
        }
    });
}

fn the_default_scale_follows_the_dtype(device: &Device) {
    for (name, white) in [("u8", 255), ("i32", 255), ("u16", 65535)] {
        let Some(dtype) = support::dtype(name, device) else { continue };
        let x = Tensor::<3, Int>::from_data([[[white]]], (device, dtype));
        let y = x.clone().image_to_tensor_with(&ImageOptions::new());
        assert_eq!(y.into_data(), TensorData::from([[[1f32]]]));
        assert_eq!(x.image_to_tensor().into_data(), TensorData::from([[[white as f32 / 255.0]]]));
    }
}

//! A training step of three parts of models. `benches/comparison/peers/pytorch_jobs.py` has the same in PyTorch.

use burn::{
    prelude::*,
    tensor::{
        activation::{gelu, softmax},
        module::{conv2d, interpolate, layer_norm, linear},
        ops::{ConvOptions, InterpolateMode, InterpolateOptions, PadMode},
    },
};
use burn_shapeops::prelude::*;

use super::{Side, Step};
use crate::support::tensor::Any;

/// [`Side::moved`] for an op with one input, which is called `$x`, and one result.
macro_rules! moved {
    ($side:expr, $x:ident = $input:expr, $ours:expr, $stock:expr) => {
        $side
            .moved(
                vec![$input],
                |mut inputs| {
                    vec![{
                        let $x = inputs.remove(0);
                        $ours
                    }]
                },
                |mut inputs| {
                    vec![{
                        let $x = inputs.remove(0);
                        $stock
                    }]
                },
            )
            .remove(0)
    };
}

/// A leaf whose elements lie between `-scale` and `scale`. The peer makes the same.
fn leaf<const D: usize>(shape: [usize; D], scale: f32, device: &Device) -> Tensor<D> {
    let value = |i: usize| ((i * i / 3 + 7 * i) % 113) as f32 / 56.0 * scale - scale;
    let values: Vec<_> = (0..shape.iter().product()).map(value).collect();
    Tensor::from_data(TensorData::new(values, shape), &device.clone().autodiff()).require_grad()
}

/// The output, and the input's gradient for a loss of half the output's squares.
fn finish<const D: usize, const R: usize>(x: &Tensor<D>, y: Tensor<R>) -> Vec<Any> {
    let grads = (y.clone().square().sum() / 2).backward();
    let grad = x.grad(&grads).expect("the input is a leaf");
    vec![Any(y.into_dispatch()), Any(grad.into_dispatch())]
}

/// A shifted block of Swin-T's first stage, on 8 images. It has no position bias and no mask.
pub fn swin_block(device: &Device) -> Step {
    let x = leaf([8, 56, 56, 96], 1.0, device);
    let [qkv, out, up, down] =
        [[96, 288], [96, 96], [96, 384], [384, 96]].map(|shape| leaf(shape, 0.1, device));
    let gain = leaf([96], 1.0, device);
    Box::new(move |side: &Side| {
        let norm = |x: Tensor<4>| layer_norm(x, gain.clone(), None, 1e-5);
        let windows: Tensor<3> = moved!(
            side,
            x = norm(x.clone()),
            x.cyclic_shift(&[-3, -3], &[1, 2])
                .rearrange("b (h i) (w j) c -> (b h w) (i j) c", &[("i", 7), ("j", 7)]),
            x.roll(&[-3, -3], &[1, 2])
                .reshape([8, 8, 7, 8, 7, 96])
                .swap_dims(2, 3)
                .reshape([512, 49, 96])
        );
        let heads = side.moved::<3, 4>(
            vec![linear(windows, qkv.clone(), None)],
            |mut x| x.remove(0).rearrange_split("b n (k h d) -> k b h n d", &[("k", 3), ("h", 3)]),
            |mut x| {
                let parts = x.remove(0).chunk(3, 2).into_iter();
                parts.map(|part| part.reshape([512, 49, 3, 32]).swap_dims(1, 2)).collect()
            },
        );
        let [q, k, v]: [_; 3] = heads.try_into().expect("three parts");
        let attended = softmax((q * 32f32.powf(-0.5)).matmul(k.transpose()), 3).matmul(v);
        let merged: Tensor<3> = moved!(
            side,
            x = attended,
            x.rearrange("b h n d -> b n (h d)", &[]),
            x.swap_dims(1, 2).reshape([512, 49, 96])
        );
        let maps: Tensor<4> = moved!(
            side,
            x = linear(merged, out.clone(), None),
            x.rearrange::<4>("(b h w) (i j) c -> b (h i) (w j) c", &[("h", 8), ("w", 8), ("i", 7)])
                .cyclic_shift(&[3, 3], &[1, 2]),
            x.reshape([8, 8, 8, 7, 7, 96])
                .swap_dims(2, 3)
                .reshape([8, 56, 56, 96])
                .roll(&[3, 3], &[1, 2])
        );
        let y = x.clone() + maps;
        let hidden = gelu(linear(norm(y.clone()), up.clone(), None));
        finish(&x, y + linear(hidden, down.clone(), None))
    })
}

/// Upsamples bilinearly, joins the skip connection, and convolves twice with reflected borders.
pub fn unet_decoder(device: &Device) -> Step {
    let (x, skip) = (leaf([4, 32, 64, 64], 1.0, device), leaf([4, 32, 128, 128], 1.0, device));
    let weights = [64, 32].map(|channels| leaf([32, channels, 3, 3], 0.05, device));
    Box::new(move |side: &Side| {
        let larger = moved!(side, x = x.clone(), x.resize([128, 128], &Resize::linear()), {
            let bilinear = InterpolateOptions::new(InterpolateMode::Bilinear);
            interpolate(x, bilinear.with_output_size([128, 128]).with_align_corners(false))
        });
        let mut joined = side.moved::<4, 4>(
            vec![larger, skip.clone()],
            |items| vec![pack(items, "b * h w").0],
            |items| vec![Tensor::cat(items, 1)],
        );
        let convolved = |y: Tensor<4>, weights: &Tensor<4>| {
            let padded = moved!(
                side,
                y = y,
                y.pad_with([(1, 1), (1, 1)], Border::Reflect),
                y.pad([(1, 1), (1, 1)], PadMode::Reflect)
            );
            conv2d(padded, weights.clone(), None, ConvOptions::new([1; 2], [0; 2], [1; 2], 1))
        };
        let hidden = gelu(convolved(joined.remove(0), &weights[0]));
        finish(&x, convolved(hidden, &weights[1]))
    })
}

/// Cuts a second of audio into frames of 1,024 with a hop of 256, passes each through two layers,
/// and adds them up again. The stock forms work on whole hops, which is far faster than `unfold`.
pub fn vocoder(device: &Device) -> Step {
    const FRAMES: usize = 97;
    fn frames() -> Windows {
        Windows::new([1024]).with_stride(256).with_padding([(512, 512)])
    }
    let (x, window) = (leaf([32, 24576], 1.0, device), leaf([1, 1, 1024], 1.0, device).detach());
    let [down, up] = [[1024, 128], [128, 1024]].map(|shape| leaf(shape, 0.05, device));
    Box::new(move |side: &Side| {
        let framed: Tensor<3> =
            moved!(side, x = x.clone(), x.windows(&frames().with_border(Border::Reflect)), {
                let hops = x.pad([(512, 512)], PadMode::Reflect).reshape([32, FRAMES + 3, 256]);
                Tensor::cat((0..4).map(|hop| hops.clone().narrow(1, hop, FRAMES)).collect(), 2)
            });
        let hidden = gelu(linear(framed * window.clone(), down.clone(), None));
        let framed = linear(hidden, up.clone(), None) * window.clone();
        let y: Tensor<2> = moved!(side, x = framed, x.overlap_add(&frames(), [24576]), {
            let shifted = |(hop, part): (usize, Tensor<3>)| {
                part.pad([(hop, 3 - hop), (0, 0)], PadMode::Constant(0.0))
            };
            let hops = x.chunk(4, 2).into_iter().enumerate().map(shifted).reduce(Tensor::add);
            hops.expect("four hops").narrow(1, 2, FRAMES - 1).reshape([32, 24576])
        });
        finish(&x, y)
    })
}

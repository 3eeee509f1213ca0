//! The same model without this crate, for `--stock`.

use burn::{
    nn::PixelShuffleConfig,
    prelude::*,
    tensor::{activation::relu, ops::PadMode},
};
use image::{RgbImage, imageops};

use crate::{
    data::{MEAN, STD},
    model::{Espcn, SCALE},
};

/// Each crop is an image, the top and left of a square on it, and whether that is mirrored.
pub fn batch<'a>(
    crops: impl ExactSizeIterator<Item = (&'a RgbImage, [u32; 2], bool)>,
    side: u32,
    device: &Device,
) -> Tensor<4> {
    let shape = [crops.len(), side as usize, side as usize, 3];
    let crop = |(image, [top, left], mirrored): (&RgbImage, [u32; 2], bool)| {
        let patch = imageops::crop_imm(image, left, top, side, side).to_image();
        if mirrored { imageops::flip_horizontal(&patch) } else { patch }.into_raw()
    };
    let bytes: Vec<u8> = crops.flat_map(crop).collect();
    let [mean, std] =
        [MEAN, STD].map(|values| Tensor::<1>::from_floats(values, device).reshape([1, 3, 1, 1]));
    (Tensor::from_data(TensorData::new(bytes, shape), device).permute([0, 3, 1, 2]) / 255 - mean)
        / std
}

pub fn forward(model: &Espcn, low: Tensor<4>) -> Tensor<4> {
    let reflect = |x: Tensor<4>, width| x.pad([(width, width); 2], PadMode::Reflect);
    let x = relu(model.features.forward(reflect(low.clone(), 2)));
    let x = relu(model.mapping.forward(reflect(x, 1)));
    let detail =
        PixelShuffleConfig::new(SCALE).init().forward(model.subpixels.forward(reflect(x, 1)));

    let [n, c, h, w] = low.dims();
    let skip = low.reshape([n * c, h, 1, w, 1]).expand([n * c, h, SCALE, w, SCALE]);
    detail + skip.reshape([n, c, h * SCALE, w * SCALE])
}

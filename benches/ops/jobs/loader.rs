//! One step of an ImageNet loader: `RandomResizedCrop`, a flip and `Normalize`, on decoded photos.

use burn::prelude::*;
use burn_shapeops::{ImageView, prelude::*};
use image::{RgbImage, imageops};
use rayon::prelude::*;

use super::{Side, Step};
use crate::support::tensor::Any;

const BATCH: usize = 64;
const SIZE: usize = 224;
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const STD: [f32; 3] = [0.229, 0.224, 0.225];
/// Two levels of 255, once normalized. The libraries round to whole samples at different points.
pub const TOLERANCE: f64 = 2.01 / 255.0 / 0.224;

struct Photo {
    pixels: RgbImage,
    /// `[top, left, height, width]`
    crop: [usize; 4],
    mirror: bool,
}

/// Its crop is between a fifth and all of its area. The peer makes the same.
fn photo(index: usize) -> Photo {
    let [height, width] = [[375, 500], [500, 375], [333, 500], [480, 640]][index % 4];
    let samples = (0..height * width * 3).map(|i| ((i * i / 3 + 7 * i + index) % 251) as u8);
    let pixels = RgbImage::from_vec(width as u32, height as u32, samples.collect());
    let [rows, columns] =
        [(height, 37), (width, 41)].map(|(len, step)| len * (45 + index * step % 56) / 100);
    let crop =
        [(height - rows) * (index % 5) / 4, (width - columns) * (index % 3) / 2, rows, columns];
    Photo { pixels: pixels.expect("as many samples"), crop, mirror: index % 7 < 3 }
}

pub fn prepare(device: &Device) -> Step {
    let (photos, device) = ((0..BATCH).map(photo).collect::<Vec<_>>(), device.clone());
    Box::new(move |side: &Side| {
        let batch = if side.is_ours { ours(&photos, &device) } else { stock(&photos, &device) };
        vec![Any(batch.into_dispatch())]
    })
}

fn ours(photos: &[Photo], device: &Device) -> Tensor<4> {
    let views = photos.iter().map(|Photo { pixels, crop: [top, left, rows, columns], mirror }| {
        ImageView::new(pixels.as_raw(), [pixels.height() as usize, pixels.width() as usize, 3])
            .with_crop(*top, *left, [*rows, *columns])
            .with_resize([SIZE; 2])
            .with_mirror(*mirror)
    });
    let options = ImageOptions::new().with_mean(MEAN).with_std(STD);
    image_batch(&views.collect::<Vec<_>>(), [SIZE; 2], &options, device)
}

/// Burn's `interpolate` cannot antialias, so the `image` crate resizes, on all cores.
fn stock(photos: &[Photo], device: &Device) -> Tensor<4> {
    let planes = |photo: &Photo| {
        let [top, left, rows, columns] = photo.crop.map(|n| n as u32);
        let crop = imageops::crop_imm(&photo.pixels, left, top, columns, rows);
        let mut resized = imageops::resize(&*crop, SIZE as u32, SIZE as u32, imageops::Triangle);
        if photo.mirror {
            imageops::flip_horizontal_in_place(&mut resized);
        }
        let plane = |c: usize| resized.pixels().map(move |pixel| f32::from(pixel[c]));
        (0..3).flat_map(plane).collect::<Vec<_>>()
    };
    let samples = photos.par_iter().map(planes).collect::<Vec<_>>().concat();
    let batch = Tensor::<4>::from_data(TensorData::new(samples, [BATCH, 3, SIZE, SIZE]), device);
    let [mean, std] =
        [MEAN, STD].map(|each| Tensor::<1>::from_floats(each, device).reshape([1, 3, 1, 1]));
    (batch - mean * 255) / (std * 255)
}

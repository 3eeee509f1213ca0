//! The model's own preprocessing: `Resize(235, BICUBIC)`, `CenterCrop(224)` and `Normalize`.

use anyhow::{Result, ensure};
use burn::prelude::*;
use burn_shapeops::{ImageView, prelude::*};
use fast_image_resize::{
    FilterType, ResizeAlg, ResizeOptions, Resizer,
    images::{TypedImage, TypedImageRef},
    pixels::U16x3,
};
use image::{DynamicImage, ImageBuffer, Rgb};

const SIDE: usize = 224;
/// The model was evaluated on the middle 95% of each photo.
const RESIZED: u64 = 235;
/// A thinner strip could grow to gigabytes when it is resized.
const WIDEST: u64 = 100;

/// Sixteen bits a sample hold every kind of file without loss.
pub type Pixels = ImageBuffer<Rgb<u16>, Vec<u16>>;

/// Scales the photo so that its shorter side has [`RESIZED`] pixels.
pub fn resize(photo: DynamicImage) -> Result<Pixels> {
    let photo = photo.into_rgb16();
    let sides = [photo.width(), photo.height()].map(u64::from);
    let (shorter, longer) = (sides[0].min(sides[1]), sides[0].max(sides[1]));
    ensure!(longer < WIDEST * shorter, "one side is {WIDEST} times the other, or more");
    let [width, height] = sides.map(|side| (side * RESIZED / shorter) as u32);
    let mut resized = Pixels::new(width, height);

    let (from, to) = (bytemuck::cast_slice(&photo), bytemuck::cast_slice_mut(&mut resized));
    let from = TypedImageRef::<U16x3>::from_buffer(photo.width(), photo.height(), from)?;
    let mut to = TypedImage::from_buffer(width, height, to)?;
    // Pillow's bicubic filter.
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom));
    Resizer::new().resize_typed(&from, &mut to, &options)?;
    Ok(resized)
}

/// The middle of each resized photo, as one normalized batch.
pub fn batch(photos: &[Pixels], device: &Device) -> Tensor<4> {
    // torchvision rounds half a pixel to the even origin.
    let margin = |side: usize| ((side - SIDE) as f64 / 2.0).round_ties_even() as usize;
    let views = photos.iter().map(|photo| {
        let [height, width] = [photo.height(), photo.width()].map(|side| side as usize);
        ImageView::new(photo, [height, width, 3]).with_origin(margin(height), margin(width))
    });
    let options =
        ImageOptions::new().with_mean([0.485, 0.456, 0.406]).with_std([0.229, 0.224, 0.225]);
    image_batch(&views.collect::<Vec<_>>(), [SIDE, SIDE], &options, device)
}

#[cfg(test)]
mod tests {
    use image::GrayImage;

    use super::*;

    fn ramp(width: u32, height: u32) -> DynamicImage {
        GrayImage::from_fn(width, height, |x, y| [(4 * x + 3 * y) as u8].into()).into()
    }

    fn input(photos: &[DynamicImage]) -> Tensor<4> {
        let resized: Vec<_> = photos.iter().map(|photo| resize(photo.clone()).unwrap()).collect();
        batch(&resized, &Device::flex())
    }

    #[test]
    fn grey_rgba_and_16_bit_photos_give_the_same_input() {
        let grey = ramp(40, 30);
        let want = input(&[grey.to_rgb8().into()]).into_data();
        assert!(want.iter::<f32>().any(|x| x < -1.5) && want.iter::<f32>().any(|x| x > 1.5));
        for photo in
            [grey.to_rgba8().into(), grey.to_luma16().into(), grey.to_rgba16().into(), grey]
        {
            assert!(input(&[photo]).into_data() == want);
        }
    }

    #[test]
    fn photos_of_different_sizes_share_a_batch() {
        let photos = [ramp(40, 30), ramp(9, 20)];
        let alone = photos.iter().map(|photo| input(std::slice::from_ref(photo))).collect();
        assert!(input(&photos).into_data() == Tensor::cat(alone, 0).into_data());
        assert!(resize(ramp(1, 100)).is_err());
    }
}

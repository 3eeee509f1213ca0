//! The model's own preprocessing: `Resize(235, BICUBIC)`, `CenterCrop(224)` and `Normalize`.

use burn::prelude::*;
use burn_shapeops::{Error, ImageFilter, ImageView, prelude::*, try_image_batch};
use image::RgbImage;

const SIDE: usize = 224;
/// The model was evaluated on the middle 95% of each photo.
const SHORTER_SIDE: usize = 235;

/// The middle of each photo, resized, as one normalized batch.
pub fn batch(photos: &[RgbImage], device: &Device) -> Result<Tensor<4>, Error> {
    let views = photos.iter().map(|photo| {
        let shape = [photo.height() as usize, photo.width() as usize, 3];
        ImageView::new(photo, shape)
            .with_shorter_side(SHORTER_SIDE)
            .with_filter(ImageFilter::Bicubic)
            .with_center_crop()
    });
    let options =
        ImageOptions::new().with_mean([0.485, 0.456, 0.406]).with_std([0.229, 0.224, 0.225]);
    try_image_batch(&views.collect::<Vec<_>>(), [SIDE, SIDE], &options, device)
}

#[cfg(test)]
mod tests {
    use image::{DynamicImage, GrayImage};

    use super::*;

    fn ramp(width: u32, height: u32) -> DynamicImage {
        GrayImage::from_fn(width, height, |x, y| [(4 * x + 3 * y) as u8].into()).into()
    }

    fn input(photos: &[DynamicImage]) -> Tensor<4> {
        let photos: Vec<_> = photos.iter().map(DynamicImage::to_rgb8).collect();
        batch(&photos, &Device::flex()).unwrap()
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
        let photos = [ramp(40, 30), ramp(9, 20), ramp(1, 1000)];
        let alone = photos.iter().map(|photo| input(std::slice::from_ref(photo))).collect();
        assert!(input(&photos).into_data() == Tensor::cat(alone, 0).into_data());
    }
}

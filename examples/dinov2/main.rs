//! Runs DINOv2 on photos, and draws which of each one's patches are alike.
//!
//! `cargo run --release --example dinov2 -- [PHOTO]...`

#[path = "../common/hub.rs"]
mod hub;
mod model;
#[path = "../common/photo.rs"]
mod photo;
#[path = "../common/photos.rs"]
mod photos;
mod picture;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use burn::prelude::*;
use burn_shapeops::{ImageFilter, ImageView, prelude::*, try_image_batch};
use clap::Parser;
use hf_hub::HFClientBuilder;
use image::{ImageFormat, RgbImage};
use serde_json::json;

use hub::Hub;
use model::{Dinov2, PATCH};
use picture::Point;

const WEIGHTS: [&str; 2] = ["facebook/dinov2-small", "model.safetensors"];
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const STD: [f32; 3] = [0.229, 0.224, 0.225];
/// Attention takes time as the square of the number of patches, which this holds to 6,400.
const LONGEST_SIDE: usize = 80 * PATCH;

#[derive(Parser)]
struct Args {
    /// PNG or JPEG files of any sizes: grey or colour, with or without alpha, of 8 or 16 bits.
    /// [default: three bundled ones]
    photos: Vec<PathBuf>,
    /// The height of the model's input, a multiple of 14.
    #[arg(long, default_value_t = 224, value_parser = side)]
    height: usize,
    /// Its width, a multiple of 14.
    #[arg(long, default_value_t = 224, value_parser = side)]
    width: usize,
    /// A place to compare the others with, as shares of the input's width and height. Give one for
    /// each column of the picture.
    #[arg(long, value_name = "X,Y", default_values = ["0.5,0.5", "0.28,0.35", "0.9,0.1"])]
    point: Vec<Point>,
    /// Where the picture goes.
    #[arg(long, default_value = "target/dinov2.png")]
    output: PathBuf,
    /// Where the 88 MB of weights are kept once they are downloaded.
    /// [default: Hugging Face's cache]
    #[arg(long)]
    cache: Option<PathBuf>,
    /// Write the input and the features to this JSON file, for `scripts/check_dinov2.py`.
    #[arg(long)]
    dump: Option<PathBuf>,
}

fn side(text: &str) -> Result<usize> {
    let len: usize = text.parse()?;
    let fits = len.is_multiple_of(PATCH) && (PATCH..=LONGEST_SIDE).contains(&len);
    ensure!(fits, "it must be a multiple of {PATCH}, from {PATCH} to {LONGEST_SIDE}");
    Ok(len)
}

/// The middle of each photo. The model's own preprocessing resizes to 256 and keeps 224, and other
/// sizes keep the same share of the side that fits most tightly.
fn batch(photos: &[RgbImage], size: [usize; 2], device: &Device) -> Result<Tensor<4>> {
    let views = photos.iter().map(|photo| {
        let [height, width] = [photo.height(), photo.width()].map(|len| len as usize);
        let scale = f64::max(size[0] as f64 / height as f64, size[1] as f64 / width as f64);
        ImageView::new(photo, [height, width, 3])
            .with_shorter_side((height.min(width) as f64 * scale * 256.0 / 224.0).round() as usize)
            .with_filter(ImageFilter::Bicubic)
            .with_center_crop()
    });
    let options = ImageOptions::new().with_mean(MEAN).with_std(STD);
    Ok(try_image_batch(&views.collect::<Vec<_>>(), size, &options, device)?)
}

/// Refuses a picture that could not be saved, and any file that would replace a photo.
fn check_outputs(args: &Args) -> Result<()> {
    let is_known =
        ImageFormat::from_path(&args.output).is_ok_and(|format| format.writing_enabled());
    ensure!(is_known, "--output {} must end in .png or .jpg", args.output.display());
    let photos: Vec<_> = args.photos.iter().flat_map(fs::canonicalize).collect();
    for path in args.dump.iter().chain([&args.output]) {
        let is_photo = fs::canonicalize(path).is_ok_and(|path| photos.contains(&path));
        ensure!(!is_photo, "{} is one of the photos, and would be overwritten", path.display());
    }
    Ok(())
}

fn write(path: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all).map_err(Into::into);
    folder
        .and_then(|()| write(path))
        .with_context(|| format!("cannot write {}", path.display()))?;
    println!("wrote {}", path.display());
    Ok(())
}

fn main() -> Result<()> {
    let mut args = Args::parse();
    let photos = photos::open_or_bundled(&mut args.photos)?;
    check_outputs(&args)?;
    let device = Device::default();
    let hub = Hub::new(args.cache.iter().fold(HFClientBuilder::new(), HFClientBuilder::cache_dir))?;
    let model = Dinov2::load(&hub.fetch(WEIGHTS)?, &device)?;

    let input = batch(&photos, [args.height, args.width], &device)?;
    let (class, patches) = model.forward(input.clone());
    if let Some(path) = &args.dump {
        let [input, class, patches] = [input.to_data(), class.into_data(), patches.to_data()]
            .map(|data| data.iter().collect::<Vec<f32>>());
        let size = [args.height, args.width];
        let dump = json!({ "size": size, "input": input, "class": class, "patches": patches });
        write(path, |path| Ok(fs::write(path, dump.to_string())?))?;
    }
    let picture = picture::draw(input.denormalize_channels(MEAN, STD), patches, &args.point);
    write(&args.output, |path| Ok(picture.save(path)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_side_must_hold_whole_patches() {
        assert_eq!(side("518").unwrap(), 518);
        assert!(["0", "225", "1134", "-14", "wide"].into_iter().all(|text| side(text).is_err()));
    }

    #[test]
    fn the_picture_needs_a_known_format_and_spares_the_photos() {
        let photo = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/photos/coffee.png");
        let check =
            |output| check_outputs(&Args::parse_from(["dinov2", photo, "--output", output]));
        assert!(check("new.jpg").is_ok() && check("new.gif").is_err() && check(photo).is_err());
    }

    #[test]
    fn any_photo_covers_any_size() {
        let white = |(width, height)| RgbImage::from_pixel(width, height, [255; 3].into());
        let photos = [(40, 30), (3, 200), (200, 3), (1, 1)].map(white);
        for size in [[14, 14], [14, 70], [70, 28]] {
            let input = batch(&photos, size, &Device::flex()).unwrap();
            assert!(input.min().into_scalar::<f32>() > 2.0, "{size:?}");
        }
    }
}

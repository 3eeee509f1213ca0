//! Trains a sub-pixel network (ESPCN) to double a photo's size, and compares it with bicubic.
//!
//! `cargo run --release --example super_resolution`

mod data;
mod model;
#[path = "../common/photo.rs"]
mod photo;
mod progress;
mod stock;
#[cfg(test)]
mod tests;
mod train;

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use burn::{optim::AdamConfig, prelude::*};
use burn_shapeops::prelude::*;
use clap::{Parser, ValueEnum};
use image::{RgbImage, imageops};

use data::Pair;
use model::Espcn;
use train::Schedule;

#[derive(Parser)]
struct Args {
    /// A folder of PNG or JPEG photos. The first by name is held out, and other files are skipped.
    /// [default: three bundled ones]
    #[arg(long)]
    images: Option<PathBuf>,
    /// One device, or several to share each step, as in `flex,flex`.
    #[arg(long, value_delimiter = ',', default_value = "flex")]
    device: Vec<Backend>,
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..))]
    epochs: u16,
    /// Batches in an epoch.
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..))]
    steps: u16,
    /// Use stock Burn ops instead of this crate's, to compare the time of a step.
    #[arg(long)]
    stock: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Backend {
    Flex,
    #[cfg(feature = "ndarray")]
    Ndarray,
    #[cfg(feature = "wgpu")]
    Wgpu,
}

impl Backend {
    fn device(self) -> Device {
        match self {
            Self::Flex => Device::flex(),
            #[cfg(feature = "ndarray")]
            #[allow(deprecated, reason = "Burn has deprecated the backend")]
            Self::Ndarray => Device::ndarray(),
            #[cfg(feature = "wgpu")]
            Self::Wgpu => Device::wgpu(Default::default()),
        }
    }
}

const OUTPUT: &str = "target/super_resolution";

fn main() -> Result<()> {
    let args = Args::parse();
    let (held_out, photos) = data::load(args.images.as_deref(), |line| eprintln!("{line}"))?;
    fs::create_dir_all(OUTPUT).context(OUTPUT)?;
    let devices: Vec<_> = args.device.iter().map(|backend| backend.device()).collect();
    let schedule = Schedule {
        epochs: args.epochs.into(),
        steps: args.steps.into(),
        batch: 16,
        rate: 2e-3,
        stock: args.stock,
    };
    println!("training on {} photos, holding out {}", photos.len(), held_out.name);
    let (model, _) = train::run(&photos, &devices, &schedule, AdamConfig::new().init(), OUTPUT)?;

    let (ours, bicubic) = (upscale(&model, &held_out.low, &devices[0]), held_out.bicubic());
    let path = format!("{OUTPUT}/comparison.png");
    side_by_side([&bicubic, &ours, &held_out.high]).save(&path).context(path.clone())?;
    println!("wrote {path}: bicubic, the model, the original");
    println!("model {:.2} dB, bicubic {:.2} dB", psnr(&ours, &held_out), psnr(&bicubic, &held_out));
    Ok(())
}

fn upscale(model: &Espcn, low: &RgbImage, device: &Device) -> RgbImage {
    let shape = [1, low.height() as usize, low.width() as usize, 3];
    let high = model.forward(image_from_bytes(low, shape, &data::options(), device));
    let [_, _, height, width] = high.dims();
    RgbImage::from_vec(width as u32, height as u32, image_into_bytes(high, &data::options()))
        .expect("RGB")
}

fn psnr(image: &RgbImage, truth: &Pair) -> f64 {
    let errors =
        image.iter().zip(truth.high.iter()).map(|(&a, &b)| f64::from(a.abs_diff(b)).powi(2));
    10.0 * (255.0 * 255.0 * image.len() as f64 / errors.sum::<f64>()).log10()
}

fn side_by_side(images: [&RgbImage; 3]) -> RgbImage {
    let (width, height) = images[0].dimensions();
    let mut canvas = RgbImage::new(3 * width, height);
    for (i, image) in (0..).zip(images) {
        imageops::replace(&mut canvas, image, i * i64::from(width), 0);
    }
    canvas
}

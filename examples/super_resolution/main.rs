//! Trains a sub-pixel network (ESPCN) to double a photo's size, and compares it with bicubic.
//!
//! `cargo run --release --example super_resolution` trains and saves the model. After that,
//! `cargo run --release --example super_resolution -- --upscale PHOTO` doubles a photo of any size.

mod data;
mod model;
#[path = "../common/photo.rs"]
mod photo;
mod progress;
mod stock;
#[cfg(test)]
mod tests;
mod tiles;
mod train;

use std::{
    fs,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use burn::{optim::AdamConfig, prelude::*};
use clap::{Parser, ValueEnum};
use image::{ImageFormat, RgbImage, imageops};
use pbr::ProgressBar;

use data::Pair;
use model::Espcn;
use tiles::Tiling;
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
    /// The file that training saves the model to, and that `--upscale` loads.
    #[arg(long, default_value = "target/super_resolution/model.bpk")]
    model: PathBuf,
    /// Do not train, but double the size of this photo with the saved model.
    #[arg(long, value_name = "PHOTO", conflicts_with_all = ["images", "epochs", "steps", "stock"])]
    upscale: Option<PathBuf>,
    /// Where the upscaled photo goes, as PNG or JPEG.
    #[arg(long, default_value = "target/super_resolution/upscaled.png", requires = "upscale")]
    output: PathBuf,
    /// The side of the tiles that a photo is upscaled in. It bounds the memory that this takes.
    #[arg(long, default_value_t = 128, value_parser = clap::value_parser!(u16).range(32..=2048))]
    tile: u16,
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
    match &args.upscale {
        Some(photo) => upscale_file(photo, &args),
        None => train_and_compare(&args),
    }
}

fn train_and_compare(args: &Args) -> Result<()> {
    let (held_out, photos) = data::load(args.images.as_deref(), |line| eprintln!("{line}"))?;
    fs::create_dir_all(OUTPUT).context(OUTPUT)?;
    create_folder_of(&args.model)?;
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
    model.clone().save_file(&args.model).with_context(|| args.model.display().to_string())?;
    println!("saved the model to {}", args.model.display());

    let (ours, bicubic) = (upscale(&model, &held_out.low, args), held_out.bicubic());
    let path = format!("{OUTPUT}/comparison.png");
    side_by_side([&bicubic, &ours, &held_out.high]).save(&path).context(path.clone())?;
    println!("wrote {path}: bicubic, the model, the original");
    println!("model {:.2} dB, bicubic {:.2} dB", psnr(&ours, &held_out), psnr(&bicubic, &held_out));
    Ok(())
}

fn upscale_file(path: &Path, args: &Args) -> Result<()> {
    // Whatever can fail is tried before the slow part.
    let (saved, output) = (args.model.display(), args.output.display());
    let model = Espcn::new(false, &args.device[0].device())
        .try_load_file(&args.model)
        .with_context(|| format!("cannot load {saved}; run without --upscale to train a model"))?;
    let format = ImageFormat::from_path(&args.output);
    ensure!(
        format.is_ok_and(|format| format.writing_enabled()),
        "{output} must end in .png or .jpg"
    );
    let photo = photo::open(path).with_context(|| path.display().to_string())?.into_rgb8();
    create_folder_of(&args.output)?;

    let large = upscale(&model, &photo, args);
    large.save(&args.output).with_context(|| output.to_string())?;
    println!("wrote {output}: {} by {} pixels", large.width(), large.height());
    Ok(())
}

fn create_folder_of(file: &Path) -> Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder).with_context(|| folder.display().to_string())
}

/// Upscales a photo in tiles, with a progress bar.
fn upscale(model: &Espcn, photo: &RgbImage, args: &Args) -> RgbImage {
    let tiling = Tiling::new(photo, args.tile.into());
    let mut bar = ProgressBar::on(io::stderr(), tiling.tiles() as u64);
    bar.message("tiles ");
    // A log keeps every line that a terminal would draw over.
    let pause = if io::stderr().is_terminal() { 100 } else { 10_000 };
    bar.set_max_refresh_rate(Some(Duration::from_millis(pause)));
    let large = tiling.upscale(model, photo, &args.device[0].device(), || {
        bar.inc();
    });
    bar.finish_println("");
    large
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

//! Classifies a photo with timm's pretrained ResNet-18, and prints the top five.
//!
//! `cargo run --release --example classify -- [PHOTO]`

#[path = "../common/photo.rs"]
mod photo;
mod resnet;

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use burn::{prelude::*, tensor::activation::softmax};
use burn_shapeops::prelude::*;
use clap::Parser;
use image::{DynamicImage, ImageBuffer, Rgb, imageops::FilterType};
use ureq::tls::{RootCerts, TlsConfig};

use resnet::ResNet;

const WEIGHTS: &str = "timm/resnet18.a1_in1k/resolve/main/model.safetensors";
/// timm's repository has no names for ImageNet's classes, and this file does.
const LABELS: &str = "microsoft/resnet-50/resolve/main/config.json";
const SIDE: u32 = 224;
/// The model was evaluated on the middle 95% of each photo.
const RESIZED: u32 = 235;

#[derive(Parser)]
struct Args {
    /// A PNG or JPEG file: grey or colour, with or without alpha, of 8 or 16 bits.
    #[arg(default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/photos/chelsea.png"))]
    photo: PathBuf,
    /// Where the 47 MB of weights are kept once they are downloaded.
    #[arg(long, default_value = "target/classify")]
    cache: PathBuf,
    /// Write the pixels and the logits to this JSON file, for `scripts/check_classify.py`.
    #[arg(long)]
    dump: Option<PathBuf>,
}

#[derive(serde::Deserialize)]
struct Labels {
    id2label: HashMap<usize, String>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let photo = photo::open(&args.photo)
        .with_context(|| format!("cannot read {}", args.photo.display()))?;
    let device = Device::default();
    let model = ResNet::load(&fetch(WEIGHTS, &args.cache)?, &device)?;
    let labels: Labels = serde_json::from_slice(&fs::read(fetch(LABELS, &args.cache)?)?)?;

    let pixels = crop(&photo);
    let logits = model.forward(to_input(&pixels, &device));
    if let Some(path) = &args.dump {
        let logits: Vec<f32> = logits.to_data().iter().collect();
        let dump = serde_json::json!({ "pixels": pixels.as_raw(), "logits": logits });
        fs::write(path, dump.to_string()).with_context(|| path.display().to_string())?;
    }
    let mut ranked: Vec<_> = softmax(logits, 1).into_data().iter::<f32>().enumerate().collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    for (class, probability) in &ranked[..5] {
        println!("{:5.1}%  {}", 100.0 * probability, labels.id2label[class]);
    }
    Ok(())
}

/// Sixteen bits a sample hold every kind of file without loss.
type Pixels = ImageBuffer<Rgb<u16>, Vec<u16>>;

fn crop(photo: &DynamicImage) -> Pixels {
    let margin = (RESIZED - SIDE) / 2;
    let resized = DynamicImage::from(photo.to_rgb16()).resize_to_fill(
        RESIZED,
        RESIZED,
        FilterType::CatmullRom,
    );
    resized.crop_imm(margin, margin, SIDE, SIDE).into_rgb16()
}

fn to_input(pixels: &Pixels, device: &Device) -> Tensor<4> {
    let options =
        ImageOptions::new().with_mean([0.485, 0.456, 0.406]).with_std([0.229, 0.224, 0.225]);
    image_from_bytes(pixels, [1, SIDE as usize, SIDE as usize, 3], &options, device)
}

/// The path of a file from Hugging Face, which is downloaded the first time.
fn fetch(file: &str, cache: &Path) -> Result<PathBuf> {
    let path = cache.join(Path::new(file).file_name().expect("a file"));
    if !path.exists() {
        let url = format!("https://huggingface.co/{file}");
        eprintln!("downloading {url}");
        #[allow(deprecated, reason = "the provider that replaces it takes minutes to build")]
        let crypto = rustls::crypto::ring::default_provider().into();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(crypto);
        let agent = ureq::Agent::config_builder().tls_config(tls.build()).build().new_agent();
        let bytes = agent
            .get(&url)
            .call()
            .and_then(|mut reply| reply.body_mut().with_config().read_to_vec());
        fs::create_dir_all(cache).with_context(|| cache.display().to_string())?;
        fs::write(&path, bytes.context(url)?).with_context(|| path.display().to_string())?;
    }
    Ok(path)
}

#[test]
fn grey_rgba_and_16_bit_photos_give_the_same_input() {
    let grey = DynamicImage::from(image::GrayImage::from_fn(40, 30, |x, y| {
        [(4 * x + 3 * y) as u8].into()
    }));
    let input = |photo: DynamicImage| to_input(&crop(&photo), &Device::flex()).into_data();
    let want = input(grey.to_rgb8().into());
    assert!(want.iter::<f32>().any(|x| x < -1.5) && want.iter::<f32>().any(|x| x > 1.5));
    for photo in [grey.to_rgba8().into(), grey.to_luma16().into(), grey.to_rgba16().into(), grey] {
        assert!(input(photo) == want);
    }
}

//! Classifies photos with timm's pretrained ResNet-18, as one batch, and prints each one's top five.
//!
//! `cargo run --release --example classify -- [PHOTO]...`

#[path = "../common/hub.rs"]
mod hub;
mod input;
#[path = "../common/photo.rs"]
mod photo;
#[path = "../common/photos.rs"]
mod photos;
mod resnet;

use std::{collections::HashMap, fs, path::PathBuf};

use anyhow::{Context, Result};
use burn::{prelude::*, tensor::activation::softmax};
use clap::Parser;
use hf_hub::HFClientBuilder;
use serde_json::json;

use hub::Hub;
use resnet::ResNet;

const WEIGHTS: [&str; 2] = ["timm/resnet18.a1_in1k", "model.safetensors"];
/// timm's repository has no names for ImageNet's classes, and this file does.
const LABELS: [&str; 2] = ["microsoft/resnet-50", "config.json"];

#[derive(Parser)]
struct Args {
    /// PNG or JPEG files of any sizes: grey or colour, with or without alpha, of 8 or 16 bits.
    /// [default: three bundled ones]
    photos: Vec<PathBuf>,
    /// Where the 47 MB of weights are kept once they are downloaded.
    /// [default: Hugging Face's cache]
    #[arg(long)]
    cache: Option<PathBuf>,
    /// Write the input and the logits to this JSON file, for `scripts/check_classify.py`.
    #[arg(long)]
    dump: Option<PathBuf>,
}

#[derive(serde::Deserialize)]
struct Labels {
    id2label: HashMap<usize, String>,
}

fn main() -> Result<()> {
    let mut args = Args::parse();
    let photos = photos::open_or_bundled(&mut args.photos)?;
    let device = Device::default();
    let hub = Hub::new(args.cache.iter().fold(HFClientBuilder::new(), HFClientBuilder::cache_dir))?;
    let weights = hub.fetch(WEIGHTS)?;
    let model = ResNet::load(&weights, &device)?;
    let labels: Labels = serde_json::from_slice(&fs::read(hub.fetch(LABELS)?)?)?;

    let batch = input::batch(&photos, &device)?;
    let logits = model.forward(batch.clone());
    if let Some(path) = &args.dump {
        let [input, logits] =
            [batch.into_data(), logits.to_data()].map(|data| data.iter().collect::<Vec<f32>>());
        let (photos, weights) =
            (serde_json::to_value(&args.photos)?, serde_json::to_value(weights)?);
        let dump =
            json!({ "photos": photos, "weights": weights, "input": input, "logits": logits });
        fs::write(path, dump.to_string()).with_context(|| path.display().to_string())?;
    }
    for (path, probabilities) in args.photos.iter().zip(softmax(logits, 1).iter_dim(0)) {
        let mut ranked: Vec<_> = probabilities.into_data().iter::<f32>().enumerate().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        println!("{}", path.display());
        for (class, probability) in &ranked[..5] {
            println!("{:7.1}%  {}", 100.0 * probability, labels.id2label[class]);
        }
    }
    Ok(())
}

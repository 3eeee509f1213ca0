//! Classifies photos with timm's pretrained ResNet-18, as one batch, and prints each one's top five.
//!
//! `cargo run --release --example classify -- [PHOTO]...`

mod input;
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
use clap::Parser;
use ureq::tls::{RootCerts, TlsConfig};

use resnet::ResNet;

const WEIGHTS: &str = "timm/resnet18.a1_in1k/resolve/main/model.safetensors";
/// timm's repository has no names for ImageNet's classes, and this file does.
const LABELS: &str = "microsoft/resnet-50/resolve/main/config.json";
const BUNDLED: [&str; 3] = ["chelsea.png", "coffee.png", "rocket.jpg"];

#[derive(Parser)]
struct Args {
    /// PNG or JPEG files of any sizes: grey or colour, with or without alpha, of 8 or 16 bits.
    /// [default: three bundled ones]
    photos: Vec<PathBuf>,
    /// Where the 47 MB of weights are kept once they are downloaded.
    #[arg(long, default_value = "target/classify")]
    cache: PathBuf,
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
    if args.photos.is_empty() {
        let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/photos");
        args.photos = BUNDLED.map(|name| dir.join(name)).into();
    }
    let open = |path: &PathBuf| {
        let resized = photo::open(path).map_err(Into::into).and_then(input::resize);
        resized.with_context(|| format!("cannot use {}", path.display()))
    };
    let photos = args.photos.iter().map(open).collect::<Result<Vec<_>>>()?;
    let device = Device::default();
    let model = ResNet::load(&fetch(WEIGHTS, &args.cache)?, &device)?;
    let labels: Labels = serde_json::from_slice(&fs::read(fetch(LABELS, &args.cache)?)?)?;

    let batch = input::batch(&photos, &device);
    let logits = model.forward(batch.clone());
    if let Some(path) = &args.dump {
        let [input, logits] =
            [batch.into_data(), logits.to_data()].map(|data| data.iter().collect::<Vec<f32>>());
        let photos = serde_json::to_value(&args.photos)?;
        let dump = serde_json::json!({ "photos": photos, "input": input, "logits": logits });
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

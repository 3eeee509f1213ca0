//! Draws one photo under every border mode, as in `docs/semantics.md`.
//!
//! `cargo run --release --example pad_gallery -- [PHOTO]`

#[path = "common/photo.rs"]
mod photo;

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use burn::prelude::*;
use burn_shapeops::prelude::*;
use clap::Parser;
use image::{RgbImage, imageops::FilterType};

const SIZE: [usize; 2] = [80, 120];
const WIDTH: usize = 48;
const COLUMNS: usize = 4;

#[derive(Parser)]
struct Args {
    #[arg(default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/photos/coffee.png"))]
    photo: PathBuf,
    #[arg(long, default_value = "target/pad_gallery.png")]
    output: PathBuf,
}

fn main() -> Result<()> {
    let Args { photo, output } = Args::parse();
    let photo = photo::open(&photo).with_context(|| format!("cannot read {}", photo.display()))?;
    let photo =
        photo.resize_to_fill(SIZE[1] as u32, SIZE[0] as u32, FilterType::CatmullRom).into_rgb8();
    let x =
        image_from_bytes(&photo, [SIZE[0], SIZE[1], 3], &ImageOptions::new(), &Device::default());

    let borders = [
        Border::constant(0.5),
        Border::Edge,
        Border::Wrap,
        Border::linear_ramp(0),
        Border::Reflect,
        Border::Symmetric,
        Border::ReflectOdd,
        Border::SymmetricOdd,
        Border::Maximum(None),
        Border::Minimum(None),
        Border::Mean(None),
        Border::Median(None),
    ];
    let tile = |border: &Border| {
        x.clone().pad_with([(WIDTH, WIDTH); 2], *border).pad_with([(4, 4); 2], 1.0)
    };
    let rows = borders.chunks(COLUMNS).map(|row| {
        println!("{row:?}");
        Tensor::cat(row.iter().map(tile).collect(), 2)
    });
    let gallery = Tensor::cat(rows.collect(), 1);

    let [_, height, width] = gallery.dims();
    let bytes = image_into_bytes(gallery, &ImageOptions::new());
    let name = || output.display().to_string();
    fs::create_dir_all(output.parent().with_context(name)?).with_context(name)?;
    RgbImage::from_vec(width as u32, height as u32, bytes)
        .expect("RGB")
        .save(&output)
        .with_context(name)?;
    println!("wrote {}", name());
    Ok(())
}

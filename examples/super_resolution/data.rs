//! Photos, patches of them, and batches of those.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use burn::{data::dataloader::batcher::Batcher, prelude::*};
use burn_shapeops::prelude::*;
use image::{
    RgbImage,
    imageops::{self, FilterType},
};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};

use crate::{model::SCALE, photo, stock};

const FACTOR: u32 = SCALE as u32;
/// The side of a small patch.
const PATCH: u32 = 16;
pub const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
pub const STD: [f32; 3] = [0.229, 0.224, 0.225];

pub fn options() -> ImageOptions {
    ImageOptions::new().with_mean(MEAN).with_std(STD)
}

/// A picture, and the same scaled down.
#[derive(Clone, Debug)]
pub struct Pair {
    pub name: String,
    pub low: RgbImage,
    pub high: RgbImage,
}

impl Pair {
    fn open(path: &Path) -> Result<Self> {
        // Opening a pipe would wait for its other end.
        ensure!(path.is_file(), "not a file");
        let photo = photo::open(path)?.into_rgb8();
        let (width, height) = (photo.width() / FACTOR, photo.height() / FACTOR);
        ensure!(width.min(height) >= PATCH, "under {} pixels on a side", PATCH * FACTOR);
        let name = path.display().to_string();
        let high = imageops::crop_imm(&photo, 0, 0, width * FACTOR, height * FACTOR).to_image();
        Ok(Self { name, low: imageops::resize(&high, width, height, FilterType::CatmullRom), high })
    }

    pub fn bicubic(&self) -> RgbImage {
        imageops::resize(&self.low, self.high.width(), self.high.height(), FilterType::CatmullRom)
    }
}

/// The photo to hold out, and those to train on. `report` gets a line for anything else in `dir`.
pub fn load(dir: Option<&Path>, mut report: impl FnMut(String)) -> Result<(Pair, Vec<Pair>)> {
    let bundled = dir.is_none();
    let dir = dir.unwrap_or(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/photos")));
    let entries = fs::read_dir(dir).with_context(|| format!("cannot read {}", dir.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| !(bundled && path.ends_with("CREDITS.md")));
    paths.sort();
    let mut photos = Vec::new();
    for path in paths {
        match Pair::open(&path) {
            Ok(pair) => photos.push(pair),
            Err(error) => {
                // Some decoders end their messages with a newline.
                report(format!("skipping {}: {}", path.display(), error.to_string().trim_end()));
            }
        }
    }
    ensure!(
        photos.len() >= 2,
        "{} has {} photos; one is held out, so it needs two",
        dir.display(),
        photos.len()
    );
    Ok((photos.remove(0), photos))
}

/// The bytes of a small patch and of the large one that it came from.
pub type Patch = [Vec<u8>; 2];

/// Random patches, turned, mirrored and recoloured, since a model soon learns a few photos by heart.
pub fn patches(photos: &[Pair], count: usize, seed: u64) -> Vec<Patch> {
    let mut rng = StdRng::seed_from_u64(seed);
    let patch = |photo: &Pair| {
        let (x, y) = (
            rng.random_range(0..=photo.low.width() - PATCH),
            rng.random_range(0..=photo.low.height() - PATCH),
        );
        let (turns, mirrored, mut channels) = (rng.random_range(0..4), rng.random(), [0, 1, 2]);
        channels.shuffle(&mut rng);
        let crop = |image: &RgbImage, by| {
            let patch =
                imageops::crop_imm(image, x * by, y * by, PATCH * by, PATCH * by).to_image();
            let patch = (0..turns).fold(patch, |patch, _| imageops::rotate90(&patch));
            let patch = if mirrored { imageops::flip_horizontal(&patch) } else { patch };
            patch.pixels().flat_map(|pixel| channels.map(|channel| pixel[channel])).collect()
        };
        [crop(&photo.low, 1), crop(&photo.high, FACTOR)]
    };
    photos.iter().cycle().take(count).map(patch).collect()
}

#[derive(Clone, Debug)]
pub struct Batch {
    pub low: Tensor<4>,
    pub high: Tensor<4>,
}

pub struct PatchBatcher {
    pub stock: bool,
}

impl Batcher<Patch, Batch> for PatchBatcher {
    fn batch(&self, patches: Vec<Patch>, device: &Device) -> Batch {
        let tensor = |which: usize, side: usize| {
            let buffers: Vec<_> = patches.iter().map(|patch| &patch[which]).collect();
            let shape = [patches.len(), side, side, 3];
            match self.stock {
                false => image_from_bytes(&buffers, shape, &options(), device),
                true => stock::from_bytes(&buffers, shape, device),
            }
        };
        Batch { low: tensor(0, PATCH as usize), high: tensor(1, PATCH as usize * SCALE) }
    }
}

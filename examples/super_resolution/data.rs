//! Photos, patches of them, and batches of those.

use std::{collections::HashMap, fs, path::Path, sync::Arc};

use anyhow::{Context, Result, ensure};
use burn::{data::dataloader::batcher::Batcher, prelude::*};
use burn_shapeops::{ImageView, prelude::*};
use image::{
    RgbImage,
    imageops::{self, FilterType},
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{model::SCALE, photo, stock};

const FACTOR: u32 = SCALE as u32;
/// The side of a small patch.
const PATCH: u32 = 16;
/// A model soon learns a few photos by heart, so it also gets copies of them, with their channels in
/// each of these orders and in each of four turns.
const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [2, 1, 0], [1, 2, 0], [0, 2, 1], [2, 0, 1], [1, 0, 2]];
/// The bytes that those copies may take. The more photos there are, the fewer each one needs.
const ROOM: usize = 256 << 20;
pub const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
pub const STD: [f32; 3] = [0.229, 0.224, 0.225];

pub fn options() -> ImageOptions {
    ImageOptions::new().with_mean(MEAN).with_std(STD)
}

/// The picture in a batch of one.
pub fn to_image(batch: Tensor<4>) -> RgbImage {
    let [_, _, height, width] = batch.dims();
    RgbImage::from_vec(width as u32, height as u32, image_into_bytes(batch, &options()))
        .expect("RGB")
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

    fn varied(&self, variant: usize) -> Self {
        let [low, high] = [&self.low, &self.high].map(|image| {
            let mut image = match variant % 4 {
                0 => image.clone(),
                1 => imageops::rotate90(image),
                2 => imageops::rotate180(image),
                _ => imageops::rotate270(image),
            };
            let order = ORDERS[variant / 4];
            image.pixels_mut().for_each(|pixel| pixel.0 = order.map(|channel| pixel[channel]));
            image
        });
        Self { name: self.name.clone(), low, high }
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

/// Where a small patch lies on a photo. No pixel is copied until it is in a batch.
#[derive(Clone, Debug)]
pub struct Patch {
    photo: Arc<Pair>,
    origin: [u32; 2],
    mirrored: bool,
}

/// Random patches, of the photos and of their turned and recoloured copies.
pub fn patches(photos: &[Pair], count: usize, seed: u64) -> Vec<Patch> {
    let bytes: usize = photos.iter().map(|photo| photo.low.len() + photo.high.len()).sum();
    let variants = (ROOM / bytes).clamp(1, 4 * ORDERS.len());
    let (mut rng, mut copies) = (StdRng::seed_from_u64(seed), HashMap::new());
    let patch = |index: usize| {
        let variant = rng.random_range(0..variants);
        let copy = copies.entry((index, variant));
        let photo = copy.or_insert_with(|| Arc::new(photos[index].varied(variant))).clone();
        let sides = [photo.low.height(), photo.low.width()];
        let origin = sides.map(|side| rng.random_range(0..=side - PATCH));
        Patch { photo, origin, mirrored: rng.random() }
    };
    (0..photos.len()).cycle().take(count).map(patch).collect()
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
        let tensor = |picture: fn(&Pair) -> &RgbImage, factor: u32| {
            let side = PATCH * factor;
            let crops = patches.iter().map(|patch| {
                (picture(&patch.photo), patch.origin.map(|at| at * factor), patch.mirrored)
            });
            if self.stock {
                return stock::batch(crops, side, device);
            }
            let views = crops.map(|(image, [top, left], mirrored)| {
                let shape = [image.height() as usize, image.width() as usize, 3];
                ImageView::new(image, shape).with_origin(top, left).with_mirror(mirrored)
            });
            image_batch(&views.collect::<Vec<_>>(), [side as usize; 2], &options(), device)
        };
        Batch { low: tensor(|pair| &pair.low, 1), high: tensor(|pair| &pair.high, FACTOR) }
    }
}

//! The photos that a pretrained model is run on.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use image::{DynamicImage, RgbImage};

use crate::photo;

const BUNDLED: [&str; 3] = ["chelsea.png", "coffee.png", "rocket.jpg"];

/// Opens each path as RGB. If there is none, `paths` first becomes those of the bundled photos.
pub fn open_or_bundled(paths: &mut Vec<PathBuf>) -> Result<Vec<RgbImage>> {
    if paths.is_empty() {
        let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/photos");
        *paths = BUNDLED.map(|name| dir.join(name)).into();
    }
    let open = |path: &PathBuf| {
        let photo = photo::open(path).map(DynamicImage::into_rgb8);
        photo.with_context(|| format!("cannot use {}", path.display()))
    };
    paths.iter().map(open).collect()
}

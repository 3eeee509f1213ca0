//! Upscales a photo of any size, in tiles that overlap and fade into each other.
//!
//! The photo is cut into sections of a few tiles. For each, `windows_as` cuts the tiles, the model
//! upscales them one by one, and `overlap_add_from` blends them. So beside the two photos' own
//! bytes, memory holds only one section, and the model's activations for one tile.

use std::ops::Range;

use burn::prelude::*;
use burn_shapeops::{ImageView, prelude::*};
use image::{RgbImage, imageops};

use crate::{
    data,
    model::{Espcn, REACH, SCALE},
};

/// The pixels over which one tile fades into the next.
const FADE: usize = 8;
/// The model gets the outer `REACH` pixels of a tile wrong, so neighbours share those too.
pub const OVERLAP: usize = FADE + 2 * REACH;
/// The tiles along each side of a section.
const SECTION_TILES: usize = 4;

const PLAIN: &str = "b c h w i j";
const BATCH: &str = "(b h w) c i j";

/// A section of the small photo, along one axis.
struct Extent {
    /// The pixels that the section is to upscale.
    own: Range<usize>,
    /// Those, and the neighbours that the model needs to see, as far as the photo has them.
    seen: Range<usize>,
    /// What the tiles cover beyond that: a mirror image, before the photo and after it.
    padding: (usize, usize),
    tiles: usize,
}

/// How a photo of one size is cut into tiles.
pub struct Tiling {
    tile: usize,
    rows: Vec<Extent>,
    columns: Vec<Extent>,
}

impl Tiling {
    /// `tile` is the side of a tile in the small photo, and must be above [`OVERLAP`].
    pub fn new(photo: &RgbImage, tile: usize) -> Self {
        let (height, width) = (photo.height() as usize, photo.width() as usize);
        // One tile holds a small photo, and need not be larger than that.
        let tile = tile.min(height.max(width) + OVERLAP);
        Self { tile, rows: extents(height, tile), columns: extents(width, tile) }
    }

    pub fn tiles(&self) -> usize {
        let along = |extents: &[Extent]| extents.iter().map(|extent| extent.tiles).sum::<usize>();
        along(&self.rows) * along(&self.columns)
    }

    /// Upscales the photo, and calls `done` after each tile.
    pub fn upscale(
        &self,
        model: &Espcn,
        photo: &RgbImage,
        device: &Device,
        mut done: impl FnMut(),
    ) -> RgbImage {
        let mut large = RgbImage::new(photo.width() * SCALE as u32, photo.height() * SCALE as u32);
        let weights = self.weights(device);
        for rows in &self.rows {
            for columns in &self.columns {
                let section = [rows, columns];
                let upscaled = self.cut(photo, section, device).iter_dim(0).map(|tile| {
                    let weighed = model.forward(tile) * weights.clone();
                    done();
                    weighed
                });
                let blended = self.blend(Tensor::cat(upscaled.collect(), 0), &weights, section);
                let [left, top] = [columns, rows].map(|extent| (extent.own.start * SCALE) as i64);
                imageops::replace(&mut large, &data::to_image(blended), left, top);
            }
        }
        large
    }

    /// The tiles of a section, in a photo that is `scale` times as large as the small one.
    fn windows(&self, section: [&Extent; 2], scale: usize) -> Windows {
        Windows::new([self.tile * scale; 2])
            .with_stride((self.tile - OVERLAP) * scale)
            .with_padding(
                section.map(|Extent { padding, .. }| (padding.0 * scale, padding.1 * scale)),
            )
            .with_border(Border::Reflect)
    }

    /// A section's tiles, as a batch.
    fn cut(
        &self,
        photo: &RgbImage,
        section @ [rows, columns]: [&Extent; 2],
        device: &Device,
    ) -> Tensor<4> {
        let shape = [photo.height() as usize, photo.width() as usize, 3];
        let view = ImageView::new(photo, shape).with_origin(rows.seen.start, columns.seen.start);
        let pixels =
            image_batch(&[view], [rows.seen.len(), columns.seen.len()], &data::options(), device);
        pixels.windows_as(&self.windows(section, 1), &format!("{PLAIN} -> {BATCH}"))
    }

    /// The weighted mean of the tiles over each of the section's own pixels.
    fn blend(&self, weighed: Tensor<4>, weights: &Tensor<4>, section: [&Extent; 2]) -> Tensor<4> {
        let (windows, size) = (self.windows(section, SCALE), section.map(|e| e.seen.len() * SCALE));
        let [rows, columns] = section.map(|Extent { own, seen, .. }| {
            (own.start - seen.start) * SCALE..(own.end - seen.start) * SCALE
        });
        let add_up = |tiles: Tensor<4>| {
            let sums: Tensor<4> =
                tiles.overlap_add_from(&format!("{BATCH} -> {PLAIN}"), &windows, size);
            sums.slice(s![.., .., rows.clone(), columns.clone()])
        };
        let [tiles, _, side, _] = weighed.dims();
        add_up(weighed) / add_up(weights.clone().expand([tiles, 1, side, side]))
    }

    /// How much each pixel of an upscaled tile counts: nothing in its rim, and then more and more.
    fn weights(&self, device: &Device) -> Tensor<4> {
        let side = self.tile * SCALE;
        let weight = |i: usize| {
            let depth = i.min(side - 1 - i) as f32 + 0.5 - (REACH * SCALE) as f32;
            (depth / (FADE * SCALE) as f32).clamp(0.0, 1.0)
        };
        let line = Tensor::<1>::from_data(
            TensorData::new((0..side).map(weight).collect(), [side]),
            device,
        );
        line.clone().reshape([1, 1, side, 1]) * line.reshape([1, 1, 1, side])
    }
}

/// Cuts an axis of this length into sections.
fn extents(len: usize, tile: usize) -> Vec<Extent> {
    let stride = tile - OVERLAP;
    // What `n` tiles upscale rightly is `n * stride + FADE` pixels long.
    let most = SECTION_TILES * stride + FADE;
    let extent = |start: usize| {
        let own = start..len.min(start + most);
        let seen = start.saturating_sub(REACH)..len.min(own.end + REACH);
        let tiles = own.len().saturating_sub(FADE).div_ceil(stride).max(1);
        let before = REACH - (own.start - seen.start);
        let padding = (before, tiles * stride + OVERLAP - before - seen.len());
        Extent { own, seen, padding, tiles }
    };
    (0..len).step_by(most).map(extent).collect()
}

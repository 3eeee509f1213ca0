//! Batches of photos that are cropped and resized, drawn at random.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;

use crate::workload::Workload;

const CHANNELS: &[usize] = &[1, 3, 3, 3, 3, 3, 3, 4];
/// The batch's height and width.
const SIDES: &[usize] = &[32, 64, 96, 128, 160, 224, 224, 256, 299, 384, 512, 640];
const RECIPES: &[&str] = &["random-crop", "centre", "letterbox", "stretch"];
/// The pixels of a batch's photos, and of its result, stay about below this.
const MOST_PIXELS: usize = 12 << 20;

/// The same `count` and `seed` give the same workloads.
pub fn workloads(count: usize, seed: u64) -> Vec<Workload> {
    let mut rng = StdRng::seed_from_u64(seed);
    (0..count).map(|index| workload(RECIPES[index % RECIPES.len()], index, &mut rng)).collect()
}

fn workload(recipe: &str, index: usize, rng: &mut StdRng) -> Workload {
    let [channels, side] = [CHANNELS, SIDES].map(|list| *list.choose(rng).expect("it has items"));
    // A data set's photos are of about one size, from a third of the batch's to eight times it.
    let usual = (side as f64 * 2f64.powf(rng.random_range(-1.5..3.0))).min(3000.0);
    let most = (MOST_PIXELS / (usual as usize).max(side).pow(2)).clamp(1, 256);
    let count = (most as f64).powf(rng.random_range(0.0..=1.0)).round() as usize;

    let (mut shapes, mut crops, mut sizes, mut origins) = (vec![], vec![], vec![], vec![]);
    for _ in 0..count {
        let photo = [(); 2].map(|()| (usual * rng.random_range(0.7..1.4)) as usize);
        let crop = match recipe {
            "random-crop" => photo.map(|len| rng.random_range(len.div_ceil(3)..=len)),
            _ => photo,
        };
        let [top, left] = [0, 1].map(|axis| rng.random_range(0..=photo[axis] - crop[axis]));
        let resized = match recipe {
            "centre" => crop.map(|len| len * (side * 8 / 7) / crop[0].min(crop[1])),
            "letterbox" => crop.map(|len| len * side / crop[0].max(crop[1])),
            _ => [side; 2],
        };
        shapes.push(vec![photo[0], photo[1], channels]);
        crops.push([top, left, crop[0], crop[1]]);
        sizes.push(resized);
        origins.push(resized.map(|len| (len as isize - side as isize) / 2));
    }
    let mirror: Vec<bool> = (0..count).map(|_| recipe == "random-crop" && rng.random()).collect();
    let args = json!({
        "size": [side, side],
        "filter": if rng.random_bool(0.4) { "bicubic" } else { "bilinear" },
        "crops": crops,
        "resized": sizes,
        "origins": origins,
        "mirror": mirror,
        "mean": vec![0.45; channels],
        "std": vec![0.225; channels],
        "fill": vec![114; channels],
    });
    Workload {
        id: format!("image_windows/drawn-{index}-{recipe}"),
        op: "image_windows".into(),
        args,
        dtype: "u8".into(),
        shapes,
        backward: false,
        permuted: false,
        chain: false,
    }
}

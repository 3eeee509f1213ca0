//! Resizes of tensors, drawn at random.

use std::ops::RangeInclusive;

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;

use crate::workload::Workload;

/// The bytes of the input or of the result, whichever is larger.
const BYTES: RangeInclusive<usize> = 256 << 10..=64 << 20;
const CHANNELS: &[usize] = &[1, 2, 3, 3, 3, 4, 8, 16, 21, 32, 64, 128, 256];
/// The shorter of an axis's two lengths, for one, two and three resized axes.
const SIDES: [RangeInclusive<usize>; 3] = [16..=16_000, 5..=400, 4..=48];
/// A value that stands in a list several times is that much more likely.
const MODES: &[&str] = &[
    "nearest",
    "nearest",
    "nearest-exact",
    "linear",
    "linear",
    "linear",
    "linear",
    "bicubic",
    "area",
];
const DTYPES: &[(&str, usize)] = &[
    ("f32", 4),
    ("f32", 4),
    ("f32", 4),
    ("f32", 4),
    ("f32", 4),
    ("f32", 4),
    ("bf16", 2),
    ("f16", 2),
];

/// The same `count` and `seed` give the same workloads.
pub fn workloads(count: usize, seed: u64) -> Vec<Workload> {
    let mut rng = StdRng::seed_from_u64(seed);
    let mut draw = |index| {
        let bytes = log_uniform(&mut rng, &BYTES);
        std::iter::repeat_with(|| workload(&mut rng, index, bytes)).flatten().next()
    };
    (0..count).map(|index| draw(index).expect("drawing goes on until one fits")).collect()
}

/// A workload of about this many bytes, unless one item of it is larger.
fn workload(rng: &mut StdRng, index: usize, bytes: usize) -> Option<Workload> {
    let (mode, (dtype, width)) = (*MODES.choose(rng)?, *DTYPES.choose(rng)?);
    // PyTorch has its cubic and its antialiasing on two axes alone.
    let axes = if mode == "bicubic" { 2 } else { *[1, 2, 2, 2, 2, 2, 2, 3].choose(rng)? };
    // Half of the factors are whole numbers, as between the levels of a network.
    let whole = rng.random_bool(0.5).then_some(*[2, 2, 2, 2, 3, 4, 4, 8].choose(rng)?);
    let factor = rng.random_range(0.0..2.5f64).exp2();
    let short: Vec<_> = (0..axes).map(|_| log_uniform(rng, &SIDES[axes - 1])).collect();
    let mut longer = |&len: &usize| match whole {
        Some(whole) => len * whole,
        None => (len as f64 * factor * rng.random_range(1.0..1.3)) as usize + 1,
    };
    let long: Vec<_> = short.iter().map(&mut longer).collect();
    let channels = *CHANNELS.choose(rng)?;
    let batch = bytes / (channels * long.iter().product::<usize>() * width);

    let shrinks = rng.random_bool(if mode == "area" { 0.9 } else { 0.35 });
    let (from, size) = if shrinks { (long, short) } else { (short, long) };
    let dims: Vec<_> = (2..2 + axes).collect();
    let mut args = json!({"library": "pytorch", "dims": dims, "mode": mode, "size": size});
    if matches!(mode, "linear" | "bicubic") {
        let antialias = shrinks && axes == 2 && dtype == "f32" && rng.random_bool(0.5);
        args["antialias"] = antialias.into();
        args["align_corners"] = (!antialias && rng.random_bool(0.3)).into();
    }
    (batch > 0).then(|| Workload {
        id: format!("resize/drawn-{index}"),
        op: "resize".into(),
        args,
        dtype: dtype.into(),
        shapes: vec![[&[batch, channels], &from[..]].concat()],
        backward: dtype == "f32" && rng.random_bool(0.5),
        permuted: axes > 1 && rng.random_bool(0.25),
        chain: false,
    })
}

/// Each doubling is as likely as the next.
fn log_uniform(rng: &mut StdRng, range: &RangeInclusive<usize>) -> usize {
    let [low, high] = [range.start(), range.end()].map(|&bound| (bound as f64).ln());
    rng.random_range(low..high).exp().round() as usize
}

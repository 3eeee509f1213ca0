//! Patterns drawn at random: a few named axes, which each side orders and brackets in its own way.

use rand::{RngExt, seq::SliceRandom};
use serde_json::{Map, json};

use crate::{
    draw::{BACKWARD_SHARE, Draw, F32, MOVED, OUTPUT_BYTES},
    workload::Workload,
};

const NAMES: [&str; 6] = ["b", "c", "h", "w", "p", "q"];
/// Patches, heads, channels and sides. A value that stands here several times is that much more likely.
const LENGTHS: &[usize] = &[2, 2, 2, 3, 4, 4, 7, 8, 8, 12, 14, 16, 16, 28, 32, 56, 64, 64, 96, 128];
/// The share of axes whose length is any of these instead.
const ODD_SHARE: f64 = 0.25;
const ODD_LENGTHS: std::ops::RangeInclusive<usize> = 5..=400;

/// The same `count` and `seed` give the same workloads.
pub fn workloads(count: usize, seed: u64) -> Vec<Workload> {
    let mut draw = Draw::new(seed);
    let mut one = |index| {
        let bytes = draw.log_uniform(OUTPUT_BYTES);
        std::iter::repeat_with(|| workload(&mut draw, index, bytes)).flatten().next()
    };
    (0..count).map(|index| one(index).expect("drawing goes on until one fits")).collect()
}

/// A workload of about this many bytes, unless one item of it is larger or it would move nothing.
fn workload(draw: &mut Draw, index: usize, bytes: usize) -> Option<Workload> {
    let (dtype, rank) = (draw.one_of(MOVED), draw.0.random_range(3..=NAMES.len()));
    let mut length = |_| match draw.0.random_bool(ODD_SHARE) {
        true => draw.log_uniform(ODD_LENGTHS),
        false => draw.one_of(LENGTHS),
    };
    let mut lens: Vec<_> = (0..rank).map(&mut length).collect();
    lens[0] = bytes / (lens[1..].iter().product::<usize>() * dtype.1);

    // The batch stays first. A repeat's input lacks one of the other axes.
    let (mut input, mut output) = (Vec::from_iter(0..rank), Vec::from_iter(0..rank));
    output[1..].shuffle(&mut draw.0);
    let op = draw.one_of(&["rearrange", "rearrange", "rearrange", "rearrange", "repeat_pattern"]);
    if op == "repeat_pattern" {
        input.remove(draw.0.random_range(1..rank));
    }
    (lens[0] > 0 && input != output).then_some(())?;

    let mut joins = |_: &usize, _: &usize| draw.0.random_bool(0.35);
    let [input, output] = [&input, &output].map(|side| Vec::from_iter(side.chunk_by(&mut joins)));
    let written = |side: &[&[usize]]| {
        let bracket = |axes: &&[usize]| {
            format!("({})", Vec::from_iter(axes.iter().map(|&axis| NAMES[axis])).join(" "))
        };
        Vec::from_iter(side.iter().map(bracket)).join(" ")
    };
    let sizes: Map<_, _> = (1..rank).map(|axis| (NAMES[axis].into(), lens[axis].into())).collect();
    let shape = input.iter().map(|axes| axes.iter().map(|&axis| lens[axis]).product());
    Some(Workload {
        id: format!("{op}/drawn-{index}"),
        op: op.into(),
        args: json!({"pattern": format!("{} -> {}", written(&input), written(&output)), "sizes": sizes}),
        dtype: dtype.0.into(),
        shapes: vec![shape.collect()],
        backward: dtype == F32 && draw.0.random_bool(BACKWARD_SHARE),
        permuted: false,
        chain: false,
    })
}

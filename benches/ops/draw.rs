//! Workloads drawn at random, so that no kernel can be tuned to their shapes.
//!
//! A value that stands in a list several times is that much more likely.

use std::ops::RangeInclusive;

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

use crate::workload::Workload;

/// Each op's share of the workloads, in percent.
const OPS: [(&str, usize); 7] = [
    ("depth_to_space", 18),
    ("space_to_depth", 18),
    ("repeat", 16),
    ("pad", 24),
    ("to_tensor", 8),
    ("normalize", 6),
    ("slice_sum", 10),
];
pub const OUTPUT_BYTES: RangeInclusive<usize> = 256 << 10..=64 << 20;

pub const CHANNELS: &[usize] = &[1, 2, 3, 3, 3, 4, 6, 8, 12, 16, 24, 32, 64, 96, 128];
/// The sides of feature maps in common models. The other sides come from [`SIDES`].
const COMMON_SIDES: &[usize] = &[7, 14, 28, 32, 56, 64];
const SIDES: RangeInclusive<usize> = 5..=400;
const FRAMES: RangeInclusive<usize> = 1..=9;
const IMAGE_CHANNELS: &[usize] = &[1, 2, 3, 3, 3, 3, 3, 3, 4, 4, 6, 13];
const IMAGE_SIDES: RangeInclusive<usize> = 32..=800;

const BLOCKS: &[usize] = &[2, 2, 2, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 14, 16];
const COUNTS: &[usize] = &[2, 2, 2, 3, 4, 5, 6, 7, 8, 16];
pub const MODES: &[&str] =
    &["constant", "constant", "reflect", "reflect", "symmetric", "symmetric", "edge"];

/// A dtype's name and size.
pub type Dtype = (&'static str, usize);
pub const F32: Dtype = ("f32", 4);
const F16: Dtype = ("f16", 2);
const BF16: Dtype = ("bf16", 2);
const U8: Dtype = ("u8", 1);
const I64: Dtype = ("i64", 8);
pub const MOVED: &[Dtype] = &[F32, F32, F32, F32, F32, F32, F32, F32, BF16, BF16, F16, U8, U8];
const PADDED: &[Dtype] = &[F32, F32, F32, F32, F32, F32, F32, F32, I64, I64, F16, U8];
pub const ADDED: &[Dtype] = &[F32, F32, F32, F32, F32, F32, F32, F32, BF16, F16];

/// Of the workloads in f32.
pub const BACKWARD_SHARE: f64 = 0.45;
/// Of the workloads of rank 4.
const PERMUTED_SHARE: f64 = 0.12;
const CHANNELS_LAST_SHARE: f64 = 0.25;

/// The same `count` and `seed` give the same workloads.
pub fn workloads(count: usize, seed: u64) -> Vec<Workload> {
    let mut draw = Draw::new(seed);
    let (mut workloads, mut percent) = (Vec::new(), 0);
    for (op, share) in OPS {
        percent += share;
        let of_this_op = (count * percent + 50) / 100 - workloads.len();
        workloads.extend((0..of_this_op).map(|index| draw.workload(op, index)));
    }
    workloads
}

/// An op on one item of a batch, so without the first axis.
struct Item {
    args: Value,
    dtype: Dtype,
    shapes: Vec<Vec<usize>>,
    output_bytes: usize,
}

impl Item {
    fn new(args: Value, dtype: Dtype, shape: Vec<usize>, output: &[usize]) -> Self {
        let output_bytes = output.iter().product::<usize>() * dtype.1;
        Self { args, dtype, shapes: vec![shape], output_bytes }
    }
}

pub struct Draw(pub StdRng);

impl Draw {
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    fn workload(&mut self, op: &str, index: usize) -> Workload {
        let bytes = self.log_uniform(OUTPUT_BYTES);
        let (item, batch) = loop {
            let item = match op {
                "depth_to_space" => self.shuffle(true),
                "space_to_depth" => self.shuffle(false),
                "repeat" => self.repeat(),
                "pad" => self.pad(),
                "to_tensor" => self.image(true),
                "normalize" => self.image(false),
                _ => self.slice_sum(),
            };
            let batch = bytes.div_ceil(item.output_bytes.max(1));
            if item.output_bytes <= bytes && OUTPUT_BYTES.contains(&(batch * item.output_bytes)) {
                break (item, batch);
            }
        };
        let permutable =
            item.shapes[0].len() == 3 && op != "to_tensor" && item.args["channels_last"] != true;
        Workload {
            id: format!("{op}/drawn-{index}"),
            op: op.into(),
            args: item.args,
            dtype: item.dtype.0.into(),
            shapes: item.shapes.iter().map(|shape| [&[batch], &shape[..]].concat()).collect(),
            backward: item.dtype == F32 && self.0.random_bool(BACKWARD_SHARE),
            permuted: permutable && self.0.random_bool(PERMUTED_SHARE),
            chain: false,
        }
    }

    fn shuffle(&mut self, to_space: bool) -> Item {
        let axes = self.one_of(&[1, 1, 1, 2, 2, 2, 2, 3, 3]);
        let mut block = vec![self.one_of(BLOCKS); axes];
        let mut sides = self.sides(axes);
        if axes == 3 {
            (block[0], sides[0]) = (self.one_of(&[1, 2]), self.0.random_range(FRAMES));
        }
        let mut channels = self.one_of(CHANNELS);
        if to_space {
            channels *= block.iter().product::<usize>();
        } else {
            sides.iter_mut().zip(&block).for_each(|(side, size)| *side *= size);
        }
        let channels_last = self.0.random_bool(CHANNELS_LAST_SHARE);
        let args = json!({
            "block": block,
            "order": self.one_of(&["dcr", "crd"]),
            "swap_hw": axes > 1 && self.0.random_bool(0.25),
            "channels_last": channels_last,
        });
        let shape = with_channels(sides, channels, channels_last);
        Item::new(args, self.one_of(MOVED), shape.clone(), &shape)
    }

    fn repeat(&mut self) -> Item {
        let axes = self.one_of(&[1, 2]);
        let shape = with_channels(self.sides(axes), self.one_of(CHANNELS), false);
        let (dim, axis) =
            self.one_of(&[(-1, axes), (-1, axes), (-1, axes), (-2, axes - 1), (1, 0)]);
        let mut output = shape.clone();
        let counts = if self.0.random_bool(0.3) {
            let most = self.0.random_range(2..=16);
            let counts: Vec<usize> =
                (0..shape[axis]).map(|_| self.0.random_range(0..=most)).collect();
            output[axis] = counts.iter().sum();
            json!(counts)
        } else {
            let count = self.one_of(COUNTS);
            output[axis] *= count;
            json!(count)
        };
        Item::new(json!({"dim": dim, "counts": counts}), self.one_of(MOVED), shape, &output)
    }

    fn pad(&mut self) -> Item {
        let axes = self.one_of(&[1, 1, 2, 2, 2, 2, 2, 2, 2, 3]);
        let channels_last = self.0.random_bool(CHANNELS_LAST_SHARE);
        let shape = with_channels(self.sides(axes), self.one_of(CHANNELS), channels_last);
        let pairs = (0..axes).map(|_| {
            let to_multiple = [0, self.0.random_range(1..=4)];
            self.one_of(&[[1, 1], [1, 1], [1, 1], [2, 2], [3, 3], [2, 0], [0, 1], to_multiple])
        });
        let mut widths = with_channels(pairs.collect(), [0, 0], channels_last);
        let output: Vec<_> = shape.iter().zip(&widths).map(|(len, [a, b])| a + len + b).collect();
        widths.insert(0, [0, 0]);
        let mut args = json!({"widths": widths, "mode": self.one_of(MODES)});
        if args["mode"] == "constant" {
            args["value"] = json!(0);
        }
        Item::new(args, self.one_of(PADDED), shape, &output)
    }

    fn image(&mut self, from_pixels: bool) -> Item {
        let channels = self.one_of(IMAGE_CHANNELS);
        let sides = vec![self.log_uniform(IMAGE_SIDES), self.log_uniform(IMAGE_SIDES)];
        let shape = with_channels(sides, channels, from_pixels);
        let mut statistic = || -> Vec<f64> {
            (0..channels).map(|_| f64::from(self.0.random_range(200..=600)) / 1000.0).collect()
        };
        let args = json!({"mean": statistic(), "std": statistic()});
        if from_pixels {
            Item { dtype: U8, ..Item::new(args, F32, shape.clone(), &shape) }
        } else {
            Item::new(args, self.one_of(ADDED), shape.clone(), &shape)
        }
    }

    fn slice_sum(&mut self) -> Item {
        let shape = with_channels(self.sides(2), self.one_of(CHANNELS), false);
        let (axis, begin) = (self.0.random_range(0..3), self.0.random_range(0..=5));
        let end: usize = begin + shape[axis];
        let mut larger = shape.clone();
        larger[axis] = end + self.0.random_range(1..=8);
        let args = json!({"dim": 1 + axis, "begin": begin, "end": end});
        let mut item = Item::new(args, self.one_of(ADDED), shape.clone(), &shape);
        item.shapes.push(larger);
        item
    }

    pub fn sides(&mut self, axes: usize) -> Vec<usize> {
        let side = |_| match self.0.random_bool(0.4) {
            true => self.one_of(COMMON_SIDES),
            false => self.log_uniform(SIDES),
        };
        (0..axes).map(side).collect()
    }

    pub fn one_of<T: Copy>(&mut self, values: &[T]) -> T {
        values[self.0.random_range(0..values.len())]
    }

    /// Each doubling is as likely as the next.
    pub fn log_uniform(&mut self, range: RangeInclusive<usize>) -> usize {
        let [low, high] = [range.start(), range.end()].map(|&bound| (bound as f64).ln());
        self.0.random_range(low..high).exp().round() as usize
    }
}

fn with_channels<T>(mut spatial: Vec<T>, channels: T, last: bool) -> Vec<T> {
    spatial.insert(if last { spatial.len() } else { 0 }, channels);
    spatial
}

//! Sliding windows and overlap-adds, drawn at random.

use rand::RngExt;
use serde_json::{Value, json};

use crate::{
    draw::{ADDED, BACKWARD_SHARE, CHANNELS, Draw, F32, MODES, MOVED, OUTPUT_BYTES},
    support::windows::Sliding,
    workload::Workload,
};

const PLAIN: &str = "b c h w i j";
/// The other layouts of an image's windows: columns, tokens, and a batch of tiles.
const LAYOUTS: &[&str] =
    &["b (c i j) (h w)", "b (c i j) (h w)", "b (h w) (i j c)", "(b h w) c i j"];
const FRAME_SIZES: &[usize] = &[4, 8, 16, 20, 32, 64, 256, 400, 512, 1024, 2048];
const PATCH_SIZES: &[usize] = &[2, 3, 3, 3, 3, 4, 5, 7, 8, 14, 16, 32, 64];

/// The same `count` and `seed` give the same workloads. Half are of each op.
pub fn workloads(count: usize, seed: u64) -> Vec<Workload> {
    let mut draw = Draw::new(seed);
    let halves = [("windows", count.div_ceil(2)), ("overlap_add", count / 2)];
    let ids = halves.into_iter().flat_map(|(op, count)| (0..count).map(move |index| (op, index)));
    ids.map(|(op, index)| workload(&mut draw, op, index)).collect()
}

/// The windows take [`OUTPUT_BYTES`], whether they are the input or the output.
fn workload(draw: &mut Draw, op: &str, index: usize) -> Workload {
    let bytes = draw.log_uniform(OUTPUT_BYTES);
    let dtype = draw.one_of(if op == "windows" { MOVED } else { ADDED });
    let (mut args, source, plain) = loop {
        let (args, mut source) =
            if draw.0.random_bool(0.35) { frames(draw) } else { patches(draw) };
        let call = Sliding::parse("windows", &args);
        let item = call.plain_shape(&source).iter().product::<usize>() * dtype.1;
        source[0] = bytes / item;
        if OUTPUT_BYTES.contains(&(source[0] * item)) {
            break (args, source.clone(), call.plain_shape(&source));
        }
    };
    let layout = (source.len() == 4 && draw.0.random_bool(0.75)).then(|| draw.one_of(LAYOUTS));
    if let Some(layout) = layout {
        args["pattern"] = json!(format!("{PLAIN} -> {layout}"));
    }
    let mut input = source.clone();
    if op == "overlap_add" {
        let there = Sliding::parse("windows", &args);
        input =
            there.pattern.map_or_else(|| plain.clone(), |pattern| pattern.axes(&plain).output());
        args.as_object_mut().expect("an object").remove("mode");
        args["output_size"] = json!(source[source.len() - there.slides.len()..]);
        args["reduction"] = json!(draw.one_of(&["sum", "sum", "sum", "mean"]));
        if let Some(layout) = layout {
            args["pattern"] = json!(format!("{layout} -> {PLAIN}"));
        }
    }
    Workload {
        id: format!("{op}/drawn-{index}"),
        op: op.into(),
        args,
        dtype: dtype.0.into(),
        shapes: vec![input],
        backward: dtype == F32 && draw.0.random_bool(BACKWARD_SHARE),
        permuted: false,
        chain: false,
    }
}

/// The arguments for frames of a signal, and its shape with a batch of one.
fn frames(draw: &mut Draw) -> (Value, Vec<usize>) {
    let size = draw.one_of(FRAME_SIZES);
    let (stride, width) = (size / draw.one_of(&[1, 2, 2, 4, 4]), draw.one_of(&[0, size / 2]));
    let len = size + draw.log_uniform(1000..=200_000);
    (arguments(draw, &[-1], [size, stride, 1, width]), vec![1, len])
}

/// The arguments for square patches of an image, and its shape with a batch of one.
fn patches(draw: &mut Draw) -> (Value, Vec<usize>) {
    let size = draw.one_of(PATCH_SIZES);
    let (stride, dilation) = match size <= 7 {
        true => (draw.one_of(&[1, 1, 1, 2]), draw.one_of(&[1, 1, 1, 1, 2])),
        false => (draw.one_of(&[size / 2, size / 2, 3 * size / 4, size]), 1),
    };
    let span = (size - 1) * dilation + 1;
    let width = draw.one_of(&[0, span / 2, span / 2]);
    let sides = draw.sides(2);
    let shape = vec![1, draw.one_of(CHANNELS), sides[0].max(2 * span), sides[1].max(2 * span)];
    (arguments(draw, &[2, 3], [size, stride, dilation, width]), shape)
}

fn arguments(
    draw: &mut Draw,
    dims: &[isize],
    [size, stride, dilation, width]: [usize; 4],
) -> Value {
    let each = |value: Value| vec![value; dims.len()];
    json!({
        "dims": dims,
        "size": each(json!(size)),
        "stride": each(json!(stride)),
        "dilation": each(json!(dilation)),
        "padding": each(json!([width, width])),
        "mode": draw.one_of(MODES),
    })
}

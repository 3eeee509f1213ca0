//! Workloads that vary one thing at a time. Each has about 2^21 elements.

use serde_json::{Value, json};

use crate::workload::Workload;

const ELEMENTS: usize = 1 << 21;

fn workload(id: String, op: &str, args: Value, dtype: &str, shape: &[usize]) -> Workload {
    let mut shapes = vec![shape.to_vec()];
    if op == "slice_sum" {
        shapes.push(shape.to_vec());
        shapes[1][shape.len() - 1] += 3;
    }
    Workload {
        id,
        op: op.into(),
        args,
        dtype: dtype.into(),
        shapes,
        backward: false,
        permuted: false,
        chain: false,
    }
}

fn blocks(size: usize, order: &str, channels_last: bool) -> Value {
    json!({"block": [size, size], "order": order, "channels_last": channels_last})
}

fn pad(mode: &str, channels_last: bool) -> Value {
    let last = if channels_last { [[1, 1], [1, 1], [0, 0]] } else { [[0, 0], [1, 1], [1, 1]] };
    json!({"widths": [[0, 0], last[0], last[1], last[2]], "mode": mode})
}

fn statistics(channels: usize) -> Value {
    let (mean, std) = ([0.485, 0.456, 0.406, 0.5], [0.229, 0.224, 0.225, 0.5]);
    json!({"mean": mean[..channels], "std": std[..channels]})
}

pub fn all() -> Vec<Workload> {
    let with_backward = |workload| Workload { backward: true, ..workload };
    let repeat = |count: usize| json!({"dim": -1, "counts": count});
    let slice = json!({"dim": -1, "begin": 3, "end": null});
    let mut all = Vec::new();
    // A count of 1 returns its input, so it has no backward pass of its own.
    all.push(workload("count/1".into(), "repeat", repeat(1), "f32", &[ELEMENTS / 500, 500]));
    for count in 2..=16 {
        all.push(with_backward(workload(
            format!("count/{count}"),
            "repeat",
            repeat(count),
            "f32",
            &[ELEMENTS / count / 500, 500],
        )));
    }
    for size in [2, 3, 4, 5, 6, 7, 8, 14, 16] {
        let (side, args) = (448 / size, blocks(size, "crd", false));
        all.push(workload(
            format!("block/d2s-{size}"),
            "depth_to_space",
            args.clone(),
            "f32",
            &[10, size * size, side, side],
        ));
        all.push(workload(
            format!("block/s2d-{size}"),
            "space_to_depth",
            args,
            "f32",
            &[10, 1, side * size, side * size],
        ));
    }
    for row in [7, 14, 28, 56, 127, 512, 4096] {
        let height = row.min(64);
        let shape = [ELEMENTS / (4 * row * height), 4, height, row];
        all.push(workload(
            format!("row/constant-{row}"),
            "pad",
            pad("constant", false),
            "f32",
            &shape,
        ));
        all.push(with_backward(workload(
            format!("row/reflect-{row}"),
            "pad",
            pad("reflect", false),
            "f32",
            &shape,
        )));
        all.push(workload(
            format!("row/d2s-{row}"),
            "depth_to_space",
            blocks(2, "crd", false),
            "f32",
            &shape,
        ));
        all.push(workload(
            format!("row/slice_sum-{row}"),
            "slice_sum",
            slice.clone(),
            "f32",
            &shape,
        ));
        all.push(workload(
            format!("row/normalize-{row}"),
            "normalize",
            statistics(4),
            "f32",
            &shape,
        ));
    }
    for channels in 1..=4 {
        let shape = [12 / channels, 400, 437, channels];
        all.push(workload(
            format!("channels/to_tensor-{channels}"),
            "to_tensor",
            json!({}),
            "u8",
            &shape,
        ));
        all.push(workload(
            format!("channels/normalized-{channels}"),
            "to_tensor",
            statistics(channels),
            "u8",
            &shape,
        ));
    }
    for (dtype, width) in [("u8", 1), ("i16", 2), ("f32", 4), ("f64", 8)] {
        let shape = [8 / width, 36, 156, 192];
        for factor in [2, 3] {
            all.push(workload(
                format!("width/d2s-{factor}-{dtype}"),
                "depth_to_space",
                blocks(factor, "crd", false),
                dtype,
                &shape,
            ));
            all.push(workload(
                format!("width/s2d-{factor}-{dtype}"),
                "space_to_depth",
                blocks(factor, "crd", false),
                dtype,
                &shape,
            ));
            all.push(workload(
                format!("width/repeat-{factor}-{dtype}"),
                "repeat",
                repeat(factor),
                dtype,
                &[8 / width, 12, 156, 192],
            ));
        }
        all.push(workload(
            format!("width/reflect-{dtype}"),
            "pad",
            pad("reflect", false),
            dtype,
            &shape,
        ));
    }
    for channels in [3, 64] {
        let batch = 128 / channels;
        for order in ["dcr", "crd"] {
            let args = blocks(2, order, true);
            all.push(workload(
                format!("channels-last/d2s-{order}-{channels}"),
                "depth_to_space",
                args.clone(),
                "f32",
                &[batch, 64, 64, 4 * channels],
            ));
            all.push(workload(
                format!("channels-last/s2d-{order}-{channels}"),
                "space_to_depth",
                args,
                "f32",
                &[batch, 128, 128, channels],
            ));
        }
        all.push(workload(
            format!("channels-last/reflect-{channels}"),
            "pad",
            pad("reflect", true),
            "f32",
            &[batch, 128, 128, channels],
        ));
    }
    let (features, images) = ([4, 64, 90, 90], [16, 3, 208, 208]);
    for (op, args, shape) in [
        ("depth_to_space", blocks(2, "crd", false), features),
        ("space_to_depth", blocks(2, "crd", false), features),
        ("repeat", json!({"dim": 1, "counts": 2}), features),
        ("pad", pad("reflect", false), features),
        ("slice_sum", slice, features),
        ("normalize", statistics(3), images),
    ] {
        all.push(Workload {
            permuted: true,
            ..workload(format!("permuted/{op}"), op, args, "f32", &shape)
        });
    }
    let mut counts = vec![1; 64];
    counts[5] = ELEMENTS / 256;
    all.push(with_backward(workload(
        "uneven/one-long-run".into(),
        "repeat",
        json!({"dim": 0, "counts": counts}),
        "f32",
        &[64, 256],
    )));
    all.push(with_backward(workload(
        "uneven/one-row".into(),
        "pad",
        json!({"widths": [[3, 3]], "mode": "reflect"}),
        "f32",
        &[ELEMENTS],
    )));
    for (op, args) in [
        ("depth_to_space", blocks(2, "crd", false)),
        ("repeat", repeat(2)),
        ("pad", pad("constant", false)),
        ("normalize", statistics(4)),
        ("to_tensor", json!({})),
        ("slice_sum", json!({"dim": -1, "begin": 3, "end": null})),
    ] {
        all.push(workload(format!("tiny/{op}"), op, args, "f32", &[1, 4, 4, 4]));
    }
    all
}

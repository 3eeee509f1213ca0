//! Chosen calls that reach each fast path, on both sides of the sizes at which kernels switch.
//! Each test names the paths that it must take on a CPU.

use burn::tensor::{Device, Slice};
use burn_shapeops::Border;

use crate::{
    check::Call,
    layout::Layout,
    paths::assert_takes,
    support::op::{Blocks, Op, Statistics},
};

matrix!(
    every_factor_and_width,
    transposes,
    every_combination_of_sides,
    small_planes,
    planes_of_copied_rows,
    long_sums,
    threads,
    images
);

pub fn blocks(block: &[usize], channels_last: bool) -> Blocks {
    Blocks { block: block.to_vec(), crd: true, swap_hw: false, channels_last }
}

/// Pads the last axes.
pub fn pad(rank: usize, widths: &[(i64, i64)], border: Border) -> Op {
    let widths =
        std::iter::repeat_n((0, 0), rank - widths.len()).chain(widths.iter().copied()).collect();
    Op::Pad { widths, borders: vec![border; rank] }
}

pub fn repeat(dim: isize, counts: &[i64]) -> Op {
    Op::Repeat { dim: Some(dim), counts: counts.to_vec() }
}

pub fn statistics(channels: usize) -> Statistics {
    let values = |first: f64| (0..channels).map(|c| first + c as f64 / 8.0).collect();
    Statistics { mean: values(0.25), std: values(0.5) }
}

fn every_factor_and_width(device: &Device) {
    assert_takes(
        device,
        &[
            "transpose: zips",
            "transpose: rotations",
            "transpose: many planes in halves",
            "gather: groups",
        ],
        || {
            for dtype in ["u8", "f16", "f32", "i64"] {
                for factor in (2..=9).chain([15, 16, 17]) {
                    for len in [32, 67] {
                        Call::new(
                            Op::DepthToSpace(blocks(&[factor], false)),
                            &[&[17 * factor, len]],
                            dtype,
                        )
                        .check(device);
                        Call::new(
                            Op::SpaceToDepth(blocks(&[factor], false)),
                            &[&[17, len * factor]],
                            dtype,
                        )
                        .check(device);
                    }
                    Call::new(repeat(-1, &[factor as i64]), &[&[3, 401]], dtype).check(device);
                }
            }
        },
    );
}

fn transposes(device: &Device) {
    assert_takes(device, &["transpose: zips"], || {
        for dtype in ["u8", "f16", "f32", "f64"] {
            for layout in [Layout::Permuted, Layout::ChannelsLast] {
                let shape = &[2, 36, 10, 34][..];
                Call::new(repeat(0, &[2]), &[shape], dtype).with_layout(layout).check(device);
                Call::new(Op::DepthToSpace(blocks(&[2, 2], false)), &[shape], dtype)
                    .with_layout(layout)
                    .check(device);
            }
            Call::new(Op::SpaceToDepth(blocks(&[2, 2], true)), &[&[6, 4, 37]], dtype).check(device);
            Call::new(Op::DepthToSpace(blocks(&[2, 2], true)), &[&[3, 2, 148]], dtype)
                .check(device);
        }
    });
}

fn every_combination_of_sides(device: &Device) {
    assert_takes(device, &["gather: table", "push: crop"], || {
        let constant = Border::Constant(7.into(), 9.into());
        for border in [constant, Border::Edge, Border::Reflect, Border::Symmetric, Border::Wrap] {
            for sides in 0..16 {
                let side = |bit: i64| (sides >> bit & 1) * (bit + 1);
                Call::new(
                    pad(3, &[(side(0), side(1)), (side(2), side(3))], border),
                    &[&[12, 5, 21]],
                    "f32",
                )
                .check(device);
            }
        }
    });
}

fn small_planes(device: &Device) {
    assert_takes(device, &["gather: table", "gather: motifs", "push: lanes"], || {
        for (dtype, border) in
            [("f32", Border::Reflect), ("u8", Border::constant(5)), ("f64", Border::Edge)]
        {
            Call::new(pad(3, &[(1, 1), (1, 1)], border), &[&[150, 7, 7]], dtype).check(device);
            Call::new(pad(3, &[(1, 2), (0, 0)], border), &[&[70, 30, 3]], dtype).check(device);
            Call::new(pad(2, &[(2, 3)], border), &[&[9, 1100]], dtype).check(device);
            Call::new(pad(2, &[(600, 700)], border), &[&[2, 900]], dtype).check(device);
        }
        Call::new(repeat(1, &[2, 0, 5, 1, 3]), &[&[300, 5]], "f32").check(device);
    });
    // Few enough elements for a program, but so far apart that its steps would take too much memory.
    assert_takes(device, &["gather: runs"], || {
        Call::new(repeat(1, &[1, 0, 0, 0].repeat(100)), &[&[130, 400]], "f64").check(device);
    });
}

/// Rows on both sides of each way to copy one, in planes on both sides of the size that is listed.
fn planes_of_copied_rows(device: &Device) {
    assert_takes(device, &["gather: table", "gather: motifs"], || {
        let two_fills = Border::Constant(7.into(), 9.into());
        for border in [Border::constant(5), two_fills, Border::Edge, Border::Reflect, Border::Wrap]
        {
            for plane in [[9, 7], [9, 8], [9, 16], [9, 17], [9, 256], [9, 257], [240, 17]] {
                for layout in [Layout::Contiguous, Layout::UpsideDown] {
                    let shape = [(9000 / (plane[0] * plane[1])).max(3), plane[0], plane[1]];
                    Call::new(pad(3, &[(2, 1), (1, 2)], border), &[&shape], "f32")
                        .with_layout(layout)
                        .check(device);
                }
            }
        }
    });
}

fn long_sums(device: &Device) {
    assert_takes(device, &["push: rows", "push: halves", "gather: runs"], || {
        for dtype in ["f32", "f16"] {
            for count in [128, 129, 257, 1025] {
                Call::new(repeat(0, &[count]), &[&[2, 4]], dtype).check(device);
                Call::new(repeat(1, &[count]), &[&[2, 3]], dtype).check(device);
            }
        }
        Call::new(repeat(0, &[1, 100_000, 0, 2]), &[&[4]], "f32").check(device);
        Call::new(pad(1, &[(100_000, 3)], Border::Edge), &[&[1000]], "f32").check(device);
        Call::new(pad(2, &[(40, 41), (300, 2)], Border::Reflect), &[&[3, 4]], "f32").check(device);
        for border in
            [Border::Mean(None), Border::Maximum(None), Border::ReflectOdd, Border::linear_ramp(9)]
        {
            Call::new(pad(1, &[(70, 1500)], border), &[&[130]], "i32").check(device);
            Call::new(pad(1, &[(70, 200)], border), &[&[130]], "f32").check(device);
        }
        for len in [2048, 2049, 5000] {
            let counts = (0..len as i64).map(|i| i % 4 - 1).collect();
            Call::new(
                Op::RepeatTensor { dim: 0, counts, output_size: Some(len / 2 + 300) },
                &[&[len]],
                "f32",
            )
            .check(device);
        }
    });
}

/// Large enough to be cut between threads, at odd places.
fn threads(device: &Device) {
    assert_takes(device, &["transpose: zips", "in place"], || {
        let (shape, line) = (&[4, 151, 171][..], &[100_003][..]);
        let calls = [
            Call::new(Op::DepthToSpace(blocks(&[2, 2], false)), &[shape], "f64"),
            Call::new(repeat(0, &[3]), &[&[40_001]], "f64"),
            Call::new(repeat(0, &[1, 1200, 2]), &[&[3, 100]], "f64"),
            Call::new(pad(3, &[(1, 2), (3, 1)], Border::Reflect), &[shape], "f64"),
            Call::new(pad(1, &[(5, 9)], Border::Symmetric), &[line], "f64"),
            Call::new(pad(3, &[(1, 1)], Border::Maximum(Some((2, 3)))), &[shape], "f64"),
            Call::new(Op::Normalize(-3, statistics(4)), &[shape], "f64"),
            Call::new(Op::ToTensor(Some(statistics(3))), &[&[201, 171, 3]], "f64"),
            Call::new(Op::SliceSum(0, Slice::from(1..)), &[&[100_002], line], "f64"),
        ];
        calls.iter().for_each(|call| call.check(device));
    });
}

fn images(device: &Device) {
    assert_takes(device, &["affine: picked samples", "affine: listed statistics"], || {
        for channels in 1..=5 {
            for (dtype, width) in [("u8", 36), ("u8", 37), ("f32", 36), ("f16", 37)] {
                Call::new(
                    Op::ToTensor(Some(statistics(channels))),
                    &[&[2, 31, width, channels]],
                    dtype,
                )
                .check(device);
            }
            let call = Call::new(
                Op::Normalize(-3, statistics(channels)),
                &[&[2, channels, 31, 37]],
                "f32",
            );
            call.with_layout(Layout::ChannelsLast).check(device);
            Call::new(Op::Denormalize(-1, statistics(channels)), &[&[700, channels]], "f16")
                .check(device);
        }
    });
}

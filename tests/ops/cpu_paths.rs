//! Seeded random calls that are large enough for each fast path of the CPU, and must reach it.

use burn::tensor::{Device, Slice};
use burn_shapeops::{Border, PatternOp};

use crate::{
    check::{Call, numbers},
    layout::{LAYOUTS, Layout},
    paths::{assert_takes, is_cpu, taken},
    support::{
        op::{Blocks, Op},
        pattern::Pattern,
    },
    thresholds::{pad, repeat, statistics},
};

matrix!(
    shuffles,
    one_channel_is_copied,
    short_rows,
    transpositions,
    pads,
    repeats,
    sums,
    images,
    vectors,
    portable_forms
);

const WIDTHS: &[&str] = &["u8", "i16", "f32", "f32", "f64"];
const FLOATS: &[&str] = &["f32", "f32", "f64", "f16", "bf16"];

struct Draw(u64);

impl Draw {
    fn below(&mut self, end: usize) -> usize {
        self.0 += 1;
        numbers(1, end as u64, self.0)[0] as usize
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// Mostly short, as the axes that are slow without a path of their own.
    fn len(&mut self) -> usize {
        let end = self.pick(&[4, 8, 8, 20, 20, 70]);
        1 + self.below(end)
    }

    /// These inner axes, behind one that brings them to a few thousand elements.
    fn shape(&mut self, inner: &[usize]) -> Vec<usize> {
        let first = (1500 + self.below(2500)).div_ceil(inner.iter().product());
        [&[first], inner].concat()
    }
}

/// Checks `PROPTEST_CASES` calls, or 60, each with a dtype from `dtypes`.
fn check(
    device: &Device,
    paths: &[&str],
    dtypes: &[&'static str],
    call: fn(&mut Draw) -> (Op, Vec<Vec<usize>>),
) {
    if !is_cpu(device) {
        return;
    }
    let cases = std::env::var("PROPTEST_CASES").map_or(60, |cases| cases.parse().unwrap());
    assert_takes(device, paths, || {
        for seed in 0..cases.max(60) {
            let mut draw = Draw(seed << 8);
            let (op, shapes) = call(&mut draw);
            let layouts = [(); 2]
                .map(|()| if draw.below(3) > 0 { Layout::Contiguous } else { draw.pick(&LAYOUTS) });
            Call { op, shapes, dtype: draw.pick(dtypes), layouts, seed }.check(device);
        }
    });
}

fn shuffles(device: &Device) {
    let paths = ["transpose: zips", "transpose: rotations", "gather: groups"];
    check(device, &["transpose: many planes in halves"], &["u8", "i16"], |draw| {
        let (size, len) = (draw.pick(&[7, 9, 11, 14, 15]), 16 + draw.len());
        let blocks = Blocks { block: vec![size], crd: true, swap_hw: false, channels_last: false };
        match draw.below(2) {
            0 => (Op::DepthToSpace(blocks), vec![draw.shape(&[size, len])]),
            _ => (Op::SpaceToDepth(blocks), vec![draw.shape(&[1, size * len])]),
        }
    });
    check(device, &paths, WIDTHS, |draw| {
        let (size, channels_last) = (draw.pick(&[2, 2, 3, 3, 4, 5, 7, 11, 14]), draw.below(3) == 0);
        let block = if size > 5 || draw.below(2) == 0 { vec![size] } else { vec![size; 2] };
        let (mut spatial, mut channels) =
            (Vec::from_iter(block.iter().map(|_| draw.len())), draw.pick(&[1, 2, 3, 6, 16]));
        if block.len() == 2 {
            spatial[0] = spatial[0].min(3);
        }
        let to_space = draw.below(2) == 0;
        match to_space {
            true => channels *= block.iter().product::<usize>(),
            false => spatial.iter_mut().for_each(|len| *len *= size),
        }
        spatial.insert(if channels_last { block.len() } else { 0 }, channels);
        let blocks = Blocks { block, crd: draw.below(2) == 0, swap_hw: false, channels_last };
        (
            if to_space { Op::DepthToSpace(blocks) } else { Op::SpaceToDepth(blocks) },
            vec![draw.shape(&spatial)],
        )
    });
}

/// A transposed view would do here, and every op after it would be slow.
fn one_channel_is_copied(device: &Device) {
    let blocks = Blocks { block: vec![2], crd: true, swap_hw: false, channels_last: false };
    let paths = taken(|| Call::new(Op::SpaceToDepth(blocks), &[&[9, 1, 26]], "f32").check(device));
    assert!(!paths.iter().any(|path| path.ends_with("view")), "{paths:?}");
}

/// Rows that fill vectors badly, in planes that take several strips and leave something over.
fn short_rows(device: &Device) {
    let paths = ["transpose: staged", "transpose: rotations", "gather: series"];
    check(device, &paths, &["u8", "u8", "i16", "f32", "f64"], |draw| {
        let (size, channels_last) = (draw.pick(&[2, 2, 3, 4, 5, 6, 7, 9]), draw.below(3) == 0);
        let mut channels = 1 + draw.below(3);
        let mut spatial = match size == 2 && draw.below(2) == 0 {
            true => vec![260 + draw.below(300), 4 + draw.below(4)],
            false => {
                vec![2 + draw.below(900 / (size * size * channels)).min(40), 2 + draw.below(19)]
            }
        };
        let to_space = draw.below(2) == 0;
        match to_space {
            true => channels *= size * size,
            false => spatial.iter_mut().for_each(|len| *len *= size),
        }
        spatial.insert(if channels_last { 2 } else { 0 }, channels);
        let (crd, swap_hw) = (draw.below(2) == 0, draw.below(4) == 0);
        let blocks = Blocks { block: vec![size; 2], crd, swap_hw, channels_last };
        let op = if to_space { Op::DepthToSpace(blocks) } else { Op::SpaceToDepth(blocks) };
        (op, vec![draw.shape(&spatial)])
    });
}

/// Sides of one axis or two, on either side of a panel's length and with something left over.
fn transpositions(device: &Device) {
    fn call(draw: &mut Draw, mut sides: [usize; 2]) -> (Op, Vec<Vec<usize>>) {
        sides.rotate_left(draw.below(2));
        let [[a, b], [c, d]] = sides.map(|len| {
            let inner = draw.pick(&[1, 1, 2, 7, 9]);
            [len.div_ceil(inner), inner]
        });
        let text =
            draw.pick(&["a b c d -> (c d a b)", "a b c d -> (d c a b)", "a b c d -> (d c b a)"]);
        (Op::Pattern(Pattern::new(PatternOp::Rearrange, text, &[])), vec![vec![a, b, c, d]])
    }
    check(device, &["transpose: many planes"], &["f32", "f64", "i64"], |draw| {
        let sides = [32 + draw.below(40), draw.pick(&[64, 130, 270]) + draw.below(40)];
        call(draw, sides)
    });
    check(device, &["transpose: many planes"], &["u8", "i16"], |draw| {
        let sides = [128 + draw.below(9), draw.pick(&[128, 128, 128, 520]) + draw.below(40)];
        call(draw, sides)
    });
    // Rows that are a page apart crowd the cache, which turns the loops round.
    check(device, &["transpose: crowded rows"], &["f64"], |draw| {
        let pattern = Pattern::new(PatternOp::Rearrange, "a b -> (b a)", &[]);
        (Op::Pattern(pattern), vec![vec![17 + draw.below(9), 512]])
    });
}

fn pads(device: &Device) {
    // Too small to be compiled.
    check(device, &[], WIDTHS, |draw| {
        let border =
            draw.pick(&[Border::Constant(1.into(), 2.into()), Border::Reflect, Border::Wrap]);
        let widths = [(); 2].map(|()| (draw.below(3) as i64, draw.below(3) as i64));
        (pad(3, &widths, border), vec![vec![1 + draw.below(3), 1 + draw.below(5), draw.len()]])
    });
    check(
        device,
        &["gather: table", "gather: motifs", "gather: groups", "push: crop"],
        WIDTHS,
        |draw| {
            let border = draw.pick(&[
                Border::constant(5),
                Border::Edge,
                Border::Reflect,
                Border::Symmetric,
                Border::Wrap,
            ]);
            let inner = [draw.len().min(20), draw.len(), draw.pick(&[1, 1, 1, 3, 6, 32])];
            let mut widths = inner.map(|len| {
                let crop = -i64::from(len > 2);
                (draw.pick(&[0, 1, 1, 2, 3, crop]), draw.pick(&[0, 1, 1, 2, 4, crop]))
            });
            widths[2] = (0, 0);
            (pad(4, &widths, border), vec![draw.shape(&inner)])
        },
    );
}

fn repeats(device: &Device) {
    let paths = [
        "gather: runs",
        "gather: groups",
        "push: rows",
        "push: strided rows",
        "push: groups",
        "push: lanes",
    ];
    check(device, &paths, WIDTHS, |draw| {
        let (inner, dim) = ([draw.len(), draw.len()], 1 + draw.below(2));
        let counts: Vec<_> = match draw.below(2) {
            0 => vec![2 + draw.below(18) as i64],
            _ => {
                let end = draw.pick(&[4, 9, 13, 17, 19]);
                (0..inner[dim - 1]).map(|_| draw.below(end) as i64).collect()
            }
        };
        let mut shape = draw.shape(&inner);
        shape[0] = shape[0].div_ceil(3);
        (repeat(dim as isize, &counts), vec![shape])
    });
}

fn sums(device: &Device) {
    check(
        device,
        &["add: rows", "stream: gathered", "in place"],
        &["f32", "f64", "f16", "bf16", "u8", "i16", "i32", "i64"],
        |draw| {
            let (inner, dim) = ([draw.len(), draw.len()], 1 + draw.below(2));
            let (part, start) = (draw.shape(&inner), draw.below(6));
            let mut whole = part.clone();
            whole[dim] += start + draw.below(5);
            let mut slices = vec![Slice::full(); 3];
            slices[dim] = Slice::from(start..start + part[dim]);
            match draw.below(3) {
                0 => (Op::SliceAdd(slices), vec![whole, part]),
                _ => (Op::SliceSumDims(slices), vec![part, whole]),
            }
        },
    );
}

fn images(device: &Device) {
    check(
        device,
        &["affine: picked samples", "affine: listed statistics"],
        &["u8", "u8", "u16", "i32", "f32", "f16"],
        |draw| {
            let inner = [draw.len().min(9), draw.len(), draw.pick(&[1, 2, 3, 3, 4, 5, 6, 13, 17])];
            (Op::ToTensor(Some(statistics(inner[2]))), vec![draw.shape(&inner)])
        },
    );
    check(device, &["affine: listed statistics", "in place"], FLOATS, |draw| {
        let inner = [1 + draw.below(6), draw.len().min(20), draw.len()];
        (Op::Normalize(-3, statistics(inner[0])), vec![draw.shape(&inner)])
    });
}

/// The kernels use the instructions that this processor has, and no others.
fn vectors(device: &Device) {
    #[cfg(target_arch = "x86_64")]
    let path = match is_x86_feature_detected!("avx2") {
        true if std::env::var_os("SHAPEOPS_PORTABLE").is_none() => "vectors: avx2",
        _ => "vectors: sse2",
    };
    #[cfg(not(target_arch = "x86_64"))]
    let path = if cfg!(target_arch = "aarch64") { "vectors: neon" } else { "vectors: other" };
    if cfg!(debug_assertions) {
        assert_takes(device, &[path], || {
            Call::new(repeat(1, &[3]), &[&[4, 40]], "f32").check(device);
        });
    }
}

/// Runs the tests above again, and the resizes' loops, with no instruction beyond those that the target always has.
fn portable_forms(device: &Device) {
    let name = std::thread::current().name().unwrap().to_owned();
    // The backends share their kernels, and only Flex has every dtype.
    if !is_cpu(device) || !name.contains("flex") {
        return;
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    child.args(["resized::flex::random_resizes", "resize::properties::flex::every_loop"]);
    child.args(["cpu_paths::flex", "--skip", "portable_forms"]).env("SHAPEOPS_PORTABLE", "1");
    let output = child.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 11 passed"), "{output:?}");
}

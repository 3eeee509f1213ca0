//! Seeded random calls, against the reference.

use burn::tensor::{Device, Int, Slice, Tensor};
use burn_shapeops::{Border, CyclicShiftExt};
use proptest::{
    collection::vec,
    option,
    prelude::*,
    sample::select,
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};

use crate::{
    check::{Call, numbers},
    layout::LAYOUTS,
    reference::{block_axes, picked},
    resize::properties::nearest_calls,
    support::{
        op::{Blocks, Op, Statistics},
        tensor::Any,
    },
};

matrix!(depth_space, repeat, moving_pad, cyclic_shift, computed_pad, image, slice_sum, round_trips);

pub const FLOATS: &[&str] = &["f32", "f32", "flex32", "f64", "f16", "bf16"];
const NUMBERS: &[&str] = &[
    "f32", "f32", "f32", "flex32", "f64", "f16", "bf16", "i64", "i32", "i16", "i8", "u64", "u32",
    "u16", "u8",
];
pub const ALL: &[&str] = &[
    "f32", "f32", "f32", "flex32", "f64", "f16", "bf16", "i64", "i32", "i16", "i8", "u64", "u32",
    "u16", "u8", "bool",
];

/// A tensor that needs 64-bit indices is too large to test with. In a debug build, a variable asks
/// for them at any size, so the GPU's tests run again in a process that has it. WGSL has no such
/// indices; `tests/downstream` runs this on SPIR-V.
#[test]
#[cfg(all(feature = "vulkan", debug_assertions))]
fn wgpu_with_wide_indices() {
    let tests = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["properties::wgpu::", "images::wgpu::", "thresholds::wgpu::long_sums"])
        .args(["thresholds::wgpu::transposes", "stack::wgpu::random", "rows::wgpu::random"])
        .args(["windows::wgpu::random"])
        .envs([("SHAPEOPS_WIDE_INDICES", "1"), ("PROPTEST_CASES", "10")])
        .status();
    assert!(tests.unwrap().success());
}

/// `PROPTEST_CASES` overrides the number of cases. A GPU compiles a shader for most, so has fewer.
pub fn for_all<T: std::fmt::Debug>(
    device: &Device,
    strategy: impl Strategy<Value = T>,
    test: impl Fn(T),
) {
    let usual = if format!("{device:?}").contains("Cube") { 24 } else { 200 };
    let cases = std::env::var("PROPTEST_CASES").map_or(usual, |cases| cases.parse().unwrap());
    let config =
        Config { cases, failure_persistence: None, max_shrink_iters: 0, ..Config::default() };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&strategy, |value| {
        test(value);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure:?}"));
}

fn check_all(
    device: &Device,
    dtypes: &'static [&'static str],
    calls: impl Strategy<Value = (Op, Vec<Vec<usize>>)>,
) {
    let layouts = [select(&LAYOUTS[..]), select(&LAYOUTS[..])];
    for_all(
        device,
        (calls, select(dtypes), layouts, 0..1000u64),
        |((op, shapes), dtype, layouts, seed)| {
            Call { op, shapes, dtype, layouts, seed }.check(device);
        },
    );
}

/// Shapes of at most `size` elements, with some long axes and some of length 0 and 1.
fn shapes(
    ranks: std::ops::RangeInclusive<usize>,
    size: usize,
) -> impl Strategy<Value = Vec<usize>> {
    let len = prop_oneof![1 => Just(0usize), 6 => Just(1), 18 => 2..6usize, 6 => select(&[8, 16, 32][..]), 8 => 6..70usize];
    (vec(len, ranks), any::<usize>()).prop_map(move |(mut shape, mut axis)| {
        while shape.iter().map(|len| len.max(&1)).product::<usize>() > size {
            axis = (axis % shape.len() + 1) % shape.len();
            shape[axis] = shape[axis].div_ceil(2);
        }
        shape
    })
}

/// Blocks, with the deep shape and the wide one.
fn blocks() -> impl Strategy<Value = (Blocks, [Vec<usize>; 2])> {
    let sizes = prop_oneof![
        vec(1..5usize, 1..=3),
        vec(2..18usize, 1),
        (2..9usize).prop_map(|size| vec![size; 2])
    ];
    (sizes, any::<[bool; 3]>()).prop_flat_map(|(block, [crd, swap_hw, channels_last])| {
        let (rank, area) = (block.len() + 1, block.iter().product::<usize>());
        let blocks = Blocks { swap_hw: swap_hw && block.len() > 1, block, crd, channels_last };
        shapes(rank..=6, 4000 / area).prop_map(move |base| {
            let ((channel, first), mut deep, mut wide) =
                (block_axes(&blocks, base.len()), base.clone(), base);
            deep[channel] *= area;
            blocks.block.iter().zip(&mut wide[first..]).for_each(|(size, len)| *len *= size);
            (blocks.clone(), [deep, wide])
        })
    })
}

type Calls = BoxedStrategy<(Op, Vec<Vec<usize>>)>;

/// Calls of every op that only moves elements.
pub fn moving_calls() -> Calls {
    let windows =
        crate::windows::properties::draws().prop_map(|draw| (draw.windows(), vec![draw.source]));
    prop_oneof![windows, shuffles(), repeats(), pads(moving_borders()), shifts(), nearest_calls()]
        .boxed()
}

fn depth_space(device: &Device) {
    check_all(device, ALL, shuffles());
}

fn shuffles() -> Calls {
    let call = |((blocks, [deep, wide]), to_space): ((_, [_; 2]), _)| match to_space {
        true => (Op::DepthToSpace(blocks), vec![deep]),
        false => (Op::SpaceToDepth(blocks), vec![wide]),
    };
    (blocks(), any::<bool>()).prop_map(call).boxed()
}

fn repeat(device: &Device) {
    check_all(device, ALL, repeats());
}

fn repeats() -> Calls {
    let calls = shapes(1..=6, 1200).prop_flat_map(|shape| {
        let rank = shape.len() as isize;
        (Just(shape), -rank..rank, 0..4u8, any::<bool>(), 0..18i64, 0..90usize, 0..1000u64)
    });
    let call = |(shape, dim, form, listed, count, size, seed): (
        Vec<usize>,
        isize,
        u8,
        bool,
        i64,
        usize,
        u64,
    )| {
        let len = if form == 0 {
            shape.iter().product()
        } else {
            shape[dim.rem_euclid(shape.len() as isize) as usize]
        };
        let list = |lowest: i64| {
            numbers(len, 6, seed).iter().map(|&count| count as i64 + lowest).collect()
        };
        let counts = |lowest| if listed { list(lowest) } else { vec![count] };
        let op = match form {
            0 => Op::Repeat { dim: None, counts: counts(0) },
            1 | 2 => Op::Repeat { dim: Some(dim), counts: counts(0) },
            _ if seed.is_multiple_of(4) => {
                Op::RepeatTensor { dim, counts: counts(0), output_size: None }
            }
            _ => Op::RepeatTensor { dim, counts: counts(-1), output_size: Some(size) },
        };
        (op, vec![shape])
    };
    calls.prop_map(call).boxed()
}

fn cyclic_shift(device: &Device) {
    check_all(device, ALL, shifts());
    let x = Tensor::<1, Int>::arange(0..60, device).reshape([3, 4, 5]);
    for (shifts, dims) in [([1, -2], [0, 2]), ([-7, 4], [-1, 1]), ([2, 3], [2, 2])] {
        let (ours, burns) =
            (x.clone().cyclic_shift(&shifts, &dims), x.clone().roll(&shifts, &dims));
        assert_eq!(ours.into_data(), burns.into_data(), "{shifts:?} along {dims:?}");
    }
}

fn shifts() -> Calls {
    let call = |(shape, moves): (Vec<usize>, Vec<(isize, isize)>)| {
        let (shifts, dims) =
            moves.iter().map(|&(shift, dim)| (shift, dim % shape.len() as isize)).unzip();
        (Op::CyclicShift { shifts, dims }, vec![shape])
    };
    (shapes(1..=6, 4000), vec((-80..80isize, -6..6isize), 1..4)).prop_map(call).boxed()
}

pub fn moving_borders() -> impl Strategy<Value = Border> + Clone {
    prop_oneof![
        1 => (0..2u8, 0..2u8).prop_map(|(before, after)| Border::Constant(before.into(), after.into())),
        3 => select(&[Border::Edge, Border::Reflect, Border::Symmetric, Border::Wrap][..]),
    ]
}

/// Pads in which each side is off, narrow, wider than the axis or a crop.
fn pads(
    borders: impl Strategy<Value = Border> + Clone,
) -> impl Strategy<Value = (Op, Vec<Vec<usize>>)> {
    let width = || prop_oneof![5 => Just(0i64), 4 => 1..4i64, 1 => 4..20i64, 1 => -3..0i64];
    (shapes(1..=6, 2500), vec((width(), width()), 6), vec(borders, 6)).prop_map(
        |(shape, mut widths, mut borders)| {
            widths.truncate(shape.len());
            borders.truncate(shape.len());
            let mut size: usize = shape.iter().map(|len| len.max(&1)).product();
            for ((&len, pair), border) in shape.iter().zip(&mut widths).zip(&mut borders).rev() {
                let kept = len as i64 + pair.0.min(0) + pair.1.min(0);
                let grown = size / len.max(1) * (len as i64 + pair.0 + pair.1).max(1) as usize;
                match kept < 0 || grown > 12_000 {
                    true => *pair = (0, 0),
                    false => size = grown,
                }
                if kept <= 0 {
                    *border = Border::constant(1);
                }
            }
            (Op::Pad { widths, borders }, vec![shape])
        },
    )
}

fn moving_pad(device: &Device) {
    check_all(device, ALL, pads(moving_borders()));
    // Where a whole axis is cropped, in the op or in its adjoint, there is nothing to read.
    for (rows, widths) in [(1, (-1, 1)), (3, (-3, 2)), (3, (1, -3))] {
        let op = Op::Pad { widths: vec![widths, (1, 1)], borders: vec![Border::constant(7); 2] };
        Call::new(op, &[&[rows, 64]], "f32").check(device);
    }
}

fn computed_pad(device: &Device) {
    // After a border that rounds, which elements tie depends on the precision. So the order
    // statistics are mixed only with the borders that are exact.
    let lengths = || option::of((1..6usize, 1..40usize));
    let odd = || select(&[Border::ReflectOdd, Border::SymmetricOdd][..]);
    let ramp = || {
        (0..99u8, 0..99u8)
            .prop_map(|(before, after)| Border::LinearRamp(before.into(), after.into()))
    };
    let extreme =
        || prop_oneof![lengths().prop_map(Border::Maximum), lengths().prop_map(Border::Minimum)];
    let rounding = || prop_oneof![moving_borders(), ramp(), lengths().prop_map(Border::Mean)];
    let ordering = || prop_oneof![moving_borders(), extreme(), lengths().prop_map(Border::Median)];
    let exact = &["f32", "f64", "i64", "i32", "i16", "i8", "u32", "u16", "u8"];
    check_all(
        device,
        exact,
        prop_oneof![pads(rounding()), pads(ordering()), pads(prop_oneof![ordering(), odd()])],
    );
    check_all(
        device,
        &["bool", "f16", "bf16", "u64"],
        pads(prop_oneof![moving_borders(), extreme()]),
    );
}

fn statistics(channels: usize, seed: u64) -> Statistics {
    let values = |each: bool, seed| numbers(if each { channels } else { 1 }, 8, seed).into_iter();
    Statistics {
        mean: values(!seed.is_multiple_of(3), seed).map(|value| value / 4.0).collect(),
        std: values(!seed.is_multiple_of(5), !seed).map(|value| value / 2.0 - 0.75).collect(),
    }
}

fn image(device: &Device) {
    let pixels =
        (shapes(2..=5, 1500), 1..6usize, 0..1000u64).prop_map(|(mut shape, channels, seed)| {
            shape.push(channels);
            (Op::ToTensor((seed % 4 > 0).then(|| statistics(channels, seed))), vec![shape])
        });
    check_all(device, NUMBERS, pixels);
    let planes = (shapes(1..=6, 4000), 0..6usize, 0..1000u64).prop_map(|(shape, axis, seed)| {
        let axis = axis % shape.len();
        let op = if seed % 7 < 3 { Op::Denormalize } else { Op::Normalize };
        (op(axis as isize - shape.len() as isize, statistics(shape[axis], seed)), vec![shape])
    });
    check_all(device, FLOATS, planes);
}

fn slice_sum(device: &Device) {
    let start = prop_oneof![3 => Just(0isize), 3 => 0..3isize, 1 => -9..0isize];
    let end =
        prop_oneof![3 => Just(None), 1 => Just(Some(-1isize)), 2 => (1..80isize).prop_map(Some)];
    let slice = (start, end, select(&[1, 1, 1, 1, 2, 3, -1, -2][..]))
        .prop_map(|(start, end, step)| Slice::new(start, end, step));
    let calls =
        (shapes(1..=6, 4000), vec(slice, 1..=6), 0..3u8).prop_map(|(whole, mut slices, form)| {
            slices.truncate(whole.len());
            let last = slices.len() - 1;
            if form == 0 {
                slices[..last].fill(Slice::full());
            }
            let part = picked(&slices, &whole).iter().map(Vec::len).collect();
            match form {
                0 => (Op::SliceSum(last as isize, slices[last]), vec![part, whole]),
                1 => (Op::SliceSumDims(slices), vec![part, whole]),
                _ => (Op::SliceAdd(slices), vec![whole, part]),
            }
        });
    check_all(device, NUMBERS, calls);
}

fn round_trips(device: &Device) {
    let trip = |shape: &[usize], there: Op, back: Op| {
        let values = numbers(shape.iter().product(), 1 << 20, 0);
        let x = Any::new(&values, shape, burn::tensor::DType::F32, device);
        assert_eq!(back.apply(there.apply(x, None), None).values(), values);
    };
    for_all(device, blocks(), |(blocks, [deep, _])| {
        trip(&deep, Op::DepthToSpace(blocks.clone()), Op::SpaceToDepth(blocks))
    });
    for_all(device, pads(moving_borders()), |(op, shapes)| {
        let Op::Pad { widths, borders } = op else { unreachable!() };
        let scaled = |sign: i64| {
            widths.iter().map(|pair| (sign * pair.0.max(0), sign * pair.1.max(0))).collect()
        };
        let [there, back] =
            [1, -1].map(|sign| Op::Pad { widths: scaled(sign), borders: borders.clone() });
        trip(&shapes[0], there, back);
    });
}

//! Seeded random calls on each dtype's whole range, with NaN, infinities and subnormals.

use burn::tensor::{DType, Device, Slice, TensorData, bf16, f16};
use burn_shapeops::Border;
use proptest::{option, prelude::*, sample::select};

use crate::{
    check::numbers,
    layout::{LAYOUTS, Layout},
    properties::{ALL, FLOATS, for_all, moving_calls},
    reference::{self, Array, Term},
    support::{self, op::Op, tensor::Any},
    thresholds::{pad, statistics},
};

matrix!(moved_elements_keep_their_bits, float_arithmetic, integer_arithmetic);

const INTEGERS: &[&str] = &["i64", "i32", "i16", "i8", "u64", "u32", "u16", "u8"];

fn dtype_or(name: &str, substitute: DType, device: &Device) -> DType {
    support::dtype(name, device).unwrap_or(substitute)
}

/// Random bit patterns. A third are at the ends of the range: of the exponent, for a float.
fn patterns(len: usize, dtype: DType, seed: u64) -> Vec<u64> {
    let bits = 8 * dtype.size();
    let (all, sign) = (u64::MAX >> (64 - bits), 1 << (bits - 1));
    let fraction: u64 = match dtype {
        DType::F64 => (1 << 52) - 1,
        DType::F32 | DType::Flex32 => (1 << 23) - 1,
        DType::F16 => (1 << 10) - 1,
        DType::BF16 => (1 << 7) - 1,
        _ => 3,
    };
    let exponent = (sign - 1) & !fraction;
    let draws = numbers(3 * len, 1 << 32, seed);
    let pattern = |draw: &[f64]| {
        let random = ((draw[0] as u64) << 32 | draw[1] as u64) & all;
        match draw[2] as u64 % 24 {
            _ if dtype.is_bool() => random & 1,
            0 => random & sign,
            1 => random & sign | exponent,
            2 => random | exponent,
            3 | 4 => random & !exponent,
            5..8 => (random | exponent) - (fraction + 1),
            _ => random,
        }
    };
    draws.chunks(3).map(pattern).collect()
}

fn tensor(bits: &[u64], shape: &[usize], dtype: DType, device: &Device) -> Any {
    let bytes = bits.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(dtype.size()));
    Any::from_data(TensorData::from_bytes_vec(bytes.collect(), shape, dtype), device)
}

fn bits_of(x: &Any) -> Vec<u64> {
    if x.shape().contains(&0) {
        return Vec::new();
    }
    let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    x.data().as_bytes().chunks(x.dtype().size()).map(word).collect()
}

fn moved_elements_keep_their_bits(device: &Device) {
    let cases = (moving_calls(), select(ALL), select(&LAYOUTS[..]), 0..1000u64);
    for_all(device, cases, |((op, shapes), name, layout, seed)| {
        let (shape, dtype) = (&shapes[0], dtype_or(name, DType::F16, device));
        let dtype = if device.supports_dtype(dtype) { dtype } else { DType::F32 };
        let mut bits = patterns(shape.iter().product(), dtype, seed);
        let x =
            layout.arrange(&mut bits, 1, shape, &|bits, shape| tensor(bits, shape, dtype, device));
        let places = Array::input(&vec![0.0; bits.len()], shape, 0);
        let bits_at = |term: &Term| match term.slopes[..] {
            [(source, _)] => bits[source],
            _ => {
                let fill = TensorData::new(vec![term.value], [1]).convert_dtype(dtype);
                fill.as_bytes().iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
            }
        };
        let want: Vec<_> =
            reference::apply(&op, places, None, dtype).terms.iter().map(bits_at).collect();
        assert_eq!(bits_of(&op.apply(x, None)), want);
    });
}

/// The largest value, the least normal one, and the rounding that a result may have.
fn limits(dtype: DType) -> [f64; 3] {
    match dtype {
        DType::F64 => [f64::MAX, f64::MIN_POSITIVE, 1e-14],
        DType::F16 => [f16::MAX.to_f64(), f16::MIN_POSITIVE.to_f64(), 1e-3],
        DType::BF16 => [bf16::MAX.to_f64(), f32::MIN_POSITIVE.into(), 8e-3],
        _ => [f32::MAX.into(), f32::MIN_POSITIVE.into(), 2e-6],
    }
}

/// Floats of every size. Sums of f64 overflow on the way, in NumPy too, so those are left room.
fn floats(len: usize, dtype: DType, finite: bool, seed: u64) -> Vec<f64> {
    let value = |bits: u64| match dtype {
        DType::F64 if f64::from_bits(bits).abs() > 1e300 => f64::from_bits(bits) / 2f64.powi(40),
        DType::F64 => f64::from_bits(bits),
        DType::F16 => f16::from_bits(bits as u16).to_f64(),
        DType::BF16 => bf16::from_bits(bits as u16).to_f64(),
        _ => f32::from_bits(bits as u32).into(),
    };
    let values = patterns(len, dtype, seed).into_iter().map(value);
    values.map(|value| if finite && !value.is_finite() { 1.0 } else { value }).collect()
}

/// `terms` are the weights and values that `want` is the sum of. Their size bounds the rounding,
/// and a GPU may take a subnormal among them for zero.
fn assert_rounded(what: &str, got: f64, want: f64, terms: &[(f64, f64)], dtype: DType) {
    let [largest, least, rounding] = limits(dtype);
    let slack =
        |&(weight, value): &(f64, f64)| (weight.abs() + 2.0) * (value.abs() * rounding + least);
    let slack = terms.iter().map(slack).sum::<f64>() + 64.0 * least + want.abs() * rounding;
    let agrees = match (want.is_finite(), got.is_finite()) {
        (true, true) => (got - want).abs() <= slack,
        (true, false) => got.signum() * want + slack >= largest,
        // Which of the two a sum of several infinities gives depends on its form.
        (false, false) => {
            got == want || got.is_nan() == want.is_nan() && want.is_nan() || terms.len() > 1
        }
        (false, true) => false,
    };
    assert!(agrees, "{what} is {got:e}, not {want:e}, from {terms:?}");
}

fn computed_borders() -> impl Strategy<Value = Border> {
    let lengths = || option::of((1..6usize, 1..9usize));
    prop_oneof![
        select(&[Border::ReflectOdd, Border::SymmetricOdd][..]),
        Just(Border::LinearRamp(0.into(), 100.into())),
        lengths().prop_map(Border::Mean),
        lengths().prop_map(Border::Median),
        lengths().prop_map(Border::Maximum),
        lengths().prop_map(Border::Minimum),
    ]
}

fn float_arithmetic(device: &Device) {
    let ops = prop_oneof![
        6 => (1..12i64, 0..12i64, computed_borders())
            .prop_map(|(before, after, border)| pad(2, &[(before, after)], border)),
        1 => select(vec![
            Op::Normalize(0, statistics(24)),
            Op::Denormalize(0, statistics(24)),
            Op::SliceSum(1, Slice::new(0, None, -1)),
        ]),
    ];
    for_all(device, (ops, 2..9usize, select(FLOATS), 0..1000u64), |(op, len, name, seed)| {
        let (shape, dtype) = ([24, len], dtype_or(name, DType::F32, device));
        let inputs = if matches!(op, Op::SliceSum(..)) { 2 } else { 1 };
        let finite = seed.is_multiple_of(2);
        let values = floats(inputs * 24 * len, dtype, finite, seed);
        let parts = || values.chunks(24 * len);
        let mut arrays =
            parts().enumerate().map(|(i, part)| Array::input(part, &shape, i * part.len()));
        let want = reference::apply(&op, arrays.next().unwrap(), arrays.next(), dtype);

        let device = device.clone().autodiff();
        let leaves: Vec<_> =
            parts().map(|part| Any::new(part, &shape, dtype, &device).require_grad()).collect();
        let y = op.apply(leaves[0].clone(), leaves.get(1).cloned());
        for (got, term) in y.values().into_iter().zip(&want.terms) {
            let mut terms: Vec<_> =
                term.slopes.iter().map(|&(i, slope)| (slope, values[i])).collect();
            if !matches!(&op, Op::Pad { borders, .. } if !matches!(borders[0], Border::LinearRamp(..)))
            {
                // The constants of a ramp or of the statistics.
                terms.push((1.0, 100.0));
            }
            assert_rounded("a value", got, term.value, &terms, dtype);
        }

        // Stock ops do not sort a NaN where our median does.
        if finite || burn_shapeops::is_accelerated(&device) {
            let upstream = floats(want.terms.len(), dtype, true, !seed);
            let mut sums = vec![Vec::new(); values.len()];
            for (term, &upstream) in want.terms.iter().zip(&upstream) {
                term.slopes.iter().for_each(|&(input, slope)| sums[input].push((slope, upstream)));
            }
            let grads =
                y.gradients(Some(Any::new(&upstream, &want.shape, dtype, &device)), &leaves);
            for (got, terms) in grads.iter().flat_map(Any::values).zip(sums) {
                let want = terms.iter().map(|(slope, upstream)| slope * upstream).sum();
                assert_rounded("a gradient", got, want, &terms, dtype);
            }
        }
    });
}

/// What follows `line` under this border, exactly. `side` picks the border's argument.
fn extension(line: &[i128], width: usize, border: Border, side: usize) -> Vec<i128> {
    let mean = |values: &[i128]| {
        let (sum, count) = (values.iter().sum::<i128>(), values.len() as i128);
        let floor = sum.div_euclid(count);
        floor + i128::from(2 * sum.rem_euclid(count) + floor.rem_euclid(2) > count)
    };
    let statistic = |lengths: Option<(usize, usize)>, pick: &dyn Fn(&[i128]) -> i128| {
        let count = lengths.map_or(line.len(), |pair| [pair.0, pair.1][side].min(line.len()));
        let mut window = line[line.len() - count..].to_vec();
        window.sort();
        vec![pick(&window); width]
    };
    let odd = |skip: usize| {
        let mut all = line.to_vec();
        while all.len() < line.len() + width {
            let last = all.len() - 1;
            (skip..line.len()).for_each(|i| all.push(2 * all[last] - all[last - i]));
        }
        all[line.len()..][..width].to_vec()
    };
    match border {
        Border::ReflectOdd => odd(1),
        Border::SymmetricOdd => odd(0),
        Border::LinearRamp(..) => {
            let (end, edge, width) = ([0, 100][side], line[line.len() - 1], width as i128);
            (0..width).rev().map(|step| end + ((edge - end) * step).div_euclid(width)).collect()
        }
        Border::Mean(lengths) => statistic(lengths, &mean),
        Border::Median(lengths) => {
            statistic(lengths, &|w| mean(&w[(w.len() - 1) / 2..=w.len() / 2]))
        }
        Border::Maximum(lengths) => statistic(lengths, &|window| window[window.len() - 1]),
        Border::Minimum(lengths) => statistic(lengths, &|window| window[0]),
        _ => unreachable!("{border:?} is not computed"),
    }
}

/// The reference works in f64, so these have their own, in i128.
fn integer_arithmetic(device: &Device) {
    let cases =
        (computed_borders(), 0..12usize, 0..12usize, 2..9usize, select(INTEGERS), 0..1000u64);
    for_all(device, cases, |(border, before, after, len, name, seed)| {
        let (shape, dtype) = ([16, len], dtype_or(name, DType::I32, device));
        let unused = 128 - 8 * dtype.size() as u32;
        let value = |&bits: &u64| match dtype.is_int() {
            true => i128::from(bits) << unused >> unused,
            false => i128::from(bits),
        };
        let wrapped = |value: i128| ((value as u128) << unused >> unused) as u64;
        let [a, b] = [seed, !seed].map(|seed| patterns(16 * len, dtype, seed));
        let input = |bits: &[u64]| {
            let make = |bits: &[u64], shape: &[usize]| tensor(bits, shape, dtype, device);
            Layout::Permuted.arrange(&mut bits.to_vec(), 0, &shape, &make)
        };

        let padded = a.chunks(len).flat_map(|line| {
            let line: Vec<_> = line.iter().map(value).collect();
            let reversed: Vec<_> = line.iter().rev().copied().collect();
            let front = extension(&reversed, before, border, 0).into_iter().rev();
            let back = extension(&line, after, border, 1);
            front.chain(line).chain(back).map(wrapped)
        });
        let y = pad(2, &[(before as i64, after as i64)], border).apply(input(&a), None);
        assert_eq!(bits_of(&y), padded.collect::<Vec<_>>());

        // In a debug build, Burn's own sum of these panics where it would wrap.
        if dtype.size() == 8 && !burn_shapeops::is_accelerated(device) {
            return;
        }
        let sums: Vec<_> = a.iter().zip(&b).map(|(a, b)| wrapped(value(a) + value(b))).collect();
        assert_eq!(
            bits_of(&Op::SliceSum(0, Slice::full()).apply(input(&a), Some(input(&b)))),
            sums
        );
    });
}

//! Values at the edges of their types, where frameworks have been seen to go wrong.

use burn::{
    prelude::*,
    tensor::{DType, Element, f16, quantization::QuantValue},
};
use burn_shapeops::prelude::*;

use crate::{
    check::assert_close,
    support::{op::Op, tensor::Any},
    thresholds::{blocks, pad, repeat},
};

matrix!(
    moves_keep_every_bit,
    fills_are_exact,
    integer_borders_do_not_overflow,
    integer_sums_wrap,
    nan_and_infinity_in_borders,
    quotients_are_correctly_rounded,
    halves_are_summed_in_f32,
    counts_of_any_dtype,
    a_small_std_keeps_its_digits,
    quantized_input,
);

fn line<E: Element>(values: &[E], device: &Device) -> Any {
    Any::from_data(TensorData::new(values.to_vec(), [values.len()]), device)
}

fn padded<E: Element>(values: &[E], widths: (i64, i64), border: Border, device: &Device) -> Vec<E> {
    pad(1, &[widths], border).apply(line(values, device), None).data().try_into_vec().unwrap()
}

fn moves_keep_every_bit(device: &Device) {
    // As floats: a signalling NaN, a NaN with a payload, -0.0 and the least subnormal.
    let patterns: [(DType, [u64; 4]); 4] = [
        (DType::F16, [0x7c01, 0xfe55, 0x8000, 1]),
        (DType::F32, [0x7f80_0001, 0xffc1_2345, 1 << 31, 1]),
        (DType::F64, [0x7ff0_0000_0000_0001, u64::MAX, 1 << 63, 1]),
        (DType::I64, [(1 << 53) + 1, u64::MAX, 1 << 63, i64::MAX as u64]),
    ];
    for (dtype, bits) in patterns.into_iter().filter(|(dtype, _)| device.supports_dtype(*dtype)) {
        let bytes = |order: &[usize]| {
            order
                .iter()
                .flat_map(|&i| bits[i].to_le_bytes()[..dtype.size()].to_vec())
                .collect::<Vec<_>>()
        };
        let x =
            Any::from_data(TensorData::from_bytes_vec(bytes(&[0, 1, 2, 3]), [2, 2], dtype), device);
        let moved = |op: Op| op.apply(x.clone(), None).data().as_bytes().to_vec();
        assert_eq!(moved(Op::DepthToSpace(blocks(&[2], false))), bytes(&[0, 2, 1, 3]), "{dtype:?}");
        assert_eq!(moved(repeat(1, &[2, 1])), bytes(&[0, 0, 1, 2, 2, 3]), "{dtype:?}");
        assert_eq!(moved(pad(2, &[(1, 0)], Border::Wrap)), bytes(&[1, 0, 1, 3, 2, 3]), "{dtype:?}");
    }
}

fn fills_are_exact(device: &Device) {
    let odd = (1i64 << 53) + 1;
    assert_eq!(
        padded(&[0i64], (1, 1), Border::Constant(odd.into(), i64::MIN.into()), device),
        [odd, 0, i64::MIN]
    );
    assert_eq!(padded(&[0u64], (0, 1), Border::constant(u64::MAX), device), [0, u64::MAX]);
    assert_eq!(padded(&[0f64], (0, 1), Border::constant(0.1), device), [0.0, 0.1]);
    let fills =
        padded(&[1f32], (1, 1), Border::Constant((-0.0).into(), f64::NEG_INFINITY.into()), device);
    assert_eq!(
        fills.iter().map(|fill| fill.to_bits()).collect::<Vec<_>>(),
        [1 << 31, 0x3f80_0000, 0xff80_0000]
    );
}

fn integer_borders_do_not_overflow(device: &Device) {
    let (mean, median) = (Border::Mean(None), Border::Median(None));
    assert_eq!(padded(&[i32::MAX, i32::MAX - 2], (1, 0), mean, device)[0], i32::MAX - 1);
    assert_eq!(padded(&[i64::MIN, i64::MIN + 3], (1, 0), mean, device)[0], i64::MIN + 2);
    assert_eq!(padded(&[u64::MAX, u64::MAX - 1], (1, 0), median, device)[0], u64::MAX - 1);
    assert_eq!(
        padded(&[-3i32, -2, 2, 3], (1, 1), Border::Mean(Some((2, 2))), device),
        [-2, -3, -2, 2, 3, 2]
    );
    assert_eq!(
        padded(&[i64::MAX], (0, 2), Border::linear_ramp(i64::MIN), device),
        [i64::MAX, -1, i64::MIN]
    );
    assert_eq!(padded(&[2u32], (3, 0), Border::linear_ramp(u32::MAX), device)[1], 2_863_311_530);
    let steps = 70_001i64;
    let want: Vec<_> =
        (0..=steps).map(|i| (i * i64::from(i32::MIN)).div_euclid(steps) as i32).collect();
    assert!(padded(&[i32::MIN], (steps, 0), Border::linear_ramp(0), device) == want);
    assert_eq!(padded(&[i32::MAX, -2], (1, 0), Border::ReflectOdd, device)[0], 0);
    assert_eq!(padded(&[u32::MAX, 7], (1, 0), Border::Maximum(None), device)[0], u32::MAX);
}

fn integer_sums_wrap(device: &Device) {
    let sum = Op::SliceSum(0, (1..).into())
        .apply(line(&[i32::MAX], device), Some(line(&[0i32, 1], device)));
    assert_eq!(sum.values(), [f64::from(i32::MIN)]);
}

fn nan_and_infinity_in_borders(device: &Device) {
    for border in [Border::Maximum, Border::Minimum, Border::Mean, Border::Median] {
        for nan in 0..3 {
            let mut x = [1.0, 2.0, 3.0, 4.0];
            x[nan] = f32::NAN;
            let y = padded(&x, (1, 1), border(Some((3, 1))), device);
            assert!(y[0].is_nan() && y[5] == 4.0, "{:?} gave {y:?}", border(None));
        }
    }
    assert_eq!(padded(&[f32::MAX, 3e38], (1, 0), Border::Minimum(None), device)[0], 3e38);
    assert_eq!(
        padded(&[f32::NEG_INFINITY; 2], (1, 0), Border::Maximum(None), device)[0],
        f32::NEG_INFINITY
    );
    assert_eq!(padded(&[1.0, 2.0, f32::INFINITY], (1, 0), Border::ReflectOdd, device)[0], 0.0);
}

/// A GPU's own division is not.
fn quotients_are_correctly_rounded(device: &Device) {
    let bits = |values: Vec<f32>| values.into_iter().map(f32::to_bits).collect::<Vec<_>>();
    let read = |x: Tensor<3>| bits(x.into_data().try_into_vec().unwrap());

    let spread = (1e-20f32.to_bits()..f32::MAX.to_bits()).step_by(100_003).map(f32::from_bits);
    let x: Vec<_> = spread.chain([0.0, 255.0, f32::INFINITY]).flat_map(|x| [x, -x]).collect();
    let image = Tensor::<3>::from_data(TensorData::new(x.clone(), [1, x.len(), 1]), device);
    assert!(read(image.image_to_tensor()) == bits(x.iter().map(|x| x / 255.0).collect()));

    let samples: Vec<_> = (0..=u16::MAX).collect();
    let image = image_from_bytes(&samples, [256, 256, 1], &ImageOptions::new(), device);
    assert!(read(image) == bits(samples.iter().map(|&x| f32::from(x) / 65535.0).collect()));

    for count in [3, 7, 41, 47, 1001] {
        let mut x = vec![1f32; count];
        assert_eq!(padded(&x, (1, 0), Border::Mean(None), device)[0], 1.0);
        x[0] = 12.0;
        let want = (count + 11) as f32 / count as f32;
        assert_eq!(padded(&x, (1, 0), Border::Mean(None), device)[0], want);
    }
}

/// In f16 itself, a sum of ones stalls at 2048 and 60,000 + 60,000 is infinite.
fn halves_are_summed_in_f32(device: &Device) {
    let Some(dtype) = crate::support::dtype("f16", device) else {
        return assert!(format!("{device:?}").contains("NdArray"), "only NdArray lacks f16");
    };
    let large = f16::from_f32(60_000.0);
    assert_eq!(padded(&[large; 2], (1, 0), Border::Mean(None), device)[0], large);
    for op in [repeat(0, &[4096]), pad(1, &[(4095, 0)], Border::Edge)] {
        let x = Any::new(&[1.0], &[1], dtype, &device.clone().autodiff()).require_grad();
        assert_eq!(op.apply(x.clone(), None).gradients(None, &[x])[0].values(), [4096.0]);
    }
}

fn counts_of_any_dtype(device: &Device) {
    use DType::*;
    for dtype in [I8, I16, I32, I64, U8, U16, U32, U64]
        .into_iter()
        .filter(|&dtype| device.supports_dtype(dtype))
    {
        let largest = u64::MAX >> (64 - 8 * dtype.size() + usize::from(dtype.is_int()));
        let counts = |counts: [u64; 4]| Tensor::<1, Int>::from_data(counts, (device, dtype));
        let x = || Tensor::<1>::from_floats([1., 2., 3., 4.], device);
        let cut = x().repeat_interleave_tensor(0, counts([1, largest, largest, 4]), Some(3));
        assert_eq!(cut.into_data(), TensorData::from([1f32, 2., 2.]), "{dtype:?}");
        let flipped = x().repeat_interleave_tensor(0, counts([1, 0, 0, 2]).flip([0]), Some(300));
        assert_eq!(
            flipped.narrow(0, 0, 4).into_data(),
            TensorData::from([1f32, 1., 4., 0.]),
            "{dtype:?}"
        );
        assert_eq!(x().repeat_interleave_tensor(0, counts([0, 2, 0, 1]), None).dims(), [3]);
    }
}

fn a_small_std_keeps_its_digits(device: &Device) {
    let x: Vec<f32> = (0..64).map(|i| 0.453 + i as f32 * 1e-5).collect();
    let want: Vec<_> = x.iter().map(|&x| (f64::from(x) - 0.453125) / f64::from(0.003f32)).collect();
    let y = Tensor::<1>::from_floats(&x[..], device).normalize_dim(0, 0.453125, 0.003);
    assert_close("normalize", &y.into_data().iter().collect::<Vec<_>>(), &want, 2e-6);
}

fn quantized_input(device: &Device) {
    let scheme = device.settings().quantization.scheme.with_value(QuantValue::Q8S);
    let x = Tensor::<1, Int>::arange(-8..8, device)
        .float()
        .reshape([4, 1, 4])
        .quantize_dynamic(&scheme);
    assert!(matches!(x.dtype(), DType::QFloat(_)));
    let ops: [fn(Tensor<3>) -> Tensor<3>; 6] = [
        |x| x.pixel_shuffle(2),
        |x| x.repeat_interleave(1, 1),
        |x| x.pad_dim(2, 1, 0.1),
        |x| x.image_to_tensor(),
        |x| x.normalize_channels(1.0, 2.0),
        |x| x.clone().slice_sum(x, 0, ..),
    ];
    for op in ops {
        assert_eq!(op(x.clone()).into_data(), op(x.clone().dequantize()).into_data());
    }
}

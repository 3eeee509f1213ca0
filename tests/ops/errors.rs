//! Bad input is refused with a message that names the op, the argument and its value.

use burn::{
    backend::Dispatch,
    prelude::*,
    tensor::{DType, FloatDType, Slice},
};
use burn_shapeops::{backend::*, prelude::*, *};

use crate::support::{self, catch};

matrix!(
    blocks,
    counts,
    widths,
    fills,
    statistics,
    bytes,
    slices,
    sizes,
    huge_but_empty,
    foreign_plans
);

#[track_caller]
pub fn refused<T>(call: impl FnOnce() -> T, op: &str, reason: &str) {
    let message = catch(call).err().expect("the call is refused");
    assert!(message.starts_with(&format!("{op}: ")) && message.contains(reason), "{message}");
}

fn blocks(device: &Device) {
    let x = || Tensor::<3>::zeros([6, 3, 4], device);
    let op = "depth_to_space";
    refused(
        || x().pixel_shuffle(2),
        op,
        "block [2, 2] needs a multiple of 4 channels, not 6 (input shape [6, 3, 4])",
    );
    refused(|| x().pixel_shuffle(0), op, "block [0, 0] must be positive");
    refused(|| x().pixel_shuffle([-1]), op, "block [-1] must be positive");
    refused(|| x().pixel_shuffle([1; 3]), op, "block [1, 1, 1] needs rank 4 or more");
    refused(|| x().pixel_shuffle([1; 4]), op, "block [1, 1, 1, 1] must have 1 to 3 sizes");
    refused(
        || x().pixel_shuffle(1u64 << 32),
        op,
        "the area of block [4294967296, 4294967296] overflows",
    );
    refused(
        || x().depth_to_space([3], BlockOrder::DCR.swap_hw()),
        op,
        "order DCR.swap_hw() needs two spatial axes",
    );
    refused(
        || x().pixel_unshuffle(2),
        "space_to_depth",
        "block [2, 2] does not divide axis 1 of length 3",
    );
}

fn counts(device: &Device) {
    let (x, op) = (|| Tensor::<2>::zeros([2, 3], device), "repeat_interleave");
    let counts = |counts: &[i32]| Tensor::from_ints(counts, device);
    refused(|| x().repeat_interleave(2, 1), op, "dim 2 is out of range for rank 2");
    refused(|| x().repeat_interleave(-3, 1), op, "dim -3 is out of range for rank 2");
    refused(|| x().repeat_interleave(0, -1), op, "count -1 is negative");
    refused(|| x().repeat_interleave(1, [1, -2, 3]), op, "count -2 at index 1 is negative");
    refused(|| x().repeat_interleave(1, [1, 2]), op, "2 counts for an axis of length 3");
    refused(|| x().repeat_interleave_flat([1, 2, 3]), op, "3 counts for an axis of length 6");
    refused(
        || x().repeat_interleave_tensor(1, counts(&[1, 2]), Some(3)),
        op,
        "2 counts for an axis of length 3",
    );
    let error = x().try_repeat_interleave_tensor(0, counts(&[1, -4]), None).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    assert!(error.to_string().contains("count -4 at index 1 is negative"), "{error}");
}

fn widths(device: &Device) {
    let x = || Tensor::<2>::zeros([2, 3], device);
    let pad = |pads: Pads| x().pad_with(pads, Border::Edge);
    refused(
        || pad([(1, 1); 3].into()),
        "pad",
        "pads [(1, 1), (1, 1), (1, 1)] are too many for rank 2",
    );
    refused(|| pad(Pads::torch(&[1, 2, 3])), "pad", "pads [1, 2, 3] must come in pairs");
    refused(|| pad(Pads::torch(&[0; 6])), "pad", "too many for rank 2");
    refused(
        || pad(Pads::onnx(&[1, 2], None)),
        "pad",
        "pads [1, 2] must have two widths for each of axes [0, 1]",
    );
    refused(|| pad(Pads::onnx(&[1; 4], Some(&[1, -1]))), "pad", "axes [1, -1] name axis 1 twice");
    refused(|| pad(Pads::dim(5, 1)), "pad", "dim 5 is out of range");
    refused(
        || pad([(-2, -2)].into()),
        "pad",
        "widths (-2, -2) crop more than axis 1 of length 3 holds",
    );
    refused(|| pad([(-4, 9)].into()), "pad", "widths (-4, 9) crop more");
    refused(
        || pad([(-3, 1)].into()),
        "pad",
        "border Edge cannot extend axis 1 by (-3, 1), since it is empty",
    );
    refused(|| x().pad_with([(1, 1)], [Border::Edge; 2]), "pad", "got 2 borders for pads [(1, 1)]");
    refused(
        || x().pad_dim(0, 1, Border::Mean(Some((0, 2)))),
        "pad",
        "stat_length (0, 2) must be positive",
    );
    refused(|| x().pad_to(0, -1, 0), "pad_to", "len -1 is negative");
    refused(
        || x().pad_to_multiple([8, 0], 0),
        "pad_to_multiple",
        "multiples [8, 0] must be positive",
    );
    refused(
        || x().pad_to_multiple([8; 3], 0),
        "pad_to_multiple",
        "multiples [8, 8, 8] are too many",
    );
}

fn fills(device: &Device) {
    let ints = || Tensor::<1, Int>::zeros([3], (device, DType::I32));
    refused(|| ints().pad_dim(0, 1, 1.5), "pad", "dtype i32 cannot hold the fill 1.5");
    refused(|| ints().pad_dim(0, 1, f32::NAN), "pad", "cannot hold the fill NaN");
    refused(
        || ints().pad_dim(0, 1, Border::linear_ramp(1u32 << 31)),
        "pad",
        "cannot hold the ramp end 2147483648",
    );
    let bools = || Tensor::<1, Bool>::from_bool([true], device);
    refused(|| bools().pad_dim(0, 1, 2), "pad", "cannot hold the fill 2");
    for border in [
        Border::ReflectOdd,
        Border::SymmetricOdd,
        Border::linear_ramp(0),
        Border::Mean(None),
        Border::Median(None),
    ] {
        refused(
            || bools().pad_dim(0, 1, border),
            "pad",
            &format!("border {border:?} needs arithmetic"),
        );
    }
    for (dtype, fill) in
        [(DType::U8, 256.0), (DType::U8, -1.0), (DType::F16, 1e6), (DType::F32, 1e300)]
    {
        let error = pad_output_shape([1], dtype, Pads::all(1), fill).unwrap_err().to_string();
        assert!(
            error.contains(&format!("dtype {} cannot hold the fill {fill:?}", dtype.name())),
            "{error}"
        );
    }
}

fn statistics(device: &Device) {
    let x = || Tensor::<3>::zeros([3, 2, 4], device);
    refused(
        || x().normalize_channels([0.0, 1.0], 1.0),
        "normalize",
        "mean [0.0, 1.0] has 2 values for 3 channels",
    );
    refused(
        || x().normalize_channels(0.0, [1.0, 0.0, 1.0]),
        "normalize",
        "std [1.0, 0.0, 1.0] must not be zero",
    );
    refused(|| x().normalize_channels(0.0, 1e-60), "normalize", "std [1e-60] must not be zero");
    refused(|| x().normalize_channels(f32::NAN, 1.0), "normalize", "mean [NaN] must be finite");
    refused(
        || x().denormalize_channels(0.0, f64::INFINITY),
        "denormalize",
        "std [inf] must be finite",
    );
    refused(|| x().normalize_dim(3, 0.0, 1.0), "normalize", "dim 3 is out of range");
    refused(
        || x().image_to_normalized([0.5; 3], 1.0),
        "image_to_tensor",
        "3 values for 4 channels",
    );
    refused(|| x().reshape([6, 4]).image_to_tensor(), "image_to_tensor", "rank 3 or more, not 2");
    refused(
        || burn_shapeops::nn::ImageNormalizeConfig::new().with_std(vec![0.0]).init(),
        "ImageNormalize",
        "std [0.0] must not be zero",
    );
}

fn bytes(device: &Device) {
    let (op, plain) = ("image_from_bytes", ImageOptions::new);
    let grey = |options| image_from_bytes(&[0u8; 4], [2, 2, 1], &options, device);
    refused(
        || image_from_bytes(&[0u8; 5], [2, 2, 1], &plain(), device),
        op,
        "buffer 0 has 5 samples; expected 4",
    );
    refused(
        || image_from_bytes(&[vec![0u8; 4]], [2, 2, 2, 1], &plain(), device),
        op,
        "1 buffers for 2 images",
    );
    refused(
        || image_from_bytes(&[vec![0u8], vec![]], [2, 1, 1, 1], &plain(), device),
        op,
        "buffer 1 has 0 samples",
    );
    refused(|| image_from_bytes(&[0u8], [usize::MAX, 2, 1], &plain(), device), op, "overflows");
    refused(|| grey(plain().with_scale(0.0)), op, "scale 0.0 must be finite and not zero");
    refused(|| grey(plain().with_bgr(true)), op, "bgr needs 3 or 4 channels, not 1");
    if !device.supports_dtype(DType::BF16) {
        refused(|| grey(plain().with_dtype(FloatDType::BF16)), op, "the device lacks dtype bf16");
    }
    refused(
        || image_into_bytes::<u8, 3>(grey(plain()), &plain().with_std([1.0; 3])),
        "image_into_bytes",
        "3 values for 1 channels",
    );
}

fn slices(device: &Device) {
    let (a, b) = (|| Tensor::<2>::zeros([2, 3], device), || Tensor::<2>::zeros([2, 5], device));
    let op = "slice_sum";
    refused(
        || a().slice_sum(b(), 1, 4..9),
        op,
        "slice [.., 4..9] of [2, 5] has shape [2, 1], but must have shape [2, 3]",
    );
    refused(|| a().slice_sum(b(), 0, ..), op, "has shape [2, 5], but must have shape [2, 3]");
    refused(|| a().slice_sum(b(), 2, ..), op, "dim 2 is out of range");
    refused(|| a().slice_sum_dims(b(), s![.., ..3, ..]), op, "got 3 slices for rank 2");
    refused(
        || a().slice_sum(b(), 1, Slice { start: 0, end: None, step: 0 }),
        op,
        "axis 1 has step 0",
    );
    refused(
        || a().slice_sum(b().cast(DType::F64), 1, ..3),
        op,
        "other has dtype F64, and the input F32",
    );
    refused(
        || b().slice_add(s![.., ..1], a()),
        "slice_add",
        "has shape [2, 1], but must have shape [2, 3]",
    );
    for other in
        support::DEVICES.iter().map(|name| support::device(name)).filter(|other| other != device)
    {
        refused(|| a().slice_sum(Tensor::zeros([2, 3], &other), 0, ..), op, "other is on");
        let counts = Tensor::from_ints([1], &other);
        refused(
            || a().repeat_interleave_tensor(0, counts, Some(2)),
            "repeat_interleave",
            "counts is on",
        );
    }
}

fn sizes(device: &Device) {
    let (x, op) = (|| Tensor::<1>::ones([1], device), "repeat_interleave");
    refused(|| x().repeat_interleave(0, 1u64 << 40), op, "needs 4398046511104 bytes");
    refused(|| x().repeat_interleave(0, 1u64 << 62), op, "needs 18446744073709551616 bytes");
    refused(|| x().repeat_interleave(0, u128::MAX), op, "overflows");
    refused(
        || x().expand([2]).repeat_interleave(0, [i64::MAX, 1]),
        op,
        "counts that sum to 9223372036854775808",
    );
    refused(|| x().pad_dim(0, (usize::MAX - 1, 0), 0), "pad", "(18446744073709551614, 0)");
    refused(|| x().pad_to(0, 1u64 << 40, Border::Mean(None)), "pad", "needs 4398046511104 bytes");
    let error = x().try_repeat_interleave_tensor(0, Tensor::from_ints([1], device), Some(1 << 40));
    assert_eq!(error.unwrap_err().kind(), ErrorKind::TooLarge);
    assert_eq!(x().repeat_interleave(0, 2).into_data(), TensorData::from([1f32, 1.0]));
}

/// Anything in proportion to these sizes could not be allocated.
fn huge_but_empty(device: &Device) {
    let (x, huge) = (|| Tensor::<2>::zeros([0, 3], device), 1usize << 40);
    assert_eq!(x().repeat_interleave(1, huge).dims(), [0, 3 * huge]);
    assert_eq!(x().repeat_interleave(0, huge).dims(), [0, 3]);
    assert_eq!(x().repeat_interleave(1, [huge, 0, 1]).dims(), [0, huge + 1]);
    assert_eq!(
        x().repeat_interleave_tensor(1, Tensor::from_ints([1], device), Some(huge)).dims(),
        [0, huge]
    );
    for border in [Border::constant(1), Border::Reflect, Border::ReflectOdd, Border::Median(None)] {
        assert_eq!(x().pad_dim(1, (huge, 0), border).dims(), [0, huge + 3]);
    }
}

fn foreign_plans(device: &Device) {
    let x = || Tensor::<1>::zeros([3], device).into_dispatch();
    let plan = RepeatPlan::new([4], Some(0), 2).unwrap();
    refused(
        || Dispatch::float_repeat_interleave(x(), None, &plan),
        "repeat_interleave",
        "the plan is for [4]",
    );
    let plan = RepeatPlan::with_output_size([3], 0, 3, 5).unwrap();
    refused(
        || Dispatch::float_repeat_interleave(x(), None, &plan),
        "repeat_interleave",
        "counts must be given",
    );
    let plan = Plan::cyclic_shift([3], &[1], &[0]).unwrap();
    let twice = || Dispatch::run_plan([x(), x()].map(Operand::Float), &plan);
    refused(twice, "cyclic_shift", "the input must be given, and nothing else; got 2 tensors");
    let plan = SliceSumPlan::slice_sum([3], [3], ..).unwrap();
    let bools = || Operand::Bool(Tensor::<1, Int>::zeros([3], device).bool().into_dispatch());
    refused(|| Dispatch::run_plan([bools(), bools()], plan.as_ref()), "slice_sum", "has no sum");
    let plan = PadPlan::new([3], DType::F64, Pads::all(1), 0).unwrap();
    refused(|| Dispatch::float_pad_with(x(), &plan), "pad", "the plan is for dtype F64, not F32");
}

/// Runs itself again under `ulimit -v`, where a result that the machine could hold is refused.
#[test]
#[cfg(all(target_os = "linux", feature = "flex"))]
fn an_address_space_limit_is_no_abort() {
    if std::env::var_os("SHAPEOPS_LIMITED").is_none() {
        let script = "ulimit -v 900000 && exec \"$0\" an_address_space_limit_is_no_abort";
        let mut child = std::process::Command::new("sh");
        let output = child
            .args(["-c", script])
            .arg(std::env::current_exe().unwrap())
            .env("SHAPEOPS_LIMITED", "1")
            .output()
            .unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
        return;
    }
    let x = || Tensor::<1>::ones([1], &Device::flex());
    // One size is refused ahead of time, and one by the kernel's own allocation.
    let sizes =
        if is_accelerated(&Device::flex()) { &[1 << 29, 250_000_000][..] } else { &[1 << 29] };
    for &count in sizes {
        refused(
            || x().repeat_interleave(0, count),
            "repeat_interleave",
            "which cannot be allocated",
        );
    }
    assert_eq!(x().repeat_interleave(0, 2).into_data(), TensorData::from([1f32, 1.0]));
}

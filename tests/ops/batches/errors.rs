//! The `try_` forms return an error that names the item, and never panic.

use burn::{
    backend::Dispatch,
    prelude::*,
    tensor::{DType, FloatDType},
};
use burn_shapeops::{
    Error,
    ErrorKind::{self, InvalidArgument, TooLarge},
    ImageView, Lengths,
    backend::{StackOps, StackPlan},
    image_batch_with_lengths, pad_stack_with_lengths,
    prelude::*,
    try_image_batch, try_pad_stack,
};

use crate::{errors::refused, support};

matrix!(
    views,
    crops_resizes_and_borders,
    image_options,
    items,
    stack_options,
    a_length_beyond_the_integers,
    counts,
    counts_may_checkpoint_otherwise,
    masks,
    lengths_go_with_their_batch,
    foreign_plans
);

#[track_caller]
fn fails<T>(result: Result<T, Error>, kind: ErrorKind, message: &str) {
    let error = result.err().expect("the call is refused");
    assert!(error.kind() == kind && error.to_string().starts_with(message), "{error:?}");
}

fn views(device: &Device) {
    let (bytes, options) = ([0u8; 24], ImageOptions::new());
    let good = ImageView::new(&bytes, [2, 4, 3]);
    let check = |view, kind, message: &str| {
        let result = try_image_batch(&[good, good, view], [2, 2], &options, device);
        fails(result, kind, &format!("image_batch: item 2{message}"));
    };
    let short = " has 23 samples; shape [2, 4, 3] without a row stride needs exactly 24";
    check(ImageView::new(&bytes[1..], [2, 4, 3]), InvalidArgument, short);
    // RGBA described as RGB, and a buffer for an image of no pixels.
    let long = " has 24 samples; shape [2, 3, 3] without a row stride needs exactly 18";
    check(ImageView::new(&bytes, [2, 3, 3]), InvalidArgument, long);
    let long = " has 24 samples; shape [3, 3, 2] without a row stride needs exactly 18";
    check(ImageView::planar(&bytes, [3, 3, 2]), InvalidArgument, long);
    check(ImageView::new(&bytes, [0, 4, 3]), InvalidArgument, " has 24 samples");
    check(good.with_row_stride(13), InvalidArgument, " has 24 samples");
    let short = " has 24 samples; shape [3, 2, 4] with row stride 5 needs 29";
    check(ImageView::planar(&bytes, [3, 2, 4]).with_row_stride(5), InvalidArgument, short);
    check(good.with_row_stride(isize::MAX), InvalidArgument, " has 24 samples");
    check(good.with_row_stride(11), InvalidArgument, ": row stride 11 is below the 12 samples");
    check(good.with_row_stride(-12), InvalidArgument, ": row stride -12 is below");
    check(good.with_row_stride(u64::MAX), TooLarge, ": row stride 18446744073709551615 overflows");
    check(ImageView::new(&bytes, [2, 3, 4]), InvalidArgument, " has 4 channels, and item 0 3");
    check(ImageView::new(&bytes, [usize::MAX, 2, 3]), TooLarge, ": the size of an image");
    check(ImageView::new(&bytes, [0, usize::MAX, 3]), TooLarge, ": the size of an image");
    check(good.with_origin(0, isize::MAX), TooLarge, ": a window of size [2, 2] at origin [0, ");
    check(good.with_origin(u128::MAX, 0), TooLarge, ": a window");
    check(good.with_origin(i128::MIN, 0), TooLarge, ": a window");

    let batch = |views: &[ImageView<u8>], size| try_image_batch(views, size, &options, device);
    fails(batch(&[], [2, 2]), InvalidArgument, "image_batch: the list of views is empty");
    fails(batch(&[good], [1, usize::MAX]), TooLarge, "image_batch: item 0: a window of size");
    fails(
        batch(&[good], [1 << 31; 2]),
        TooLarge,
        "image_batch: with size [2147483648, 2147483648]",
    );
    fails(batch(&[good], [1 << 24; 2]), TooLarge, "image_batch: the result");
}

fn crops_resizes_and_borders(device: &Device) {
    let good = ImageView::new(&[0u8; 24], [2, 4, 3]);
    let check = |view, kind, message: &str| {
        let result = try_image_batch(&[good, view], [2, 2], &ImageOptions::new(), device);
        fails(result, kind, &format!("image_batch: item 1: {message}"));
    };
    let outside = "a crop of size [2, 4] at [0, 1] is not inside the image of size [2, 4]";
    check(good.with_crop(0, 1, [2, 4]), InvalidArgument, outside);
    check(good.with_crop(-1, 0, [1, 1]), InvalidArgument, "a crop of size [1, 1] at [-1, 0]");
    check(good.with_crop(0, 0, [3, 1]), InvalidArgument, "a crop of size [3, 1]");
    check(good.with_crop(3, 0, [0, 1]), InvalidArgument, "a crop of size [0, 1]");
    check(good.with_crop(u128::MAX, 1, [usize::MAX; 2]), InvalidArgument, "a crop of size");

    let empty = good.with_crop(2, 0, [0, 4]);
    check(empty.with_resize([2, 2]), InvalidArgument, "cannot resize [0, 4] to [2, 2], since a");
    check(empty.with_shorter_side(2), InvalidArgument, "cannot resize [0, 4]");
    check(empty.with_letterbox(), InvalidArgument, "cannot resize [0, 4]");
    check(good.with_resize([2, 0]), InvalidArgument, "cannot resize [2, 4] to [2, 0]");
    check(good.with_shorter_side(0), InvalidArgument, "cannot resize [2, 4] to [0, 0]");
    let long = "cannot resize [2, 4] to [1, 16777217], since a side is above 16777216";
    check(good.with_resize([1, (1 << 24) + 1]), TooLarge, long);
    check(good.with_shorter_side(usize::MAX), TooLarge, "cannot resize [2, 4]");

    check(empty.with_border(Border::Edge), InvalidArgument, "border Edge needs pixels");
    check(good.with_border(Border::ReflectOdd), InvalidArgument, "border ReflectOdd is not Edge");
    check(good.with_border(Border::constant(1)), InvalidArgument, "border Constant(");
}

fn image_options(device: &Device) {
    let check = |options: ImageOptions, message: &str| {
        let views = [ImageView::new(&[0u8; 4], [1, 1, 4])];
        let result = try_image_batch(&views, [1, 1], &options, device);
        fails(result, InvalidArgument, &format!("image_batch: {message}"));
    };
    let new = ImageOptions::new;
    check(new().with_fill([1, 2, 3]), "fill [1.0, 2.0, 3.0] has 3 values for 4 channels");
    for fill in [256.0, -1.0, 0.5, f64::NAN] {
        check(
            new().with_fill(fill),
            &format!("fill [{fill:?}] must be whole samples from 0 to 255"),
        );
    }
    check(
        new().with_drop_alpha(true).with_mean([0.5; 4]),
        "mean [0.5, 0.5, 0.5, 0.5] has 4 values",
    );

    let grey = || Tensor::<3, Int>::zeros([2, 2, 1], device);
    let op = "image_to_tensor";
    refused(|| grey().image_to_tensor_with(&new().with_bgr(true)), op, "bgr needs 3 or 4 channels");
    refused(|| grey().image_to_tensor_with(&new().with_scale(0.0)), op, "scale 0.0");
    if !device.supports_dtype(DType::BF16) {
        let options = new().with_dtype(FloatDType::BF16);
        refused(|| grey().image_to_tensor_with(&options), op, "the device lacks dtype bf16");
        check(options, "the device lacks dtype bf16");
    }
}

fn items(device: &Device) {
    let ones = |device: &Device| Tensor::<1>::ones([2], device);
    let check = |items, message: &str| {
        let result = try_pad_stack::<1, 2, Float>(items, &StackOptions::new());
        fails(result, InvalidArgument, &format!("pad_stack: {message}"));
    };
    check(vec![], "the list of items is empty");
    let wide = ones(device).cast(FloatDType::F64);
    check(vec![ones(device), ones(device), wide], "item 2 has dtype F64, and item 0 F32");
    for other in support::DEVICES.iter().map(|name| support::device(name)) {
        if other != *device {
            check(vec![ones(device), ones(&other)], "item 1 is on");
        }
    }
    let autodiff = device.clone().autodiff();
    let devices = [device, &autodiff, &autodiff.clone().gradient_checkpointing()];
    check(devices.map(ones).into(), "items 1 and 2 differ in checkpointing");
    let result = try_pad_stack::<1, 3, _>(vec![ones(device)], &StackOptions::new());
    fails(result, InvalidArgument, "pad_stack: the result [1, 2] does not have rank 3");
}

fn stack_options(device: &Device) {
    let check = |options: StackOptions, kind, message: &str| {
        let items = [[2, 3], [2, 5]].map(|shape| Tensor::<2, Int>::ones(shape, device));
        let result = try_pad_stack::<2, 3, _>(items.into(), &options);
        fails(result, kind, &format!("pad_stack: {message}"));
    };
    let new = StackOptions::new;
    let above = "item 1 has shape [2, 5], which exceeds size [4]";
    check(new().with_size([4]).with_multiple([8]), InvalidArgument, above);
    check(new().with_size([1, 9]), InvalidArgument, "item 0 has shape [2, 3]");
    check(new().with_size([-1]), InvalidArgument, "size [-1] must be at least 0");
    check(
        new().with_size([9; 3]),
        InvalidArgument,
        "size [9, 9, 9] is too long for items of rank 2",
    );
    check(new().with_multiple([4, 0]), InvalidArgument, "multiple [4, 0] must be at least 1");
    check(new().with_dims([2]), InvalidArgument, "dim 2 is out of range for rank 2");
    check(new().with_dims([1, -1]), InvalidArgument, "dims [1, -1] name axis 1 twice");
    let uneven = "multiple [4, 4] must have one entry for each of dims [0]";
    check(new().with_dims([0]).with_multiple([4, 4]), InvalidArgument, uneven);
    check(new().with_dims([0]).with_size([1]), InvalidArgument, "item 0 has shape [2, 3]");
    check(new().with_fill(0.5), InvalidArgument, "dtype i");
    check(new().with_multiple([u128::MAX]), TooLarge, "with size [] and multiple");
    check(new().with_size([1u64 << 40; 2]), TooLarge, "with size [1099511627776, 1099511627776]");
    check(new().with_size([1u64 << 46]), TooLarge, "the result");
}

fn counts(device: &Device) {
    let check = |dim: isize, counts: TensorData, size, kind, message: &str| {
        let counts = Tensor::from_data(counts.clone(), (device, counts.dtype()));
        let result =
            Tensor::<2>::ones([2, 2], device).try_repeat_interleave_rows(dim, counts, size);
        fails(result, kind, &format!("repeat_interleave_rows: {message}"));
    };
    let ones = || TensorData::from([[1; 2]; 2]);
    for size in [None, Some(4)] {
        check(0, ones(), size, InvalidArgument, "dim 0 is the axis of the items");
        check(-2, ones(), size, InvalidArgument, "dim -2 is the axis of the items");
        check(2, ones(), size, InvalidArgument, "dim 2 is out of range");
        check(1, [[1, 1]].into(), size, InvalidArgument, "got 1 rows of counts for 2 items");
        check(1, [[1; 3]; 2].into(), size, InvalidArgument, "got 3 counts for an axis of length 2");
    }
    let negative = "count -3 at index 0 of item 1 is negative";
    check(1, [[1, 2], [-3, 4]].into(), None, InvalidArgument, negative);
    check(1, ones(), Some(usize::MAX), TooLarge, "with output_size");
    check(1, ones(), Some(1 << 46), TooLarge, "the result");
    if device.supports_dtype(DType::I64) {
        check(1, [[1], [i64::MAX]].into(), None, TooLarge, "the counts of item 1 sum to");
    }
}

fn counts_may_checkpoint_otherwise(device: &Device) {
    let autodiff = device.clone().autodiff();
    let x = Tensor::<2>::ones([1, 2], &autodiff.clone().gradient_checkpointing());
    let counts = Tensor::<1, Int>::from_ints([1, 2], &autodiff);
    let rows = x.clone().try_repeat_interleave_rows(1, counts.clone().unsqueeze(), Some(4));
    for y in [x.try_repeat_interleave_tensor(1, counts, Some(4)), rows] {
        assert!(y.unwrap().into_data().iter::<f32>().eq([1., 1., 1., 0.]));
    }
}

fn masks(device: &Device) {
    let items = vec![Tensor::<1>::ones([2], device)];
    let (_, lengths) = pad_stack_with_lengths::<1, 2, _>(items, &StackOptions::new());
    refused(|| lengths.along(0), "pad_stack", "dim 0 is the axis of the items");
    refused(|| lengths.mask(2), "pad_stack", "dim 2 is out of range for rank 2");
    refused(|| lengths.mask_dims::<3>(&[1]), "pad_stack", "a mask of dims [1] has rank 2, not 3");

    let items = vec![Tensor::<2>::from_data(TensorData::full([1, 0], 0f32), device)];
    let options = StackOptions::new().with_size([1u64 << 46, 0]);
    let (_, lengths) = pad_stack_with_lengths::<2, 3, _>(items, &options);
    refused(|| lengths.mask(1), "pad_stack", "the result [1, 70368744177664] needs");
    refused(|| lengths.mask(1), "pad_stack", "(input shape [1, 70368744177664, 0])");
}

/// Burn refuses an op on two tensors that checkpoint in different ways.
fn lengths_go_with_their_batch(device: &Device) {
    let autodiff = device.clone().autodiff();
    for device in [device.clone(), autodiff.clone(), autodiff.gradient_checkpointing()] {
        let check = |batch: Tensor<2>, lengths: Lengths| {
            let (along, mask) = (lengths.along(1), lengths.mask(1));
            let strategy = device.gradient_checkpointing_strategy();
            assert_eq!(along.gradient_checkpointing_strategy(), strategy);
            assert_eq!(mask.gradient_checkpointing_strategy(), strategy);
            let means = batch.mask_fill(mask, 0).sum_dim(1).reshape([2]) / along.float();
            assert_eq!(means.into_data(), TensorData::from([1f32, 1.]));
        };
        let items = [1, 3].map(|len| Tensor::<1>::ones([len], &device));
        let (batch, lengths) = pad_stack_with_lengths(items.into(), &StackOptions::new());
        check(batch, lengths);
        for size in [None, Some(5)] {
            let counts = Tensor::from_ints([[1, 3], [2, 0]], &device);
            let x = Tensor::<2>::ones([2, 2], &device);
            let (batch, lengths) = x.repeat_interleave_rows_with_lengths(1, counts, size);
            check(batch, lengths);
        }
        let views = [ImageView::new(&[255u8], [1, 1, 1]); 2];
        let (batch, lengths) =
            image_batch_with_lengths(&views, [1, 1], &ImageOptions::new(), &device);
        check(batch.reshape([2, 1]), lengths);
    }
}

fn foreign_plans(device: &Device) {
    let run = |lens: &[usize], dtype| {
        let plan = StackPlan::new([[2], [3]], dtype, &StackOptions::new()).unwrap();
        let items = lens.iter().map(|&len| Tensor::<1>::ones([len], device).into_dispatch());
        Dispatch::float_pad_stack(items.collect(), &plan)
    };
    refused(|| run(&[], DType::F32), "pad_stack", "got 0 items; the plan is for 2");
    refused(
        || run(&[2, 4], DType::F32),
        "pad_stack",
        "item 1 has shape [4]; the plan has room for",
    );
    refused(|| run(&[2, 3], DType::F16), "pad_stack", "the plan is for dtype F16, not F32");
    let ranks = StackPlan::new([vec![2], vec![2, 2]], DType::F32, &StackOptions::new());
    fails(ranks, InvalidArgument, "pad_stack: item 1 has shape [2, 2], not rank 1");
}

fn a_length_beyond_the_integers(device: &Device) {
    let (counts, size) = (Tensor::ones([2, 3], device), 1usize << 32);
    let x = Tensor::<3>::from_data(TensorData::full([2, 3, 0], 0f32), device);
    let (_, lengths) = x.repeat_interleave_rows_with_lengths(1, counts, Some(size));
    match DType::from(device.settings().int_dtype) {
        DType::I64 => assert!(lengths.along(1).into_data().iter::<i64>().eq([3, 3])),
        _ => refused(
            || lengths.along(1),
            "repeat_interleave_rows",
            "the length of dim 1, 4294967296,",
        ),
    }
}

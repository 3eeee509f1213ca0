//! Bytes to tensors and back.

use burn::{
    prelude::*,
    tensor::{DType, FloatDType},
};
use burn_shapeops::prelude::*;

use crate::{
    check::{assert_close, numbers},
    reference::indices,
};

matrix!(every_option, round_trips, rounding_and_clamping, every_byte_is_divided, empty_images);

fn every_option(device: &Device) {
    for (channels, width, flags) in indices(&[4, 2, 4]).map(|i| (i[0] + 1, i[1] + 4, i[2])) {
        let (bgr, drop_alpha) = (flags & 1 == 1 && channels >= 3, flags & 2 == 2);
        let kept = if drop_alpha && channels % 2 == 0 { channels - 1 } else { channels };
        let (mean, std) = (&[0.1, 0.2, 0.3, 0.4][..kept], &[0.5, -2.0, 1.5, 0.25][..kept]);
        let options = ImageOptions::new()
            .with_mean(mean)
            .with_std(std)
            .with_bgr(bgr)
            .with_drop_alpha(drop_alpha);
        let shape = [2, 3, width, channels];
        let check = |x: Tensor<4>, samples: &[f64], scale: f64, tolerance| {
            assert_eq!(x.dims(), [2, kept, 3, width]);
            let want = indices(&x.dims())
                .map(|i| {
                    let source = if bgr && i[1] < 3 { 2 - i[1] } else { i[1] };
                    (samples[((i[0] * 3 + i[2]) * width + i[3]) * channels + source] / scale
                        - mean[i[1]])
                        / std[i[1]]
                })
                .collect::<Vec<_>>();
            assert_close(
                &format!("{options:?} on {shape:?}"),
                &x.into_data().iter().collect::<Vec<_>>(),
                &want,
                tolerance,
            );
        };

        let samples = numbers(shape.iter().product(), 256, 1);
        let bytes: Vec<_> = samples.iter().map(|&sample| sample as u8).collect();
        check(image_from_bytes(&bytes, shape, &options, device), &samples, 255.0, 2e-6);
        let separate: Vec<_> = bytes.chunks(bytes.len() / 2).collect();
        check(
            image_from_bytes(&separate, shape, &options.clone().with_scale(1.0), device),
            &samples,
            1.0,
            2e-6,
        );

        let samples = numbers(samples.len(), 65536, 2);
        let words: Vec<_> = samples.iter().map(|&sample| sample as u16).collect();
        let half = device.supports_dtype(DType::F16) && width == 4;
        let (dtype, tolerance) =
            if half { (FloatDType::F16, 1e-3) } else { (FloatDType::F64, 1e-12) };
        let x = image_from_bytes(&words, shape, &options.clone().with_dtype(dtype), device);
        assert_eq!(x.dtype(), dtype.into());
        check(x, &samples, 65535.0, tolerance);
    }
}

fn round_trips(device: &Device) {
    for (channels, device) in
        (1..=5).zip([device.clone(), device.clone().autodiff()].iter().cycle())
    {
        let (mean, std) =
            (&[0.4, 0.5, 0.6, 0.1, 0.2][..channels], &[0.2, 0.3, 0.25, 1.0, 2.0][..channels]);
        let options =
            ImageOptions::new().with_mean(mean).with_std(std).with_bgr(matches!(channels, 3 | 4));
        let shape = [33, 35, channels];
        let words: Vec<_> =
            numbers(33 * 35 * channels, 65536, 3).iter().map(|&sample| sample as u16).collect();
        let bytes: Vec<_> = words.iter().map(|&word| word as u8).collect();
        assert_eq!(
            image_into_bytes::<u8, 3>(image_from_bytes(&bytes, shape, &options, device), &options),
            bytes
        );
        assert_eq!(
            image_into_bytes::<u16, 3>(image_from_bytes(&words, shape, &options, device), &options),
            words
        );
    }
}

fn rounding_and_clamping(device: &Device) {
    let x = [0.5, 1.5, 2.5, 2.51, 254.5, 300.0, -3.0, f32::NAN, f32::INFINITY, f32::NEG_INFINITY];
    let x = Tensor::<3>::from_floats([[x]], device).swap_dims(1, 2);
    let bytes: Vec<u8> = image_into_bytes(x, &ImageOptions::new().with_scale(1.0));
    assert_eq!(bytes, [0, 2, 2, 3, 254, 255, 0, 0, 255, 0]);
}

/// Multiplying by `1 / 255` would be off for half of them.
fn every_byte_is_divided(device: &Device) {
    let bytes: Vec<u8> = (0..3 * 256).map(|i| i as u8).collect();
    let want = |i: Vec<usize>| f32::from(bytes[3 * i[1] + i[0]]) / 255.0;
    let want = TensorData::new(indices(&[3, 256]).map(want).collect(), [3, 16, 16]);
    assert_eq!(
        image_from_bytes(&bytes, [16, 16, 3], &ImageOptions::new(), device).into_data(),
        want
    );
    let ints = Tensor::<3, Int>::from_data(TensorData::new(bytes, [16, 16, 3]), device);
    assert_eq!(ints.image_to_tensor().into_data(), want);
}

fn empty_images(device: &Device) {
    let x = image_from_bytes::<Vec<u8>, 4>(&[], [0, 4, 4, 3], &ImageOptions::new(), device);
    assert_eq!(x.dims(), [0, 3, 4, 4]);
    assert!(image_into_bytes::<u8, 4>(x, &ImageOptions::new()).is_empty());
}

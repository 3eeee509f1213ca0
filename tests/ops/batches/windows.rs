//! `image_batch`

use burn::{
    prelude::*,
    tensor::{DType, ElementConversion, FloatDType},
};
use burn_shapeops::{ImageView, Sample, image_batch_with_lengths, prelude::*};
use proptest::{collection::vec, option, prelude::*, sample::select};

use super::reference::check_lengths;
use crate::{
    check::{assert_close, numbers},
    properties::for_all,
    reference::indices,
    support::{self, tensor::Any},
};

matrix!(random_windows, whole_images_match_image_from_bytes, a_lone_row_has_any_stride);

#[derive(Debug)]
struct Image {
    size: [usize; 2],
    planar: bool,
    gap: usize,
    origin: [isize; 2],
    mirror: bool,
}

#[derive(Debug)]
struct Call {
    images: Vec<Image>,
    size: [usize; 2],
    channels: usize,
    bgr: bool,
    drop_alpha: bool,
    /// Which of the permitted lengths the fill has.
    fill: Option<usize>,
    dtype: &'static str,
    seed: u64,
}

fn sizes() -> impl Strategy<Value = [usize; 2]> {
    let len = |most: usize| prop_oneof![1 => Just(0), 20 => 1..9usize, 15 => 9..most];
    (len(12), len(80)).prop_map(Into::into)
}

fn calls() -> impl Strategy<Value = Call> {
    let last = isize::MAX - 80;
    let far = select(vec![isize::MIN, i32::MIN as isize, last, last.min(i32::MAX as isize)]);
    let at = || prop_oneof![8 => Just(0), 30 => -6..7isize, 3 => -90..90isize, 1 => far.clone()];
    let image = (sizes(), any::<[bool; 2]>(), select(&[0, 0, 1, 7][..]), [at(), at()]).prop_map(
        |(size, [planar, mirror], gap, origin)| Image { size, planar, gap, origin, mirror },
    );
    let channels = select(&[1, 2, 3, 3, 3, 4, 4, 5][..]);
    let dtypes = select(&["f32", "f32", "f32", "f64", "f16", "bf16"][..]);
    let options = (channels, any::<[bool; 2]>(), option::of(0..3usize), dtypes, 0..1000u64);
    (vec(image, 1..6), sizes(), options).prop_map(
        |(images, size, (channels, [bgr, drop_alpha], fill, dtype, seed))| {
            let bgr = bgr && matches!(channels, 3 | 4);
            Call { images, size, channels, bgr, drop_alpha, fill, dtype, seed }
        },
    )
}

impl Image {
    /// The offset of a sample in the buffer.
    fn offset(&self, [y, x]: [usize; 2], channel: usize, channels: usize) -> usize {
        match self.planar {
            true => (channel * self.size[0] + y) * self.row_stride(channels) + x,
            false => y * self.row_stride(channels) + x * channels + channel,
        }
    }

    fn row_stride(&self, channels: usize) -> usize {
        self.size[1] * if self.planar { 1 } else { channels } + self.gap
    }

    /// The row or column of the image that index `p` of a window of `size` shows.
    fn shows(&self, axis: usize, p: usize, size: [usize; 2]) -> Option<usize> {
        let p = if axis == 1 && self.mirror { size[1] - 1 - p } else { p };
        p.checked_add_signed(self.origin[axis]).filter(|&at| at < self.size[axis])
    }

    /// A buffer that ends with the last sample.
    fn samples(&self, channels: usize, white: u64, seed: u64) -> Vec<f64> {
        let last = || self.offset(self.size.map(|len| len - 1), channels - 1, channels);
        numbers(if self.size.contains(&0) { 0 } else { last() + 1 }, white + 1, seed)
    }

    fn view<'a, S: Sample>(&self, samples: &'a [S], channels: usize) -> ImageView<'a, S> {
        let [height, width] = self.size;
        let view = match self.planar {
            true => ImageView::planar(samples, [channels, height, width]),
            false => ImageView::new(samples, [height, width, channels]),
        };
        let view =
            if self.gap > 0 { view.with_row_stride(self.row_stride(channels)) } else { view };
        view.with_origin(self.origin[0], self.origin[1]).with_mirror(self.mirror)
    }
}

impl Call {
    fn check<S: Sample>(&self, white: u64, device: &Device) {
        let Self { size, channels, seed, .. } = *self;
        let planes = channels - usize::from(self.drop_alpha && matches!(channels, 2 | 4));
        let dtype = support::dtype(self.dtype, device).unwrap_or(DType::F32);
        let (mean, std) = ([0.1, 0.2, 0.3, 0.4, 0.5], [0.5, -2.0, 1.5, 0.25, 3.0]);
        let fill = self.fill.map(|form| numbers([1, planes, channels][form], white + 1, !seed));
        let options = ImageOptions::new()
            .with_mean(&mean[..planes])
            .with_std(&std[..planes])
            .with_bgr(self.bgr)
            .with_drop_alpha(self.drop_alpha)
            .with_dtype(dtype.into());
        let options = fill.iter().fold(options, ImageOptions::with_fill);

        let samples = self.images.iter().zip(seed..);
        let samples: Vec<_> = samples.map(|(x, seed)| x.samples(channels, white, seed)).collect();
        let buffers: Vec<Vec<S>> = samples
            .iter()
            .map(|values| values.iter().map(|value| value.elem()).collect())
            .collect();
        let views = self.images.iter().zip(&buffers);
        let views: Vec<_> = views.map(|(image, buffer)| image.view(buffer, channels)).collect();
        let (x, lengths) = image_batch_with_lengths(&views, size, &options, device);
        let shape = [views.len(), planes, size[0], size[1]];
        assert_eq!((x.dims(), x.dtype(), x.is_autodiff()), (shape, dtype, device.is_autodiff()));

        let want = indices(&shape).map(|i| {
            let (image, plane) = (&self.images[i[0]], i[1]);
            let channel = if self.bgr && plane < 3 { 2 - plane } else { plane };
            let sample = match image.shows(0, i[2], size).zip(image.shows(1, i[3], size)) {
                Some(at) => Some(samples[i[0]][image.offset(at.into(), channel, channels)]),
                None => fill.as_ref().map(|fill| fill[channel % fill.len()]),
            };
            sample.map_or(0.0, |sample| (sample / white as f64 - mean[plane]) / std[plane])
        });
        let tolerance = match dtype {
            DType::F64 => 1e-12,
            DType::F32 => 2e-6,
            DType::F16 => 1e-3,
            _ => 8e-3,
        };
        let (got, want) = (Any(x.into_dispatch()).values(), want.collect::<Vec<_>>());
        assert_close("output", &got, &want, tolerance);
        check_lengths(&lengths, &shape, |item, axis| {
            let shown =
                |&p: &usize| axis == 1 || self.images[item].shows(axis - 2, p, size).is_some();
            let shown: Vec<_> = (0..shape[axis]).filter(shown).collect();
            shown.first().map_or(0..0, |&first| first..first + shown.len())
        });
    }
}

fn random_windows(device: &Device) {
    crate::paths::assert_takes(device, &["affine: rows together"], || {
        for_all(device, calls(), |call| {
            let device =
                if call.seed % 5 == 0 { device.clone().autodiff() } else { device.clone() };
            match call.seed % 3 {
                0 => call.check::<u16>(65535, &device),
                _ => call.check::<u8>(255, &device),
            }
        })
    });
}

/// Bit for bit, though a GPU has a kernel for each.
fn whole_images_match_image_from_bytes(device: &Device) {
    let bytes: Vec<_> = (0..300 * 8 * 12 * 3).map(|i| (i % 257) as u8).collect();
    let views: Vec<_> = bytes.chunks(8 * 12 * 3).map(|x| ImageView::new(x, [8, 12, 3])).collect();
    let options = ImageOptions::new().with_bgr(true).with_dtype(FloatDType::F32);
    for options in [options.clone(), options.with_scale(1.0).with_mean([1, 2, 3]).with_std(4)] {
        let want = image_from_bytes(&bytes, [300, 8, 12, 3], &options, device).into_data();
        assert!(image_batch(&views, [8, 12], &options, device).into_data() == want);
    }
}

fn a_lone_row_has_any_stride(device: &Device) {
    let views = [ImageView::new(&[1u8, 2, 99], [1, 2, 1]), ImageView::planar(&[], [1, 5, 0])];
    let views = views.map(|view| view.with_row_stride(isize::MAX));
    let x =
        image_batch(&views, [2, 2], &ImageOptions::new().with_scale(1.0).with_fill(7u8), device);
    assert_eq!(x.into_data(), TensorData::from([[[[1f32, 2.], [7., 7.]]], [[[7.; 2]; 2]]]));
}

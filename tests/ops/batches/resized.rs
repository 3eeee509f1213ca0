//! `image_batch` with crops, resizes and borders, against a naive form of Pillow's resize.

use burn::{prelude::*, tensor::ElementConversion};
use burn_shapeops::{ImageFilter, ImageView, Sample, prelude::*};
use proptest::{collection::vec, option, prelude::*, sample::select};

use crate::{check::numbers, paths::assert_takes, properties::for_all};

matrix!(
    random_resizes,
    tall_images_cross_slabs,
    wide_images_and_steep_shrinks,
    a_flat_image_stays_flat,
    threads_do_not_change_the_result,
    a_long_row_shrinks_to_its_mean,
    a_huge_resize_costs_only_its_window
);

const FILL: f64 = 114.0;

#[derive(Clone, Debug)]
struct Image {
    /// What the crop leaves out: above, to the left, below and to the right.
    margins: [usize; 4],
    crop: [usize; 2],
    resized: [usize; 2],
    filter: ImageFilter,
    border: Option<Border>,
    planar: bool,
    gap: usize,
    origin: [isize; 2],
    mirror: bool,
}

fn images() -> impl Strategy<Value = Image> {
    let side = || prop_oneof![1..4usize, 4..20usize, 20..70usize];
    let filter = select(&[ImageFilter::Bilinear, ImageFilter::Bicubic, ImageFilter::Nearest][..]);
    let border = select(&[Border::Edge, Border::Reflect, Border::Symmetric, Border::Wrap][..]);
    let far = select(&[isize::MIN, isize::MAX - 80][..]);
    let at = || prop_oneof![8 => Just(0), 20 => -6..7isize, 6 => -70..70isize, 1 => far.clone()];
    let resized = || option::weighted(0.75, side());
    let sizes = ([0..3usize, 0..3, 0..3, 0..3], [side(), side()], [resized(), resized()]);
    let layout = (any::<[bool; 2]>(), select(&[0, 0, 1, 7][..]));
    (sizes, filter, option::of(border), layout, [at(), at()]).prop_map(
        |((margins, crop, resized), filter, border, ([planar, mirror], gap), origin)| {
            let resized = [0, 1].map(|axis| resized[axis].unwrap_or(crop[axis]));
            Image { margins, crop, resized, filter, border, planar, gap, origin, mirror }
        },
    )
}

/// One line of samples with another length, rounded and clamped as Pillow does after each axis.
fn resize_line(line: &[f64], len: usize, filter: ImageFilter, white: f64) -> Vec<f64> {
    let step = line.len() as f64 / len as f64;
    if filter == ImageFilter::Nearest {
        let centres = std::iter::successors(Some(step / 2.0), |centre| Some(centre + step));
        return centres.take(len).map(|centre| line[centre as usize]).collect();
    }
    let weight = |x: f64| match filter {
        ImageFilter::Bilinear => (1.0 - x).max(0.0),
        _ if x < 1.0 => (1.5 * x - 2.5) * x * x + 1.0,
        _ => ((2.5 - 0.5 * x) * x - 4.0) * x + 2.0,
    };
    let output = |index: usize| {
        let (centre, reach) = ((index as f64 + 0.5) * step, 2.0 * step.max(1.0));
        let (mut sum, mut total) = (0.0, 0.0);
        for (at, sample) in line.iter().enumerate().skip((centre - reach) as usize) {
            let distance = (at as f64 + 0.5 - centre).abs() / step.max(1.0);
            if distance < 2.0 {
                (sum, total) = (sum + weight(distance) * sample, total + weight(distance));
            } else if at as f64 > centre {
                break;
            }
        }
        (sum / total).round().clamp(0.0, white)
    };
    (0..len).map(output).collect()
}

impl Image {
    fn new(crop: [usize; 2], resized: [usize; 2], filter: ImageFilter) -> Self {
        let (margins, origin) = ([1; 4], [0; 2]);
        Self {
            margins,
            crop,
            resized,
            filter,
            border: None,
            planar: false,
            gap: 0,
            origin,
            mirror: false,
        }
    }

    fn size(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.margins[axis] + self.crop[axis] + self.margins[axis + 2])
    }

    fn row_stride(&self, channels: usize) -> usize {
        self.size()[1] * if self.planar { 1 } else { channels } + self.gap
    }

    fn offset(&self, [y, x]: [usize; 2], channel: usize, channels: usize) -> usize {
        match self.planar {
            true => (channel * self.size()[0] + y) * self.row_stride(channels) + x,
            false => y * self.row_stride(channels) + x * channels + channel,
        }
    }

    /// Noise, in a buffer that ends with the last sample.
    fn samples<S: Sample>(&self, channels: usize, white: u64, seed: u64) -> Vec<S> {
        let last = self.offset(self.size().map(|len| len - 1), channels - 1, channels);
        numbers(last + 1, white + 1, seed).into_iter().map(|value| value.elem()).collect()
    }

    fn view<'a, S: Sample>(&self, samples: &'a [S], channels: usize) -> ImageView<'a, S> {
        let [height, width] = self.size();
        let view = match self.planar {
            true => ImageView::planar(samples, [channels, height, width]),
            false => ImageView::new(samples, [height, width, channels]),
        };
        let view = view
            .with_row_stride(self.row_stride(channels))
            .with_crop(self.margins[0], self.margins[1], self.crop)
            .with_resize(self.resized)
            .with_filter(self.filter)
            .with_origin(self.origin[0], self.origin[1])
            .with_mirror(self.mirror);
        self.border.into_iter().fold(view, ImageView::with_border)
    }

    /// One channel of the crop after its resize, column by column.
    fn columns(&self, sample: impl Fn([usize; 2]) -> f64, white: f64) -> Vec<Vec<f64>> {
        let resize = |line: Vec<f64>, len| resize_line(&line, len, self.filter, white);
        let [top, left, ..] = self.margins;
        let row = |y| (0..self.crop[1]).map(|x| sample([top + y, left + x])).collect();
        let rows: Vec<_> = (0..self.crop[0]).map(|y| resize(row(y), self.resized[1])).collect();
        let column = |x: usize| rows.iter().map(|row| row[x]).collect();
        (0..self.resized[1]).map(|x| resize(column(x), self.resized[0])).collect()
    }

    /// The row or column of the resized image that index `p` of a window of `size` shows.
    fn shows(&self, axis: usize, p: usize, size: [usize; 2]) -> Option<usize> {
        let p = if axis == 1 && self.mirror { size[1] - 1 - p } else { p };
        let (at, len) = (p as i128 + self.origin[axis] as i128, self.resized[axis] as i128);
        let fold = |period: i128, mirror: i128| match at.rem_euclid(period.max(1)) {
            at if at < len => at,
            at => mirror - at,
        };
        let at = match self.border {
            None => Some(at).filter(|at| (0..len).contains(at))?,
            Some(Border::Edge) => at.clamp(0, len - 1),
            Some(Border::Reflect) => fold(2 * len - 2, 2 * len - 2),
            Some(Border::Symmetric) => fold(2 * len, 2 * len - 1),
            Some(_) => at.rem_euclid(len),
        };
        Some(at as usize)
    }

    /// How many levels a result may differ by. Each axis may round a tie the other way.
    fn tolerance(&self) -> f64 {
        if self.filter == ImageFilter::Nearest || self.crop == self.resized { 0.0 } else { 2.0 }
    }

    /// Whether the crate leaves Pillow's order of the axes, which shows in a bicubic result.
    fn is_too_distorted(&self) -> bool {
        self.filter == ImageFilter::Bicubic
            && self.crop[0] > 16 * self.resized[0]
            && self.resized[1] > 16 * self.crop[1]
    }
}

fn check<S: Sample>(
    images: &[Image],
    size: [usize; 2],
    channels: usize,
    seed: u64,
    device: &Device,
) {
    let white = (1 << (8 * size_of::<S>())) - 1;
    let buffers = images.iter().zip(seed..).map(|(x, seed)| x.samples::<S>(channels, white, seed));
    let buffers: Vec<_> = buffers.collect();
    let views: Vec<_> =
        images.iter().zip(&buffers).map(|(x, buffer)| x.view(buffer, channels)).collect();
    let bgr = channels == 3 && seed.is_multiple_of(2);
    let options = ImageOptions::new().with_scale(1.0).with_fill(FILL).with_bgr(bgr);
    let x = image_batch(&views, size, &options, device);
    assert_eq!(x.dims(), [images.len(), channels, size[0], size[1]]);

    let values: Vec<f64> = x.into_data().iter().collect();
    for (index, plane) in values.chunks(size[0] * size[1]).enumerate() {
        let (image, buffer) = (&images[index / channels], &buffers[index / channels]);
        let channel = if bgr { 2 - index % channels } else { index % channels };
        let sample = |at| buffer[image.offset(at, channel, channels)].elem();
        let columns = image.columns(sample, white as f64);
        for (p, got) in plane.iter().enumerate() {
            let at = image.shows(0, p / size[1], size).zip(image.shows(1, p % size[1], size));
            let (want, tolerance) =
                at.map_or((FILL, 0.0), |(y, x)| (columns[x][y], image.tolerance()));
            assert!((got - want).abs() <= tolerance, "plane {index}, [{p}] is {got}, not {want}");
        }
    }
}

fn random_resizes(device: &Device) {
    let images = images().prop_filter("Pillow's order", |image| !image.is_too_distorted());
    let channels = select(&[1, 2, 3, 3, 3, 4, 5][..]);
    let calls = (vec(images, 1..4), [1..40usize, 1..40], channels, 0..1000u64);
    assert_takes(device, &["images: sums in fixed point", "images: sums in f64"], || {
        for_all(device, calls, |(images, size, channels, seed)| match seed % 3 {
            0 => check::<u16>(&images, size, channels, seed, device),
            _ => check::<u8>(&images, size, channels, seed, device),
        })
    });
}

/// Enough samples for several slabs and for threads, with the fill or a border above and below.
fn tall_images_cross_slabs(device: &Device) {
    let tall = |filter| Image { origin: [-21, 0], ..Image::new([3000, 600], [1100, 150], filter) };
    let images = [
        Image { mirror: true, ..tall(ImageFilter::Bilinear) },
        Image { border: Some(Border::Reflect), planar: true, ..tall(ImageFilter::Bicubic) },
    ];
    check::<u16>(&images, [1150, 152], 1, 1, device);
    let image = Image { planar: true, ..Image::new([300, 20], [2100, 300], ImageFilter::Bilinear) };
    check::<u8>(&[image], [2100, 300], 2, 1, device);
}

/// Rows that are resized in several parts, and shrinks whose weights have any number of bits.
fn wide_images_and_steep_shrinks(device: &Device) {
    let sizes = [
        ([37, 700], [45, 931]),
        ([70, 1500], [33, 421]),
        ([3, 4090], [2, 2]),
        ([1300, 3], [5, 40]),
        ([2, 6200], [3, 3]),
    ];
    for (channels, (crop, resized)) in [3, 1, 4, 2, 3].into_iter().zip(sizes) {
        let images = [ImageFilter::Bilinear, ImageFilter::Bicubic];
        let images = images.map(|filter| Image::new(crop, resized, filter));
        check::<u8>(&images, resized, channels, 1, device);
        check::<u16>(&images, resized, channels, 1, device);
    }
}

/// The weights add up to 1 however they are rounded, and the largest of them fits its type.
fn a_flat_image_stays_flat(device: &Device) {
    let pixels = vec![254u8; 4100];
    let lens = (1..70).chain([127, 128, 255, 256, 511, 512, 2047, 2048, 4095, 4100]);
    for filter in [ImageFilter::Bilinear, ImageFilter::Bicubic] {
        for width in [1, 2, 3, 31] {
            let view = |len| ImageView::new(&pixels[..len], [1, len, 1]).with_resize([1, width]);
            let views: Vec<_> = lens.clone().map(|len| view(len).with_filter(filter)).collect();
            let x = image_batch(&views, [1, width], &ImageOptions::new().with_scale(1.0), device);
            assert!(x.into_data().iter::<f32>().all(|value| value == 254.0), "{filter:?}, {width}");
        }
    }
}

fn threads_do_not_change_the_result(device: &Device) {
    for filter in [ImageFilter::Bilinear, ImageFilter::Bicubic] {
        let image = Image { origin: [-5, 0], ..Image::new([431, 200], [203, 120], filter) };
        let samples = image.samples::<u8>(3, 255, 0);
        let view = image.view(&samples, 3);
        let first = |threads, views: &[ImageView<u8>]| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let x = pool.install(|| image_batch(views, [210, 120], &ImageOptions::new(), device));
            x.slice(s![0]).into_data()
        };
        let want = first(1, &[view]);
        assert!(first(3, &[view]) == want && first(2, &[view, view.with_mirror(true)]) == want);
    }
}

/// Each weight is then too small for fixed point.
fn a_long_row_shrinks_to_its_mean(device: &Device) {
    let pixels = [100u8, 200].repeat(1 << 19);
    let views = [[1, 1 << 20, 1], [1 << 20, 1, 1]].map(|shape| ImageView::new(&pixels, shape));
    let views = views.map(|view| view.with_resize([1, 1]));
    let x = image_batch(&views, [1, 1], &ImageOptions::new().with_scale(1.0), device);
    assert_eq!(x.into_data(), TensorData::from([[[[150f32]]], [[[150.]]]]));
}

fn a_huge_resize_costs_only_its_window(device: &Device) {
    let view = ImageView::new(&[0u8, 40, 80, 120], [2, 2, 1]).with_resize([1 << 24; 2]);
    let views =
        [view.with_center_crop(), view.with_origin((1 << 24) - 1, 0).with_border(Border::Edge)];
    let x = image_batch(&views, [2, 2], &ImageOptions::new().with_scale(1.0), device);
    assert_eq!(x.into_data(), TensorData::from([[[[60f32; 2]; 2]], [[[80.; 2]; 2]]]));
}

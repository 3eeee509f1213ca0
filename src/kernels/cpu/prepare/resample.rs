//! Resizes some rows of an image with a filter that weighs samples, through `fast_image_resize`.
//!
//! The library is called for one axis at a time. So the order of the axes is ours to choose, and
//! the rows can go in groups without the columns' weights being computed for each.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use fast_image_resize::{
    FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer,
    images::TypedImage,
    pixels::{U8, U8x3, U8x4, U16},
};

use super::{rows::PixelRows, samples::Samples};
use crate::{
    error::{Call, Error},
    kernels::trace,
};

/// The library rounds the weights of a call by the largest among them. Rows therefore always go in
/// the same groups of this many, so that the result does not depend on how threads share the work.
pub(super) const GROUP: usize = 16;

/// The weights for 8-bit samples have 21 bits. Beyond this many inputs for each output, their
/// rounding could add up to half a level.
const NARROW_SHRINKS_UP_TO: f64 = 2048.0;

/// What takes an 8-bit sample to 16 bits, from 255 to 65535.
const WIDEN: u16 = 257;

/// The memory between the steps.
#[derive(Default)]
pub(super) struct ResampleBuffers {
    /// After the first axis.
    half_done: Samples,
    /// One channel in 16 bits, before and after.
    channel: [Samples; 2],
}

/// How one axis is resized.
#[derive(Clone, Copy)]
struct AxisResize {
    input: usize,
    output: usize,
    /// How many pixels the filter reaches to each side, when it does not shrink.
    support: f64,
}

impl AxisResize {
    fn inputs_per_output(self) -> f64 {
        self.input as f64 / self.output as f64
    }

    /// Where an output begins, in inputs.
    fn edge(self, output: usize) -> f64 {
        output as f64 * self.input as f64 / self.output as f64
    }

    /// The inputs that these outputs weigh.
    fn reach(self, outputs: &Range<usize>) -> Range<usize> {
        let step = self.inputs_per_output();
        let beyond = if step == 1.0 { 0.0 } else { self.support * step.max(1.0) - step / 2.0 };
        let first = (self.edge(outputs.start) - beyond).floor().max(0.0) as usize;
        first..((self.edge(outputs.end) + beyond).ceil() as usize).min(self.input)
    }

    /// The start and the length of what these outputs stand for, counted from their reach.
    fn crop(self, outputs: &Range<usize>) -> [f64; 2] {
        let first = self.reach(outputs).start as f64;
        let [start, end] = [outputs.start, outputs.end].map(|output| self.edge(output) - first);
        [start, end - start]
    }
}

/// The resize of one image.
pub(super) struct Resampler {
    filter: FilterType,
    vertical: AxisResize,
    horizontal: AxisResize,
    /// The rows and the columns of the resized image that anything needs.
    pub used: [Range<usize>; 2],
    /// The bytes of a sample.
    sample: usize,
}

impl Resampler {
    /// With Pillow's bicubic filter, or else its bilinear one.
    pub fn new(
        bicubic: bool,
        [input, output]: [[usize; 2]; 2],
        used: [Range<usize>; 2],
        sample: usize,
    ) -> Self {
        let (filter, support) =
            if bicubic { (FilterType::CatmullRom, 2.0) } else { (FilterType::Bilinear, 1.0) };
        let [vertical, horizontal] =
            [0, 1].map(|axis| AxisResize { input: input[axis], output: output[axis], support });
        Self { filter, vertical, horizontal, used, sample }
    }

    /// Widens a range of the used rows to whole groups.
    pub fn whole_groups(&self, rows: Range<usize>) -> Range<usize> {
        whole_groups(rows, &self.used[0])
    }

    /// About how many pixels lie between the two axes, for each pixel of the result.
    pub fn half_done_per_output(&self) -> f64 {
        if self.is_vertical_first() { self.horizontal } else { self.vertical }.inputs_per_output()
    }

    /// Pillow resizes horizontally first. The bicubic filter overshoots and is clamped after each
    /// axis, so there the order shows, and we leave it only where it would need far more memory
    /// than both images. Otherwise the horizontal pass, which costs more, gets the fewer rows.
    fn is_vertical_first(&self) -> bool {
        let [down, across] = [self.vertical, self.horizontal].map(AxisResize::inputs_per_output);
        match self.filter {
            FilterType::CatmullRom => down > 16.0 && across < 1.0 / 16.0,
            _ => down > 1.0,
        }
    }

    /// Fills `to` with the used columns of these rows, which are whole groups.
    pub fn run(
        &self,
        call: Call,
        image: PixelRows,
        rows: Range<usize>,
        to: &mut [u8],
        buffers: &mut ResampleBuffers,
    ) -> Result<(), Error> {
        let from = image.part(self.vertical.reach(&rows), self.horizontal.reach(&self.used[1]));
        let weights_suffice = [self.vertical, self.horizontal]
            .iter()
            .all(|axis| axis.inputs_per_output() <= NARROW_SHRINKS_UP_TO);
        let half_done = &mut buffers.half_done;
        match (self.sample, from.pixel) {
            (1, 1) if weights_suffice => self.both_axes::<U8>(call, from, rows, to, half_done),
            (1, 3) if weights_suffice => self.both_axes::<U8x3>(call, from, rows, to, half_done),
            (1, 4) if weights_suffice => self.both_axes::<U8x4>(call, from, rows, to, half_done),
            (2, 2) => self.both_axes::<U16>(call, from, rows, to, half_done),
            _ => self.each_channel(call, from, rows, to, buffers),
        }
    }

    /// Serves any pixel: takes one channel out at a time, and resizes it in 16 bits.
    fn each_channel(
        &self,
        call: Call,
        from: PixelRows,
        rows: Range<usize>,
        to: &mut [u8],
        ResampleBuffers { half_done, channel: [before, after] }: &mut ResampleBuffers,
    ) -> Result<(), Error> {
        trace("images: resize each channel");
        let (channels, [height, width]) = (from.pixel / self.sample, from.size);
        let before = before.take(call, 2 * height * width)?;
        let after = after.take(call, 2 * to.len() / from.pixel)?;
        for channel in 0..channels {
            for (index, line) in cast_slice_mut::<_, u16>(before).chunks_mut(width).enumerate() {
                match self.sample {
                    1 => line
                        .iter_mut()
                        .zip(from.row(index).chunks_exact(channels))
                        .for_each(|(wide, pixel)| *wide = WIDEN * u16::from(pixel[channel])),
                    _ => line
                        .iter_mut()
                        .zip(cast_slice(from.row(index)).chunks_exact(channels))
                        .for_each(|(wide, pixel)| *wide = pixel[channel]),
                }
            }
            let plane = PixelRows::dense(before, width, 2);
            self.both_axes::<U16>(call, plane, rows.clone(), after, half_done)?;
            let resized = cast_slice::<_, u16>(after).iter();
            match self.sample {
                1 => resized.zip(to.chunks_exact_mut(channels)).for_each(|(wide, pixel)| {
                    pixel[channel] = (wide.saturating_add(WIDEN / 2) / WIDEN) as u8
                }),
                _ => resized
                    .zip(cast_slice_mut(to).chunks_exact_mut(channels))
                    .for_each(|(wide, pixel)| pixel[channel] = *wide),
            }
        }
        Ok(())
    }

    /// `from` is what `rows` and the used columns reach.
    fn both_axes<P: PixelTrait>(
        &self,
        call: Call,
        from: PixelRows,
        rows: Range<usize>,
        to: &mut [u8],
        half_done: &mut Samples,
    ) -> Result<(), Error> {
        let (pixel, width) = (from.pixel, self.used[1].len());
        // On a 32-bit machine this may saturate, and is then refused.
        let bytes = |height: usize, width: usize| height.saturating_mul(width * pixel);
        if self.is_vertical_first() {
            let half_done = half_done.take(call, bytes(rows.len(), from.size[1]))?;
            self.vertically::<P>(from, rows, half_done);
            self.horizontally::<P>(PixelRows::dense(half_done, from.size[1], pixel), to);
        } else {
            let half_done = half_done.take(call, bytes(from.size[0], width))?;
            self.horizontally::<P>(from, half_done);
            self.vertically::<P>(PixelRows::dense(half_done, width, pixel), rows, to);
        }
        Ok(())
    }

    fn horizontally<P: PixelTrait>(&self, from: PixelRows, to: &mut [u8]) {
        let (height, columns) = (from.size[0], &self.used[1]);
        let crop = [[0.0, height as f64], self.horizontal.crop(columns)];
        self.call_library::<P>(from, crop, [height, columns.len()], to);
    }

    fn vertically<P: PixelTrait>(&self, from: PixelRows, rows: Range<usize>, to: &mut [u8]) {
        let (width, first) = (from.size[1], self.vertical.reach(&rows).start);
        let groups = rows.clone().step_by(GROUP).map(|top| top..rows.end.min(top + GROUP));
        for (group, to) in groups.zip(to.chunks_mut(GROUP * width * from.pixel)) {
            let reach = self.vertical.reach(&group);
            let from = from.part(reach.start - first..reach.end - first, 0..width);
            let crop = [self.vertical.crop(&group), [0.0, width as f64]];
            self.call_library::<P>(from, crop, [group.len(), width], to);
        }
    }

    fn call_library<P: PixelTrait>(
        &self,
        from: PixelRows,
        [[top, height], [left, width]]: [[f64; 2]; 2],
        size: [usize; 2],
        to: &mut [u8],
    ) {
        // A fourth channel need not be alpha, and torchvision does not weigh a tensor by it.
        let options = ResizeOptions::new()
            .resize_alg(ResizeAlg::Convolution(self.filter))
            .use_alpha(false)
            .crop(left, top, width, height);
        let mut to = TypedImage::<P>::from_buffer(size[1] as u32, size[0] as u32, to)
            .expect("the buffer holds the pixels");
        Resizer::new()
            .resize_typed(&from.typed(), &mut to, &options)
            .expect("the crop lies inside its reach");
    }
}

/// Widens `rows` to whole groups, which are counted from the start of `all`.
pub(super) fn whole_groups(rows: Range<usize>, all: &Range<usize>) -> Range<usize> {
    let start = rows.start - (rows.start - all.start) % GROUP;
    start..all.end.min(start + (rows.end - start).next_multiple_of(GROUP))
}

//! Resizes some rows of an image with a filter that weighs samples, one axis after the other.
//!
//! Both axes are resized by one loop, which sums whole rows (`weigh.rs`). For the horizontal one, a
//! few rows are first transposed (`columns.rs`), so that what was a pixel is a row of vectors. The
//! loop therefore needs to know neither the axis nor the number of channels.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::{
    columns,
    rows::PixelRows,
    samples::Samples,
    weigh::{SampleWeights, TapRows},
};
use crate::{
    error::{Call, Error},
    kernels::cpu::memory::vector::PAIR,
    task::{Centres, Curve, Sampling, Weighing},
};

/// The rows of bytes that are resized horizontally at once. Fewer take just as long.
pub(super) const ROWS_AT_ONCE: usize = PAIR;

/// The columns that are made at a time, before or after their sums. The L1 cache holds both.
const COLUMNS_AT_ONCE: usize = 384;

/// The memory between the steps, and the weights that were used last.
#[derive(Default)]
pub(super) struct ResampleBuffers {
    /// After the first axis.
    half_done: Samples,
    /// Before and after their sums.
    columns: [Samples; 2],
    /// The next slab of an image has the same horizontal weights, and the next plane both.
    weights: [Option<SampleWeights>; 2],
}

/// How one axis is resized.
#[derive(Clone, Copy)]
struct AxisResize {
    input: usize,
    output: usize,
    curve: Curve,
}

impl AxisResize {
    fn inputs_per_output(self) -> f64 {
        self.input as f64 / self.output as f64
    }

    /// A range that holds the inputs which these outputs weigh.
    fn reach(self, outputs: &Range<usize>) -> Range<usize> {
        let step = self.inputs_per_output();
        let beyond = self.curve.radius() * step.max(1.0) - step / 2.0;
        let [start, end] = [outputs.start, outputs.end].map(|output| output as f64 * step);
        (start - beyond) as usize..((end + beyond) as usize + 1).min(self.input)
    }

    /// The weights of these outputs, which are made unless `kept` has them.
    fn weights<'k>(
        self,
        call: Call,
        outputs: &Range<usize>,
        sample: usize,
        kept: &'k mut Option<SampleWeights>,
    ) -> Result<&'k SampleWeights, Error> {
        let Self { input, output, curve } = self;
        let centres = Centres::half_pixel(input as f64, output as f64);
        let stretch = self.inputs_per_output().max(1.0);
        let weighing = Weighing::Curve { centres, curve, stretch, exclude_outside: true };
        let sampling = Sampling::new([input, output], weighing);
        let weights = match kept.take() {
            Some(weights) if weights.sampling == sampling && weights.outputs == *outputs => weights,
            _ => SampleWeights::new(call, sampling, outputs.clone(), sample)?,
        };
        Ok(kept.insert(weights))
    }
}

/// The resize of one image.
pub(super) struct Resampler {
    vertical: AxisResize,
    horizontal: AxisResize,
    /// The columns of the resized image that anything needs.
    pub used: Range<usize>,
    /// The bytes of a sample.
    sample: usize,
}

impl Resampler {
    /// With Pillow's bicubic filter, or else its bilinear one.
    pub fn new(
        bicubic: bool,
        [input, output]: [[usize; 2]; 2],
        used: Range<usize>,
        sample: usize,
    ) -> Self {
        let curve = if bicubic { Curve::Cubic(-0.5) } else { Curve::Linear };
        let [vertical, horizontal] =
            [0, 1].map(|axis| AxisResize { input: input[axis], output: output[axis], curve });
        Self { vertical, horizontal, used, sample }
    }

    /// About how many pixels lie between the two axes, for each pixel of the result.
    pub fn half_done_per_output(&self) -> f64 {
        if self.is_vertical_first() { self.horizontal } else { self.vertical }.inputs_per_output()
    }

    /// Pillow 12 and torchvision resize horizontally first. The bicubic filter overshoots and is
    /// clamped after each axis, so there the order shows, and we leave it only where it would need
    /// far more memory than both images. Otherwise the horizontal pass, which costs more, gets the
    /// fewer rows.
    fn is_vertical_first(&self) -> bool {
        let [down, across] = [self.vertical, self.horizontal].map(AxisResize::inputs_per_output);
        match self.vertical.curve {
            Curve::Cubic(_) => down > 16.0 && across < 1.0 / 16.0,
            Curve::Linear => down > 1.0,
        }
    }

    /// Fills `to` with the used columns of these rows.
    pub fn run(
        &self,
        call: Call,
        image: PixelRows,
        rows: Range<usize>,
        to: &mut [u8],
        ResampleBuffers { half_done, columns, weights: [down, across] }: &mut ResampleBuffers,
    ) -> Result<(), Error> {
        let down = self.vertical.weights(call, &rows, self.sample, down)?;
        let across = self.horizontal.weights(call, &self.used, self.sample, across)?;
        let reached = self.vertical.reach(&rows);
        let from = image.part(reached.clone(), self.horizontal.reach(&self.used));
        let vertically = |from: PixelRows, to: &mut [u8]| {
            let PixelRows { bytes, size: [_, width], stride, pixel } = from;
            let from = TapRows { bytes, first: reached.start, stride, len: width * pixel };
            down.sum(from, rows.clone(), to)
        };
        let horizontally =
            if self.sample == 1 { Self::horizontally::<1> } else { Self::horizontally::<2> };
        // On a 32-bit machine this may saturate, and is then refused.
        let bytes = |height: usize, width: usize| height.saturating_mul(width * from.pixel);
        if self.is_vertical_first() {
            let half_done = half_done.take(call, bytes(rows.len(), from.size[1]))?;
            vertically(from, half_done);
            let half_done = PixelRows::dense(half_done, from.size[1], from.pixel);
            horizontally(self, call, across, half_done, to, columns)
        } else {
            let half_done = half_done.take(call, bytes(from.size[0], self.used.len()))?;
            horizontally(self, call, across, from, half_done, columns)?;
            vertically(PixelRows::dense(half_done, self.used.len(), from.pixel), to);
            Ok(())
        }
    }

    /// Resizes each row of `from`, which is what the used columns reach. A sample has `W` bytes.
    fn horizontally<const W: usize>(
        &self,
        call: Call,
        weights: &SampleWeights,
        from: PixelRows,
        to: &mut [u8],
        [before, after]: &mut [Samples; 2],
    ) -> Result<(), Error> {
        let (used, pixel, channels) = (&self.used, from.pixel, from.pixel / W);
        let (left, stride) = (self.horizontal.reach(used).start, used.len() * pixel);
        let per_output = channels as f64 * self.horizontal.inputs_per_output().max(1.0);
        // Outputs go in whole tiles, unless one of them alone fills the buffer.
        let at_once =
            ((COLUMNS_AT_ONCE as f64 / per_output) as usize).next_multiple_of(PAIR).max(1);
        let bytes = |pixels: usize| columns::room_for(pixels * channels).saturating_mul(PAIR);

        let blocks = to.chunks_mut(stride.saturating_mul(PAIR / W));
        for (to, top) in blocks.zip((0..).step_by(PAIR / W)) {
            for start in used.clone().step_by(at_once) {
                let outputs = start..used.end.min(start + at_once);
                let inputs = self.horizontal.reach(&outputs);
                let before = before.take(call, bytes(inputs.len()))?;
                let after = after.take(call, bytes(outputs.len()))?;

                let part = from.part(top..from.size[0], inputs.start - left..inputs.end - left);
                columns::from_rows::<W>(part, cast_slice_mut(before));
                let len = channels * PAIR;
                let pixels = TapRows { bytes: before, first: inputs.start, stride: len, len };
                weights.sum(pixels, outputs.clone(), after);
                let within = (start - used.start) * pixel..(outputs.end - used.start) * pixel;
                columns::to_rows::<W>(cast_slice(after), to, stride, within);
            }
        }
        Ok(())
    }
}

//! How to make the pixels that one image shows in its window.

use std::ops::Range;

use super::{
    pick::{self, Picks, span},
    resample::{self, ROWS_AT_ONCE, Resampler},
    rows::PixelRows,
    samples::Samples,
};
use crate::{
    error::{Call, Error},
    task::{Edge, HostImage, HostImages, ImageFilter},
};

/// The bytes of a slab, with what lies between the axes of its resize. They should stay in a cache.
/// A smaller slab costs more, where neighbouring ones both resize the rows that they share.
const SLAB_BYTES: f64 = (512 << 10) as f64;

/// The working memory of one thread.
#[derive(Default)]
pub(super) struct Workspace {
    /// Resized rows that a border is then picked from.
    resized: Samples,
    resampling: resample::ResampleBuffers,
}

enum Steps {
    Resample(Resampler),
    /// A border, the nearest filter, or both.
    Pick([Picks; 2]),
    ResampleAndPick(Resampler, [Picks; 2]),
}

pub(super) struct Recipe<'a> {
    image: HostImage<'a>,
    /// The bytes of a sample.
    sample: usize,
    /// The planes of a planar image. An interleaved one counts as one, with all channels.
    pub planes: usize,
    /// The rows and the columns of the window that are made, before any mirroring. Without a
    /// border, they are those that lie on the image.
    pub made: [Range<usize>; 2],
    steps: Steps,
}

impl<'a> Recipe<'a> {
    /// `None` if the image can be read as it is.
    pub fn new(
        call: Call,
        images: &HostImages,
        image: HostImage<'a>,
    ) -> Result<Option<Self>, Error> {
        if image.is_plain() {
            return Ok(None);
        }
        let (covered, window) = (image.covered(images.size), images.size.map(|len| 0..len));
        let border = image.border.filter(|_| covered != window);
        let made = if border.is_some() { window } else { covered.clone() };
        if (border.is_none() && image.resized.is_none()) || made.iter().any(Range::is_empty) {
            return Ok(None);
        }
        let (size, sample) = (image.size_under_window(), images.sample.size());
        let picks = |axis: usize| {
            // Without a border, nothing outside the image is made, so any edge will do.
            let source = (image.origin[axis], size[axis], border.unwrap_or(Edge::Replicate));
            let mut picks = Picks::new(call, source, made[axis].clone(), covered[axis].clone())?;
            if image.filter == ImageFilter::Nearest {
                picks.undo_resize(call, image.size[axis], size[axis])?;
            }
            Ok::<_, Error>(picks)
        };
        let bicubic = image.filter == ImageFilter::Bicubic;
        let resampler = |used| Resampler::new(bicubic, [image.size, size], used, sample);
        let steps = if image.resized.is_none() || image.filter == ImageFilter::Nearest {
            Steps::Pick([picks(0)?, picks(1)?])
        } else if border.is_none() {
            Steps::Resample(resampler(shifted(&made[1], image.origin[1])))
        } else {
            let picks = [picks(0)?, picks(1)?];
            Steps::ResampleAndPick(resampler(span(&picks[1].indices)), picks)
        };
        Ok(Some(Self { image, sample, planes: images.channels / image.strides[1], made, steps }))
    }

    /// The bytes that these rows take in each plane.
    pub fn bytes(&self, rows: &Range<usize>) -> usize {
        rows.len() * self.made[1].len() * self.pixel()
    }

    /// The made rows among `rows`, cut into slabs.
    pub fn slabs(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
        let made = &self.made[0];
        let rows = rows.start.max(made.start)..rows.end.min(made.end);
        let half_done = match &self.steps {
            Steps::Resample(resampler) | Steps::ResampleAndPick(resampler, _) => {
                resampler.half_done_per_output()
            }
            Steps::Pick(_) => 0.0,
        };
        let row = self.bytes(&(0..1)) as f64 * (self.planes as f64 + half_done);
        let height = ((SLAB_BYTES / row) as usize).max(1).next_multiple_of(ROWS_AT_ONCE);
        rows.clone().step_by(height).map(move |top| top..rows.end.min(top + height))
    }

    /// Fills `to` with one plane of a slab.
    pub fn make(
        &self,
        call: Call,
        plane: usize,
        slab: &Range<usize>,
        to: &mut [u8],
        Workspace { resized, resampling }: &mut Workspace,
    ) -> Result<(), Error> {
        let [stride, pixel, next_plane] = self.image.strides.map(|samples| samples * self.sample);
        let bytes = &self.image.bytes[plane * next_plane..];
        let image = PixelRows { bytes, size: self.image.size, stride, pixel };
        let among_made = slab.start - self.made[0].start..slab.end - self.made[0].start;
        match &self.steps {
            Steps::Resample(resampler) => {
                resampler.run(call, image, shifted(slab, self.image.origin[0]), to, resampling)?
            }
            Steps::Pick([rows, columns]) => {
                pick::copy(image, [0, 0], &rows.indices[among_made], columns, to)
            }
            Steps::ResampleAndPick(resampler, [rows, columns]) => {
                let (rows, used) = (&rows.indices[among_made], &resampler.used);
                let needed = span(rows);
                let resized =
                    resized.take(call, needed.len().saturating_mul(used.len() * pixel))?;
                resampler.run(call, image, needed.clone(), resized, resampling)?;
                let resized = PixelRows::dense(resized, used.len(), pixel);
                pick::copy(resized, [needed.start, used.start], rows, columns, to)
            }
        }
        Ok(())
    }

    /// The image that these rows of the window are, once `bytes` holds them plane after plane.
    pub fn result<'b>(&self, rows: &Range<usize>, bytes: &'b [u8]) -> HostImage<'b> {
        let (size, column) = ([rows.len(), self.made[1].len()], self.image.strides[1]);
        let channel = if self.planes > 1 { size[0] * size[1] } else { 1 };
        HostImage {
            bytes,
            size,
            strides: [size[1] * column, column, channel],
            resized: None,
            border: None,
            origin: [rows.start, self.made[1].start].map(|first| -(first as isize)),
            ..self.image
        }
    }

    /// The bytes of a pixel in one plane.
    fn pixel(&self) -> usize {
        self.image.strides[1] * self.sample
    }
}

/// Positions of a window that lie on the image, as positions on the image.
fn shifted(range: &Range<usize>, origin: isize) -> Range<usize> {
    range.start.wrapping_add_signed(origin)..range.end.wrapping_add_signed(origin)
}

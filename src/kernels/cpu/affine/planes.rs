//! Pixels to planes, as in `to_tensor`.
//!
//! Each plane needs one sample of every pixel. So that a pixel is fetched from memory only once, the
//! image is cut into *strips*, of as many pixels as the L1 cache holds. A strip is appended to each
//! plane in turn. It is a list of pieces, since a window's rows have gaps between them.

use std::{ops::Range, sync::OnceLock};

use burn::tensor::{DType, bf16, f16};
use bytemuck::cast_slice;
use smallvec::SmallVec;

use super::{
    arithmetic::{Form, RowArithmetic, Statistics},
    picker::Picker,
    pieces::{Piece, pieces},
};
use crate::{
    kernels::cpu::{
        memory::{
            buffer::{Scratch, Writer, Written},
            dtype::repeated,
            floats::{CHUNK, Real},
            view::View,
        },
        prepare::{Cost, Slabs},
        pull::locate,
    },
    layout::{Source, Space},
    task::{Affine, HostImages},
};

/// The bytes of a strip's samples, which the L1 cache holds while each channel is picked from them.
const STRIP: usize = 12 << 10;
const MOST_PIECES: usize = 128;

/// Samples, and how far apart its pixels and its channels are.
#[derive(Clone, Copy)]
struct Image<'a> {
    bytes: &'a [u8],
    pixel: isize,
    channel: isize,
}

pub(super) struct ToPlanes<'a, A> {
    affine: &'a Affine,
    arithmetic: RowArithmetic<'a, A>,
    planes: usize,
    /// What each plane holds outside the image, as a word that repeats it. Empty for zeros.
    fills: SmallVec<[u64; 4]>,
}

impl<'a, A: Real> ToPlanes<'a, A> {
    pub fn new(affine: &'a Affine, input: DType, planes: usize) -> Self {
        Self {
            affine,
            arithmetic: RowArithmetic::new(affine, input),
            planes,
            fills: SmallVec::new(),
        }
    }

    pub fn of_tensor<'o>(&self, x: &View, out: Writer<'o>) -> Written<'o> {
        let (rank, first) = (x.shape.len(), x.shape.len() - 3);
        let images =
            Source::view(x.offset, (0..first).map(|axis| (x.shape[axis], x.strides[axis])));
        let pixels = Space::new([0], Space::axes(&x.shape[first..rank - 1], [&x.strides[first..]]));
        let image =
            Image { bytes: x.bytes, pixel: pixels.row().strides[0], channel: x.strides[rank - 1] };
        let picker = self.picker(image.pixel);
        self.in_planes(pixels.len(), Cost::NONE, out, |index, range, planes| {
            let start = images.offset + locate(&images.axes, index);
            let pieces =
                pixels.rows(range).map(|([offset], len)| Piece::new(Some(start + offset), len));
            self.write(image, picker.as_ref(), pieces, planes);
        })
    }

    pub fn of_images<'o>(
        mut self,
        images: &HostImages,
        slabs: &Slabs,
        out: Writer<'o>,
    ) -> Written<'o> {
        if let Some(fill) = images.fill {
            self.fills = (0..self.planes)
                .map(|plane| self.fill(plane, fill[self.affine.source_channel(plane)]))
                .collect();
        }
        let [height, width] = images.size;
        // A small image takes no longer than compiling its picker, so the usual ones are kept.
        let channels = images.channels as isize;
        let usual = [channels, -channels, 1].map(|pixel| (pixel, OnceLock::new()));
        self.in_planes(height * width, slabs.cost(), out, |index, range, planes| {
            slabs.for_each(index, range, |plain, range| {
                let [_, column, channel] = plain.strides.map(|stride| stride as isize);
                let pixel = if plain.mirror { -column } else { column };
                let image = Image { bytes: plain.bytes, pixel, channel };
                let pieces = pieces(plain, images.size, range);
                let picker = match usual.iter().find(|(other, _)| *other == pixel) {
                    Some((_, kept)) => kept.get_or_init(|| self.picker(pixel)),
                    None => &self.picker(pixel),
                };
                self.write(image, picker.as_ref(), pieces, planes);
            })
        })
    }

    fn in_planes<'o>(
        &self,
        len: usize,
        Cost { bytes, grain }: Cost,
        out: Writer<'o>,
        write: impl Fn(usize, Range<usize>, &mut [Writer]) + Sync,
    ) -> Written<'o> {
        // This is more work than a copy, so threads pay sooner.
        let moves = bytes.saturating_add(2 * out.room());
        out.in_planes([self.planes, len, self.affine.dtype.size()], grain, moves, write)
    }

    fn picker(&self, stride: isize) -> Option<Picker> {
        let RowArithmetic { input, form, .. } = self.arithmetic;
        (A::DTYPE == DType::F32).then(|| Picker::new(input, stride, form == Form::Byte))?
    }

    /// The word that repeats what a sample of this value becomes.
    fn fill(&self, plane: usize, sample: f64) -> u64 {
        let samples = ([sample as u8], [sample as u16]);
        let bytes = if self.arithmetic.input == DType::U8 {
            &samples.0[..]
        } else {
            cast_slice(&samples.1)
        };
        let statistics = Statistics::Same(self.arithmetic.statistics(plane));
        let mut scratch = Scratch::new();
        let value: &[u8] =
            scratch.stage(|out| self.arithmetic.write(bytes, [0, 1], 1, statistics, out));
        let bits = match value.len() {
            2 => cast_slice::<_, u16>(value)[0].into(),
            4 => cast_slice::<_, u32>(value)[0].into(),
            _ => cast_slice::<_, u64>(value)[0],
        };
        repeated(bits, value.len())
    }

    /// Appends the pieces to each plane, strip by strip.
    fn write(
        &self,
        image: Image,
        picker: Option<&Picker>,
        pieces: impl Iterator<Item = Piece>,
        planes: &mut [Writer],
    ) {
        // Only bytes go without a scratch buffer.
        let most = match picker.is_some() && self.arithmetic.form == Form::Byte {
            true => (STRIP / image.pixel.unsigned_abs().max(1)).max(CHUNK),
            false => CHUNK,
        };
        let (mut strip, mut room) = (SmallVec::<[Piece; MOST_PIECES]>::new(), most);
        for mut piece in pieces {
            while piece.len > 0 {
                // A piece is cut only if it is longer than any strip.
                if (piece.rows * piece.len).min(most) > room || strip.len() == MOST_PIECES {
                    self.write_strip(image, picker, &strip, planes);
                    strip.clear();
                    room = most;
                }
                let len = piece.len.min(room);
                strip.push(Piece { len, ..piece });
                piece = Piece {
                    offset: piece.offset.map(|at| at + len as isize * image.pixel),
                    len: piece.len - len,
                    ..piece
                };
                room -= piece.rows * len;
            }
        }
        self.write_strip(image, picker, &strip, planes);
    }

    fn write_strip(
        &self,
        image: Image,
        picker: Option<&Picker>,
        strip: &[Piece],
        planes: &mut [Writer],
    ) {
        for (plane, out) in planes.iter_mut().enumerate() {
            let shift = self.affine.source_channel(plane) as isize * image.channel;
            let fill = self.fills.get(plane).copied().unwrap_or(0);
            let (statistics, dtype) = (self.arithmetic.statistics(plane), self.affine.dtype);
            if let Some(picker) = picker.filter(|_| self.arithmetic.form == Form::Byte) {
                let (image, statistics) = ((image.bytes, shift, fill), statistics.map(f32::of));
                match dtype {
                    DType::F16 => picker.normalize::<f16>(image, statistics, strip, out),
                    DType::BF16 => picker.normalize::<bf16>(image, statistics, strip, out),
                    _ => picker.normalize::<f32>(image, statistics, strip, out),
                }
                continue;
            }
            let (statistics, mut scratch) = (Statistics::Same(statistics), Scratch::new());
            let rows = strip.iter().flat_map(|piece| {
                (0..piece.rows as isize).map(|row| {
                    (piece.offset.map(|at| at + row * piece.apart), piece.len, piece.gap)
                })
            });
            for (offset, len, gap) in rows {
                match (offset, picker) {
                    (None, _) => out.fill(fill, len * dtype.size()),
                    (Some(offset), Some(picker)) => {
                        let values = scratch
                            .stage(|out| picker.widen(image.bytes, offset + shift, len, out));
                        self.arithmetic.write_widened(values, len, statistics, out);
                    }
                    (Some(offset), None) => self.arithmetic.write(
                        image.bytes,
                        [offset + shift, image.pixel],
                        len,
                        statistics,
                        out,
                    ),
                }
                out.fill(fill, gap * dtype.size());
            }
        }
    }
}

//! Pixels to planes. A strip of pixels is done one channel after another, so each is fetched once.

use std::ops::Range;

use burn::tensor::{DType, bf16, f16};
use bytemuck::cast_slice;
use fearless_simd::{Simd, f32x8, i32x8, prelude::*};
use smallvec::SmallVec;

use super::arithmetic::{Arithmetic, Statistics};
use crate::{
    kernels::{
        cpu::{
            gather::stream::locate,
            memory::{
                buffer::{Scratch, Writer, Written},
                dtype::repeated,
                floats::{CHUNK, Float, LANES, Real, write_lanes},
                vector::{NO_BYTE, PAIR, Pair, VECTOR, load, pair, shuffle, vectorized},
                view::View,
            },
        },
        trace,
    },
    layout::{Source, Space},
    task::{Affine, Window, Windows},
};

/// The pixels of a strip, and the most pieces that it has.
const STRIP: usize = CHUNK;
const MOST_PIECES: usize = 128;

/// Consecutive outputs of a plane.
#[derive(Clone, Copy)]
struct Piece {
    /// The first one's pixel, or `None` outside the image.
    offset: Option<isize>,
    len: usize,
}

/// Samples, and how far apart its pixels and its channels are.
#[derive(Clone, Copy)]
struct Image<'a> {
    bytes: &'a [u8],
    pixel: isize,
    channel: isize,
}

pub(super) struct Planes<'a, A> {
    affine: &'a Affine,
    arithmetic: Arithmetic<'a, A>,
    /// The same, if a [`Picker`] can feed it.
    single: Option<Arithmetic<'a, f32>>,
    planes: usize,
    /// What each plane holds outside the image, as a word that repeats it. Empty for zeros.
    fills: SmallVec<[u64; 4]>,
}

impl<'a, A: Real> Planes<'a, A> {
    pub fn new(affine: &'a Affine, input: DType, planes: usize) -> Self {
        let picked =
            matches!(input, DType::U8 | DType::U16 | DType::I32 | DType::F32 | DType::Flex32);
        let single = (picked && A::DTYPE == DType::F32 && cfg!(target_endian = "little"))
            .then(|| Arithmetic::new(affine, input));
        Self {
            affine,
            arithmetic: Arithmetic::new(affine, input),
            single,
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
        self.in_planes(pixels.len(), out, |index, range, planes| {
            let start = images.offset + locate(&images.axes, index);
            let pieces = pixels
                .rows(range)
                .map(|([offset], len)| Piece { offset: Some(start + offset), len });
            self.write(image, picker.as_ref(), pieces, planes);
        })
    }

    pub fn of_windows<'o>(mut self, windows: &Windows, out: Writer<'o>) -> Written<'o> {
        if let Some(fill) = windows.fill {
            self.fills = (0..self.planes)
                .map(|plane| self.fill(plane, fill[self.affine.source_channel(plane)]))
                .collect();
        }
        let [height, width] = windows.size;
        self.in_planes(height * width, out, |index, range, planes| {
            let window = (windows.get)(index);
            let [_, column, channel] = window.strides.map(|stride| stride as isize);
            let image = Image {
                bytes: window.bytes,
                pixel: if window.mirror { -column } else { column },
                channel,
            };
            self.write(
                image,
                self.picker(image.pixel).as_ref(),
                pieces(window, windows.size, range),
                planes,
            );
        })
    }

    fn in_planes<'o>(
        &self,
        len: usize,
        out: Writer<'o>,
        write: impl Fn(usize, Range<usize>, &mut [Writer]) + Sync,
    ) -> Written<'o> {
        // This is more work than a copy, so threads pay sooner.
        let (width, bytes) = (self.affine.dtype.size(), out.room());
        out.in_planes([self.planes, len, width], 2 * bytes, write)
    }

    fn picker(&self, stride: isize) -> Option<Picker> {
        self.single.map(|arithmetic| Picker::new(arithmetic.input, stride))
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
        let (mut strip, mut room) = (SmallVec::<[Piece; MOST_PIECES]>::new(), STRIP);
        for mut piece in pieces {
            while piece.len > 0 {
                // A piece is cut only if it is longer than any strip.
                if piece.len.min(STRIP) > room || strip.len() == MOST_PIECES {
                    self.write_strip(image, picker, &strip, planes);
                    strip.clear();
                    room = STRIP;
                }
                let len = piece.len.min(room);
                strip.push(Piece { len, ..piece });
                piece = Piece {
                    offset: piece.offset.map(|at| at + len as isize * image.pixel),
                    len: piece.len - len,
                };
                room -= len;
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
            if let (Some(picker), Some(arithmetic)) = (picker, self.single) {
                let job = (image.bytes, shift, arithmetic, arithmetic.statistics(plane), fill);
                match self.affine.dtype {
                    DType::F16 => picker.write::<f16>(job, strip, out),
                    DType::BF16 => picker.write::<bf16>(job, strip, out),
                    _ => picker.write::<f32>(job, strip, out),
                }
                continue;
            }
            let statistics = Statistics::Same(self.arithmetic.statistics(plane));
            for &Piece { offset, len } in strip {
                match offset {
                    Some(offset) => self.arithmetic.write(
                        image.bytes,
                        [offset + shift, image.pixel],
                        len,
                        statistics,
                        out,
                    ),
                    None => out.fill(fill, len * self.affine.dtype.size()),
                }
            }
        }
    }
}

/// The pieces that cover the outputs in `range` of a window of this size.
fn pieces(window: Window, size: [usize; 2], range: Range<usize>) -> impl Iterator<Item = Piece> {
    let ([rows, columns], [row, column, _]) =
        (window.covered(size), window.strides.map(|s| s as isize));
    // An image that is taken whole, and has no gaps, is one long row.
    let is_whole = !window.mirror
        && rows.len() == size[0]
        && columns.len() == size[1]
        && row == column * size[1] as isize;
    let (width, inside) = match (is_whole, window.mirror) {
        (true, _) => (size[0] * size[1], 0..size[0] * size[1]),
        (_, true) => (size[1], size[1] - columns.end..size[1] - columns.start),
        (_, false) => (size[1], columns),
    };
    let (mut y, mut x, mut left) = (range.start / width, range.start % width, range.len());
    std::iter::from_fn(move || {
        (left > 0).then_some(())?;
        let covered = rows.contains(&y) && x < inside.end;
        let (offset, end) = match covered && x >= inside.start {
            true => {
                let across = if window.mirror { width - 1 - x } else { x };
                let [top, first] = window.origin;
                (Some((top + y as isize) * row + (first + across as isize) * column), inside.end)
            }
            false => (None, if covered { inside.start } else { width }),
        };
        let len = (end - x).min(left);
        (left, x) = (left - len, x + len);
        if x == width {
            (y, x) = (y + 1, 0);
        }
        Some(Piece { offset, len })
    })
}

/// Loads evenly spaced samples into the lanes of a vector, each widened to 32 bits.
struct Picker {
    is_float: bool,
    size: isize,
    /// The bytes from one sample to the next.
    stride: isize,
    /// For each load that four samples take: its offset from the first, and what it gives.
    loads: SmallVec<[(isize, [u8; PAIR]); 4]>,
}

impl Picker {
    fn new(dtype: DType, stride: isize) -> Self {
        trace("affine: picked samples");
        let (size, lanes) = (dtype.size(), LANES / 2);
        let stride = stride * size as isize;
        let together = ((VECTOR - size) / stride.unsigned_abs().max(1) + 1).min(lanes);
        let load = |first: usize| {
            let taken = first..lanes.min(first + together);
            let lowest = (taken.start as isize * stride).min((taken.end as isize - 1) * stride);
            let mut indices = [NO_BYTE; PAIR];
            for (lane, byte) in taken.flat_map(|lane| (0..size).map(move |byte| (lane, byte))) {
                let index = (lane as isize * stride - lowest) as u8 + byte as u8;
                (indices[4 * lane + byte], indices[VECTOR + 4 * lane + byte]) = (index, index);
            }
            (lowest, indices)
        };
        let loads = (0..lanes).step_by(together).map(load).collect();
        Self { is_float: dtype.is_float(), size: size as isize, stride, loads }
    }

    /// Appends one plane of the strip. Its samples are `shift` from each pixel's first.
    fn write<T: Float<Real = f32>>(
        &self,
        (bytes, shift, arithmetic, [mean, std], fill): (
            &[u8],
            isize,
            Arithmetic<f32>,
            [f32; 2],
            u64,
        ),
        strip: &[Piece],
        out: &mut Writer,
    ) {
        let (stride, is_float) = (self.stride, self.is_float);
        macro_rules! with_loads {
            ($loads:expr) => {
                vectorized!(simd => {
                    let (loads, statistics) = ($loads, [f32x8::splat(simd, mean), f32x8::splat(simd, std)]);
                    for &Piece { offset, len } in strip {
                        let Some(offset) = offset else {
                            out.fill(fill, len * size_of::<T>());
                            continue;
                        };
                        let first = (offset + shift) * self.size;
                        write_lanes::<_, T>(simd, len, out, #[inline(always)] |at| {
                            let bits = pick(simd, bytes, [first + at as isize * stride, stride], &loads[..]);
                            let x = if is_float { bits.bitcast() } else { f32x8::float_from(bits.bitcast::<i32x8<_>>()) };
                            arithmetic.apply(simd, x, statistics)
                        });
                    }
                })
            };
        }
        // One load, which serves up to five channels of bytes, stays in registers.
        match self.loads[..] {
            [only] => with_loads!([only]),
            _ => with_loads!(&self.loads[..]),
        }
    }
}

#[inline(always)]
fn pick<S: Simd>(
    simd: S,
    bytes: &[u8],
    [first, stride]: [isize; 2],
    loads: &[(isize, [u8; PAIR])],
) -> Pair<S> {
    let mut picked = Pair::splat(simd, 0);
    for &(offset, indices) in loads {
        let low = first.wrapping_add(offset);
        let loaded = pair(
            simd,
            [load(bytes, low), load(bytes, low.wrapping_add(LANES as isize / 2 * stride))],
        );
        picked |= shuffle(loaded, Pair::load_array(simd, indices));
    }
    picked
}

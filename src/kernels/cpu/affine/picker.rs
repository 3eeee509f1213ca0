//! Loads evenly spaced samples into the lanes of a vector, each widened to 32 bits.

use burn::tensor::DType;
use fearless_simd::{Simd, f32x8, i32x8, prelude::*};

use super::{arithmetic::normalized_byte, pieces::Piece};
use crate::kernels::{
    cpu::memory::{
        buffer::Writer,
        floats::{Float, LANES},
        program::{Places, map_loads},
        vector::{NO_BYTE, PAIR, Pair, VECTOR, shuffle, vectorized},
    },
    trace,
};

/// The samples in one vector of a pair.
const EACH: usize = LANES / 2;

#[derive(Clone, Copy)]
pub(super) struct Picker {
    is_float: bool,
    size: isize,
    /// The bytes from one sample to the next.
    stride: isize,
    /// How many loads a vector's samples take: 1, 2 or 4.
    loads: usize,
    /// For each load, its offset from the first sample, and what it gives.
    offsets: [isize; EACH],
    indices: [[u8; PAIR]; EACH],
}

impl Picker {
    /// `None` for a dtype that one instruction cannot turn into f32. It picks each byte `thrice` for
    /// [`normalize`](Self::normalize), and once for [`widen`](Self::widen).
    pub fn new(dtype: DType, stride: isize, thrice: bool) -> Option<Self> {
        let known =
            matches!(dtype, DType::U8 | DType::U16 | DType::I32 | DType::F32 | DType::Flex32);
        (known && cfg!(target_endian = "little")).then_some(())?;
        trace("affine: picked samples");
        let (size, stride) = (dtype.size(), stride * dtype.size() as isize);
        let fits = |together: &usize| (together - 1) * stride.unsigned_abs() + size <= VECTOR;
        let together = [EACH, EACH / 2, 1].into_iter().find(fits)?;
        let (mut offsets, mut indices) = ([0; EACH], [[NO_BYTE; PAIR]; EACH]);
        for lane in 0..EACH {
            let (load, first) = (lane / together, (lane - lane % together) as isize);
            offsets[load] = (first * stride).min((first + together as isize - 1) * stride);
            for byte in 0..if thrice { 3 } else { size } {
                let index = (lane as isize * stride - offsets[load]) as u8 + (byte % size) as u8;
                (indices[load][4 * lane + byte], indices[load][VECTOR + 4 * lane + byte]) =
                    (index, index);
            }
        }
        Some(Self {
            is_float: dtype.is_float(),
            size: size as isize,
            stride,
            loads: EACH / together,
            offsets,
            indices,
        })
    }

    /// Appends, as f32, the `len` samples from `offset` on.
    #[allow(clippy::redundant_closure, reason = "only a closure can be made to inline")]
    pub fn widen(&self, bytes: &[u8], offset: isize, len: usize, out: &mut Writer) {
        let piece = [Piece::new(Some(offset), len)];
        vectorized!(simd => match self.is_float {
            true => self.write::<_, f32>(simd, (bytes, 0, 0), &piece, out, #[inline(always)] |bits| bits.bitcast()),
            false => self.write::<_, f32>(simd, (bytes, 0, 0), &piece, out, #[inline(always)] |bits| from_integers(bits)),
        });
    }

    /// Appends one plane of a strip of bytes, normalized, with no pass in between. Its samples are
    /// `shift` from each pixel's first, and `fill` is the word outside the image.
    pub fn normalize<T: Float<Real = f32>>(
        &self,
        (bytes, shift, fill): (&[u8], isize, u64),
        [mean, reciprocal]: [f32; 2],
        strip: &[Piece],
        out: &mut Writer,
    ) {
        vectorized!(simd => {
            let statistics = [f32x8::splat(simd, mean), f32x8::splat(simd, reciprocal)];
            self.write::<_, T>(simd, (bytes, shift, fill), strip, out, #[inline(always)] move |bits| {
                normalized_byte(from_integers(bits), statistics)
            });
        });
    }

    #[inline(always)]
    fn write<S: Simd, T: Float<Real = f32>>(
        &self,
        simd: S,
        image: (&[u8], isize, u64),
        pieces: &[Piece],
        out: &mut Writer,
        map: impl Fn(Pair<S>) -> f32x8<S>,
    ) {
        match self.loads {
            1 => self.with_loads::<S, T, 1>(simd, image, pieces, out, map),
            2 => self.with_loads::<S, T, 2>(simd, image, pieces, out, map),
            _ => self.with_loads::<S, T, EACH>(simd, image, pieces, out, map),
        }
    }

    #[inline(always)]
    fn with_loads<S: Simd, T: Float<Real = f32>, const N: usize>(
        self,
        simd: S,
        (bytes, shift, fill): (&[u8], isize, u64),
        pieces: &[Piece],
        out: &mut Writer,
        map: impl Fn(Pair<S>) -> f32x8<S>,
    ) {
        let offsets: [_; N] = std::array::from_fn(|i| {
            [self.offsets[i], self.offsets[i] + EACH as isize * self.stride]
        });
        out.in_registers(
            #[inline(always)]
            |out| {
                for &Piece { offset, len, rows, apart, gap } in pieces {
                    let Some(offset) = offset else {
                        out.fill(fill, len * size_of::<T>());
                        continue;
                    };
                    let places = Places {
                        first: (offset + shift) * self.size,
                        row: (len.div_ceil(LANES), LANES as isize * self.stride),
                        rows: (rows, apart * self.size),
                        len: len * size_of::<T>(),
                        gap: (gap * size_of::<T>(), fill),
                    };
                    map_loads(
                        simd,
                        bytes,
                        offsets,
                        places,
                        out,
                        #[inline(always)]
                        |pairs| {
                            let mut picked = Pair::splat(simd, 0);
                            for (pair, indices) in pairs.into_iter().zip(&self.indices) {
                                picked |= shuffle(pair, Pair::load_array(simd, *indices));
                            }
                            T::narrow(simd, map(picked))
                        },
                    );
                }
            },
        );
    }
}

#[inline(always)]
fn from_integers<S: Simd>(bits: Pair<S>) -> f32x8<S> {
    f32x8::float_from(bits.bitcast::<i32x8<S>>())
}

//! Loads evenly spaced samples into the lanes of a vector, each widened to 32 bits.

use std::array::from_fn;

use burn::tensor::DType;
use fearless_simd::{Simd, f32x8, i32x8, prelude::*};

use super::{arithmetic::normalized_byte, pieces::Piece};
use crate::kernels::{
    cpu::{
        memory::{
            buffer::Writer,
            floats::{Float, LANES},
            offsets::{Loads, Offsets},
            vector::{PAIR, Pair, VECTOR, pair, vectorized},
        },
        pull::Step,
    },
    trace,
};

/// The bytes of a lane.
const LANE: usize = PAIR / LANES;
/// At worst, each lane of a vector takes a step to itself.
const MOST_STEPS: usize = VECTOR / LANE;

/// The steps that fill the lanes of a pair from evenly spaced samples.
#[derive(Clone, Copy)]
pub(super) struct Picker {
    is_float: bool,
    /// The bytes of a sample, and from one sample to the next.
    size: isize,
    stride: isize,
    /// All but the first `count` steps are idle.
    steps: [Step; MOST_STEPS],
    count: usize,
}

impl Picker {
    /// `None` for a dtype that one instruction cannot turn into f32. It picks each byte `thrice` for
    /// [`normalize`](Self::normalize), and once for [`widen`](Self::widen).
    pub fn new(dtype: DType, stride: isize, thrice: bool) -> Option<Self> {
        let known =
            matches!(dtype, DType::U8 | DType::U16 | DType::I32 | DType::F32 | DType::Flex32);
        (known && cfg!(target_endian = "little")).then_some(())?;
        trace("affine: picked samples");
        let (size, stride) = (dtype.size() as isize, stride * dtype.size() as isize);
        let bytes: [Option<isize>; PAIR] = from_fn(|index| {
            let (sample, byte) = ((index / LANE) as isize * stride, (index % LANE) as isize);
            if thrice {
                (byte < 3).then_some(sample)
            } else {
                (byte < size).then_some(sample + byte)
            }
        });
        let (compiled, mut steps) = (Step::compile(&bytes, 1), [Step::IDLE; MOST_STEPS]);
        steps[..compiled.len()].copy_from_slice(&compiled);
        Some(Self { is_float: dtype.is_float(), size, stride, steps, count: compiled.len() })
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
        match self.count {
            1 => self.with_loads::<S, T, 2>(simd, image, pieces, out, map),
            2 => self.with_loads::<S, T, 4>(simd, image, pieces, out, map),
            _ => self.with_loads::<S, T, { 2 * MOST_STEPS }>(simd, image, pieces, out, map),
        }
    }

    /// [`write`](Self::write) with the steps that make the first `LOADS` loads.
    #[inline(always)]
    fn with_loads<S: Simd, T: Float<Real = f32>, const LOADS: usize>(
        &self,
        simd: S,
        (bytes, shift, fill): (&[u8], isize, u64),
        pieces: &[Piece],
        out: &mut Writer,
        map: impl Fn(Pair<S>) -> f32x8<S>,
    ) {
        let Self { size, stride, steps, .. } = *self;
        let (steps, step) = (&steps[..LOADS / 2], LANES as isize * stride);
        // Two vectors are written at a time, which for f32 is a cache line.
        let both = [0, step].map(|by| from_fn::<_, LOADS, _>(|i| steps[i / 2].from[i % 2] + by));
        let both = Offsets::new(both.as_flattened());
        out.in_registers(
            #[inline(always)]
            |out| {
                for &Piece { offset, len, rows, apart, gap } in pieces {
                    let [written, gap] = [len, gap].map(|len| len * size_of::<T>());
                    let Some(offset) = offset else {
                        out.fill(fill, written);
                        continue;
                    };
                    let (count, mut start) = (len.div_ceil(2 * LANES), (offset + shift) * size);
                    for _ in 0..rows {
                        if let Some(loads) = both.evenly_spaced(bytes, [start, 2 * step], count)
                            && count <= out.room() / size_of::<[[T; LANES]; 2]>()
                        {
                            out.extend_front(
                                count,
                                written,
                                #[inline(always)]
                                |index| {
                                    let first = pick(simd, steps, loads(index).part(0, LOADS));
                                    let second = pick(simd, steps, loads(index).part(LOADS, LOADS));
                                    [T::narrow(simd, map(first)), T::narrow(simd, map(second))]
                                },
                            );
                        } else {
                            out.in_registers(
                                #[inline(always)]
                                |out| {
                                    self.near_an_end::<S, T, LOADS>(
                                        simd,
                                        (bytes, start),
                                        written,
                                        out,
                                        &map,
                                    )
                                },
                            );
                        }
                        if gap > 0 {
                            out.fill(fill, gap);
                        }
                        start += apart * size;
                    }
                }
            },
        );
    }

    /// Appends a row that comes near an end of the input or of the output, and so checks each vector.
    /// It is not inlined, which leaves the registers to the other rows.
    #[inline(never)]
    fn near_an_end<S: Simd, T: Float<Real = f32>, const LOADS: usize>(
        &self,
        simd: S,
        (bytes, start): (&[u8], isize),
        written: usize,
        out: &mut Writer,
        map: &impl Fn(Pair<S>) -> f32x8<S>,
    ) {
        let Self { stride, steps, .. } = *self;
        let offsets = Offsets::<[_; LOADS]>::new(from_fn(|i| steps[i / 2].from[i % 2]));
        simd.vectorize(
            #[inline(always)]
            move || {
                out.extend_to(
                    written,
                    #[inline(always)]
                    |vector| {
                        let at = start + (vector * LANES) as isize * stride;
                        T::narrow(
                            simd,
                            map(match offsets.at(bytes, at) {
                                Some(loads) => pick(simd, &steps[..LOADS / 2], loads),
                                None => Pair::load_array(
                                    simd,
                                    Step::run_at_edge(&self.steps, bytes, at, 0),
                                ),
                            }),
                        )
                    },
                )
            },
        )
    }
}

/// What the steps take from their loads, of which each has two.
#[inline(always)]
fn pick<S: Simd>(simd: S, steps: &[Step], loads: Loads<VECTOR>) -> Pair<S> {
    let mut picked = Pair::splat(simd, 0);
    for (index, step) in steps.iter().enumerate() {
        picked |= step.taken(pair(simd, [loads.load(2 * index), loads.load(2 * index + 1)]));
    }
    picked
}

#[inline(always)]
fn from_integers<S: Simd>(bits: Pair<S>) -> f32x8<S> {
    f32x8::float_from(bits.bitcast::<i32x8<S>>())
}

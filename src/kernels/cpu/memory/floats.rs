//! Reads and writes tensors of any dtype as the floats that arithmetic is done in.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use burn::tensor::{DType, bf16, f16};
use bytemuck::{Pod, cast};
#[cfg(target_arch = "x86_64")]
use fearless_simd::kernel;
use fearless_simd::{Simd, SimdFloat, SimdFloatElement, f32x8, f64x8, prelude::*, u16x8, u32x8};
use half::slice::HalfFloatSliceExt;
use num_traits::AsPrimitive;

use super::{
    buffer::{SCRATCH, Writer},
    dtype::with_type,
    vector::{load, vectorized, zip},
};

/// The elements that arithmetic takes at a time.
pub(crate) const LANES: usize = 8;
/// The most elements of any dtype that a scratch buffer holds.
pub(crate) const CHUNK: usize = SCRATCH / size_of::<f64>();

const HIGH_HALF: u32 = 0xffff_0000;

/// The type that arithmetic is done in: `f64` for f64 tensors, and `f32` for all others.
pub(crate) trait Real:
    Float<Real = Self> + SimdFloatElement + num_traits::Float + AsPrimitive<f32> + AsPrimitive<f64>
{
    type Lanes<S: Simd>: SimdFloat<S, Element = Self, Array = [Self; LANES]>;
    const DTYPE: DType;
    /// Two vectors of negative values and two of positive ones, to make masks from.
    const STEP: &[Self];

    fn of<T: AsPrimitive<f32> + AsPrimitive<f64>>(value: T) -> Self;

    /// The sum of the lanes of each.
    fn totals<S: Simd>(vectors: [Self::Lanes<S>; 4]) -> [Self; 4];

    /// Whether a tensor of `dtype` holds this very type.
    fn is(dtype: DType) -> bool {
        dtype.is_float() && dtype.size() == size_of::<Self>()
    }
}

/// The element of a float tensor.
pub(crate) trait Float: Pod + Send + Sync {
    type Real: Real;

    fn widen<S: Simd>(simd: S, values: [Self; LANES]) -> Lanes<Self::Real, S>;
    /// A NaN must be one of this type's, or the one that arithmetic makes: the low bits of any
    /// other could carry, and round it to a number.
    fn narrow<S: Simd>(simd: S, lanes: Lanes<Self::Real, S>) -> [Self; LANES];

    /// Maps two vectors of elements, each of which may take any lane.
    #[inline(always)]
    fn map_two<S: Simd>(
        simd: S,
        [first, second]: [[Self; LANES]; 2],
        map: impl Fn(Lanes<Self::Real, S>) -> Lanes<Self::Real, S>,
    ) -> [[Self; LANES]; 2] {
        let (first, second) = (map(Self::widen(simd, first)), map(Self::widen(simd, second)));
        [Self::narrow(simd, first), Self::narrow(simd, second)]
    }
}

pub(crate) type Lanes<A, S> = <A as Real>::Lanes<S>;

macro_rules! real {
    ($ty:ty, $lanes:ident, $dtype:ident, $totals:ident) => {
        impl Real for $ty {
            type Lanes<S: Simd> = $lanes<S>;
            const DTYPE: DType = DType::$dtype;
            const STEP: &[Self] = [[-1.0; 2 * LANES], [1.0; 2 * LANES]].as_flattened();

            #[inline(always)]
            fn of<T: AsPrimitive<f32> + AsPrimitive<f64>>(value: T) -> Self {
                AsPrimitive::<$ty>::as_(value)
            }

            #[inline(always)]
            fn totals<S: Simd>(vectors: [$lanes<S>; 4]) -> [Self; 4] {
                $totals(vectors)
            }
        }

        impl Float for $ty {
            type Real = $ty;

            #[inline(always)]
            fn widen<S: Simd>(simd: S, values: [Self; LANES]) -> $lanes<S> {
                $lanes::load_array(simd, values)
            }

            #[inline(always)]
            fn narrow<S: Simd>(_: S, lanes: $lanes<S>) -> [Self; LANES] {
                lanes.to_array()
            }
        }
    };
}
real!(f32, f32x8, F32, totals_f32);
real!(f64, f64x8, F64, totals_f64);

/// Transposes as it adds, so that the four sums share their shuffles.
#[inline(always)]
fn totals_f32<S: Simd>([a, b, c, d]: [f32x8<S>; 4]) -> [f32; 4] {
    #[inline(always)]
    fn fold<S: Simd, const W: usize>(a: f32x8<S>, b: f32x8<S>) -> f32x8<S> {
        let [low, high] = zip::<S, W>(a.bitcast(), b.bitcast());
        low.bitcast::<f32x8<S>>() + high.bitcast::<f32x8<S>>()
    }
    let (low, high) = fold::<S, 8>(fold::<S, 4>(a, b), fold::<S, 4>(c, d)).split();
    (low + high).to_array()
}

#[inline(always)]
fn totals_f64<S: Simd>([a, b, c, d]: [f64x8<S>; 4]) -> [f64; 4] {
    [a.reduce_sum(), b.reduce_sum(), c.reduce_sum(), d.reduce_sum()]
}

impl Float for f16 {
    type Real = f32;

    #[inline(always)]
    fn widen<S: Simd>(simd: S, values: [Self; LANES]) -> f32x8<S> {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = simd.level().as_avx2() {
            kernel!(
                #[inline(always)]
                fn convert(avx2: Avx2, halves: __m128i) -> __m256 {
                    _mm256_cvtph_ps(halves)
                }
            );
            return convert(avx2, cast(values)).simd_into(simd);
        }
        let mut wide = [0.0; LANES];
        values.convert_to_f32_slice(&mut wide);
        f32x8::load_array(simd, wide)
    }

    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    fn narrow<S: Simd>(simd: S, lanes: f32x8<S>) -> [Self; LANES] {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = simd.level().as_avx2() {
            kernel!(
                #[inline(always)]
                fn convert(avx2: Avx2, singles: __m256) -> __m128i {
                    _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(singles)
                }
            );
            return cast(convert(avx2, lanes.into()));
        }
        let mut halves = [f16::ZERO; LANES];
        halves.convert_from_f32_slice(lanes.as_slice());
        halves
    }
}

impl Float for bf16 {
    type Real = f32;

    #[inline(always)]
    fn widen<S: Simd>(simd: S, values: [Self; LANES]) -> f32x8<S> {
        let (low, high) = u16x8::load_array(simd, cast(values)).widen();
        (low.combine(high) << 16u32).bitcast()
    }

    #[inline(always)]
    fn narrow<S: Simd>(_: S, lanes: f32x8<S>) -> [Self; LANES] {
        let (low, high) = (round_to_bf16(lanes) >> 16u32).split();
        cast(low.relaxed_narrow(high).to_array())
    }

    #[inline(always)]
    fn map_two<S: Simd>(
        simd: S,
        values: [[Self; LANES]; 2],
        map: impl Fn(f32x8<S>) -> f32x8<S>,
    ) -> [[Self; LANES]; 2] {
        let [low, high] = split_bf16(u32x8::load_array(simd, cast(values)));
        cast(join_bf16([map(low), map(high)]).to_array())
    }
}

/// The low and the high half of each word, so that no element leaves its lane.
#[inline(always)]
pub(crate) fn split_bf16<S: Simd>(words: u32x8<S>) -> [f32x8<S>; 2] {
    [(words << 16u32).bitcast(), (words & HIGH_HALF).bitcast()]
}

/// Rounds what [`split_bf16`] gave, and puts it back.
#[inline(always)]
pub(crate) fn join_bf16<S: Simd>([low, high]: [f32x8<S>; 2]) -> u32x8<S> {
    (round_to_bf16(low) >> 16u32) | (round_to_bf16(high) & HIGH_HALF)
}

/// The high half of each word is the nearest bf16, and at a tie the even one.
#[inline(always)]
fn round_to_bf16<S: Simd>(lanes: f32x8<S>) -> u32x8<S> {
    let bits: u32x8<S> = lanes.bitcast();
    bits + ((bits >> 16u32) & 1) + 0x7fff
}

/// Appends `count` elements, each `map` of those at its place in the rows. The rows may be longer,
/// which spares the last vector its checks.
#[inline(always)]
pub(crate) fn map_lanes<S: Simd, I: Float, O: Float, const N: usize>(
    simd: S,
    rows: [&[I]; N],
    count: usize,
    out: &mut Writer,
    map: impl Fn([Lanes<I::Real, S>; N]) -> Lanes<O::Real, S>,
) {
    let whole = count / LANES;
    let mut vectors: [&[[I; LANES]]; N] = [&[]; N];
    for (vectors, row) in vectors.iter_mut().zip(rows) {
        *vectors = &row.as_chunks().0[..whole];
    }
    let (zeros, map) = ([Lanes::<I::Real, S>::splat(simd, num_traits::zero()); N], &map);
    out.extend(
        whole,
        #[inline(always)]
        move |i| {
            let mut lanes = zeros;
            for row in 0..N {
                lanes[row] = I::widen(simd, vectors[row][i]);
            }
            O::narrow(simd, map(lanes))
        },
    );
    if count > whole * LANES {
        let mut lanes = zeros;
        for row in 0..N {
            lanes[row] = I::widen(simd, load(rows[row], (whole * LANES) as isize));
        }
        out.push_front_of(O::narrow(simd, map(lanes)), count % LANES * size_of::<O>());
    }
}

/// [`map_lanes`] for one row, and a map that treats all lanes alike.
#[inline(always)]
pub(crate) fn map_alike<S: Simd, T: Float>(
    simd: S,
    row: &[T],
    count: usize,
    out: &mut Writer,
    map: impl Fn(Lanes<T::Real, S>) -> Lanes<T::Real, S> + Copy,
) {
    let twos: &[[[T; LANES]; 2]] = row[..count].as_chunks().0.as_chunks().0;
    out.extend(
        twos.len(),
        #[inline(always)]
        move |i| T::map_two(simd, twos[i], map),
    );
    let (rest, left) = (&row[twos.len() * 2 * LANES..], count % (2 * LANES));
    map_lanes::<_, T, T, 1>(
        simd,
        [rest],
        left,
        out,
        #[inline(always)]
        move |[x]| map(x),
    );
}

/// The lanes from `at` on, all of which must exist.
#[inline(always)]
pub(crate) fn read_lanes<S: Simd, T: Float>(simd: S, values: &[T], at: usize) -> Lanes<T::Real, S> {
    T::widen(simd, *values[at..].first_chunk().expect("there is a whole vector"))
}

/// Appends, as `A`, the `len` elements of `bytes` that lie `stride` apart from `offset` on.
pub(crate) fn widen_into<A: Real>(
    (bytes, dtype): (&[u8], DType),
    [offset, stride]: [isize; 2],
    len: usize,
    out: &mut Writer,
) {
    fn halves<T: Float>(values: &[T], len: usize, out: &mut Writer) {
        vectorized!(simd => map_lanes::<_, T, T::Real, 1>(simd, [values], len, out, #[inline(always)] |[x]| x));
    }
    fn any<T: Pod + AsPrimitive<f32> + AsPrimitive<f64>, A: Real>(
        values: &[T],
        [offset, stride]: [isize; 2],
        len: usize,
        out: &mut Writer,
    ) {
        if stride != 1 {
            return out
                .extend(len, move |i| A::of(values[(offset + i as isize * stride) as usize]));
        }
        let values = &values[offset as usize..][..len];
        vectorized!(_ => out.extend(len, #[inline(always)] move |i| A::of(values[i])));
    }
    let row = || &bytes[offset as usize * dtype.size()..];
    match (dtype, A::DTYPE, stride) {
        (DType::F16, DType::F32, 1) => halves::<f16>(bytemuck::cast_slice(row()), len, out),
        (DType::BF16, DType::F32, 1) => halves::<bf16>(bytemuck::cast_slice(row()), len, out),
        _ => {
            with_type!(all, dtype, T => any::<T, A>(bytemuck::cast_slice(bytes), [offset, stride], len, out))
        }
    }
}

/// Appends `values` as `dtype`: a float, or a sample, which is clamped and rounded.
pub(crate) fn narrow_into<A: Real>(values: &[A], dtype: DType, out: &mut Writer) {
    fn halves<T: Float<Real = f32>>(values: &[f32], out: &mut Writer) {
        vectorized!(simd => map_lanes::<_, f32, T, 1>(simd, [values], values.len(), out, #[inline(always)] |[x]| {
            x.is_nan().select(f32x8::splat(simd, f32::NAN), x)
        }));
    }
    fn any<A: Real, T: Pod>(values: &[A], out: &mut Writer, convert: impl Fn(A) -> T) {
        vectorized!(_ => out.extend(values.len(), #[inline(always)] move |i| convert(values[i])));
    }
    match (dtype, A::DTYPE) {
        (DType::F16, DType::F32) => halves::<f16>(bytemuck::cast_slice(values), out),
        (DType::BF16, DType::F32) => halves::<bf16>(bytemuck::cast_slice(values), out),
        _ if A::is(dtype) => out.copy(bytemuck::cast_slice(values)),
        (DType::U8, _) => any(values, out, |x| sample(x, u8::MAX.into()) as u8),
        (DType::U16, _) => any(values, out, |x| sample(x, u16::MAX)),
        _ => {
            with_type!(floats, dtype, T => any(values, out, |x| AsPrimitive::<T>::as_(AsPrimitive::<f64>::as_(x))))
        }
    }
}

/// Clamps to `0..=max` and rounds half to even. NaN gives 0.
#[inline(always)]
fn sample<A: Real>(value: A, max: u16) -> u16 {
    let clamped = if value > A::zero() {
        if value < A::of(max) { value } else { A::of(max) }
    } else {
        A::zero()
    };
    // From here on floats are whole numbers, so the sum rounds, and its low bits are the result.
    let shifted = clamped + A::epsilon().recip();
    match A::DTYPE {
        DType::F64 => AsPrimitive::<f64>::as_(shifted).to_bits() as u16,
        _ => AsPrimitive::<f32>::as_(shifted).to_bits() as u16,
    }
}

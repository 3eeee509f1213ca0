//! The arithmetic of the image ops, on vectors and on rows.
//!
//! It subtracts the mean before it scales, since `x * a + b` loses digits at a small std.

use burn::tensor::DType;
use bytemuck::cast_slice;
use fearless_simd::{Simd, f32x8, prelude::*};

use crate::{
    kernels::cpu::memory::{
        buffer::{Scratch, Writer},
        dtype::with_type,
        floats::{
            CHUNK, Float, LANES, Lanes, Real, map_alike, narrow_into, read_lanes, widen_into,
        },
        vector::{load, vectorized},
    },
    task::{Affine, Direction},
};

/// Means and stds, as [`RowArithmetic::statistics`] gives them.
#[derive(Clone, Copy)]
pub(super) enum Statistics<'a, A> {
    Same([A; 2]),
    /// One of each for each element, and a vector more.
    Each([&'a [A]; 2]),
}

/// The formula, less the divisions that can be spared. The std's reciprocal stands in where there
/// are no statistics, or where the input or the result is too coarse for its rounding to show.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// `(x - mean) / std`
    Divide,
    /// `(x - mean) * reciprocal`
    Multiply,
    /// `(x / scale - mean) / std`
    ScaleDivide,
    /// `(x / scale - mean) * reciprocal`
    ScaleMultiply,
    /// The same for a byte and a scale of 255, which [`normalized_byte`] does without dividing.
    Byte,
    /// `(x * std + mean) * scale`
    Restore,
}

#[derive(Clone, Copy)]
pub(super) struct RowArithmetic<'a, A> {
    affine: &'a Affine,
    pub input: DType,
    scale: A,
    pub form: Form,
}

impl<'a, A: Real> RowArithmetic<'a, A> {
    pub fn new(affine: &'a Affine, input: DType) -> Self {
        let (scale, single) = (A::of(affine.scale), A::DTYPE == DType::F32);
        let byte = single && input == DType::U8 && affine.scale == 255.0;
        let coarse = byte || (single && affine.dtype.size() == 2) || !affine.has_statistics();
        let multiplies = coarse && affine.std.iter().all(|&std| A::of(std).recip().is_normal());
        let form = match (affine.direction, scale == A::one(), multiplies) {
            (Direction::Restore, ..) => Form::Restore,
            (Direction::Normalize, _, true) if byte => Form::Byte,
            (Direction::Normalize, true, true) => Form::Multiply,
            (Direction::Normalize, true, false) => Form::Divide,
            (Direction::Normalize, false, true) => Form::ScaleMultiply,
            (Direction::Normalize, false, false) => Form::ScaleDivide,
        };
        Self { affine, input, scale, form }
    }

    pub fn output(&self) -> DType {
        self.affine.dtype
    }

    /// The mean of an output channel, and its std or that's reciprocal.
    #[inline]
    pub fn statistics(&self, channel: usize) -> [A; 2] {
        let [mean, std] = self.affine.statistics(channel).map(A::of);
        let multiplies = matches!(self.form, Form::Multiply | Form::ScaleMultiply | Form::Byte);
        [mean, if multiplies { std.recip() } else { std }]
    }

    /// The most elements that one [`write`](Self::write) can take.
    pub fn limit(&self) -> usize {
        if self.input == self.output() { usize::MAX } else { CHUNK }
    }

    /// Appends the map of `len` elements of `input`, which lie `stride` apart from `offset` on.
    /// Unless they are contiguous, there may be [`CHUNK`] at most.
    pub fn write(
        &self,
        input: &[u8],
        [offset, stride]: [isize; 2],
        len: usize,
        statistics: Statistics<A>,
        out: &mut Writer,
    ) {
        let dtype = self.output();
        if self.input == dtype && stride == 1 {
            let row = &input[offset as usize * dtype.size()..];
            return with_type!(floats, dtype, T => self.same::<T>(cast_slice(row), len, statistics, out));
        }
        let mut scratch = Scratch::new();
        let values: &[A] = match A::is(self.input) && stride == 1 {
            true => &cast_slice(input)[offset as usize..],
            false => scratch
                .stage(|out| widen_into::<A>((input, self.input), [offset, stride], len, out)),
        };
        self.write_widened(values, len, statistics, out);
    }

    /// Appends the map of `len` elements, [`CHUNK`] at most, that have been read already.
    pub fn write_widened(
        &self,
        values: &[A],
        len: usize,
        statistics: Statistics<A>,
        out: &mut Writer,
    ) {
        let write = |out: &mut Writer| self.row(values, len, statistics, out);
        match A::is(self.output()) {
            true => write(out),
            false => narrow_into::<A>(Scratch::new().stage(write), self.output(), out),
        }
    }

    /// [`row`](Self::row), for a `T` whose arithmetic is known to be in `A` only at run time.
    fn same<T: Float>(
        &self,
        values: &[T],
        len: usize,
        statistics: Statistics<A>,
        out: &mut Writer,
    ) {
        assert!(T::Real::DTYPE == A::DTYPE);
        let Self { affine, input, scale, form } = *self;
        let statistics = match statistics {
            Statistics::Same(pair) => Statistics::Same(pair.map(T::Real::of)),
            Statistics::Each(lists) => Statistics::Each(lists.map(cast_slice)),
        };
        RowArithmetic { affine, input, scale: T::Real::of(scale), form }
            .row(values, len, statistics, out);
    }

    fn row<T: Float<Real = A>>(
        &self,
        values: &[T],
        len: usize,
        statistics: Statistics<A>,
        out: &mut Writer,
    ) {
        macro_rules! map {
            (|$x:ident, $mean:ident, $std:ident, $scale:pat_param| $formula:expr) => {
                vectorized!(simd => {
                    let $scale = Lanes::<A, _>::splat(simd, self.scale);
                    match statistics {
                        Statistics::Same([mean, std]) => {
                            let ($mean, $std) = (Lanes::<A, _>::splat(simd, mean), Lanes::<A, _>::splat(simd, std));
                            map_alike(simd, values, len, out, #[inline(always)] move |$x| $formula);
                        }
                        Statistics::Each(lists) => with_lists(simd, values, lists, len, out, #[inline(always)] move |$x, $mean, $std| $formula),
                    }
                })
            };
        }
        match self.form {
            Form::Divide => map!(|x, mean, std, _| (x - mean) / std),
            Form::Multiply => map!(|x, mean, reciprocal, _| (x - mean) * reciprocal),
            Form::ScaleDivide => map!(|x, mean, std, scale| (x / scale - mean) / std),
            Form::ScaleMultiply | Form::Byte => {
                map!(|x, mean, reciprocal, scale| (x / scale - mean) * reciprocal)
            }
            Form::Restore => map!(|x, mean, std, scale| (x * std + mean) * scale),
        }
    }
}

/// Maps a row whose elements each have their own mean and std.
#[inline(always)]
fn with_lists<S: Simd, T: Float>(
    simd: S,
    values: &[T],
    [means, stds]: [&[T::Real]; 2],
    len: usize,
    out: &mut Writer,
    formula: impl Fn(Lanes<T::Real, S>, Lanes<T::Real, S>, Lanes<T::Real, S>) -> Lanes<T::Real, S>,
) {
    let (whole, formula) = (len / LANES, &formula);
    let vectors = &values.as_chunks().0[..whole];
    let lists = (&means.as_chunks().0[..whole], &stds.as_chunks().0[..whole]);
    out.extend(
        whole,
        #[inline(always)]
        move |i| {
            let (mean, std) = (T::Real::widen(simd, lists.0[i]), T::Real::widen(simd, lists.1[i]));
            T::narrow(simd, formula(T::widen(simd, vectors[i]), mean, std))
        },
    );
    if let at = whole * LANES
        && at < len
    {
        let x = T::widen(simd, load(values, at as isize));
        let last = formula(x, read_lanes(simd, means, at), read_lanes(simd, stds, at));
        out.push_front_of(T::narrow(simd, last), (len - at) * size_of::<T>());
    }
}

/// [`Form::Byte`], from three copies of the byte side by side. Those are 24 bits of its quotient by
/// 255, whose digits repeat. With 24 more, the sum rounds as the quotient does.
#[inline(always)]
pub(super) fn normalized_byte<S: Simd>(
    thrice: f32x8<S>,
    [mean, reciprocal]: [f32x8<S>; 2],
) -> f32x8<S> {
    let shift = 1.0 / (1 << 24) as f32;
    thrice.mul_add(shift, thrice).mul_sub(shift, mean) * reciprocal
}

//! The arithmetic of a push: float sums, integer sums, and maxima or minima.

use std::marker::PhantomData;

use burn::tensor::DType;
use bytemuck::{Pod, Zeroable};
use fearless_simd::Simd;
use num_traits::{AsPrimitive, PrimInt, Signed, WrappingAdd};

use super::runs::{self, FourRuns};
use crate::{
    kernels::cpu::memory::{
        floats::{Float, LANES},
        vector::vectorized,
    },
    layout::Axis,
    task::{Number, Reducer},
};

/// How terms are combined into a total. The loops say "add" for any of these.
pub(super) trait Accumulate: Copy + Send + Sync {
    type Term: Pod + Send + Sync;
    type Total: Pod + Send + Sync;

    /// Whether loops are compiled for each small number of terms. That takes long, so it is kept to
    /// the float sums, which gradients and overlap-add need.
    const UNROLLS_DEPTH: bool = false;

    /// The total of no terms.
    fn empty(self) -> Self::Total;

    /// The total of each term alone.
    fn widen<S: Simd, const N: usize>(self, simd: S, terms: [Self::Term; N]) -> [Self::Total; N];

    fn add(self, a: Self::Total, b: Self::Total) -> Self::Total;

    /// Adds each of four runs of terms to its total, at every step `along` a loop. This form suits a
    /// total that is the same in any order, which the compiler is free to vectorize.
    fn add_runs(
        self,
        terms: &[Self::Term],
        four: &FourRuns,
        along: Axis<2>,
        totals: &mut [Self::Total],
    ) {
        vectorized!(simd => for step in 0..along.len as isize {
            for run in 0..four.count {
                let to = four.to + run as isize * four.apart + step * along.strides[0];
                let from = four.from[run] + step * along.strides[1];
                let mut total = totals[to as usize];
                if four.stride == 1 {
                    for &term in &terms[from as usize..][..four.lens[run]] {
                        total = self.add(total, self.widen(simd, [term])[0]);
                    }
                } else {
                    for term in 0..four.lens[run] as isize {
                        let term = terms[(from + term * four.stride) as usize];
                        total = self.add(total, self.widen(simd, [term])[0]);
                    }
                }
                totals[to as usize] = total;
            }
        })
    }
}

/// Sums floats of type `T` in f32, or in f64 if they are f64.
#[derive(Clone, Copy)]
pub(super) struct FloatSum<T>(pub PhantomData<T>);

impl<T: Float> Accumulate for FloatSum<T> {
    type Term = T;
    type Total = T::Real;
    const UNROLLS_DEPTH: bool = true;

    #[inline(always)]
    fn empty(self) -> T::Real {
        T::Real::zeroed()
    }

    #[inline(always)]
    fn widen<S: Simd, const N: usize>(self, simd: S, terms: [T; N]) -> [T::Real; N] {
        if size_of::<T>() == size_of::<T::Real>() {
            return bytemuck::cast(terms);
        }
        let mut wide = [self.empty(); N];
        for first in 0..N.div_ceil(LANES) {
            let (some, mut vector) =
                (first * LANES..N.min((first + 1) * LANES), [T::zeroed(); LANES]);
            vector[..some.len()].copy_from_slice(&terms[some.clone()]);
            let vector = T::Real::narrow(simd, T::widen(simd, vector));
            wide[some.clone()].copy_from_slice(&vector[..some.len()]);
        }
        wide
    }

    #[inline(always)]
    fn add(self, a: T::Real, b: T::Real) -> T::Real {
        a + b
    }

    fn add_runs(self, terms: &[T], four: &FourRuns, along: Axis<2>, totals: &mut [T::Real]) {
        runs::add_floats(terms, four, along, totals)
    }
}

/// The bits of an element of any dtype.
pub(super) trait ElementBits:
    Pod + PrimInt + Signed + WrappingAdd + Send + Sync + 'static
{
}

impl<T: Pod + PrimInt + Signed + WrappingAdd + Send + Sync + 'static> ElementBits for T {}

/// Sums integers. A sum that wraps has the same bits whether they are signed or not.
#[derive(Clone, Copy)]
pub(super) struct WrappingSum<T>(pub PhantomData<T>);

impl<T: ElementBits> Accumulate for WrappingSum<T> {
    type Term = T;
    type Total = T;

    #[inline(always)]
    fn empty(self) -> T {
        T::zero()
    }

    #[inline(always)]
    fn widen<S: Simd, const N: usize>(self, _: S, terms: [T; N]) -> [T; N] {
        terms
    }

    #[inline(always)]
    fn add(self, a: T, b: T) -> T {
        a.wrapping_add(&b)
    }
}

/// Finds a maximum or a minimum of any dtype, by mapping bits to signed integers, the keys. The
/// largest key wins, and NaN has the largest of all.
#[derive(Clone, Copy)]
pub(super) struct Keys<T> {
    /// The bits that a negative element has inverted: a float's magnitude.
    magnitude: T,
    /// The largest magnitude that is a number.
    infinity: T,
    /// The bits that every element has inverted: all for a minimum, and an unsigned integer's top bit.
    flipped: T,
    /// The key that every element's beats or equals.
    least: T,
}

impl<T: ElementBits> Keys<T> {
    pub fn new(dtype: DType, reducer: Reducer) -> Self
    where
        u64: AsPrimitive<T>,
    {
        let all = if reducer == Reducer::Minimum { !T::zero() } else { T::zero() };
        let [least, greatest] = Number::extremes(dtype).map(|value| value.bits(dtype).as_());
        let keys = match dtype.is_float() {
            true => Self { magnitude: T::max_value(), infinity: greatest, flipped: all, least },
            false => {
                let sign = if dtype.is_int() { T::zero() } else { T::min_value() };
                Self { magnitude: T::zero(), infinity: T::zero(), flipped: all ^ sign, least }
            }
        };
        Self { least: keys.key(least).min(keys.key(greatest)), ..keys }
    }

    #[inline(always)]
    fn key(&self, bits: T) -> T {
        if bits & self.magnitude > self.infinity {
            T::max_value()
        } else {
            self.invert_negative(bits) ^ self.flipped
        }
    }

    /// The element that has this key.
    #[inline(always)]
    pub fn bits(&self, key: T) -> T {
        self.invert_negative(key ^ self.flipped)
    }

    /// Whether two floats are equal, as the two zeros are, or both NaN.
    #[inline(always)]
    pub fn tie(&self, a: T, b: T) -> bool {
        (self.key(a) == self.key(b)) | ((a | b) & self.magnitude == T::zero())
    }

    #[inline(always)]
    fn invert_negative(&self, bits: T) -> T {
        bits ^ (bits >> (8 * size_of::<T>() - 1)) & self.magnitude
    }
}

impl<T: ElementBits> Accumulate for Keys<T> {
    type Term = T;
    type Total = T;

    #[inline(always)]
    fn empty(self) -> T {
        self.least
    }

    #[inline(always)]
    fn widen<S: Simd, const N: usize>(self, _: S, mut terms: [T; N]) -> [T; N] {
        for term in &mut terms {
            *term = self.key(*term);
        }
        terms
    }

    #[inline(always)]
    fn add(self, a: T, b: T) -> T {
        a.max(b)
    }
}

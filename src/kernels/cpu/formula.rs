//! The arithmetic of the image ops, on slices.
//!
//! It subtracts the mean before it scales, since `x * a + b` loses digits at a small std.

use std::mem::MaybeUninit;

use burn::tensor::DType;
use fearless_simd::{Level, dispatch};

use super::numbers::{Real, map_into};
use crate::kernels::{Affine, Direction};

#[derive(Clone, Copy)]
pub(super) enum Statistics<'a, A> {
    /// One mean and one std.
    Same(A, A),
    /// A mean and a std for each element.
    Each(&'a [A], &'a [A]),
}

pub(super) struct Formula<A> {
    direction: Direction,
    scale: A,
    has_statistics: bool,
    /// Whether [`write_bytes`](Self::write_bytes) applies.
    pub takes_bytes: bool,
}

/// Evaluates `$body` with `$f` as the formula, less the divisions that change nothing.
macro_rules! with_formula {
    (@as $closure:expr, $f:ident => $body:expr) => {{
        let $f = $closure;
        dispatch!(Level::new(), _ => $body)
    }};
    ($formula:expr, $f:ident => $body:expr) => {{
        let scale = $formula.scale;
        match $formula.direction {
            Direction::Restore => {
                with_formula!(@as move |x: A, mean: A, std: A| (x * std + mean) * scale, $f => $body)
            }
            Direction::Normalize if scale == A::one() => {
                with_formula!(@as |x: A, mean: A, std: A| (x - mean) / std, $f => $body)
            }
            Direction::Normalize if !$formula.has_statistics => {
                with_formula!(@as move |x: A, _: A, _: A| x / scale, $f => $body)
            }
            Direction::Normalize => {
                with_formula!(@as move |x: A, mean: A, std: A| (x / scale - mean) / std, $f => $body)
            }
        }
    }};
}

impl<A: Real> Formula<A> {
    pub fn new(affine: &Affine) -> Self {
        Self {
            direction: affine.direction,
            scale: A::of(affine.scale),
            has_statistics: affine.has_statistics(),
            takes_bytes: A::is(DType::F32)
                && (affine.direction, affine.scale) == (Direction::Normalize, 255.0)
                && affine.std.iter().all(|&std| A::of(std).recip().is_normal()),
        }
    }

    pub fn write<'o>(
        &self,
        values: &[A],
        statistics: Statistics<A>,
        out: &'o mut [MaybeUninit<A>],
    ) -> &'o mut [A] {
        with_formula!(self, f => match statistics {
            Statistics::Same(mean, std) => map_into(values.iter(), out, |&x| f(x, mean, std)),
            Statistics::Each(means, stds) => {
                map_into(values.iter().zip(means).zip(stds), out, |((&x, &mean), &std)| f(x, mean, std))
            }
        })
    }

    /// [`write`](Self::write) for bytes, in one pass. Dividing would take longer than the rest.
    pub fn write_bytes<'o>(
        &self,
        bytes: &[u8],
        [mean, std]: [A; 2],
        out: &'o mut [MaybeUninit<A>],
    ) -> &'o mut [A] {
        // 1 / 255 in two parts. The first product is exact, and the second so small that the sum
        // rounds as the quotient does, for every byte.
        let (high, low) = (A::of(257.0 / 65536.0), A::of(1.0 / (255.0 * 65536.0)));
        let scaled = move |&byte: &u8| A::of(byte) * high + A::of(byte) * low;
        let reciprocal = std.recip();
        dispatch!(Level::new(), _ => match self.has_statistics {
            true => map_into(bytes.iter(), out, move |byte| (scaled(byte) - mean) * reciprocal),
            false => map_into(bytes.iter(), out, scaled),
        })
    }

    pub fn update(&self, values: &mut [A], statistics: Statistics<A>) {
        with_formula!(self, f => match statistics {
            Statistics::Same(mean, std) => {
                for x in values {
                    *x = f(*x, mean, std);
                }
            }
            Statistics::Each(means, stds) => {
                for ((x, &mean), &std) in values.iter_mut().zip(means).zip(stds) {
                    *x = f(*x, mean, std);
                }
            }
        })
    }
}

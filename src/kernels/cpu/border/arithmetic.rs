//! The arithmetic of the computed pad modes, in types wide enough for every dtype.

use std::cmp::Ordering;

use burn::tensor::{bf16, f16};

use crate::task::{Number, OddTerm};

/// A tensor's element. Floats work in `f64`, integers in `i128`.
pub(super) trait Element: bytemuck::Pod + Send + Sync {
    type Exact: Exact;

    fn exact(self) -> Self::Exact;
    fn rounded(value: Self::Exact) -> Self;
}

macro_rules! elements {
    ($exact:ty: $($ty:ty),* => |$value:ident| $rounded:expr) => {$(
        impl Element for $ty {
            type Exact = $exact;

            #[inline]
            fn exact(self) -> $exact {
                self.into()
            }

            #[inline]
            fn rounded($value: $exact) -> Self {
                $rounded
            }
        }
    )*};
}
elements!(i128: i8, i16, i32, i64, u8, u16, u32, u64 => |value| value as Self);
elements!(f64: f32, f64 => |value| value as Self);
elements!(f64: f16, bf16 => |value| Self::from_f64(value));

/// The result of a formula that is linear in its inputs, given it with those times a scale. Should
/// a step overflow, it is taken again at a scale where none can.
pub(super) fn without_overflow(scaled: impl Fn(f64) -> f64) -> f64 {
    const ROOM: f64 = (1u128 << 100) as f64;
    let value = scaled(1.0);
    if value.is_finite() { value } else { scaled(ROOM.recip()) * ROOM }
}

/// The formulas of the borders, in the type that an [`Element`] is widened to.
pub(super) trait Exact: Copy + Sync {
    fn from_number(number: Number) -> Self;
    fn is_nan(self) -> bool;
    /// A total order in which the zeros are equal, and NaN comes last.
    fn order(self, other: Self) -> Ordering;
    fn mean(values: impl Iterator<Item = Self> + Clone) -> Self;
    /// The value `step` of `steps` of the way from `end` to `edge`.
    fn ramp(end: Self, edge: Self, step: usize, steps: usize) -> Self;
    fn odd(term: OddTerm, image: Self, near: Self, far: Self) -> Self;
}

impl Exact for f64 {
    fn from_number(number: Number) -> Self {
        number.to_f64()
    }

    fn is_nan(self) -> bool {
        self.is_nan()
    }

    fn order(self, other: Self) -> Ordering {
        self.partial_cmp(&other).unwrap_or_else(|| self.is_nan().cmp(&other.is_nan()))
    }

    fn mean(values: impl Iterator<Item = Self> + Clone) -> Self {
        let count = values.clone().count() as f64;
        without_overflow(|scale| values.clone().map(|value| value * scale).sum::<f64>() / count)
    }

    fn ramp(end: Self, edge: Self, step: usize, steps: usize) -> Self {
        without_overflow(|scale| {
            end * scale + step as f64 * ((edge * scale - end * scale) / steps as f64)
        })
    }

    fn odd(term: OddTerm, image: Self, near: Self, far: Self) -> Self {
        without_overflow(|scale| {
            let [image, near, far] = [image, near, far].map(|value| value * scale);
            let value = if term.mirrored { 2.0 * near - image } else { image };
            if term.drift == 0 { value } else { value + term.drift as f64 * (near - far) }
        })
    }
}

// Values have 64 bits and lengths fewer than 62, since the tensor is in memory, so nothing overflows.
impl Exact for i128 {
    fn from_number(number: Number) -> Self {
        match number {
            Number::Int(value) => value,
            Number::Float(_) => unreachable!("the plan has converted it"),
        }
    }

    fn is_nan(self) -> bool {
        false
    }

    fn order(self, other: Self) -> Ordering {
        self.cmp(&other)
    }

    fn mean(values: impl Iterator<Item = Self> + Clone) -> Self {
        let (sum, count) = values.fold((0, 0), |(sum, count), value| (sum + value, count + 1));
        let floor = sum.div_euclid(count);
        floor + i128::from(2 * sum.rem_euclid(count) + (floor & 1) > count)
    }

    fn ramp(end: Self, edge: Self, step: usize, steps: usize) -> Self {
        end + ((edge - end) * step as i128).div_euclid(steps as i128)
    }

    fn odd(term: OddTerm, image: Self, near: Self, far: Self) -> Self {
        (if term.mirrored { 2 * near - image } else { image }) + term.drift as i128 * (near - far)
    }
}

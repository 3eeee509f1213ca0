//! The arithmetic of the computed pad modes, in types wide enough for every dtype.

use std::cmp::Ordering;

use crate::kernels::{Number, border::OddTerm};

pub(super) trait Exact: Copy + Sync {
    fn from_number(number: Number) -> Self;
    fn is_nan(self) -> bool;
    /// A total order in which the zeros are equal, and NaN comes last.
    fn order(self, other: Self) -> Ordering;
    fn mean(values: impl Iterator<Item = Self>) -> Self;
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

    fn mean(values: impl Iterator<Item = Self>) -> Self {
        let (sum, count) =
            values.fold((-0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
        sum / count
    }

    fn ramp(end: Self, edge: Self, step: usize, steps: usize) -> Self {
        end + step as f64 * ((edge - end) / steps as f64)
    }

    fn odd(term: OddTerm, image: Self, near: Self, far: Self) -> Self {
        let value = if term.mirrored { 2.0 * near - image } else { image };
        if term.drift == 0 { value } else { value + term.drift as f64 * (near - far) }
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

    fn mean(values: impl Iterator<Item = Self>) -> Self {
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

//! A fill value, kept exactly until the dtype is known.

use std::{cmp::Ordering, fmt, ops::RangeInclusive};

use burn::tensor::{DType, bf16, f16};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{error::AsWritten, ops::stored, task::Number};

/// A constant or a ramp's end: any integer, float or bool, kept exactly as given.
///
/// It is an error if the tensor's dtype cannot hold it. A float rounds to a float dtype, and must
/// be whole for an integer one. In JSON the floats that it lacks are `"nan"`, `"inf"` and `"-inf"`.
///
/// ```
/// use burn::prelude::*;
/// use burn::tensor::DType;
/// use burn_shapeops::prelude::*;
///
/// let x = Tensor::<1, Int>::from_data([0i64], (&Device::default(), DType::I64));
/// let odd = (1i64 << 53) + 1;
/// assert_eq!(x.pad_dim(0, (0, 1), Border::constant(odd)).into_data(), TensorData::from([0, odd]));
/// ```
#[derive(Clone, Copy, PartialEq)]
pub struct Fill(Number);

macro_rules! fills {
    ($variant:ident as $wide:ty: $($ty:ty)*) => {$(
        impl From<$ty> for Fill {
            fn from(value: $ty) -> Self {
                Self(Number::$variant(value as $wide))
            }
        }
    )*};
}
fills!(Int as i128: bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize);
fills!(Float as f64: f32 f64);

impl From<f16> for Fill {
    fn from(value: f16) -> Self {
        value.to_f64().into()
    }
}

impl From<bf16> for Fill {
    fn from(value: bf16) -> Self {
        value.to_f64().into()
    }
}

impl Fill {
    /// The value as `dtype` holds it, if it can.
    pub(crate) fn to_dtype(self, dtype: DType) -> Option<Number> {
        if dtype.is_float() {
            // A shortcut for small integers, such as 0: converting an `i128` to a float is slow.
            if let Number::Int(value) = self.0
                && let Ok(small) = i32::try_from(value)
            {
                return Self(Number::Float(small.into())).to_dtype(dtype);
            }
            let exact = match self.0 {
                Number::Int(value) => value as f64,
                Number::Float(value) => value,
            };
            let rounded = match dtype {
                DType::F64 => exact,
                DType::F16 => f16::from_f32(self.to_odd_f32()).to_f64(),
                DType::BF16 => bf16::from_f32(self.to_odd_f32()).to_f64(),
                _ => f64::from(self.to_f32().0),
            };
            return (rounded.is_finite() == exact.is_finite()).then_some(Number::Float(rounded));
        }
        let value = match self.0 {
            Number::Int(value) => value,
            Number::Float(value) if value.fract() == 0.0 => value as i128,
            Number::Float(_) => return None,
        };
        let bits = 8 * dtype.size();
        let range = match dtype {
            DType::Bool(_) => 0..2,
            _ if dtype.is_uint() => 0..1 << bits,
            _ => -1 << (bits - 1)..1 << (bits - 1),
        };
        range.contains(&value).then_some(Number::Int(value))
    }

    /// The nearest f32, and how its magnitude compares with the value's.
    fn to_f32(self) -> (f32, Option<Ordering>) {
        match self.0 {
            Number::Int(value) => {
                let nearest = value as f32;
                (nearest, (nearest.abs() as u128).partial_cmp(&value.unsigned_abs()))
            }
            Number::Float(value) => {
                let nearest = value as f32;
                (nearest, f64::from(nearest).abs().partial_cmp(&value.abs()))
            }
        }
    }

    /// The value if it is an f32, and otherwise its neighbour whose last bit is set.
    ///
    /// This is the first step to an f16 or a bf16. The nearest f32 will not do: it may lie exactly
    /// between two half floats although the value does not, and then round to the wrong one. An f32
    /// whose last bit is set never lies there. `half`'s own `from_f64` has that fault.
    fn to_odd_f32(self) -> f32 {
        match self.to_f32() {
            (nearest, Some(Ordering::Less)) => f32::from_bits(nearest.to_bits() | 1),
            (nearest, Some(Ordering::Greater)) => f32::from_bits((nearest.to_bits() - 1) | 1),
            (nearest, _) => nearest,
        }
    }
}

impl fmt::Debug for Fill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Number::Int(value) => value.fmt(f),
            Number::Float(value) => AsWritten(value).fmt(f),
        }
    }
}

impl Serialize for Fill {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        stored::write_fill(self.0, serializer)
    }
}

impl<'de> Deserialize<'de> for Fill {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const INTEGERS: RangeInclusive<i128> = i64::MIN as i128..=u64::MAX as i128;
        Ok(Self(match stored::read_fill(deserializer)? {
            Number::Int(value) if !INTEGERS.contains(&value) => Number::Float(value as f64),
            number => number,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rounded(fill: impl Into<Fill>, dtype: DType) -> Option<f64> {
        fill.into().to_dtype(dtype).map(|number| match number {
            Number::Float(value) => value,
            Number::Int(_) => panic!("{dtype:?} is a float"),
        })
    }

    #[test]
    fn a_float_beside_a_tie_rounds_to_the_nearer_half() {
        let f16s: fn(u16) -> f64 = |bits| f16::from_bits(bits).to_f64();
        let bf16s: fn(u16) -> f64 = |bits| bf16::from_bits(bits).to_f64();
        for (dtype, value, largest) in
            [(DType::F16, f16s, f16::MAX.to_bits()), (DType::BF16, bf16s, bf16::MAX.to_bits())]
        {
            for bits in 0..largest {
                let (below, above) = (value(bits), value(bits + 1));
                let (tie, even) = (below.midpoint(above), value(bits.next_multiple_of(2)));
                for (fill, want) in [(tie.next_down(), below), (tie, even), (tie.next_up(), above)]
                {
                    assert_eq!(rounded(fill, dtype), Some(want), "{fill:e}");
                    assert_eq!(rounded(-fill, dtype), Some(-want), "{fill:e}");
                }
            }
        }
    }

    #[test]
    fn an_integer_beside_a_tie_rounds_to_the_nearer_float() {
        for (dtype, digits) in [(DType::F32, 24), (DType::Flex32, 24), (DType::BF16, 8)] {
            let (even, step) = (1i64 << 62, 1 << (63 - digits));
            for fill in [even + step / 2 + 1, even + 3 * (step / 2) - 1] {
                assert_eq!(rounded(fill, dtype), Some((even + step) as f64));
                assert_eq!(rounded(-fill, dtype), Some(-(even + step) as f64));
            }
        }
    }

    #[test]
    fn only_what_rounds_to_infinity_is_refused() {
        assert_eq!(rounded(65520f64.next_down(), DType::F16), Some(65504.0));
        assert_eq!(rounded(65520, DType::F16), None);
        assert_eq!(rounded(f64::MAX, DType::BF16), None);
        assert_eq!(rounded(f64::NEG_INFINITY, DType::BF16), Some(f64::NEG_INFINITY));
        assert_eq!(rounded(-1e-300, DType::F16).map(f64::to_bits), Some((-0f64).to_bits()));
        assert!(rounded(f64::NAN, DType::F16).is_some_and(f64::is_nan));
    }
}

//! Constants that a task carries.

use burn::tensor::{DType, bf16, f16};

/// A value of any dtype, held exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    /// The least and the greatest value of a dtype.
    pub fn extremes(dtype: DType) -> [Self; 2] {
        let values = 1i128 << (8 * dtype.size());
        match dtype {
            _ if dtype.is_float() => [f64::NEG_INFINITY, f64::INFINITY].map(Self::Float),
            _ if dtype.is_int() => [-values / 2, values / 2 - 1].map(Self::Int),
            DType::Bool(_) => [0, 1].map(Self::Int),
            _ => [0, values - 1].map(Self::Int),
        }
    }

    /// The value's bits in `dtype`, which must be able to hold it.
    pub fn bits(self, dtype: DType) -> u64 {
        match (self, dtype) {
            (Self::Int(value), _) => value as u64 & (u64::MAX >> (64 - 8 * dtype.size())),
            (Self::Float(value), DType::F64) => value.to_bits(),
            (Self::Float(value), DType::F16) => f16::from_f64(value).to_bits().into(),
            (Self::Float(value), DType::BF16) => bf16::from_f64(value).to_bits().into(),
            (Self::Float(value), _) => (value as f32).to_bits().into(),
        }
    }

    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

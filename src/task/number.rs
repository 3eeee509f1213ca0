//! Constants that a task carries.

use burn::tensor::{DType, bf16, f16};

/// A value of any dtype, held exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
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

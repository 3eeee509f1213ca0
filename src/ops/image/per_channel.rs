//! A mean or a standard deviation.

use std::fmt;

use burn::tensor::DType;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{
    error::{AsWritten, Call, Error, ensure},
    ops::{args::from_lists, stored},
    task::Coefficients,
};

/// A mean, a std or a fill: one number for all channels, or a list with one for each.
///
/// ```
/// use burn_shapeops::PerChannel;
///
/// assert_eq!(PerChannel::from(0.5f32), PerChannel::from([0.5f64]));
/// ```
#[derive(Clone, PartialEq)]
pub struct PerChannel(pub(crate) Coefficients);

impl PerChannel {
    fn from_list<F: Copy + Into<f64>>(values: &[F]) -> Self {
        Self(values.iter().map(|&value| value.into()).collect())
    }
}

from_lists!(PerChannel, F, [F: Copy + Into<f64>]);

macro_rules! from_number {
    ($($ty:ty)*) => {$(
        impl From<$ty> for PerChannel {
            fn from(value: $ty) -> Self {
                Self::from_list(&[value])
            }
        }
        impl From<&$ty> for PerChannel {
            fn from(value: &$ty) -> Self {
                Self::from_list(&[*value])
            }
        }
    )*};
}
from_number!(f32 f64 i32 u8 u16);

impl fmt::Debug for PerChannel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().copied().map(AsWritten)).finish()
    }
}

impl Serialize for PerChannel {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0[..].serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for PerChannel {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        stored::floats(deserializer).map(Self::from)
    }
}

/// `value` as a kernel sees it: they compute in f32, unless the tensor is f64.
pub(super) fn as_computed(value: f64, dtype: DType) -> f64 {
    match dtype {
        DType::F64 => value,
        _ => f64::from(value as f32),
    }
}

/// Checks `mean` and `std`, and gives them one length: 1, or the number of channels.
pub(super) fn checked(
    call: Call,
    channels: usize,
    dtype: DType,
    mean: PerChannel,
    std: PerChannel,
) -> Result<[Coefficients; 2], Error> {
    for (name, values) in [("mean", &mean), ("std", &std)] {
        let len = values.0.len();
        ensure!(
            call,
            len == 1 || len == channels,
            "{name} {values:?} has {len} values for {channels} channels"
        );
        let finite = values.0.iter().all(|&value| as_computed(value, dtype).is_finite());
        ensure!(call, finite, "{name} {values:?} must be finite");
    }
    let nonzero = std.0.iter().all(|&value| as_computed(value, dtype) != 0.0);
    ensure!(call, nonzero, "std {std:?} must not be zero");
    let (PerChannel(mut mean), PerChannel(mut std)) = (mean, std);
    match (&mean[..], &std[..]) {
        (&[one], each) => mean = Coefficients::from_elem(one, each.len()),
        (each, &[one]) => std = Coefficients::from_elem(one, each.len()),
        _ => {}
    }
    Ok([mean, std])
}

/// Checks `mean` and `std` as far as that is possible without a tensor.
pub(crate) fn check_statistics(op: &'static str, mean: &[f64], std: &[f64]) -> Result<(), Error> {
    let channels = mean.len().max(std.len()).max(1);
    checked(Call::new(op, &[]), channels, DType::F64, mean.into(), std.into()).map(drop)
}

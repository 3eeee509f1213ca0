//! The slices that a sum takes.

use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use burn::tensor::{AsIndex, Slice};
use smallvec::{SmallVec, smallvec};

use crate::ops::args::from_lists;

/// Slices of the leading axes: Burn's `s![..]`, one range, or a list of ranges.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::Slices;
///
/// assert_eq!(Slices::from(s![0..1, 2..4]), Slices::from([0..1, 2..4]));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slices(pub(super) SmallVec<[Slice; 6]>);

impl Slices {
    fn from_list<S: Into<Slice> + Clone>(slices: &[S]) -> Self {
        Self(slices.iter().cloned().map(Into::into).collect())
    }
}

from_lists!(Slices, S, [S: Into<Slice> + Clone]);

macro_rules! from_one_slice {
    ($($ty:ty $(where $index:ident)?),*) => {$(
        impl$(<$index: AsIndex + Copy>)? From<$ty> for Slices {
            fn from(slice: $ty) -> Self {
                Self(smallvec![slice.into()])
            }
        }
    )*};
}
from_one_slice!(
    Slice, RangeFull, Range<I> where I, RangeInclusive<I> where I, RangeFrom<I> where I,
    RangeTo<I> where I, RangeToInclusive<I> where I
);

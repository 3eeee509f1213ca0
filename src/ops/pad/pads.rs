//! How much to pad, in each framework's notation.

use std::fmt;

use burn::tensor::AsIndex;
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use crate::{
    error::{Call, Error, ensure},
    ops::args::{Integer, from_lists},
};

/// The widths of one axis: a pair `(before, after)`, or one integer for both. Negative crops.
///
/// ```
/// use burn_shapeops::Widths;
///
/// assert_eq!(Widths::from(2usize), Widths::from((2, 2)));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Widths(pub(super) i128, pub(super) i128);

impl<I: Integer> From<I> for Widths {
    fn from(width: I) -> Self {
        (width, width).into()
    }
}

impl<A: Integer, B: Integer> From<(A, B)> for Widths {
    fn from((before, after): (A, B)) -> Self {
        Self(before.widen(), after.widen())
    }
}

impl fmt::Debug for Widths {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}, {})", self.0, self.1)
    }
}

/// The widths of a pad.
///
/// It converts from whatever `Tensor::pad` takes: a list of `(before, after)` pairs for the
/// trailing axes, or `(left, right, top, bottom)`.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::prelude::*;
///
/// let x = Tensor::<2>::zeros([1, 1], &Device::default());
/// let dims = |pads: Pads| x.clone().pad_with(pads, Border::Edge).dims();
/// assert_eq!(dims([(0, 1), (2, 3)].into()), [2, 6]);
/// assert_eq!(dims(Pads::torch(&[2, 3, 0, 1])), [2, 6]);
/// assert_eq!(dims(Pads::onnx(&[0, 2, 1, 3], None)), [2, 6]);
/// assert_eq!(dims(Pads::onnx(&[2, 3], Some(&[-1]))), [1, 6]);
/// assert_eq!(dims(Pads::dim(0, (2, 3))), [6, 1]);
/// assert_eq!(dims(Pads::all(1)), [3, 3]);
/// ```
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pads(Notation);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Notation {
    Trailing(Vec<Widths>),
    All(Widths),
    Dim(isize, Widths),
    Torch(Vec<i128>),
    Onnx { pads: Vec<i128>, axes: Option<Vec<i64>> },
}

/// Each axis's widths, or `None` for an axis that the pad does not name.
pub(super) type PerAxis = SmallVec<[Option<Widths>; 6]>;

impl Pads {
    /// The same widths on every axis, as one number or one pair means in NumPy.
    pub fn all(widths: impl Into<Widths>) -> Self {
        Self(Notation::All(widths.into()))
    }

    /// Widths on one axis.
    pub fn dim(dim: impl AsIndex, widths: impl Into<Widths>) -> Self {
        Self(Notation::Dim(dim.as_index(), widths.into()))
    }

    /// PyTorch's flat list: before and after for the last axis, then for the one before it.
    pub fn torch<I: Integer>(pads: &[I]) -> Self {
        Self(Notation::Torch(pads.iter().map(|width| width.widen()).collect()))
    }

    /// ONNX's flat list: all the befores, then all the afters, for `axes` or for every axis.
    pub fn onnx<I: Integer>(pads: &[I], axes: Option<&[i64]>) -> Self {
        Self(Notation::Onnx {
            pads: pads.iter().map(|width| width.widen()).collect(),
            axes: axes.map(<[i64]>::to_vec),
        })
    }

    fn from_list<A: Integer, B: Integer>(pairs: &[(A, B)]) -> Self {
        Self(Notation::Trailing(pairs.iter().map(|&pair| pair.into()).collect()))
    }

    pub(super) fn to_len(call: Call, dim: isize, len: i128) -> Result<Self, Error> {
        ensure!(call, len >= 0, "len {len} is negative");
        let now = call.shape[call.axis(dim)?] as i128;
        Ok(Self::dim(dim, (0, len - now)))
    }

    pub(super) fn to_multiples(call: Call, multiples: &[i128]) -> Result<Self, Error> {
        let rank = call.shape.len();
        ensure!(
            call,
            multiples.len() <= rank,
            "multiples {multiples:?} are too many for rank {rank}"
        );
        ensure!(call, multiples.iter().all(|&m| m > 0), "multiples {multiples:?} must be positive");
        let lens = call.lens().skip(rank - multiples.len());
        let widths = lens.zip(multiples).map(|(len, &m)| Widths(0, (-len).rem_euclid(m)));
        Ok(Self(Notation::Trailing(widths.collect())))
    }

    pub(super) fn per_axis(&self, call: Call) -> Result<PerAxis, Error> {
        let rank = call.shape.len();
        let mut widths: PerAxis = smallvec![None; rank];
        match &self.0 {
            Notation::All(pair) => widths.fill(Some(*pair)),
            Notation::Dim(dim, pair) => widths[call.axis(*dim)?] = Some(*pair),
            Notation::Trailing(pairs) => {
                ensure!(call, pairs.len() <= rank, "pads {pairs:?} are too many for rank {rank}");
                for (slot, pair) in widths.iter_mut().rev().zip(pairs.iter().rev()) {
                    *slot = Some(*pair);
                }
            }
            Notation::Torch(pads) => {
                ensure!(call, pads.len().is_multiple_of(2), "pads {pads:?} must come in pairs");
                ensure!(call, pads.len() <= 2 * rank, "pads {pads:?} are too many for rank {rank}");
                for (slot, pair) in widths.iter_mut().rev().zip(pads.chunks(2)) {
                    *slot = Some(Widths(pair[0], pair[1]));
                }
            }
            Notation::Onnx { pads, axes } => {
                let axes = axes.clone().unwrap_or_else(|| (0..rank as i64).collect());
                let count = axes.len();
                ensure!(
                    call,
                    pads.len() == 2 * count,
                    "pads {pads:?} must have two widths for each of axes {axes:?}"
                );
                for (i, &dim) in axes.iter().enumerate() {
                    let axis = call.axis(dim.try_into().unwrap_or(isize::MAX))?;
                    let earlier = widths[axis].replace(Widths(pads[i], pads[count + i]));
                    ensure!(call, earlier.is_none(), "axes {axes:?} name axis {axis} twice");
                }
            }
        }
        Ok(widths)
    }
}

from_lists!(Pads, (A, B), [A: Integer, B: Integer]);

impl<L: Integer, R: Integer, T: Integer, B: Integer> From<(L, R, T, B)> for Pads {
    fn from((left, right, top, bottom): (L, R, T, B)) -> Self {
        Self(Notation::Trailing(vec![(top, bottom).into(), (left, right).into()]))
    }
}

impl fmt::Debug for Pads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Notation::Trailing(pairs) => pairs.fmt(f),
            notation => notation.fmt(f),
        }
    }
}

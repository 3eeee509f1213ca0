//! How much to pad, in each framework's notation.

use std::fmt;

use burn::tensor::AsIndex;
use serde::{Deserialize, Deserializer, Serialize, de};
use smallvec::{SmallVec, smallvec};

use crate::{
    error::{Call, Error, ensure},
    ops::{
        args::{Integer, from_lists},
        stored::{self, OneOrList, Stored},
    },
};

/// The widths of one axis: a pair `(before, after)`, or one integer for both. Negative crops.
///
/// ```
/// use burn_shapeops::Widths;
///
/// assert_eq!(Widths::from(2usize), Widths::from((2, 2)));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Widths(pub(crate) i128, pub(crate) i128);

impl<'de> Deserialize<'de> for Widths {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return <(i128, i128)>::deserialize(deserializer).map(Self::from);
        }
        match OneOrList::<Stored<i128>>::deserialize(deserializer)? {
            OneOrList::One(Stored(both)) => Ok(both.into()),
            OneOrList::List(widths) => match widths[..] {
                [Stored(before), Stored(after)] => Ok(Self(before, after)),
                _ => Err(de::Error::invalid_length(widths.len(), &"a width before and one after")),
            },
        }
    }
}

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
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Notation {
    Trailing(#[serde(deserialize_with = "pairs")] Vec<Widths>),
    All(Widths),
    Dim(isize, Widths),
    Torch(#[serde(deserialize_with = "stored::list")] Vec<i128>),
    Onnx {
        #[serde(deserialize_with = "stored::list")]
        pads: Vec<i128>,
        axes: Option<Vec<i64>>,
    },
}

/// Each entry must be a pair. Otherwise `[1, 2]`, meant for one axis, would pad two.
fn pairs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Widths>, D::Error> {
    let pairs = Vec::<(Stored<i128>, Stored<i128>)>::deserialize(deserializer)?;
    Ok(pairs.into_iter().map(|(Stored(before), Stored(after))| Widths(before, after)).collect())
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

    /// Refuses widths that fit no tensor. Returns the number of axes that they name, or `None` if
    /// they are for every axis, however many there are.
    pub(super) fn check(&self, call: Call) -> Result<Option<usize>, Error> {
        let pairs: Vec<_> = match &self.0 {
            Notation::All(pair) | Notation::Dim(_, pair) => vec![*pair],
            Notation::Trailing(pairs) => pairs.clone(),
            Notation::Torch(pads) => torch_pairs(call, pads)?.collect(),
            Notation::Onnx { pads, axes: None } => {
                ensure!(call, pads.len().is_multiple_of(2), "pads {pads:?} must come in pairs");
                onnx_pairs(pads).collect()
            }
            Notation::Onnx { pads, axes: Some(axes) } => {
                check_onnx_len(call, pads, axes)?;
                for (i, axis) in axes.iter().enumerate() {
                    ensure!(
                        call,
                        !axes[..i].contains(axis),
                        "axes {axes:?} name axis {axis} twice"
                    );
                }
                onnx_pairs(pads).collect()
            }
        };
        // An input is at least as large as what is cropped (sign -1), and a result as what is added
        // (sign 1). So neither may overflow.
        for sign in [-1, 1] {
            let part = |width: i128| width.saturating_mul(sign).max(0);
            let lens = pairs.iter().map(|pair| part(pair.0).saturating_add(part(pair.1)).max(1));
            if lens.fold(1, i128::saturating_mul) > isize::MAX as i128 {
                return Err(
                    call.too_large(format_args!("pads {self:?} are too wide for any tensor"))
                );
            }
        }
        Ok((!matches!(self.0, Notation::All(_))).then_some(pairs.len()))
    }

    /// The widths of each axis of the input.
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
                let pairs = torch_pairs(call, pads)?;
                ensure!(call, pads.len() <= 2 * rank, "pads {pads:?} are too many for rank {rank}");
                for (slot, pair) in widths.iter_mut().rev().zip(pairs) {
                    *slot = Some(pair);
                }
            }
            Notation::Onnx { pads, axes } => {
                let axes = axes.clone().unwrap_or_else(|| (0..rank as i64).collect());
                check_onnx_len(call, pads, &axes)?;
                for (&dim, pair) in axes.iter().zip(onnx_pairs(pads)) {
                    let axis = call.axis(dim.try_into().unwrap_or(isize::MAX))?;
                    let earlier = widths[axis].replace(pair);
                    ensure!(call, earlier.is_none(), "axes {axes:?} name axis {axis} twice");
                }
            }
        }
        Ok(widths)
    }
}

/// The pairs in PyTorch's flat list, which begins with the last axis.
fn torch_pairs<'a>(
    call: Call,
    pads: &'a [i128],
) -> Result<impl Iterator<Item = Widths> + use<'a>, Error> {
    ensure!(call, pads.len().is_multiple_of(2), "pads {pads:?} must come in pairs");
    Ok(pads.chunks(2).map(|pair| Widths(pair[0], pair[1])))
}

fn onnx_pairs(pads: &[i128]) -> impl Iterator<Item = Widths> {
    let (befores, afters) = pads.split_at(pads.len() / 2);
    befores.iter().zip(afters).map(|(&before, &after)| Widths(before, after))
}

fn check_onnx_len(call: Call, pads: &[i128], axes: &[i64]) -> Result<(), Error> {
    ensure!(
        call,
        pads.len() == 2 * axes.len(),
        "pads {pads:?} must have two widths for each of axes {axes:?}"
    );
    Ok(())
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

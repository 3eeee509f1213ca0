//! The three things that a pattern can be used for.

use burn::tensor::DType;
use serde::{Deserialize, Serialize};

use crate::task::Reducer;

/// How `reduce_pattern` combines the elements along the axes that its pattern drops, and
/// `segment_reduce` the rows of a sequence.
///
/// It is not in the prelude, where its name could clash with another glob import.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::{Reduce, prelude::*};
///
/// let x = Tensor::<2, Int>::from_ints([[1, 5], [3, 2]], &Device::default());
/// let largest: Tensor<1, Int> = x.reduce_pattern("row column -> row", Reduce::Max, &[]);
/// assert_eq!(largest.into_data().iter::<i32>().collect::<Vec<_>>(), [5, 3]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Reduce {
    /// The sum of floats, or of integers, which wraps.
    Sum,
    /// The mean of floats.
    Mean,
    /// The largest element, or whether any bool is true. NaN wins, and ties share the gradient.
    Max,
    /// The smallest element, or whether all bools are true. NaN wins, and ties share the gradient.
    Min,
}

/// Which op a pattern is for, where no method's name says so.
///
/// ```
/// use burn_shapeops::{PatternOp, Reduce, pattern_output_shape};
///
/// let shape = |op| pattern_output_shape([2, 3], op, "a b -> a", &[]);
/// assert_eq!(shape(PatternOp::Reduce(Reduce::Sum)).unwrap().dims(), [2]);
/// assert!(shape(PatternOp::Rearrange).is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PatternOp {
    /// `rearrange`: both sides have the same axes.
    Rearrange,
    /// `repeat_pattern`: the right side may add axes.
    Repeat,
    /// `reduce_pattern`: the right side may drop axes.
    Reduce(Reduce),
}

impl PatternOp {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Rearrange => "rearrange",
            Self::Repeat => "repeat_pattern",
            Self::Reduce(_) => "reduce_pattern",
        }
    }

    /// What runs along the sub-axes that the output lacks. Only a reduction has any.
    pub(super) fn reducer(self) -> Option<Reducer> {
        match self {
            Self::Rearrange | Self::Repeat => None,
            Self::Reduce(reduce) => Some(reduce.reducer()),
        }
    }
}

impl Reduce {
    pub(crate) fn reducer(self) -> Reducer {
        match self {
            Self::Sum => Reducer::Sum,
            Self::Mean => Reducer::Mean,
            Self::Max => Reducer::Maximum,
            Self::Min => Reducer::Minimum,
        }
    }

    /// What it needs instead, unless it can reduce this dtype.
    pub(crate) fn needs(self, dtype: DType) -> Option<&'static str> {
        match self {
            Self::Mean if !dtype.is_float() => Some("floats"),
            Self::Sum if dtype.is_bool() => Some("numbers"),
            Self::Sum | Self::Mean | Self::Max | Self::Min => None,
        }
    }
}

//! The forms in which the lengths of sequences are given.

use burn::{
    backend::DispatchTensor,
    tensor::{Int, Tensor},
};

use crate::ops::{
    args::{Integer, from_lists},
    lengths::Lengths,
    side::Side,
};

/// The lengths of some sequences. It is made from a list of integers, a `Tensor<1, Int>`, or the
/// [`Lengths`] of a batch along its axis 1.
///
/// A tensor is read back from its device, and checked as a list is, only where the result's shape
/// depends on it: by `pad_packed` unless its options fix a size for axis 0, and by `pack_padded`
/// unless [`with_total`](Self::with_total) is given. `segment_reduce` never reads it.
///
/// Lengths that are not read back cannot be refused, and give this on every device:
///
/// | If | Then |
/// | --- | --- |
/// | One is negative | It counts as 0. |
/// | They sum to more than the packed rows | The sequences end where the rows do. |
/// | They sum to less | The rows that are left belong to no sequence. `pack_padded` gives zeros there. |
/// | One exceeds the batch's axis 1 | `pad_packed` keeps the sequence's first rows, or with [`Side::Before`] its last. `pack_padded` gives zeros for the rows that the batch lacks. |
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::{Sequences, Side, prelude::*};
///
/// let device = Device::default();
/// let prompts = Tensor::<2, Int>::from_ints([[0, 0, 7], [4, 5, 6]], &device);
/// let lengths = Tensor::<1, Int>::from_ints([1, 3], &device);
/// let sequences = Sequences::from(lengths).with_side(Side::Before).with_total(4);
/// let packed: Tensor<1, Int> = prompts.pack_padded(sequences);
/// assert!(packed.into_data().iter::<i64>().eq([7, 4, 5, 6]));
/// ```
#[derive(Clone, Debug)]
pub struct Sequences {
    pub(super) given: GivenLengths,
    pub(super) side: Option<Side>,
    pub(super) total: Option<i128>,
}

#[derive(Clone, Debug)]
pub(super) enum GivenLengths {
    List(Vec<i128>),
    Tensor(Box<DispatchTensor>),
    Batch(Box<Lengths>),
}

impl Sequences {
    /// Where the padding is, in the batch that `pack_padded` is given. Without this it is where a
    /// [`Lengths`] has it, or else after each sequence. `pad_packed` goes by its options instead.
    pub fn with_side(self, side: Side) -> Self {
        Self { side: Some(side), ..self }
    }

    /// The sum of the lengths, so that `pack_padded` need not read a tensor of them back.
    pub fn with_total(self, total: impl Integer) -> Self {
        Self { total: Some(total.widen()), ..self }
    }

    fn new(given: GivenLengths) -> Self {
        Self { given, side: None, total: None }
    }

    fn from_list<I: Integer>(lengths: &[I]) -> Self {
        Self::new(GivenLengths::List(lengths.iter().map(|len| len.widen()).collect()))
    }
}

from_lists!(Sequences, I, [I: Integer]);

impl From<Tensor<1, Int>> for Sequences {
    fn from(lengths: Tensor<1, Int>) -> Self {
        Self::new(GivenLengths::Tensor(Box::new(lengths.into_dispatch())))
    }
}

impl From<Lengths> for Sequences {
    fn from(lengths: Lengths) -> Self {
        Self::new(GivenLengths::Batch(Box::new(lengths)))
    }
}

/// Lets a caller keep its lengths for the next op.
macro_rules! from_references {
    ($($ty:ty),*) => {$(
        impl From<&$ty> for Sequences {
            fn from(lengths: &$ty) -> Self {
                lengths.clone().into()
            }
        }
    )*};
}
from_references!(Tensor<1, Int>, Lengths, Sequences);

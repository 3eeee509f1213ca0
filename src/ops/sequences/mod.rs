//! Sequences of different lengths, which lie end to end along axis 0 or are padded to a batch.

mod argument;
mod ends;
mod plan;

use burn::tensor::{Tensor, kind::Basic};

pub use argument::Sequences;

use super::{
    lengths::Lengths,
    pattern::Reduce,
    stack::StackOptions,
    tensor::{Sealed, operand, primitive},
};
use crate::error::{Error, OrPanic};

/// Works on *packed* sequences, which lie end to end along axis 0, as variable-length attention
/// takes its tokens and as a batch of graphs holds its nodes.
///
/// The lengths may be a list, an int tensor on the same device, or a [`Lengths`]; [`Sequences`] says
/// when a tensor is read back, and what wrong lengths give if it is not. Each method has a `try_`
/// form, which returns the error that it would panic with.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::{Reduce, prelude::*};
///
/// let packed = Tensor::<1>::from_floats([1., 2., 3.], &Device::default());
/// let (batch, lengths): (Tensor<2>, _) = packed.clone().pad_packed(&[2, 0, 1], &StackOptions::new());
/// assert_eq!(batch.to_data(), TensorData::from([[1f32, 2.], [0., 0.], [3., 0.]]));
/// assert!(lengths.offsets().into_data().iter::<i64>().eq([0, 2, 2, 3]));
///
/// let again: Tensor<1> = batch.pack_padded(&lengths);
/// assert_eq!(again.into_data(), packed.to_data());
/// let sums = packed.segment_reduce(&lengths, Reduce::Sum);
/// assert_eq!(sums.into_data(), TensorData::from([3f32, 0., 3.]));
/// ```
pub trait SequenceExt<K: Basic>: Sized + Sealed {
    /// Pads packed sequences to a batch, as [`pad_stack`](crate::pad_stack) would pad a list of them:
    /// `[total, ..]` becomes `[count, longest, ..]`. In the options, axis 0 is along a sequence.
    ///
    /// # Panics
    ///
    /// If a length is negative or exceeds a fixed size, the lengths do not sum to axis 0, the dtype
    /// cannot hold the fill, or `R` is not one more than the input's rank.
    #[track_caller]
    fn pad_packed<const R: usize>(
        self,
        lengths: impl Into<Sequences>,
        options: &StackOptions,
    ) -> (Tensor<R, K>, Lengths) {
        self.try_pad_packed(lengths, options).or_panic()
    }

    /// [`pad_packed`](Self::pad_packed), returning its error.
    fn try_pad_packed<const R: usize>(
        self,
        lengths: impl Into<Sequences>,
        options: &StackOptions,
    ) -> Result<(Tensor<R, K>, Lengths), Error>;

    /// Drops the padding along axis 1 of a batch, and lays its sequences end to end:
    /// `[count, size, ..]` becomes `[total, ..]`.
    ///
    /// # Panics
    ///
    /// If there is not one length for each item, one is negative or exceeds axis 1, or `R` is not one
    /// less than the input's rank.
    #[track_caller]
    fn pack_padded<const R: usize>(self, lengths: impl Into<Sequences>) -> Tensor<R, K> {
        self.try_pack_padded(lengths).or_panic()
    }

    /// [`pack_padded`](Self::pack_padded), returning its error.
    fn try_pack_padded<const R: usize>(
        self,
        lengths: impl Into<Sequences>,
    ) -> Result<Tensor<R, K>, Error>;

    /// Reduces each packed sequence to one row, as `torch.segment_reduce` does: `[total, ..]` becomes
    /// `[count, ..]`. An empty sequence has the sum 0 and the mean NaN. Its maximum is the dtype's
    /// least value, which for a float is -inf, and its minimum the greatest.
    ///
    /// # Panics
    ///
    /// On a mean of integers or bools, or a sum of bools. If listed lengths are negative or do not sum
    /// to axis 0. Lengths in a tensor are not checked, and [`Sequences`] says what wrong ones give.
    #[track_caller]
    fn segment_reduce(self, lengths: impl Into<Sequences>, reduce: Reduce) -> Self {
        self.try_segment_reduce(lengths, reduce).or_panic()
    }

    /// [`segment_reduce`](Self::segment_reduce), returning its error.
    fn try_segment_reduce(
        self,
        lengths: impl Into<Sequences>,
        reduce: Reduce,
    ) -> Result<Self, Error>;
}

impl<const D: usize, K: Basic> SequenceExt<K> for Tensor<D, K> {
    fn try_pad_packed<const R: usize>(
        self,
        lengths: impl Into<Sequences>,
        options: &StackOptions,
    ) -> Result<(Tensor<R, K>, Lengths), Error> {
        let (batch, lengths) =
            plan::pad(operand::<K>(primitive(self)), lengths.into(), options, R)?;
        Ok((Tensor::from_dispatch(batch), lengths))
    }

    fn try_pack_padded<const R: usize>(
        self,
        lengths: impl Into<Sequences>,
    ) -> Result<Tensor<R, K>, Error> {
        plan::pack(operand::<K>(primitive(self)), lengths.into(), R).map(Tensor::from_dispatch)
    }

    fn try_segment_reduce(
        self,
        lengths: impl Into<Sequences>,
        reduce: Reduce,
    ) -> Result<Self, Error> {
        plan::reduce(operand::<K>(primitive(self)), lengths.into(), reduce).map(Self::from_dispatch)
    }
}

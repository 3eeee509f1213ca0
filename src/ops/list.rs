//! Several tensors as one argument or one result.

use burn::{
    backend::{Dispatch, DispatchAutodiffContext, DispatchTensor, ExtensionType},
    tensor::{Shape, Tensor, kind::Basic},
};

use super::tensor::{operand, primitive};
use crate::{
    dispatch::{self, Operand},
    error::{Call, Error, ensure},
    task::Parts,
};

/// A `Vec` or an array of tensors of the kind `K`, or a tuple of up to twelve. Those in a tuple may
/// differ in rank. Sealed.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::prelude::*;
///
/// let x = Tensor::<2>::ones([2, 6], &Device::default());
/// let [a, b]: [Tensor<1>; 2] = x.clone().rearrange_split("k n -> k n", &[]);
/// let rows: Vec<Tensor<1>> = x.rearrange_split("k n -> k n", &[]);
/// assert_eq!((a.dims(), b.dims(), rows.len()), ([6], [6], 2));
/// ```
pub trait TensorList<K: Basic>: sealed::Listed<K> {}

impl<K: Basic, L: sealed::Listed<K>> TensorList<K> for L {}

mod sealed {
    use burn::backend::DispatchTensor;

    pub trait Listed<K> {
        /// The number of tensors, unless it may be any.
        const LEN: Option<usize>;

        fn rank(index: usize) -> usize;

        fn into_primitives(self) -> impl Iterator<Item = DispatchTensor>;

        /// The primitives must have the list's number and ranks.
        fn from_primitives(primitives: impl Iterator<Item = DispatchTensor>) -> Self;
    }
}

impl<const D: usize, K: Basic> sealed::Listed<K> for Vec<Tensor<D, K>> {
    const LEN: Option<usize> = None;

    fn rank(_: usize) -> usize {
        D
    }

    fn into_primitives(self) -> impl Iterator<Item = DispatchTensor> {
        self.into_iter().map(primitive)
    }

    fn from_primitives(primitives: impl Iterator<Item = DispatchTensor>) -> Self {
        primitives.map(Tensor::from_dispatch).collect()
    }
}

impl<const D: usize, const N: usize, K: Basic> sealed::Listed<K> for [Tensor<D, K>; N] {
    const LEN: Option<usize> = Some(N);

    fn rank(_: usize) -> usize {
        D
    }

    fn into_primitives(self) -> impl Iterator<Item = DispatchTensor> {
        self.into_iter().map(primitive)
    }

    fn from_primitives(mut primitives: impl Iterator<Item = DispatchTensor>) -> Self {
        std::array::from_fn(|_| next(&mut primitives))
    }
}

/// Implements the list for the tuple of these items, and for each that is shorter.
macro_rules! tuples {
    () => {};
    ($first:ident: $First:ident $(, $item:ident: $Rank:ident)*) => {
        tuples!(@one $first: $First $(, $item: $Rank)*);
        tuples!($($item: $Rank),*);
    };
    (@one $($item:ident: $Rank:ident),*) => {
        impl<$(const $Rank: usize,)* K: Basic> sealed::Listed<K> for ($(Tensor<$Rank, K>,)*) {
            const LEN: Option<usize> = Some([$($Rank),*].len());

            fn rank(index: usize) -> usize {
                [$($Rank),*][index]
            }

            fn into_primitives(self) -> impl Iterator<Item = DispatchTensor> {
                let ($($item,)*) = self;
                [$(primitive($item)),*].into_iter()
            }

            fn from_primitives(mut primitives: impl Iterator<Item = DispatchTensor>) -> Self {
                ($(next::<$Rank, K>(&mut primitives),)*)
            }
        }
    };
}
tuples!(a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H, i: I, j: J, l: L, m: M);

fn next<const D: usize, K: Basic>(
    primitives: &mut impl Iterator<Item = DispatchTensor>,
) -> Tensor<D, K> {
    Tensor::from_dispatch(primitives.next().expect("the list's length was checked"))
}

/// The items that `op` is to join, of which there must be one or more.
pub(super) fn operands<K: Basic>(
    op: &'static str,
    items: impl TensorList<K>,
) -> Result<Vec<Operand<Dispatch>>, Error> {
    let call = Call::new(op, &[]);
    let items: Vec<_> = items.into_primitives().map(operand::<K>).collect();
    ensure!(call, !items.is_empty(), "the list of items is empty");
    // Burn lets tensors with and without autodiff meet, and panics on two ways to checkpoint.
    let contexts = items.iter().map(Operand::<Dispatch>::autodiff_context).enumerate();
    let mut contexts =
        contexts.filter(|(_, context)| *context != DispatchAutodiffContext::Disabled);
    if let Some((first, context)) = contexts.next() {
        for (index, other) in contexts {
            ensure!(call, other == context, "items {first} and {index} differ in checkpointing");
        }
    }
    Ok(items)
}

/// Joins the items into a whole, which must have rank `R`.
pub(super) fn join<const R: usize, K: Basic>(
    parts: &Parts,
    items: Vec<Operand<Dispatch>>,
) -> Result<Tensor<R, K>, Error> {
    Call::new(parts.op, &[]).check_rank(&parts.whole, R)?;
    Ok(Tensor::from_dispatch(dispatch::parts::join(parts, items)?.into_any()))
}

/// Checks that results of these shapes can be an `L`.
pub(super) fn check_results<K: Basic, L: TensorList<K>>(
    call: Call,
    shapes: &[Shape],
) -> Result<(), Error> {
    if let Some(len) = L::LEN {
        let count = shapes.len();
        ensure!(call, count == len, "there are {count} results, for an array or a tuple of {len}");
    }
    for (index, shape) in shapes.iter().enumerate() {
        let (shape, rank) = (&shape[..], L::rank(index));
        ensure!(
            call,
            shape.len() == rank,
            "result {index} has shape {shape:?}, not rank {rank} as its type says"
        );
    }
    Ok(())
}

/// Splits the whole into an `L`.
pub(super) fn split<K: Basic, L: TensorList<K>>(
    parts: &Parts,
    x: Operand<Dispatch>,
) -> Result<L, Error> {
    check_results::<K, L>(Call::new(parts.op, &parts.whole), &parts.shapes)?;
    let items = dispatch::parts::split(parts, x)?;
    Ok(L::from_primitives(items.into_iter().map(Operand::into_any)))
}

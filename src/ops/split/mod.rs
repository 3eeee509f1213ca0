//! One tensor to many, and many to one: by sizes, by a pattern, or as einops' `pack` does.

mod packing;
mod pattern;
mod sizes;

use burn::{
    backend::TensorMetadata,
    tensor::{AsIndex, Tensor, kind::Basic},
};

pub use packing::Packing;

use self::pattern::ListPattern;
use super::{
    args::Integer,
    list::{self, TensorList},
    tensor::{self, Sealed, operand, primitive},
};
use crate::{
    dispatch::{self, Operand},
    error::{Call, Error, OrPanic},
};

/// Splits a tensor into parts.
///
/// However many parts there are, the backward pass makes one gradient and writes each of its
/// elements once. A part that the loss does not use gives zeros. The parts share that step of the
/// graph, so add their losses up and call `backward` once.
///
/// Each method has a `try_` form, which returns the error that it would panic with.
pub trait SplitExt<K: Basic>: Sized + Sealed {
    /// Cuts the axis `dim` into parts of these lengths: PyTorch's `split` with a list of sizes.
    /// Unlike Burn's `split_with_sizes`, it keeps the parts that are empty.
    ///
    /// # Panics
    ///
    /// If `dim` is out of range, there is no size, one is negative, or they do not sum to the axis.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<2>::from_floats([[1., 2., 3.], [4., 5., 6.]], &Device::default());
    /// let parts = x.split_sizes(-1, &[2, 0, 1]);
    /// assert_eq!(parts[1].dims(), [2, 0]);
    /// assert_eq!(parts[2].to_data(), TensorData::from([[3f32], [6.]]));
    /// ```
    #[track_caller]
    fn split_sizes<I: Integer>(self, dim: impl AsIndex, sizes: &[I]) -> Vec<Self> {
        self.try_split_sizes(dim, sizes).or_panic()
    }

    /// [`split_sizes`](Self::split_sizes), returning its error.
    fn try_split_sizes<I: Integer>(
        self,
        dim: impl AsIndex,
        sizes: &[I],
    ) -> Result<Vec<Self>, Error>;

    /// Rearranges by a pattern, and gives a tensor for each index of the first axis on its right, as
    /// `q, k, v = rearrange(..)` does in Python. The result may be a `Vec`, an array or a tuple.
    ///
    /// # Panics
    ///
    /// If `rearrange` would, or if the parts do not have the result's number and rank.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let qkv = Tensor::<3>::ones([2, 5, 3 * 4 * 8], &Device::default());
    /// let [q, k, v]: [Tensor<4>; 3] =
    ///     qkv.rearrange_split("b n (k h d) -> k b h n d", &[("k", 3), ("h", 4)]);
    /// assert_eq!([q, k, v].map(|part| part.dims()), [[2, 4, 5, 8]; 3]);
    /// ```
    #[track_caller]
    fn rearrange_split<L: TensorList<K>>(self, pattern: &str, sizes: &[(&str, usize)]) -> L {
        self.try_rearrange_split(pattern, sizes).or_panic()
    }

    /// [`rearrange_split`](Self::rearrange_split), returning its error.
    fn try_rearrange_split<L: TensorList<K>>(
        self,
        pattern: &str,
        sizes: &[(&str, usize)],
    ) -> Result<L, Error>;

    /// Undoes [`pack`]: einops' `unpack`. The axes that the pattern names may have changed their
    /// lengths since.
    ///
    /// # Panics
    ///
    /// If the tensor does not have the pattern's rank, the packing's shapes do not add up to its `*`
    /// axis, or the parts do not have the result's number and ranks.
    #[track_caller]
    fn unpack<L: TensorList<K>>(self, packing: &Packing) -> L {
        self.try_unpack(packing).or_panic()
    }

    /// [`unpack`](Self::unpack), returning its error.
    fn try_unpack<L: TensorList<K>>(self, packing: &Packing) -> Result<L, Error>;
}

impl<const D: usize, K: Basic> SplitExt<K> for Tensor<D, K> {
    fn try_split_sizes<I: Integer>(
        self,
        dim: impl AsIndex,
        sizes: &[I],
    ) -> Result<Vec<Self>, Error> {
        let x = operand::<K>(primitive(self));
        let sizes = sizes.iter().map(|size| size.widen());
        list::split::<K, _>(&sizes::parts(x.shape(), dim.as_index(), sizes)?, x)
    }

    fn try_rearrange_split<L: TensorList<K>>(
        self,
        pattern: &str,
        sizes: &[(&str, usize)],
    ) -> Result<L, Error> {
        let mut x = operand::<K>(primitive(self));
        let shape = x.shape();
        let ListPattern { parts, apart } = ListPattern::split(&shape, pattern, sizes)?;
        list::check_results::<K, L>(Call::new(parts.op, &shape), &parts.shapes).map_err(
            |error| {
                error.with_note(format_args!(
                    "The results are the first axis on the right of {pattern:?}"
                ))
            },
        )?;
        if let Some(rearrange) = apart {
            rearrange.check_room(&x)?;
            x = rearrange.run([x])?;
        }
        list::split(&parts, x)
    }

    fn try_unpack<L: TensorList<K>>(self, packing: &Packing) -> Result<L, Error> {
        let x = operand::<K>(primitive(self));
        list::split(&packing.parts(x.shape())?, x)
    }
}

/// Rearranges a list of tensors of one shape, which is the first axis on the pattern's left: einops'
/// `rearrange` of a list. It stacks or concatenates, and rearranges, in one pass.
///
/// # Panics
///
/// If there is no item, the items differ in shape, dtype or device, or `rearrange` would panic.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::prelude::*;
///
/// let [real, imaginary] = [[1., 2.], [3., 4.]].map(|x| Tensor::<1>::from_floats(x, &Device::default()));
/// let pairs: Tensor<1> = rearrange_list([real, imaginary], "k n -> (n k)", &[]);
/// assert_eq!(pairs.into_data(), TensorData::from([1f32, 3., 2., 4.]));
/// ```
#[track_caller]
pub fn rearrange_list<const R: usize, K: Basic>(
    items: impl TensorList<K>,
    pattern: &str,
    sizes: &[(&str, usize)],
) -> Tensor<R, K> {
    try_rearrange_list(items, pattern, sizes).or_panic()
}

/// [`rearrange_list`], returning its error.
pub fn try_rearrange_list<const R: usize, K: Basic>(
    items: impl TensorList<K>,
    pattern: &str,
    sizes: &[(&str, usize)],
) -> Result<Tensor<R, K>, Error> {
    let items = list::operands(pattern::LIST, items)?;
    let shapes = items.iter().map(Operand::shape).collect();
    let ListPattern { parts, apart } = ListPattern::join(shapes, pattern, sizes)?;
    let Some(rearrange) = apart else {
        return list::join(&parts, items);
    };
    Call::new(parts.op, &[]).check_rank(rearrange.output_shape(), R)?;
    rearrange.check_room(&items[0])?;
    tensor::run(&rearrange, [dispatch::parts::join(&parts, items)?])
}

/// Concatenates tensors along the `*` of a pattern, which stands for any number of each one's axes:
/// einops' `pack`. The [`Packing`] takes the result apart again, with [`SplitExt::unpack`].
///
/// # Panics
///
/// If there is no item, the pattern is not names and one `*`, an item has too few axes, the items
/// differ in a named axis, in dtype or in device, or `R` is not the pattern's rank.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::prelude::*;
///
/// let device = Device::default();
/// let (class, patches) = (Tensor::<2>::ones([8, 64], &device), Tensor::<4>::ones([8, 3, 5, 64], &device));
/// let (tokens, packing): (Tensor<3>, _) = pack((class, patches), "b * d");
/// assert_eq!(tokens.dims(), [8, 16, 64]);
///
/// let (class, patches): (Tensor<2>, Tensor<4>) = tokens.unpack(&packing);
/// assert_eq!((class.dims(), patches.dims()), ([8, 64], [8, 3, 5, 64]));
/// ```
#[track_caller]
pub fn pack<const R: usize, K: Basic>(
    items: impl TensorList<K>,
    pattern: &str,
) -> (Tensor<R, K>, Packing) {
    try_pack(items, pattern).or_panic()
}

/// [`pack`], returning its error.
pub fn try_pack<const R: usize, K: Basic>(
    items: impl TensorList<K>,
    pattern: &str,
) -> Result<(Tensor<R, K>, Packing), Error> {
    let items = list::operands(packing::PACK, items)?;
    let (packing, parts) = Packing::of(items.iter().map(Operand::shape).collect(), pattern)?;
    Ok((list::join(&parts, items)?, packing))
}

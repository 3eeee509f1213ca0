//! `rearrange`, `repeat_pattern` and `reduce_pattern`: einops' notation.

mod cache;
mod check;
pub(super) mod lower;
mod op;
mod plan;
mod rearrangement;
mod request;
mod resolve;
mod star;
mod syntax;

use std::rc::Rc;

use burn::{
    backend::TensorMetadata,
    tensor::{DType, Shape, Tensor, kind::Basic},
};

pub use op::{PatternOp, Reduce};
pub use plan::PatternPlan;
pub(crate) use rearrangement::Rearrangement;
pub(crate) use star::names_around_star;

use self::{request::PatternRequest, resolve::Resolved, syntax::Pattern};
use super::tensor::{self, Sealed, operand, primitive};
use crate::error::{Error, OrPanic, ensure};

/// Moves, repeats and reduces axes that are named in a pattern, as einops does.
///
/// A pattern names the input's axes, then after `->` the result's. Brackets group sub-axes into
/// one axis, slowest first; `1` and `()` are axes of length 1; `...` stands for any number of axes.
/// `sizes` gives the lengths that the input's shape leaves open. A result with no axes has shape
/// `[1]`, and an empty left side takes that shape. `docs/patterns.md` has the whole grammar.
///
/// # Panics
///
/// If einops would refuse the pattern, if it is longer than 1 KiB or has more than 64 axes, or if
/// its result does not have rank `R`.
pub trait PatternExt: Sized + Sealed {
    /// The tensor of the same kind and rank `R`.
    type Ranked<const R: usize>;

    /// Splits, reorders and joins axes: einops' `rearrange`. On a CPU the result is contiguous.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<2>::from_floats([[1., 2., 3., 4.], [5., 6., 7., 8.]], &Device::default());
    /// let patches: Tensor<2> = x.rearrange("h (w p) -> w (h p)", &[("p", 2)]);
    /// assert_eq!(patches.into_data(), TensorData::from([[1f32, 2., 5., 6.], [3., 4., 7., 8.]]));
    /// ```
    fn rearrange<const R: usize>(self, pattern: &str, sizes: &[(&str, usize)]) -> Self::Ranked<R>;

    /// Also repeats the input along the axes that only the right side has: einops' `repeat`.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<1>::from_floats([1., 2.], &Device::default());
    /// let y: Tensor<2> = x.repeat_pattern("w -> h (w 2)", &[("h", 2)]);
    /// assert_eq!(y.into_data(), TensorData::from([[1f32, 1., 2., 2.]; 2]));
    /// ```
    fn repeat_pattern<const R: usize>(
        self,
        pattern: &str,
        sizes: &[(&str, usize)],
    ) -> Self::Ranked<R>;

    /// Also reduces along the axes that only the left side has: einops' `reduce`. The result keeps
    /// the input's dtype.
    ///
    /// # Panics
    ///
    /// Also on a mean of integers or bools, a sum of bools, and a maximum or minimum of nothing.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::{Reduce, prelude::*};
    ///
    /// let x = Tensor::<2>::from_floats([[1., 2., 3., 4.], [5., 6., 7., 8.]], &Device::default());
    /// let pooled: Tensor<2> = x.reduce_pattern("(h 2) (w 2) -> h w", Reduce::Mean, &[]);
    /// assert_eq!(pooled.into_data(), TensorData::from([[3.5f32, 5.5]]));
    /// ```
    fn reduce_pattern<const R: usize>(
        self,
        pattern: &str,
        reduce: Reduce,
        sizes: &[(&str, usize)],
    ) -> Self::Ranked<R>;
}

impl<const D: usize, K: Basic> PatternExt for Tensor<D, K> {
    type Ranked<const R: usize> = Tensor<R, K>;

    #[track_caller]
    fn rearrange<const R: usize>(self, pattern: &str, sizes: &[(&str, usize)]) -> Tensor<R, K> {
        apply_pattern(self, PatternOp::Rearrange, pattern, sizes)
    }

    #[track_caller]
    fn repeat_pattern<const R: usize>(
        self,
        pattern: &str,
        sizes: &[(&str, usize)],
    ) -> Tensor<R, K> {
        apply_pattern(self, PatternOp::Repeat, pattern, sizes)
    }

    #[track_caller]
    fn reduce_pattern<const R: usize>(
        self,
        pattern: &str,
        reduce: Reduce,
        sizes: &[(&str, usize)],
    ) -> Tensor<R, K> {
        apply_pattern(self, PatternOp::Reduce(reduce), pattern, sizes)
    }
}

#[track_caller]
fn apply_pattern<const D: usize, const R: usize, K: Basic>(
    x: Tensor<D, K>,
    op: PatternOp,
    pattern: &str,
    sizes: &[(&str, usize)],
) -> Tensor<R, K> {
    let x = primitive(x);
    let request = PatternRequest { op, pattern, sizes, shape: &x.shape() };
    let resolved = resolve_for(&request, x.dtype(), R).or_panic();
    tensor::run(&resolved.plan, [operand::<K>(x)]).or_panic()
}

/// Resolves a request for an input of this dtype and a result of this rank.
fn resolve_for(request: &PatternRequest, dtype: DType, rank: usize) -> Result<Rc<Resolved>, Error> {
    let resolved = cache::resolve(request)?;
    resolved.check_dtype(request, dtype)?;
    let output = &resolved.plan.output_shape()[..];
    ensure!(request, output.len() == rank, "the result {output:?} is not a `Tensor<{rank}>`");
    Ok(resolved)
}

/// The shape that a method of [`PatternExt`] gives a float tensor, or the error that it panics
/// with. [`PatternPlan::new`] checks other dtypes too.
///
/// ```
/// use burn_shapeops::{PatternOp, pattern_output_shape};
///
/// let (op, pattern) = (PatternOp::Rearrange, "n (h d) -> h n d");
/// let heads = |h| pattern_output_shape([7, 64], op, pattern, &[("h", h)]);
/// assert_eq!(heads(4).unwrap().dims(), [4, 7, 16]);
/// assert!(heads(5).unwrap_err().to_string().contains("`(h d)` needs a multiple of 5"));
/// ```
pub fn pattern_output_shape(
    shape: impl Into<Shape>,
    op: PatternOp,
    pattern: &str,
    sizes: &[(&str, usize)],
) -> Result<Shape, Error> {
    let resolved = cache::resolve(&PatternRequest { op, pattern, sizes, shape: &shape.into() })?;
    Ok(resolved.plan.output_shape().clone())
}

/// The checks that a module can make before it sees an input.
pub(crate) fn check_pattern(
    op: PatternOp,
    pattern: &str,
    sizes: &[(&str, usize)],
) -> Result<(), Error> {
    let request = PatternRequest { op, pattern, sizes, shape: &[] };
    let pattern = Pattern::parse(pattern).map_err(|reason| request.invalid(reason))?;
    check::known_lengths(&request, &pattern).map(drop)
}

//! Checks and conversions that the families share.

use burn::tensor::{DType, Shape, TensorData};
use smallvec::SmallVec;

use crate::error::{Call, Error, ensure};

mod sealed {
    pub trait Widen {
        fn widen(self) -> i128;
    }
}
pub(crate) use sealed::Widen;

/// Any primitive integer type, as a width, a count or a block size. Sealed.
///
/// The value is checked, never cast, so a huge width cannot turn into a crop.
///
/// ```
/// use burn_shapeops::repeat_output_shape;
///
/// assert_eq!(repeat_output_shape([2], Some(0), 3u8).unwrap().dims(), [6]);
/// assert!(repeat_output_shape([2], Some(0), -3i64).is_err());
/// ```
pub trait Integer: Copy + Widen {}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        impl Widen for $ty {
            fn widen(self) -> i128 {
                // Only a `u128` can fail, and `i128::MAX` is refused as too large just as well.
                i128::try_from(self).unwrap_or(i128::MAX)
            }
        }
        impl Integer for $ty {}
    )*};
}
integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

/// Given `fn from_list(&[$item]) -> $target`, implements `From` for the other forms of a list.
macro_rules! from_lists {
    ($target:ty, $item:ty, [$($generics:tt)*]) => {
        impl<$($generics)*> From<&[$item]> for $target {
            fn from(list: &[$item]) -> Self {
                Self::from_list(list)
            }
        }
        impl<const N: usize, $($generics)*> From<[$item; N]> for $target {
            fn from(list: [$item; N]) -> Self {
                Self::from_list(&list)
            }
        }
        impl<const N: usize, $($generics)*> From<&[$item; N]> for $target {
            fn from(list: &[$item; N]) -> Self {
                Self::from_list(list)
            }
        }
        impl<$($generics)*> From<Vec<$item>> for $target {
            fn from(list: Vec<$item>) -> Self {
                Self::from_list(&list)
            }
        }
        impl<$($generics)*> From<&Vec<$item>> for $target {
            fn from(list: &Vec<$item>) -> Self {
                Self::from_list(list)
            }
        }
    };
}
pub(crate) use from_lists;

/// The integers of a tensor that was read back, exactly.
pub(crate) fn widened(data: &TensorData) -> Box<dyn Iterator<Item = i128> + '_> {
    match data.dtype() {
        DType::U64 => Box::new(data.iter::<u64>().map(i128::from)),
        _ => Box::new(data.iter::<i64>().map(i128::from)),
    }
}

impl Call<'_> {
    /// Resolves a possibly negative `dim` against the input's rank.
    pub fn axis(self, dim: isize) -> Result<usize, Error> {
        self.axis_in(dim, self.shape.len())
    }

    /// Resolves a list of possibly negative `dims` against `rank`. No axis may be named twice.
    pub fn distinct_axes(self, dims: &[isize], rank: usize) -> Result<SmallVec<[usize; 4]>, Error> {
        let mut axes = SmallVec::new();
        for &dim in dims {
            let axis = self.axis_in(dim, rank)?;
            ensure!(self, !axes.contains(&axis), "dims {dims:?} name axis {axis} twice");
            axes.push(axis);
        }
        Ok(axes)
    }

    fn axis_in(self, dim: isize, rank: usize) -> Result<usize, Error> {
        let axis = match usize::try_from(dim) {
            Ok(axis) => Some(axis),
            Err(_) => rank.checked_add_signed(dim),
        };
        axis.filter(|&axis| axis < rank)
            .ok_or_else(|| self.invalid(format_args!("dim {dim} is out of range for rank {rank}")))
    }

    /// The shape with these lengths, unless it overflows. `cause` names the argument to blame.
    pub fn output_shape(
        self,
        lens: impl Iterator<Item = i128> + Clone,
        cause: impl std::fmt::Display,
    ) -> Result<Shape, Error> {
        let mut shape = Shape::new([]);
        lens.clone().for_each(|len| shape.push(usize::try_from(len).unwrap_or(usize::MAX)));
        match fits(&shape) {
            true => Ok(shape),
            false => Err(self.too_large(format_args!(
                "with {cause}, the size of the result {:?} overflows",
                lens.collect::<Vec<_>>()
            ))),
        }
    }

    /// Refuses a result of this shape, unless it has the rank that the caller's type says.
    pub fn check_rank(self, output: &[usize], rank: usize) -> Result<(), Error> {
        ensure!(self, output.len() == rank, "the result {output:?} does not have rank {rank}");
        Ok(())
    }

    /// Adds up `values`, each of which is a `name` and must not be negative. Returns the total after
    /// each, and the last total exactly. The caller must check that it is not too large.
    pub fn running_total(
        self,
        name: &str,
        values: impl ExactSizeIterator<Item = i128>,
    ) -> Result<(Vec<i64>, i128), Error> {
        let (mut ends, mut total) = (self.reserve(values.len())?, 0i128);
        for (index, value) in values.enumerate() {
            ensure!(self, value >= 0, "{name} {value} at index {index} is negative");
            total = total.saturating_add(value);
            ends.push(total as i64);
        }
        Ok((ends, total))
    }

    /// Refuses an input shape, given from outside, that no tensor could have.
    pub fn check_input(self) -> Result<Self, Error> {
        match fits(self.shape) {
            true => Ok(self),
            false => Err(self.too_large("the size of the input overflows")),
        }
    }

    pub fn lens(self) -> impl Iterator<Item = i128> + Clone {
        self.shape.iter().map(|&len| len as i128)
    }
}

/// Whether every offset into this shape is an `isize`. Axes of length 0 are left out, since the
/// strides of an empty tensor must not overflow either.
pub(super) fn fits(shape: &[usize]) -> bool {
    shape.iter().fold(1, |size: usize, &len| size.saturating_mul(len.max(1))) <= isize::MAX as usize
}

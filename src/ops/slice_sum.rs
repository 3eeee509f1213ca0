//! `slice_sum` and its converse, `slice_add`.

use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use burn::{
    backend::{
        Dispatch, DispatchTensor, TensorMetadata,
        tensor::{FloatTensor, IntTensor},
    },
    tensor::{AsIndex, Shape, Slice, Tensor, kind::Numeric},
};
use smallvec::{SmallVec, smallvec};

use super::{args::from_lists, primitive, route};
use crate::{
    error::{Call, Error, OrPanic, ensure},
    kernels::{AxisMap, Kernel, Operand, Primitives, Task},
};

/// Slices of the leading axes: Burn's `s![..]`, one range, or a list of ranges.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::Slices;
///
/// assert_eq!(Slices::from(s![0..1, 2..4]), Slices::from([0..1, 2..4]));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slices(SmallVec<[Slice; 6]>);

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

/// Adds a slice of one tensor to another without making the slice.
///
/// Slices are Burn's: ends may be negative or past the axis, and steps may be negative. Integers
/// wrap around. The sum is written over `self` when nothing else holds it.
///
/// # Panics
///
/// If the slice's shape is not exactly that of the other tensor (nothing is broadcast), if `dim`
/// is out of range, or if the tensors differ in dtype or device.
pub trait SliceSumExt: Sized + super::Sealed {
    /// `self + other[.., slice, ..]`, with the slice on `dim`.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let a = Tensor::<1>::from_floats([10., 20.], &Device::default());
    /// let b = Tensor::<1>::from_floats([1., 2., 3.], &Device::default());
    /// assert_eq!(a.slice_sum(b, 0, -2..).into_data(), TensorData::from([12f32, 23.]));
    /// ```
    fn slice_sum(self, other: Self, dim: impl AsIndex, slice: impl Into<Slice>) -> Self;

    /// `self + other[slices]`.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let a = Tensor::<2>::from_floats([[10., 20.]], &Device::default());
    /// let b = Tensor::<2>::from_floats([[1., 2., 3.], [4., 5., 6.]], &Device::default());
    /// let sum = a.slice_sum_dims(b, s![1.., ..;2]);
    /// assert_eq!(sum.into_data(), TensorData::from([[14f32, 26.]]));
    /// ```
    fn slice_sum_dims(self, other: Self, slices: impl Into<Slices>) -> Self;

    /// `self[slices] += other`.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let a = Tensor::<1>::from_floats([1., 2., 3.], &Device::default());
    /// let b = Tensor::<1>::from_floats([10., 20.], &Device::default());
    /// assert_eq!(a.slice_add(s![1..], b).into_data(), TensorData::from([1f32, 12., 23.]));
    /// ```
    fn slice_add(self, slices: impl Into<Slices>, other: Self) -> Self;
}

impl<const D: usize, K: Numeric> SliceSumExt for Tensor<D, K> {
    #[track_caller]
    fn slice_sum(self, other: Self, dim: impl AsIndex, slice: impl Into<Slice>) -> Self {
        let axis = Call::new("slice_sum", &self.shape()).axis(dim.as_index()).or_panic();
        let mut slices = smallvec![Slice::full(); axis];
        slices.push(slice.into());
        self.slice_sum_dims(other, Slices(slices))
    }

    #[track_caller]
    fn slice_sum_dims(self, other: Self, slices: impl Into<Slices>) -> Self {
        let (a, b) = (primitive(self), primitive(other));
        let plan = SliceSumPlan::slice_sum(a.shape(), b.shape(), slices).or_panic();
        Self::from_dispatch(dispatch(a, b, &plan))
    }

    #[track_caller]
    fn slice_add(self, slices: impl Into<Slices>, other: Self) -> Self {
        let (a, b) = (primitive(self), primitive(other));
        let plan = SliceSumPlan::slice_add(a.shape(), slices, b.shape()).or_panic();
        Self::from_dispatch(dispatch(a, b, &plan))
    }
}

#[track_caller]
fn dispatch(a: DispatchTensor, b: DispatchTensor, plan: &SliceSumPlan) -> DispatchTensor {
    match a.dtype().is_float() {
        true => Dispatch::float_slice_sum(a, b, plan),
        false => Dispatch::int_slice_sum(a, b, plan),
    }
}

/// The shape that [`SliceSumExt::slice_sum_dims`] gives, or the error that it panics with.
///
/// `a.slice_add(slices, b)` accepts the same shapes as `b.slice_sum_dims(a, slices)`.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::slice_sum_output_shape;
///
/// assert_eq!(slice_sum_output_shape([2, 3], [2, 5], s![.., 1..4]).unwrap().dims(), [2, 3]);
/// assert!(slice_sum_output_shape([2, 3], [2, 5], s![.., 4..]).is_err());
/// ```
pub fn slice_sum_output_shape(
    a: impl Into<Shape>,
    b: impl Into<Shape>,
    slices: impl Into<Slices>,
) -> Result<Shape, Error> {
    SliceSumPlan::slice_sum(a, b, slices).map(|plan| plan.kernel.output)
}

/// A checked `slice_sum` or `slice_add`, for [`SliceSumOps`].
///
/// ```
/// use burn_shapeops::backend::SliceSumPlan;
///
/// assert_eq!(SliceSumPlan::slice_add([5], 1..3, [2]).unwrap().output_shape().dims(), [5]);
/// ```
#[derive(Clone, Debug)]
pub struct SliceSumPlan {
    kernel: Kernel,
    addend: Shape,
}

impl SliceSumPlan {
    /// Plans `a + b[slices]` for inputs of these shapes.
    pub fn slice_sum(
        a: impl Into<Shape>,
        b: impl Into<Shape>,
        slices: impl Into<Slices>,
    ) -> Result<Self, Error> {
        let (op, a, b) = ("slice_sum", a.into(), b.into());
        let maps = slice_maps(Call::new(op, &a), &b, &slices.into(), &a)?;
        Ok(Self::new(op, a, b, Task::AddSlice(maps)))
    }

    /// Plans `a[slices] += b` for inputs of these shapes.
    pub fn slice_add(
        a: impl Into<Shape>,
        slices: impl Into<Slices>,
        b: impl Into<Shape>,
    ) -> Result<Self, Error> {
        let (op, a, b) = ("slice_add", a.into(), b.into());
        let maps = slice_maps(Call::new(op, &a), &a, &slices.into(), &b)?;
        Ok(Self::new(op, a, b, Task::AddInto(maps)))
    }

    /// The shape of the result.
    pub fn output_shape(&self) -> &Shape {
        &self.kernel.output
    }

    fn new(op: &'static str, a: Shape, addend: Shape, task: Task) -> Self {
        let kernel = Kernel::new(op, a.clone(), a, task);
        Self { kernel, addend }
    }

    fn check<B: Primitives>(&self, a: &Operand<B>, b: &Operand<B>) -> Result<(), Error> {
        let call = Call::new(self.kernel.op, &self.kernel.input);
        route::check_shape(call.op, &b.shape(), &self.addend)?;
        let (own, other) = (a.dtype(), b.dtype());
        ensure!(call, own == other, "other has dtype {other:?}, and the input {own:?}");
        let (own, other) = (a.device(), b.device());
        ensure!(call, own == other, "other is on {other:?}, and the input on {own:?}");
        Ok(())
    }

    #[track_caller]
    fn run<B: Primitives>(&self, a: Operand<B>, b: Operand<B>) -> Operand<B> {
        self.check(&a, &b).or_panic();
        route::run(&self.kernel, a, Some(b))
    }
}

/// The maps that cut `slices` out of `whole`, if that gives the shape `part`.
fn slice_maps(
    call: Call,
    whole: &[usize],
    Slices(slices): &Slices,
    part: &[usize],
) -> Result<Vec<AxisMap>, Error> {
    Call::new(call.op, whole).check_input()?;
    let rank = whole.len();
    ensure!(call, slices.len() <= rank, "got {} slices for rank {rank}", slices.len());
    let mut maps: Vec<_> = whole.iter().copied().map(AxisMap::keep).collect();
    for (axis, slice) in slices.iter().enumerate() {
        ensure!(call, slice.step != 0, "the slice on axis {axis} has step 0");
        maps[axis] = AxisMap::slice(whole[axis], slice);
    }
    let lens = maps.iter().map(|map| map.output);
    ensure!(
        call,
        lens.clone().eq(part.iter().copied()),
        "slice [{}] of {whole:?} has shape {:?}, but must have shape {part:?}",
        slices.iter().map(Slice::to_string).collect::<Vec<_>>().join(", "),
        lens.collect::<Vec<_>>()
    );
    Ok(maps)
}

/// Runs a [`SliceSumPlan`] on backend primitives.
///
/// ```
/// use burn::{backend::Dispatch, prelude::*};
/// use burn_shapeops::backend::*;
///
/// let [a, b] = [2, 5].map(|len| Tensor::<1>::ones([len], &Device::default()));
/// let plan = SliceSumPlan::slice_sum(a.shape(), b.shape(), 3..).unwrap();
/// let y = Dispatch::float_slice_sum(a.into_dispatch(), b.into_dispatch(), &plan);
/// assert_eq!(Tensor::<1>::from_dispatch(y).into_data(), TensorData::from([2f32, 2.]));
/// ```
pub trait SliceSumOps: Primitives {
    /// Runs the plan on float tensors.
    #[track_caller]
    fn float_slice_sum(
        a: FloatTensor<Self>,
        b: FloatTensor<Self>,
        plan: &SliceSumPlan,
    ) -> FloatTensor<Self> {
        plan.run::<Self>(Operand::Float(a), Operand::Float(b)).float()
    }

    /// Runs the plan on int tensors.
    #[track_caller]
    fn int_slice_sum(
        a: IntTensor<Self>,
        b: IntTensor<Self>,
        plan: &SliceSumPlan,
    ) -> IntTensor<Self> {
        plan.run::<Self>(Operand::Int(a), Operand::Int(b)).int()
    }
}

impl<B: Primitives> SliceSumOps for B {}

//! `cyclic_shift`: Burn's `roll`, in one pass.

use burn::tensor::{AsIndex, Shape, Tensor, kind::Basic};
use smallvec::{SmallVec, smallvec};

use super::{
    plan::Plan,
    tensor::{Sealed, apply},
};
use crate::{
    error::{Call, Error, ensure},
    task::{AxisMap, Kernel, Task},
};

/// Rolls a tensor along any of its axes, as `Tensor::roll`, `torch.roll` and `numpy.roll` do.
pub trait CyclicShiftExt: Sized + Sealed {
    /// Moves the elements `shifts[i]` places up axis `dims[i]`. Those that fall off one end come
    /// back at the other. Shifts and dims may be negative, and the shifts of one axis add up.
    ///
    /// # Panics
    ///
    /// If the lists differ in length, or a dim is out of range.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::CyclicShiftExt;
    ///
    /// let x = Tensor::<2>::from_floats([[1., 2., 3.], [4., 5., 6.]], &Device::default());
    /// let y = x.cyclic_shift(&[1, -1], &[0, 1]);
    /// assert_eq!(y.into_data(), TensorData::from([[5f32, 6., 4.], [2., 3., 1.]]));
    /// ```
    fn cyclic_shift<S: AsIndex, A: AsIndex>(self, shifts: &[S], dims: &[A]) -> Self;
}

impl<const D: usize, K: Basic> CyclicShiftExt for Tensor<D, K> {
    #[track_caller]
    fn cyclic_shift<S: AsIndex, A: AsIndex>(self, shifts: &[S], dims: &[A]) -> Self {
        apply(self, |shape, _| Plan::cyclic_shift(shape, &indices(shifts), &indices(dims)))
    }
}

fn indices(values: &[impl AsIndex]) -> SmallVec<[isize; 4]> {
    values.iter().map(|value| value.as_index()).collect()
}

impl Plan {
    /// Plans [`CyclicShiftExt::cyclic_shift`] for an input of this shape.
    pub fn cyclic_shift(
        shape: impl Into<Shape>,
        shifts: &[isize],
        dims: &[isize],
    ) -> Result<Self, Error> {
        let shape = shape.into();
        let call = Call::new("cyclic_shift", &shape).check_input()?;
        ensure!(
            call,
            shifts.len() == dims.len(),
            "shifts {shifts:?} must be as many as dims {dims:?}"
        );
        let mut totals: SmallVec<[i128; 6]> = smallvec![0; shape.len()];
        for (&shift, &dim) in shifts.iter().zip(dims) {
            totals[call.axis(dim)?] += shift as i128;
        }
        let map = |(&len, total): (&usize, i128)| {
            AxisMap::rotate(len, total.rem_euclid(len.max(1) as i128) as usize)
        };
        let task = Task::of_maps(shape.iter().zip(totals).map(map).collect());
        Ok(Self::of_kernel(Kernel::new(call.op, shape.clone(), shape, task)))
    }
}

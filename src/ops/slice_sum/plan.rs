//! Turns slices into a sum's kernel.

use burn::tensor::{Shape, Slice};

use super::slices::Slices;
use crate::{
    error::{Call, Error, ensure},
    ops::plan::{Plan, PlanWork, named_plan},
    task::{AxisMap, Kernel, Task},
};

named_plan! {
    /// A checked `slice_sum` or `slice_add`, for [`SliceSumOps`](crate::backend::SliceSumOps).
    ///
    /// ```
    /// use burn_shapeops::backend::SliceSumPlan;
    ///
    /// assert_eq!(SliceSumPlan::slice_add([5], 1..3, [2]).unwrap().output_shape().dims(), [5]);
    /// ```
    SliceSumPlan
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
        Ok(Self::new(op, a, Task::AddSlice(maps)))
    }

    /// Plans `a[slices] += b` for inputs of these shapes.
    pub fn slice_add(
        a: impl Into<Shape>,
        slices: impl Into<Slices>,
        b: impl Into<Shape>,
    ) -> Result<Self, Error> {
        let (op, a, b) = ("slice_add", a.into(), b.into());
        let maps = slice_maps(Call::new(op, &a), &a, &slices.into(), &b)?;
        Ok(Self::new(op, a, Task::AddInto(maps)))
    }

    fn new(op: &'static str, a: Shape, task: Task) -> Self {
        Self(Plan::of_work(PlanWork::Sum(Kernel::new(op, a.clone(), a, task))))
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

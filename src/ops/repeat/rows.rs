//! A repeat with a row of counts for each item of a batch.

use burn::{
    backend::{Dispatch, DispatchTensor, TensorMetadata},
    tensor::Shape,
};

use super::{
    counts,
    plan::{ROWS, RepeatPlan},
};
use crate::{
    dispatch::{KnownDevice, Operand, route},
    error::{Call, Error, ensure},
    ops::lengths::{Lengths, Spans},
    task::{AxisMap, Kernel},
};

/// The plan for these tensors. Without an `output_size` the counts are read back to find it.
pub(super) fn plan(
    x: &DispatchTensor,
    dim: isize,
    counts: &DispatchTensor,
    output_size: Option<usize>,
) -> Result<RepeatPlan, Error> {
    let (shape, device) = (x.shape(), x.device());
    let plan = |size| RepeatPlan::with_rows(shape.clone(), dim, counts.shape().dims(), size);
    let mut planned = plan(output_size.unwrap_or(0))?;
    planned.check_counts::<Dispatch>(&device, Some(counts))?;
    if output_size.is_none() {
        planned = plan(longest_row(&shape, dim, counts)?)?;
    }
    planned.check_room::<Dispatch>(&device, x.dtype())?;
    Ok(planned)
}

/// Checks the counts, and returns the largest total of a row.
fn longest_row(shape: &Shape, dim: isize, counts: &DispatchTensor) -> Result<usize, Error> {
    let call = Call::new(ROWS, shape);
    let [rows, len] = counts.shape().dims();
    if rows * len == 0 {
        return Ok(0);
    }
    // A single count stands for its whole row.
    let times = (shape[call.axis(dim)?] / len) as i128;
    let data = route::read(ROWS, Operand::<Dispatch>::Int(counts.clone()))?;
    let mut counts = counts::widened(&data);
    let mut longest = 0;
    for item in 0..rows {
        let mut total = 0i128;
        for (index, count) in counts.by_ref().take(len).enumerate() {
            ensure!(call, count >= 0, "count {count} at index {index} of item {item} is negative");
            total = total.saturating_add(count * times);
        }
        let total = isize::try_from(total).map_err(|_| {
            call.too_large(format_args!(
                "the counts of item {item} sum to {total}, which overflows"
            ))
        })?;
        longest = longest.max(total as usize);
    }
    Ok(longest)
}

/// How far each item reaches in the plan's result `y`: to the end of its last run.
pub(super) fn lengths(
    plan: &RepeatPlan,
    counts: DispatchTensor,
    y: &DispatchTensor,
) -> Result<Lengths, Error> {
    let (axis, _) = plan.counts.clone().expect("the plan has rows of counts");
    let (device, mut lengths) = (counts.device(), None);
    if let Some(scan) = plan.scan::<Dispatch>(&device) {
        route::check_room(device.kind(), &[(&scan, scan.dtype(counts.dtype()))])?;
        let last = AxisMap::slice(scan.output[1], &(-1..).into());
        let ends = route::unary::<Dispatch>(&scan, Operand::Int(counts));
        let last = Kernel::along(ROWS, scan.output, 1, last);
        lengths = Some(Box::new(route::unary(&last, ends).int()));
    }
    Ok(Lengths::new(ROWS, y, Spans::Ragged { axis, lengths }))
}

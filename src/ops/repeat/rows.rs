//! A repeat with a row of counts for each item of a batch.

use burn::backend::{Dispatch, DispatchTensor, TensorMetadata};

use super::plan::{ROWS, by_rows};
use crate::{
    dispatch::{KnownDevice, Operand, host, route},
    error::{Call, Error, ensure},
    ops::{
        args::widened,
        lengths::{Lengths, Spans},
        plan::CountedRepeat,
    },
    task::{AxisMap, Kernel},
};

/// The repeat of these tensors. Without an `output_size` the counts are read back to find it.
pub(super) fn plan(
    x: &DispatchTensor,
    dim: isize,
    counts: &DispatchTensor,
    output_size: Option<usize>,
) -> Result<CountedRepeat, Error> {
    let instead = "give an output_size, or use repeat_interleave_rows_async";
    let size =
        output_size.map_or_else(|| host::wait(ROWS, instead, longest(x, dim, counts)), Ok)?;
    by_rows(&x.shape(), dim, counts.shape().dims(), size)
}

/// Reads the counts back and checks them, and returns the largest total of a row.
pub(super) async fn longest(
    x: &DispatchTensor,
    dim: isize,
    counts: &DispatchTensor,
) -> Result<usize, Error> {
    let (shape, counts) = (x.shape(), Operand::<Dispatch>::Int(counts.clone()));
    by_rows(&shape, dim, counts.shape().dims(), 0)?.check_counts(&counts, &x.device())?;
    let call = Call::new(ROWS, &shape);
    let [rows, len] = counts.shape().dims();
    if rows * len == 0 {
        return Ok(0);
    }
    // A single count stands for its whole row.
    let times = (shape[call.axis(dim)?] / len) as i128;
    let data = host::read(ROWS, counts).await?;
    let mut counts = widened(&data);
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

/// How far each item reaches in the repeat's result `y`: to the end of its last run.
pub(super) fn lengths(
    repeat: &CountedRepeat,
    counts: DispatchTensor,
    y: &DispatchTensor,
) -> Result<Lengths, Error> {
    let (device, mut lengths) = (counts.device(), None);
    if let Some(scan) = repeat.scan::<Dispatch>(&device) {
        route::check_room(device.kind(), &[(&scan, scan.dtype(counts.dtype()))])?;
        let last = AxisMap::slice(scan.output[1], &(-1..).into());
        let ends = route::unary::<Dispatch>(&scan, Operand::Int(counts));
        let last = Kernel::along(ROWS, scan.output, 1, last);
        lengths = Some(Box::new(route::unary(&last, ends).int()));
    }
    Ok(Lengths::new(ROWS, y, Spans::Ragged { axis: repeat.axis, lengths }))
}

//! An axis in runs, out of Burn's integer ops.

use burn::{
    backend::{Backend, TensorMetadata, tensor::IntTensor},
    tensor::{DType, IndexingUpdateOp, Shape, Slice},
};

use crate::{kernels::stock::scan, operand::Operand};

/// Repeats the middle axis of `lines` by a table of one row, or of one for each item.
///
/// `lines` end in a row of zeros, which the outputs after the last run read.
pub(super) fn in_runs<B: Backend>(
    lines: Operand<B>,
    ends: IntTensor<B>,
    outputs: usize,
) -> Operand<B> {
    let ([outer, len, inner], device) = (lines.shape().dims(), lines.device());
    let (items, dtype) = (ends.shape().num_elements() / (len - 1), ends.dtype());
    let runs = run_of_each::<B>(ends, len - 1, outputs);
    if items == 1 {
        return lines.select(1, flat::<B>(runs));
    }
    let runs = B::int_reshape(runs, [items, 1, outputs].into());
    let rows = B::int_add(runs, starts::<B>([items, outer / items, 1].into(), len, dtype, &device));
    lines.reshape([outer * len, inner]).select(0, flat::<B>(rows))
}

/// Which of `count` runs each output lies in, with a row for each row of the table. The outputs after
/// the last run get `count`.
pub(crate) fn run_of_each<B: Backend>(
    ends: IntTensor<B>,
    count: usize,
    outputs: usize,
) -> IntTensor<B> {
    let (items, dtype, device) = (ends.shape().num_elements() / count, ends.dtype(), ends.device());
    // Each run leaves a mark where it ends, and the marks up to an output count the runs before it.
    let ends = B::int_reshape(ends, [items, count].into());
    let ends =
        flat::<B>(B::int_add(ends, starts::<B>([items, 1].into(), outputs + 1, dtype, &device)));
    let zeros = B::int_zeros([items * (outputs + 1)].into(), &device, dtype.into());
    let ones = B::int_ones(ends.shape(), &device, dtype.into());
    let marks = B::int_select_assign(zeros, 0, ends, ones, IndexingUpdateOp::Add);
    let marks = B::int_reshape(marks, [items, outputs + 1].into());
    let marks = B::int_slice(marks, &[Slice::full(), (0..outputs).into()]);
    scan::running_total::<B>(marks, count)
}

/// The multiples of `step` from 0 on, in this shape.
fn starts<B: Backend>(shape: Shape, step: usize, dtype: DType, device: &B::Device) -> IntTensor<B> {
    let end = (shape.num_elements() * step) as i64;
    B::int_reshape(B::int_arange_step(0..end, step, device, dtype.into()), shape)
}

fn flat<B: Backend>(x: IntTensor<B>) -> IntTensor<B> {
    B::int_reshape(x.clone(), [x.shape().num_elements()].into())
}

//! A move's maps, as one stock op for each axis.

use burn::{
    backend::{Backend, TensorMetadata, tensor::IntTensor},
    tensor::{DType, IndexingUpdateOp, Shape, Slice, TensorData},
};

use super::sequences;
use crate::{
    kernels::stock::{
        scan,
        support::{around, indices, link, middle, slice_of},
    },
    operand::Operand,
    task::{AxisMap, Edge, Origin, Padding, Rule},
};

/// The mapped elements, in no particular shape. The input may have any shape with its elements in
/// order, and a wider dtype than `fill_dtype`, in which the maps' constants are written.
pub(crate) fn run<B: Backend>(
    input: Operand<B>,
    maps: &[AxisMap],
    ends: Option<IntTensor<B>>,
    fill_dtype: DType,
) -> Operand<B> {
    let (dtype, device) = (input.dtype(), input.device());
    let constant = |bits: u64, shape: [usize; 3]| {
        let bytes = bits.to_le_bytes()[..fill_dtype.size()].to_vec();
        let data = TensorData::from_bytes_vec(bytes, [1, 1, 1], fill_dtype);
        Operand::<B>::from_data_as(data, dtype, &device).expand(shape)
    };
    // Stock ops are shaky on empty tensors, so `x` is `None` for as long as it is empty.
    let mut shape: Shape = maps.iter().map(|map| map.input).collect();
    let mut x = (!shape.contains(&0)).then(|| input.clone());
    let mut reads_input = x.is_some();
    for (axis, map) in maps.iter().enumerate().filter(|(_, map)| !map.is_keep()) {
        let [outer, len, inner] = around(&shape, axis);
        shape[axis] = map.output;
        if shape.contains(&0) {
            continue;
        }
        let lines = x.map(|x| x.reshape([outer, len, inner]));
        let filled = |bits, len| constant(bits, [outer, len, inner]);
        x = Some(match (map.rule, lines) {
            (
                Rule::Pad { start, padding: Padding { before, kept, edge: Edge::Constant(fills) } },
                lines,
            ) => {
                let after = map.output - before - kept;
                reads_input &= kept > 0;
                let parts = [
                    (before > 0).then(|| filled(fills[0], before)),
                    lines.filter(|_| kept > 0).map(|x| x.slice(&middle(start..start + kept))),
                    (after > 0).then(|| filled(fills[1], after)),
                ];
                Operand::cat(parts.into_iter().flatten().collect(), 1)
            }
            (Rule::Pad { start, padding }, Some(lines)) => {
                let source = |p| match padding.segment(p).origin {
                    Origin::Read { index, .. } => (start + index) as i64,
                    Origin::Fill(_) => unreachable!("constants are handled above"),
                };
                lines.select(1, indices::<B>((0..map.output).map(source).collect(), &device))
            }
            (Rule::Slice { .. }, Some(lines)) => lines.slice(&middle(slice_of(map))),
            (Rule::Repeat { count }, Some(lines)) => {
                lines.reshape([outer * len, 1, inner]).expand([outer * len, count, inner])
            }
            (Rule::Runs { .. }, Some(lines)) => {
                let ends = ends.clone().expect("runs have a table");
                in_runs(Operand::cat(vec![lines, filled(0, 1)], 1), ends, map.output)
            }
            (Rule::Sequences(rule), Some(lines)) => {
                let sources = sequences::sources::<B>(map, rule, ends.clone().expect("a table"));
                Operand::cat(vec![lines, filled(rule.fill.unwrap_or(0), 1)], 1).select(1, sources)
            }
            (Rule::Sequences(rule), None) => filled(rule.fill.unwrap_or(0), map.output),
            (Rule::Keep, _) => unreachable!("kept axes are skipped"),
            (
                Rule::Pad { .. } | Rule::Slice { .. } | Rule::Repeat { .. } | Rule::Runs { .. },
                None,
            ) => {
                unreachable!("{:?} cannot make something of nothing", map.rule)
            }
        });
    }
    let x = x.expect("the result is not empty");
    if reads_input { x } else { link(x, input) }
}

/// Repeats the middle axis of `lines` by a table of one row, or of one for each item.
///
/// `lines` end in a row of zeros, which the outputs after the last run read.
fn in_runs<B: Backend>(lines: Operand<B>, ends: IntTensor<B>, outputs: usize) -> Operand<B> {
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

//! The index that each output of an axis of sequences reads, out of Burn's integer ops.

use burn::{
    backend::{Backend, TensorMetadata, tensor::IntTensor},
    tensor::Slice,
};

use super::runs::run_of_each;
use crate::{
    kernels::stock::support::bool_dtype,
    task::{AxisMap, SequenceRule},
};

/// An output that reads nothing gets the index `map.input`, where the caller has put the fill.
pub(super) fn sources<B: Backend>(
    map: &AxisMap,
    rule: SequenceRule,
    ends: IntTensor<B>,
) -> IntTensor<B> {
    let (device, dtype) = (ends.device(), ends.dtype().into());
    let (size, bools) = (rule.size as i64, bool_dtype::<B>(&device));
    let outputs = B::int_arange(0..map.output as i64, &device, dtype);
    let sequence = match rule.fill {
        Some(_) => B::int_div_scalar(outputs.clone(), size.into()),
        None => run_of_each::<B>(ends.clone(), rule.count, map.output),
    };
    let sequence = B::int_reshape(sequence, [map.output].into());

    // Sequence `i` is `edges[i]..edges[i + 1]`. An empty one follows the last.
    let last = B::int_slice(ends.clone(), &[Slice::from(rule.count - 1..rule.count)]);
    let edges = B::int_cat(vec![B::int_zeros([1].into(), &device, dtype), ends, last], 0);
    let next = B::int_add_scalar(sequence.clone(), 1.into());
    let packed = [&sequence, &next].map(|at| B::int_select(edges.clone(), 0, at.clone()));
    let padded = [sequence, next].map(|at| B::int_mul_scalar(at, size.into()));
    let (from, to) = if rule.fill.is_some() { (packed, padded) } else { (padded, packed) };

    let aligned = usize::from(rule.before);
    let source =
        B::int_add(B::int_sub(outputs.clone(), to[aligned].clone()), from[aligned].clone());
    let ([start, end], [_, written_end]) = (from, to);
    let outside = [
        B::int_lower(source.clone(), start, bools),
        B::int_greater_equal(source.clone(), end, bools),
        B::int_greater_equal(outputs, written_end, bools),
    ];
    let outside = outside.into_iter().reduce(B::bool_or).expect("there are three");
    B::int_mask_fill(source, outside, (map.input as i64).into())
}

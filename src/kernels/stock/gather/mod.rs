//! A gather as one stock op for each axis.

use burn::{
    backend::{Backend, TensorMetadata, tensor::IntTensor},
    tensor::{DType, FloatDType, IndexingUpdateOp, Shape, TensorData},
};

use crate::{
    kernels::stock::{
        operand::Operand,
        support::{around, cast, indices, link, middle, slice_of, widen},
    },
    task::{AxisMap, Edge, Origin, Padding, Rule},
};

/// The gathered elements, in no particular shape.
pub(super) fn run<B: Backend>(
    x: Operand<B>,
    maps: &[AxisMap],
    ends: Option<IntTensor<B>>,
) -> Operand<B> {
    let (dtype, device) = (x.dtype(), x.device());
    match x {
        // The gradient of a half float is summed in f32.
        Operand::Float(x) if B::ad_enabled(&device) && dtype.size() == 2 => {
            let y = by_axis::<B>(Operand::Float(widen::<B>(x)), maps, ends, dtype);
            Operand::Float(cast::<B>(y.float(), dtype))
        }
        x => by_axis(x, maps, ends, dtype),
    }
}

/// `fill_dtype` is the dtype that the maps' constants are written in.
fn by_axis<B: Backend>(
    input: Operand<B>,
    maps: &[AxisMap],
    ends: Option<IntTensor<B>>,
    fill_dtype: DType,
) -> Operand<B> {
    let (dtype, device) = (input.dtype(), input.device());
    let constant = |bits: u64, shape: [usize; 3]| {
        let bytes = bits.to_le_bytes()[..fill_dtype.size()].to_vec();
        let data = TensorData::from_bytes_vec(bytes, [1, 1, 1], fill_dtype);
        Operand::<B>::from_data(data.convert_dtype(dtype), &device).expand(shape)
    };
    // Stock ops are shaky on empty tensors, so `x` is `None` for as long as it is empty.
    let mut shape = input.shape();
    let mut x = (!shape.contains(&0)).then(|| input.clone());
    let mut reads_input = x.is_some();
    for (axis, map) in maps.iter().enumerate().filter(|(_, map)| map.rule != Rule::Keep) {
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
                let runs = run_of_each::<B>(ends.clone().expect("runs have a table"), map.output);
                Operand::cat(vec![lines, filled(0, 1)], 1).select(1, runs)
            }
            (rule, _) => unreachable!("{rule:?} cannot make something of nothing"),
        });
    }
    let x = x.expect("the result is not empty");
    if reads_input { x } else { link(x, input) }
}

/// For each of `len` outputs, how many runs have ended by then.
fn run_of_each<B: Backend>(ends: IntTensor<B>, len: usize) -> IntTensor<B> {
    let (device, dtype, runs) = (ends.device(), ends.dtype().into(), ends.shape());
    let zeros = B::int_zeros(Shape::new([len + 1]), &device, dtype);
    let ones = B::int_ones(runs.clone(), &device, dtype);
    let marks = B::int_select_assign(zeros, 0, ends, ones, IndexingUpdateOp::Add);
    running_total::<B>(B::int_slice(marks, &[(0..len).into()]), runs[0])
}

pub(super) fn scan<B: Backend>(
    counts: IntTensor<B>,
    len: usize,
    limit: usize,
    dtype: DType,
) -> IntTensor<B> {
    let own = counts.dtype();
    let largest = u64::MAX >> (64 - 8 * own.size() + usize::from(!own.is_uint()));
    let clamped = B::int_clamp(counts, 0.into(), largest.min(limit as u64).into());
    let counts = match own == dtype {
        true => clamped,
        // Burn's remote server panics on `int_cast`.
        false if B::supports_dtype(&clamped.device(), DType::F64) => {
            B::float_into_int(B::int_into_float(clamped, FloatDType::F64), dtype.into())
        }
        false => B::int_cast(clamped, dtype.into()),
    };
    running_total::<B>(B::int_expand(counts, Shape::new([len])), limit)
}

/// A running total that stops at `limit`, by doubling. Burn's `cumsum` could overflow, and is
/// quadratic on a GPU.
fn running_total<B: Backend>(mut x: IntTensor<B>, limit: usize) -> IntTensor<B> {
    let (len, device, dtype) = (x.shape()[0], x.device(), x.dtype().into());
    let mut shift = 1;
    while shift < len {
        let zeros = B::int_zeros(Shape::new([shift]), &device, dtype);
        let earlier =
            B::int_cat(vec![zeros, B::int_slice(x.clone(), &[(0..len - shift).into()])], 0);
        // Subtracting the limit first keeps the sum within a signed dtype.
        let limit = limit as i64;
        let excess = B::int_add(B::int_sub_scalar(x, limit.into()), earlier);
        x = B::int_add_scalar(B::int_clamp_max(excess, 0.into()), limit.into());
        shift *= 2;
    }
    x
}

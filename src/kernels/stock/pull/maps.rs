//! A move's maps, as one stock op for each axis.

use burn::{
    backend::{Backend, TensorMetadata, tensor::IntTensor},
    tensor::{DType, Shape, TensorData},
};

use super::{runs::in_runs, sequences};
use crate::{
    kernels::stock::support::{around, indices, link, middle, slice_of},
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

//! Splits, lists and packed sequences in stock ops.

use std::ops::Range;

use burn::{
    backend::{Dispatch, ops::FloatTensorOps},
    tensor::{IndexingUpdateOp, Slice},
};
use burn_shapeops::{Reduce, Side};

use crate::{
    stock::{ManyForm, indices, number, on_axis},
    stock_patterns,
    support::{lists::ListOp, tensor::Any},
};

/// `outputs` are the shapes of the results. Indices are made here, outside the timing.
pub fn forms<'a>(op: &'a ListOp, inputs: &[Any], outputs: &'a [Vec<usize>]) -> Vec<ManyForm<'a>> {
    let (shape, device) = (inputs[0].shape(), inputs[0].device());
    let star = |pattern: &str| pattern.split_whitespace().position(|word| word == "*").unwrap();
    match op {
        ListOp::Split { dim, .. } => {
            vec![Box::new(cut(dim.rem_euclid(shape.len() as isize) as usize, &shape, outputs))]
        }
        ListOp::Unpack { pattern, .. } => vec![Box::new(cut(star(pattern), &shape, outputs))],
        ListOp::RearrangeSplit(pattern) => {
            let split = |rearrange: stock_patterns::Step| -> ManyForm {
                let cut = cut(0, &pattern.axes(&shape).output(), outputs);
                Box::new(move |x| cut(&[rearrange(x[0].clone())]))
            };
            stock_patterns::forms(pattern, &shape).into_iter().map(split).collect()
        }
        ListOp::RearrangeList(pattern) => {
            let joined = |rearrange: stock_patterns::Step| -> ManyForm {
                let item = [&[1], &shape[..]].concat();
                Box::new(move |x| {
                    let items = x.iter().map(|x| x.clone().reshape(&item[..]));
                    vec![rearrange(Any::cat(items.collect(), 0))]
                })
            };
            let stack = [&[inputs.len()], &shape[..]].concat();
            stock_patterns::forms(pattern, &stack).into_iter().map(joined).collect()
        }
        ListOp::Pack(pattern) => {
            let (axis, output) = (star(pattern), &outputs[0]);
            let flat = move |x: &Any| {
                let mut shape = output.clone();
                shape[axis] =
                    x.shape().num_elements() * output[axis] / output.iter().product::<usize>();
                x.clone().reshape(shape)
            };
            vec![Box::new(move |x| vec![Any::cat(x.iter().map(flat).collect(), axis)])]
        }
        ListOp::PadPacked { lengths, side, fill, .. } => {
            let output = &outputs[0][..];
            let rows = padded_rows(&lengths.list, output[1], *side);
            let mut sources = vec![shape[0]; output[0] * output[1]];
            rows.iter().cloned().flatten().enumerate().for_each(|(row, at)| sources[at] = row);
            let sources = indices(sources.into_iter(), &device);
            let row = [&[1], &shape[1..]].concat();
            let fill = vec![number(*fill); row.iter().product()];
            let fill = Any::new(&fill, &row, inputs[0].dtype(), &device);
            let border = fill.clone();
            let selected = move |x: &[Any]| {
                vec![
                    Any::cat(vec![x[0].clone(), fill.clone()], 0)
                        .select(0, &sources)
                        .reshape(output),
                ]
            };
            let concatenated = move |x: &[Any]| {
                let gap = |len: usize| border.clone().expand([&[len], &row[1..]].concat());
                let (mut pieces, mut read, mut written) = (Vec::new(), 0, 0);
                for rows in &rows {
                    pieces.extend([
                        gap(rows.start - written),
                        narrow(&x[0], 0, read..read + rows.len()),
                    ]);
                    (read, written) = (read + rows.len(), rows.end);
                }
                pieces.push(gap(output[0] * output[1] - written));
                vec![Any::cat(pieces, 0).reshape(output)]
            };
            vec![Box::new(selected), Box::new(concatenated)]
        }
        ListOp::PackPadded { lengths, side } => {
            let rows = padded_rows(&lengths.list, shape[1], *side);
            let sources = indices(rows.iter().cloned().flatten(), &device);
            let flat = |x: &Any| {
                let shape = x.shape();
                x.clone().reshape([&[shape[0] * shape[1]], &shape[2..]].concat())
            };
            let concatenated = move |x: &[Any]| {
                let x = flat(&x[0]);
                vec![Any::cat(rows.iter().map(|rows| narrow(&x, 0, rows.clone())).collect(), 0)]
            };
            vec![Box::new(move |x| vec![flat(&x[0]).select(0, &sources)]), Box::new(concatenated)]
        }
        ListOp::SegmentReduce { lengths, reduce } => segments(&lengths.list, *reduce, &inputs[0]),
    }
}

fn narrow(x: &Any, axis: usize, range: Range<usize>) -> Any {
    x.clone().slice(&on_axis(x.shape().len(), axis, Slice::from(range)))
}

/// Slices a tensor of shape `whole` along `axis`, into parts of these shapes.
fn cut<'a>(
    axis: usize,
    whole: &[usize],
    parts: &'a [Vec<usize>],
) -> impl Fn(&[Any]) -> Vec<Any> + use<'a> {
    let each = whole.iter().product::<usize>() / whole[axis];
    move |x| {
        let part = |end: &mut usize, shape: &Vec<usize>| {
            let start = std::mem::replace(end, *end + shape.iter().product::<usize>() / each);
            let part = narrow(&x[0], axis, start..*end);
            Some(if part.shape()[..] == shape[..] { part } else { part.reshape(&shape[..]) })
        };
        parts.iter().scan(0, part).collect()
    }
}

/// Where each sequence lies among the rows of a padded batch, once its first two axes are joined.
fn padded_rows(lengths: &[i64], size: usize, side: Side) -> Vec<Range<usize>> {
    let rows = |(index, &len): (usize, &i64)| {
        let start = index * size + if side == Side::Before { size - len as usize } else { 0 };
        start..start + len as usize
    };
    lengths.iter().enumerate().map(rows).collect()
}

/// A sum or a mean as a scatter. Any other reduction takes one call for each segment.
fn segments<'a>(lengths: &'a [i64], reduce: Reduce, like: &Any) -> Vec<ManyForm<'a>> {
    let (mut shape, dtype, device) = (like.shape(), like.dtype(), like.device());
    if let Reduce::Max | Reduce::Min = reduce {
        let extreme =
            if reduce == Reduce::Max { Dispatch::float_max_dim } else { Dispatch::float_min_dim };
        return vec![Box::new(move |x| {
            let segment = |end: &mut usize, &len: &i64| {
                *end += len as usize;
                Some(Any(extreme(narrow(&x[0], 0, *end - len as usize..*end).0, 0)))
            };
            vec![Any::cat(lengths.iter().scan(0, segment).collect(), 0)]
        })];
    }
    shape[0] = lengths.len();
    let owners =
        lengths.iter().enumerate().flat_map(|(i, &len)| std::iter::repeat_n(i, len as usize));
    let owners = indices(owners, &device);
    let counts: Vec<_> = lengths.iter().map(|&len| len as f64).collect();
    let counts =
        Any::new(&counts, &[&[shape[0]], &vec![1; shape.len() - 1][..]].concat(), dtype, &device);
    vec![Box::new(move |x| {
        let zeros = Dispatch::float_zeros(shape.clone(), device.as_dispatch(), dtype.into());
        let (owners, rows) = (owners.0.clone(), x[0].0.clone());
        let sums = Dispatch::float_select_assign(zeros, 0, owners, rows, IndexingUpdateOp::Add);
        vec![Any(if reduce == Reduce::Mean {
            Dispatch::float_div(sums, counts.0.clone())
        } else {
            sums
        })]
    })]
}

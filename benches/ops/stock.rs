//! The ways that a Burn user could write each op. The benchmark reports the fastest.

use burn::{
    backend::{
        Dispatch,
        ops::{FloatTensorOps, IntTensorOps},
    },
    tensor::{DType, Device, FloatDType, Slice, TensorData, ops::PadMode},
};
use burn_shapeops::{Border, Fill};

use crate::{
    stock_patterns, stock_resize, stock_windows,
    support::{
        op::{Blocks, Op, Statistics},
        tensor::Any,
    },
    views::materialised,
};

pub type Form<'a> = Box<dyn Fn(Any, Option<Any>) -> Any + 'a>;
/// A form with any number of inputs.
pub type ListForm<'a> = Box<dyn Fn(&[Any]) -> Any + 'a>;
/// A form with any number of inputs and of results.
pub type ManyForm<'a> = Box<dyn Fn(&[Any]) -> Vec<Any> + 'a>;

/// Index and statistics tensors are made here, outside the timing.
pub fn forms<'a>(op: &'a Op, shape: &'a [usize], dtype: DType, device: &Device) -> Vec<Form<'a>> {
    let axis = |dim: isize| dim.rem_euclid(shape.len() as isize) as usize;
    match op {
        Op::DepthToSpace(blocks) => vec![shuffle(blocks, shape, true)],
        Op::SpaceToDepth(blocks) => vec![shuffle(blocks, shape, false)],
        Op::Pattern(pattern) => {
            stock_patterns::forms(pattern, shape).into_iter().map(unary).collect()
        }
        Op::Sliding(call) => stock_windows::forms(call, shape, dtype, device),
        Op::Repeat { dim, counts } => repeat(dim.map(axis), counts, shape, device),
        Op::RepeatTensor { dim, counts, .. } => repeat(Some(axis(*dim)), counts, shape, device),
        Op::Pad { widths, borders } => pad(widths, borders, shape, dtype, device),
        Op::Resize(resizing) => {
            stock_resize::form(resizing, shape, dtype, device).map(unary).into_iter().collect()
        }
        Op::ToTensor(statistics) => to_tensor(statistics.as_ref(), shape.len(), device),
        Op::Normalize(_, statistics) => {
            let normalize = normalize(statistics, shape.len(), dtype, device);
            vec![unary(normalize)]
        }
        Op::SliceSum(dim, slice) => {
            let slices = on_axis(shape.len(), axis(*dim), *slice);
            let add = if dtype.is_float() { Dispatch::float_add } else { Dispatch::int_add };
            vec![Box::new(move |a: Any, b: Option<Any>| {
                let b = b.expect("a second input");
                let slices = burn::tensor::SliceArg::into_slices(&slices[..], &b.shape());
                Any(add(a.0, b.slice(&slices).0))
            }) as Form]
        }
        _ => Vec::new(),
    }
}

pub fn unary<'a>(form: impl Fn(Any) -> Any + 'a) -> Form<'a> {
    Box::new(move |x, _| form(x))
}

pub fn on_axis(rank: usize, axis: usize, slice: Slice) -> Vec<Slice> {
    (0..rank).map(|i| if i == axis { slice } else { Slice::full() }).collect()
}

pub fn indices(values: impl Iterator<Item = usize>, device: &Device) -> Any {
    let values: Vec<_> = values.map(|value| value as i32).collect();
    let shape = [values.len()];
    Any::from_data(
        TensorData::new(values, shape).convert_dtype(device.settings().int_dtype.into()),
        device,
    )
}

/// Reshape, permute, reshape.
fn shuffle<'a>(blocks: &Blocks, shape: &[usize], to_space: bool) -> Form<'a> {
    let (block, n) = (&blocks.block, blocks.block.len());
    let (leading, image) = shape.split_at(shape.len() - n - 1);
    let (channels, spatial) =
        if blocks.channels_last { (image[n], &image[..n]) } else { (image[0], &image[1..]) };
    let area: usize = block.iter().product();
    // Digits: 0 is the batch, 1 the channel, then the block's, then the spatial ones.
    let mut lens =
        vec![leading.iter().product(), if to_space { channels / area } else { channels }];
    lens.extend(block);
    lens.extend(
        spatial.iter().zip(block).map(|(len, size)| if to_space { *len } else { len / size }),
    );
    let mut depth: Vec<_> = (2..2 + n).collect();
    if blocks.swap_hw {
        depth.swap(n - 1, n - 2);
    }
    depth.insert(if blocks.crd { 0 } else { n }, 1);
    let arrange = |channel: Vec<usize>, mut axes: Vec<Vec<usize>>| {
        axes.insert(if blocks.channels_last { n } else { 0 }, channel);
        axes
    };
    let deep = arrange(depth, (0..n).map(|i| vec![2 + n + i]).collect());
    let wide = arrange(vec![1], (0..n).map(|i| vec![2 + n + i, 2 + i]).collect());
    let (from, to) = if to_space { (deep, wide) } else { (wide, deep) };
    let size = |digits: &[usize]| digits.iter().map(|&digit| lens[digit]).product::<usize>();
    let output: Vec<_> = leading.iter().copied().chain(to.iter().map(|axis| size(axis))).collect();
    let [from, to] =
        [from, to].map(|axes| [0].into_iter().chain(axes.concat()).collect::<Vec<_>>());

    let permute = stock_patterns::permutation(&lens, from, &to);
    unary(move |x| permute(x).reshape(&output[..]))
}

fn repeat<'a>(
    axis: Option<usize>,
    counts: &'a [i64],
    shape: &[usize],
    device: &Device,
) -> Vec<Form<'a>> {
    let (shape, axis) =
        axis.map_or((vec![shape.iter().product()], 0), |axis| (shape.to_vec(), axis));
    let runs = counts.iter().cycle().take(shape[axis]).enumerate();
    let sources =
        indices(runs.flat_map(|(i, &count)| std::iter::repeat_n(i, count as usize)), device);
    let mut output = shape.clone();
    output[axis] = sources.shape()[0];
    let [rows, cell] =
        [&shape[..=axis], &shape[axis + 1..]].map(|lens| lens.iter().product::<usize>());
    let mut forms = vec![unary(move |x| x.reshape(&shape[..]).select(axis, &sources))];
    if let &[count] = counts {
        let (count, joined) = (count as usize, output.clone());
        forms.push(unary(move |x| {
            x.reshape([rows, 1, cell]).expand([rows, count, cell]).reshape(&output[..])
        }));
        forms.push(unary(move |x| {
            Any::cat(vec![x.reshape([rows, 1, cell]); count], 1).reshape(&joined[..])
        }));
    }
    forms
}

pub fn number(fill: Fill) -> f64 {
    crate::support::op::float(&serde_json::to_value(fill).expect("a fill is JSON"))
}

pub fn pad<'a>(
    widths: &[(i64, i64)],
    borders: &[Border],
    shape: &'a [usize],
    dtype: DType,
    device: &Device,
) -> Vec<Form<'a>> {
    let unsigned = |&(before, after): &(i64, i64)| {
        Some((usize::try_from(before).ok()?, usize::try_from(after).ok()?))
    };
    let Some(pairs) = widths.iter().map(unsigned).collect::<Option<Vec<_>>>() else {
        return Vec::new();
    };
    let padded: Vec<_> = (0..shape.len())
        .filter(|&axis| pairs[axis] != (0, 0))
        .map(|axis| (axis, pairs[axis], borders[axis]))
        .collect();
    let mut forms = Vec::new();

    let mode = match padded
        .first()
        .map(|axis| axis.2)
        .filter(|first| padded.iter().all(|axis| axis.2 == *first))
    {
        Some(Border::Constant(before, after)) if before == after => {
            Some(PadMode::Constant(number(before) as f32))
        }
        Some(Border::Reflect) => Some(PadMode::Reflect),
        Some(Border::Edge) => Some(PadMode::Edge),
        _ => None,
    };
    if let Some(mode) = mode {
        let pad = if dtype.is_float() { Dispatch::float_pad } else { Dispatch::int_pad };
        forms.push(unary(move |x| Any(pad(x.0, &pairs, mode))));
    }

    let source = |border, len: isize, p: isize| match border {
        Border::Edge => Some(p.clamp(0, len - 1)),
        Border::Wrap => Some(p.rem_euclid(len)),
        Border::Reflect => Some(len - 1 - (p.rem_euclid((2 * len - 2).max(1)) - (len - 1)).abs()),
        Border::Symmetric => Some(p.rem_euclid(2 * len).min(2 * len - 1 - p.rem_euclid(2 * len))),
        _ => None,
    };
    let sources = |axis: usize, border, range: std::ops::Range<isize>| {
        let sources: Option<Vec<_>> =
            range.map(|p| source(border, shape[axis] as isize, p)).collect();
        sources.map(|sources| indices(sources.into_iter().map(|p| p as usize), device))
    };
    let whole = padded.iter().map(|&(axis, (before, after), border)| {
        Some((axis, sources(axis, border, -(before as isize)..(shape[axis] + after) as isize)?))
    });
    if let Some(selects) = whole.collect::<Option<Vec<_>>>() {
        forms.push(unary(move |x| {
            selects.iter().fold(x, |x, (axis, sources)| x.select(*axis, sources))
        }));
    }

    // Joining the two borders to the tensor, each a constant or a selection.
    let sides = padded.iter().map(|&(axis, (before, after), border)| {
        let len = shape[axis] as isize;
        let ranges = [-(before as isize)..0, len..len + after as isize].into_iter().enumerate();
        let side = |(side, range): (usize, std::ops::Range<isize>)| match border {
            _ if range.is_empty() => Some(None),
            Border::Constant(before, after) => {
                let value = Any::new(
                    &[number([before, after][side])],
                    &vec![1; shape.len()],
                    dtype,
                    device,
                );
                Some(Some(unary(move |x| {
                    let mut shape = x.shape();
                    shape[axis] = range.len();
                    value.clone().expand(shape)
                })))
            }
            _ => sources(axis, border, range)
                .map(|sources| Some(unary(move |x| x.select(axis, &sources)))),
        };
        Some((axis, ranges.map(side).collect::<Option<Vec<_>>>()?))
    });
    if let Some(sides) = sides.collect::<Option<Vec<_>>>() {
        forms.push(unary(move |x| {
            sides.iter().fold(x, |x, (axis, sides)| {
                let side = |i: usize| sides[i].as_ref().map(|side| side(x.clone(), None));
                Any::cat([side(0), Some(x.clone()), side(1)].into_iter().flatten().collect(), *axis)
            })
        }));
    }
    forms
}

pub fn normalize(
    statistics: &Statistics,
    rank: usize,
    dtype: DType,
    device: &Device,
) -> impl Fn(Any) -> Any + use<> {
    let [mean, std] = [&statistics.mean, &statistics.std].map(|values| {
        let mut shape = vec![1; rank];
        shape[rank - 3] = values.len();
        Any::new(values, &shape, dtype, device).0
    });
    move |x| Any(Dispatch::float_div(Dispatch::float_sub(x.0, mean.clone()), std.clone()))
}

/// The pixels can be laid out as planes before the conversion or after it.
fn to_tensor<'a>(statistics: Option<&Statistics>, rank: usize, device: &Device) -> Vec<Form<'a>> {
    let form = |planes_first: bool| {
        let normalize =
            statistics.map(|statistics| normalize(statistics, rank, DType::F32, device));
        let mut axes: Vec<_> = (0..rank).collect();
        axes[rank - 3..].rotate_right(1);
        unary(move |x| {
            let x = if planes_first { materialised(x.permute(&axes)) } else { x };
            let x = if x.dtype().is_float() {
                x.0
            } else {
                Dispatch::int_into_float(x.0, FloatDType::F32)
            };
            let x = Any(Dispatch::float_div_scalar(x, 255.into()));
            let x = if planes_first { x } else { x.permute(&axes) };
            normalize.iter().fold(x, |x, normalize| normalize(x))
        })
    };
    vec![form(true), form(false)]
}

//! The ways that a `Batcher` could build its batch from stock Burn ops.

use std::ops::Range;

use burn::{
    backend::{
        Dispatch,
        ops::{FloatTensorOps, IntTensorOps},
    },
    prelude::*,
    tensor::{DType, Slice, ops::PadMode},
};

use crate::{
    stock::{ListForm, indices, normalize, number},
    support::{
        batch::{Batch, Image, Images},
        tensor::Any,
    },
    views::materialised,
};

/// `output` is the shape of the batch. Constants are made here, outside the timing.
pub fn forms<'a>(
    batch: &'a Batch,
    inputs: &[Any],
    output: &'a [usize],
    device: &Device,
) -> Vec<ListForm<'a>> {
    match batch {
        Batch::Rows { dim, counts, .. } => {
            let axis = dim.rem_euclid(output.len() as isize) as usize;
            rows(counts, &inputs[0], axis, output)
        }
        Batch::Stack { fill, before, .. } => stack(number(*fill), *before, &inputs[0], output),
        Batch::Images(batch) => windows(batch, output, device),
    }
}

fn constant(value: f64, rank: usize, like: &Any) -> Any {
    Any::new(&[value], &vec![1; rank], like.dtype(), &like.device())
}

fn stack<'a>(fill: f64, before: bool, like: &Any, output: &'a [usize]) -> Vec<ListForm<'a>> {
    let (size, dtype) = (&output[1..], like.dtype());
    let widths = move |item: &Any| -> Vec<_> {
        let missing = size.iter().zip(item.shape().to_vec()).map(|(full, own)| full - own);
        missing.map(|missing| if before { (missing, 0) } else { (0, missing) }).collect()
    };

    // The borders of the first axis are joined in the one `cat` that joins the items.
    let value = constant(fill, size.len(), like);
    let mut forms: Vec<ListForm> = vec![Box::new(move |items| {
        let parts = |x: Any, axis: usize| {
            let mut border = x.shape();
            border[axis] = size[axis] - border[axis];
            let border = (border[axis] > 0).then(|| value.clone().expand(border));
            let parts = if before { [border, Some(x)] } else { [Some(x), border] };
            parts.into_iter().flatten().collect::<Vec<_>>()
        };
        let widened = |x: Any, axis| match x.shape()[axis] < size[axis] {
            true => Any::cat(parts(x, axis), axis),
            false => x,
        };
        let items = items.iter().map(|x| (1..size.len()).rev().fold(x.clone(), widened));
        Any::cat(items.flat_map(|x| parts(x, 0)).collect(), 0).reshape(output)
    })];
    if dtype.is_bool() {
        return forms;
    }

    let pad = if dtype.is_float() { Dispatch::float_pad } else { Dispatch::int_pad };
    forms.push(Box::new(move |items| {
        let padded = |x: &Any| Any(pad(x.0.clone(), &widths(x), PadMode::Constant(fill as f32)));
        Any::cat(items.iter().map(padded).collect(), 0).reshape(output)
    }));

    let assign =
        if dtype.is_float() { Dispatch::float_slice_assign } else { Dispatch::int_slice_assign };
    forms.push(Box::new(move |items| {
        let (rows, device) = (output[0] * size[0], items[0].device());
        let shape: Shape = [rows].into_iter().chain(size[1..].iter().copied()).collect();
        let mut batch = match dtype.is_float() {
            true => Dispatch::float_full(shape, fill.into(), device.as_dispatch(), dtype.into()),
            false => {
                Dispatch::int_full(shape, (fill as i64).into(), device.as_dispatch(), dtype.into())
            }
        };
        for (index, x) in items.iter().enumerate() {
            let place = widths(x).into_iter().zip(size).map(|((a, b), len)| a..len - b);
            let mut place: Vec<_> = place.collect();
            place[0] = index * size[0] + place[0].start..index * size[0] + place[0].end;
            let place: Vec<_> = place.into_iter().map(Slice::from).collect();
            batch = assign(batch, &place, x.0.clone());
        }
        Any(batch).reshape(output)
    }));
    forms
}

/// The counts are a tensor, so what follows from them is timed too.
fn rows<'a>(
    counts: &'a Tensor<2, Int>,
    like: &Any,
    axis: usize,
    output: &'a [usize],
) -> Vec<ListForm<'a>> {
    let (items, len, size) = (output[0], like.shape()[axis], output[axis]);
    let [outer, inner] = [&output[1..axis], &output[axis + 1..]].map(|lens| lens.iter().product());
    // For each item, what each of its outputs reads: `len` past its end.
    let sources = move || {
        let row = counts.dims()[1];
        let counts: Vec<i64> = counts.to_data().iter().collect();
        let sources = |row: &[i64]| {
            let runs = (0..len).zip(row.iter().cycle());
            let runs = runs.flat_map(|(i, &count)| std::iter::repeat_n(i, count.max(0) as usize));
            runs.chain(std::iter::repeat(len)).take(size).collect()
        };
        counts.chunks(row).map(sources).collect::<Vec<Vec<_>>>()
    };
    let zero = constant(0.0, 3, like);
    let with_zeros = move |x: &Any| {
        let parts = [
            x.clone().reshape([items * outer, len, inner]),
            zero.clone().expand([items * outer, 1, inner]),
        ];
        Any::cat(parts.into(), 1)
    };

    let extended = with_zeros.clone();
    let mut forms: Vec<ListForm> = vec![Box::new(move |x| {
        let (x, sources) = (extended(&x[0]), sources());
        let lines = 0..items * outer;
        let flat =
            lines.flat_map(|line| sources[line / outer].iter().map(move |i| line * (len + 1) + i));
        let flat = indices(flat, &x.device());
        x.reshape([items * outer * (len + 1), inner]).select(0, &flat).reshape(output)
    })];
    let extended = with_zeros.clone();
    forms.push(Box::new(move |x| {
        let x = extended(&x[0]);
        let item = |(item, sources): (usize, Vec<usize>)| {
            let lines = [(item * outer..(item + 1) * outer).into(), Slice::full(), Slice::full()];
            x.clone().slice(&lines).select(1, &indices(sources.into_iter(), &x.device()))
        };
        Any::cat(sources().into_iter().enumerate().map(item).collect(), 0).reshape(output)
    }));
    if !like.dtype().is_float() {
        return forms;
    }
    forms.push(Box::new(move |x| {
        let x = with_zeros(&x[0]).reshape([items, outer, len + 1, inner]);
        let index = indices(sources().into_iter().flatten(), &x.device());
        let index = index.reshape([items, 1, size, 1]).expand([items, outer, size, inner]);
        Any(Dispatch::float_gather(2, x.0, index.0)).reshape(output)
    }));
    // VITS multiplies by an alignment of zeros and ones, and reads nothing back.
    forms.push(Box::new(move |x| {
        let (dtype, counts) = (x[0].dtype(), counts.clone().clamp_min(0).expand([items, len]));
        let ends = counts.clone().cumsum(1);
        let positions = Tensor::<1, Int>::arange(0..size as i64, &counts.device());
        let before = |ends: Tensor<2, Int>| {
            let positions = positions.clone().reshape([1, 1, size]);
            positions.lower(ends.reshape([items, len, 1])).float().cast(dtype)
        };
        let alignment = before(ends.clone()) - before(ends - counts);
        let y = match inner {
            1 => {
                let x = Tensor::<3>::from_dispatch(x[0].clone().reshape([items, outer, len]).0);
                x.matmul(alignment).into_dispatch()
            }
            _ => {
                let x = Tensor::from_dispatch(x[0].clone().reshape([items, outer, len, inner]).0);
                alignment.transpose().unsqueeze_dim::<4>(1).matmul(x).into_dispatch()
            }
        };
        Any(y).reshape(output)
    }));
    forms
}

/// Each image is cropped as its rows are copied into a `TensorData`, which has to be made anyway.
fn windows<'a>(batch: &'a Images, output: &'a [usize], device: &Device) -> Vec<ListForm<'a>> {
    let Images { images, size, statistics, fill, .. } = batch;
    // Burn has no resize that antialiases, and its pads take tensors only.
    if images.iter().any(|image| image.resized.is_some() || image.border.is_some()) {
        return Vec::new();
    }
    let (channels, sample) = (output[1], images[0].samples.dtype());
    let pixel = channels * sample.size();
    // Uploads pixels `(N, H, W, C)`. They are laid out as planes before the conversion or after it.
    let converter = |planes_first: bool| {
        let (normalize, device) = (normalize(statistics, 4, DType::F32, device), device.clone());
        move |bytes: Vec<u8>, shape: [usize; 4]| {
            let data = TensorData::from_bytes_vec(bytes, shape, sample);
            let stored = if device.supports_dtype(sample) { sample } else { DType::I32 };
            let x = Any::from_data(data.convert_dtype(stored), &device).permute(&[0, 3, 1, 2]);
            let x =
                Tensor::<4, Int>::from_dispatch(if planes_first { materialised(x).0 } else { x.0 });
            normalize(Any((x.float() / ((1 << (8 * sample.size())) - 1)).into_dispatch()))
        }
    };
    let border = fill.as_ref().map(|fill| {
        let fill = fill.iter().copied().cycle().take(channels).collect();
        TensorData::new(fill, [channels]).convert_dtype(sample).as_bytes().to_vec()
    });
    let whole = images.iter().all(|image| image.covered(*size) == size.map(|len| 0..len));

    let mut forms: Vec<ListForm> = Vec::new();
    for planes_first in [true, false] {
        if let Some(border) = border.clone().or(whole.then(|| vec![0; pixel])) {
            let convert = converter(planes_first);
            forms.push(Box::new(move |_| {
                let mut bytes = border.repeat(images.len() * size[0] * size[1]);
                for (image, slot) in images.iter().zip(bytes.chunks_mut(size[0] * size[1] * pixel))
                {
                    let [rows, columns] = shown(image, *size);
                    for (y, line) in rows.zip(lines(image, *size)) {
                        let to = &mut slot[(y * size[1] + columns.start) * pixel..][..line.len()];
                        copy_line(line, to, pixel, image.mirror);
                    }
                }
                convert(bytes, [images.len(), size[0], size[1], channels])
            }));
        }
        let (convert, device) = (converter(planes_first), device.clone());
        let border = border.clone().map(|border| convert(border, [1, 1, 1, channels]));
        forms.push(Box::new(move |_| {
            let mut batch = match &border {
                Some(border) => {
                    Tensor::from_dispatch(materialised(border.clone().expand(output)).0)
                }
                None => Tensor::<4>::zeros(output, &device),
            };
            for (index, image) in images.iter().enumerate() {
                let [rows, columns] = shown(image, *size);
                if !rows.is_empty() && !columns.is_empty() {
                    let bytes = lines(image, *size).collect::<Vec<_>>().concat();
                    let x = convert(bytes, [1, rows.len(), columns.len(), channels]);
                    let x = Tensor::from_dispatch(if image.mirror { x.flip(&[3]).0 } else { x.0 });
                    batch = batch.slice_assign([index..index + 1, 0..channels, rows, columns], x);
                }
            }
            Any(batch.into_dispatch())
        }));
    }
    forms
}

/// The rows and the columns of the result that show the image.
fn shown(image: &Image, size: [usize; 2]) -> [Range<usize>; 2] {
    let [rows, Range { start, end }] = image.covered(size);
    [rows, if image.mirror { size[1] - end..size[1] - start } else { start..end }]
}

/// The bytes that the window covers of each row.
fn lines(image: &Image, size: [usize; 2]) -> impl Iterator<Item = &[u8]> {
    let [rows, columns] = image.covered(size);
    let (channels, width) = (image.shape[2], image.samples.dtype().size());
    let left = (image.crop[1] + columns.start).wrapping_add_signed(image.origin[1]);
    let (bytes, len) = (image.samples.as_bytes(), columns.len() * channels * width);
    rows.filter(move |_| len > 0).map(move |y| {
        let first = (image.crop[0] + y).wrapping_add_signed(image.origin[0]) * image.row_stride
            + left * channels;
        &bytes[first * width..][..len]
    })
}

fn copy_line(from: &[u8], to: &mut [u8], pixel: usize, mirror: bool) {
    match (mirror, pixel) {
        (false, _) => to.copy_from_slice(from),
        // A user knows the size of a pixel when the program is compiled.
        (true, 3) => {
            let pixels = to.as_chunks_mut::<3>().0.iter_mut().zip(from.as_chunks().0.iter().rev());
            pixels.for_each(|(to, from)| *to = *from);
        }
        (true, _) => {
            to.copy_from_slice(from);
            to.reverse();
            to.chunks_exact_mut(pixel).for_each(<[u8]>::reverse);
        }
    }
}

//! Joins many tensors into one, and splits one into many.

use std::{ops::Range, sync::OnceLock};

use super::{
    memory::{
        buffer::{LINE, StackBuffer, Writer, Written},
        threads,
        vector::{PAIR, vectorized},
        view::{HostTensor, View},
    },
    output,
    pull::{self, Gather},
};
use crate::{
    error::{Call, Error},
    kernels::trace,
    layout::Source,
    task::Parts,
};

/// Parts that fill fewer bytes of a row, on average, are staged.
const STAGED_BELOW: usize = 512;
/// The bytes that are staged at a time. Each thread has them on its stack.
const STAGE: usize = 64 << 10;

/// The parts of `x` that are `wanted`. One that is a single stretch of `x` is a view, and any other
/// has memory of its own, which Flex's ops can then write over.
pub(crate) fn split<T: HostTensor + Send>(
    parts: &Parts,
    x: T,
    wanted: &[bool],
) -> Result<Vec<Option<T>>, Error> {
    let (call, view) = (Call::new(parts.op, &parts.whole), x.view());
    let width = view.dtype.size();
    let source = |index| Source::split(parts, index, view.offset, &view.strides);
    let mut results: Vec<Option<T>> = call.reserve(parts.count())?;
    let (mut copied, mut bytes) = (call.reserve(parts.count())?, 0);
    for (index, shape) in parts.shapes.iter().enumerate() {
        let run = (wanted[index] && !shape.contains(&0)).then(|| source(index));
        let shared = run.filter(Source::is_one_run).and_then(|run| x.stretch(run.offset, shape));
        if wanted[index] && shared.is_none() {
            copied.push((index, OnceLock::new()));
            bytes += shape.num_elements() * width;
        }
        results.push(shared);
    }
    let copy = |(index, result): &(usize, OnceLock<_>)| {
        result.get_or_init(|| {
            output::new(call, &parts.shapes[*index], view.dtype, &mut |out| {
                pull::run(view.bytes, width, &mut source(*index), &[], out)
            })
        });
    };
    // Threads share each large part, and share out the small ones.
    match threads::count(bytes / copied.len().max(1)) {
        1 => threads::for_each_range(copied.len(), bytes, |range| {
            copied[range].iter().for_each(copy)
        }),
        _ => copied.iter().for_each(copy),
    }
    for (index, result) in copied {
        results[index] = Some(T::from_data(result.into_inner().expect("each was copied")?));
    }
    Ok(results)
}

/// The whole, which must not be empty. A missing part gives zeros, and one at least must be there.
pub(crate) fn join<T: HostTensor>(parts: &Parts, items: &[Option<T>]) -> Result<T, Error> {
    let call = Call::new(parts.op, &[]);
    let dtype = items.iter().flatten().next().expect("a part is given").view().dtype;
    let ([rows, row_len], width) = (parts.matrix(), dtype.size());
    let source = |index: usize| match items[index].as_ref().map(T::view) {
        Some(View { bytes, offset, strides, .. }) => {
            (bytes, Source::joined(parts, index, offset, &strides))
        }
        None => (&[][..], Source::zeros(parts, index)),
    };
    let write: &mut dyn for<'a> FnMut(Writer<'a>) -> Written<'a> = &mut |out| {
        let bytes = out.room();
        if rows == 1 {
            // Each part is read once, so its gather need not be kept.
            trace("join: end to end");
            let in_turn = parts.count() / threads::count(bytes);
            return out.in_parts(LINE, bytes, |place, out| {
                for (index, range) in pieces(parts, place.start / width..place.end / width) {
                    let (input, source) = source(index);
                    Gather::among(in_turn, input, width, &source.axes, &[]).write(
                        source.offset,
                        range,
                        out,
                    );
                }
            });
        }
        let sources: Vec<_> = (0..parts.count()).map(source).collect();
        let gathers: Vec<_> = sources
            .iter()
            .map(|(input, from)| Gather::new(input, width, &from.axes, &[]))
            .collect();
        let read = |index: usize, range, out: &mut Writer| {
            gathers[index].write(sources[index].1.offset, range, out);
        };
        let row = row_len * width;
        if row < STAGED_BELOW * parts.count() && 2 * row <= STAGE {
            trace("join: staged");
            return staged(parts, width, read, out);
        }
        trace("join: in turns");
        out.in_parts(LINE, bytes, |place, out| {
            for (index, range) in pieces(parts, place.start / width..place.end / width) {
                read(index, range, out);
            }
        })
    };
    output::new(call, &parts.whole, dtype, write).map(T::from_data)
}

/// What these elements of the whole are made of, in order: a part's index, and a range of the
/// elements that this part gives to the whole.
fn pieces(parts: &Parts, mut range: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
    let [_, row_len] = parts.matrix();
    let (mut row, mut column) = (range.start / row_len, range.start % row_len);
    let mut index = parts.at_column(column);
    std::iter::from_fn(move || {
        if range.is_empty() {
            return None;
        }
        if index == parts.count() {
            (row, column, index) = (row + 1, 0, 0);
        }
        let columns = parts.columns(index);
        let start = row * columns.len() + column - columns.start;
        let len = range.len().min(columns.end - column);
        (range.start, column, index) = (range.start + len, columns.end, index + 1);
        Some((index - 1, start..start + len))
    })
    .filter(|(_, range)| !range.is_empty())
}

/// Joins parts that each fill a few bytes of a row, for which `read` would cost too much.
///
/// So `read` writes many rows of each part to the stack, one part after the other. Those are then
/// interleaved: by a pull if all parts are equally wide, and otherwise piece by piece.
fn staged<'a>(
    parts: &Parts,
    width: usize,
    read: impl Fn(usize, Range<usize>, &mut Writer) + Sync,
    out: Writer<'a>,
) -> Written<'a> {
    let ([_, row_len], bytes) = (parts.matrix(), out.room());
    let all = (0..parts.count()).map(|index| (index, parts.columns(index)));
    let (filled, columns): (Vec<_>, Vec<_>) =
        all.filter(|(_, columns)| !columns.is_empty()).unzip();
    let each = Some(columns[0].len()).filter(|&len| columns.iter().all(|c| c.len() == len));
    let row = row_len * width;
    out.in_parts(row, bytes, |place, out| {
        // The spare line is for the loads that begin near the end.
        let mut buffer = StackBuffer::<{ STAGE + LINE }>::new();
        let (first, last) = (place.start / row, place.end / row);
        for start in (first..last).step_by(STAGE / row) {
            let rows = (STAGE / row).min(last - start);
            let stage = buffer.stage(|stage| {
                for (&index, len) in filled.iter().zip(columns.iter().map(Range::len)) {
                    read(index, start * len..(start + rows) * len, stage);
                }
                stage.fill(0, LINE);
            });
            let Some(each) = each else {
                vectorized!(_ => out.in_registers(|out| interleave(stage, &columns, [rows, width], out)));
                continue;
            };
            let axes = [(rows, each), (columns.len(), rows * each), (each, 1)];
            let mut source = Source::view(0, axes.map(|(len, stride)| (len, stride as isize)));
            out.append(rows * row, |out| pull::run(stage, width, &mut source, &[], out));
        }
    })
}

/// Writes `rows` rows, of elements of `width` bytes, out of a stage that holds each part's in turn.
#[inline(always)]
fn interleave(stage: &[u8], columns: &[Range<usize>], [rows, width]: [usize; 2], out: &mut Writer) {
    for row in 0..rows {
        for columns in columns {
            let bytes = columns.len() * width;
            let start = rows * columns.start * width + row * bytes;
            let (from, pairs) = (&stage[start..], bytes.div_ceil(PAIR));
            match pairs * PAIR <= out.room() {
                true => out.extend_front(
                    pairs,
                    bytes,
                    #[inline(always)]
                    |pair| from.as_chunks::<PAIR>().0[pair],
                ),
                false => out.copy(&from[..bytes]),
            }
        }
    }
}

//! Adds a slice of one tensor to another.

mod rows;

use std::ops::Range;

use burn::tensor::DType;
use bytemuck::cast_slice_mut;

use self::rows::{AddedRows, add};
use crate::{
    kernels::{
        cpu::{
            memory::{
                buffer::{LINE, SCRATCH, Scratch, Writer, Written},
                dtype::with_type,
                threads,
                vector::VECTOR,
                view::View,
            },
            pull::Stream,
        },
        trace,
    },
    layout::{Axis, Source, Space, Strides, strides},
    task::AxisMap,
};

/// `a + b[maps]`
pub(crate) fn run<'a>(a: &View, b: &View, maps: &[AxisMap], out: Writer<'a>) -> Written<'a> {
    let (width, bytes) = (a.dtype.size(), out.room());
    let mut sliced = b.strides.clone();
    let offset = b.offset + strides::slice(&mut sliced, maps);
    let space = Space::new([a.offset, offset], Space::axes(a.shape, [&a.strides, &sliced]));
    // Shorter rows are first gathered, many at a time.
    if space.row().strides == [1, 1] && (space.row().len * width >= VECTOR || space.axes.len() == 1)
    {
        trace("add: rows");
        let (in_bytes, len) =
            (|pair: [isize; 2]| pair.map(|at| at * width as isize), space.row().len * width);
        if len > SCRATCH {
            return out.in_parts(LINE, bytes / 2 * 3, |part, out| {
                for (starts, len) in space.rows(part.start / width..part.end / width) {
                    add(
                        a.dtype,
                        [a.bytes, b.bytes],
                        AddedRows::one(in_bytes(starts), len * width),
                        out,
                    );
                }
            });
        }
        let rows = Space::new(space.offsets, space.axes[..space.axes.len() - 1].iter().copied());
        return out.in_parts(len, bytes / 2 * 3, |part, out| {
            for (starts, count) in rows.rows(part.start / len..part.end / len) {
                let along = Axis { len: count, strides: in_bytes(rows.row().strides) };
                add(
                    a.dtype,
                    [a.bytes, b.bytes],
                    AddedRows { starts: in_bytes(starts), along, len },
                    out,
                );
            }
        });
    }
    let sources = [a.whole(), Source::gather(b.offset, &b.strides, maps)];
    let (first, second) =
        (Stream::new(a.bytes, width, &sources[0]), Stream::new(b.bytes, width, &sources[1]));
    out.in_parts(LINE, bytes / 2 * 3, |part, out| {
        second.for_each(0, part.start / width..part.end / width, usize::MAX, |start, terms| {
            first.for_each(0, start..start + terms.len() / width, usize::MAX, |at, values| {
                let row = AddedRows::one([0, ((at - start) * width) as isize], values.len());
                add(a.dtype, [values, terms], row, out);
            });
        });
    })
}

/// `a += b[maps]`, for a contiguous `a`.
pub(crate) fn in_place(a: &mut [u8], b: &View, maps: &[AxisMap]) {
    let (width, bytes) = (b.dtype.size(), a.len());
    let source = Source::gather(b.offset, &b.strides, maps);
    let stream = Stream::new(b.bytes, width, &source);
    threads::for_each_chunk(a, LINE, bytes / 2 * 3, |start, a| {
        let first = start / width;
        stream.for_each(0, first..first + a.len() / width, usize::MAX, |at, terms| {
            add_to(b.dtype, &mut a[(at - first) * width..][..terms.len()], terms);
        });
    });
}

/// `a[maps] += b`, for a contiguous `a`.
pub(crate) fn into_slice(a: &mut [u8], b: &View, maps: &[AxisMap]) {
    if b.shape.contains(&0) {
        return;
    }
    let shape: strides::Axes = maps.iter().map(|map| map.input).collect();
    let mut sliced: Strides = strides::contiguous(&shape);
    let offset = strides::slice(&mut sliced, maps);
    let space =
        Space::in_memory_order([offset, b.offset], Space::axes(b.shape, [&sliced, &b.strides]));
    let (width, len) = (b.dtype.size(), space.len());
    // A row that is added in vectors goes through a scratch buffer. Wide elements are so few to a
    // vector that this pays only in long rows.
    let shortest_row = if width < 4 { LINE } else { 8 * LINE };
    let work = |(range, start, a): (Range<usize>, isize, &mut [u8])| match space.row() {
        row if row.strides == [1, 1] && row.len * width >= shortest_row => {
            for ([to, from], len) in space.rows(range) {
                let sums = &mut a[(to - start) as usize * width..][..len * width];
                add_to(b.dtype, sums, &b.bytes[from as usize * width..][..len * width]);
            }
        }
        _ if b.dtype.is_float() => with_type!(floats, b.dtype, T => {
            add_each::<T>((cast_slice_mut(a), start), b.elements(), &space, range, |a, b| a + b)
        }),
        _ => with_type!(width, width, T => {
            add_each((cast_slice_mut(a), start), b.elements(), &space, range, |a: T, b| a.wrapping_add(b))
        }),
    };
    let tasks = threads::tasks(len * width / 2 * 3).min(len);
    if tasks == 1 {
        return work((0..len, 0, a));
    }
    // The offsets in `a` rise, so it can be cut where each range begins.
    let mut rest = a;
    let parts = (0..tasks).rev().map(|task| {
        let range = threads::share(len, task, tasks);
        let ([start, _], _) = space.rows(range.clone()).next().expect("no share is empty");
        (range, start, rest.split_off_mut(start as usize * width..).expect("offsets rise"))
    });
    threads::for_each(parts, work);
}

fn add_to(dtype: DType, sums: &mut [u8], terms: &[u8]) {
    let mut scratch = Scratch::new();
    for (sums, terms) in sums.chunks_mut(SCRATCH).zip(terms.chunks(SCRATCH)) {
        let staged =
            scratch.stage(|out| add(dtype, [sums, terms], AddedRows::one([0; 2], sums.len()), out));
        sums.copy_from_slice(staged);
    }
}

/// `sums += terms` one by one, for the elements in `range` of a space whose operands are those two.
/// `sums` begins at offset `start`.
fn add_each<T: Copy>(
    (sums, start): (&mut [T], isize),
    terms: &[T],
    space: &Space<2>,
    range: Range<usize>,
    add: impl Fn(T, T) -> T,
) {
    let strides = space.row().strides;
    for ([to, from], len) in space.rows(range) {
        for i in 0..len as isize {
            let sum = &mut sums[(to - start + i * strides[0]) as usize];
            *sum = add(*sum, terms[(from + i * strides[1]) as usize]);
        }
    }
}

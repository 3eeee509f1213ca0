//! Adds a slice of one tensor to another.

use std::{iter::once, ops::Range};

use burn::tensor::DType;
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fearless_simd::Simd;
use num_traits::WrappingAdd;

use super::accumulate::accumulate;
use crate::{
    kernels::cpu::{
        gather::stream::Stream,
        memory::{
            buffer::{LINE, SCRATCH, Scratch, Writer, Written},
            dtype::with_type,
            floats::{Float, map_lanes},
            threads,
            vector::vectorized,
            view::View,
        },
    },
    layout::{Source, Space, Strides, strides},
    task::AxisMap,
};

/// Rows of this many bytes are added where they lie. Shorter ones are first gathered, many at a time.
const LONG_ROW: usize = 96;

/// `a + b[maps]`
pub(crate) fn run<'a>(a: &View, b: &View, maps: &[AxisMap], out: Writer<'a>) -> Written<'a> {
    let (width, bytes) = (a.dtype.size(), out.room());
    let mut sliced = b.strides.clone();
    let offset = b.offset + strides::slice(&mut sliced, maps);
    let space = Space::new([a.offset, offset], Space::axes(a.shape, [&a.strides, &sliced]));
    if space.row().strides == [1, 1]
        && (space.row().len * width >= LONG_ROW || space.axes.len() == 1)
    {
        return out.in_parts(LINE, bytes / 2 * 3, |part, out| {
            add(a.dtype, [a.bytes, b.bytes], space.rows(part.start / width..part.end / width), out);
        });
    }
    let sources = [a.whole(), Source::gather(b.offset, &b.strides, maps)];
    let (first, second) =
        (Stream::new(a.bytes, width, &sources[0]), Stream::new(b.bytes, width, &sources[1]));
    out.in_parts(LINE, bytes / 2 * 3, |part, out| {
        second.for_each(0, part.start / width..part.end / width, usize::MAX, |start, terms| {
            first.for_each(0, start..start + terms.len() / width, usize::MAX, |at, values| {
                let row = ([0, (at - start) as isize], values.len() / width);
                add(a.dtype, [values, terms], once(row), out);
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
    let work = |(range, start, a): (Range<usize>, isize, &mut [u8])| match space.row() {
        row if row.strides == [1, 1] && row.len * width >= LINE => {
            for ([to, from], len) in space.rows(range) {
                let sums = &mut a[(to - start) as usize * width..][..len * width];
                add_to(b.dtype, sums, &b.bytes[from as usize * width..][..len * width]);
            }
        }
        _ if b.dtype.is_float() => with_type!(floats, b.dtype, T => {
            accumulate::<T>((cast_slice_mut(a), start), b.elements(), &space, range, |a, b| a + b)
        }),
        _ => with_type!(width, width, T => {
            accumulate((cast_slice_mut(a), start), b.elements(), &space, range, |a: T, b| a.wrapping_add(b))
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

/// Appends the sums of rows, each given by its offsets in the two terms and its length.
fn add(
    dtype: DType,
    [a, b]: [&[u8]; 2],
    rows: impl Iterator<Item = ([isize; 2], usize)>,
    out: &mut Writer,
) {
    #[inline(always)]
    fn floats<S: Simd, T: Float>(
        simd: S,
        [a, b]: [&[T]; 2],
        rows: impl Iterator<Item = ([isize; 2], usize)>,
        out: &mut Writer,
    ) {
        for ([in_a, in_b], len) in rows {
            let terms = [&a[in_a as usize..], &b[in_b as usize..]];
            map_lanes::<S, T, T, 2>(
                simd,
                terms,
                len,
                out,
                #[inline(always)]
                |[a, b]| a + b,
            );
        }
    }
    #[inline(always)]
    fn integers<T: Pod + WrappingAdd>(
        [a, b]: [&[T]; 2],
        rows: impl Iterator<Item = ([isize; 2], usize)>,
        out: &mut Writer,
    ) {
        for ([in_a, in_b], len) in rows {
            let (a, b) = (&a[in_a as usize..][..len], &b[in_b as usize..][..len]);
            out.extend(
                len,
                #[inline(always)]
                move |i| a[i].wrapping_add(&b[i]),
            );
        }
    }
    match dtype.is_float() {
        true => {
            with_type!(floats, dtype, T => vectorized!(simd => out.in_registers(#[inline(always)] |out| {
                floats::<_, T>(simd, [cast_slice(a), cast_slice(b)], rows, out);
            })))
        }
        // A wrapping sum is the same for signed and unsigned integers.
        false => {
            with_type!(width, dtype.size(), T => vectorized!(_ => integers::<T>([cast_slice(a), cast_slice(b)], rows, out)))
        }
    }
}

fn add_to(dtype: DType, sums: &mut [u8], terms: &[u8]) {
    let mut scratch = Scratch::new();
    for (sums, terms) in sums.chunks_mut(SCRATCH).zip(terms.chunks(SCRATCH)) {
        let staged = scratch
            .stage(|out| add(dtype, [sums, terms], once(([0; 2], sums.len() / dtype.size())), out));
        sums.copy_from_slice(staged);
    }
}

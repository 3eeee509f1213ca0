//! A nearest resize, which copies elements of any dtype.

use std::ops::Range;

use fearless_simd::{Simd, prelude::*};

use super::{axes::ResizeAxis, shuffles::TapShuffles};
use crate::{
    error::{Call, Error},
    kernels::{
        cpu::memory::{
            buffer::{LINE, Writer, Written},
            vector::{PAIR, Pair, VECTOR, load, vectorized},
            view::View,
        },
        recent::Measured,
        trace,
    },
    task::{Band, Sampling},
};

pub(super) struct Picks {
    /// The input that each output copies.
    sources: Vec<u32>,
    shuffles: Option<TapShuffles>,
}

impl Picks {
    /// `width` is the bytes of an element, if the axis is the last.
    pub fn new(call: Call, sampling: &Sampling, width: Option<usize>) -> Result<Self, Error> {
        let band = Band::<f32>::new(call, sampling)?;
        let mut sources = call.reserve(band.output())?;
        sources.extend(band.each(0..band.output()).map(|taps| taps[0].index));
        // With more shuffles than this, each would bring fewer than four elements.
        let shuffles = width.map(|width| TapShuffles::new(call, &band, width, PAIR / width / 4));
        let shuffles = shuffles.transpose()?.flatten().map(|new| new.filled(&band, |_, _, _| ()));
        Ok(Self { sources, shuffles })
    }
}

impl Measured for Picks {
    fn bytes(&self) -> usize {
        size_of_val(&self.sources[..]) + self.shuffles.as_ref().map_or(0, TapShuffles::bytes)
    }
}

impl ResizeAxis<Picks> {
    /// The offset in the input of what output `p` copies.
    #[inline(always)]
    fn offset(&self, p: usize) -> isize {
        self.table.as_ref().map_or(p, |picks| picks.sources[p] as usize) as isize * self.stride
    }
}

pub(super) fn run<'a>(x: &View, axes: &[ResizeAxis<Picks>], out: Writer<'a>) -> Written<'a> {
    // A last axis that is kept, and whose elements are adjacent, is copied as one large element.
    let (axes, depth) = match axes {
        [axes @ .., ResizeAxis { table: None, stride: 1, input, .. }] => (axes, *input),
        _ => (axes, 1),
    };
    let (along, outer) = axes.split_last().expect("an axis is resized");
    let shuffles = along.table.as_ref().and_then(|picks| picks.shuffles.as_ref());
    let shuffles = shuffles.filter(|_| along.stride == 1);
    trace(if shuffles.is_some() { "resize: picks by shuffles" } else { "resize: picks by copies" });
    let (width, unit) = (x.dtype.size(), ResizeAxis::kept(1, 0));
    let (rows, planes) = outer.split_last().unwrap_or((&unit, &[]));
    let picked = PickedRows { bytes: x.bytes, width, each: depth * width, rows, along };

    // An output brings in a whole cache line, unless the input has fewer.
    let lines = (out.room() / picked.each).saturating_mul(picked.each.max(LINE));
    let read = lines.min(x.shape.iter().product::<usize>().saturating_mul(width));
    let (len, moves) = (along.output, read.saturating_add(out.room()));
    out.in_parts(picked.each, moves, |part, out| {
        let (mut at, end) = (part.start / picked.each, part.end / picked.each);
        while at < end {
            let (row, first) = (at / len, at % len);
            let (mut plane, row) = (row / rows.output, row % rows.output);
            let mut offset = x.offset;
            for axis in planes.iter().rev() {
                offset += axis.offset(plane % axis.output);
                plane /= axis.output;
            }
            // The rest of a plane, or part of one row.
            let outputs = first..len.min(first + end - at);
            let count =
                if outputs.len() == len { ((end - at) / len).min(rows.output - row) } else { 1 };
            at += count * outputs.len();
            match shuffles {
                Some(shuffles) => vectorized!(simd => out.in_registers(#[inline(always)] |out| {
                    picked.shuffle(simd, shuffles, offset, row..row + count, outputs, out)
                })),
                None => vectorized!(_ => out.in_registers(#[inline(always)] |out| {
                    for row in row..row + count {
                        picked.copy(picked.start(offset, row), outputs.clone(), out);
                    }
                })),
            }
        }
    })
}

/// The two innermost axes.
struct PickedRows<'a> {
    bytes: &'a [u8],
    /// The bytes of an element, and those that each output along a row copies.
    width: usize,
    each: usize,
    rows: &'a ResizeAxis<Picks>,
    along: &'a ResizeAxis<Picks>,
}

impl PickedRows<'_> {
    /// The byte at which the source of this row begins, in the plane at `offset`.
    #[inline(always)]
    fn start(&self, offset: isize, row: usize) -> isize {
        (offset + self.rows.offset(row)) * self.width as isize
    }

    #[inline(always)]
    fn copy(&self, start: isize, outputs: Range<usize>, out: &mut Writer) {
        let Self { bytes, each, .. } = *self;
        let step = self.along.stride * self.width as isize;
        if let (Some(picks), ..=VECTOR) = (&self.along.table, each) {
            let (sources, room) = (&picks.sources[outputs.clone()], out.room());
            let vector = |i: usize| load::<u8, VECTOR>(bytes, start + sources[i] as isize * step);
            if room >= sources.len() * each + VECTOR {
                return out.extend_overlapping(sources.len(), each, vector);
            }
        }
        for p in outputs {
            let from = start + self.along.offset(p) * self.width as isize;
            let whole = bytes[from as usize..][..each - 1].as_chunks::<LINE>().0;
            out.extend(whole.len(), |i| whole[i]);
            let done = size_of_val(whole);
            out.push_front_of(load::<u8, LINE>(bytes, from + done as isize), each - done);
        }
    }

    #[inline(always)]
    fn shuffle<S: Simd>(
        &self,
        simd: S,
        shuffles: &TapShuffles,
        offset: isize,
        rows: Range<usize>,
        outputs: Range<usize>,
        out: &mut Writer,
    ) {
        let ((head, groups), each) = (shuffles.cover(&outputs), shuffles.per_group);
        let table = &shuffles.all[groups.start * each..groups.end * each];
        let Self { bytes, width, .. } = *self;
        let len = (outputs.end - head.end) * width;
        for row in rows {
            let start = self.start(offset, row);
            if !head.is_empty() {
                self.copy(start, head.clone(), out);
            }
            if each == 1 {
                out.extend_to(
                    len,
                    #[inline(always)]
                    |group| table[group].run(simd, bytes, start, width).to_array(),
                );
                continue;
            }
            out.extend_to(
                len,
                #[inline(always)]
                |group| {
                    let mut picked = Pair::splat(simd, 0);
                    for shuffle in &table[group * each..][..each] {
                        picked |= shuffle.run(simd, bytes, start, width);
                    }
                    picked.to_array()
                },
            );
        }
    }
}

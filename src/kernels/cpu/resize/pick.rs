//! A nearest resize, which copies elements of any dtype.

use std::ops::Range;

use bytemuck::Pod;
use fearless_simd::prelude::*;

use super::{axes::ResizeAxis, shuffles::TapShuffles};
use crate::{
    error::{Call, Error},
    kernels::{
        cpu::memory::{
            buffer::{LINE, Writer, Written},
            dtype::with_type,
            overread::{Overread, Overreader},
            vector::{PAIR, Pair, VECTOR, vectorized},
            view::View,
        },
        recent::Measured,
        trace,
    },
    task::{Band, Sampling},
};

pub(super) struct PickTable {
    /// The input that each output copies.
    sources: Vec<u32>,
    shuffles: Option<TapShuffles>,
}

impl PickTable {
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

impl Measured for PickTable {
    fn bytes(&self) -> usize {
        size_of_val(&self.sources[..]) + self.shuffles.as_ref().map_or(0, TapShuffles::bytes)
    }
}

impl ResizeAxis<PickTable> {
    /// The offset in the input of what output `p` copies.
    #[inline(always)]
    fn offset(&self, p: usize) -> isize {
        self.table.as_ref().map_or(p, |picks| picks.sources[p] as usize) as isize * self.stride
    }
}

pub(super) fn run<'a>(x: &View, axes: &[ResizeAxis<PickTable>], out: Writer<'a>) -> Written<'a> {
    with_type!(width, x.dtype.size(), T => of::<T>(x, axes, out))
}

fn of<'a, T: Pod + Sync>(x: &View, axes: &[ResizeAxis<PickTable>], out: Writer<'a>) -> Written<'a> {
    // A last axis that is kept, and whose elements are adjacent, is copied as one large element.
    let (axes, depth) = match axes {
        [axes @ .., ResizeAxis { table: None, stride: 1, input, .. }] => (axes, *input),
        _ => (axes, 1),
    };
    let (along, outer) = axes.split_last().expect("an axis is resized");
    let shuffles = along.table.as_ref().and_then(|picks| picks.shuffles.as_ref());
    let shuffles = shuffles.filter(|_| along.stride == 1);
    trace(if shuffles.is_some() { "resize: picks by shuffles" } else { "resize: picks by copies" });
    let (values, unit) = (Overread::new(x.elements::<T>()), ResizeAxis::kept(1, 0));
    let (rows, planes) = outer.split_last().unwrap_or((&unit, &[]));
    let (len, each) = (along.output, depth * size_of::<T>());

    // An output brings in a whole cache line, unless the input has fewer.
    let lines = (out.room() / each).saturating_mul(each.max(LINE));
    let read = lines.min(x.shape.iter().product::<usize>().saturating_mul(size_of::<T>()));
    let moves = read.saturating_add(out.room());
    out.in_parts(each, moves, |part, out| {
        let (mut at, end) = (part.start / each, part.end / each);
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
            let whole = outputs.len() == len;
            let count = if whole { ((end - at) / len).min(rows.output - row) } else { 1 };
            at += count * outputs.len();
            let starts = (row..row + count).map(|row| offset + rows.offset(row));
            match shuffles {
                Some(shuffles) => shuffle(values.loads(), starts, along, shuffles, outputs, out),
                None => copy(values.loads(), starts, along, depth, outputs, out),
            }
        }
    })
}

/// Appends these outputs of the rows that begin at `starts`. Each is `depth` adjacent elements.
fn copy<T: Pod>(
    values: Overreader<T>,
    starts: impl Iterator<Item = isize>,
    along: &ResizeAxis<PickTable>,
    depth: usize,
    outputs: Range<usize>,
    out: &mut Writer,
) {
    let (bytes, stride) = (depth * size_of::<T>(), along.stride);
    vectorized!(_ => out.in_registers(#[inline(always)] |out| {
        let sources = along.table.as_ref().map(|picks| &picks.sources[outputs.clone()]);
        for start in starts {
            if let Some(sources) = sources
                && bytes <= VECTOR
                && out.room() >= sources.len() * bytes + VECTOR
            {
                let from = |i: usize| start + sources[i] as isize * stride;
                match depth {
                    1 => out.extend(sources.len(), #[inline(always)] |i| values.at::<T>(from(i))),
                    _ => out.extend_overlapping(sources.len(), bytes, #[inline(always)] |i| {
                        values.at::<[u8; VECTOR]>(from(i))
                    }),
                }
                continue;
            }
            for p in outputs.clone() {
                let from = start + along.offset(p);
                out.extend_to(bytes, #[inline(always)] |line| {
                    values.at::<[u8; LINE]>(from + (line * LINE / size_of::<T>()) as isize)
                });
            }
        }
    }));
}

/// [`copy`], where the elements of a row are adjacent and each output is one of them.
fn shuffle<T: Pod>(
    values: Overreader<T>,
    starts: impl Iterator<Item = isize>,
    along: &ResizeAxis<PickTable>,
    shuffles: &TapShuffles,
    outputs: Range<usize>,
    out: &mut Writer,
) {
    let ((head, groups), each) = (shuffles.cover(&outputs), shuffles.per_group);
    let table = &shuffles.all[groups.start * each..groups.end * each];
    let bytes = (outputs.end - head.end) * size_of::<T>();
    vectorized!(simd => out.in_registers(#[inline(always)] |out| {
        for start in starts {
            out.extend(head.len(), |i| values.at::<T>(start + along.offset(head.start + i)));
            if each == 1 {
                out.extend_to(bytes, #[inline(always)] |group| {
                    table[group].run(simd, values, start).to_array()
                });
                continue;
            }
            out.extend_to(bytes, #[inline(always)] |group| {
                let mut picked = Pair::splat(simd, 0);
                for shuffle in &table[group * each..][..each] {
                    picked |= shuffle.run(simd, values, start);
                }
                picked.to_array()
            });
        }
    }));
}

//! Adds rows of two tensors, a pair of vectors at a time.

use burn::tensor::{DType, f16};
use bytemuck::cast;
use fearless_simd::{Simd, f32x8, f64x4, prelude::*, u16x16, u32x8, u64x4};

use crate::{
    kernels::cpu::memory::{
        buffer::Writer,
        floats::{Float, LANES, join_bf16, split_bf16},
        prefetch::{AHEAD, prefetch},
        vector::{PAIR, Pair, load, vectorized},
    },
    layout::Axis,
};

/// Evenly spaced rows of both terms. All of it counts bytes.
#[derive(Clone, Copy)]
pub(super) struct AddedRows {
    pub starts: [isize; 2],
    pub along: Axis<2>,
    pub len: usize,
}

impl AddedRows {
    pub fn one(starts: [isize; 2], len: usize) -> Self {
        Self { starts, along: Axis { len: 1, strides: [0; 2] }, len }
    }

    /// Both terms, from the start of this row on.
    #[inline(always)]
    fn terms<'a>(&self, [a, b]: [&'a [u8]; 2], row: usize) -> [&'a [u8]; 2] {
        let start = |term: usize| self.starts[term] + row as isize * self.along.strides[term];
        [&a[start(0) as usize..], &b[start(1) as usize..]]
    }
}

/// Appends the sums of the rows.
pub(super) fn add(dtype: DType, terms: [&[u8]; 2], rows: AddedRows, out: &mut Writer) {
    macro_rules! with {
        (|$a:ident, $b:ident| $sum:expr) => {
            vectorized!(simd => out.in_registers(#[inline(always)] |out| {
                each_row(terms, rows, out, #[inline(always)] |a, b| {
                    let ($a, $b) = (Pair::load_array(simd, a), Pair::load_array(simd, b));
                    $sum.bitcast::<Pair<_>>().to_array()
                })
            }))
        };
    }
    macro_rules! lanes {
        ($vector:ident) => {
            with!(|a, b| a.bitcast::<$vector<_>>() + b.bitcast::<$vector<_>>())
        };
    }
    match (dtype, dtype.size()) {
        (DType::F64, _) => lanes!(f64x4),
        (DType::F32 | DType::Flex32, _) => lanes!(f32x8),
        (DType::F16, _) => with!(|a, b| add_f16(a, b)),
        (DType::BF16, _) => with!(|a, b| add_bf16(a, b)),
        // A wrapping sum is the same for signed and unsigned integers.
        (_, 1) => lanes!(Pair),
        (_, 2) => lanes!(u16x16),
        (_, 4) => lanes!(u32x8),
        _ => lanes!(u64x4),
    }
}

#[inline(always)]
fn add_f16<S: Simd>(a: Pair<S>, b: Pair<S>) -> Pair<S> {
    let simd = a.simd;
    let [[a_low, a_high], [b_low, b_high]]: [[[f16; LANES]; 2]; 2] =
        cast([a.to_array(), b.to_array()]);
    let low = f16::narrow(simd, f16::widen(simd, a_low) + f16::widen(simd, b_low));
    let high = f16::narrow(simd, f16::widen(simd, a_high) + f16::widen(simd, b_high));
    Pair::load_array(simd, cast([low, high]))
}

#[inline(always)]
fn add_bf16<S: Simd>(a: Pair<S>, b: Pair<S>) -> Pair<S> {
    let (a, b) = (split_bf16(a.bitcast()), split_bf16(b.bitcast()));
    join_bf16([a[0] + b[0], a[1] + b[1]]).bitcast()
}

/// A row's last pair runs past its end. What it adds there is overwritten by the next row.
#[inline(always)]
fn each_row(
    [a, b]: [&[u8]; 2],
    AddedRows { starts, along, len }: AddedRows,
    out: &mut Writer,
    sum: impl Fn([u8; PAIR], [u8; PAIR]) -> [u8; PAIR],
) {
    // Short rows ask for a later row ahead of time, and long ones for a later part of themselves.
    let ahead = match along.len > 1 && len < 2 * AHEAD as usize {
        true => along.strides[1].wrapping_mul((AHEAD as usize).div_ceil(len) as isize),
        false => AHEAD,
    };
    // Rows near the end of a buffer have no room for a whole last pair. The rows before them are
    // counted here, so that their loop needs no such check. A single row is not worth counting.
    let pairs = len.div_ceil(PAIR);
    let fit = |left: isize, step: isize| match left - (pairs * PAIR) as isize {
        spare if spare >= 0 && step > 0 && along.len > 1 => (spare / step) as usize + 1,
        _ => 0,
    };
    let count = along.len.min(fit(out.room() as isize, len as isize));
    let count = count.min(fit(a.len() as isize - starts[0], along.strides[0]));
    let count = count.min(fit(b.len() as isize - starts[1], along.strides[1]));
    let whole = AddedRows { starts, along: Axis { len: count, ..along }, len };
    match pairs {
        1 => short_rows::<1>([a, b], whole, ahead, out, &sum),
        2 => short_rows::<2>([a, b], whole, ahead, out, &sum),
        3 => short_rows::<3>([a, b], whole, ahead, out, &sum),
        4 => short_rows::<4>([a, b], whole, ahead, out, &sum),
        _ => {
            for row in 0..count {
                add_pairs(whole.terms([a, b], row), [pairs, len], ahead, out, &sum);
            }
        }
    }
    for row in count..along.len {
        let [a, b] = whole.terms([a, b], row);
        let fit = pairs.min(a.len().min(b.len()).min(out.room()) / PAIR);
        add_pairs([a, b], [fit, len.min(fit * PAIR)], ahead, out, &sum);
        for at in (fit * PAIR..len).step_by(PAIR) {
            out.push_front_of(sum(load(a, at as isize), load(b, at as isize)), PAIR.min(len - at));
        }
    }
}

/// Adds the first `pairs` of both, and keeps `len` bytes, which must end within the last.
#[inline(always)]
fn add_pairs(
    [a, b]: [&[u8]; 2],
    [pairs, len]: [usize; 2],
    ahead: isize,
    out: &mut Writer,
    sum: &impl Fn([u8; PAIR], [u8; PAIR]) -> [u8; PAIR],
) {
    let (a, b) = (&a.as_chunks().0[..pairs], &b.as_chunks().0[..pairs]);
    let (lines_a, lines_b) = (a.as_chunks::<2>().0, b.as_chunks::<2>().0);
    let in_lines = len.min(lines_a.len() * 2 * PAIR);
    out.extend_front(
        lines_a.len(),
        in_lines,
        #[inline(always)]
        |i| {
            prefetch(lines_b[i][0].as_ptr(), ahead);
            [sum(lines_a[i][0], lines_b[i][0]), sum(lines_a[i][1], lines_b[i][1])]
        },
    );
    if pairs % 2 == 1 {
        out.push_front_of(sum(a[pairs - 1], b[pairs - 1]), len - in_lines);
    }
}

/// Adds rows that have `N` whole pairs in each buffer.
#[inline(always)]
fn short_rows<const N: usize>(
    [a, b]: [&[u8]; 2],
    AddedRows { starts: [mut in_a, mut in_b], along, len }: AddedRows,
    ahead: isize,
    out: &mut Writer,
    sum: &impl Fn([u8; PAIR], [u8; PAIR]) -> [u8; PAIR],
) {
    out.extend_overlapping(
        along.len,
        len,
        #[inline(always)]
        |_| {
            let (row_a, row_b) = (
                &a[in_a as usize..in_a as usize + N * PAIR],
                &b[in_b as usize..in_b as usize + N * PAIR],
            );
            prefetch(row_b.as_ptr(), ahead);
            let mut sums = [[0; PAIR]; N];
            for (i, pair) in sums.iter_mut().enumerate() {
                *pair = sum(row_a.as_chunks().0[i], row_b.as_chunks().0[i]);
            }
            (in_a, in_b) = (in_a + along.strides[0], in_b + along.strides[1]);
            sums
        },
    );
}

//! Adds rows of two tensors, a pair of vectors at a time.

use burn::tensor::{DType, f16};
use bytemuck::cast;
use fearless_simd::{Simd, f32x8, f64x4, prelude::*, u16x16, u32x8, u64x4};

use crate::{
    kernels::cpu::memory::{
        buffer::Writer,
        floats::{Float, LANES, join_bf16, split_bf16},
        program::{AHEAD, prefetch},
        vector::{PAIR, Pair, load, vectorized},
    },
    layout::Axis,
};

/// Evenly spaced rows of both terms. All of it counts bytes.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub starts: [isize; 2],
    pub along: Axis<2>,
    pub len: usize,
}

impl Rows {
    pub fn one(starts: [isize; 2], len: usize) -> Self {
        Self { starts, along: Axis { len: 1, strides: [0; 2] }, len }
    }
}

/// Appends the sums of the rows.
pub(super) fn add(dtype: DType, terms: [&[u8]; 2], rows: Rows, out: &mut Writer) {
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
    mut rows: Rows,
    out: &mut Writer,
    sum: impl Fn([u8; PAIR], [u8; PAIR]) -> [u8; PAIR],
) {
    let Rows { along, len, .. } = rows;
    let ahead = match along.len > 1 && len < 2 * AHEAD as usize {
        true => (AHEAD as usize).div_ceil(len) as isize * along.strides[1],
        false => AHEAD,
    };
    match len.div_ceil(PAIR) {
        1 => short_rows::<1>([a, b], &mut rows, ahead, out, &sum),
        2 => short_rows::<2>([a, b], &mut rows, ahead, out, &sum),
        3 => short_rows::<3>([a, b], &mut rows, ahead, out, &sum),
        4 => short_rows::<4>([a, b], &mut rows, ahead, out, &sum),
        _ => {}
    }
    for row in 0..rows.along.len as isize {
        let [in_a, in_b] =
            [0, 1].map(|term| (rows.starts[term] + row * along.strides[term]) as usize);
        let (a, b) = (&a[in_a..], &b[in_b..]);
        let fit = len.div_ceil(PAIR).min(a.len().min(b.len()).min(out.room()) / PAIR);
        let (pairs_a, pairs_b) = (&a.as_chunks().0[..fit], &b.as_chunks().0[..fit]);
        out.extend_front(
            fit,
            len.min(fit * PAIR),
            #[inline(always)]
            |i| {
                prefetch(b.as_ptr(), (i * PAIR) as isize + ahead);
                sum(pairs_a[i], pairs_b[i])
            },
        );
        for at in (fit * PAIR..len).step_by(PAIR) {
            out.push_front_of(sum(load(a, at as isize), load(b, at as isize)), PAIR.min(len - at));
        }
    }
}

/// Takes from `rows` those that have `N` whole pairs in each buffer, and adds them.
#[inline(always)]
fn short_rows<const N: usize>(
    [a, b]: [&[u8]; 2],
    rows: &mut Rows,
    ahead: isize,
    out: &mut Writer,
    sum: &impl Fn([u8; PAIR], [u8; PAIR]) -> [u8; PAIR],
) {
    let (Rows { starts: [mut in_a, mut in_b], along, len }, bytes) = (*rows, N * PAIR);
    let fit = |left: isize, step: isize| match left - bytes as isize {
        spare if spare >= 0 && step > 0 => (spare / step) as usize + 1,
        _ => 0,
    };
    let count = along.len.min(fit(out.room() as isize, len as isize));
    let count = count.min(fit(a.len() as isize - in_a, along.strides[0]));
    let count = count.min(fit(b.len() as isize - in_b, along.strides[1]));
    out.extend_overlapping(
        count,
        len,
        #[inline(always)]
        |_| {
            let (row_a, row_b) = (
                &a[in_a as usize..in_a as usize + bytes],
                &b[in_b as usize..in_b as usize + bytes],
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
    (rows.starts, rows.along.len) = ([in_a, in_b], along.len - count);
}

//! Reduces along sub-axes.

use bytemuck::cast_slice_mut;
use num_traits::AsPrimitive;
use smallvec::SmallVec;

use super::{
    gather_sum,
    terms::{Bits, Keys, Piece, Split, Terms},
};
use crate::{
    kernels::{
        cpu::{
            memory::{
                buffer::{Writer, Written},
                dtype::{repeated, with_type},
                floats::CHUNK,
                vector::vectorized,
                view::View,
            },
            output,
        },
        trace,
    },
    layout::{MappedAxis, Strides, sum_axes},
    task::{AxisMap, Number, Reducer, SubAxis},
};

pub(crate) fn run<'a>(
    x: &View,
    reducer: Reducer,
    sub_axes: &[SubAxis],
    out: Writer<'a>,
) -> Written<'a> {
    let width = x.dtype.size();
    if x.shape.contains(&0) {
        return output::repeat(repeated(Number::Float(f64::NAN).bits(x.dtype), width), out);
    }
    let split = Split::new(x, sub_axes);
    match reducer {
        Reducer::Sum if x.dtype.is_float() => float_sum(x, &split, 1, out),
        Reducer::Mean => {
            let mut means = float_sum(x, &split, split.reduced.len(), out);
            with_type!(floats, x.dtype, T => redo_overflows::<T>(x, &split, cast_slice_mut(&mut means)));
            means
        }
        Reducer::Sum => with_type!(width, width, T => {
            fold::<T>(x, &split, 0, |sum, term| sum.wrapping_add(term), |sum| sum, out)
        }),
        Reducer::Maximum | Reducer::Minimum => with_type!(width, width, T => {
            let keys = Keys::<T>::new(x.dtype, reducer);
            fold(x, &split, T::MIN, move |best, term| best.max(keys.key(term)), move |best| keys.bits(best), out)
        }),
    }
}

/// A float sum is the adjoint of a repeat along each reduced axis.
fn float_sum<'a>(x: &View, split: &Split, divisor: usize, out: Writer<'a>) -> Written<'a> {
    let repeated = |axis: &MappedAxis| MappedAxis { map: AxisMap::repeat(1, axis.len()), ..*axis };
    let mut axes: SmallVec<[MappedAxis; 8]> = split.kept.axes.iter().copied().collect();
    let mut reduced = split.reduced.axes.iter().map(repeated);
    // The last axis makes the rows, so it should be the faster of the two in memory.
    let stride =
        |axes: &[MappedAxis]| axes.last().map_or(usize::MAX, |axis| axis.stride.unsigned_abs());
    let last =
        (stride(&split.reduced.axes) <= stride(&axes)).then(|| reduced.next_back()).flatten();
    axes.insert_many(axes.len().saturating_sub(1), reduced);
    axes.extend(last);
    let (strides, maps): (Strides, SmallVec<[AxisMap; 8]>) =
        axes.iter().map(|axis| (axis.stride, axis.map)).unzip();
    let terms = View { offset: split.kept.offset + split.reduced.offset, ..x.clone() };
    gather_sum::divided(&terms, &sum_axes(&strides, &maps), &[], (x.dtype, divisor), out)
}

/// A sum may overflow where its mean does not. Those few are taken again, term by divided term.
fn redo_overflows<T>(x: &View, split: &Split, means: &mut [T])
where
    T: bytemuck::Pod + num_traits::Float + AsPrimitive<f64>,
    f64: AsPrimitive<T>,
{
    if vectorized!(_ => means.iter().fold(true, |finite, mean| finite & mean.is_finite())) {
        return;
    }
    let (terms, count) = (Terms::new(x, split), split.reduced.len() as f64);
    for (index, mean) in means.iter_mut().enumerate().filter(|(_, mean)| !mean.is_finite()) {
        let mut sum = 0.0;
        terms.for_each::<T>(index..index + 1, |(Piece::Of(_, terms) | Piece::Across(_, terms))| {
            sum += terms.iter().map(|term| term.as_() / count).sum::<f64>();
        });
        *mean = sum.as_();
    }
}

/// A reduction that gives the same result in any order.
fn fold<'a, T: Bits>(
    x: &View,
    split: &Split,
    start: T,
    step: impl Fn(T, T) -> T + Copy + Sync,
    finish: impl Fn(T) -> T + Sync,
    out: Writer<'a>,
) -> Written<'a> {
    trace("reduce: integers or keys");
    let (terms, width) = (Terms::new(x, split), size_of::<T>());
    let moves = (split.kept.len() * split.reduced.len()).saturating_mul(width) / 2;
    out.in_parts(width, moves, |part, out| {
        for first in (part.start / width..part.end / width).step_by(CHUNK) {
            let len = CHUNK.min(part.end / width - first);
            out.extend(len, |_| start);
            let results = out.last::<T>(len);
            terms.for_each::<T>(first..first + len, |piece| vectorized!(_ => match piece {
                Piece::Of(at, terms) => results[at] = terms.iter().copied().fold(results[at], step),
                Piece::Across(at, terms) => {
                    results[at..].iter_mut().zip(terms).for_each(|(result, &term)| *result = step(*result, term));
                }
            }));
            vectorized!(_ => results.iter_mut().for_each(|result| *result = finish(*result)));
        }
    })
}

//! The gradient of a mean, a maximum or a minimum: each element's is shared between some of its terms.

use burn::tensor::{DType, Shape, TensorData};
use bytemuck::{cast_slice, cast_slice_mut};

use super::{
    accumulate::{ElementBits, Keys},
    mean::Divisors,
    sections::Push,
};
use crate::{
    error::{Call, Error},
    kernels::cpu::{
        memory::{
            buffer::{LINE, SCRATCH, Scratch, Writer, Written},
            dtype::with_type,
            floats::{CHUNK, Float, Real, narrow_into, widen_into},
            threads,
            vector::vectorized,
            view::View,
        },
        output,
        pull::{self, Stream},
    },
    layout::{Source, strides},
    task::{Move, Number, Reducer},
};

/// The result has the `shape` of the move's target. `terms` is the forward pass's input, which a
/// maximum or a minimum saves. `ends` is the table of a `Rule::Runs`.
pub(crate) fn run(
    call: Call,
    grad: &View,
    terms: Option<&View>,
    moved: &Move,
    reducer: Reducer,
    ends: &[i64],
    shape: &Shape,
) -> Result<TensorData, Error> {
    match terms {
        None => of_mean(call, grad, moved, ends, shape),
        Some(terms) => with_type!(width, grad.dtype.size(), T => {
            of_extreme(call, grad, terms, moved, reducer, ends, Keys::<T>::new(grad.dtype, reducer))
        }),
    }
}

/// Divides each gradient by its number of terms, and pulls the shares to them.
fn of_mean(
    call: Call,
    grad: &View,
    moved: &Move,
    ends: &[i64],
    shape: &Shape,
) -> Result<TensorData, Error> {
    let (dtype, whole) = (grad.dtype, grad.whole());
    let shares = output::new(call, &grad.shape.into(), dtype, &mut |out| {
        let push = Push::of_layout(0, &strides::contiguous(shape), moved, ends);
        let grads = Stream::new(grad.bytes, dtype.size(), &whole);
        with_type!(floats, dtype, T => {
            type A = <T as Float>::Real;
            let cut = push.cut([size_of::<T>(), size_of::<A>()], SCRATCH);
            push.in_sections(cut, size_of::<T>(), out, &|sections, out| {
                let (mut divisors, mut scratch) = (Divisors::<A>::new(&push), Scratch::new());
                for section in sections {
                    let shares = scratch.stage(|out| widen::<A>(&grads, dtype, section.elements.clone(), out));
                    divisors.divide(&section, shares);
                    narrow_into(shares, dtype, out);
                }
            })
        })
    })?;
    let shares = View::contiguous(shares.as_bytes(), dtype, grad.shape);
    output::new(call, shape, dtype, &mut |out| {
        if !moved.is_separable() {
            return pull::windows::run(&shares, moved, out);
        }
        pull::run(
            shares.bytes,
            dtype.size(),
            &mut Source::new(0, &shares.strides, moved),
            ends,
            out,
        )
    })
}

/// The terms that tie with an element share its gradient equally. They are first marked with ones in
/// the result, so that a push can count them. Each mark is then replaced by its share.
fn of_extreme<T: ElementBits>(
    call: Call,
    grad: &View,
    terms: &View,
    moved: &Move,
    reducer: Reducer,
    ends: &[i64],
    keys: Keys<T>,
) -> Result<TensorData, Error>
where
    u64: num_traits::AsPrimitive<T>,
{
    let (dtype, source_shape) = (grad.dtype, Shape::from(grad.shape));
    let to_terms = Source::new(0, &strides::contiguous(grad.shape), moved);
    let best = output::new(call, &source_shape, dtype, &mut |out| {
        super::run(terms, moved, reducer, ends, dtype, out)
    })?;
    let mut outcome = Ok(());
    let result = output::new(call, &terms.shape.into(), dtype, &mut |out| {
        let best = Stream::with_run_ends(best.as_bytes(), size_of::<T>(), &to_terms, ends);
        let one = num_traits::AsPrimitive::as_(Number::Float(1.0).bits(dtype));
        let mut marks = mark_ties(terms, &best, keys, one, out);
        let ties = View::contiguous(&marks, dtype, terms.shape);
        let shares = with_type!(floats, dtype, F => shares_of_ties::<<F as Float>::Real>(call, grad, &ties, moved, ends));
        outcome = shares.map(|shares| {
            let shares = Stream::with_run_ends(shares.as_bytes(), size_of::<T>(), &to_terms, ends);
            replace_marks::<T>(cast_slice_mut(&mut marks), &shares);
        });
        marks
    });
    outcome.and(result)
}

/// Writes `one` for each term that ties with its element's `best`, and 0 for the others.
fn mark_ties<'a, T: ElementBits>(
    terms: &View,
    best: &Stream,
    keys: Keys<T>,
    one: T,
    out: Writer<'a>,
) -> Written<'a> {
    let (width, bytes, whole) = (size_of::<T>(), out.room(), terms.whole());
    let terms = Stream::new(terms.bytes, width, &whole);
    out.in_parts(LINE, bytes, |part, out| {
        best.for_each(0, part.start / width..part.end / width, usize::MAX, |start, best| {
            terms.for_each(0, start..start + best.len() / width, usize::MAX, |at, terms| {
                let terms = cast_slice::<_, T>(terms);
                let best = &cast_slice::<_, T>(best)[at - start..][..terms.len()];
                vectorized!(_ => out.extend(terms.len(), #[inline(always)] move |i| {
                    if keys.tie(terms[i], best[i]) { one } else { T::zero() }
                }));
            });
        });
    })
}

/// Each gradient over the number of its terms that are marked in `ties`.
fn shares_of_ties<A: Real>(
    call: Call,
    grad: &View,
    ties: &View,
    moved: &Move,
    ends: &[i64],
) -> Result<TensorData, Error> {
    let (dtype, shape, whole) = (grad.dtype, Shape::from(grad.shape), grad.whole());
    let counts = output::new(call, &shape, A::DTYPE, &mut |out| {
        super::run(ties, moved, Reducer::Sum, ends, A::DTYPE, out)
    })?;
    let (counts, grads) =
        (cast_slice::<_, A>(counts.as_bytes()), Stream::new(grad.bytes, dtype.size(), &whole));
    output::new(call, &shape, dtype, &mut |out| {
        out.in_parts(LINE, size_of_val(counts), |part, out| {
            let (mut scratch, end) = (Scratch::new(), part.end / dtype.size());
            for first in (part.start / dtype.size()..end).step_by(CHUNK) {
                let shares: &mut [A] = scratch
                    .stage(|out| widen::<A>(&grads, dtype, first..end.min(first + CHUNK), out));
                shares.iter_mut().zip(&counts[first..]).for_each(|(share, &count)| *share /= count);
                narrow_into(shares, dtype, out);
            }
        })
    })
}

fn replace_marks<T: ElementBits>(marks: &mut [T], shares: &Stream) {
    threads::for_each_chunk(marks, LINE, size_of_val(marks), |start, marks| {
        shares.for_each(0, start..start + marks.len(), usize::MAX, |at, shares| {
            let pairs = marks[at - start..].iter_mut().zip(cast_slice::<_, T>(shares));
            vectorized!(_ => pairs.for_each(|(mark, &share)| *mark = if mark.is_zero() { T::zero() } else { share }));
        });
    });
}

/// Appends these elements of a stream of `dtype`, as `A`.
pub(crate) fn widen<A: Real>(
    stream: &Stream,
    dtype: DType,
    range: std::ops::Range<usize>,
    out: &mut Writer,
) {
    stream.for_each(0, range, CHUNK, |_, values| {
        widen_into::<A>((values, dtype), [0, 1], values.len() / dtype.size(), out)
    });
}

//! The gradient of a mean, a maximum or a minimum: each output's is shared between some terms.

use burn::tensor::{DType, Shape, TensorData};
use bytemuck::cast_slice;

use super::{
    reduce,
    terms::{Bits, Keys, Piece, Split, Terms},
};
use crate::{
    error::{Call, Error},
    kernels::cpu::{
        memory::{
            buffer::{LINE, Scratch, Writer, Written},
            dtype::with_type,
            floats::{CHUNK, Real, narrow_into, widen_into},
            vector::vectorized,
            view::View,
        },
        output, pull,
        pull::Stream,
    },
    layout::{Source, strides},
    task::{Place, Reducer, SubAxis, sub_axis::invert},
};

/// `input` is the forward pass's, for a maximum or a minimum. The result has its `shape`.
pub(crate) fn run(
    call: Call,
    grad: &View,
    input: Option<&View>,
    reducer: Reducer,
    sub_axes: &[SubAxis],
    shape: &Shape,
) -> Result<TensorData, Error> {
    let (dtype, width, small) = (grad.dtype, grad.dtype.size(), Shape::from(grad.shape));
    let mut spread = Source::shuffle(0, &strides::contiguous(grad.shape), &invert(sub_axes));
    let Some(x) = input else {
        let terms: usize =
            sub_axes.iter().filter(|s| s.to == Place::ABSENT).map(|s| s.len).product();
        let shares = output::new(call, &small, dtype, &mut |out| {
            shares(grad, &|_, counts| counts.fill(terms), out)
        })?;
        return output::new(call, shape, dtype, &mut |out| {
            pull::run(shares.as_bytes(), width, &mut spread, &[], out)
        });
    };
    let best = output::new(call, &small, dtype, &mut |out| reduce::run(x, reducer, sub_axes, out))?;
    let split = Split::new(x, sub_axes);
    let terms = Terms::new(x, &split);
    with_type!(width, width, T => {
        let keys = Keys::<T>::new(dtype, reducer);
        let count = |first: usize, counts: &mut [usize]| count_ties(&terms, keys, first, cast_slice(best.as_bytes()), counts);
        let shares = output::new(call, &small, dtype, &mut |out| self::shares(grad, &count, out))?;
        output::new(call, shape, dtype, &mut |out| to_ties(x, keys, [best.as_bytes(), shares.as_bytes()], &spread, out))
    })
}

/// Divides each gradient by the number of terms that share it. `count` gives that, for the outputs
/// from an index on.
fn shares<'a>(
    grad: &View,
    count: &(dyn Fn(usize, &mut [usize]) + Sync),
    out: Writer<'a>,
) -> Written<'a> {
    fn divide<A: Real>(grads: (&[u8], DType), counts: &[usize], out: &mut Writer) {
        let mut scratch = Scratch::new();
        let shares: &mut [A] =
            scratch.stage(|out| widen_into::<A>(grads, [0, 1], counts.len(), out));
        shares.iter_mut().zip(counts).for_each(|(share, &count)| *share /= A::of(count));
        narrow_into(shares, grads.1, out);
    }
    let (source, width, bytes) = (grad.whole(), grad.dtype.size(), out.room());
    let stream = Stream::new(grad.bytes, width, &source);
    out.in_parts(width, 4 * bytes, |part, out| {
        stream.for_each(0, part.start / width..part.end / width, CHUNK, |first, grads| {
            let counts = &mut [0; CHUNK][..grads.len() / width];
            count(first, counts);
            match grad.dtype {
                DType::F64 => divide::<f64>((grads, grad.dtype), counts, out),
                _ => divide::<f32>((grads, grad.dtype), counts, out),
            }
        });
    })
}

fn count_ties<T: Bits>(
    terms: &Terms,
    keys: Keys<T>,
    first: usize,
    best: &[T],
    counts: &mut [usize],
) {
    let best = &best[first..];
    terms.for_each::<T>(first..first + counts.len(), |piece| vectorized!(_ => match piece {
        Piece::Of(at, terms) => counts[at] += terms.iter().filter(|&&term| keys.tie(term, best[at])).count(),
        Piece::Across(at, terms) => {
            for ((count, &best), &term) in counts[at..].iter_mut().zip(&best[at..]).zip(terms) {
                *count += usize::from(keys.tie(term, best));
            }
        }
    }));
}

/// Gives each element of `x` its output's share if it ties with that output, and 0 otherwise.
fn to_ties<'a, T: Bits>(
    x: &View,
    keys: Keys<T>,
    small: [&[u8]; 2],
    spread: &Source,
    out: Writer<'a>,
) -> Written<'a> {
    let (width, bytes, whole) = (size_of::<T>(), out.room(), x.whole());
    let [best, shares] = small.map(|values| Stream::new(values, width, spread));
    let values = Stream::new(x.bytes, width, &whole);
    out.in_parts(LINE, bytes, |part, out| {
        let mut scratch = Scratch::new();
        best.for_each(0, part.start / width..part.end / width, usize::MAX, |start, best| {
            let (best, range) = (cast_slice::<_, T>(best), start..start + best.len() / width);
            let shares = cast_slice::<_, T>(shares.read(0, range.clone(), &mut scratch));
            values.for_each(0, range, usize::MAX, |at, values| {
                let values = cast_slice::<_, T>(values);
                let [best, shares] = [best, shares].map(|all| &all[at - start..][..values.len()]);
                vectorized!(_ => out.extend(values.len(), #[inline(always)] move |i| {
                    if keys.tie(values[i], best[i]) { shares[i] } else { T::zero() }
                }));
            });
        });
    })
}

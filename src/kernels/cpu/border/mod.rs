//! The computed pad modes: one gather, and then a pass in place for each axis.

mod adjoint;
mod arithmetic;
mod fill;
mod line;

use burn::tensor::{Shape, TensorData};
use bytemuck::cast_slice_mut;

use super::{
    memory::{
        buffer::{LINE, Writer, Written},
        dtype::with_type,
        floats::{CHUNK, Float, Real, widen_into},
        view::View,
    },
    output, pull,
    pull::Stream,
    sum::gather_sum,
};
use crate::{
    error::{Call, Error},
    layout::Source,
    task::ComputedPad,
};

pub(super) fn run(
    call: Call,
    x: &View,
    pad: &ComputedPad,
    shape: &Shape,
) -> Result<TensorData, Error> {
    let mut outcome = Ok(());
    let result = output::new(call, shape, x.dtype, &mut |out| {
        let mut source = Source::gather(x.offset, &x.strides, &pad.maps);
        let mut y = pull::run(x.bytes, x.dtype.size(), &mut source, &[], out);
        outcome = pad.borders.iter().try_for_each(|border| {
            with_type!(all, x.dtype, T => fill::run::<T>(call, border, shape, cast_slice_mut(&mut y)))
        });
        y
    });
    outcome.and(result)
}

/// `forward` is the forward pass's result, for an order statistic.
pub(super) fn adjoint(
    call: Call,
    grad: &View,
    forward: Option<&View>,
    pad: &ComputedPad,
    shape: &Shape,
) -> Result<TensorData, Error> {
    let (padded, mut outcome) = (Shape::from(grad.shape), Ok(()));
    let wide = with_type!(floats, grad.dtype, T => {
        type A = <T as Float>::Real;
        output::new(call, &padded, A::DTYPE, &mut |out| {
            let mut sums = widened::<A>(grad, out);
            outcome = pad.backwards().try_for_each(|border| {
                adjoint::run::<T, A>(call, border, grad.shape, forward, cast_slice_mut(&mut sums))
            });
            sums
        })
    });
    let wide = outcome.and(wide)?;
    let wide = View::contiguous(wide.as_bytes(), wide.dtype(), grad.shape);
    output::new(call, shape, grad.dtype, &mut |out| {
        gather_sum::run(&wide, &pad.maps, &[], grad.dtype, out)
    })
}

/// A contiguous copy, as `A`.
fn widened<'a, A: Real>(x: &View, out: Writer<'a>) -> Written<'a> {
    let (source, size, bytes) = (x.whole(), x.dtype.size(), out.room());
    let stream = Stream::new(x.bytes, size, &source);
    out.in_parts(LINE, bytes, |part, out| {
        stream.for_each(
            0,
            part.start / size_of::<A>()..part.end / size_of::<A>(),
            CHUNK,
            |_, values| {
                widen_into::<A>((values, x.dtype), [0, 1], values.len() / size, out);
            },
        );
    })
}

//! The pad modes that compute their border, such as a mean or a ramp.
//!
//! A pull first copies the input into the result, with zeros where a border is still to come. Each
//! such border is then filled in place, one axis after another (`fill.rs`). The gradient takes the
//! same steps backwards: each border's gradient is added to the interior's (`adjoint.rs`), and a push
//! crops the borders away.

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
        floats::{Float, Real},
        view::View,
    },
    output,
    pull::{self, Stream},
    push::{self, spread::widen},
};
use crate::{
    error::{Call, Error},
    layout::Source,
    task::{ComputedPad, Move, Reducer},
};

/// Pads `x` to `shape`. It fails only if memory is refused.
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

/// The gradient of the pad's input, which has this `shape`. `forward` is the forward pass's result,
/// which a maximum, a minimum or a median saves.
///
/// It works on a copy of `grad`, in f32 for a half float, so that the result is rounded only once.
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
        push::run(&wide, &Move::of_maps(pad.maps.clone()), Reducer::Sum, &[], grad.dtype, out)
    })
}

/// A contiguous copy, as `A`.
fn widened<'a, A: Real>(x: &View, out: Writer<'a>) -> Written<'a> {
    let (source, size, bytes) = (x.whole(), x.dtype.size(), out.room());
    let stream = Stream::new(x.bytes, size, &source);
    out.in_parts(LINE, bytes, |part, out| {
        widen::<A>(&stream, x.dtype, part.start / size_of::<A>()..part.end / size_of::<A>(), out)
    })
}

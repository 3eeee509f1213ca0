//! The exact arithmetic of integer borders.
//!
//! Integers are worked on as unsigned values, with a bias that keeps their order. No step can
//! overflow, since a line has 2^20 elements at most.

use cubecl::prelude::*;

/// Adds `value` to a total that is held as `whole` multiples of `count`, and a `rest` below it.
#[cube]
pub(super) fn add_to_mean<A: Numeric>(value: A, count: A, whole: &mut A, rest: &mut A) {
    let sum = *rest + remainder::<A>(value, count);
    *whole += value / count + sum / count;
    *rest = remainder::<A>(sum, count);
}

/// `whole + rest / count`, rounded half to even.
#[cube]
pub(super) fn rounded_mean<A: Numeric>(whole: A, rest: A, count: A) -> A {
    let floor = whole + rest / count;
    let two = A::from_int(2);
    floor + A::cast_from(two * remainder::<A>(rest, count) + remainder::<A>(floor, two) > count)
}

/// The value `step` of `steps` of the way from `end` to `edge`, rounded down.
#[cube]
pub(super) fn ramp<A: Numeric>(end: A, edge: A, step: usize, steps: usize) -> A {
    let width = A::cast_from(steps);
    // Rising from the lower of the two, division rounds down.
    let rising = edge >= end;
    let low = select(rising, end, edge);
    let rise = select(rising, edge, end) - low;
    let step = select(rising, step, steps - step);
    // The remainder times the step could overflow, so the step goes in two digits.
    let rest = remainder::<A>(rise, width);
    let upper = rest * A::cast_from(step / 1024);
    let lower = remainder::<A>(upper, width) * A::from_int(1024) + rest * A::cast_from(step % 1024);
    low + rise / width * A::cast_from(step) + upper / width * A::from_int(1024) + lower / width
}

#[cube]
fn remainder<A: Numeric>(a: A, b: A) -> A {
    a - a / b * b
}

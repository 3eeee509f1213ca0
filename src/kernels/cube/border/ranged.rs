//! Float arithmetic that does not overflow on the way to a result that fits.
//!
//! A CPU works f32 borders out in f64, which most GPUs lack or are slow at. But every formula is
//! linear. So it is worked out twice side by side, on the values and on the values scaled down, and
//! the second counts where the first is not finite. The scaling is done on the bits, where a shader
//! compiler cannot move it past the sums.

use cubecl::prelude::*;

use crate::kernels::cube::support::{
    divide::divide,
    workgroup::{Combine, Spill, reduce},
};

/// A value, and the same scaled down. An f64 is not scaled.
pub(super) type Ranged<A> = Vector<A, Const<2>>;

const EXPONENT: u32 = 0x7f80_0000;
const SIGN: u32 = 0x8000_0000;
/// 2^44, as a difference of exponents: room for a line's 2^20 terms, each weighted by up to 2^20.
const SCALE: u32 = 44 << 23;

#[cube]
pub(super) fn ranged<A: Numeric>(value: A) -> Ranged<A> {
    let mut both = Vector::<A, Const<2>>::new(value);
    let size = A::size();
    if comptime![size == 4] {
        let bits = u32::reinterpret(f32::cast_from(value));
        let exponent = bits & EXPONENT;
        let scaled = select(exponent == EXPONENT, bits, select(exponent > SCALE, bits - SCALE, 0));
        both.insert(1usize, A::cast_from(f32::reinterpret(scaled)));
    }
    both
}

/// A weight for a [`Ranged`].
#[cube]
pub(super) fn factor<A: Numeric>(value: usize) -> Ranged<A> {
    Vector::new(A::cast_from(value))
}

#[cube]
pub(super) fn value_of<A: Numeric>(both: Ranged<A>) -> A {
    let mut value = both.extract(0usize);
    let size = A::size();
    if comptime![size == 4] {
        let plain = u32::reinterpret(f32::cast_from(value));
        let scaled = u32::reinterpret(f32::cast_from(both.extract(1usize)));
        let exponent = scaled & EXPONENT;
        let grown = select(exponent + SCALE < EXPONENT, scaled + SCALE, (scaled & SIGN) | EXPONENT);
        let rescued = select(exponent == 0 || exponent == EXPONENT, scaled, grown);
        let bits = select(plain & EXPONENT == EXPONENT, rescued, plain);
        value = A::cast_from(f32::reinterpret(bits));
    }
    value
}

#[cube]
pub(super) fn divided<A: Numeric>(both: Ranged<A>, by: A) -> Ranged<A> {
    let mut quotient = both;
    #[unroll]
    for lane in 0..2usize {
        quotient.insert(lane, divide::<A>(both.extract(lane), by));
    }
    quotient
}

/// The sum of every unit's value. All `units` must call it together.
#[cube]
pub(super) fn total<A: Numeric>(
    both: Ranged<A>,
    spill: &mut Spill<A>,
    #[comptime] units: usize,
) -> Ranged<A> {
    let mut sum = both;
    let size = A::size();
    #[unroll]
    for lane in 0..comptime![if size == 4 { 2usize } else { 1usize }] {
        sum.insert(lane, reduce::<A>(both.extract(lane), spill, Combine::Sum, units));
    }
    sum
}

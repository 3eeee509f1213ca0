//! Float division that rounds as a CPU's does.
//!
//! A shader's own may be 2.5 ulp off: NVIDIA's gives 0.39999998 for `102 / 255`. The correction is
//! worked out in integers, since a shader compiler may reorder floats and need not fuse an `fma`.

use cubecl::prelude::*;

const FRACTION_BITS: u32 = 23;
const FRACTION: u32 = (1 << FRACTION_BITS) - 1;
const BIAS: u32 = 127;
/// The biased exponent of infinity and NaN.
const NOT_FINITE: u32 = 255;
/// Below this biased exponent a correction could be subnormal, which a GPU may flush to zero.
const LEAST_CORRECTED: u32 = 48;

/// `a / b`. In f32 it is correctly rounded if `b` is a whole number up to 2^16, and all but always
/// otherwise. An f64 quotient, and one at either end of the range, is the device's own.
#[cube]
pub(crate) fn divide<A: Numeric>(a: A, b: A) -> A {
    let size = A::size();
    if comptime![size == 4] {
        A::cast_from(corrected(f32::cast_from(a), f32::cast_from(b)))
    } else {
        a / b
    }
}

#[cube]
fn corrected(a: f32, b: f32) -> f32 {
    let rough = a / b;
    // Without its last bit, the estimate cannot be fused into the sum below at a higher precision.
    // It also leaves something to correct on a device that divides exactly, as in the tests.
    let q = u32::reinterpret(rough) >> 1 << 1;
    let (a, b) = (u32::reinterpret(a), u32::reinterpret(b));
    // Both terms wrap, but their difference is a few times `significand(b)` at most.
    let shift = (exponent(a) + BIAS + FRACTION_BITS - exponent(b) - exponent(q)) & 31;
    let remainder = i32::reinterpret((significand(a) << shift) - significand(q) * significand(b));
    let ulps = f32::cast_from(remainder) / f32::cast_from(significand(b));
    let ulp = f32::reinterpret(((q >> FRACTION_BITS) - FRACTION_BITS) << FRACTION_BITS);
    let normal = exponent(a) > 0 && exponent(b) > 0;
    let in_range = exponent(q) >= LEAST_CORRECTED && exponent(q) < NOT_FINITE;
    select(normal && in_range, f32::reinterpret(q) + ulps * ulp, rough)
}

#[cube]
fn exponent(bits: u32) -> u32 {
    (bits >> FRACTION_BITS) & NOT_FINITE
}

#[cube]
fn significand(bits: u32) -> u32 {
    (bits & FRACTION) | (FRACTION + 1)
}

/// The mean of `count` terms, from their sum and from the sum of each times `scale`, a power of two.
/// The plain sum keeps the smallest terms, and the scaled one serves where that has overflowed.
#[cube]
pub(crate) fn mean<A: Numeric>(sum: A, scaled: A, count: A, scale: A) -> A {
    // By its bits, as a shader may assume that it is finite. A large f64 loses nothing by scaling.
    let finite = (u32::reinterpret(f32::cast_from(sum)) & 0x7fff_ffff) < 0x7f80_0000;
    divide::<A>(select(finite, sum, scaled), select(finite, count, count * scale))
}

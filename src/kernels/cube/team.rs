//! Reductions over the units of a cube, in a fixed order.

use cubecl::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Combine {
    Sum,
    Maximum,
    Minimum,
}

/// A shader may assume that there is no NaN and compare accordingly, so this looks at the bits.
#[cube]
pub(super) fn is_nan<A: Numeric>(value: A) -> bool {
    (u32::reinterpret(f32::cast_from(value)) & 0x7fff_ffff) > 0x7f80_0000
}

/// NaN wins every comparison.
#[cube]
pub(super) fn combine<A: Numeric>(a: A, b: A, #[comptime] how: Combine) -> A {
    if comptime![how == Combine::Sum] {
        a + b
    } else {
        let better = if comptime![how == Combine::Maximum] { b > a } else { b < a };
        select(!is_nan::<A>(a) && (is_nan::<A>(b) || better), b, a)
    }
}

/// Combines every unit's `value`, and gives each the result. All `units` must call it together.
#[cube]
pub(super) fn reduce<A: Numeric>(
    value: A,
    #[comptime] how: Combine,
    #[comptime] units: usize,
) -> A {
    let unit = UNIT_POS as usize;
    let mut values = Shared::<[A]>::new_slice(units);
    values[unit] = value;
    sync_cube();
    #[unroll]
    for round in 0..comptime![units.ilog2() as usize] {
        let half = comptime![units >> (round + 1)];
        if unit < half {
            values[unit] = combine::<A>(values[unit], values[unit + half], how);
        }
        sync_cube();
    }
    let result = values[0];
    sync_cube();
    result
}

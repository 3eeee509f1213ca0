//! How the units of a cube pass values to each other, and reduce them in a fixed order.
//!
//! That takes shared memory, unless a kernel is given a *spill* buffer to use in its place.

use burn::tensor::DType;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::launch::bind;
use crate::task::Reducer;

/// No buffer, or one with an element for each unit of the launch.
pub(crate) type Spill<A> = Sequence<Box<[A]>>;

/// CubeCL 0.11 declares shared memory wrongly in SPIR-V for a driver without explicit workgroup
/// layouts, and such a lavapipe crashes on it. No property tells, so this goes by the name.
pub(crate) fn has_shared_memory(x: &CubeTensor) -> bool {
    !(x.client.name().contains("spirv") && x.client.properties().identity.name.contains("llvmpipe"))
}

/// The spill buffer for `units` in all, if the device needs one.
pub(crate) fn spill(x: &CubeTensor, units: usize, dtype: DType) -> Option<BufferArg> {
    (!has_shared_memory(x)).then(|| bind(x.client.empty(units * dtype.size()), dtype.size()))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Combine {
    Sum,
    Maximum,
    Minimum,
}

impl From<Reducer> for Combine {
    fn from(reducer: Reducer) -> Self {
        match reducer {
            Reducer::Sum | Reducer::Mean => Self::Sum,
            Reducer::Maximum => Self::Maximum,
            Reducer::Minimum => Self::Minimum,
        }
    }
}

/// A shader may assume that there is no NaN and compare accordingly, so this looks at the bits.
#[cube]
pub(crate) fn is_nan<A: Numeric>(value: A) -> bool {
    (u32::reinterpret(f32::cast_from(value)) & 0x7fff_ffff) > 0x7f80_0000
}

/// NaN wins every comparison.
#[cube]
pub(crate) fn combine<A: Numeric>(a: A, b: A, #[comptime] how: Combine) -> A {
    if comptime![how == Combine::Sum] {
        a + b
    } else {
        let better = if comptime![how == Combine::Maximum] { b > a } else { b < a };
        select(!is_nan::<A>(a) && (is_nan::<A>(b) || better), b, a)
    }
}

/// Whether `value` ties with the maximum or minimum that it went into. NaNs tie with each other.
#[cube]
pub(crate) fn ties<A: Numeric>(value: A, extreme: A) -> bool {
    is_nan::<A>(value) || (!is_nan::<A>(extreme) && value == extreme)
}

/// The `value` of unit `from`. All `units` must call it together. With `uniform`, all must name
/// the same unit, and may then branch on the result around a barrier.
#[cube]
pub(crate) fn exchange<A: Numeric>(
    value: A,
    from: usize,
    spill: &mut Spill<A>,
    #[comptime] units: usize,
    #[comptime] uniform: bool,
) -> A {
    if comptime![spill.len() == 1] {
        let values = spill.index_mut(0usize);
        values[CUBE_POS * units + UNIT_POS as usize] = value;
        sync_storage();
        let result = values[CUBE_POS * units + from];
        sync_storage();
        result
    } else {
        let mut values = Shared::<[A]>::new_slice(units);
        values[UNIT_POS as usize] = value;
        sync_cube();
        let result = if uniform { workgroup_uniform_load(&values[from]) } else { values[from] };
        sync_cube();
        result
    }
}

/// Combines every unit's `value`, and gives each the result. All `units` must call it together.
#[cube]
pub(crate) fn reduce<A: Numeric>(
    value: A,
    spill: &mut Spill<A>,
    #[comptime] how: Combine,
    #[comptime] units: usize,
) -> A {
    let mut result = value;
    for round in 0..comptime![units.ilog2() as usize] {
        let partner = UNIT_POS as usize ^ (1usize << round);
        result = combine::<A>(result, exchange::<A>(result, partner, spill, units, false), how);
    }
    result
}

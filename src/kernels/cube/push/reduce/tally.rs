//! Combines the terms of a result: each unit its own, and then the sharers among themselves.
//!
//! The order is fixed by the division, so every run gives the same bits.

use cubecl::prelude::*;

use super::share::{Share, Shares};
use crate::kernels::cube::support::{
    launch::UNITS,
    workgroup::{Combine, Spill, combine, exchange, ties},
};

/// The loads that a unit has in flight together.
const UNROLLED: usize = 4;

/// A tally is a combined value and, for some reductions, a second number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Tally {
    pub combine: Combine,
    /// Whether it has that number. Beside a sum it is the sum of the scaled terms, which cannot
    /// overflow. Beside a maximum or minimum it is the count of the terms that tie with it.
    pub paired: bool,
    /// Whether each vector of the input is a tally from an earlier launch.
    pub resumes: bool,
    /// The results that a unit works on.
    pub lanes: usize,
}

/// Fills `values` and `seconds` for the result whose first term is at `from`. All the units of a
/// cube must call it together.
#[cube]
#[allow(clippy::too_many_arguments)]
pub(super) fn tally<E: Numeric, A: Numeric, M: Size>(
    input: &[Vector<E, M>],
    spill: &mut Spill<A>,
    shares: &Shares,
    share: &Share,
    from: usize,
    scale: A,
    values: &mut Array<A>,
    seconds: &mut Array<A>,
    #[comptime] how: Tally,
) {
    let sums = comptime![how.combine == Combine::Sum];
    let loaded = M::value();
    let zero = A::from_int(0);
    #[unroll]
    for lane in 0..comptime![how.lanes] {
        values[lane] = if sums { zero } else { A::cast_from(input[from].extract(lane)) };
        seconds[lane] = zero;
    }
    for first in range_stepped(share.start, share.end, UNROLLED * share.step) {
        #[unroll]
        for i in 0..UNROLLED {
            // Past its end a unit loads its first term again, which changes no maximum.
            let term = first + i * share.step;
            let live = term < share.end;
            let (offset, _spread) = shares.terms.offsets(select(live, term, first));
            let vector = input[from + offset];
            #[unroll]
            for element in 0..comptime![if how.resumes { 1 } else { loaded }] {
                let value = A::cast_from(vector.extract(element));
                let second = if comptime![how.resumes] {
                    A::cast_from(vector.extract(1usize))
                } else if sums {
                    value * scale
                } else {
                    A::from_int(1)
                };
                let value = if sums { select(live, value, zero) } else { value };
                let lane = comptime![element % how.lanes];
                add::<A>(values, seconds, value, select(live, second, zero), lane, how);
            }
        }
    }
    for bit in 0..shares.bits {
        let partner = UNIT_POS as usize ^ (1usize << (shares.lowest_bit + bit));
        #[unroll]
        for lane in 0..comptime![how.lanes] {
            let value = exchange::<A>(values[lane], partner, spill, UNITS, false);
            let second = if comptime![how.paired] {
                exchange::<A>(seconds[lane], partner, spill, UNITS, false)
            } else {
                zero
            };
            add::<A>(values, seconds, value, second, lane, how);
        }
    }
}

/// Adds the tally `value` and `second` to that of one lane.
#[cube]
fn add<A: Numeric>(
    values: &mut Array<A>,
    seconds: &mut Array<A>,
    value: A,
    second: A,
    #[comptime] lane: usize,
    #[comptime] how: Tally,
) {
    let earlier = values[lane];
    let combined = combine::<A>(earlier, value, comptime![how.combine]);
    values[lane] = combined;
    if comptime![how.paired && how.combine == Combine::Sum] {
        seconds[lane] += second;
    } else if comptime![how.paired] {
        let zero = A::from_int(0);
        seconds[lane] = select(ties::<A>(earlier, combined), seconds[lane], zero)
            + select(ties::<A>(value, combined), second, zero);
    }
}

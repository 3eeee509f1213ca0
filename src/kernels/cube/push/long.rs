//! Sums of which some have many terms, such as a wide border's. A whole cube adds each of those.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::{
    arithmetic::{Arithmetic, add, add_term, average, empty_sums, term},
    preimage::{Preimage, PushedAxes},
    sums::Sums,
};
use crate::kernels::{
    cube::support::{
        launch::{Output, UNITS, buffer, cubes},
        workgroup::{Combine, exchange, reduce, spill},
    },
    trace,
};

/// A sum of more terms may be shared by a cube.
pub(super) const LONG: usize = UNITS;
/// Where there are this many sums, their units alone keep a GPU busy. Each then adds up to this many
/// times the typical number of terms, or times [`LONG`] if that is less.
const MANY_SUMS: usize = 4 * UNITS;
const UNUSUAL: usize = 8;
/// The terms that a unit loads at once in a shared sum.
const UNROLLED: usize = 4;
/// The most terms that a cube adds in one launch. That is 16,384 turns for each unit, and
/// reducing the sums takes up to 40,000 more.
const TERMS_PER_LAUNCH: usize = 1 << 24;

/// Each cube has `owned` elements. Units do the sums of up to `alone` terms by themselves, and then
/// the longer ones together.
///
/// A long sum is cut into `parts`, and each launch adds one `part` to the output.
#[cube(launch_unchecked, address_type = "dynamic")]
fn long_sums_kernel<E: Numeric, A: Numeric, O: Numeric, M: Size>(
    input: &[Vector<E, M>],
    output: &mut [Vector<O, M>],
    spill: &mut Sequence<Box<[A]>>,
    axes: &PushedAxes,
    len: usize,
    owned: usize,
    alone: usize,
    part: usize,
    parts: usize,
    how: &Arithmetic,
    #[define(E, A, O)] _dtypes: [ElemType; 3],
) {
    let first = CUBE_POS * owned;
    if first >= len {
        terminate!();
    }
    let unit = UNIT_POS as usize;
    let count = min(owned, len - first);
    let mut long = A::from_int(0);
    if unit < count {
        let preimages = axes.preimages(first + unit, first + unit);
        let slots = slots(axes, &preimages);
        if slots > alone {
            long = A::from_int(1);
        } else if part == 0 {
            let mut sums = empty_sums::<A, M>(how, 1usize);
            for slot in 0..slots {
                let (at, is_term) = locate(axes, &preimages, slot);
                let term = term::<E, A, M>(how, input, at, is_term);
                add_term::<A, M>(how, &mut sums, 0usize, 1usize, term);
            }
            let mut sum = sums[0usize];
            if comptime![how.averages] {
                sum = average::<A, M>(how, &sums, 0usize, 1usize, axes.terms(&preimages));
            }
            output[first + unit] = Vector::cast_from(sum);
        }
    }
    let any = reduce::<A>(long, spill, Combine::Sum, UNITS);
    let visited = select(exchange::<A>(any, 0usize, spill, UNITS, true) > A::from_int(0), count, 0);
    for element in 0..visited {
        if exchange::<A>(long, element, spill, UNITS, true) > A::from_int(0) {
            let position = first + element;
            let preimages = axes.preimages(position, position);
            let slots = slots(axes, &preimages);
            let each = slots.div_ceil(parts);
            let end = min((part + 1) * each, slots);
            let mut sums = empty_sums::<A, M>(how, 1usize);
            for start in range_stepped(part * each + unit, end, comptime![UNROLLED * UNITS]) {
                #[unroll]
                for i in 0..UNROLLED {
                    let slot = start + comptime![i * UNITS];
                    let (at, is_term) = locate(axes, &preimages, min(slot, end - 1));
                    let term = term::<E, A, M>(how, input, at, is_term && slot < end);
                    add_term::<A, M>(how, &mut sums, 0usize, 1usize, term);
                }
            }
            #[unroll]
            for index in 0..comptime![1 + usize::from(how.averages)] {
                let mut sum = sums[index];
                #[unroll]
                for lane in 0..M::value() {
                    let own = sum.extract(lane);
                    sum.insert(lane, reduce::<A>(own, spill, comptime![how.combine], UNITS));
                }
                sums[index] = sum;
            }
            if unit == 0 {
                let mut sum = sums[0usize];
                if comptime![how.averages] {
                    sum = average::<A, M>(how, &sums, 0usize, 1usize, axes.terms(&preimages));
                }
                if part > 0 {
                    sum = add::<A, M>(how, sum, Vector::cast_from(output[position]));
                }
                output[position] = Vector::cast_from(sum);
            }
        }
    }
}

/// The terms are numbered so that units can share them. Each index of an axis with windows gets a
/// slot for as many windows as any has, and so some slots may hold no term.
#[cube]
fn slots(axes: &PushedAxes, preimages: &Sequence<Preimage>) -> usize {
    let mut slots = 1usize;
    #[unroll]
    for i in 0..comptime![preimages.len()] {
        let axis = axes.each.index(i);
        slots *= preimages.index(i).len;
        if comptime![axis.windows.len() == 1] {
            slots *= axis.windows.index(0usize).most;
        }
    }
    slots
}

/// The offset of the term in a slot, and whether there is one. Only the device knows the preimages'
/// lengths, so these divisions are plain ones.
#[cube]
fn locate(axes: &PushedAxes, preimages: &Sequence<Preimage>, slot: usize) -> (usize, bool) {
    let mut rest = slot;
    let mut offset = 0usize;
    let mut is_term = true;
    #[unroll]
    for i in 0..comptime![preimages.len()] {
        let axis = axes.each.index(i);
        let along = preimages.index(i);
        if comptime![axis.is_kept] {
            offset += along.first;
        } else {
            let place = along.offset(rest % along.len);
            rest /= along.len;
            if comptime![axis.windows.len() == 1] {
                let windows = axis.windows.index(0usize);
                let cover = windows.cover(place, true);
                let window = rest % windows.most;
                rest /= windows.most;
                offset += windows.offset(&cover, window);
                is_term = is_term && window < cover.len;
            } else {
                offset += place;
            }
        }
    }
    (offset, is_term)
}

/// The result may have a wider dtype than was asked for, if it took several launches.
pub(super) fn run(sums: &Sums) -> CubeTensor {
    let Sums { input, dtype, loaded, ref builder, .. } = *sums;
    let (terms, wide) = (input.meta.num_elements() / loaded, sums.accumulator());
    let typical = terms / builder.positions;
    let alone = match builder.positions >= MANY_SUMS {
        true => (UNUSUAL * typical.min(LONG)).max(LONG),
        false => LONG,
    };
    // Where the typical sum is shared, a cube takes few, so that there are cubes enough.
    let owned = if typical > alone { (LONG * UNROLLED * 4 / typical).max(1) } else { UNITS };
    let has_empty_slots = sums.axes.iter().any(|(_, windows)| windows.is_some());
    let slots = sums.most_terms().saturating_mul(owned);
    let parts = if has_empty_slots { slots } else { slots.min(terms) }.div_ceil(TERMS_PER_LAUNCH);
    let stored =
        if parts > 1 && dtype.is_float() && dtype.size() < wide.size() { wide } else { dtype };
    let output = Output::new(input, sums.shape, stored);
    let owners = builder.positions.div_ceil(owned);
    trace("gpu long sums");
    for part in 0..parts {
        let (count, dim) = cubes(input, owners, UNITS);
        // SAFETY: preimages and covers hold elements of the target, which is `input`. Each cube
        // keeps to its own elements of the output.
        unsafe {
            long_sums_kernel::launch_unchecked(
                &input.client,
                count,
                dim,
                builder.indices.0,
                loaded,
                buffer(input, input.dtype.size() * loaded),
                output.buffer(stored.size() * loaded),
                spill(input, owners * UNITS, wide).into_iter().collect(),
                sums.launch_axes(&sums.axes),
                builder.positions,
                owned,
                alone,
                part,
                parts,
                sums.arithmetic(),
                sums.elements(stored),
            );
        }
    }
    output.tensor
}

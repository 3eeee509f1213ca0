//! Divides a reduction among cubes and units.

use crate::{
    kernels::cube::support::launch::UNITS,
    layout::{Axis, Space, strides},
    task::{Place, SubAxis},
};

/// The operands of a division's spaces: the tensor that is reduced,
pub(super) const INPUT: usize = 0;
/// the result or its gradient,
pub(super) const RESULT: usize = 1;
/// and the input's gradient.
pub(super) const SPREAD: usize = 2;

/// The units that keep a large GPU busy.
const BUSY: usize = 1 << 17;
/// Sharing costs barriers, which a unit with fewer loads than this does not earn back.
const FEWEST_LOADS: usize = 8;
/// The most loads of one unit. It bounds a sum's rounding error, and the turns of a shader's loops.
const MOST_LOADS: usize = 1024;
/// A second launch pays only where each unit still has this many loads in the first.
const FEWEST_LOADS_OF_A_PART: usize = 64;
/// Up to this many loads for each result, a reduction is one launch.
const HUGE: usize = 1 << 14;
/// This many neighbouring units read neighbouring terms, where those are contiguous.
const ACROSS_TERMS: usize = 32;
/// Elsewhere, this many at least read the same term of neighbouring results.
const ACROSS_RESULTS: usize = 8;

/// Both spaces follow the input's order in memory, and count in vectors.
#[derive(Clone, Debug)]
pub(super) struct Division {
    pub results: Space<3>,
    pub terms: Space<3>,
    /// The elements in a vector of the input.
    pub loaded: usize,
    /// The results that such a vector belongs to: one, or one for each element.
    pub lanes: usize,
    /// The units that share a result's terms: a power of two.
    pub sharers: usize,
    /// Whether those are neighbours in their cube.
    pub adjacent: bool,
    /// The cubes that share a result's terms. If there are several, another launch joins them.
    pub parts: usize,
}

impl Division {
    /// `strides` has each operand's, and `widest` is the most elements in a vector.
    pub fn new(sub_axes: &[SubAxis], strides: [&[isize]; 3], widest: usize) -> Self {
        let axis = |s: &SubAxis| {
            let stride = |operand: usize, at: Place| strides[operand][at.axis] * at.step as isize;
            let strides = [stride(INPUT, s.to), stride(RESULT, s.from), stride(SPREAD, s.to)];
            Axis { len: s.len, strides }
        };
        let spaces = [false, true].map(|reduced| {
            let along = sub_axes.iter().filter(|s| (s.from == Place::ABSENT) == reduced);
            Space::in_memory_order([0; 3], along.map(axis))
        });
        let across_results = || Some((grouped(&spaces, 0, widest)?, widest, widest));
        let across_terms = |loaded| Some((grouped(&spaces, 1, loaded)?, loaded, 1));
        let ([results, terms], loaded, lanes) = across_results()
            .or_else(|| across_terms(widest))
            .or_else(|| across_terms(widest.min(2)))
            .unwrap_or((spaces, 1, 1));
        Self::shared(results, terms, loaded, lanes)
    }

    /// The division that joins this one's parts. Its input has a row for each, in the results' order.
    pub fn joining(&self) -> Self {
        let mut axes = self.results.axes.clone();
        if let Some((row, outer)) = axes.split_last_mut() {
            row.len *= self.lanes;
            outer.iter_mut().for_each(|axis| axis.strides[RESULT] *= self.lanes as isize);
        }
        let lens: Vec<_> = axes.iter().map(|axis| axis.len).collect();
        for (axis, stride) in axes.iter_mut().zip(strides::contiguous(&lens)) {
            axis.strides = [stride, axis.strides[RESULT], 0];
        }
        let results = Space::new([0; 3], axes);
        let parts = Axis { len: self.parts, strides: [results.len() as isize, 0, 0] };
        Self::shared(results, Space::new([0; 3], [parts]), 1, 1)
    }

    fn shared(results: Space<3>, terms: Space<3>, loaded: usize, lanes: usize) -> Self {
        let (count, loads) = (results.len(), terms.len());
        let adjacent = terms.row().strides[INPUT] == 1 && lanes == 1;
        let (least, most) = match adjacent {
            true => (ACROSS_TERMS.min(terms.row().len), UNITS),
            false => (1, UNITS / ACROSS_RESULTS.min(count.next_power_of_two())),
        };
        let wanted = least.max(BUSY / count).max(loads.div_ceil(MOST_LOADS)).next_power_of_two();
        let sharers = wanted.min(most).min(1 << (loads / FEWEST_LOADS).max(1).ilog2());

        let each = loads.div_ceil(sharers);
        let useful = if loads > HUGE { each / FEWEST_LOADS_OF_A_PART } else { 1 };
        let parts = useful.min(BUSY / (count * sharers)).max(each.div_ceil(MOST_LOADS));
        Self { results, terms, loaded, lanes, sharers, adjacent, parts }
    }

    /// The cubes that one part of all the results takes.
    pub fn cubes(&self) -> usize {
        self.results.len().div_ceil(UNITS / self.sharers)
    }

    /// The loads in a part.
    pub fn part_len(&self) -> usize {
        self.terms.len().div_ceil(self.parts).next_multiple_of(self.sharers)
    }
}

/// The results and the terms, counted in vectors of `factor` that lie `along` the row of one of
/// them, if all those are contiguous and aligned. A vector of terms has only one result.
fn grouped(spaces: &[Space<3>; 2], along: usize, factor: usize) -> Option<[Space<3>; 2]> {
    let mut spaces = spaces.clone();
    let operands: &[usize] = if along == 0 { &[INPUT, RESULT, SPREAD] } else { &[INPUT, SPREAD] };
    let row = spaces[along].axes.pop()?;
    (row.len.is_multiple_of(factor) && operands.iter().all(|&i| row.strides[i] == 1))
        .then_some(())?;
    for axis in spaces.iter_mut().flat_map(|space| &mut space.axes) {
        for &i in operands {
            let (stride, factor) = (&mut axis.strides[i], factor as isize);
            (*stride % factor == 0).then(|| *stride /= factor)?;
        }
    }
    spaces[along].axes.push(Axis { len: row.len / factor, ..row });
    Some(spaces)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_unit_loops_long_and_only_huge_sums_are_split() {
        let lens = [1usize, 2, 3, 7, 64, 1000, HUGE, HUGE + 1, 1 << 20, (1 << 25) + 1];
        for (results, terms) in lens.iter().flat_map(|&a| lens.map(|b| (a, b))) {
            let sub_axes = [
                SubAxis::new(results, Place::new(0, 1), Place::new(0, 1)),
                SubAxis::new(terms, Place::ABSENT, Place::new(1, 1)),
            ];
            for input in [[terms as isize, 1], [1, results as isize]] {
                let division = Division::new(&sub_axes, [&input, &[1], &input], 4);
                assert!(division.part_len() <= MOST_LOADS * division.sharers, "{division:?}");
                assert!(division.parts == 1 || terms > HUGE, "{division:?}");
                assert!(division.parts < terms.max(2), "{division:?}");
                assert_eq!(division.joining().results.len(), results);
            }
        }
    }
}

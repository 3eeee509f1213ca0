//! Finds, on the device, the windows that lie over an index of a mapped axis.
//!
//! The axis has two counters, the taps and the positions. Call the one with the smaller step `near`
//! and the other `far`. Index `p` is met wherever `i * near.step + j * far.step == p`. The solutions
//! are evenly spaced, so a unit works out the first and their number, and needs no search.

use cubecl::{prelude::*, std::FastDivmod};

use super::{
    launch::Indices,
    walk::{Walk, walk},
};
use crate::{
    layout::{Axis, Space},
    task::{Counter, SubAxis},
};

/// The product of two numbers below this is one that a shader can still divide.
const LARGEST_MODULUS: usize = 1 << 15;

#[derive(CubeType, CubeLaunch)]
pub(crate) struct Overlap {
    /// The offset in the target of each count.
    near: Walk,
    far: Walk,
    /// The steps' greatest common divisor, and each step in multiples of it.
    unit: FastDivmod<usize>,
    by_near: FastDivmod<usize>,
    by_far: FastDivmod<usize>,
    near_step: usize,
    far_step: usize,
    /// The inverse of `far_step`, modulo `near_step`.
    inverse: usize,
    /// No index has more windows over it.
    pub most: usize,
    /// Whether the smaller step is 1, as it is unless there is both a stride and a dilation.
    #[cube(comptime)]
    is_simple: bool,
}

/// The `len` windows over one index, and both counters' values in the first.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub(crate) struct Cover {
    near: usize,
    far: usize,
    pub len: usize,
}

#[cube]
impl Overlap {
    /// The windows over `index`, or none unless `is_wanted`.
    pub fn cover(&self, index: usize, is_wanted: bool) -> Cover {
        let mut p = index;
        let mut is_met = is_wanted;
        if comptime![!self.is_simple] {
            let (units, rest) = self.unit.div_mod(index);
            p = units;
            is_met = is_met && rest == 0;
        }
        let reach = (self.near.len - 1) * self.near_step;
        let (lowest, _rest) = self.by_far.div_mod(max(p, reach) - reach + self.far_step - 1);
        let (highest, _rest) = self.by_far.div_mod(p);
        let end = select(is_met, min(highest + 1, self.far.len), 0usize);
        if comptime![self.is_simple] {
            Cover { near: p - lowest * self.far_step, far: lowest, len: max(end, lowest) - lowest }
        } else {
            // Only every `near_step`-th value of `far` leaves a multiple of `near_step`.
            let behind = self.near_step - self.by_near.modulo(lowest);
            let far = lowest + self.by_near.modulo(self.by_near.modulo(p) * self.inverse + behind);
            let (len, _rest) = self.by_near.div_mod(max(end, far) - far + self.near_step - 1);
            let (near, _rest) = self.by_near.div_mod(p - min(far * self.far_step, p));
            Cover { near, far, len }
        }
    }

    /// The offset in the target of the element that the cover's `window` has there.
    pub fn offset(&self, cover: &Cover, window: usize) -> usize {
        let (near, _unused) = self.near.offsets(cover.near - window * self.far_step);
        let (far, _unused) = self.far.offsets(cover.far + window * self.near_step);
        near + far
    }
}

/// The two counters' steps, in multiples of their greatest common divisor, and that divisor.
fn steps([near, far]: &[Counter; 2]) -> ([usize; 2], usize) {
    let far_step = if far.0.is_empty() { near.step() * near.len() } else { far.step() };
    let (mut unit, mut rest) = (far_step, near.step());
    while rest > 0 {
        (unit, rest) = (rest, unit % rest);
    }
    ([near.step() / unit, far_step / unit], unit)
}

/// Whether a shader's indices are wide enough to find these windows.
pub(crate) fn is_solvable(counters: &[Counter; 2]) -> bool {
    steps(counters).0[0] <= LARGEST_MODULUS
}

/// No index has more windows over it.
pub(crate) fn most_windows(counters: &[Counter; 2]) -> usize {
    let ([near_step, far_step], _) = steps(counters);
    counters[0].len().div_ceil(far_step).min(counters[1].len().div_ceil(near_step))
}

/// `stride` gives each sub-axis's stride in the target.
pub(crate) fn overlap(
    counters: &[Counter; 2],
    stride: impl Fn(&SubAxis) -> isize,
    indices: Indices,
) -> OverlapLaunch {
    let [near, far] = counters.each_ref().map(|counter| {
        let axis = |digit| Axis { strides: [stride(digit), 0], len: digit.len };
        walk(&Space::new([0; 2], counter.0.iter().rev().map(axis)), indices)
    });
    let ([near_step, far_step], unit) = steps(counters);
    let inverse = (0..near_step).find(|n| n * (far_step % near_step) % near_step == 1 % near_step);
    OverlapLaunch::new(
        near,
        far,
        unit,
        near_step,
        far_step,
        near_step,
        far_step,
        inverse.expect("the steps have no common factor"),
        most_windows(counters),
        counters[0].step() == 1,
    )
}

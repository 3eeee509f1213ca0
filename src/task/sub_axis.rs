//! Axes split into sub-axes that change places, as the names in an einops pattern do.

use std::cmp::Reverse;

/// Where a sub-axis lies in a tensor: raising it by one moves `step` along `axis`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub axis: usize,
    pub step: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SubAxis {
    pub len: usize,
    /// Its place in a move's source, after the maps. The target repeats the source along one that
    /// is [`Place::ABSENT`].
    pub from: Place,
    /// Its place in the target.
    pub to: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reducer {
    Sum,
    Mean,
    Maximum,
    Minimum,
}

impl Place {
    /// The place of a sub-axis in a tensor that lacks it.
    pub const ABSENT: Self = Self { axis: 0, step: 0 };

    pub fn new(axis: usize, step: usize) -> Self {
        Self { axis, step }
    }

    /// Sorts places from the slowest to the fastest in row-major order, and absent ones last.
    pub fn rank(self) -> impl Ord {
        (self == Self::ABSENT, self.axis, Reverse(self.step))
    }
}

impl SubAxis {
    pub fn new(len: usize, from: Place, to: Place) -> Self {
        Self { len, from, to }
    }
}

/// The sub-axes that matter, in the order in which they count through the output. Those that it
/// lacks follow, in the input's order.
pub(crate) fn in_output_order(mut sub_axes: Vec<SubAxis>) -> Vec<SubAxis> {
    sub_axes.retain(|sub_axis| sub_axis.len != 1);
    sub_axes.sort_unstable_by_key(|sub_axis| (sub_axis.to.rank(), sub_axis.from.rank()));
    sub_axes
}

/// The same sub-axes, from the output to the input.
pub(crate) fn invert(sub_axes: &[SubAxis]) -> Vec<SubAxis> {
    in_output_order(sub_axes.iter().map(|s| SubAxis::new(s.len, s.to, s.from)).collect())
}

//! A shuffle, as the digits of a mixed-radix index that change places.

use std::cmp::Reverse;

/// A digit's place in a tensor: raising it by one moves `step` along `axis`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub axis: usize,
    pub step: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Digit {
    pub len: usize,
    pub from: Place,
    pub to: Place,
}

impl Place {
    pub fn new(axis: usize, step: usize) -> Self {
        Self { axis, step }
    }

    /// Sorts places from the slowest to the fastest in row-major order.
    pub fn rank(self) -> impl Ord {
        (self.axis, Reverse(self.step))
    }
}

impl Digit {
    pub fn new(len: usize, from: Place, to: Place) -> Self {
        Self { len, from, to }
    }
}

/// The digits that matter, in the order in which they count through the output.
pub(crate) fn in_output_order(mut digits: Vec<Digit>) -> Vec<Digit> {
    digits.retain(|digit| digit.len != 1);
    digits.sort_unstable_by_key(|digit| digit.to.rank());
    digits
}

/// The shuffle that undoes this one.
pub(crate) fn invert(digits: &[Digit]) -> Vec<Digit> {
    in_output_order(digits.iter().map(|d| Digit::new(d.len, d.to, d.from)).collect())
}

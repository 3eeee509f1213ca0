//! Tensors of different shapes, each padded to one place along a new first axis.

use std::ops::Range;

use burn::tensor::Shape;
use smallvec::SmallVec;

use super::axis_map::{AxisMap, Edge, Padding};

/// Where items of any shapes go in a batch.
#[derive(Clone, Debug)]
pub(crate) struct Stack {
    /// The op that the pass belongs to, for messages.
    pub(crate) op: &'static str,
    /// The number of items, then a shape that each fits into.
    pub(crate) output: Shape,
    /// The bits of the value around the items.
    pub(crate) fill: u64,
    /// Whether the padding comes before an item, on every axis, or after it.
    pub(crate) before: bool,
}

impl Stack {
    /// The indices that an item of this shape takes up along each of its axes.
    pub(crate) fn place(&self, item: &[usize]) -> SmallVec<[Range<usize>; 6]> {
        let place = |(&len, &output)| if self.before { output - len..output } else { 0..len };
        item.iter().zip(&self.output[1..]).map(place).collect()
    }

    /// The gather that pads an item of this shape to its place.
    pub(crate) fn maps(&self, item: &[usize]) -> SmallVec<[AxisMap; 6]> {
        let map = |(&len, &output): (&usize, &usize)| {
            let before = if self.before { output - len } else { 0 };
            AxisMap::pad(len, output, 0, Padding::new(before, len, Edge::Constant([self.fill; 2])))
        };
        item.iter().zip(&self.output[1..]).map(map).collect()
    }
}

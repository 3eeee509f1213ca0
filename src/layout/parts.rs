//! What a join reads of each part, and what a split reads of the whole.

use super::source::Source;
use crate::task::{Cut, Parts, SubAxis};

impl Source {
    /// Reads part `index`, which has these strides, in the order in which it fills its columns of
    /// the whole, row after row.
    pub fn joined(parts: &Parts, index: usize, offset: isize, strides: &[isize]) -> Self {
        let shape = &parts.shapes[index];
        match &parts.cut {
            Cut::Ranges { .. } => {
                Self::view(offset, shape.iter().copied().zip(strides.iter().copied()))
            }
            Cut::Pattern { to_whole, .. } => rearranged(offset, strides, to_whole),
            Cut::Padded(stack) => Self::gather(offset, strides, &stack.maps(shape)),
        }
    }

    /// Stands in for [`joined`](Self::joined) where a part is missing. It reads nothing.
    pub fn zeros(parts: &Parts, index: usize) -> Self {
        Self::constant(parts.matrix()[0] * parts.columns(index).len(), 0)
    }

    /// Reads part `index`, which must not be empty, out of a whole that has these strides.
    pub fn split(parts: &Parts, index: usize, offset: isize, strides: &[isize]) -> Self {
        let sliced = |ranges: &mut dyn Iterator<Item = std::ops::Range<usize>>| {
            let mut start = offset;
            let axes = ranges.zip(strides).map(|(range, &stride)| {
                start += range.start as isize * stride;
                (range.len(), stride)
            });
            let source = Self::view(0, axes);
            Self { offset: start, ..source }
        };
        match &parts.cut {
            Cut::Ranges { axis: cut, ends } => {
                let range =
                    |(axis, &len)| if axis == *cut { Parts::range(ends, index) } else { 0..len };
                sliced(&mut parts.whole.iter().enumerate().map(range))
            }
            Cut::Pattern { list, to_part, .. } => {
                let start = offset + (index * list.step) as isize * strides[list.axis];
                rearranged(start, strides, to_part)
            }
            Cut::Padded(stack) => {
                let place = stack.place(&parts.shapes[index]);
                sliced(&mut std::iter::once(index..index + 1).chain(place))
            }
        }
    }
}

fn rearranged(offset: isize, strides: &[isize], sub_axes: &[SubAxis]) -> Source {
    let axis = |s: &SubAxis| (s.len, strides[s.from.axis] * s.from.step as isize);
    Source::view(offset, sub_axes.iter().map(axis))
}

//! Where each element of a contiguous output comes from, with axes merged.

use smallvec::SmallVec;

use super::{
    merge::{self, Merge},
    space::{Axis, Space},
    strides::{self, Strides},
};
use crate::task::{AxisMap, Density, Edge, Kernel, Move, Padding, Place, Rule, SubAxis};

/// A move, applied to an input's strides.
///
/// Slices and repeats have become strides, so an axis is kept, padded from its index 0, or has a table.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub offset: isize,
    pub axes: SmallVec<[MappedAxis; 6]>,
}

/// An axis's map, with the stride of the tensor that is read along it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct MappedAxis {
    pub map: AxisMap,
    pub stride: isize,
}

impl MappedAxis {
    pub fn direct(len: usize, stride: isize) -> Self {
        Self { map: AxisMap::keep(len), stride }
    }

    pub fn is_direct(&self) -> bool {
        self.map.is_keep()
    }

    /// The length in the gather's output.
    pub fn len(&self) -> usize {
        self.map.output
    }

    /// The lengths of a map that treats a row of elements just as it would treat each of them.
    fn scalable(&mut self) -> Option<impl Iterator<Item = &mut usize>> {
        let padding = match &mut self.map.rule {
            Rule::Keep => None,
            Rule::Pad { start, padding: Padding { before, kept, edge } } => match edge {
                Edge::Constant(_) | Edge::Wrap => Some([start, before, kept]),
                Edge::Replicate | Edge::Reflect | Edge::Symmetric => return None,
            },
            Rule::Slice { .. } | Rule::Repeat { .. } | Rule::Runs { .. } | Rule::Sequences(_) => {
                return None;
            }
        };
        Some(
            [&mut self.map.input, &mut self.map.output]
                .into_iter()
                .chain(padding.into_iter().flatten()),
        )
    }
}

impl Merge for MappedAxis {
    fn is_unit(&self) -> bool {
        self.is_direct() && self.len() == 1
    }

    fn absorb(&mut self, inner: &Self) -> bool {
        let joins = inner.is_direct() && self.stride == inner.stride * inner.len() as isize;
        let Some(lens) = joins.then(|| self.scalable()).flatten() else {
            return false;
        };
        lens.for_each(|len| *len *= inner.len());
        self.stride = inner.stride;
        true
    }
}

impl Source {
    /// A plain view: each axis as `(len, stride)`.
    #[inline]
    pub fn view(offset: isize, axes: impl IntoIterator<Item = (usize, isize)>) -> Self {
        let mut source = Self { offset, axes: SmallVec::new() };
        for (len, stride) in axes {
            merge::push(&mut source.axes, MappedAxis::direct(len, stride));
        }
        source
    }

    /// What a pull reads from an input with these strides. The move must be separable.
    #[inline]
    pub fn new(offset: isize, strides: &[isize], moved: &Move) -> Self {
        debug_assert!(moved.is_separable());
        let mut source = Self::view(offset, []);
        for (map, stride) in moved.maps.iter().zip(strides) {
            if let Rule::Slice { start, .. } = map.rule {
                source.offset += start as isize * stride;
            }
        }
        for &SubAxis { len, from, .. } in &moved.sub_axes {
            let (map, stride) = (&moved.maps[from.axis], strides[from.axis]);
            let step = match map.rule {
                _ if from == Place::ABSENT => 0,
                Rule::Keep => from.step as isize,
                Rule::Slice { step, .. } => from.step as isize * step,
                Rule::Repeat { .. } | Rule::Runs { .. } | Rule::Pad { .. } | Rule::Sequences(_) => {
                    source.push(map, stride);
                    continue;
                }
            };
            merge::push(&mut source.axes, MappedAxis::direct(len, stride * step));
        }
        source
    }

    #[inline]
    pub fn gather(offset: isize, strides: &[isize], maps: &[AxisMap]) -> Self {
        let mut source = Self::view(offset, []);
        maps.iter().zip(strides).for_each(|(map, &stride)| source.push(map, stride));
        source
    }

    /// `len` elements that all have these bits. It reads nothing.
    pub fn constant(len: usize, bits: u64) -> Self {
        let border = Padding::new(0, 0, Edge::Constant([bits; 2]));
        Self::gather(0, &[0], &[AxisMap::pad(0, len, 0, border)])
    }

    /// Appends an axis of the input that has this stride.
    #[inline]
    pub fn push(&mut self, map: &AxisMap, stride: isize) {
        let mut push = |axis| merge::push(&mut self.axes, axis);
        match map.rule {
            Rule::Keep | Rule::Runs { .. } | Rule::Sequences(_) => {
                push(MappedAxis { map: *map, stride })
            }
            Rule::Slice { start, step } => {
                self.offset += start as isize * stride;
                push(MappedAxis::direct(map.output, stride * step));
            }
            Rule::Repeat { count } => {
                push(MappedAxis::direct(map.input, stride));
                push(MappedAxis::direct(count, 0));
            }
            Rule::Pad { start, padding } => {
                // With nothing kept, `start` may lie past the axis's end.
                self.offset += if padding.kept > 0 { start as isize * stride } else { 0 };
                let map = AxisMap::new(padding.kept, map.output, Rule::Pad { start: 0, padding });
                push(MappedAxis { map, stride });
            }
        }
    }

    /// Appends the three or four channels of an image, with the first and the third exchanged.
    pub fn push_bgr(&mut self, channels: usize, stride: isize) {
        self.offset += (channels as isize - 1) * stride;
        self.push(&AxisMap::rotate(channels, 3), -stride);
    }

    pub fn len(&self) -> usize {
        self.axes.iter().map(MappedAxis::len).product()
    }

    /// Whether this is a plain strided view, with no index map.
    pub fn is_direct(&self) -> bool {
        self.axes.iter().all(MappedAxis::is_direct)
    }

    /// Whether it reads one stretch of memory, from its start to its end.
    pub fn is_one_run(&self) -> bool {
        self.is_direct() && matches!(&self.axes[..], [] | [MappedAxis { stride: 1, .. }])
    }

    /// [`as_view`](Self::as_view) of the kernel's output, unless it has to stay contiguous. `input`
    /// gives all of its input, in order.
    #[inline]
    #[cfg_attr(
        not(feature = "cube"),
        allow(dead_code, reason = "only a GPU returns strided views")
    )]
    pub fn as_result(&self, kernel: &Kernel, input: impl FnOnce() -> Self) -> Option<Strides> {
        let copied = match kernel.density {
            Density::Optional => false,
            Density::Kept => self.axes.len() > 1 && input().axes.len() < 2,
            Density::Always => !self.is_one_run(),
        };
        (!copied).then(|| self.as_view(&kernel.output))?
    }

    /// The strides that make a tensor of `shape` out of the input as it lies, if there are any.
    pub fn as_view(&self, shape: &[usize]) -> Option<Strides> {
        self.is_direct().then_some(())?;
        let mut strides = strides::contiguous(shape);
        let mut axes = self.axes.iter().rev();
        // What is left of the source's axis at hand, and the stride of that part.
        let (mut left, mut next) = (1, 1);
        for (stride, &len) in strides.iter_mut().zip(shape).rev() {
            if left == 1 && len > 1 {
                (left, next) = axes.next().map(|axis| (axis.len(), axis.stride))?;
            }
            left.is_multiple_of(len).then(|| left /= len)?;
            (*stride, next) = (next, next * len as isize);
        }
        Some(strides)
    }

    /// The axes of a direct source, with the input's stride and then the contiguous output's.
    pub fn paired_axes(&self) -> SmallVec<[Axis<2>; 8]> {
        let shape: SmallVec<[usize; 8]> = self.axes.iter().map(MappedAxis::len).collect();
        let strides: Strides = self.axes.iter().map(|axis| axis.stride).collect();
        Space::axes(&shape, [&strides, &strides::contiguous(&shape)]).collect()
    }

    /// The same source, if it can be read as groups of `factor` elements that are contiguous and
    /// aligned in both the input and the output. It then counts in groups.
    pub fn grouped(&self, factor: usize) -> Option<Self> {
        (self.axes.last()?.stride == 1).then_some(())?;
        let mut grouped = self.clone();
        let (last, outer) = grouped.axes.split_last_mut()?;
        last.scalable()?.try_for_each(|len| len.is_multiple_of(factor).then(|| *len /= factor))?;
        let strides = outer.iter_mut().map(|axis| &mut axis.stride);
        merge::regroup(strides.chain([&mut grouped.offset]), factor)?;
        Some(grouped)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_view_may_split_axes_but_not_join_unlike_ones() {
        let transposed = Source::view(0, [(6, 1), (4, 6)]);
        assert_eq!(transposed.as_view(&[2, 3, 1, 4]).unwrap()[..], [3, 1, 24, 6]);
        assert_eq!(transposed.as_view(&[24]), None);
        assert_eq!(transposed.as_view(&[4, 6]), None);
    }
}

//! Cuts a transposition into *panels*: boxes of its elements that fit the L1 cache.
//!
//! A transposition stores out of order, so no writer can vouch that its output has no gap. The axes
//! do instead. This file checks that they reach each byte of the output once, and its panels share
//! out those bytes.

use std::ops::Range;

use smallvec::SmallVec;

use crate::{
    kernels::cpu::memory::prefetch::UNCACHED_FROM,
    layout::{Axis, Space},
};

/// Axes with the input's stride and then the output's, in bytes. The fastest comes first.
pub(super) type PairedAxes = SmallVec<[Axis<2>; 8]>;
/// The index of the input's stride and offset, and of the output's.
pub(super) const INPUT: usize = 0;
pub(super) const OUTPUT: usize = 1;

/// The elements along these axes.
pub(super) fn len(axes: &[Axis<2>]) -> usize {
    axes.iter().map(|axis| axis.len).product()
}

/// Whether, in this buffer, the axes lay pieces of `bytes` end to end.
pub(super) fn is_contiguous(axes: &[Axis<2>], buffer: usize, bytes: usize) -> bool {
    let next = |bytes: isize, axis: &Axis<2>| {
        (axis.strides[buffer] == bytes).then(|| bytes.checked_mul(axis.len.try_into().ok()?))?
    };
    axes.iter().try_fold(bytes as isize, next).is_some()
}

/// Appends the offset in this buffer of each element along the axes, to an empty list.
pub(super) fn list_offsets(axes: &[Axis<2>], buffer: usize, offsets: &mut SmallVec<[isize; 512]>) {
    offsets.push(0);
    repeat_along(axes, buffer, offsets);
}

/// Repeats the offsets for each element along the axes, moved by its offset in this buffer.
pub(super) fn repeat_along(axes: &[Axis<2>], buffer: usize, offsets: &mut SmallVec<[isize; 512]>) {
    for axis in axes {
        let inner = offsets.len();
        offsets.resize(inner * axis.len, 0);
        let offsets = &mut offsets[..];
        (inner..offsets.len()).for_each(|i| offsets[i] = offsets[i - inner] + axis.strides[buffer]);
    }
}

/// One of the two sides of a panel: some axes whole, and a part of the next.
pub(super) struct PanelSide<'a> {
    axes: &'a [Axis<2>],
    /// The axis that is cut, and the length of its parts. The last part also takes what is left over.
    cut: usize,
    part: usize,
}

impl<'a> PanelSide<'a> {
    /// A side of `most` elements or fewer, and of more than half as many where the axes have them. A
    /// long part is a multiple of `tile`.
    pub fn new(axes: &'a [Axis<2>], most: usize, tile: usize) -> Self {
        let cut = (0..axes.len() - 1).take_while(|&axis| 2 * len(&axes[..=axis]) <= most).count();
        let part = match (most / len(&axes[..cut])).min(axes[cut].len) {
            part if part > 2 * tile && part < axes[cut].len => part - part % tile,
            part => part,
        };
        Self { axes, cut, part }
    }

    /// The axes of this side in the usual panel, and in the last one along the axis that is cut.
    pub fn in_panels(&self) -> [PairedAxes; 2] {
        [self.part, self.part + self.axes[self.cut].len % self.part].map(|len| {
            let mut axes = PairedAxes::from_slice(&self.axes[..=self.cut]);
            axes[self.cut].len = len;
            axes
        })
    }
}

/// The panels of a transposition. Each element is in one of them.
pub(super) struct Panels {
    /// Beside the offsets, two more operands count down to the last part of each side.
    space: Space<4>,
    is_cached: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Panel {
    /// Of its first element, in the input and in the output.
    pub offsets: [isize; 2],
    /// For each side, the index of its axes in [`PanelSide::in_panels`].
    pub is_last: [usize; 2],
    /// How far ahead to ask for the input and for the output: to the next panel. It is 0 for a tensor
    /// that the caches hold.
    pub ahead: [isize; 2],
}

impl Panels {
    /// Panics unless all the axes together reach each of `bytes` once, with elements of `width`.
    ///
    /// The panels follow each other along the second side first, and along `outer` last, unless
    /// `slowness` ranks the axes otherwise, by their strides.
    pub fn new(
        offset: isize,
        [width, bytes]: [usize; 2],
        sides: [&PanelSide; 2],
        outer: &[Axis<2>],
        slowness: impl Fn([isize; 2]) -> usize,
    ) -> Self {
        let mut all: PairedAxes =
            [sides[0].axes, sides[1].axes, outer].into_iter().flatten().copied().collect();
        all.sort_unstable_by_key(|axis| (axis.strides[OUTPUT], axis.len));
        assert!(is_contiguous(&all, OUTPUT, width) && len(&all) * width == bytes);

        let plain =
            |&Axis { len, strides: [from, to] }: &Axis<2>| Axis { len, strides: [from, to, 0, 0] };
        let (mut axes, mut starts) = (SmallVec::<[Axis<4>; 8]>::new(), [offset, 0, 0, 0]);
        for (index, side) in sides.into_iter().enumerate().rev() {
            let Axis { len, strides } = side.axes[side.cut];
            let strides = strides.map(|stride| stride * side.part as isize);
            let mut parts = plain(&Axis { len: len / side.part, strides });
            (starts[2 + index], parts.strides[2 + index]) = (parts.len as isize - 1, -1);
            axes.push(parts);
            axes.extend(side.axes[side.cut + 1..].iter().map(plain));
        }
        axes.extend(outer.iter().map(plain));
        axes.sort_by_key(|axis| slowness([axis.strides[INPUT], axis.strides[OUTPUT]]));
        Self { space: Space::new(starts, axes.into_iter().rev()), is_cached: bytes < UNCACHED_FROM }
    }

    /// Whether the caches are taken to hold the tensor, so that nothing is asked for ahead.
    pub fn is_cached(&self) -> bool {
        self.is_cached
    }

    pub fn count(&self) -> usize {
        self.space.len()
    }

    /// Calls `visit` on the panels with these indices.
    #[inline(always)]
    pub fn for_each(&self, range: Range<usize>, mut visit: impl FnMut(Panel)) {
        let step = self.space.row().strides;
        let mut rows = self.space.rows(range).peekable();
        while let Some((mut place, count)) = rows.next() {
            let next_row = rows.peek().map(|(start, _)| *start);
            for left in (0..count).rev() {
                let next = match left {
                    0 => next_row.unwrap_or(place),
                    _ => std::array::from_fn(|i| place[i] + step[i]),
                };
                visit(Panel {
                    offsets: [place[INPUT], place[OUTPUT]],
                    is_last: [usize::from(place[2] == 0), usize::from(place[3] == 0)],
                    ahead: [INPUT, OUTPUT]
                        .map(|i| if self.is_cached { 0 } else { next[i] - place[i] }),
                });
                place = next;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn each_element_is_in_one_panel(
            lens in prop::collection::vec(1usize..9, 5),
            order in Just(vec![0, 1, 2, 3, 4]).prop_shuffle(),
            most in [1usize..30, 1usize..30],
        ) {
            let axis = |&i: &usize| {
                Axis { len: lens[i], strides: [7, lens[..i].iter().product::<usize>() as isize] }
            };
            let axes: PairedAxes = order.iter().map(axis).collect();
            let sides = [0, 1].map(|side| PanelSide::new(&axes[2 * side..][..2], most[side], 2));
            let any_order = |[_, to]: [isize; 2]| to as usize % 5;
            let panels = Panels::new(0, [1, len(&axes)], sides.each_ref(), &axes[4..], any_order);
            let mut reached = vec![0; len(&axes)];
            panels.for_each(0..panels.count(), |Panel { offsets, is_last, .. }| {
                let own = [0, 1].map(|side| sides[side].in_panels()[is_last[side]].to_vec());
                let mut list = SmallVec::new();
                list_offsets(&own.concat(), OUTPUT, &mut list);
                list.iter().for_each(|at| reached[(offsets[OUTPUT] + at) as usize] += 1);
            });
            prop_assert!(reached.iter().all(|&times| times == 1));
        }
    }

    #[test]
    #[should_panic(expected = "is_contiguous")]
    fn axes_that_overlap_in_the_output_are_refused() {
        let axes = [[Axis { len: 4, strides: [1, 1] }], [Axis { len: 2, strides: [4, 3] }]];
        let sides = axes.each_ref().map(|axes| PanelSide::new(axes, 8, 1));
        Panels::new(0, [1, 8], sides.each_ref(), &[], |_| 0);
    }
}

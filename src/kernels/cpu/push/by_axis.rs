//! Windows on several axes, added up along one axis after another.
//!
//! Patches of 3 by 3 are first added along the height. That leaves *partial sums* in a buffer, a third as
//! many as the terms. Adding those along the width gives the totals. This has two gains.
//!
//! - Each axis has a few nests for its edges. Taken together, the axes would have one for every
//!   combination of those.
//! - The partial sums lie as the terms do, so the first axis is added in vectors whatever the layout.
//!   If the result lies another way, only they have to be read one by one.

use std::{cmp::Reverse, marker::PhantomData};

use smallvec::SmallVec;

use super::{
    accumulate::FloatSum,
    loops,
    sections::{BUFFER, Buffer, IN_TURN, Push, Section},
};
use crate::{
    kernels::{
        cpu::memory::{floats::Float, vector::vectorized},
        trace,
    },
    layout::{Axis, EndsTable, Nest, PushAxis, Wanted},
    task::Rule,
};

/// Each axis but the last takes a buffer on the stack.
const MOST_AXES: usize = 3;

/// A push that has several axes to add up.
pub(super) struct ByAxis<'a> {
    push: &'a Push<'a>,
    /// The axes that are not kept.
    summed: SmallVec<[usize; 4]>,
    /// How many indices of the first of those a section may have, so that its partial sums fit a buffer.
    pub rows: usize,
}

/// The terms of a section, or its partial sums, as a strided view. An axis of the result has one
/// dimension here once it is added up, and until then one for each sub-axis.
#[derive(Clone)]
struct Dimensions(SmallVec<[Dimension; 12]>);

#[derive(Clone, Copy)]
struct Dimension {
    /// The axis of the result that it belongs to.
    axis: usize,
    len: usize,
    stride: isize,
}

impl<'a> ByAxis<'a> {
    /// `None` unless the push has windows, and another axis that is not kept. Long sums and many
    /// axes are left to the general way, and so are rows whose partial sums, of `size` bytes, would
    /// not fit a buffer.
    pub fn new(push: &'a Push, size: usize) -> Option<Self> {
        let axes = push.axes();
        axes.iter().find(|axis| axis.stride().is_none())?;
        let summed: SmallVec<_> = (0..axes.len()).filter(|&axis| !axes[axis].is_kept()).collect();
        let suits = |axis: &PushAxis| {
            let repeats = matches!(axis.map.rule, Rule::Repeat { .. } | Rule::Runs { .. });
            !repeats && axis.layers().saturating_mul(axis.depth()) <= IN_TURN
        };
        ((2..=MOST_AXES).contains(&summed.len()) && axes.iter().all(suits)).then_some(())?;
        let longest = |axis: &PushAxis| {
            axis.map.input.max(axis.sub_axes().iter().map(|sub_axis| sub_axis.len).product())
        };
        let row = axes[summed[0] + 1..].iter().map(longest).fold(size, usize::saturating_mul);
        (row <= BUFFER).then(|| Self { push, summed, rows: BUFFER / row })
    }

    /// The first axis that is added up. A section must have all of each axis after it.
    pub fn first(&self) -> usize {
        self.summed[0]
    }

    /// Adds a section's terms to its totals.
    pub fn add_section<T: Float>(&self, terms: &[T], section: &Section, totals: &mut [T::Real]) {
        trace("push: by axis");
        let (mut offset, mut dimensions) = (self.push.offset(), Dimensions(SmallVec::new()));
        for (axis, (own, wanted)) in self.push.axes().iter().zip(&section.axes).enumerate() {
            for Axis { mut len, strides: [_, stride] } in own.sub_axes() {
                if own.is_kept() {
                    offset += wanted.elements.start as isize * stride;
                    len = wanted.elements.len();
                }
                dimensions.0.push(Dimension { axis, len, stride });
            }
        }
        self.through_buffer(&self.summed, section, (terms, offset, &dimensions), totals);
    }

    /// Adds `terms` up along two or more `axes`. The sums along the first go through a buffer. It is not
    /// inlined, so that nothing else has that on its stack.
    #[inline(never)]
    fn through_buffer<T: Float>(
        &self,
        axes: &[usize],
        section: &Section,
        terms: (&[T], isize, &Dimensions),
        totals: &mut [T::Real],
    ) {
        let (mut buffer, laid) =
            (Buffer::new(), terms.2.summed(axes[0], section).laid_like_before());
        let bytes = laid.len() * size_of::<T::Real>();
        let sums: &mut [T::Real] = buffer.stage(|out| vectorized!(_ => out.fill(0, bytes)));
        self.add_axis(axes[0], section, terms, (sums, &laid));
        let &[_, last] = axes else {
            return self.through_buffer(&axes[1..], section, (sums, 0, &laid), totals);
        };
        let in_result = laid.summed(last, section);
        let in_result = in_result.laid_in(&(0..in_result.0.len()).collect::<DimensionOrder>());
        self.add_axis(last, section, (sums, 0, &laid), (totals, &in_result));
    }

    /// Adds `terms`, which begin at an offset, along one axis to `sums`.
    fn add_axis<T: Float>(
        &self,
        axis: usize,
        section: &Section,
        (terms, offset, from): (&[T], isize, &Dimensions),
        (sums, to): (&mut [T::Real], &Dimensions),
    ) {
        let mut own = self.push.axes()[axis].clone();
        own.set_strides(from.along(axis).map(|dimension| dimension.stride));
        let stride = to.along(axis).next().expect("the axis has a dimension").stride;
        let wanted = Wanted { stride, ..section.axes[axis].clone() };
        let others = to.beside(axis).zip(from.beside(axis));
        let others: SmallVec<[_; 12]> = others
            .map(|(to, from)| Axis { len: to.len, strides: [to.stride, from.stride] })
            .collect();
        let outer = Nest::at(offset).with([0; 2], &others).sorted();
        own.preimage(&wanted, EndsTable::NONE, false, &outer, &mut |nest| {
            loops::add(FloatSum(PhantomData), terms, &nest.sorted(), sums)
        });
    }
}

/// Indices of dimensions, from the slowest in memory to the fastest.
type DimensionOrder = SmallVec<[usize; 12]>;

impl Dimensions {
    fn len(&self) -> usize {
        self.0.iter().map(|dimension| dimension.len).product()
    }

    fn along(&self, axis: usize) -> impl Iterator<Item = &Dimension> {
        self.0.iter().filter(move |dimension| dimension.axis == axis)
    }

    fn beside(&self, axis: usize) -> impl Iterator<Item = &Dimension> {
        self.0.iter().filter(move |dimension| dimension.axis != axis)
    }

    /// With the section's elements along an axis in place of its sub-axes. They get the first one's
    /// stride.
    fn summed(&self, axis: usize, section: &Section) -> Self {
        let mut summed = self.clone();
        summed.0.dedup_by(|later, first| first.axis == axis && later.axis == axis);
        let own = summed.0.iter_mut().find(|dimension| dimension.axis == axis);
        own.expect("the axis has a dimension").len = section.axes[axis].elements.len();
        summed
    }

    /// With the strides of a dense buffer, in this order.
    fn laid_in(&self, order: &[usize]) -> Self {
        let (mut laid, mut stride) = (self.clone(), 1);
        for &index in order.iter().rev() {
            laid.0[index].stride = stride;
            stride *= laid.0[index].len as isize;
        }
        laid
    }

    /// With the strides of a dense buffer, in the order of the present ones. A broadcast goes first.
    fn laid_like_before(&self) -> Self {
        let mut order: DimensionOrder = (0..self.0.len()).collect();
        order.sort_by_key(|&index| Reverse(self.0[index].stride.unsigned_abs().wrapping_sub(1)));
        self.laid_in(&order)
    }
}

//! The axes along which a GPU sums the gradient of a pad or a repeat.

use smallvec::SmallVec;

use super::{
    merge::{self, Merge},
    source::MappedAxis,
};
use crate::task::{AxisMap, Rule};

/// An axis of a gather's adjoint. Its stride is the gradient's, so along the map's output.
struct Summed(MappedAxis);

impl Merge for Summed {
    fn is_unit(&self) -> bool {
        self.0.is_unit()
    }

    // Only a kept axis joins the next, or the order of a sum would depend on the strides.
    fn absorb(&mut self, Self(inner): &Self) -> bool {
        let joins = self.0.is_direct()
            && matches!(inner.map.rule, Rule::Keep | Rule::Repeat { .. })
            && self.0.stride == inner.stride * inner.len() as isize;
        if joins {
            let (rows, AxisMap { input, output, rule }) = (self.0.len(), inner.map);
            self.0 = MappedAxis { map: AxisMap::new(rows * input, rows * output, rule), ..*inner };
        }
        joins
    }
}

/// The axes of a gather's adjoint, merged, with the gradient's strides. The first is always kept.
pub(crate) fn sum_axes(strides: &[isize], maps: &[AxisMap]) -> SmallVec<[MappedAxis; 6]> {
    let mut axes = SmallVec::<[Summed; 6]>::new();
    for (&map, &stride) in maps.iter().zip(strides) {
        merge::push(&mut axes, Summed(MappedAxis { map, stride }));
    }
    let top = !axes.first().is_some_and(|axis| axis.0.is_direct());
    let top = top.then(|| MappedAxis::direct(1, 0));
    top.into_iter().chain(axes.into_iter().map(|axis| axis.0)).collect()
}

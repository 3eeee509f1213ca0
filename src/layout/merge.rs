//! Merging axes, so that a loop has few and long ones.

use smallvec::{Array, SmallVec};

pub(super) trait Merge {
    /// Whether the axis has one index, and so does nothing.
    fn is_unit(&self) -> bool;

    /// Becomes the one axis that walks itself and then `inner`, if there is one.
    fn absorb(&mut self, inner: &Self) -> bool;
}

/// Appends an axis, drops it, or merges it into the last one.
#[inline]
pub(super) fn push<A: Array<Item: Merge>>(axes: &mut SmallVec<A>, axis: A::Item) {
    if !axis.is_unit() && !axes.last_mut().is_some_and(|outer| outer.absorb(&axis)) {
        axes.push(axis);
    }
}

/// Counts `values` in groups of `factor`, if each is a whole number of them.
pub(super) fn regroup<'a>(
    values: impl IntoIterator<Item = &'a mut isize>,
    factor: usize,
) -> Option<()> {
    let factor = factor as isize;
    values.into_iter().try_for_each(|value| (*value % factor == 0).then(|| *value /= factor))
}

//! Sums of two tensors, and reductions of one.

pub(super) mod add;
pub(super) mod reduce;

//! Sums: of two tensors, of the places that read an element, and along sub-axes.

pub(super) mod add;
pub(super) mod gather_sum;
mod preimage;
pub(super) mod reduce;

//! Sums: of two tensors, of the places that read an element, and along sub-axes.

mod accumulate;
pub(super) mod add;
mod add_rows;
mod borders;
pub(super) mod gather_sum;
pub(super) mod reduce;
pub(super) mod reduce_adjoint;
mod row_sum;
mod runs;
mod terms;

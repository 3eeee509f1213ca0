//! Sums and other reductions: the push, the gradients of its means and extremes, and the sum of two
//! tensors.

mod accumulate;
pub(super) mod add;
mod add_rows;
mod loops;
mod mean;
pub(super) mod push;
mod runs;
mod sections;
pub(super) mod spread;
#[cfg(test)]
mod tests;

//! Reads a source in the output's order.

mod compile;
mod small;
mod spot;
mod walk;

pub(crate) use walk::Gather;

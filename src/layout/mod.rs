//! Stride algebra: how a task's axes lie over memory. It reads and writes no element.
#![cfg_attr(
    not(any(feature = "flex", feature = "cube")),
    allow(dead_code, unused_imports, reason = "much of it serves only Flex and the GPUs")
)]

mod layers;
mod merge;
mod nest;
mod order;
#[cfg(any(feature = "flex", feature = "ndarray", feature = "cube"))]
mod parts;
mod preimage;
mod rows;
mod source;
mod space;
pub(crate) mod strides;
#[cfg(feature = "cube")]
mod summed;

pub(crate) use nest::{Nest, UnevenRuns};
pub(crate) use order::Order;
pub(crate) use preimage::{EndsTable, PushAxis, Wanted, push_axes};
pub(crate) use source::{MappedAxis, Source};
pub(crate) use space::{Axis, Space};
pub(crate) use strides::Strides;
#[cfg(feature = "cube")]
pub(crate) use summed::sum_axes;

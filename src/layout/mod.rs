//! Stride algebra: how a task's axes lie over memory. It reads and writes no element.
#![cfg_attr(
    not(any(feature = "flex", feature = "cube")),
    allow(dead_code, unused_imports, reason = "only Flex and the GPUs keep a memory order")
)]

mod merge;
mod order;
mod preimage;
mod rows;
mod source;
mod space;
pub(crate) mod strides;

pub(crate) use order::Order;
pub(crate) use preimage::{Preimage, sum_axes};
pub(crate) use source::{MappedAxis, Source};
pub(crate) use space::{Axis, Space};
pub(crate) use strides::Strides;

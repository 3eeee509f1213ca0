//! How bytes move. Nothing here knows `Tensor` or autodiff.
//!
//! Each backend's folder has a `run` that takes a kernel, and a `pull` and a `push` under it.

pub(crate) mod cpu;
#[cfg(feature = "cube")]
pub(crate) mod cube;
mod path;
mod recent;
pub(crate) mod stock;

use path::trace;

//! `windows` and `overlap_add`.

#[cfg(target_pointer_width = "64")]
mod errors;
mod modules;
pub mod properties;
pub mod reference;
mod results;

//! `rearrange`, `repeat_pattern` and `reduce_pattern`.

mod errors;
mod modules;
mod properties;
mod reductions;
pub mod reference;
mod views;

//! The ops that build a batch: seeded random calls against naive references, and their errors.

#[cfg(target_pointer_width = "64")]
mod errors;
mod geometry;
mod pixels;
pub mod reference;
mod resized;
mod rows;
mod stack;
mod windows;

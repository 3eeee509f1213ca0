//! The ops that build a batch: seeded random calls against naive references, and their errors.

mod errors;
mod pixels;
mod reference;
mod rows;
mod stack;
mod windows;

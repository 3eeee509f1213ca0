//! Splits, lists and packed sequences: seeded random calls against naive references, and errors.

#[cfg(target_pointer_width = "64")]
mod errors;
mod graphs;
mod parts;
mod sequences;

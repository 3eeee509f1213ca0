//! Transposes tiles in vector registers.

mod interleave;
mod transposition;

pub(super) use transposition::run;

//! Writes a source's elements in the output's order.
//!
//! `walk` goes down the axes, from the slowest to the fastest, and copies or fills each row. That is
//! all that long rows need. Short rows and narrow borders would cost it a branch or a call for every
//! few elements, and for those there are two more ideas:
//!
//! - A *motif* is what the innermost axes write for one index of the others, such as one padded row.
//!   All motifs read their input in the same way. So `compile` works that out once, as a `program` of
//!   vector loads and shuffles, which `loops` runs, and `edges` near the end of a buffer.
//! - The motifs along the next few axes, such as the rows of one padded image, lie at the same offsets
//!   each time too. So those are listed once, in a table.
#![deny(unsafe_code)]

mod address;
mod compile;
mod edges;
#[allow(unsafe_code)]
mod loops;
mod motifs;
mod program;
mod runs;
mod walk;

pub(crate) use walk::Gather;

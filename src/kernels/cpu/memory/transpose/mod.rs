//! Loads and stores a transposition tile by tile, on several threads.
//!
//! With few lanes ([`Strips`]), one side is *planar*: each lane is a row of its own. The other is
//! *packed*: it holds one element of every lane, then the next of every lane. A tile is some lanes
//! by one vector of positions. Where both sides are long ([`Panels`]), square tiles go in panels
//! that fit the L1 cache.
//!
//! The stores are scattered, so instead of a writer's order it is the axes that prove that every
//! byte is written. `strips` and `panels` check and list them, and `moves` relies on those lists.

mod axes;
mod moves;
mod panels;
mod strips;

pub(crate) use moves::{DENSE, Mover, Rearrange};
pub(crate) use panels::Panels;
pub(crate) use strips::{MOST_LISTED_LANES, SHORTEST_STAGED, Strips, staged_rows};

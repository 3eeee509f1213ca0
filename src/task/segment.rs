//! The pieces that an axis map is read in.

/// Consecutive outputs whose sources are evenly spaced, or that share a fill.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Segment {
    pub len: usize,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin {
    Read { index: usize, step: isize },
    Fill(u64),
}

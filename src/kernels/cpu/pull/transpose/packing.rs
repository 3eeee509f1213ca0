//! Which of a transposition's two buffers is the planar one.

use super::panels::{INPUT, OUTPUT};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Packing {
    /// From planes to packed pixels, as in `depth_to_space`.
    ToPacked,
    /// From packed pixels to planes, as in `space_to_depth`.
    ToPlanar,
}

impl Packing {
    /// The index of the planar buffer.
    pub fn planar(self) -> usize {
        if self == Self::ToPacked { INPUT } else { OUTPUT }
    }

    pub fn packed(self) -> usize {
        if self == Self::ToPacked { OUTPUT } else { INPUT }
    }
}

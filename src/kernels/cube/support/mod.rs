//! What the kernels of every folder share.

pub(super) mod divide;
pub(super) mod launch;
pub(super) mod source_index;
pub(super) mod walk;
pub(super) mod workgroup;

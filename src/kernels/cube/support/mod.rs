//! What the kernels of every folder share.

pub(super) mod axis;
pub(super) mod checks;
pub(super) mod divide;
pub(super) mod launch;
pub(super) mod limits;
pub(super) mod overlap;
pub(super) mod reads;
pub(super) mod safe_layout;
pub(super) mod source_index;
pub(super) mod table;
pub(super) mod walk;
pub(super) mod workgroup;

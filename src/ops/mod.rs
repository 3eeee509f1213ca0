//! What each op means. A folder for each family has its methods, its arguments, and the checks that
//! turn them into a [`plan::Plan`].

pub(crate) mod args;
pub(crate) mod backend;
pub(crate) mod contiguous;
pub(crate) mod cyclic_shift;
pub(crate) mod depth_space;
pub(crate) mod image;
pub(crate) mod lengths;
pub(crate) mod list;
pub(crate) mod pad;
pub(crate) mod pattern;
pub(crate) mod plan;
pub(crate) mod repeat;
pub(crate) mod resize;
pub(crate) mod sequences;
pub(crate) mod side;
pub(crate) mod slice_sum;
pub(crate) mod split;
pub(crate) mod stack;
pub(crate) mod stored;
mod tensor;
pub(crate) mod windows;

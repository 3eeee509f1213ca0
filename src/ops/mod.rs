//! What each op means. A folder for each family: its methods, arguments, plan and backend trait.

pub(crate) mod args;
pub(crate) mod cyclic_shift;
pub(crate) mod depth_space;
pub(crate) mod image;
pub(crate) mod lengths;
pub(crate) mod pad;
pub(crate) mod pattern;
pub(crate) mod repeat;
pub(crate) mod slice_sum;
pub(crate) mod stack;
pub(crate) mod stored;
mod tensor;

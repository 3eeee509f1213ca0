//! `resize`.

mod errors;
mod module;
mod numerics;
pub mod properties;
pub mod reference;

use serde_json::{Value, json};

use crate::support::{op::Op, resize::Resizing};

/// PyTorch's resize of these dims to these sizes. `more` has the mode, and any other arguments.
pub fn pytorch(dims: &[isize], size: &[usize], mut more: Value) -> Op {
    (more["library"], more["dims"], more["size"]) = ("pytorch".into(), json!(dims), json!(size));
    Op::Resize(Resizing::parse(&more))
}

pub fn linear(dims: &[isize], size: &[usize]) -> Op {
    pytorch(dims, size, json!({"mode": "linear"}))
}

pub fn nearest(dims: &[isize], size: &[usize]) -> Op {
    pytorch(dims, size, json!({"mode": "nearest"}))
}

//! A strided view has moved nothing yet. Whichever side returns one also pays for its copy.

use crate::{memory, support::tensor::Any};

/// Which of a form's results are materialised.
#[derive(Clone, Copy)]
pub struct Materialise {
    pub output: bool,
    pub gradients: bool,
}

impl Materialise {
    pub const NONE: Self = Self { output: false, gradients: false };
    pub const ALL: Self = Self { output: true, gradients: true };

    /// Those of these results, which are in host memory, that are not contiguous. The first
    /// `outputs` of them are outputs.
    pub fn strided(results: &[Any], outputs: usize) -> Self {
        let (output, gradients) = results.split_at(outputs);
        let [output, gradients] = [output, gradients].map(|all| !all.iter().all(is_contiguous));
        Self { output, gradients }
    }
}

/// Flattening copies a strided view, and nothing else.
pub fn materialised(x: Any) -> Any {
    let shape = x.shape();
    x.reshape([shape.num_elements()]).reshape(shape)
}

/// Burn does not tell a tensor's strides, but the allocator sees whether flattening copies it.
fn is_contiguous(x: &Any) -> bool {
    let len = x.shape().num_elements();
    memory::peak(|| x.clone().reshape([len])) < len * x.dtype().size()
}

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

    /// Those of these results, which are in host memory, that are not contiguous. The output comes
    /// first. If the inputs keep axis 1 last in memory, so may the results.
    pub fn strided(results: &[Any], permuted: bool) -> Self {
        let channels_last = |x: &Any| {
            let mut axes: Vec<_> = (0..x.shape().len()).collect();
            axes[1..].rotate_left(1);
            x.clone().permute(&axes)
        };
        let is_dense = |x: &Any| {
            is_contiguous(x) || permuted && x.shape().len() > 2 && is_contiguous(&channels_last(x))
        };
        Self { output: !is_dense(&results[0]), gradients: !results[1..].iter().all(is_dense) }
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

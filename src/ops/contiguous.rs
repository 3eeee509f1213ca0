//! PyTorch's `contiguous`.

use burn::tensor::{Tensor, kind::Basic};

use super::{
    plan::Plan,
    tensor::{Sealed, apply},
};
use crate::task::{Density, Kernel, Task};

/// Lays a tensor out densely in memory, which Burn has no op for.
pub trait ContiguousExt: Sized + Sealed {
    /// The same elements, in row-major order with no gaps. A tensor that already lies so is not copied.
    ///
    /// Burn's `permute`, `swap_dims`, `slice` and `expand` return views, which Flex's elementwise ops
    /// and reductions then read one element at a time. Call this between the two. On a CPU, the
    /// results of this crate's ops never need it.
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_shapeops::prelude::*;
    ///
    /// let x = Tensor::<2>::from_floats([[1., 2.], [3., 4.]], &Device::default());
    /// let y = x.transpose().contiguous() * 2;
    /// assert_eq!(y.into_data(), TensorData::from([[2f32, 6.], [4., 8.]]));
    /// ```
    fn contiguous(self) -> Self;
}

impl<const D: usize, K: Basic> ContiguousExt for Tensor<D, K> {
    #[track_caller]
    fn contiguous(self) -> Self {
        apply(self, |shape, _| {
            let kernel = Kernel::new("contiguous", shape.clone(), shape, Task::Reshape);
            Ok(Plan::of_kernel(Kernel { density: Density::Always, ..kernel }))
        })
    }
}

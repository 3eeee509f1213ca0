//! Tensors as bytes and strides: what an adapter gives the kernels.

use burn::tensor::{DType, Shape, TensorData};
use bytemuck::Pod;

use crate::layout::{Source, Strides, strides};

/// A tensor in host memory.
pub(crate) trait HostTensor: Sized + Sync {
    fn view(&self) -> View<'_>;

    /// The elements in row-major order, if they lie so and nothing else holds their memory.
    fn bytes_mut(&mut self) -> Option<&mut [u8]>;

    /// A contiguous tensor of this shape that shares the memory from `offset` on, if the backend
    /// can make one. The offset counts as a [`View`]'s does.
    fn stretch(&self, offset: isize, shape: &Shape) -> Option<Self>;

    fn from_data(data: TensorData) -> Self;
}

/// A tensor to read. Offset and strides count elements, and stay within `bytes`.
#[derive(Clone)]
pub(crate) struct View<'a> {
    pub bytes: &'a [u8],
    pub dtype: DType,
    pub shape: &'a [usize],
    pub strides: Strides,
    pub offset: isize,
}

impl<'a> View<'a> {
    pub fn contiguous(bytes: &'a [u8], dtype: DType, shape: &'a [usize]) -> Self {
        Self { bytes, dtype, shape, strides: strides::contiguous(shape), offset: 0 }
    }

    pub fn elements<T: Pod>(&self) -> &'a [T] {
        match self.bytes {
            [] => &[],
            bytes => bytemuck::cast_slice(bytes),
        }
    }

    /// All of the tensor, in order.
    #[inline]
    pub fn whole(&self) -> Source {
        Source::view(self.offset, self.shape.iter().copied().zip(self.strides.iter().copied()))
    }

    /// The entries of a table of run ends, which is always contiguous.
    pub fn table(&self) -> &'a [i64] {
        &self.elements()[self.offset as usize..][..self.shape.iter().product()]
    }
}

impl HostTensor for TensorData {
    fn view(&self) -> View<'_> {
        View::contiguous(self.as_bytes(), self.dtype(), self.shape())
    }

    /// Data that was read from a device may be mapped for reading only.
    fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        None
    }

    fn stretch(&self, _: isize, _: &Shape) -> Option<Self> {
        None
    }

    fn from_data(data: TensorData) -> Self {
        data
    }
}

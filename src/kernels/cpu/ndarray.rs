//! The adapter for Burn's NdArray backend.

use burn::{
    backend::TensorMetadata,
    tensor::{DType, TensorData},
};
use burn_ndarray::{NdArray, NdArrayDevice, NdArrayTensor};
use bytemuck::{NoUninit, Pod};
use ndarray::{ArcArray, ArrayViewD, IxDyn};

use super::view::{HostTensor, Sink, View};
use crate::kernels::{Site, Target, impl_primitives, strided::Strides};

impl_primitives!(NdArray, super::launch, super::order);

impl Target for NdArrayDevice {
    fn site(&self) -> Site {
        Site::Cpu
    }
}

/// Evaluates one expression on the storage of any numeric dtype, and another on that of bools.
macro_rules! with_storage {
    ($tensor:expr, $numbers:ident => $body:expr, $bools:pat => $otherwise:expr) => {
        with_storage!(@ $tensor, $numbers, $body, $bools, $otherwise, F64 F32 I64 I32 I16 I8 U64 U32 U16 U8)
    };
    (@ $tensor:expr, $numbers:ident, $body:expr, $bools:pat, $otherwise:expr, $($variant:ident)*) => {
        match $tensor {
            $(NdArrayTensor::$variant($numbers) => $body,)*
            NdArrayTensor::Bool($bools) => $otherwise,
        }
    };
}

impl HostTensor for NdArrayTensor {
    fn view(&self) -> View<'_> {
        let dtype = self.dtype();
        with_storage!(self, x => view(x.view(), x.shape(), dtype), x => view(x.view(), x.shape(), dtype))
    }

    fn sink(&mut self) -> Option<Sink<'_>> {
        let dtype = self.dtype();
        with_storage!(self, x => x.is_unique().then(|| sink(x.ensure_owned(), dtype))?, _ => None)
    }

    fn from_data(data: TensorData) -> Self {
        Self::from_data(data)
    }
}

/// How far an array reaches below its first element, and how many elements it spans.
fn span(shape: &[usize], strides: &[isize]) -> (usize, usize) {
    if shape.contains(&0) {
        return (0, 0);
    }
    let reaches = shape.iter().zip(strides).map(|(&len, &stride)| (len as isize - 1) * stride);
    let below = reaches.clone().map(|reach| reach.min(0).unsigned_abs()).sum();
    (below, 1 + reaches.map(isize::unsigned_abs).sum::<usize>())
}

fn view<'a, E: NoUninit>(array: ArrayViewD<'a, E>, shape: &'a [usize], dtype: DType) -> View<'a> {
    let (below, len) = span(shape, array.strides());
    // SAFETY: the span runs from the array's lowest element to its highest, so it lies within the
    // tensor's one buffer. All of that is initialized, and is not written while it is borrowed.
    let elements = unsafe { std::slice::from_raw_parts(array.as_ptr().sub(below), len) };
    View {
        bytes: bytemuck::cast_slice(elements),
        dtype,
        shape,
        strides: Strides::from_slice(array.strides()),
        offset: below as isize,
    }
}

fn sink<E: Pod>(array: &mut ArcArray<E, IxDyn>, dtype: DType) -> Option<Sink<'_>> {
    let (shape, strides) = (array.raw_dim(), Strides::from_slice(array.strides()));
    let shape = ndarray::Dimension::slice(&shape);
    let (below, _) = span(shape, &strides);
    let bytes = bytemuck::cast_slice_mut(array.as_slice_memory_order_mut()?);
    Some(Sink::existing(bytes, dtype, shape, strides, below as isize))
}

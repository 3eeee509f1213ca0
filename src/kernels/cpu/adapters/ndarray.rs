//! The adapter for Burn's NdArray backend.
#![allow(deprecated, reason = "Burn has deprecated the backend")]

use burn::{
    backend::TensorMetadata,
    tensor::{DType, Shape, TensorData},
};
use burn_ndarray::NdArrayTensor;
use bytemuck::NoUninit;
use ndarray::{ArrayViewD, Axis};

use crate::{
    kernels::cpu::memory::view::{HostTensor, View},
    layout::{Strides, strides},
};

/// Evaluates one expression on the storage of any numeric dtype, and another on that of bools.
macro_rules! with_storage {
    ($tensor:expr, $storage:ident => $body:expr) => {
        with_storage!($tensor, $storage => $body, $storage => $body)
    };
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
        with_storage!(self, x => view(x.view(), x.shape(), dtype))
    }

    fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        with_storage!(self,
            x => x.is_unique().then(|| x.ensure_owned().as_slice_mut().map(bytemuck::cast_slice_mut))?,
            _ => None)
    }

    /// An array can be cut only in the order in which it is dense, and only if it owns its memory.
    fn stretch(&self, offset: isize, shape: &Shape) -> Option<Self> {
        let range = offset as usize..offset as usize + shape.num_elements();
        with_storage!(self, x => {
            if x.shape() == &shape[..] && x.view().is_standard_layout() {
                return Some(self.clone());
            }
            let order = dense_order(x.shape(), x.view().strides()).filter(|_| x.is_owned())?;
            let all = x.clone().into_shared().permuted_axes(&order[..]).into_flat();
            let stretch = all.slice_axis_move(Axis(0), range.into());
            Some(stretch.into_shape_with_order(&shape[..]).expect("it is dense, and as large").into())
        })
    }

    fn from_data(data: TensorData) -> Self {
        match data.dtype() {
            // NdArray claims this dtype, and makes an F32 of it.
            DType::Flex32 => Self::from_data(data.convert_dtype(DType::F32)),
            _ => Self::from_data(data),
        }
    }
}

fn view<'a, E: NoUninit>(array: ArrayViewD<'a, E>, shape: &'a [usize], dtype: DType) -> View<'a> {
    let strides = Strides::from_slice(array.strides());
    let span = match shape.contains(&0) {
        true => 0..0,
        false => strides::span(shape.iter().copied().zip(strides.iter().copied())),
    };
    // SAFETY: the span runs from the array's lowest element to its highest, so it lies within the
    // tensor's one buffer. All of that is initialized, and is not written while it is borrowed.
    let elements =
        unsafe { std::slice::from_raw_parts(array.as_ptr().offset(span.start), span.len()) };
    View { bytes: bytemuck::cast_slice(elements), dtype, shape, strides, offset: -span.start }
}

/// The order of the axes in which a tensor is contiguous, if there is one.
fn dense_order(shape: &[usize], strides: &[isize]) -> Option<strides::Axes> {
    let (order, mut size) = (strides::memory_order(strides), 1);
    let mut moving = order.iter().rev().filter(|&&axis| shape[axis] > 1);
    let dense = moving.all(|&axis| {
        let next = size * shape[axis] as isize;
        strides[axis] == std::mem::replace(&mut size, next)
    });
    dense.then_some(order)
}

//! The adapter for Burn's Flex backend.

use burn::tensor::{BoolStore, DType, Shape, TensorData};
use burn_flex::{FlexTensor, Layout};

use crate::{
    kernels::cpu::memory::{
        dtype::with_type,
        view::{HostTensor, View},
    },
    layout::{Strides, strides},
};

impl HostTensor for FlexTensor {
    #[inline]
    fn view(&self) -> View<'_> {
        let layout = self.layout();
        View {
            bytes: self.bytes(),
            dtype: self.dtype(),
            shape: layout.shape(),
            strides: Strides::from_slice(layout.strides()),
            offset: layout.start_offset() as isize,
        }
    }

    fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        // Flex lends its storage only as the type that has the tensor's very dtype.
        if !self.is_unique() || matches!(self.dtype(), DType::Flex32 | DType::Bool(BoolStore::U32))
        {
            return None;
        }
        let (start, end) = self.layout().contiguous_offsets()?;
        let dtype = self.dtype();
        Some(
            with_type!(all, dtype, T => bytemuck::cast_slice_mut(&mut self.try_storage_mut::<T>()?[start..end])),
        )
    }

    fn stretch(&self, offset: isize, shape: &Shape) -> Option<Self> {
        let layout =
            Layout::new(shape.clone(), strides::contiguous(shape).to_vec(), offset as usize);
        Some(self.clone().with_layout(layout))
    }

    fn from_data(data: TensorData) -> Self {
        Self::from_data(data)
    }
}

//! The adapter for Burn's Flex backend.

use burn::tensor::{DType, TensorData, bf16, f16};
use burn_flex::{Flex, FlexDevice, FlexTensor};

use super::view::{HostTensor, Sink, View, overlaps};
use crate::kernels::{Site, Target, impl_primitives, strided::Strides};

impl_primitives!(Flex, super::launch, super::order);

impl Target for FlexDevice {
    fn site(&self) -> Site {
        Site::Cpu
    }
}

impl HostTensor for FlexTensor {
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

    fn sink(&mut self) -> Option<Sink<'_>> {
        let layout = self.layout();
        if !self.is_unique() || overlaps(layout.shape(), layout.strides()) {
            return None;
        }
        let (dtype, shape) = (self.dtype(), layout.shape().clone());
        let (strides, offset) = (Strides::from_slice(layout.strides()), layout.start_offset());
        macro_rules! bytes {
            ($($dtype:pat => $ty:ty),*) => {
                match dtype {
                    $($dtype => bytemuck::cast_slice_mut(self.try_storage_mut::<$ty>()?),)*
                    _ => return None,
                }
            };
        }
        let bytes = bytes!(
            DType::F64 => f64, DType::F32 => f32, DType::F16 => f16, DType::BF16 => bf16,
            DType::I64 => i64, DType::I32 => i32, DType::I16 => i16, DType::I8 => i8,
            DType::U64 => u64, DType::U32 => u32, DType::U16 => u16, DType::U8 | DType::Bool(_) => u8
        );
        Some(Sink::existing(bytes, dtype, &shape, strides, offset as isize))
    }

    fn from_data(data: TensorData) -> Self {
        Self::from_data(data)
    }
}

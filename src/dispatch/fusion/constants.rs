//! The constants of the stock ops that stand in for a kernel.
//!
//! An upload ends the fusion block that is open. Were they not kept, those ops would never join the
//! ops before them.

use std::{any::Any, sync::Arc};

use burn::backend::{Backend, DeviceOps, TensorMetadata, tensor::FloatTensor};

use crate::kernels::{
    cube::{Cache, Content, Table},
    stock::Operand,
};

/// The table as a tensor, uploaded only the first time.
pub(super) fn tensor<B: Backend>(table: Table, device: &B::Device) -> Operand<B> {
    static TENSORS: Cache<Arc<dyn Any + Send + Sync>> = Cache::new();
    let upload = |data| Arc::new(Operand::<B>::from_data(data, device)) as _;
    let tensor = TENSORS.get(table, device.id(), false, upload);
    tensor.downcast_ref::<Operand<B>>().expect("a device has one fused backend").clone()
}

/// Host values as a tensor of this shape, with the dtype and device of `like`.
pub(super) fn floats<B: Backend>(
    values: Vec<f64>,
    shape: &[usize],
    like: &FloatTensor<B>,
) -> FloatTensor<B> {
    let table =
        Table { dtype: like.dtype(), shape: shape.into(), content: Content::floats(values) };
    tensor::<B>(table, &like.device()).float()
}

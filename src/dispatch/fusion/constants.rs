//! Small constant tensors that stay on the device between calls.
//!
//! An upload ends the fusion block that is open. Without this, normalize would never join the ops
//! before it.

use std::{
    any::Any,
    collections::VecDeque,
    sync::{Mutex, PoisonError},
};

use burn::{
    backend::{Backend, DeviceId, DeviceOps, TensorMetadata, tensor::FloatTensor},
    tensor::DType,
};
use burn_fusion::custom::StreamId;

use crate::kernels::stock;

/// Enough for a few sets of statistics, forward and backward, on several threads or devices.
const CAPACITY: usize = 64;

#[derive(PartialEq)]
struct Key {
    bits: Vec<u64>,
    shape: Vec<usize>,
    dtype: DType,
    device: DeviceId,
    /// A tensor from another stream would make this one wait for it.
    stream: StreamId,
}

/// The most recently used is last.
static CONSTANTS: Mutex<VecDeque<(Key, Box<dyn Any + Send>)>> = Mutex::new(VecDeque::new());

/// [`stock::floats`], uploaded only the first time.
pub(super) fn floats<B: Backend>(
    values: Vec<f64>,
    shape: &[usize],
    like: &FloatTensor<B>,
) -> FloatTensor<B> {
    let key = Key {
        bits: values.iter().map(|value| value.to_bits()).collect(),
        shape: shape.to_vec(),
        dtype: like.dtype(),
        device: like.device().id(),
        stream: StreamId::current(),
    };
    let mut constants = CONSTANTS.lock().unwrap_or_else(PoisonError::into_inner);
    let found = constants.iter().position(|(other, _)| *other == key);
    let kept = found.and_then(|index| constants.remove(index)?.1.downcast::<FloatTensor<B>>().ok());
    let tensor = kept.unwrap_or_else(|| Box::new(stock::floats::<B>(values, shape, like)));
    let result = (*tensor).clone();
    if constants.len() == CAPACITY {
        constants.pop_front();
    }
    constants.push_back((key, tensor));
    result
}

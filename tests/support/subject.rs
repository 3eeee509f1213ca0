//! What a case or a workload calls: an op on one or two tensors, one that builds a batch, or one on
//! lists or sequences.

use burn::tensor::{Device, TensorData};
use serde_json::Value;

use super::{batch::Batch, lists::ListOp, op::Op, tensor::Any};

pub enum Subject {
    Op(Op),
    Batch(Batch),
    List(ListOp),
}

impl Subject {
    /// `inputs` are taken only by an op whose inputs stay in host memory.
    pub fn parse(
        name: &str,
        args: &Value,
        inputs: impl Iterator<Item = TensorData>,
        device: &Device,
    ) -> Self {
        let batch = Batch::parse(name, args, inputs, device).map(Self::Batch);
        let list = || ListOp::parse(name, args, device).map(Self::List);
        batch.or_else(list).unwrap_or_else(|| Self::Op(Op::parse(name, args)))
    }

    /// The name that its errors begin with.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Op(op) => op.name(),
            Self::Batch(batch) => batch.name(),
            Self::List(op) => op.name(),
        }
    }

    /// Calls it on inputs that the caller keeps.
    pub fn apply(&self, inputs: &[Any]) -> Vec<Any> {
        match self {
            Self::Op(op) => vec![op.apply(inputs[0].clone(), inputs.get(1).cloned())],
            Self::Batch(batch) => vec![batch.stage(inputs)()],
            Self::List(op) => op.apply(inputs),
        }
    }
}

//! What a case or a workload calls: an op on one or two tensors, or one that builds a batch.

use burn::tensor::{Device, TensorData};
use serde_json::Value;

use super::{batch::Batch, op::Op, tensor::Any};

pub enum Subject {
    Op(Op),
    Batch(Batch),
}

impl Subject {
    /// `inputs` are taken only by an op whose inputs stay in host memory.
    pub fn parse(
        name: &str,
        args: &Value,
        inputs: impl Iterator<Item = TensorData>,
        device: &Device,
    ) -> Self {
        let batch = Batch::parse(name, args, inputs, device);
        batch.map_or_else(|| Self::Op(Op::parse(name, args)), Self::Batch)
    }

    /// The name that its errors begin with.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Op(op) => op.name(),
            Self::Batch(batch) => batch.name(),
        }
    }

    /// Calls it on inputs that the caller keeps.
    pub fn apply(&self, inputs: &[Any]) -> Any {
        match self {
            Self::Op(op) => op.apply(inputs[0].clone(), inputs.get(1).cloned()),
            Self::Batch(batch) => batch.stage(inputs)(),
        }
    }
}

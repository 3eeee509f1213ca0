//! The op that a workload times: our form of it, the stock ones, and what it reads.

use burn::tensor::Device;

use crate::{
    stock::{self, Form, ListForm},
    stock_batches,
    support::{batch::Batch, op::Op, subject::Subject, tensor::Any},
};

impl Subject {
    pub fn ours(&self) -> ListForm<'_> {
        Box::new(|x| self.apply(x))
    }

    /// `shapes` are those of the first input and of the output.
    pub fn stock<'a>(
        &'a self,
        inputs: &[Any],
        [input, output]: [&'a [usize]; 2],
        device: &Device,
    ) -> Vec<ListForm<'a>> {
        let listed = |form: Form<'a>| -> ListForm<'a> {
            Box::new(move |x| form(x[0].clone(), x.get(1).cloned()))
        };
        match self {
            Self::Op(op) => {
                stock::forms(op, input, inputs[0].dtype(), device).into_iter().map(listed).collect()
            }
            Self::Batch(batch) => stock_batches::forms(batch, inputs, output, device),
        }
    }

    /// The bytes that are read, given those of each input and of the output. Then those that the
    /// backward pass reads, and that it writes.
    pub fn traffic(&self, inputs: &[usize], written: usize) -> [usize; 3] {
        let all = inputs.iter().sum();
        match self {
            // The gradient of a sum's first input is the seed itself, and is not written again.
            Self::Op(Op::SliceSum(..)) => [2 * written, written, inputs[1]],
            Self::Op(_) | Self::Batch(Batch::Rows { .. }) => [all, written, all],
            Self::Batch(Batch::Stack { .. }) => [all; 3],
            Self::Batch(Batch::Images(batch)) => {
                let images = batch.images.iter().map(|image| {
                    let [rows, columns] = image.covered(batch.size);
                    // What the window covers, in pixels of the image before it is resized.
                    let [height, width] = image.size().map(|len| len.max(1));
                    let pixels = (rows.len() * image.crop[2] / height)
                        * (columns.len() * image.crop[3] / width);
                    pixels * image.shape[2] * image.samples.dtype().size()
                });
                [images.sum(), 0, 0]
            }
        }
    }
}

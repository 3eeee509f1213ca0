//! The op that a workload times: our form of it, the stock ones, and what it reads.

use burn::tensor::Device;

use crate::{
    stock::{self, Form, ListForm, ManyForm},
    stock_batches, stock_lists,
    support::{batch::Batch, lists::ListOp, op::Op, subject::Subject, tensor::Any},
};

impl Subject {
    pub fn ours(&self) -> ManyForm<'_> {
        Box::new(|x| self.apply(x))
    }

    /// `input` is the shape of the first input, and `outputs` are those of the results.
    pub fn stock<'a>(
        &'a self,
        inputs: &[Any],
        (input, outputs): (&'a [usize], &'a [Vec<usize>]),
        device: &Device,
    ) -> Vec<ManyForm<'a>> {
        let of_op = |form: Form<'a>| -> ManyForm<'a> {
            Box::new(move |x| vec![form(x[0].clone(), x.get(1).cloned())])
        };
        let of_batch = |form: ListForm<'a>| -> ManyForm<'a> { Box::new(move |x| vec![form(x)]) };
        match self {
            Self::Op(op) => {
                stock::forms(op, input, inputs[0].dtype(), device).into_iter().map(of_op).collect()
            }
            Self::Batch(batch) => {
                let forms = stock_batches::forms(batch, inputs, &outputs[0], device);
                forms.into_iter().map(of_batch).collect()
            }
            Self::List(op) => stock_lists::forms(op, inputs, outputs),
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
            Self::List(ListOp::SegmentReduce { .. }) => [all, written, all],
            // No padding is read.
            Self::List(ListOp::PackPadded { .. }) => [written, written, all],
            Self::Batch(Batch::Stack { .. }) | Self::List(_) => [all; 3],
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

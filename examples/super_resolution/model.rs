//! The network: three convolutions that predict what a nearest-neighbour upscale lacks.

use burn::{
    module::Param,
    nn::conv::{Conv2d, Conv2dConfig},
    prelude::*,
    tensor::activation::relu,
    train::{InferenceStep, RegressionOutput, TrainOutput, TrainStep},
};
use burn_shapeops::prelude::*;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{data::Batch, stock};

pub const SCALE: usize = 2;
/// How far the three convolutions see around a pixel of the small photo.
pub const REACH: usize = 2 + 1 + 1;

#[derive(Module, Debug)]
pub struct Espcn {
    pub features: Conv2d,
    pub mapping: Conv2d,
    pub subpixels: Conv2d,
    stock: bool,
}

impl Espcn {
    /// The weights are drawn on the host, so that every device starts from the same ones.
    pub fn new(stock: bool, device: &Device) -> Self {
        let mut rng = StdRng::seed_from_u64(0);
        let mut conv = |inputs: usize, outputs: usize, size: usize| {
            let bound = 1.0 / ((inputs * size * size) as f32).sqrt();
            let weights =
                (0..outputs * inputs * size * size).map(|_| rng.random_range(-bound..bound));
            let mut conv = Conv2dConfig::new([inputs, outputs], [size, size]).init(device);
            conv.weight = Param::from_data(
                TensorData::new(weights.collect(), [outputs, inputs, size, size]),
                device,
            );
            conv.bias = Some(Param::from_tensor(Tensor::zeros([outputs], device)));
            conv
        };
        Self {
            features: conv(3, 48, 5),
            mapping: conv(48, 32, 3),
            subpixels: conv(32, 3 * SCALE * SCALE, 3),
            stock,
        }
    }

    pub fn forward(&self, low: Tensor<4>) -> Tensor<4> {
        if self.stock {
            return stock::forward(self, low);
        }
        let reflect = |x: Tensor<4>, width| x.pad_with([(width, width); 2], Border::Reflect);
        let padded = reflect(low, 2);
        let x = relu(self.features.forward(padded.clone()));
        let x = relu(self.mapping.forward(reflect(x, 1)));
        let detail = self.subpixels.forward(reflect(x, 1)).depth_to_space(SCALE, BlockOrder::CRD);

        // The skip path still has the first padding, which the sum leaves out.
        let skip = padded.repeat_interleave(-2, SCALE).repeat_interleave(-1, SCALE);
        let margin = 2 * SCALE as isize;
        detail.slice_sum_dims(skip, s![.., .., margin..-margin, margin..-margin])
    }

    fn regress(&self, batch: Batch) -> RegressionOutput {
        let (output, target) = (self.forward(batch.low).flatten(1, 3), batch.high.flatten(1, 3));
        let loss = (output.clone() - target.clone()).square().mean();
        RegressionOutput::new(loss, output, target)
    }
}

impl TrainStep for Espcn {
    type Input = Batch;
    type Output = RegressionOutput;

    fn step(&self, batch: Batch) -> TrainOutput<RegressionOutput> {
        // Burn adds up the devices' gradients, so the loss is summed over the patches too.
        let patches = batch.low.dims()[0] as f32;
        let item = self.regress(batch);
        TrainOutput::new(self, (item.loss.clone() * patches).backward(), item)
    }
}

impl InferenceStep for Espcn {
    type Input = Batch;
    type Output = RegressionOutput;

    fn step(&self, batch: Batch) -> RegressionOutput {
        self.regress(batch)
    }
}

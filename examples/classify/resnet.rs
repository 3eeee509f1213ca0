//! ResNet-18, with timm's names for its weights.

use std::path::Path;

use anyhow::{Context, Result};
use burn::{
    nn::{
        BatchNorm, BatchNormConfig, Linear, LinearConfig,
        conv::{Conv2d, Conv2dConfig},
        pool::{MaxPool2d, MaxPool2dConfig},
    },
    prelude::*,
    store::{ModuleSnapshot, PyTorchToBurnAdapter, SafetensorsStore},
    tensor::activation::relu,
};
use burn_shapeops::{
    nn::{Pad, PadConfig},
    prelude::*,
};

/// A padded convolution and its batch norm. The padding is a module, yet needs no weights.
#[derive(Module, Debug)]
struct Unit {
    pad: Pad,
    conv: Conv2d,
    bn: BatchNorm,
}

impl Unit {
    fn new(channels: [usize; 2], size: usize, stride: usize, device: &Device) -> Self {
        Self {
            pad: PadConfig::new([(size / 2, size / 2); 2].into()).init(),
            conv: Conv2dConfig::new(channels, [size; 2])
                .with_stride([stride; 2])
                .with_bias(false)
                .init(device),
            bn: BatchNormConfig::new(channels[1]).init(device),
        }
    }

    fn forward(&self, x: Tensor<4>) -> Tensor<4> {
        self.bn.forward(self.conv.forward(self.pad.forward(x)))
    }
}

#[derive(Module, Debug)]
struct Block {
    unit1: Unit,
    unit2: Unit,
    downsample: Option<Unit>,
}

impl Block {
    fn new(inputs: usize, outputs: usize, device: &Device) -> Self {
        let stride = outputs / inputs;
        Self {
            unit1: Unit::new([inputs, outputs], 3, stride, device),
            unit2: Unit::new([outputs, outputs], 3, 1, device),
            downsample: (stride > 1).then(|| Unit::new([inputs, outputs], 1, stride, device)),
        }
    }

    fn forward(&self, x: Tensor<4>) -> Tensor<4> {
        let y = self.unit2.forward(relu(self.unit1.forward(x.clone())));
        relu(y + self.downsample.iter().fold(x, |x, unit| unit.forward(x)))
    }
}

#[derive(Module, Debug)]
pub struct ResNet {
    unit1: Unit,
    pool: MaxPool2d,
    layer1: Vec<Block>,
    layer2: Vec<Block>,
    layer3: Vec<Block>,
    layer4: Vec<Block>,
    fc: Linear,
}

impl ResNet {
    pub fn load(weights: &Path, device: &Device) -> Result<Self> {
        let layer = |inputs, outputs| {
            vec![Block::new(inputs, outputs, device), Block::new(outputs, outputs, device)]
        };
        let mut model = Self {
            unit1: Unit::new([3, 64], 7, 2, device),
            pool: MaxPool2dConfig::new([3, 3]).with_strides([2, 2]).init(),
            layer1: layer(64, 64),
            layer2: layer(64, 128),
            layer3: layer(128, 256),
            layer4: layer(256, 512),
            fc: LinearConfig::new(512, 1000).init(device),
        };
        let mut store = SafetensorsStore::from_file(weights)
            .with_from_adapter(PyTorchToBurnAdapter)
            .with_key_remapping(r"(conv|bn)(\d)", "unit$2.$1")
            .with_key_remapping(r"downsample\.0", "downsample.conv")
            .with_key_remapping(r"downsample\.1", "downsample.bn");
        model
            .load_from(&mut store)
            .with_context(|| format!("cannot load {}", weights.display()))?;
        Ok(model)
    }

    /// The logits of `[N, 3, H, W]`.
    pub fn forward(&self, x: Tensor<4>) -> Tensor<2> {
        let x =
            relu(self.unit1.forward(x)).pad_with([(1, 1); 2], Border::constant(f32::NEG_INFINITY));
        let blocks = [&self.layer1, &self.layer2, &self.layer3, &self.layer4].into_iter().flatten();
        let x = blocks.fold(self.pool.forward(x), |x, block| block.forward(x));
        self.fc.forward(x.flatten::<3>(2, 3).mean_dim(2).squeeze_dim(2))
    }
}

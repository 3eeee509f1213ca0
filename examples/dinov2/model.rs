//! DINOv2's small vision transformer, with the weights of Hugging Face's checkpoint.

use std::path::Path;

use anyhow::{Context, Result};
use burn::{
    module::Param,
    nn::{LayerNorm, LayerNormConfig, Linear, LinearConfig},
    prelude::*,
    store::{ModuleSnapshot, PyTorchToBurnAdapter, SafetensorsStore},
    tensor::{
        activation::gelu,
        module::{attention, linear},
    },
};
use burn_shapeops::{Packing, prelude::*};

/// The side of a patch, in pixels.
pub const PATCH: usize = 14;
const FEATURES: usize = 384;
const HEADS: usize = 6;
const LAYERS: usize = 12;
/// The position embeddings are for a square with this many patches on a side.
const TRAINED_SIDE: usize = 37;

#[derive(Module, Debug)]
pub struct Dinov2 {
    cls_token: Param<Tensor<3>>,
    position_embeddings: Param<Tensor<3>>,
    /// Stored as a convolution's, whose stride is its size.
    patch_weight: Param<Tensor<4>>,
    patch_bias: Param<Tensor<1>>,
    layer: Vec<Layer>,
    layernorm: LayerNorm,
}

#[derive(Module, Debug)]
struct Layer {
    norm1: LayerNorm,
    query: Linear,
    key: Linear,
    value: Linear,
    dense: Linear,
    layer_scale1: Param<Tensor<1>>,
    norm2: LayerNorm,
    fc1: Linear,
    fc2: Linear,
    layer_scale2: Param<Tensor<1>>,
}

fn zeros<const D: usize>(shape: [usize; D], device: &Device) -> Param<Tensor<D>> {
    Param::from_tensor(Tensor::zeros(shape, device))
}

fn norm(device: &Device) -> LayerNorm {
    LayerNormConfig::new(FEATURES).with_epsilon(1e-6).init(device)
}

impl Dinov2 {
    pub fn load(weights: &Path, device: &Device) -> Result<Self> {
        let mut model = Self {
            cls_token: zeros([1, 1, FEATURES], device),
            position_embeddings: zeros([1, 1 + TRAINED_SIDE * TRAINED_SIDE, FEATURES], device),
            patch_weight: zeros([FEATURES, 3, PATCH, PATCH], device),
            patch_bias: zeros([FEATURES], device),
            layer: (0..LAYERS).map(|_| Layer::new(device)).collect(),
            layernorm: norm(device),
        };
        let mut store = SafetensorsStore::from_file(weights)
            .with_from_adapter(PyTorchToBurnAdapter)
            .with_key_remapping(r"^(embeddings|encoder)\.", "")
            .with_key_remapping(r"patch_embeddings\.projection\.", "patch_")
            .with_key_remapping(r"attention\.(attention|output)\.|mlp\.|\.lambda1", "");
        model
            .load_from(&mut store)
            .with_context(|| format!("cannot load {}", weights.display()))?;
        Ok(model)
    }

    /// The features of `[N, 3, H, W]`: `[N, D]` for each photo, and `[N, rows, columns, D]` for each patch.
    pub fn forward(&self, x: Tensor<4>) -> (Tensor<2>, Tensor<4>) {
        let pixels: Tensor<4> =
            x.rearrange("b c (h p) (w q) -> b h w (c p q)", &[("p", PATCH), ("q", PATCH)]);
        let weight = self.patch_weight.val().rearrange("d c p q -> (c p q) d", &[]);
        let patches = linear(pixels, weight, Some(self.patch_bias.val()));

        let [count, rows, columns, _] = patches.dims();
        let trained = Packing::new("b * d", [&[1][..], &[TRAINED_SIDE; 2]]);
        let (first, grid): (Tensor<3>, Tensor<4>) = self.position_embeddings.val().unpack(&trained);
        let grid = grid.resize([rows, columns], &Resize::cubic().with_dims([1, 2]));
        let class: Tensor<2> =
            (self.cls_token.val() + first).repeat_pattern("1 1 d -> b d", &[("b", count)]);

        let (tokens, packing) = pack((class, patches + grid), "b * d");
        let tokens = self.layer.iter().fold(tokens, |tokens, layer| layer.forward(tokens));
        self.layernorm.forward(tokens).unpack(&packing)
    }
}

impl Layer {
    fn new(device: &Device) -> Self {
        let linear = |inputs, outputs| LinearConfig::new(inputs, outputs).init(device);
        let [query, key, value, dense] = [(); 4].map(|()| linear(FEATURES, FEATURES));
        Self {
            norm1: norm(device),
            query,
            key,
            value,
            dense,
            layer_scale1: zeros([FEATURES], device),
            norm2: norm(device),
            fc1: linear(FEATURES, 4 * FEATURES),
            fc2: linear(4 * FEATURES, FEATURES),
            layer_scale2: zeros([FEATURES], device),
        }
    }

    fn forward(&self, x: Tensor<3>) -> Tensor<3> {
        let attended = self.attend(self.norm1.forward(x.clone()));
        let x = x + attended * self.layer_scale1.val().unsqueeze();
        let hidden = gelu(self.fc1.forward(self.norm2.forward(x.clone())));
        x + self.fc2.forward(hidden) * self.layer_scale2.val().unsqueeze()
    }

    fn attend(&self, x: Tensor<3>) -> Tensor<3> {
        // The checkpoint has three projections. Side by side, they are one product.
        let stored = [&self.query, &self.key, &self.value];
        let weight = rearrange_list(stored.map(|it| it.weight.val()), "k i o -> i (k o)", &[]);
        let biases = stored.map(|it| it.bias.as_ref().expect("each has a bias").val());
        let qkv = linear(x, weight, Some(rearrange_list(biases, "k o -> (k o)", &[])));

        let [q, k, v] = qkv.rearrange_split("b n (k h d) -> k b h n d", &[("k", 3), ("h", HEADS)]);
        let heads = attention(q, k, v, None, None, Default::default());
        self.dense.forward(heads.rearrange("b h n d -> b n (h d)", &[]))
    }
}

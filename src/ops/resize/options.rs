//! How a resize finds its values.

use burn::{config::Config, tensor::AsIndex};
use serde::{Deserialize, Serialize};

use super::onnx::OnnxAttributes;

/// The mode and the conventions of [`ResizeExt::resize`](crate::ResizeExt::resize).
///
/// Each constructor is a `mode` of PyTorch's `interpolate`, with PyTorch's defaults, on any number
/// of axes. [`with_onnx`](Self::with_onnx) follows ONNX's `Resize` instead. The options can be a
/// field of a `Config`, or be stored as one.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::prelude::*;
///
/// // torchvision's `Resize`, on an image whose channels are last.
/// let options = Resize::linear().with_antialias(true).with_dims([0, 1]);
/// let x = Tensor::<3>::zeros([480, 640, 3], &Device::default());
/// assert_eq!(x.resize([48, 64], &options).dims(), [48, 64, 3]);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resize {
    pub(super) mode: Interpolation,
    #[serde(default)]
    pub(super) dims: Option<Vec<isize>>,
    #[serde(default)]
    pub(super) align_corners: bool,
    #[serde(default)]
    pub(super) antialias: bool,
    #[serde(default)]
    pub(super) onnx: Option<OnnxAttributes>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Interpolation {
    Nearest,
    NearestExact,
    Linear,
    Cubic,
    Area,
}

impl Interpolation {
    /// The name of its constructor.
    pub fn name(self) -> &'static str {
        match self {
            Self::Nearest => "nearest",
            Self::NearestExact => "nearest_exact",
            Self::Linear => "linear",
            Self::Cubic => "cubic",
            Self::Area => "area",
        }
    }
}

impl Config for Resize {}

impl Resize {
    fn new(mode: Interpolation) -> Self {
        Self { mode, dims: None, align_corners: false, antialias: false, onnx: None }
    }

    /// Copies the input in which each output begins: PyTorch's `nearest`.
    pub fn nearest() -> Self {
        Self::new(Interpolation::Nearest)
    }

    /// Copies the input under each output's centre: PyTorch's `nearest-exact`, and Pillow's nearest.
    pub fn nearest_exact() -> Self {
        Self::new(Interpolation::NearestExact)
    }

    /// Weighs two inputs along each axis: PyTorch's `linear`, `bilinear` and `trilinear`.
    pub fn linear() -> Self {
        Self::new(Interpolation::Linear)
    }

    /// Weighs four inputs along each axis: PyTorch's `bicubic`. The result may overshoot the input.
    pub fn cubic() -> Self {
        Self::new(Interpolation::Cubic)
    }

    /// The mean of the inputs that each output overlaps: PyTorch's `area`, and its adaptive average
    /// pooling.
    pub fn area() -> Self {
        Self::new(Interpolation::Area)
    }

    /// The axes to resize, in the order of the sizes or scales. The default is the last ones.
    pub fn with_dims<A: AsIndex + Copy>(self, dims: impl AsRef<[A]>) -> Self {
        Self { dims: Some(dims.as_ref().iter().map(|dim| dim.as_index()).collect()), ..self }
    }

    /// Whether the first and the last output lie on the first and the last input. By default the
    /// outer edges of those elements do. It is for the linear and the cubic mode.
    pub fn with_align_corners(self, align_corners: bool) -> Self {
        Self { align_corners, ..self }
    }

    /// Whether a shrinking axis weighs all of its inputs, so that fine detail does not turn into
    /// false patterns. It is for the linear and the cubic mode, and gives Pillow's filters.
    pub fn with_antialias(self, antialias: bool) -> Self {
        Self { antialias, ..self }
    }

    /// Follows ONNX's `Resize` with these attributes, in place of PyTorch. It is for the modes that
    /// ONNX has: nearest, linear and cubic.
    pub fn with_onnx(self, attributes: OnnxAttributes) -> Self {
        Self { onnx: Some(attributes), ..self }
    }
}

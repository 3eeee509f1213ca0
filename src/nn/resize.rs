use burn::{
    module::Module,
    tensor::{Tensor, kind::Basic},
};
use serde::{Deserialize, Serialize};

use crate::{
    ResizeExt, ResizeTo,
    error::{Call, OrPanic},
    ops::resize::check_arguments,
};

/// The configuration of a [`Resize`].
///
/// ```
/// use burn::config::Config;
/// use burn_shapeops::{Resize, Scale, nn::ResizeConfig};
///
/// let json = r#"{"to": {"scale": [2, 2]}, "options": {"mode": "linear"}}"#;
/// let config = ResizeConfig::load_binary(json.as_bytes()).unwrap();
/// assert_eq!(config, ResizeConfig::new(Scale([2.0, 2.0]), Resize::linear()));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ResizeConfig {
    /// The sizes or the scales.
    pub to: ResizeTo,
    /// The mode, the axes and the conventions.
    pub options: crate::Resize,
}

super::config!(ResizeConfig);

impl ResizeConfig {
    /// Resizes to these sizes, or by this [`Scale`](crate::Scale).
    pub fn new(to: impl Into<ResizeTo>, options: crate::Resize) -> Self {
        Self { to: to.into(), options }
    }

    /// Makes the module.
    ///
    /// # Panics
    ///
    /// If no tensor could be resized so: a size is negative, a scale is not finite and above 0, the
    /// dims are not one for each of those, or the options contradict each other.
    #[track_caller]
    pub fn init(&self) -> Resize {
        check_arguments(Call::new("Resize", &[]), &self.to, &self.options).or_panic();
        Resize { to: self.to.clone(), options: self.options.clone() }
    }
}

/// Applies [`ResizeExt::resize`], as PyTorch's `Upsample` applies `interpolate`.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::{Resize, Scale, nn::ResizeConfig};
///
/// let upsample = ResizeConfig::new(Scale([2.0, 2.0]), Resize::linear()).init();
/// let x = Tensor::<4>::zeros([1, 3, 8, 8], &Device::default());
/// assert_eq!(upsample.forward(x).dims(), [1, 3, 16, 16]);
/// ```
#[derive(Module, Debug)]
#[module(custom_display)]
pub struct Resize {
    #[module(skip)]
    to: ResizeTo,
    #[module(skip)]
    options: crate::Resize,
}

impl Resize {
    /// Resizes a tensor of any rank and kind. Panics as [`ResizeExt::resize`] does.
    #[track_caller]
    pub fn forward<const D: usize, K: Basic>(&self, input: Tensor<D, K>) -> Tensor<D, K> {
        input.resize(&self.to, &self.options)
    }
}

super::display!(Resize { to: "{}", options: "{:?}" });

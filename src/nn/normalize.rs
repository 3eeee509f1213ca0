use burn::{config::Config, module::Module, tensor::Tensor};

use crate::{NormalizeExt, error::OrPanic, ops::image::check_statistics};

/// The configuration of an [`ImageNormalize`].
///
/// ```
/// use burn_shapeops::nn::ImageNormalizeConfig;
///
/// let config = ImageNormalizeConfig::new();
/// assert_eq!((config.mean, config.std), (vec![0.0], vec![1.0]));
/// ```
#[derive(Config, Debug, PartialEq)]
#[non_exhaustive]
pub struct ImageNormalizeConfig {
    /// One mean for all channels, or one for each.
    #[config(default = "vec![0.0]")]
    pub mean: Vec<f64>,
    /// One standard deviation for all channels, or one for each.
    #[config(default = "vec![1.0]")]
    pub std: Vec<f64>,
}

impl Default for ImageNormalizeConfig {
    fn default() -> Self {
        Self::new()
    }
}

impl ImageNormalizeConfig {
    /// Makes the module.
    ///
    /// # Panics
    ///
    /// If a value is not finite, a `std` is 0, or the lists fit no number of channels.
    #[track_caller]
    pub fn init(&self) -> ImageNormalize {
        check_statistics("ImageNormalize", &self.mean, &self.std).or_panic();
        ImageNormalize { mean: self.mean.clone(), std: self.std.clone() }
    }
}

/// Applies [`NormalizeExt::normalize_channels`].
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::nn::ImageNormalizeConfig;
///
/// let normalize = ImageNormalizeConfig::new().with_mean(vec![0.5]).with_std(vec![0.25]).init();
/// let x = Tensor::<3>::ones([1, 1, 1], &Device::default());
/// assert_eq!(normalize.forward(x).into_data(), TensorData::from([[[2f32]]]));
/// ```
#[derive(Module, Debug)]
#[module(custom_display)]
pub struct ImageNormalize {
    #[module(skip)]
    mean: Vec<f64>,
    #[module(skip)]
    std: Vec<f64>,
}

impl ImageNormalize {
    /// Normalizes `(.., C, H, W)`. Panics as [`NormalizeExt`] does.
    #[track_caller]
    pub fn forward<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
        input.normalize_channels(&self.mean, &self.std)
    }
}

super::display!(ImageNormalize { mean: "{:?}", std: "{:?}" });

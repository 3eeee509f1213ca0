use burn::{
    module::{Content, DisplaySettings, Module, ModuleDisplay},
    tensor::Tensor,
};
use serde::{Deserialize, Serialize, Serializer, ser::SerializeStruct};

use crate::{
    NormalizeExt, PerChannel,
    error::OrPanic,
    ops::{image::check_statistics, stored},
};

/// The channels' axis in `(.., C, H, W)`.
const IMAGE_CHANNELS: isize = -3;

/// The configuration of an [`ImageNormalize`].
///
/// ```
/// use burn_shapeops::nn::ImageNormalizeConfig;
///
/// let config = ImageNormalizeConfig::new();
/// assert_eq!((config.mean, config.std, config.dim), (vec![0.0], vec![1.0], -3));
///
/// // For a video, (N, C, T, H, W).
/// let config = ImageNormalizeConfig::new().with_statistics([0.45, 0.4, 0.35], 0.25).with_dim(1);
/// assert_eq!((config.mean, config.std), (vec![0.45, 0.4, 0.35], vec![0.25]));
/// ```
#[derive(Clone, Debug, PartialEq, Deserialize)]
// The name that Burn's derive gives it, which some formats store.
#[serde(default, deny_unknown_fields, rename = "ImageNormalizeConfigSerde")]
#[non_exhaustive]
pub struct ImageNormalizeConfig {
    /// One mean for all channels, or one for each. The default is 0.
    #[serde(deserialize_with = "stored::floats")]
    pub mean: Vec<f64>,
    /// One standard deviation for all channels, or one for each. The default is 1.
    #[serde(deserialize_with = "stored::floats")]
    pub std: Vec<f64>,
    /// The channels' axis. The default is -3, which in a video is time.
    pub dim: isize,
}

super::config!(ImageNormalizeConfig);

impl Serialize for ImageNormalizeConfig {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // JSON leaves out the default, but a format without field names has to hold every field.
        let has_dim = self.dim != IMAGE_CHANNELS || !serializer.is_human_readable();
        let mut fields =
            serializer.serialize_struct("ImageNormalizeConfigSerde", 2 + usize::from(has_dim))?;
        fields.serialize_field("mean", &self.mean)?;
        fields.serialize_field("std", &self.std)?;
        match has_dim {
            true => fields.serialize_field("dim", &self.dim)?,
            false => fields.skip_field("dim")?,
        }
        fields.end()
    }
}

impl Default for ImageNormalizeConfig {
    fn default() -> Self {
        Self::new()
    }
}

impl ImageNormalizeConfig {
    /// A mean of 0 and a std of 1, on axis -3.
    pub fn new() -> Self {
        Self { mean: vec![0.0], std: vec![1.0], dim: IMAGE_CHANNELS }
    }

    /// Sets both statistics, each from a number, an array or a slice, of f32 or f64.
    pub fn with_statistics(self, mean: impl Into<PerChannel>, std: impl Into<PerChannel>) -> Self {
        self.with_mean(mean.into().0.into_vec()).with_std(std.into().0.into_vec())
    }

    /// Sets [`mean`](Self::mean). [`with_statistics`](Self::with_statistics) takes an array.
    pub fn with_mean(self, mean: Vec<f64>) -> Self {
        Self { mean, ..self }
    }

    /// Sets [`std`](Self::std). [`with_statistics`](Self::with_statistics) takes an array.
    pub fn with_std(self, std: Vec<f64>) -> Self {
        Self { std, ..self }
    }

    /// Sets [`dim`](Self::dim).
    pub fn with_dim(self, dim: isize) -> Self {
        Self { dim, ..self }
    }

    /// Makes the module.
    ///
    /// # Panics
    ///
    /// If a value is not finite, a `std` is 0, or the lists fit no number of channels.
    #[track_caller]
    pub fn init(&self) -> ImageNormalize {
        check_statistics("ImageNormalize", &self.mean, &self.std).or_panic();
        ImageNormalize { mean: (&self.mean).into(), std: (&self.std).into(), dim: self.dim }
    }
}

/// Applies [`NormalizeExt::normalize_dim`].
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::nn::ImageNormalizeConfig;
///
/// let normalize = ImageNormalizeConfig::new().with_statistics(0.5, 0.25).init();
/// let x = Tensor::<3>::ones([1, 1, 1], &Device::default());
/// assert_eq!(normalize.forward(x).into_data(), TensorData::from([[[2f32]]]));
/// ```
#[derive(Module, Debug)]
#[module(custom_display)]
pub struct ImageNormalize {
    #[module(skip)]
    mean: PerChannel,
    #[module(skip)]
    std: PerChannel,
    #[module(skip)]
    dim: isize,
}

impl ImageNormalize {
    /// Normalizes each channel, by default of `(.., C, H, W)`. Panics as [`NormalizeExt`] does.
    #[track_caller]
    pub fn forward<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
        input.normalize_dim(self.dim, self.mean.clone(), self.std.clone())
    }
}

impl ModuleDisplay for ImageNormalize {
    fn custom_settings(&self) -> Option<DisplaySettings> {
        DisplaySettings::new().with_new_line_after_attribute(false).optional()
    }

    fn custom_content(&self, content: Content) -> Option<Content> {
        let content =
            content.add("mean", &format!("{:?}", self.mean)).add("std", &format!("{:?}", self.std));
        match self.dim {
            IMAGE_CHANNELS => content.optional(),
            dim => content.add("dim", &dim.to_string()).optional(),
        }
    }
}

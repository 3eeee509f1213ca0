//! How samples relate to floats.

use burn::{
    config::Config,
    tensor::{DType, Device, FloatDType},
};
use serde::{Deserialize, Serialize};

use super::per_channel::{self, PerChannel};
use crate::{
    error::{AsWritten, Call, Error, ensure},
    ops::stored,
    task::{Affine, Arrangement, Coefficients, Direction},
};

/// How samples relate to floats: `x = (sample / scale - mean) / std`.
///
/// [`image_from_bytes`](crate::image_from_bytes), [`image_batch`](crate::image_batch) and
/// [`image_to_tensor_with`](crate::ImageExt::image_to_tensor_with) go one way, and
/// [`image_into_bytes`](crate::image_into_bytes) the other.
///
/// It can be a field of a `Config`, or be stored as one. A field that is left out takes its default,
/// and an unknown key is refused.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::prelude::*;
///
/// // YOLOX takes BGR in 0..=255.
/// let options = ImageOptions::new().with_scale(1.0).with_bgr(true).with_drop_alpha(true);
/// let x = image_from_bytes(&[1u8, 2, 3, 255], [1, 1, 4], &options, &Device::default());
/// assert_eq!(x.into_data(), TensorData::from([[[3f32]], [[2.]], [[1.]]]));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ImageOptions {
    mean: PerChannel,
    std: PerChannel,
    #[serde(serialize_with = "stored::write_optional", deserialize_with = "stored::optional")]
    scale: Option<f64>,
    bgr: bool,
    drop_alpha: bool,
    fill: Option<PerChannel>,
    pub(super) dtype: FloatDType,
}

impl Config for ImageOptions {}

impl Default for ImageOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl ImageOptions {
    /// Every channel as it comes, scaled to `0..=1`, in f32.
    pub fn new() -> Self {
        Self {
            mean: 0.0.into(),
            std: 1.0.into(),
            scale: None,
            bgr: false,
            drop_alpha: false,
            fill: None,
            dtype: FloatDType::F32,
        }
    }

    /// The mean of each of the tensor's channels, in the tensor's order.
    pub fn with_mean(self, mean: impl Into<PerChannel>) -> Self {
        Self { mean: mean.into(), ..self }
    }

    /// The standard deviation of each of the tensor's channels, in the tensor's order.
    pub fn with_std(self, std: impl Into<PerChannel>) -> Self {
        Self { std: std.into(), ..self }
    }

    /// What samples are divided by. The default is 65535 for `u16`, and 255 for all else.
    pub fn with_scale(self, scale: f64) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// Whether the first and third channels change places, from BGR to RGB or back.
    pub fn with_bgr(self, bgr: bool) -> Self {
        Self { bgr, ..self }
    }

    /// Whether the tensor leaves out the last of two or four channels.
    pub fn with_drop_alpha(self, drop_alpha: bool) -> Self {
        Self { drop_alpha, ..self }
    }

    /// The dtype of the tensor that is made.
    pub fn with_dtype(self, dtype: FloatDType) -> Self {
        Self { dtype, ..self }
    }

    /// The pixel that [`image_batch`](crate::image_batch) sees outside an image. Without one, the
    /// tensor holds 0 there.
    ///
    /// It is converted like the others, so give it as the image would: whole samples, in the
    /// image's order of channels. One value stands for all, and a dropped alpha needs none.
    pub fn with_fill(self, fill: impl Into<PerChannel>) -> Self {
        Self { fill: Some(fill.into()), ..self }
    }

    /// The tensor's channels, for pixels with this many.
    pub(super) fn planes(&self, channels: usize) -> usize {
        channels - usize::from(self.drop_alpha && matches!(channels, 2 | 4))
    }

    /// The tensor's dtype, if the device has it.
    pub(super) fn dtype_on(&self, call: Call, device: &Device) -> Result<DType, Error> {
        let dtype = DType::from(self.dtype);
        ensure!(call, device.supports_dtype(dtype), "the device lacks dtype {}", dtype.name());
        Ok(dtype)
    }

    /// The fill, if there is one, with a sample up to `white` for each channel of a pixel.
    pub(super) fn fill(
        &self,
        call: Call,
        white: f64,
        channels: usize,
    ) -> Result<Option<Coefficients>, Error> {
        let Some(given @ PerChannel(values)) = &self.fill else {
            return Ok(None);
        };
        let len = values.len();
        ensure!(
            call,
            [1, channels, self.planes(channels)].contains(&len),
            "fill {given:?} has {len} values for {channels} channels"
        );
        let valid =
            values.iter().all(|value| value.fract() == 0.0 && (0.0..=white).contains(value));
        ensure!(call, valid, "fill {given:?} must be whole samples from 0 to {white}");
        let mut fill = Coefficients::new();
        if channels > fill.inline_size() {
            fill = call.reserve(channels)?.into();
        }
        fill.extend(values.iter().copied().cycle().take(channels));
        Ok(Some(fill))
    }

    /// The conversion from samples to a tensor with this many channels of `dtype`.
    pub(super) fn affine(
        &self,
        call: Call,
        white: f64,
        channels: usize,
        dtype: DType,
    ) -> Result<Affine, Error> {
        let scale = self.scale.unwrap_or(white);
        let computed = per_channel::as_computed(scale, dtype);
        ensure!(
            call,
            computed.is_finite() && computed != 0.0,
            "scale {:?} must be finite and not zero",
            AsWritten(scale)
        );
        ensure!(
            call,
            !self.bgr || matches!(channels, 3 | 4),
            "bgr needs 3 or 4 channels, not {channels}"
        );
        let [mean, std] =
            per_channel::checked(call, channels, dtype, self.mean.clone(), self.std.clone())?;
        Ok(Affine {
            scale,
            bgr: self.bgr,
            ..Affine::new(Direction::Normalize, Arrangement::Planes, mean, std, dtype)
        })
    }
}

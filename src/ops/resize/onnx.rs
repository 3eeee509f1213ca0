//! The attributes and the conventions of ONNX's `Resize`.

use serde::{Deserialize, Serialize};

use super::to::Stretch;
use crate::{
    ops::stored,
    task::{Centres, Curve, Rounding, Weighing},
};

/// ONNX's `coordinate_transformation_mode`: where output `p` lies on the input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CoordinateMode {
    /// At `(p + 0.5) / scale - 0.5`.
    #[default]
    HalfPixel,
    /// The same, but where a scaled length was rounded down, the outputs are centred on the input.
    HalfPixelSymmetric,
    /// The same as `HalfPixel`, but a single output lies on the first input.
    PytorchHalfPixel,
    /// The first and the last output lie on the first and the last input.
    AlignCorners,
    /// At `p / scale`.
    Asymmetric,
}

/// ONNX's `nearest_mode`: which input an output between two of them copies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NearestMode {
    /// The nearer one, and at a tie the earlier.
    #[default]
    RoundPreferFloor,
    /// The nearer one, and at a tie the later.
    RoundPreferCeil,
    /// The earlier one.
    Floor,
    /// The later one.
    Ceil,
}

/// ONNX's `keep_aspect_ratio_policy`: what a list of sizes means. A list of scales ignores it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AspectPolicy {
    /// Each axis gets its size.
    #[default]
    Stretch,
    /// All axes get one scale: the largest with which none exceeds its size.
    NotLarger,
    /// All axes get one scale: the smallest with which each reaches its size.
    NotSmaller,
}

/// The attributes of an ONNX `Resize` node, for [`Resize::with_onnx`](crate::Resize::with_onnx).
///
/// They have ONNX's defaults, and are stored under ONNX's names. The node's `mode`, `antialias` and
/// `axes` go to the [`Resize`](crate::Resize) itself.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::{CoordinateMode, OnnxAttributes, prelude::*};
///
/// let attributes = OnnxAttributes::new().with_coordinate_mode(CoordinateMode::Asymmetric);
/// let x = Tensor::<1>::from_floats([0., 4.], &Device::default());
/// let y = x.resize(Scale([2.0]), &Resize::linear().with_onnx(attributes));
/// assert_eq!(y.into_data(), TensorData::from([0f32, 2., 4., 4.]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OnnxAttributes {
    coordinate_transformation_mode: CoordinateMode,
    nearest_mode: NearestMode,
    #[serde(deserialize_with = "stored::one")]
    pub(super) cubic_coeff_a: f64,
    exclude_outside: bool,
    pub(super) keep_aspect_ratio_policy: AspectPolicy,
}

impl Default for OnnxAttributes {
    fn default() -> Self {
        Self::new()
    }
}

impl OnnxAttributes {
    /// The attributes of a node that sets none.
    pub fn new() -> Self {
        Self {
            coordinate_transformation_mode: CoordinateMode::HalfPixel,
            nearest_mode: NearestMode::RoundPreferFloor,
            cubic_coeff_a: -0.75,
            exclude_outside: false,
            keep_aspect_ratio_policy: AspectPolicy::Stretch,
        }
    }

    /// Sets `coordinate_transformation_mode`.
    pub fn with_coordinate_mode(self, mode: CoordinateMode) -> Self {
        Self { coordinate_transformation_mode: mode, ..self }
    }

    /// Sets `nearest_mode`.
    pub fn with_nearest_mode(self, nearest_mode: NearestMode) -> Self {
        Self { nearest_mode, ..self }
    }

    /// Sets `cubic_coeff_a`. PyTorch and OpenCV have -0.75, and TensorFlow and Pillow -0.5.
    pub fn with_cubic_coeff_a(self, cubic_coeff_a: f64) -> Self {
        Self { cubic_coeff_a, ..self }
    }

    /// Sets `exclude_outside`: whether places outside the axis get no weight, and the others share
    /// theirs. By default they repeat the edge.
    pub fn with_exclude_outside(self, exclude_outside: bool) -> Self {
        Self { exclude_outside, ..self }
    }

    /// Sets `keep_aspect_ratio_policy`.
    pub fn with_aspect_policy(self, policy: AspectPolicy) -> Self {
        Self { keep_aspect_ratio_policy: policy, ..self }
    }

    /// How an axis is weighed by a curve, or without one by its nearest input. `None` if the axis
    /// stays as it is.
    pub(super) fn weighing(
        &self,
        stretch: Stretch,
        curve: Option<Curve>,
        antialias: bool,
    ) -> Option<Weighing> {
        if stretch.input == stretch.output && stretch.scale.is_none_or(|scale| scale == 1.0) {
            return None;
        }
        let Some(curve) = curve else {
            // ONNX Runtime's arithmetic, whose rounding decides ties: it divides by a scale in f32.
            let scale =
                stretch.scale.map_or(stretch.output as f32 / stretch.input as f32, |by| by as f32);
            let centres = self.centres(stretch, (1.0, scale.into()));
            let rounding = match self.nearest_mode {
                NearestMode::RoundPreferFloor => Rounding::HalfDown,
                NearestMode::RoundPreferCeil => Rounding::HalfUp,
                NearestMode::Floor => Rounding::Down,
                NearestMode::Ceil => Rounding::Up,
            };
            return Some(Weighing::Nearest(centres, rounding));
        };
        let (step, divisor) = stretch.ratio();
        Some(Weighing::Curve {
            centres: self.centres(stretch, (step, divisor)),
            curve,
            stretch: if antialias { (step / divisor).max(1.0) } else { 1.0 },
            exclude_outside: self.exclude_outside,
        })
    }

    /// There are `step / divisor` inputs for each output.
    fn centres(&self, stretch: Stretch, (step, divisor): (f64, f64)) -> Centres {
        let (input, output) = (stretch.input as f64, stretch.output as f64);
        let half_pixel = Centres::half_pixel(step, divisor);
        match self.coordinate_transformation_mode {
            CoordinateMode::PytorchHalfPixel if stretch.output == 1 => {
                Centres::from_first(0.0, 1.0)
            }
            CoordinateMode::HalfPixel | CoordinateMode::PytorchHalfPixel => half_pixel,
            CoordinateMode::HalfPixelSymmetric => {
                let uncovered = stretch.scale.map_or(0.0, |scale| input - output / scale);
                Centres { offset: half_pixel.offset + uncovered / 2.0, ..half_pixel }
            }
            CoordinateMode::AlignCorners => Centres::corners(input, output),
            CoordinateMode::Asymmetric => Centres::from_first(step, divisor),
        }
    }
}

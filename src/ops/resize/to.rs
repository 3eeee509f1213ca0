//! How large a resize makes its axes.

use serde::{Deserialize, Serialize};

use crate::ops::{
    args::{Integer, from_lists},
    stored,
};

/// A factor for each resized axis: PyTorch's `scale_factor`, and ONNX's `scales`.
///
/// The new length is the old one times the factor, rounded down. Outputs are placed by the factor
/// itself, so where that rounding drops a fraction, the values differ from a resize to that length.
///
/// ```
/// use burn::prelude::*;
/// use burn_shapeops::prelude::*;
///
/// let x = Tensor::<3>::zeros([3, 5, 5], &Device::default());
/// assert_eq!(x.resize(Scale([2.0, 0.5]), &Resize::linear()).dims(), [3, 10, 2]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale<T>(pub T);

/// What a resize is given: a list of sizes of any integer type, or a [`Scale`].
///
/// It is stored as `{"size": [224, 224]}` or `{"scale": [2.0, 2.0]}`.
///
/// ```
/// use burn_shapeops::{ResizeTo, Scale};
///
/// assert_eq!(ResizeTo::from([224, 224]), ResizeTo::from(vec![224usize; 2]));
/// assert_ne!(ResizeTo::from([2]), ResizeTo::from(Scale([2.0])));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ResizeTo(pub(super) SizeOrScale);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum SizeOrScale {
    Size(#[serde(deserialize_with = "stored::list")] Vec<i128>),
    Scale(#[serde(deserialize_with = "stored::list")] Vec<f64>),
}

impl ResizeTo {
    fn from_list(sizes: &[impl Integer]) -> Self {
        Self(SizeOrScale::Size(sizes.iter().map(|size| size.widen()).collect()))
    }

    /// How many axes it is for.
    pub(super) fn len(&self) -> usize {
        match &self.0 {
            SizeOrScale::Size(sizes) => sizes.len(),
            SizeOrScale::Scale(scales) => scales.len(),
        }
    }
}

from_lists!(ResizeTo, I, [I: Integer]);

impl<T: AsRef<[f64]>> From<Scale<T>> for ResizeTo {
    fn from(Scale(scales): Scale<T>) -> Self {
        Self(SizeOrScale::Scale(scales.as_ref().to_vec()))
    }
}

impl From<&ResizeTo> for ResizeTo {
    fn from(to: &ResizeTo) -> Self {
        to.clone()
    }
}

impl std::fmt::Display for ResizeTo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.0 {
            SizeOrScale::Size(sizes) => write!(f, "size {sizes:?}"),
            SizeOrScale::Scale(scales) => write!(f, "scale {scales:?}"),
        }
    }
}

/// One axis's change of length.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub input: usize,
    pub output: usize,
    /// The factor that places the outputs, if the lengths do not.
    pub scale: Option<f64>,
}

impl Stretch {
    /// The inputs for each output, as a numerator and a denominator.
    pub fn ratio(self) -> (f64, f64) {
        self.scale.map_or((self.input as f64, self.output as f64), |scale| (1.0, scale))
    }
}

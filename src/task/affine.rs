//! The per-channel map behind all the image ops.

use burn::tensor::{DType, Shape};
use smallvec::SmallVec;

pub(crate) type Coefficients = SmallVec<[f64; 4]>;

#[derive(Clone, Debug)]
pub(crate) struct Affine {
    pub direction: Direction,
    pub arrangement: Arrangement,
    pub scale: f64,
    /// One value for all channels or one for each plane; `std` has as many.
    pub mean: Coefficients,
    pub std: Coefficients,
    /// Whether channels 0 and 2 change places between the pixels and the planes.
    pub bgr: bool,
    /// The result's dtype. An integer result is clamped and rounded.
    pub dtype: DType,
    /// Set if the pixels are packed into the words of a flat `u32` tensor.
    #[cfg_attr(not(feature = "cube"), allow(dead_code))]
    pub packed: Option<Packed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Direction {
    /// `(x / scale - mean) / std`
    Normalize,
    /// `(x * std + mean) * scale`
    Restore,
}

/// Where the channels go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arrangement {
    /// No element moves, and the channels are on `axis`.
    Same { axis: usize },
    /// From pixels `(.., H, W, C)` to planes `(.., C, H, W)`, which may drop the last channel.
    Planes,
    /// From planes to pixels.
    Pixels,
}

/// Samples in words. WGSL has no narrow integers, and CUDA would give each pixel a pitch.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "cube"), allow(dead_code))]
pub(crate) struct Packed {
    pub shape: Shape,
    pub sample: DType,
    /// Whether the words hold only what windows of `shape` cover, behind a table of where that is.
    pub windowed: bool,
}

impl Affine {
    pub fn new(
        direction: Direction,
        arrangement: Arrangement,
        mean: Coefficients,
        std: Coefficients,
        dtype: DType,
    ) -> Self {
        Self { direction, arrangement, scale: 1.0, mean, std, bgr: false, dtype, packed: None }
    }

    /// Whether `mean` or `std` changes anything.
    pub fn has_statistics(&self) -> bool {
        self.mean.iter().any(|&mean| mean != 0.0) || self.std.iter().any(|&std| std != 1.0)
    }

    /// The channel axis of the output.
    pub fn channel_axis(&self, rank: usize) -> usize {
        match self.arrangement {
            Arrangement::Same { axis } => axis,
            Arrangement::Planes => rank - 3,
            Arrangement::Pixels => rank - 1,
        }
    }

    /// Puts something that the input has for each axis into the order of the output's axes.
    pub fn to_output_order<T>(&self, per_axis: &mut [T]) {
        let image = per_axis.len().saturating_sub(3);
        match self.arrangement {
            Arrangement::Same { .. } => {}
            Arrangement::Planes => per_axis[image..].rotate_right(1),
            Arrangement::Pixels => per_axis[image..].rotate_left(1),
        }
    }

    /// The input channel that an output channel reads.
    pub fn source_channel(&self, channel: usize) -> usize {
        if self.bgr && channel < 3 { 2 - channel } else { channel }
    }

    /// The mean and std of an output channel.
    pub fn statistics(&self, channel: usize) -> [f64; 2] {
        let plane = match self.arrangement {
            _ if self.mean.len() == 1 => 0,
            Arrangement::Pixels => self.source_channel(channel),
            _ => channel,
        };
        [self.mean[plane], self.std[plane]]
    }
}

impl Packed {
    pub fn words(&self) -> usize {
        self.shape.num_elements().div_ceil(4 / self.sample.size())
    }
}

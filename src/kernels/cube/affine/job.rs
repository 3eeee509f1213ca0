//! An affine map, laid over its input.

use burn_cubecl::tensor::CubeTensor;

use crate::{
    kernels::cube::support::launch::Indices,
    layout::{Source, Strides},
    task::{Affine, AxisMap},
};

pub(crate) struct AffineJob<'a> {
    pub x: &'a CubeTensor,
    pub affine: &'a Affine,
    /// The output's shape, in samples if it is packed.
    pub shape: &'a [usize],
    /// The input's strides in the order of the output's axes, in samples if it is packed.
    pub strides: Strides,
    /// The width of a packed sample, or 0.
    pub bits: usize,
    pub indices: Indices,
}

impl AffineJob<'_> {
    pub fn source(&self) -> Source {
        let channel = self.affine.channel_axis(self.shape.len());
        let mut source = Source::view(0, []);
        for (axis, (&len, &stride)) in self.shape.iter().zip(&self.strides).enumerate() {
            match self.affine.bgr && axis == channel {
                true => source.push_bgr(len, stride),
                false => source.push(&AxisMap::keep(len), stride),
            }
        }
        source
    }

    /// A source whose offsets are indices into the statistics.
    pub fn channels(&self) -> Source {
        let channel = self.affine.channel_axis(self.shape.len());
        let counts = |axis| isize::from(axis == channel && self.affine.mean.len() > 1);
        Source::view(0, self.shape.iter().enumerate().map(|(axis, &len)| (len, counts(axis))))
    }
}

//! Resizes a tensor tile by tile. A tile goes through one pass for each resized axis, and stays in
//! the cache between them.

mod pass;
mod pick;
mod reach;
mod shuffles;
mod tiles;
mod weigh;

use std::sync::Arc;

use burn::tensor::{DType, Shape, TensorData};

use self::{
    pass::AxisPass,
    pick::Pick,
    tiles::{TiledAxis, Tiling},
    weigh::Weigh,
};
use super::{memory::view::View, output};
use crate::{
    error::{Call, Error},
    kernels::recent::Recent,
    task::Sampling,
};

pub(super) fn run(
    call: Call,
    x: &View,
    samplings: &[Option<Sampling>],
    shape: &Shape,
) -> Result<TensorData, Error> {
    let picks = samplings.iter().flatten().all(Sampling::picks);
    // What the passes read and write. Half floats are weighed in f32, and rounded once at the end.
    let dtype = if picks || x.dtype.size() > 2 { x.dtype } else { DType::F32 };
    let last = (0..shape.len()).rfind(|&axis| samplings[axis].is_some() || shape[axis] > 1);
    let mut axes = Vec::with_capacity(shape.len());
    for (axis, sampling) in samplings.iter().enumerate() {
        let pass = sampling.map(|sampling| pass(call, sampling, dtype.size(), last == Some(axis)));
        let (input, output, stride) = (x.shape[axis], shape[axis], x.strides[axis]);
        axes.push(TiledAxis { input, output, stride, pass: pass.transpose()? });
    }
    let tiles = Tiling::new(call, x, axes, dtype);
    output::new(call, shape, x.dtype, &mut |out| tiles.write(out))
}

/// The pass for an axis whose elements have `width` bytes.
fn pass(
    call: Call,
    sampling: Sampling,
    width: usize,
    is_last: bool,
) -> Result<Arc<dyn AxisPass>, Error> {
    static PASSES: Recent<(Sampling, usize, bool), Arc<dyn AxisPass>> = Recent::new();
    PASSES.get((sampling, width, is_last), || {
        let pass: Arc<dyn AxisPass> = match width {
            _ if sampling.picks() => Arc::new(Pick::new(call, &sampling, width, is_last)?),
            8 => Arc::new(Weigh::<f64>::new(call, &sampling, is_last)?),
            _ => Arc::new(Weigh::<f32>::new(call, &sampling, is_last)?),
        };
        let bytes = pass.bytes();
        Ok((pass, bytes))
    })
}

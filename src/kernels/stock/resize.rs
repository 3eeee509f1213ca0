//! A resize as a `select` of each axis's taps, a product with their weights, and a sum.

use burn::backend::{Backend, TensorMetadata, tensor::FloatTensor};

use super::support::{around, cast, floats, indices, widen};
use crate::{
    error::{Call, Error},
    operand::Operand,
    task::{Band, Sampling},
};

/// A longer sum is made of partial sums, since a backend may keep one running total.
const MOST_TAPS: usize = 512;

/// The resized elements, in no particular shape.
pub(super) fn run<B: Backend>(
    call: Call,
    x: Operand<B>,
    samplings: &[Option<Sampling>],
) -> Result<Operand<B>, Error> {
    let (mut shape, dtype, device) = (x.shape(), x.dtype(), x.device());
    let picks = samplings.iter().flatten().all(Sampling::picks);
    // Half floats are summed in f32, and so is their gradient.
    let mut x = match x {
        Operand::Float(x) if !picks || B::ad_enabled(&device) => Operand::Float(widen::<B>(x)),
        x => x,
    };
    for (axis, sampling) in Sampling::in_order(samplings) {
        x = x.reshape(around(&shape, axis));
        for band in Band::<f64>::new(call, &sampling)?.in_stages(call, MOST_TAPS)? {
            // An output that has run out of taps reads the index after the last.
            let mut sources = call.reserve(band.output().saturating_mul(band.most_taps()))?;
            let after = band.input as i64;
            sources.extend(band.by_turns().map(|tap| tap.map_or(after, |tap| tap.index.into())));
            x = match picks {
                true => x.select(1, indices::<B>(sources, &device)),
                false => Operand::Float(weigh::<B>(call, x.float(), &band, sources)?),
            };
        }
        shape[axis] = sampling.output();
    }
    Ok(match x {
        Operand::Float(x) => Operand::Float(cast::<B>(x, dtype)),
        x => x,
    })
}

/// Applies the band to the middle axis of a tensor of rank 3.
fn weigh<B: Backend>(
    call: Call,
    x: FloatTensor<B>,
    band: &Band<f64>,
    sources: Vec<i64>,
) -> Result<FloatTensor<B>, Error> {
    let ([outer, _, inner], device) = (x.shape().dims(), x.device());
    let (turns, outputs) = (band.most_taps(), band.output());
    let mut weights = call.reserve(sources.len())?;
    weights.extend(band.by_turns().map(|tap| tap.map_or(0.0, |tap| tap.weight)));
    let weights = floats::<B>(weights, &[1, turns, outputs, 1], &x);
    // With zeros at the index after the last, a weight of 0 never meets an infinity.
    let zeros = B::float_zeros([outer, 1, inner].into(), &device, x.dtype().into());
    let taps = B::float_select(B::float_cat(vec![x, zeros], 1), 1, indices::<B>(sources, &device));
    let taps = B::float_reshape(taps, [outer, turns, outputs, inner].into());
    let sums = B::float_sum_dim(B::float_mul(taps, weights), 1);
    Ok(B::float_reshape(sums, [outer, outputs, inner].into()))
}

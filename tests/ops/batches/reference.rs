//! What the tests of the batch ops share.

use std::ops::Range;

use burn::{prelude::*, tensor::DType};
use burn_shapeops::Lengths;

use crate::{
    check::{assert_close, numbers},
    layout::Layout,
    reference::indices,
    support::{self, tensor::Any},
};

pub const DTYPES: &[&str] =
    &["f32", "f32", "f32", "flex32", "f64", "f16", "bf16", "i64", "i32", "i16", "u8", "bool"];

/// The offset of `index` in a contiguous tensor of this shape.
pub fn offset(index: &[usize], shape: &[usize]) -> usize {
    index.iter().zip(shape).fold(0, |flat, (i, len)| flat * len + i)
}

/// An op that only moves elements, on these inputs.
pub struct Moves<'a> {
    pub inputs: &'a [(Vec<usize>, Layout)],
    pub dtype: &'a str,
    pub seed: u64,
    pub output: Vec<usize>,
    /// For each element of the output, the input and the offset that it comes from.
    pub sources: Vec<Option<(usize, usize)>>,
    pub fill: f64,
}

impl Moves<'_> {
    /// Checks the values and the gradients of `apply`. Some inputs are left without a gradient.
    pub fn check(&self, device: &Device, apply: impl Fn(&[Any]) -> Any) {
        let substitute = if self.dtype.contains('f') { DType::F32 } else { DType::I32 };
        let dtype = support::dtype(self.dtype, device).unwrap_or(substitute);
        let (inputs, values) = self.build(dtype, device);
        let source = |source: &Option<(usize, usize)>| source.map(|(i, at)| values[i][at]);
        let want: Vec<_> = self.sources.iter().map(|s| source(s).unwrap_or(self.fill)).collect();
        let y = apply(&inputs);
        assert_eq!((y.shape().to_vec(), y.dtype()), (self.output.clone(), dtype));
        assert_close("output", &y.values(), &want, 0.0);

        let device = device.clone().autodiff();
        let device =
            if self.seed.is_multiple_of(2) { device.gradient_checkpointing() } else { device };
        let (mut inputs, _) = self.build(dtype, &device);
        let tracked = |i: &usize| *i == 0 || !(*i as u64 + self.seed).is_multiple_of(4);
        let tracked: Vec<_> =
            (0..inputs.len()).filter(|i| dtype.is_float() && tracked(i)).collect();
        for &i in &tracked {
            inputs[i] = inputs[i].clone().require_grad();
        }
        let y = apply(&inputs);
        assert_close("output under autodiff", &y.values(), &want, 0.0);
        if tracked.is_empty() {
            return;
        }
        let upstream = numbers(want.len(), 3, !self.seed);
        let mut grads: Vec<_> = values.iter().map(|values| vec![0.0; values.len()]).collect();
        for (source, upstream) in self.sources.iter().zip(&upstream) {
            source.iter().for_each(|&(i, at)| grads[i][at] += upstream);
        }
        let leaves: Vec<_> = tracked.iter().map(|&i| inputs[i].clone()).collect();
        let got = y.gradients(Some(Any::new(&upstream, &self.output, dtype, &device)), &leaves);
        for (&i, got) in tracked.iter().zip(got) {
            assert_eq!((got.shape().to_vec(), got.dtype()), (self.inputs[i].0.clone(), dtype));
            assert_close(&format!("gradient {i}"), &got.values(), &grads[i], 0.0);
        }
    }

    fn build(&self, dtype: DType, device: &Device) -> (Vec<Any>, Vec<Vec<f64>>) {
        let build = |((shape, layout), seed): (&(Vec<usize>, Layout), u64)| {
            let below = if dtype.is_bool() { 2 } else { 101 };
            let mut values = numbers(shape.iter().product(), below, seed);
            (layout.build(&mut values, shape, dtype, device), values)
        };
        self.inputs.iter().zip(self.seed..).map(build).unzip()
    }
}

/// Checks all that `lengths` gives for a batch of this shape, whose items lie at `span(item, axis)`.
pub fn check_lengths(
    lengths: &Lengths,
    shape: &[usize],
    span: impl Fn(usize, usize) -> Range<usize>,
) {
    let check_mask = |mask: Any, axes: &[usize]| {
        let dims: Vec<_> = [0].iter().chain(axes).map(|&axis| shape[axis]).collect();
        let inside =
            |i: &[usize]| axes.iter().zip(&i[1..]).all(|(&a, p)| span(i[0], a).contains(p));
        let want: Vec<_> = indices(&dims).map(|i| f64::from(!inside(&i))).collect();
        assert_eq!(mask.shape().to_vec(), dims);
        assert_eq!(mask.dtype(), mask.device().settings().bool_dtype.into());
        assert_close(&format!("mask of {axes:?}"), &mask.values(), &want, 0.0);
    };
    for axis in 1..shape.len() {
        let got = Any(lengths.along(axis).into_dispatch());
        let want: Vec<_> = (0..shape[0]).map(|item| span(item, axis).len() as f64).collect();
        assert_eq!(got.dtype(), got.device().settings().int_dtype.into());
        assert_close(&format!("lengths along {axis}"), &got.values(), &want, 0.0);
        check_mask(Any(lengths.mask(axis).into_dispatch()), &[axis]);
    }
    if let rank @ 3.. = shape.len() {
        check_mask(Any(lengths.mask_dims::<3>(&[-2, -1]).into_dispatch()), &[rank - 2, rank - 1]);
    }
}

//! Checks one call against the reference: values, gradients, and that its inputs are left alone.

use burn::tensor::{DType, Device};

use crate::{
    layout::Layout,
    reference::{self, Array},
    support::{self, op::Op, tensor::Any},
};

#[derive(Clone, Debug)]
pub struct Call {
    pub op: Op,
    pub shapes: Vec<Vec<usize>>,
    pub dtype: &'static str,
    pub layouts: [Layout; 2],
    pub seed: u64,
}

/// Whole numbers in `0..below`, so that sums are exact and ties are common.
pub fn numbers(len: usize, below: u64, seed: u64) -> Vec<f64> {
    let mix = |i: u64| {
        (i.wrapping_add(seed << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 29)
            .wrapping_mul(0xbf58_476d_1ce4_e5b9)
    };
    (0..len as u64).map(|i| ((mix(i) >> 32) % below) as f64).collect()
}

#[track_caller]
pub fn assert_close(what: &str, got: &[f64], want: &[f64], tolerance: f64) {
    assert_eq!(got.len(), want.len(), "{what}");
    for (i, (&got, &want)) in got.iter().zip(want).enumerate() {
        assert!(
            (got - want).abs() <= tolerance * want.abs().max(1.0),
            "{what}: [{i}] is {got}, not {want}"
        );
    }
}

impl Call {
    pub fn new(op: Op, shapes: &[&[usize]], dtype: &'static str) -> Self {
        let shapes = shapes.iter().map(|shape| shape.to_vec()).collect();
        Self { op, shapes, dtype, layouts: [Layout::Contiguous; 2], seed: 1 }
    }

    pub fn with_layout(self, layout: Layout) -> Self {
        Self { layouts: [layout; 2], ..self }
    }

    fn inputs(&self, dtype: DType, device: &Device) -> (Vec<Any>, Vec<Vec<f64>>) {
        let input = |(i, shape): (usize, &Vec<usize>)| {
            let below = if dtype.is_bool() { 2 } else { 101 };
            let mut values =
                numbers(shape.iter().product(), below, self.seed.wrapping_add(i as u64));
            (self.layouts[i].build(&mut values, shape, dtype, device), values)
        };
        self.shapes.iter().enumerate().map(input).unzip()
    }

    /// A dtype that the device lacks is replaced by one of the same kind.
    pub fn check(&self, device: &Device) {
        let substitute = if self.dtype.contains('f') { DType::F32 } else { DType::I32 };
        let dtype = support::dtype(self.dtype, device).unwrap_or(substitute);
        let what = |part: &str| format!("{part} of {self:?}");
        let apply = |inputs: Vec<Any>| {
            let mut inputs = inputs.into_iter();
            self.op.apply(inputs.next().unwrap(), inputs.next())
        };

        let (inputs, values) = self.inputs(dtype, device);
        let other =
            values.get(1).map(|other| Array::input(other, &self.shapes[1], values[0].len()));
        let want =
            reference::apply(&self.op, Array::input(&values[0], &self.shapes[0], 0), other, dtype);
        let wanted: Vec<_> = want.terms.iter().map(|term| term.value).collect();
        let y = apply(inputs.clone());
        let rounding = match y.dtype() {
            DType::F64 => 1e-10,
            DType::F32 | DType::Flex32 => 1e-4,
            DType::F16 => 4e-3,
            DType::BF16 => 3e-2,
            _ => 0.0,
        };
        let moves = want
            .terms
            .iter()
            .all(|term| term.value.fract() == 0.0 && matches!(term.slopes[..], [] | [(_, 1.0)]));
        let tolerance = if moves && !self.op.name().contains("normalize") { 0.0 } else { rounding };
        assert_eq!(y.shape().to_vec(), want.shape, "{}", what("shape"));
        assert_eq!(
            y.dtype(),
            if matches!(self.op, Op::ToTensor(_)) && !dtype.is_float() {
                DType::F32
            } else {
                dtype
            }
        );
        assert_close(&what("output"), &y.values(), &wanted, tolerance);
        for (input, values) in inputs.iter().zip(&values) {
            assert_close(&what("a shared input"), &input.values(), values, 0.0);
        }
        assert_close(
            &what("output from owned inputs"),
            &apply(inputs).values(),
            &wanted,
            tolerance,
        );

        let device = device.clone().autodiff();
        let device =
            if self.seed.is_multiple_of(2) { device.gradient_checkpointing() } else { device };
        let (mut leaves, _) = self.inputs(dtype, &device);
        if dtype.is_float() {
            leaves = leaves.into_iter().map(Any::require_grad).collect();
        }
        let y = apply(leaves.clone());
        assert_close(&what("output under autodiff"), &y.values(), &wanted, tolerance);
        if !dtype.is_float() {
            return;
        }
        let mut upstream: Vec<_> =
            numbers(wanted.len(), 9, !self.seed).iter().map(|g| g - 4.0).collect();
        let mut grads = vec![0.0; values.iter().map(Vec::len).sum()];
        // Behind a permute, the op's backward pass gets a strided gradient.
        let reversed: Vec<_> = (0..want.shape.len()).rev().collect();
        let got = match self.seed.is_multiple_of(3) && !wanted.is_empty() {
            true => {
                let upstream = Layout::Permuted.build(&mut upstream, &want.shape, dtype, &device);
                let [y, upstream] = [y, upstream].map(|x| x.permute(&reversed));
                // Shared, since Burn's fusion goes wrong in place where a unit axis is the fastest.
                y.clone().gradients(Some(upstream.clone()), &leaves)
            }
            false => y.gradients(Some(Any::new(&upstream, &want.shape, dtype, &device)), &leaves),
        };
        for (term, upstream) in want.terms.iter().zip(upstream) {
            term.slopes.iter().for_each(|&(input, slope)| grads[input] += slope * upstream);
        }
        assert!(
            got.iter().map(|grad| grad.shape().to_vec()).eq(self.shapes.clone()),
            "{}",
            what("gradient shapes")
        );
        assert_close(
            &what("gradient"),
            &got.iter().flat_map(Any::values).collect::<Vec<_>>(),
            &grads,
            rounding,
        );
    }
}

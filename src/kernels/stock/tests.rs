//! Compositions that only a build without our kernels reaches through the ops.

use burn::{
    backend::{AutodiffBackend, Backend, TensorMetadata, ops::FloatTensorOps},
    tensor::{DType, TensorData},
};
use burn_autodiff::Autodiff;
use burn_flex::Flex;

use super::run;
use crate::operand::Operand;
use crate::task::{
    AxisMap, BorderFill, BorderFormula, ComputedPad, Edge, Extra, Kernel, Number, Padding, Rule,
    Sampling, Statistic, Task, Weighing,
};

type B = Autodiff<Flex>;

fn tensor(values: &[f64], shape: &[usize], dtype: DType) -> Operand<B> {
    Operand::from_data_as(TensorData::new(values.to_vec(), shape), dtype, &Default::default())
}

fn values<B: Backend>(x: Operand<B>) -> Vec<f64> {
    burn::tensor::read_sync(x.read("test")).unwrap().iter().collect()
}

/// Pads every axis by `width` at its end. Returns the result, and the input's gradient.
fn padded(
    x: Operand<B>,
    width: usize,
    formula: BorderFormula,
    upstream: &[f64],
) -> (Vec<f64>, Vec<f64>) {
    let (input, dtype) = (x.shape(), x.dtype());
    let map = |&len: &usize| {
        AxisMap::pad(len, len + width, 0, Padding::new(0, len, Edge::Constant([0; 2])))
    };
    let fill = |(axis, &kept)| BorderFill { axis, widths: [0, width], kept, formula };
    let borders = input.iter().enumerate().map(fill).collect();
    let pad = ComputedPad { maps: input.iter().map(map).collect(), borders };
    let output = input.iter().map(|len| len + width).collect();
    let kernel = Kernel::new("pad", input, output, Task::Pad(pad));

    let x = B::float_set_require_grad(x.float(), true);
    let y = run(&kernel, Operand::<B>::Float(x.clone()), Extra::None);
    let upstream = tensor(upstream, &kernel.output, dtype).float();
    let grads = B::backward(B::float_mul(y.clone().float(), upstream));
    (values(y), values(Operand::<Flex>::Float(B::grad(&x, &grads).unwrap())))
}

#[test]
fn a_half_gradient_is_rounded_once_and_values_after_each_axis() {
    for statistic in [Statistic::Mean, Statistic::Maximum, Statistic::Median] {
        let formula = BorderFormula::Statistic(statistic, [1; 2]);
        let upstream = [49152.0, 49152.0, 0.0, -49152.0];
        assert_eq!(padded(tensor(&[2.0], &[1, 1], DType::F16), 1, formula, &upstream).1, [49152.0]);
    }
    let x = tensor(&[1024.0, 1026.0, 1025.0, 1027.0], &[2, 2], DType::F16);
    let (y, _) = padded(x, 1, BorderFormula::Statistic(Statistic::Mean, [2; 2]), &[0.0; 9]);
    assert_eq!(y[6..], [1024.0, 1026.0, 1025.0]);
}

#[test]
fn nothing_overflows_on_the_way_to_an_f32() {
    let unit = 2f64.powi(126);
    let cases = [
        (BorderFormula::Ramp([Number::Float(-3.0 * unit); 2]), [0.0, -3.0], [0.0, -1.5]),
        (BorderFormula::Statistic(Statistic::Mean, [2; 2]), [2.5, 2.5], [3.0, 0.0]),
        (BorderFormula::Odd { skip: 0 }, [3.0, 4.0], [-3.0, 6.0]),
    ];
    for (formula, border, grad) in cases {
        // Whatever is 4 units or more is infinite in f32.
        let scaled = |values: &[f64]| -> Vec<f64> {
            values.iter().map(|value| f64::from((value * unit) as f32)).collect()
        };
        let x = tensor(&scaled(&[2.0, 3.0]), &[2], DType::F32);
        let (y, got) = padded(x, 2, formula, &scaled(&[0.0, -3.0, 3.0, 3.0]));
        assert_eq!((&y[2..], got), (&scaled(&border)[..], scaled(&grad)), "{formula:?}");
    }
}

#[test]
fn each_item_has_its_own_runs() {
    let scan = Task::Scan { limit: 4, dtype: DType::I32 };
    let scan = Kernel::new("repeat", [2, 2].into(), [2, 2].into(), scan);
    let ends = run(&scan, tensor(&[1.0, 2.0, -1.0, 9.0], &[2, 2], DType::I64), Extra::None);
    assert_eq!(values(ends.clone()), [1.0, 3.0, 0.0, 4.0]);

    let runs = AxisMap::new(2, 4, Rule::Runs { longest: 4, per_item: true });
    let task = Task::of_maps(vec![AxisMap::keep(2), AxisMap::keep(2), runs]);
    let gather = Kernel::new("repeat", [2, 2, 2].into(), [2, 2, 4].into(), task);
    let x = tensor(&[1., 2., 3., 4., 5., 6., 7., 8.], &[2, 2, 2], DType::F32);
    let want = [1., 2., 2., 0., 3., 4., 4., 0., 6., 6., 6., 6., 8., 8., 8., 8.];
    assert_eq!(values(run(&gather, x, Extra::RunEnds(ends))), want);
}

/// From 5 to 3, the middle output has three taps and the others two, so those are padded.
#[test]
fn a_resize_keeps_an_infinity_to_the_outputs_that_weigh_it() {
    let samplings = [[2, 1], [5, 3]].map(|lens| Some(Sampling::new(lens, Weighing::Area)));
    let kernel =
        Kernel::new("resize", [2, 5].into(), [1, 3].into(), Task::Resize(samplings.into()));
    let input = [f64::INFINITY, 3., 6., 9., 12., 0., 3., 6., 9., 12.];
    let x = B::float_set_require_grad(tensor(&input, &[2, 5], DType::F16).float(), true);
    let y = run(&kernel, Operand::<B>::Float(x.clone()), Extra::None);
    let upstream = tensor(&[4., 6., f64::INFINITY], &[1, 3], DType::F16).float();
    let grads = B::backward(B::float_mul(y.clone().float(), upstream));
    assert_eq!(values(y), [f64::INFINITY, 6., 10.5]);
    let gradient = values(Operand::<Flex>::Float(B::grad(&x, &grads).unwrap()));
    assert_eq!(gradient, [1., 2., 1., f64::INFINITY, f64::INFINITY].repeat(2));
}

#[test]
#[cfg(feature = "ndarray")]
#[allow(deprecated, reason = "Burn has deprecated the backend")]
fn above_its_highest_rank_ndarray_uses_the_host_or_refuses() {
    use burn_ndarray::NdArray;
    let data = || TensorData::new(vec![1f32, 2.0], [1, 1, 1, 1, 1, 1, 2]);
    let kernel = Kernel::new("repeat", data().shape().clone(), [2].into(), Task::Reshape);
    let x = Operand::<NdArray>::from_data(data(), &Default::default());
    let device = Default::default();
    assert!(super::check::<NdArray>(&kernel, DType::F32, &device).is_ok());
    assert!(super::needs_host(&kernel, &x));
    let refusal = super::check::<Autodiff<NdArray>>(&kernel, DType::F32, &device);
    assert!(refusal.unwrap_err().to_string().starts_with("repeat: "));
}

//! Reductions of runs of rows and their gradients, on each kind of kernel, against plain loops.

use std::sync::Arc;

use burn::{
    backend::{AutodiffBackend, Backend},
    tensor::{DType, TensorData},
};
use burn_autodiff::Autodiff;
use burn_flex::Flex;

use super::{primitives::Primitives, route};
use crate::{
    kernels::stock,
    operand::Operand,
    task::{AxisMap, Extra, Kernel, Move, Number, Reducer, Rule, Task},
};

type Run<B> = fn(&Kernel, Operand<B>, Extra<Operand<B>>) -> Operand<B>;

/// The lengths of the runs, the rows that follow the last, and the columns.
const SHAPES: [(&[usize], usize, usize); 6] = [
    (&[3, 0, 5, 1, 0], 0, 3),
    (&[0, 7, 20], 4, 8),
    (&[2, 700, 0, 9], 3, 4),
    (&[9, 0, 1300, 2, 17], 2, 1),
    (&[0, 0], 0, 4),
    (&[1], 0, 1),
];

fn values<B: Backend>(x: Operand<B>) -> Vec<f64> {
    burn::tensor::read_sync(x.read("test")).unwrap().iter().collect()
}

/// The result, and the gradient for an upstream gradient of 1, 2, 3 and so on.
fn naive(
    x: &[f64],
    lengths: &[usize],
    columns: usize,
    reducer: Reducer,
    dtype: DType,
) -> [Vec<f64>; 2] {
    let [least, greatest] = Number::extremes(dtype).map(Number::to_f64);
    let (mut y, mut grad, mut first) = (Vec::new(), vec![0.0; x.len()], 0);
    for &len in lengths {
        for column in 0..columns {
            let mut places: Vec<_> =
                (first..first + len).map(|row| row * columns + column).collect();
            let terms = places.iter().map(|&at| x[at]);
            let result = match reducer {
                _ if terms.clone().any(f64::is_nan) => f64::NAN,
                Reducer::Sum => terms.sum(),
                Reducer::Mean => terms.sum::<f64>() / len as f64,
                Reducer::Maximum => terms.fold(least, f64::max),
                Reducer::Minimum => terms.fold(greatest, f64::min),
            };
            y.push(result);
            if matches!(reducer, Reducer::Maximum | Reducer::Minimum) {
                places.retain(|&at| x[at] == result || x[at].is_nan());
            }
            let sharers = if reducer == Reducer::Sum { 1 } else { places.len() };
            places.iter().for_each(|&at| grad[at] = y.len() as f64 / sharers as f64);
        }
        first += len;
    }
    [y, grad]
}

fn check<B: Primitives + AutodiffBackend>(run: Run<B>, dtypes: &[DType], device: &B::Device) {
    let tensor = |values: Vec<f64>, shape: &[usize], dtype| {
        Operand::<B>::from_data_as(TensorData::new(values, shape), dtype, device)
    };
    for (lengths, after, columns) in SHAPES {
        let ends: Vec<_> =
            (1..=lengths.len()).map(|n| lengths[..n].iter().sum::<usize>() as i64).collect();
        let rows = lengths.iter().sum::<usize>() + after;
        let runs = AxisMap::new(lengths.len(), rows, Rule::Runs { longest: rows, per_item: false });
        let moved = Move::of_maps(vec![runs, AxisMap::keep(columns)]);
        let reducers = [Reducer::Sum, Reducer::Mean, Reducer::Maximum, Reducer::Minimum];
        for (&dtype, reducer) in dtypes.iter().flat_map(|dtype| reducers.map(|r| (dtype, r))) {
            if reducer == Reducer::Mean && !dtype.is_float() {
                continue;
            }
            let (input, output) = ([rows, columns], [lengths.len(), columns]);
            let mut kernel = Kernel::new(
                "test",
                input.into(),
                output.into(),
                Task::Push(moved.clone(), reducer),
            );
            let mut extra = Extra::None;
            if after == 0 {
                kernel.run_ends = Some(Arc::new(ends.clone()));
            } else {
                let ends = ends.iter().map(|&end| end as f64).collect();
                extra = Extra::RunEnds(tensor(
                    ends,
                    &[lengths.len()],
                    route::run_end_dtype::<B>(device),
                ));
            }
            let element = |at: usize| match at {
                4 | 7 if dtype.is_float() => f64::NAN,
                11 if dtype.is_float() => f64::NEG_INFINITY,
                _ => (at * at % 7) as f64 - 2.0,
            };
            let x: Vec<_> = (0..rows * columns).map(element).collect();
            let [want, want_grad] = naive(&x, lengths, columns, reducer, dtype);
            let assert_close = |got: Vec<f64>, want: &[f64], what| {
                let tolerance = if dtype.size() == 2 { 1e-3 } else { 1e-6 };
                let close = |(a, b): (&f64, &f64)| {
                    a == b || (a / b - 1.0).abs() < tolerance || a.is_nan() && b.is_nan()
                };
                assert!(
                    got.len() == want.len() && got.iter().zip(want).all(close),
                    "{what} of {reducer:?}, {dtype:?}, {lengths:?}: {got:?}, not {want:?}"
                );
            };
            let Operand::Float(x) = tensor(x.clone(), &input, dtype) else {
                assert_close(
                    values(run(&kernel, tensor(x, &input, dtype), extra)),
                    &want,
                    "result",
                );
                continue;
            };
            let x = B::float_set_require_grad(x, true);
            let y = run(&kernel, Operand::Float(x.clone()), extra);
            assert_close(values(y.clone()), &want, "result");
            let upstream = tensor((1..=want.len()).map(|n| n as f64).collect(), &output, dtype);
            let grads = B::backward(B::float_mul(y.float(), upstream.float()));
            let grad = Operand::<B::InnerBackend>::Float(B::grad(&x, &grads).unwrap());
            assert_close(values(grad), &want_grad, "gradient");
        }
    }
}

#[test]
fn on_the_cpu() {
    let dtypes = [DType::F32, DType::F16, DType::F64, DType::I32];
    check::<Autodiff<Flex>>(route::run, &dtypes, &Default::default());
}

#[test]
fn as_stock_ops() {
    check::<Autodiff<Flex>>(stock::run, &[DType::F32, DType::F16], &Default::default());
}

#[test]
#[cfg(feature = "wgpu")]
fn on_a_gpu() {
    let device = burn::tensor::Device::wgpu(Default::default());
    let burn::backend::DispatchDevice::Cube(device) = device.as_dispatch() else {
        panic!("not CubeCL's")
    };
    check::<Autodiff<burn_fusion::Fusion<burn_cubecl::CubeBackend>>>(
        route::run,
        &[DType::F32, DType::I32],
        device,
    );
}

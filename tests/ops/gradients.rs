//! Gradients in whole graphs, checked without the reference.

use burn::{prelude::*, tensor::DType};
use burn_shapeops::prelude::*;

use crate::{
    check::{assert_close, numbers},
    support::{op::Op, tensor::Any},
    thresholds::{blocks, pad, repeat},
};

matrix!(
    adjoint_identity,
    chain_matches_finite_differences,
    one_input_of_a_sum,
    one_tensor_as_both_inputs,
    same_bits_every_time
);

fn both_strategies(device: &Device) -> [Device; 2] {
    [device.clone().autodiff(), device.clone().autodiff().gradient_checkpointing()]
}

fn values<const D: usize>(x: Tensor<D>) -> Vec<f64> {
    x.into_data().iter().collect()
}

/// `<Ax, y> = <x, A'y>` for each linear op.
fn adjoint_identity(device: &Device) {
    let shape = [4, 6, 10];
    let borders = [
        Border::constant(0),
        Border::Edge,
        Border::Reflect,
        Border::Symmetric,
        Border::Wrap,
        Border::ReflectOdd,
        Border::SymmetricOdd,
        Border::linear_ramp(0),
        Border::Mean(Some((2, 5))),
    ];
    let others = [
        Op::DepthToSpace(blocks(&[2, 2], false)),
        Op::SpaceToDepth(blocks(&[2, 3], true)),
        repeat(0, &[3, 0, 1, 2]),
        Op::Repeat { dim: None, counts: vec![3] },
        Op::RepeatTensor { dim: 1, counts: vec![2], output_size: Some(9) },
        Op::ToTensor(None),
    ];
    let device = device.clone().autodiff();
    for op in borders.map(|border| pad(3, &[(-1, 13), (4, 2)], border)).into_iter().chain(others) {
        let x = Any::new(&numbers(240, 9, 1), &shape, DType::F32, &device).require_grad();
        let ax = op.apply(x.clone(), None);
        let y =
            Any::new(&numbers(ax.shape().num_elements(), 9, 2), &ax.shape(), DType::F32, &device);
        let dot =
            |a: &Any, b: &Any| a.values().iter().zip(b.values()).map(|(a, b)| a * b).sum::<f64>();
        let left = dot(&ax, &y);
        let right = dot(&x, &ax.gradients(Some(y), std::slice::from_ref(&x))[0]);
        assert!(left != 0.0);
        assert_close(&format!("{op:?}"), &[right], &[left], 1e-5);
    }
}

/// The squares make checkpointing recompute each op's output.
fn chain_matches_finite_differences(device: &Device) {
    let loss = |x: Tensor<3>| {
        let counts = Tensor::from_ints([2, 0, 1, 1], &x.device());
        let x = x.image_to_normalized([0.1, 0.2], 0.01);
        let wide = x
            .clone()
            .repeat_interleave(0, 2)
            .pad_with([(1, 0), (0, 1)], [Border::Reflect, Border::Maximum(None)]);
        let up = wide.pixel_shuffle(2).denormalize_channels(0.5, 0.25);
        let y = x
            .pad_dim(1, 1, Border::Median(None))
            .repeat_interleave_tensor(1, counts, Some(5))
            .narrow(0, 0, 1);
        let y = y.clone().slice_sum_dims(up.clone(), s![.., 1.., 2..5]) * y;
        let z = up.clone().slice_add(s![.., ..5, ..;3], y) * up;
        (z.clone() * z).mean()
    };
    // The values are far enough apart that no step changes their order.
    let point: Vec<f64> = (0..12).map(|i| f64::from(i * 5 % 12) * 5.0 + 10.0).collect();
    let tensor = |point: &[f64], device: &Device| {
        Tensor::<3>::from_data(TensorData::new(point.to_vec(), [2, 3, 2]), device)
    };
    let slope = |i: usize| {
        let [low, high] = [-0.125, 0.125].map(|step| {
            let mut point = point.clone();
            point[i] += step;
            values(loss(tensor(&point, device)))[0]
        });
        (high - low) * 4.0
    };
    let want: Vec<_> = (0..12).map(slope).collect();
    assert!(want.iter().all(|slope| slope.abs() > 0.5), "{want:?}");
    for device in both_strategies(device) {
        let x = tensor(&point, &device).require_grad();
        let grads = loss(x.clone()).backward();
        assert_close("chain", &values(x.grad(&grads).unwrap()), &want, 1e-2);
    }
}

fn one_input_of_a_sum(device: &Device) {
    for (tracked, first) in
        both_strategies(device).iter().flat_map(|device| [(device, true), (device, false)])
    {
        // The constant may or may not be on the autodiff device.
        for constant in [tracked, device] {
            let leaf = |values: &[f32], wanted: bool| {
                let x = Tensor::<1>::from_floats(values, if wanted { tracked } else { constant });
                if wanted { x.require_grad() } else { x }
            };
            let (a, b) = (leaf(&[1., 2.], first), leaf(&[10., 20., 30.], !first));
            let y = a.clone().slice_sum(b.clone(), 0, 1..);
            let grads = (y.clone() * y).backward();
            let (x, want) = if first { (a, vec![42., 64.]) } else { (b, vec![0., 42., 64.]) };
            assert_eq!(values(x.grad(&grads).unwrap()), want);
        }
    }
}

fn one_tensor_as_both_inputs(device: &Device) {
    for device in both_strategies(device) {
        let x = Tensor::<1>::from_floats([1., 2., 4.], &device).require_grad();
        let doubled = x.clone() * 2;
        let y = doubled.clone().slice_sum(doubled, 0, s![..;-1]);
        assert_eq!(values(y.clone()), [10., 8., 10.]);
        let grads = (y.clone() * y * Tensor::from_floats([1., 2., 3.], &device)).backward();
        assert_eq!(values(x.grad(&grads).unwrap()), [160., 128., 160.]);
    }
}

fn same_bits_every_time(device: &Device) {
    let device = device.clone().autodiff();
    let calls = [
        (repeat(0, &[1, 400_001]), vec![2]),
        (repeat(0, &[2000, 3]), vec![2, 200]),
        (pad(2, &[(170, 3), (9, 700)], Border::Reflect), vec![90, 501]),
    ];
    for (op, shape) in calls {
        let gradient = |threads| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
                let x =
                    Any::new(&numbers(shape.iter().product(), 9, 1), &shape, DType::F32, &device)
                        .require_grad();
                let y = op.apply(x.clone(), None);
                let upstream: Vec<_> =
                    numbers(y.shape().num_elements(), 1000, 2).iter().map(|g| g.sin()).collect();
                let upstream = Any::new(&upstream, &y.shape(), DType::F32, &device);
                y.gradients(Some(upstream), &[x])[0].values()
            })
        };
        let first = gradient(1);
        assert!([2, 2, 5].map(gradient).iter().all(|again| *again == first), "{op:?}");
    }
}

//! Infinities and NaNs, long sums, half floats, and the bits that a nearest resize moves.

use burn::{prelude::*, tensor::DType};
use burn_shapeops::{AspectPolicy, OnnxAttributes, prelude::*};
use serde_json::json;

use super::{linear, nearest, pytorch, reference};
use crate::{
    check::{assert_close, numbers},
    support::{self, op::Op, tensor::Any},
};

matrix!(
    an_infinity_reaches_only_the_outputs_that_weigh_it,
    a_million_elements_shrink_to_one,
    half_floats_are_rounded_once,
    the_bits_do_not_depend_on_the_threads,
    nearest_moves_bits,
    nearest_rounds_as_pytorch_does,
    an_aspect_policy_gives_all_axes_one_scale,
    empty_tensors,
);

/// Each of these has weights of exactly 0, at the ends of its taps or between them.
fn an_infinity_reaches_only_the_outputs_that_weigh_it(device: &Device) {
    let corners = |mode| json!({"mode": mode, "align_corners": true});
    let calls: [(Op, &[usize]); 5] = [
        (pytorch(&[0, 1], &[13, 25], corners("linear")), &[7, 13]),
        (pytorch(&[0, 1], &[19, 37], corners("cubic")), &[7, 13]),
        (pytorch(&[0, 1], &[7, 13], json!({"mode": "cubic", "antialias": true})), &[21, 39]),
        (pytorch(&[0], &[19], corners("cubic")), &[7, 12]),
        (linear(&[0, 1], &[5, 9]), &[15, 27]),
    ];
    let device = device.clone().autodiff();
    let not_finite = |values: &[f64]| values.iter().map(|x| !x.is_finite()).collect::<Vec<_>>();
    for ((op, shape), special) in calls.iter().zip([f64::INFINITY, f64::NAN].into_iter().cycle()) {
        let Op::Resize(resizing) = op else { unreachable!() };
        let len = shape.iter().product();
        let with_special = |len: usize, at: usize| {
            let mut values = numbers(len, 9, 0);
            values[at] = special;
            values
        };
        for at in [0, len / 2, len / 2 + 3, len - 1] {
            let x = Any::new(&with_special(len, at), shape, DType::F32, &device).require_grad();
            let (want, output) = reference::values(resizing, with_special(len, at), shape);
            let y = op.apply(x.clone(), None);
            assert_eq!(not_finite(&y.values()), not_finite(&want), "{op:?} at {at}");

            // Its gradient reaches the inputs that one output weighs, and no others.
            let p = at * (want.len() - 1) / (len - 1);
            let upstream = Any::new(&with_special(want.len(), p), &output, DType::F32, &device);
            let gradient = y.gradients(Some(upstream), &[x])[0].values();
            let matrices = reference::matrices(resizing, shape);
            let weighs = |axis: usize, p: usize, j: usize| match matrices.get(axis) {
                Some((_, matrix)) => matrix[p].iter().any(|tap| tap.0 == j),
                None => p == j,
            };
            let weighed = |j| {
                weighs(0, p / output[1], j / shape[1]) && weighs(1, p % output[1], j % shape[1])
            };
            assert_eq!(not_finite(&gradient), (0..len).map(weighed).collect::<Vec<_>>(), "{op:?}");
        }
    }
}

/// Lavapipe ends a loop after 65,535 turns, and a running total in f32 loses its third digit.
fn a_million_elements_shrink_to_one(device: &Device) {
    let len = 1_000_000;
    let values: Vec<_> = numbers(len, 3, 0).iter().map(|x| x + 100.0).collect();
    for mode in [json!({"mode": "area"}), json!({"mode": "linear", "antialias": true})] {
        for shape in [[1, len], [len / 2, 2]] {
            let op = pytorch(&[isize::from(shape[0] == 1)], &[1], mode.clone());
            let Op::Resize(resizing) = &op else { unreachable!() };
            let y = op.apply(Any::new(&values, &shape, DType::F32, device), None);
            let (want, _) = reference::values(resizing, values.clone(), &shape);
            assert_close(&format!("{op:?}"), &y.values(), &want, 2e-5);
        }
    }
    // The gradient of a growing axis is such a sum too. The fallback's is Burn's, which is not exact.
    if burn_shapeops::is_accelerated(device) {
        let x = Tensor::<1>::ones([2], &device.clone().autodiff()).require_grad();
        let grads = x.clone().resize([len], &Resize::linear()).backward();
        let gradient = Any(x.grad(&grads).unwrap().into_dispatch()).values();
        assert_close("the gradient", &gradient, &[len as f64 / 2.0; 2], 2e-5);
    }
}

/// Both axes have many taps, so a GPU takes a launch for each.
fn half_floats_are_rounded_once(device: &Device) {
    let op = pytorch(&[0, 1], &[7, 9], json!({"mode": "cubic", "antialias": true}));
    for dtype in ["f16", "bf16"].into_iter().filter_map(|name| support::dtype(name, device)) {
        let resized =
            |dtype| op.apply(Any::new(&numbers(1200, 101, 0), &[30, 40], dtype, device), None);
        let rounded = resized(DType::F32).data().convert_dtype(dtype);
        assert_eq!(resized(dtype).values(), rounded.iter::<f64>().collect::<Vec<_>>());
    }
}

/// Each number of threads cuts a row at other places.
fn the_bits_do_not_depend_on_the_threads(device: &Device) {
    if !crate::paths::is_cpu(device) {
        return;
    }
    let op = pytorch(&[0, 1], &[3, 40_003], json!({"mode": "cubic"}));
    let results = [1, 2, 5].map(|threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let device = device.clone().autodiff();
            let x = Any::new(&numbers(60_002, 101, 0), &[2, 30_001], DType::F32, &device);
            let x = x.require_grad();
            let y = op.apply(x.clone(), None);
            (y.values(), y.gradients(None, &[x])[0].values())
        })
    });
    assert!(results[0] == results[1] && results[0] == results[2]);
}

fn nearest_moves_bits(device: &Device) {
    // A negative zero, a subnormal, an infinity, and two NaNs with payloads.
    let bits = [0x8000_0000u32, 1, 0xff80_0000, 0x7fc0_1234, 0xffc0_0001];
    let x = Any::from_data(TensorData::new(bits.map(f32::from_bits).to_vec(), [1, 5]), device);
    let y = nearest(&[0, 1], &[2, 10]).apply(x, None).data();
    let doubled = bits.map(|bits| [bits; 2]).concat().repeat(2);
    assert_eq!(y.iter::<f32>().map(f32::to_bits).collect::<Vec<_>>(), doubled);
}

/// Output 41 begins exactly at input 1, but PyTorch's product in f32 falls just short of it.
fn nearest_rounds_as_pytorch_does(device: &Device) {
    let y = Tensor::<1, Int>::arange(0..2, device).resize([82], &Resize::nearest());
    assert_eq!(y.into_data().iter::<i32>().position(|index| index == 1), Some(42));
}

fn an_aspect_policy_gives_all_axes_one_scale(device: &Device) {
    let x = Tensor::<1, Int>::arange(0..40, device).reshape([4, 10]).float();
    for (policy, scale) in [(AspectPolicy::NotLarger, 0.5), (AspectPolicy::NotSmaller, 1.5)] {
        let options = Resize::linear().with_onnx(OnnxAttributes::new().with_aspect_policy(policy));
        let [fitted, scaled] =
            [x.clone().resize([6, 5], &options), x.clone().resize(Scale([scale; 2]), &options)];
        assert_eq!(fitted.into_data(), scaled.into_data());
    }
}

fn empty_tensors(device: &Device) {
    let calls: [(Op, &[usize]); 3] = [
        (linear(&[1], &[5]), &[0, 3]),
        (linear(&[1], &[0]), &[2, 3]),
        (nearest(&[0, 1], &[0, 4]), &[0, 3]),
    ];
    for (op, shape) in calls {
        crate::check::Call::new(op, &[shape], "f32").check(device);
    }
}

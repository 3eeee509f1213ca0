//! Burn's own ops must read our results and gradients correctly, whatever the input's layout.
#![cfg(feature = "flex")]

use burn::{
    prelude::*,
    tensor::{DType, IndexingUpdateOp, Slice, module::conv2d, ops::ConvOptions},
};
use burn_shapeops::{Border, PatternOp, Reduce};

use crate::{
    check::{assert_close, numbers},
    layout::{LAYOUTS, permuted},
    reference::{indices, picked},
    resize,
    support::{
        self,
        op::Op,
        pattern::Pattern,
        tensor::Any,
        windows::{Slide, Sliding},
    },
    thresholds::{blocks, pad, repeat, statistics},
};

matrix!(common_ops_on_every_layout, reductions_on_every_permutation);

type Consumer = fn(Tensor<4>) -> Vec<Tensor<4>>;

fn sums(x: Tensor<4>) -> Vec<Tensor<4>> {
    let each = (0..4).map(|dim| x.clone().sum_dim(dim));
    each.chain([x.clone().sum_dims(&[0, 2, 3]), x.clone().sum_dims(&[0, 1])]).collect()
}

fn common_ops(x: Tensor<4>) -> Vec<Tensor<4>> {
    let [batch, channels, height, width] = x.dims();
    let ramp = |shape: [usize; 4]| {
        let values = numbers(shape.iter().product(), 5, 3);
        Tensor::<4>::from_data(TensorData::new(values, shape), (&x.device(), DType::F32))
    };
    let options = ConvOptions::new([1, 1], [0, 0], [1, 1], 1);
    let mut results = vec![
        conv2d(x.clone(), ramp([2, channels, 1, 1]), None, options),
        x.clone().matmul(ramp([1, 1, width, 2])),
        Tensor::cat(vec![x.clone(), x.clone()], 1),
        x.clone().reshape([batch * channels, 1, width, height]),
    ];
    let first = Tensor::<2, Int>::zeros([1, 3], &x.device());
    let row = ramp([1, 1, 1, width]).reshape([1, width]);
    results.push(x.clone().scatter_nd(first, row, IndexingUpdateOp::Add));
    results.extend((0..4).flat_map(|dim| [x.clone().max_dim(dim), x.clone().mean_dim(dim)]));
    results.extend(sums(x));
    results
}

/// Compares what the consumer makes of `x` with what it makes of the same values on Flex.
fn assert_read_correctly(what: &str, x: Any, consumer: Consumer) {
    let on_flex = Any::from_data(x.data(), &support::device("flex"));
    let [got, want] = [x, on_flex].map(|x| consumer(Tensor::from_dispatch(x.0).without_autodiff()));
    for (index, (got, want)) in got.into_iter().zip(want).enumerate() {
        let [got, want] = [got, want].map(|x| Any(x.into_dispatch()).values());
        assert_close(&format!("op {index} on {what}"), &got, &want, 1e-4);
    }
}

/// Each op, for an input of this shape, with the shape of its second input.
fn calls(shape: &[usize]) -> Vec<(Op, Option<Vec<usize>>)> {
    let slices = vec![Slice::full(), Slice::new(0, None, 2)];
    let part = picked(&slices, shape).iter().map(Vec::len).collect();
    let longer = [&shape[..3], &[shape[3] + 1]].concat();
    let padded = Slide { stride: 2, padding: (1, 1), border: Border::Reflect, ..Slide::new(2, 3) };
    let pattern = |op, text| (Op::Pattern(Pattern::new(op, text, &[])), None);
    vec![
        pattern(PatternOp::Rearrange, "a b c d -> a c b d"),
        pattern(PatternOp::Rearrange, "a b c d -> d b a c"),
        pattern(PatternOp::Repeat, "a b c d -> (a b) 2 c d"),
        pattern(PatternOp::Reduce(Reduce::Sum), "a b c d -> a 1 d c"),
        (Op::SpaceToDepth(blocks(&[1, 2], false)), None),
        (Op::DepthToSpace(blocks(&[1, 2], false)), None),
        (repeat(3, &[2]), None),
        (pad(4, &[(2, 0)], Border::constant(0)), None),
        (pad(4, &[(0, 0)], Border::Edge), None),
        (pad(4, &[(1 - shape[2] as i64, 0), (2, 2)], Border::Wrap), None),
        (Op::CyclicShift { shifts: vec![1], dims: vec![1] }, None),
        (resize::linear(&[2, 3], &[6, 8]), None),
        (resize::nearest(&[2, 3], &[1, 16]), None),
        (
            Op::Sliding(Sliding::windows(&[Slide::new(3, 2)], Some("a b c w t -> a (b t) c w"))),
            None,
        ),
        (Op::Sliding(Sliding::windows(&[padded], Some("a b h w t -> (a h) b t w"))), None),
        (
            Op::Sliding(Sliding::overlap_add(
                &[Slide::new(3, 2)],
                Some("a (b t) c w -> a b c w t"),
                &[shape[3] + 1],
                Reduce::Mean,
            )),
            None,
        ),
        (Op::ToTensor(None), None),
        (Op::Normalize(-3, statistics(shape[1])), None),
        (Op::SliceSum(3, Slice::from(1..)), Some(longer)),
        (Op::SliceSum(0, Slice::full()), Some(shape.to_vec())),
        (Op::SliceAdd(slices), Some(part)),
    ]
}

/// Checks each op's result and gradients. The result's own gradient has the memory order `order`.
fn check_calls(
    what: &str,
    shape: &[usize],
    order: &[usize],
    build: impl Fn(&mut [f64], &[usize], &Device) -> Any,
    consumer: Consumer,
    device: &Device,
) {
    let input = |shape: &[usize], device: &Device| {
        build(&mut numbers(shape.iter().product(), 101, 0), shape, device)
    };
    for (op, other) in calls(shape) {
        let what = |part: &str| format!("{part} of {op:?} on {shape:?}, {what}");
        if other.is_some() || matches!(op, Op::Normalize(..)) {
            let y =
                op.apply(input(shape, device), other.as_ref().map(|other| input(other, device)));
            assert_read_correctly(&what("the result in place"), y, consumer);
        }
        let device = device.clone().autodiff();
        let shapes = std::iter::once(shape).chain(other.as_deref());
        let leaves: Vec<_> = shapes.map(|shape| input(shape, &device).require_grad()).collect();
        let y = op.apply(leaves[0].clone(), leaves.get(1).cloned());
        assert_read_correctly(&what("the result"), y.clone(), consumer);

        let y = y.permute(order);
        let weights = numbers(y.shape().num_elements(), 9, 1);
        let weights = Any::new(&weights, &y.shape(), DType::F32, &device);
        for grad in y.clone().gradients(Some(weights.clone()), &leaves) {
            assert_read_correctly(&what("a gradient"), grad, consumer);
        }
    }
}

fn common_ops_on_every_layout(device: &Device) {
    for layout in LAYOUTS {
        let build = |values: &mut [f64], shape: &[usize], device: &Device| {
            layout.build(values, shape, DType::F32, device)
        };
        check_calls(
            &format!("{layout:?}"),
            &[2, 8, 4, 12],
            &[0, 2, 3, 1],
            build,
            common_ops,
            device,
        );
    }
}

fn reductions_on_every_permutation(device: &Device) {
    let orders = indices(&[4; 4]).filter(|order| (0..4).all(|axis| order.contains(&axis)));
    for order in orders {
        let build = |values: &mut [f64], shape: &[usize], device: &Device| {
            permuted(values, shape, &order, &|values, shape| {
                Any::new(values, shape, DType::F32, device)
            })
        };
        check_calls(&format!("{order:?}"), &[4, 8, 2, 12], &order, build, sums, device);
    }
}

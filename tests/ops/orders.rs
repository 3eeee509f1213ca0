//! A kernel may run in its input's memory order. That must change no bit.

use burn::tensor::{DType, Device, Slice};
use burn_shapeops::Border;

use crate::{
    check::numbers,
    reference::indices,
    support::{op::Op, tensor::Any},
    thresholds::{blocks, pad, repeat},
};

matrix!(every_order_gives_the_same_bits);

/// Values whose sums round, stored with the axes in `order`.
fn tensor(shape: &[usize], order: &[usize], device: &Device) -> Any {
    let values = numbers(shape.iter().product(), 1000, 0);
    let values: Vec<_> = values.iter().map(|value| value / 7.0).collect();
    let permuted = Any::new(&values, shape, DType::F32, device).permute(order);
    let back: Vec<_> =
        (0..order.len()).map(|axis| order.iter().position(|&a| a == axis).unwrap()).collect();
    Any::from_data(permuted.data(), device).permute(&back)
}

fn every_order_gives_the_same_bits(device: &Device) {
    let (device, shape) = (&device.clone().autodiff(), [4, 3, 5]);
    let constants = vec![Border::Edge, Border::constant(7), Border::constant(9)];
    let ops = [
        Op::DepthToSpace(blocks(&[2, 2], false)),
        repeat(1, &[3, 0, 4]),
        Op::Repeat { dim: None, counts: vec![3] },
        pad(3, &[(2, 3), (4, 1)], Border::Reflect),
        pad(3, &[(1, 2)], Border::Mean(None)),
        Op::Pad { widths: vec![(0, 0), (1, 1), (1, 1)], borders: constants },
        Op::SliceSum(2, Slice::new(0, None, -1)),
    ];
    for op in &ops {
        let results = |order: &[usize]| {
            let x = tensor(&shape, order, device).require_grad();
            let y = op.apply(x.clone(), Some(x.clone()));
            let order = if y.shape().len() == 1 { &[0] } else { order };
            let upstream = tensor(&y.shape(), order, device);
            (y.values(), y.gradients(Some(upstream), &[x])[0].values())
        };
        let want = results(&[0, 1, 2]);
        for order in indices(&[3; 3]).filter(|order| (0..3).all(|axis| order.contains(&axis))) {
            assert_eq!(results(&order), want, "{op:?} in order {order:?}");
        }
    }
}

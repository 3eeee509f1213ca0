//! Splits and joins among other ops, and what their backward passes cost.

use burn::prelude::*;
use burn_shapeops::prelude::*;

use crate::{memory::within, paths::is_cpu, support::tensor::Any};

matrix!(
    parts_meet_at_any_depth,
    writing_to_a_part_leaves_the_rest_alone,
    a_split_allocates_one_gradient,
    only_an_empty_part_is_used,
    many_parts
);

fn values<const D: usize>(x: Tensor<D>) -> Vec<f64> {
    Any(x.into_dispatch()).values()
}

/// The input is itself computed and also used whole, and a part is split again.
fn parts_meet_at_any_depth(device: &Device) {
    for device in [device.clone().autodiff(), device.clone().autodiff().gradient_checkpointing()] {
        let x =
            Tensor::<2>::from_floats([[1., 2., 3., 4.], [5., 6., 7., 8.]], &device).require_grad();
        let doubled = x.clone() * 2;
        let [a, _, b] = doubled.clone().split_sizes(1, &[1, 1, 2]).try_into().unwrap();
        let [c, d]: [Tensor<1>; 2] = b.rearrange_split("n k -> k n", &[]);
        let joined: Tensor<2> = rearrange_list([c.clone() * d, c], "k n -> n k", &[]);
        let loss = (joined * a.clone() * a).sum() + doubled.sum();
        // With a, c and d twice the elements, a row adds a² (c d + c).
        let row = |[a, c, d]: [f64; 3]| [2. * a * (c * d + c), 0., a * a * (d + 1.), a * a * c];
        let want = [row([2., 6., 8.]), row([10., 14., 16.])].concat();
        let want: Vec<_> = want.iter().map(|slope| 2. * (slope + 1.)).collect();
        assert_eq!(values(x.grad(&loss.backward()).unwrap()), want);
    }
}

/// These parts are views of the input, on a GPU too.
fn writing_to_a_part_leaves_the_rest_alone(device: &Device) {
    for keeps_input in [true, false] {
        let x = Tensor::<2>::from_data(TensorData::full([3, 256], 1f32), device);
        let kept = keeps_input.then(|| x.clone());
        let [a, b, c] = x.split_sizes(0, &[1, 1, 1]).try_into().unwrap();
        assert_eq!(values(b * 5), [5.0; 256]);
        assert_eq!(values(c.normalize_dim(0, [3.0], [2.0])), [-1.0; 256]);
        assert_eq!(values(a), [1.0; 256]);
        assert!(kept.is_none_or(|x| values(x) == [1.0; 768]));
    }
}

fn a_split_allocates_one_gradient(device: &Device) {
    if !is_cpu(device) {
        return;
    }
    let device = device.clone().autodiff();
    for device in [device.clone(), device.gradient_checkpointing()] {
        let x = Tensor::<2>::ones([512, 2048], &device).require_grad();
        let (parts, bytes) = (x.clone().split_sizes(1, &[32; 64]), 512 * 2048 * 4);
        let loss = (parts[3].clone() + parts[3].clone() + parts[40].clone()).sum();
        let grads = within(bytes + bytes / 4, || loss.backward()).unwrap();
        assert_eq!(x.grad(&grads).unwrap().sum().into_scalar::<f32>(), 3.0 * 512.0 * 32.0);
    }
}

fn only_an_empty_part_is_used(device: &Device) {
    let x = Tensor::<2>::ones([2, 3], &device.clone().autodiff()).require_grad();
    let empty = x.clone().split_sizes(1, &[3, 0]).remove(1);
    assert_eq!(values(x.grad(&empty.backward()).unwrap()), [0.0; 6]);
}

/// A join of so many needs three levels of nodes.
fn many_parts(device: &Device) {
    let ramp: Vec<_> = (0..600u16).map(f32::from).collect();
    let x = Tensor::<2>::from_data(TensorData::new(ramp, [2, 300]), &device.clone().autodiff());
    let x = x.require_grad();
    let mut parts = x.clone().split_sizes(1, &[1; 300]);
    parts.reverse();
    let (y, _): (Tensor<2>, _) = pack(parts, "b *");
    assert_eq!(values(y.clone()), values(x.clone().flip([1])));
    let grads = (y.clone() * y).sum().backward();
    assert_eq!(values(x.grad(&grads).unwrap()), values(x * 2));
}

//! `pad_stack`

use burn::{prelude::*, tensor::DType};
use burn_shapeops::{Side, pad_stack_with_lengths, prelude::*};
use proptest::{collection::vec, prelude::*, sample::select};

use super::reference::{DTYPES, Moves, check_lengths, offset};
use crate::{
    layout::{LAYOUTS, Layout},
    properties::for_all,
    reference::indices,
    support::{batch::Batch, tensor::Any},
};

matrix!(
    random_stacks,
    random_lengths,
    named_axes,
    many_items,
    shared_items,
    mixed_autodiff,
    fills_are_exact,
    computed_empty_items,
    only_an_empty_item_has_a_weight
);

#[derive(Debug)]
struct Call {
    items: Vec<(Vec<usize>, Layout)>,
    before: bool,
    /// For the last axes: what a fixed size exceeds the largest item by, and the multiples.
    spare: Vec<usize>,
    multiple: Vec<usize>,
}

fn calls(rank: impl Strategy<Value = usize>) -> impl Strategy<Value = Call> {
    rank.prop_flat_map(|rank| {
        let longest = [70usize, 19, 9, 5][rank - 1];
        let shape = || vec(prop_oneof![1 => Just(0), 20 => 1..=longest], rank);
        // Items often differ along one axis only.
        let items = (vec((shape(), select(&LAYOUTS[..])), 1..6), shape(), vec(0..2, rank));
        let options = (any::<bool>(), vec(0..3usize, 0..=1), vec(select(&[1, 4, 8][..]), 0..=rank));
        (items, options).prop_map(|((mut items, common, same), (before, spare, multiple))| {
            for axis in (0..common.len()).filter(|&axis| same[axis] == 1) {
                items.iter_mut().for_each(|(shape, _)| shape[axis] = common[axis]);
            }
            Call { items, before, spare, multiple }
        })
    })
}

impl Call {
    /// The options, and the shape that they give.
    fn options(&self) -> (StackOptions, Vec<usize>) {
        let rank = self.items[0].0.len();
        let largest = |axis| self.items.iter().map(|(shape, _): &(Vec<_>, _)| shape[axis]).max();
        let mut shape: Vec<usize> = (0..rank).filter_map(largest).collect();
        shape.iter_mut().rev().zip(&self.spare).for_each(|(len, spare)| *len += spare);
        let options = StackOptions::new()
            .with_side(if self.before { Side::Before } else { Side::After })
            .with_size(&shape[rank - self.spare.len()..])
            .with_multiple(&self.multiple);
        for (len, &step) in shape.iter_mut().rev().zip(self.multiple.iter().rev()) {
            *len = len.next_multiple_of(step);
        }
        shape.insert(0, self.items.len());
        (options, shape)
    }

    fn span(&self, output: &[usize], item: usize, axis: usize) -> std::ops::Range<usize> {
        let len = self.items[item].0[axis - 1];
        if self.before { output[axis] - len..output[axis] } else { 0..len }
    }

    fn check(&self, dtype: &str, seed: u64, device: &Device) {
        let (options, output) = self.options();
        let source = |index: Vec<usize>| {
            let within = |axis| self.span(&output, index[0], axis).position(|p| p == index[axis]);
            let within: Option<Vec<_>> = (1..index.len()).map(within).collect();
            Some((index[0], offset(&within?, &self.items[index[0]].0)))
        };
        let sources = indices(&output).map(source).collect();
        let fill = if dtype == "bool" { seed % 2 } else { seed % 3 * 60 };
        let options = options.with_fill(fill);
        let batch = Batch::Stack { fill: fill.into(), before: self.before, options };
        Moves { inputs: &self.items, dtype, seed, output, sources, fill: fill as f64 }
            .check(device, |items| batch.stage(items)());
    }
}

fn random_stacks(device: &Device) {
    for_all(device, (calls(1..=4usize), select(DTYPES), 0..1000u64), |(call, dtype, seed)| {
        call.check(dtype, seed, device)
    });
}

fn random_lengths(device: &Device) {
    for_all(device, calls(Just(2)), |call| {
        let (options, output) = call.options();
        let items = call.items.iter().map(|(shape, _)| Tensor::<2>::ones(&shape[..], device));
        let (batch, lengths) = pad_stack_with_lengths::<2, 3, _>(items.collect(), &options);
        assert_eq!(batch.dims()[..], output);
        check_lengths(&lengths, &output, |item, axis| call.span(&output, item, axis));
    });
}

fn named_axes(device: &Device) {
    let dims = |options: StackOptions| {
        let frames = [5, 11].map(|len| Tensor::<2>::ones([len, 3], device));
        pad_stack::<2, 3, _>(frames.into(), &options).dims()
    };
    let new = StackOptions::new;
    assert_eq!(dims(new().with_multiple([8])), [2, 11, 8]);
    assert_eq!(dims(new().with_dims([0]).with_multiple([8])), [2, 16, 3]);
    assert_eq!(dims(new().with_dims([-2]).with_size([20]).with_multiple([8])), [2, 24, 3]);
    assert_eq!(dims(new().with_dims([1, 0]).with_size([4, 12])), [2, 12, 4]);
}

/// The graph needs three levels of nodes for these, and several share a GPU's vector, or its word.
fn many_items(device: &Device) {
    for (count, dtype) in [(16, "f32"), (23, "u8"), (23, "f16"), (400, "f32")] {
        let items = (0..count).map(|i| (vec![i % 4], Layout::Contiguous)).collect();
        let call = Call { items, before: count == 23, spare: vec![], multiple: vec![] };
        call.check(dtype, count as u64, device);
    }
}

/// One tensor twice, and a result that checkpointing must give back to the op after it.
fn shared_items(device: &Device) {
    for device in [device.clone().autodiff(), device.clone().autodiff().gradient_checkpointing()] {
        let x = Tensor::<1>::from_floats([1., 2., 3.], &device).require_grad();
        let items = vec![x.clone(), x.clone().narrow(0, 0, 2) * 2, x.clone()];
        let y: Tensor<2> = pad_stack(items, &StackOptions::new().with_fill(5));
        let grads = (y.clone() * y).sum().backward();
        assert_eq!(x.grad(&grads).unwrap().into_data(), TensorData::from([12f32, 24., 12.]));
    }
}

fn mixed_autodiff(device: &Device) {
    let x = Tensor::<1>::from_floats([1., 2.], &device.clone().autodiff()).require_grad();
    let y: Tensor<2> = pad_stack(vec![Tensor::ones([3], device), x.clone()], &StackOptions::new());
    assert_eq!(y.to_data(), TensorData::from([[1f32, 1., 1.], [1., 2., 0.]]));
    assert_eq!(x.grad(&y.sum().backward()).unwrap().into_data(), TensorData::from([1f32, 1.]));
}

fn fills_are_exact(device: &Device) {
    let options = StackOptions::new().with_size([2]);
    let x = Tensor::<1>::ones([1], device);
    let y: Tensor<2> = pad_stack(vec![x], &options.clone().with_fill(f32::NEG_INFINITY));
    assert_eq!(Any(y.into_dispatch()).values(), [1.0, f64::NEG_INFINITY]);
    if device.supports_dtype(DType::I64) {
        let odd = -(1i64 << 53) - 1;
        let x = Tensor::<1, Int>::from_data([1i64], (device, DType::I64));
        let y: Tensor<2, Int> = pad_stack(vec![x], &options.with_fill(odd));
        assert_eq!(y.into_data(), TensorData::from([[1, odd]]));
    }
}

/// Images with some boxes and with none, each scaled: Burn would fuse the products, wrongly.
fn computed_empty_items(device: &Device) {
    let device = device.clone().autodiff();
    for lens in [&[1, 0][..], &[0, 1], &[2, 0, 0, 1]] {
        let boxes = |&len: &usize| {
            Tensor::<2>::from_data(TensorData::full([len, 4], 1f32), &device).require_grad()
        };
        let leaves: Vec<_> = lens.iter().map(boxes).collect();
        let items = leaves.iter().map(|x| x.clone() * 101).collect();
        let y: Tensor<3> = pad_stack(items, &StackOptions::new());
        let total = 404 * lens.iter().sum::<usize>();
        assert_eq!(y.to_data().iter::<f32>().sum::<f32>(), total as f32, "{lens:?}");
        let grads = y.backward();
        for x in leaves.iter().filter(|x| x.dims()[0] > 0) {
            let grad = x.grad(&grads).unwrap().into_data();
            assert_eq!(grad, TensorData::full(x.dims(), 101f32), "{lens:?}");
        }
    }
}

fn only_an_empty_item_has_a_weight(device: &Device) {
    let device = device.clone().autodiff();
    for device in [device.clone(), device.gradient_checkpointing()] {
        let boxes = |len: usize| Tensor::<2>::from_data(TensorData::full([len, 3], 2f32), &device);
        let weight = boxes(1).require_grad();
        let y: Tensor<3> =
            pad_stack(vec![boxes(0) * weight.clone(), boxes(4)], &StackOptions::new());
        assert_eq!(y.to_data().iter::<f32>().sum::<f32>(), 24.0);
        let grad = weight.grad(&y.backward());
        assert!(grad.is_none_or(|grad| grad.into_data() == TensorData::from([[0f32; 3]])));
    }
}

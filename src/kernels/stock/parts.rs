//! A join as a `cat` of the parts' columns, and a split as slices of them.

use std::ops::Range;

use burn::backend::{Backend, TensorMetadata};

use super::{
    pull,
    support::{MAX_RANK, is_ndarray, laid_out, link, safe_to_fuse},
};
use crate::{
    error::{Call, Error, ensure},
    operand::Operand,
    task::{Cut, Move, Parts},
};

fn check_ranks<B: Backend>(parts: &Parts, device: &B::Device) -> Result<(), Error> {
    let fits = parts.shapes.iter().chain([&parts.whole]).all(|shape| shape.len() <= MAX_RANK);
    ensure!(
        Call::new(parts.op, &[]),
        fits || !is_ndarray::<B>(device),
        "stock ops on NdArray stop at rank {MAX_RANK}; turn on this crate's feature `ndarray`"
    );
    Ok(())
}

pub(crate) fn join<B: Backend>(parts: &Parts, items: Vec<Operand<B>>) -> Result<Operand<B>, Error> {
    let (dtype, device) = (items[0].dtype(), items[0].device());
    check_ranks::<B>(parts, &device)?;
    if parts.whole.contains(&0) {
        return Ok(items
            .into_iter()
            .fold(Operand::zeros(parts.whole.clone(), dtype, &device), link));
    }
    let ([rows, _], mut filled, mut empty) = (parts.matrix(), Vec::new(), Vec::new());
    for (index, item) in items.into_iter().enumerate() {
        let (shape, width) = (&parts.shapes[index], parts.columns(index).len());
        let item = if shape.contains(&0) { item } else { safe_to_fuse(item) };
        let item = match &parts.cut {
            _ if width == 0 => {
                empty.push(item);
                continue;
            }
            Cut::Ranges { .. } => item,
            Cut::Pattern { to_whole, .. } => pull::sub_axes::run(item, to_whole),
            Cut::Padded(stack) => pull::run(item, &Move::of_maps(stack.maps(shape).to_vec()), None),
        };
        filled.push(item.reshape([rows, width]));
    }
    filled[0] = empty.into_iter().fold(filled[0].clone(), link);
    Ok(Operand::cat(filled, 1).reshape(&parts.whole))
}

pub(crate) fn split<B: Backend>(parts: &Parts, x: Operand<B>) -> Result<Vec<Operand<B>>, Error> {
    check_ranks::<B>(parts, &x.device())?;
    let mut items = Call::new(parts.op, &parts.whole).reserve(parts.count())?;
    match parts.whole.contains(&0) {
        true => items.extend((0..parts.count()).map(|index| empty(parts, index, &x))),
        false => {
            halve(parts, 0..parts.count(), safe_to_fuse(x).reshape(parts.matrix()), &mut items)
        }
    }
    Ok(items)
}

/// Appends the parts with these `indices` to `items`, given `x`, which is their columns.
///
/// The gradient of a slice is as large as what it was taken from. A slice of the whole for each of
/// `n` parts would therefore cost `n` wholes. Cutting in halves costs `2 log n`.
fn halve<B: Backend>(
    parts: &Parts,
    indices: Range<usize>,
    x: Operand<B>,
    items: &mut Vec<Operand<B>>,
) {
    if indices.len() == 1 {
        let x = match &parts.cut {
            Cut::Ranges { .. } => x,
            Cut::Pattern { to_part, .. } => pull::sub_axes::run(x, to_part),
            Cut::Padded(_) => unreachable!("Burn's autodiff gives the fallback its gradients"),
        };
        return items.push(laid_out(x, &parts.shapes[indices.start]));
    }
    let (middle, first) = (indices.start + indices.len() / 2, parts.columns(indices.start).start);
    for half in [indices.start..middle, middle..indices.end] {
        let columns =
            parts.columns(half.start).start - first..parts.columns(half.end - 1).end - first;
        match columns.is_empty() {
            true => items.extend(half.map(|index| empty(parts, index, &x))),
            false => halve(parts, half, x.clone().slice(&[(..).into(), columns.into()]), items),
        }
    }
}

/// An empty part, which depends on `x`.
fn empty<B: Backend>(parts: &Parts, index: usize, x: &Operand<B>) -> Operand<B> {
    link(Operand::zeros(parts.shapes[index].clone(), x.dtype(), &x.device()), x.clone())
}

#[cfg(all(test, feature = "flex"))]
mod tests {
    use burn::{backend::Dispatch, prelude::*};

    use super::*;
    use crate::task::Stack;

    #[test]
    fn items_are_padded_and_each_gets_its_gradient() {
        let device = Device::flex().autodiff();
        let cases: [(&[[usize; 2]], _, &[f32]); 2] = [
            (
                &[[1, 2], [0, 1], [2, 1]],
                [3, 2, 2],
                &[7., 7., 1., 1., 7., 7., 7., 7., 7., 1., 7., 1.],
            ),
            (&[[0, 2], [0, 1]], [2, 0, 2], &[]),
        ];
        for (shapes, output, want) in cases {
            let item = |&shape| Tensor::<2>::ones(shape, &device).require_grad();
            let items: Vec<_> = shapes.iter().map(item).collect();
            let fill = 7f32.to_bits().into();
            let stack = Stack { op: "test", output: output.into(), fill, before: true };
            let parts = Parts::padded(&stack, items.iter().map(Tensor::shape).collect());
            let operands = items.iter().map(|x| Operand::Float(x.clone().into_dispatch()));
            let y = Tensor::<3>::from_dispatch(
                join::<Dispatch>(&parts, operands.collect()).unwrap().float(),
            );
            assert_eq!(y.to_data(), TensorData::new(want.to_vec(), output));
            let grads = y.backward();
            for x in items {
                assert_eq!(x.grad(&grads).unwrap().into_data(), x.into_data());
            }
        }
    }
}

//! A padded stack as a pad of each item, and a `cat`.

use burn::backend::{Backend, TensorMetadata};

use super::{
    pull,
    support::{MAX_RANK, is_ndarray, link},
};
use crate::{
    error::{Call, Error, ensure},
    operand::Operand,
    task::{Move, Stack},
};

pub(crate) fn run<B: Backend>(stack: &Stack, items: Vec<Operand<B>>) -> Result<Operand<B>, Error> {
    ensure!(
        Call::new(stack.op, &[]),
        stack.output.len() <= MAX_RANK || !is_ndarray::<B>(&items[0].device()),
        "stock ops on NdArray stop at rank {MAX_RANK}; turn on this crate's feature `ndarray`"
    );
    let each = stack.output[1..].iter().product::<usize>();
    if each == 0 {
        let zeros = Operand::zeros(stack.output.clone(), items[0].dtype(), &items[0].device());
        return Ok(items.into_iter().fold(zeros, link));
    }
    let padded = items.into_iter().map(|item| {
        let maps = stack.maps(&item.shape());
        pull::run(item, &Move::of_maps(maps.to_vec()), None).reshape([each])
    });
    Ok(Operand::cat(padded.collect(), 0).reshape(&stack.output))
}

#[cfg(all(test, feature = "flex"))]
mod tests {
    use burn::{backend::Dispatch, prelude::*};

    use super::*;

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
            let operands = items.iter().map(|x| Operand::Float(x.clone().into_dispatch()));
            let y = Tensor::<3>::from_dispatch(
                run::<Dispatch>(&stack, operands.collect()).unwrap().float(),
            );
            assert_eq!(y.to_data(), TensorData::new(want.to_vec(), output));
            let grads = y.backward();
            for x in items {
                assert_eq!(x.grad(&grads).unwrap().into_data(), x.into_data());
            }
        }
    }
}

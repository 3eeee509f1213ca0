//! The push as stock ops. It is never a gradient here, since Burn's autodiff gives those.

mod mean;
mod reduce;
mod runs;

use burn::{
    backend::{
        Backend, TensorMetadata,
        tensor::{FloatTensor, IntTensor},
    },
    tensor::IndexingUpdateOp,
};

use super::{
    pull::{maps, sub_axes, windows::SideBySide},
    support::{around, cast, indices, widen},
};
use crate::{
    operand::Operand,
    task::{Move, Reducer, sub_axis::invert},
};

/// Whether stock ops cannot reduce these integers or bools as we do. In a debug build, some
/// backends' integer sums panic where ours wrap, and runs are reduced with float ops.
pub(super) fn needs_host(moved: &Move, reducer: Reducer) -> bool {
    reducer == Reducer::Sum || moved.has_runs()
}

/// The source's elements, in no particular shape. `ends` is the table of a `Rule::Runs`.
pub(super) fn run<B: Backend>(
    x: Operand<B>,
    moved: &Move,
    reducer: Reducer,
    ends: Option<IntTensor<B>>,
) -> Operand<B> {
    if let Some(ends) = ends {
        return Operand::Float(runs::run::<B>(x.float(), moved, reducer, ends));
    }
    if moved.only_regroups() {
        return reduce::run(x, reducer, &invert(&moved.sub_axes));
    }
    let (dtype, x) = (x.dtype(), widen::<B>(x.float()));
    let y = if reducer == Reducer::Mean {
        let ones = B::float_ones(x.shape(), &x.device(), x.dtype().into());
        let counts = B::float_clamp_min(overlap_add::<B>(ones, moved), 1.into());
        mean::without_overflow::<B>(x, |x| B::float_div(overlap_add::<B>(x, moved), counts.clone()))
    } else {
        overlap_add::<B>(x, moved)
    };
    Operand::Float(cast::<B>(y, dtype))
}

/// Adds the windows along each axis in turn, and then crops the padding.
fn overlap_add<B: Backend>(x: FloatTensor<B>, moved: &Move) -> FloatTensor<B> {
    let (dtype, device) = (x.dtype(), x.device());
    let SideBySide { lists, sub_axes } = SideBySide::new(moved);
    let mut x = sub_axes::run(Operand::<B>::Float(x), &invert(&sub_axes));
    let mut shape: Vec<_> = moved.maps.iter().map(|map| map.output).collect();
    lists.iter().for_each(|(axis, list)| shape[*axis] = list.len());
    for (axis, list) in lists {
        let terms = x.reshape(around(&shape, axis)).float();
        shape[axis] = moved.maps[axis].output;
        let zeros = B::float_zeros(around(&shape, axis).into(), &device, dtype.into());
        let places = indices::<B>(list, &device);
        x = Operand::Float(B::float_select_assign(zeros, 1, places, terms, IndexingUpdateOp::Add));
    }
    let crops = moved.maps.iter().map(|map| map.inverse().expect("the padding is a constant"));
    maps::run(x, &crops.collect::<Vec<_>>(), None, dtype).float()
}

//! The pull as stock ops: first the maps, then the windows, and then the sub-axes.

pub(super) mod maps;
pub(super) mod runs;
mod sequences;
pub(super) mod sub_axes;
pub(super) mod windows;

use burn::backend::{Backend, TensorMetadata, tensor::IntTensor};

use self::windows::SideBySide;
use super::support::{around, cast, indices, widen};
use crate::{operand::Operand, task::Move};

/// The target's elements, in no particular shape. `ends` is the table of a `Rule::Runs`.
pub(super) fn run<B: Backend>(
    x: Operand<B>,
    moved: &Move,
    ends: Option<IntTensor<B>>,
) -> Operand<B> {
    let (dtype, device) = (x.dtype(), x.device());
    let pull = |x: Operand<B>| {
        let mut x = maps::run(x, &moved.maps, ends, dtype);
        let mut shape: Vec<_> = moved.maps.iter().map(|map| map.output).collect();
        let SideBySide { lists, sub_axes } = SideBySide::new(moved);
        for (axis, list) in lists {
            let lines = x.reshape(around(&shape, axis));
            shape[axis] = list.len();
            x = lines.select(1, indices::<B>(list, &device));
        }
        sub_axes::run(x, &sub_axes)
    };
    let sums_gradient = !moved.only_regroups() || moved.repeats().next().is_some();
    match x {
        // The gradient of a half float is summed in f32.
        Operand::Float(x) if sums_gradient && B::ad_enabled(&device) => {
            Operand::Float(cast::<B>(pull(Operand::Float(widen::<B>(x))).float(), dtype))
        }
        x => pull(x),
    }
}

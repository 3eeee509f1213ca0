//! Records a padded stack in burn-autodiff's graph.
//!
//! Outside Burn a node has a fixed number of parents. So the items are the leaves of a tree, whose
//! inner nodes all stand for the one result and hand its gradient down untouched.

use std::{array, collections::VecDeque};

use burn::{
    backend::{AutodiffBackend, TensorMetadata, ops::FloatTensorOps, tensor::FloatTensor},
    tensor::{Shape, Slice},
};
use burn_autodiff::{
    Autodiff,
    checkpoint::{base::Checkpointer, strategy::CheckpointStrategy},
    grads::Gradients,
    ops::{Backward, Ops, OpsKind},
};

use crate::{
    dispatch::{
        device::{DeviceKind, KnownDevice},
        items::Items,
        primitives::Primitives,
        route,
    },
    operand::Operand,
    task::{AxisMap, Kernel, Stack, Task},
};

const PARENTS: usize = 16;

/// What a parent takes of the result's gradient.
#[derive(Clone, Debug)]
enum Claim {
    Nothing,
    All,
    Item { index: usize, shape: Shape },
}

#[derive(Debug)]
struct Unstack;

impl<B: Primitives> Backward<B, PARENTS> for Unstack {
    type State = (Stack, [Claim; PARENTS]);

    fn backward(self, ops: Ops<Self::State, PARENTS>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (grad, (stack, shares)) = (grads.consume::<B>(&ops.node), ops.state);
        for (parent, share) in ops.parents.into_iter().zip(shares) {
            let Some(parent) = parent else { continue };
            let grad = match share {
                Claim::Nothing => continue,
                Claim::All => grad.clone(),
                Claim::Item { index, shape } => cut::<B>(&stack, index, shape, grad.clone()),
            };
            grads.register::<B>(parent.id, grad);
        }
    }
}

/// The part of `grad` where the item with this index and shape lies.
fn cut<B: Primitives>(
    stack: &Stack,
    index: usize,
    shape: Shape,
    grad: FloatTensor<B>,
) -> FloatTensor<B> {
    let place = std::iter::once(index..index + 1).chain(stack.place(&shape));
    let slices: Vec<_> = place.map(Slice::from).collect();
    // On the CPU a slice is a view, so an item that lies in one piece needs no copy.
    let in_one_piece = shape.get(1..) == stack.output.get(2..) && !shape.contains(&0);
    let (grad, task) = match in_one_piece && grad.device().kind() == DeviceKind::Cpu {
        true => (B::float_slice(grad, &slices), Task::Reshape),
        false => {
            let maps = stack.output.iter().zip(&slices);
            (grad, Task::of_maps(maps.map(|(&len, slice)| AxisMap::slice(len, slice)).collect()))
        }
    };
    let kernel = Kernel::new(stack.op, grad.shape(), shape, task);
    route::unary::<B>(&kernel, Operand::Float(grad)).float()
}

/// Running the stack again would need all its items kept, so checkpointing keeps the result.
pub(super) fn record<B: Primitives, C: CheckpointStrategy>(
    stack: &Stack,
    items: Vec<Operand<Autodiff<B, C>>>,
) -> Operand<Autodiff<B, C>> {
    // Burn's fusion miscomputes an elementwise op that it joins with one on an empty tensor, as it
    // would join the items' backward passes. So as in Burn's `cat`, the ops that made an empty item
    // get no gradient. An empty leaf still gets its own.
    let is_empty = |shape: Shape| shape.contains(&0);
    let skips_empties =
        items[0].device().kind() != DeviceKind::Cpu && !items.iter().all(|x| is_empty(x.shape()));
    let (mut parents, mut skipped) = (VecDeque::new(), false);
    let untrack = |(index, item)| match item {
        Operand::<Autodiff<B, C>>::Float(x) => {
            let is_leaf = Autodiff::<B, C>::float_is_require_grad(&x);
            if is_leaf || x.is_tracked() && !(skips_empties && is_empty(x.shape())) {
                parents.push_back((x.node(), Claim::Item { index, shape: x.shape() }));
            } else {
                skipped |= x.is_tracked();
            }
            Operand::Float(x.into_primitive())
        }
        Operand::Int(x) => Operand::Int(x),
        Operand::Bool(x) => Operand::Bool(x),
    };
    let items = Items(items.into_iter().enumerate().map(untrack).collect());
    let y = match B::launch_stack(items, stack) {
        Operand::Float(y) => y,
        Operand::Int(y) => return Operand::Int(y),
        Operand::Bool(y) => return Operand::Bool(y),
    };

    let untracked = Autodiff::<B, C>::from_inner(y.clone());
    if parents.is_empty() && skipped {
        // The result depends on a weight all the same, so it must have a backward pass. A new leaf
        // stands in for the items that were skipped.
        let leaf = Autodiff::<B, C>::from_inner(y.clone());
        let leaf = Autodiff::<B, C>::float_set_require_grad(leaf, true);
        parents.push_back((leaf.node(), Claim::Nothing));
    }
    while !parents.is_empty() {
        let mut shares = [const { Claim::Nothing }; PARENTS];
        let nodes = array::from_fn(|slot| match parents.pop_front() {
            Some((node, share)) => {
                shares[slot] = share;
                node
            }
            None => untracked.node(),
        });
        let prep = <Unstack as Backward<B, PARENTS>>::prepare::<C>(Unstack, nodes);
        let OpsKind::Tracked(prep) = prep.compute_bound().stateful() else {
            unreachable!("the first parent is tracked")
        };
        let joined = prep.finish((stack.clone(), shares), y.clone());
        if parents.is_empty() {
            return Operand::Float(joined);
        }
        parents.push_back((joined.node(), Claim::All));
    }
    Operand::Float(untracked)
}

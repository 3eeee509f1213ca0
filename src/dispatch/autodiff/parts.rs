//! Records joins and splits in burn-autodiff's graph.
//!
//! A node of that graph has one result, and outside Burn a fixed number of parents. So each of these
//! ops is several nodes, which pass the parts' gradients to each other through a [`Shelf`]. Burn
//! runs a node only after all that depend on it, so a shelf is full by the time that it is read.
//!
//! To compute a join or a split again, checkpointing would have to keep its inputs, which are as large
//! as its results. So it keeps the results.

use std::{
    array,
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use burn::{
    backend::{AutodiffBackend, TensorMetadata, ops::FloatTensorOps, tensor::FloatTensor},
    tensor::Shape,
};
use burn_autodiff::{
    Autodiff,
    checkpoint::{base::Checkpointer, strategy::CheckpointStrategy},
    grads::Gradients,
    ops::{Backward, NodeGuard, Ops, OpsKind},
};

use super::wrap::{inner, untracked};
use crate::{
    dispatch::{
        device::{DeviceKind, KnownDevice},
        items::Items,
        primitives::Primitives,
    },
    operand::Operand,
    task::Parts,
};

/// The parents of each node of a join.
const PARENTS: usize = 16;

/// Holds the gradient of each part of one op, during a backward pass.
#[derive(Clone, Debug)]
struct Shelf<B: Primitives>(Arc<Mutex<Vec<Option<Operand<B>>>>>);

impl<B: Primitives> Shelf<B> {
    fn new(parts: &Parts) -> Self {
        Self(Arc::new(Mutex::new(vec![None; parts.count()])))
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Option<Operand<B>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The step of one part of a split. It puts the part's gradient on the shelf.
#[derive(Debug)]
struct Deposit;

impl<B: Primitives> Backward<B, 1> for Deposit {
    type State = (Shelf<B>, usize);

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (shelf, index) = ops.state;
        shelf.lock()[index] = Some(Operand::Float(grads.consume::<B>(&ops.node)));
    }
}

/// The step of the node that is the parent of all of a split's parts. It joins what is on the shelf.
#[derive(Debug)]
struct Collect;

impl<B: Primitives> Backward<B, 1> for Collect {
    type State = (Shelf<B>, Parts);

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let ((shelf, parts), [parent]) = (ops.state, ops.parents);
        let whole = B::launch_join(Items(std::mem::take(&mut shelf.lock())), &parts);
        grads.register::<B>(parent.expect("the input is tracked").id, whole.float());
    }
}

/// The step of each node of a join. Those form a tree, with the result at its root and the items as
/// its leaves. The root splits its gradient onto the shelf, and each node hands its own items theirs.
#[derive(Debug)]
struct Distribute;

#[derive(Clone, Debug)]
struct Branch<B: Primitives> {
    shelf: Shelf<B>,
    /// For each parent that is an item, its index.
    items: [Option<usize>; PARENTS],
    /// At the root, the parts, and which of them have a gradient.
    root: Option<(Parts, Vec<bool>)>,
}

impl<B: Primitives> Backward<B, PARENTS> for Distribute {
    type State = Branch<B>;

    fn backward(self, ops: Ops<Branch<B>, PARENTS>, grads: &mut Gradients, _: &mut Checkpointer) {
        let Branch { shelf, items, root } = ops.state;
        if let Some((parts, wanted)) = root {
            let grad = Operand::Float(grads.consume::<B>(&ops.node));
            if wanted.contains(&true) {
                *shelf.lock() = B::launch_split(grad, &parts, &wanted).0;
            }
        }
        for (parent, index) in ops.parents.into_iter().zip(items) {
            if let Some((parent, index)) = parent.zip(index) {
                let grad = shelf.lock()[index].take().expect("the root has split its gradient");
                grads.register::<B>(parent.id, grad.float());
            }
        }
    }
}

pub(super) fn record_split<B: Primitives, C: CheckpointStrategy>(
    parts: &Parts,
    x: Operand<Autodiff<B, C>>,
    wanted: &[bool],
) -> Items<Autodiff<B, C>> {
    let x = match x {
        Operand::Float(x) if x.is_tracked() => x,
        x => return B::launch_split(inner(x), parts, wanted).map(untracked),
    };
    let (shelf, (whole, node)) = (Shelf::<B>::new(parts), x.into_parts());
    let Items(items) = B::launch_split(Operand::Float(whole.clone()), parts, wanted);
    let parent = tracked::<B, C, _, 1>(Collect, [node], (shelf.clone(), parts.clone()), whole);
    let part = |(index, item): (usize, Option<Operand<B>>)| {
        let state = (shelf.clone(), index);
        Some(Operand::Float(tracked::<B, C, _, 1>(Deposit, [parent.node()], state, item?.float())))
    };
    Items(items.into_iter().enumerate().map(part).collect())
}

pub(super) fn record_join<B: Primitives, C: CheckpointStrategy>(
    parts: &Parts,
    items: Items<Autodiff<B, C>>,
) -> Operand<Autodiff<B, C>> {
    // Burn's fusion miscomputes an elementwise op that it joins with one on an empty tensor, as it
    // would join the items' backward passes. So as in Burn's `cat`, the ops that made an empty item
    // get no gradient. An empty leaf still gets its own.
    let is_empty = |shape: &Shape| shape.contains(&0);
    let skips_empties =
        items.first().device().kind() != DeviceKind::Cpu && !parts.shapes.iter().all(is_empty);
    let (mut parents, mut skipped) = (VecDeque::new(), false);
    let mut wanted = vec![false; parts.count()];
    for (index, item) in items.0.iter().enumerate() {
        let Some(Operand::Float(x)) = item else { continue };
        let is_leaf = Autodiff::<B, C>::float_is_require_grad(x);
        wanted[index] =
            is_leaf || x.is_tracked() && !(skips_empties && is_empty(&parts.shapes[index]));
        match wanted[index] {
            true => parents.push_back((x.node(), Some(index))),
            false => skipped |= x.is_tracked(),
        }
    }
    let y = match B::launch_join(items.map(inner), parts) {
        Operand::Float(y) if skipped || !parents.is_empty() => y,
        y => return untracked(y),
    };

    let unused = Autodiff::<B, C>::from_inner(y.clone());
    if parents.is_empty() {
        // The result depends on a weight all the same, so it must have a backward pass. A new leaf
        // stands in for the items that were skipped.
        let leaf = Autodiff::<B, C>::from_inner(y.clone());
        parents.push_back((Autodiff::<B, C>::float_set_require_grad(leaf, true).node(), None));
    }
    let shelf = Shelf::<B>::new(parts);
    loop {
        let mut branch = Branch { shelf: shelf.clone(), items: [None; PARENTS], root: None };
        let nodes = array::from_fn(|slot| match parents.pop_front() {
            Some((node, index)) => {
                branch.items[slot] = index;
                node
            }
            None => unused.node(),
        });
        if parents.is_empty() {
            branch.root = Some((parts.clone(), wanted));
            return Operand::Float(tracked::<B, C, _, PARENTS>(Distribute, nodes, branch, y));
        }
        let joined = tracked::<B, C, _, PARENTS>(Distribute, nodes, branch, y.clone());
        parents.push_back((joined.node(), None));
    }
}

/// `value` as a new node, with this backward `step`. The first of its `parents` must be tracked.
fn tracked<B: Primitives, C: CheckpointStrategy, S: Backward<B, N>, const N: usize>(
    step: S,
    parents: [NodeGuard; N],
    state: S::State,
    value: FloatTensor<B>,
) -> FloatTensor<Autodiff<B, C>> {
    match step.prepare::<C>(parents).compute_bound().stateful() {
        OpsKind::Tracked(prep) => prep.finish(state, value),
        OpsKind::UnTracked(_) => unreachable!("the first parent is tracked"),
    }
}

//! Records kernels in burn-autodiff's graph.

mod parts;
mod wrap;

use std::sync::Arc;

use burn::{
    backend::{TensorMetadata, tensor::FloatTensor},
    tensor::DType,
};
use burn_autodiff::{
    Autodiff, NodeId,
    checkpoint::{
        base::Checkpointer, retro_forward::RetroForward, state::BackwardStates,
        strategy::CheckpointStrategy,
    },
    grads::Gradients,
    ops::{Backward, Ops, OpsKind, binary, unary},
};

use self::wrap::{inner, untracked};
use super::{items::Items, primitives::Primitives, route};
use crate::{
    operand::Operand,
    task::{Extra, Kernel, Parts, Saves},
};

/// A kernel, with whatever it takes beside the tensors that have a gradient.
#[derive(Clone, Debug)]
struct Applied<B: Primitives> {
    kernel: Arc<Kernel>,
    extra: Extra<Operand<B>>,
}

/// The backward step of every kernel. It runs the kernel's adjoint.
#[derive(Debug)]
struct Adjoint;

impl<B: Primitives> Backward<B, 1> for Adjoint {
    /// With the input's dtype.
    type State = (Applied<B>, DType);

    fn backward(self, ops: Ops<Self::State, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (Applied { kernel, extra }, dtype) = ops.state;
        unary::<B, _>(ops.parents, ops.node, grads, |grad| {
            route::run(&kernel.adjoint(dtype), Operand::Float(grad), extra).float()
        });
    }
}

impl<B: Primitives> Backward<B, 2> for Adjoint {
    type State = Arc<Kernel>;

    fn backward(self, ops: Ops<Arc<Kernel>, 2>, grads: &mut Gradients, _: &mut Checkpointer) {
        let for_addend = || ops.state.addend_adjoint().expect("a sum was recorded");
        binary::<B, _, _>(
            ops.parents,
            ops.node,
            grads,
            |grad| {
                route::unary::<B>(&ops.state.adjoint(grad.dtype()), Operand::Float(grad)).float()
            },
            |grad| route::unary::<B>(&for_addend(), Operand::Float(grad)).float(),
        );
    }
}

/// Runs a kernel again for gradient checkpointing, which is cheaper than keeping its output.
#[derive(Debug)]
struct Recompute<B: Primitives> {
    applied: Applied<B>,
    input: NodeId,
    addend: Option<NodeId>,
}

impl<B: Primitives> RetroForward for Recompute<B> {
    fn forward(&self, states: &mut BackwardStates, out_node: NodeId) {
        let mut state = |id| Operand::Float(states.get_state::<FloatTensor<B>>(id));
        let x = state(&self.input);
        let addend = self.addend.as_ref().map(state);
        let extra = addend.map_or_else(|| self.applied.extra.clone(), Extra::Addend);
        let output = route::run(&self.applied.kernel, x, extra);
        states.save(out_node, output.float());
    }
}

impl<B: Primitives, C: CheckpointStrategy> Primitives for Autodiff<B, C> {
    fn launch(x: Operand<Self>, kernel: &Kernel) -> Operand<Self> {
        record(kernel, x, Extra::None)
    }

    fn launch_with(x: Operand<Self>, extra: Items<Self>, kernel: &Kernel) -> Operand<Self> {
        match (x, kernel.extra().filled_with(extra.given())) {
            (Operand::Float(a), Extra::Addend(Operand::Float(b))) => {
                Operand::Float(record_sum::<B, C>(kernel, a, b))
            }
            (x, extra) => record(kernel, x, extra.map(inner)),
        }
    }

    fn launch_join(items: Items<Self>, parts: &Parts) -> Operand<Self> {
        parts::record_join(parts, items)
    }

    fn launch_split(x: Operand<Self>, parts: &Parts, wanted: &[bool]) -> Items<Self> {
        parts::record_split(parts, x, wanted)
    }
}

fn record<B: Primitives, C: CheckpointStrategy>(
    kernel: &Kernel,
    x: Operand<Autodiff<B, C>>,
    extra: Extra<Operand<B>>,
) -> Operand<Autodiff<B, C>> {
    let Operand::Float(x) = x else {
        return untracked(route::run(kernel, inner(x), extra));
    };
    let mut applied = Applied { kernel: Arc::new(kernel.clone()), extra };
    let prep = <Adjoint as Backward<B, 1>>::prepare::<C>(Adjoint, [x.node()])
        .memory_bound()
        .retro_forward(Recompute { applied: applied.clone(), input: x.id(), addend: None })
        .parents([&x])
        .stateful();
    let (dtype, x) = (x.dtype(), Operand::Float(x.into_primitive()));
    let saves = if matches!(prep, OpsKind::Tracked(_)) { kernel.saves() } else { Saves::Nothing };
    let input = (saves == Saves::Input).then(|| x.clone());
    let y = route::run(kernel, x, applied.extra.clone()).float();
    Operand::Float(match prep {
        OpsKind::Tracked(prep) => {
            let output = (saves == Saves::Output).then(|| Operand::Float(y.clone()));
            if let Some(saved) = input.or(output) {
                applied.extra = applied.extra.with_saved(saved);
            }
            prep.finish((applied, dtype), y)
        }
        OpsKind::UnTracked(prep) => prep.finish(y),
    })
}

fn record_sum<B: Primitives, C: CheckpointStrategy>(
    kernel: &Kernel,
    a: FloatTensor<Autodiff<B, C>>,
    b: FloatTensor<Autodiff<B, C>>,
) -> FloatTensor<Autodiff<B, C>> {
    let kernel = Arc::new(kernel.clone());
    let prep = <Adjoint as Backward<B, 2>>::prepare::<C>(Adjoint, [a.node(), b.node()])
        .memory_bound()
        .retro_forward(Recompute::<B> {
            applied: Applied { kernel: kernel.clone(), extra: Extra::None },
            input: a.id(),
            addend: Some(b.id()),
        })
        .parents([&a, &b])
        .stateful();
    let [a, b] = [a, b].map(|x| Operand::Float(x.into_primitive()));
    let y = route::run::<B>(&kernel, a, Extra::Addend(b)).float();
    match prep {
        OpsKind::Tracked(prep) => prep.finish(kernel, y),
        OpsKind::UnTracked(prep) => prep.finish(y),
    }
}

//! Records kernels in burn-autodiff's graph.

use std::sync::Arc;

use burn::backend::{AutodiffBackend, tensor::FloatTensor};
use burn_autodiff::{
    Autodiff, NodeId,
    checkpoint::{
        base::Checkpointer, retro_forward::RetroForward, state::BackwardStates,
        strategy::CheckpointStrategy,
    },
    grads::Gradients,
    ops::{Backward, Ops, OpsKind, binary, unary},
};

use super::route;
use crate::kernels::{Kernel, Operand, Primitives, Task};

/// A kernel, with whatever it takes beside the tensors that have a gradient.
#[derive(Clone, Debug)]
struct Applied<B: Primitives> {
    kernel: Arc<Kernel>,
    second: Option<Operand<B>>,
}

/// The backward step of every kernel. It keeps no input: the kernel's adjoint is all it needs.
#[derive(Debug)]
struct Adjoint;

impl<B: Primitives> Backward<B, 1> for Adjoint {
    type State = Applied<B>;

    fn backward(self, ops: Ops<Applied<B>, 1>, grads: &mut Gradients, _: &mut Checkpointer) {
        let Applied { kernel, second } = ops.state;
        unary::<B, _>(ops.parents, ops.node, grads, |grad| {
            route::run(&kernel.adjoint(), Operand::Float(grad), second).float()
        });
    }
}

impl<B: Primitives> Backward<B, 2> for Adjoint {
    type State = Arc<Kernel>;

    fn backward(self, ops: Ops<Arc<Kernel>, 2>, grads: &mut Gradients, _: &mut Checkpointer) {
        binary::<B, _, _>(
            ops.parents,
            ops.node,
            grads,
            |grad| route::unary::<B>(&ops.state.adjoint(), Operand::Float(grad)).float(),
            |grad| route::unary::<B>(&ops.state.addend_adjoint(), Operand::Float(grad)).float(),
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
        let second = self.addend.as_ref().map(state);
        let second = second.or_else(|| self.applied.second.clone());
        let output = route::run(&self.applied.kernel, x, second);
        states.save(out_node, output.float());
    }
}

impl<B: Primitives, C: CheckpointStrategy> Primitives for Autodiff<B, C> {
    fn launch(x: Operand<Self>, kernel: &Kernel) -> Operand<Self> {
        record(kernel, x, None)
    }

    fn launch_with(x: Operand<Self>, second: Operand<Self>, kernel: &Kernel) -> Operand<Self> {
        match (x, second) {
            (Operand::Float(a), Operand::Float(b)) => {
                Operand::Float(record_sum::<B, C>(kernel, a, b))
            }
            (x, second) => record(kernel, x, Some(untracked(second))),
        }
    }
}

fn untracked<B: Primitives, C: CheckpointStrategy>(x: Operand<Autodiff<B, C>>) -> Operand<B> {
    match x {
        Operand::Float(x) => Operand::Float(x.into_primitive()),
        Operand::Int(x) => Operand::Int(x),
        Operand::Bool(x) => Operand::Bool(x),
    }
}

fn record<B: Primitives, C: CheckpointStrategy>(
    kernel: &Kernel,
    x: Operand<Autodiff<B, C>>,
    second: Option<Operand<B>>,
) -> Operand<Autodiff<B, C>> {
    let Operand::Float(x) = x else {
        return match route::run(kernel, untracked(x), second) {
            Operand::Float(y) => Operand::Float(Autodiff::<B, C>::from_inner(y)),
            Operand::Int(y) => Operand::Int(y),
            Operand::Bool(y) => Operand::Bool(y),
        };
    };
    let mut applied = Applied { kernel: Arc::new(kernel.clone()), second };
    let prep = <Adjoint as Backward<B, 1>>::prepare::<C>(Adjoint, [x.node()])
        .memory_bound()
        .retro_forward(Recompute { applied: applied.clone(), input: x.id(), addend: None })
        .parents([&x])
        .stateful();
    let y = route::run(kernel, Operand::Float(x.into_primitive()), applied.second.clone()).float();
    Operand::Float(match prep {
        OpsKind::Tracked(prep) => {
            if matches!(&kernel.task, Task::Border(border) if border.depends_on_order()) {
                applied.second = Some(Operand::Float(y.clone()));
            }
            prep.finish(applied, y)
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
            applied: Applied { kernel: kernel.clone(), second: None },
            input: a.id(),
            addend: Some(b.id()),
        })
        .parents([&a, &b])
        .stateful();
    let [a, b] = [a, b].map(|x| Operand::Float(x.into_primitive()));
    let y = route::run::<B>(&kernel, a, Some(b)).float();
    match prep {
        OpsKind::Tracked(prep) => prep.finish(kernel, y),
        OpsKind::UnTracked(prep) => prep.finish(y),
    }
}

//! Starts one backward pass from several results, each with a gradient of ones.
//!
//! PyTorch does that by itself. In Burn the results would have to be summed first, which would add
//! two passes over them to the time.
#![allow(deprecated, reason = "the dispatch names NdArray, which Burn has deprecated")]

use burn::{
    backend::{Backend, Dispatch, TensorMetadata, backend_extension, tensor::FloatTensor},
    tensor::Shape,
};
use burn_autodiff::{
    Autodiff,
    checkpoint::{base::Checkpointer, strategy::CheckpointStrategy},
    grads::Gradients,
    ops::{Backward, Ops, OpsKind},
};

use crate::support::tensor::Any;

/// The first of `results`. A backward pass from it also gives each of the others a seed.
pub fn root(results: &[Any]) -> Any {
    let others = results[1..].iter().filter(|y| !y.shape().contains(&0));
    Any(others.fold(results[0].0.clone(), |root, y| Dispatch::also_seed(root, y.0.clone())))
}

#[backend_extension(Flex, NdArray: cfg(feature = "ndarray"), Cube: cfg(feature = "cube"), Autodiff)]
trait Seeds: Backend {
    fn also_seed(root: FloatTensor<Self>, _other: FloatTensor<Self>) -> FloatTensor<Self> {
        root
    }
}

impl Seeds for burn_flex::Flex {}
#[cfg(feature = "ndarray")]
impl Seeds for burn_ndarray::NdArray {}
#[cfg(feature = "cube")]
impl Seeds for burn_cubecl::CubeBackend {}
#[cfg(feature = "cube")]
impl<B: burn_fusion::FusionBackend> Seeds for burn_fusion::Fusion<B> {}

impl<B: Backend, C: CheckpointStrategy> Seeds for Autodiff<B, C> {
    fn also_seed(root: FloatTensor<Self>, other: FloatTensor<Self>) -> FloatTensor<Self> {
        let prep = <Seed as Backward<B, 2>>::prepare::<C>(Seed, [root.node(), other.node()]);
        match prep.compute_bound().stateful() {
            OpsKind::Tracked(prep) => prep.finish(other.shape(), root.into_primitive()),
            OpsKind::UnTracked(prep) => prep.finish(root.into_primitive()),
        }
    }
}

#[derive(Debug)]
struct Seed;

impl<B: Backend> Backward<B, 2> for Seed {
    type State = Shape;

    fn backward(self, ops: Ops<Shape, 2>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (grad, [root, other]) = (grads.consume::<B>(&ops.node), ops.parents);
        if let Some(other) = other {
            let ones = B::float_ones(ops.state, &grad.device(), grad.dtype().into());
            grads.register::<B>(other.id, ones);
        }
        if let Some(root) = root {
            grads.register::<B>(root.id, grad);
        }
    }
}

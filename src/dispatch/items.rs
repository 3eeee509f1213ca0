//! A list of tensors as an argument of a backend extension, which takes no `Vec`.

use burn::backend::{
    Backend, BackendTensor, Dispatch, DispatchAutodiffContext, DispatchTensor, DispatchTensorKind,
    ExtensionType,
};

use crate::operand::Operand;

/// One or more tensors on the same device.
pub struct Items<B: Backend>(pub(super) Vec<Operand<B>>);

// A backend's tensor is no larger than `Dispatch`'s, so on the way in the list is reused.
impl<B: Backend> ExtensionType<B> for Items<B> {
    type Target = Items<Dispatch>;

    fn map_to_dispatch<F>(self, map_kind: F, autodiff: DispatchAutodiffContext) -> Self::Target
    where
        F: Fn(BackendTensor<B>) -> DispatchTensorKind,
    {
        Items(self.0.into_iter().map(|x| x.map_to_dispatch(&map_kind, autodiff)).collect())
    }

    fn map_from_dispatch<F>(Items(items): Self::Target, unwrap_kind: F) -> Self
    where
        F: Fn(DispatchTensor) -> BackendTensor<B>,
    {
        Self(items.into_iter().map(|x| Operand::map_from_dispatch(x, &unwrap_kind)).collect())
    }

    fn routing_tensor(Items(items): &Self::Target) -> Option<&DispatchTensor> {
        items.first().and_then(Operand::<B>::routing_tensor)
    }

    fn routing_float_tensor(Items(items): &Self::Target) -> Option<&DispatchTensor> {
        items.first().and_then(Operand::<B>::routing_float_tensor)
    }

    fn autodiff_context(Items(items): &Self::Target) -> DispatchAutodiffContext {
        let contexts = items.iter().map(Operand::<B>::autodiff_context);
        contexts.fold(DispatchAutodiffContext::Disabled, DispatchAutodiffContext::merge)
    }
}

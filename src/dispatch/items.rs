//! A list of tensors as an argument or a result of a backend extension, which takes no `Vec`.

use burn::backend::{
    Backend, BackendTensor, Dispatch, DispatchAutodiffContext, DispatchTensor, DispatchTensorKind,
    ExtensionType,
};

use crate::operand::Operand;

/// Tensors on one device, such as the parts of a whole. Some may be missing, but not all.
pub struct Items<B: Backend>(pub(super) Vec<Option<Operand<B>>>);

impl<B: Backend> Items<B> {
    pub(super) fn all(items: impl IntoIterator<Item = Operand<B>>) -> Self {
        Self(items.into_iter().map(Some).collect())
    }

    /// Those that are there.
    pub(super) fn given(self) -> impl Iterator<Item = Operand<B>> {
        self.0.into_iter().flatten()
    }

    pub(super) fn first(&self) -> &Operand<B> {
        self.0.iter().flatten().next().expect("one is given")
    }

    pub(super) fn map<C: Backend>(self, mut f: impl FnMut(Operand<B>) -> Operand<C>) -> Items<C> {
        Items(self.0.into_iter().map(|x| x.map(&mut f)).collect())
    }
}

// A backend's tensor is no larger than `Dispatch`'s, so on the way in the list is reused.
impl<B: Backend> ExtensionType<B> for Items<B> {
    type Target = Items<Dispatch>;

    fn map_to_dispatch<F>(self, map_kind: F, autodiff: DispatchAutodiffContext) -> Self::Target
    where
        F: Fn(BackendTensor<B>) -> DispatchTensorKind,
    {
        self.map(|x| x.map_to_dispatch(&map_kind, autodiff))
    }

    fn map_from_dispatch<F>(items: Self::Target, unwrap_kind: F) -> Self
    where
        F: Fn(DispatchTensor) -> BackendTensor<B>,
    {
        items.map(|x| Operand::map_from_dispatch(x, &unwrap_kind))
    }

    fn routing_tensor(items: &Self::Target) -> Option<&DispatchTensor> {
        Operand::<B>::routing_tensor(items.first())
    }

    fn routing_float_tensor(items: &Self::Target) -> Option<&DispatchTensor> {
        Operand::<B>::routing_float_tensor(items.first())
    }

    fn autodiff_context(Items(items): &Self::Target) -> DispatchAutodiffContext {
        let contexts = items.iter().flatten().map(Operand::<B>::autodiff_context);
        contexts.fold(DispatchAutodiffContext::Disabled, DispatchAutodiffContext::merge)
    }
}

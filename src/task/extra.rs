//! The tensors that a task takes beside its input.

/// A task's other tensors, by what they are for. `T` is a backend's tensor, or a view of one.
#[derive(Clone, Debug)]
pub(crate) enum Extra<T> {
    None,
    /// The table of a `Rule::Runs`, where only the device knows it.
    RunEnds(T),
    /// The other term of a sum. It alone has a gradient.
    Addend(T),
    /// What the forward pass kept for an adjoint that depends on values.
    Saved(T),
    /// Both, for the gradient of the maximum or the minimum of each run.
    SavedAndRunEnds(T, T),
}

impl<T> Extra<T> {
    pub fn map<U>(self, mut f: impl FnMut(T) -> U) -> Extra<U> {
        match self {
            Self::None => Extra::None,
            Self::RunEnds(x) => Extra::RunEnds(f(x)),
            Self::Addend(x) => Extra::Addend(f(x)),
            Self::Saved(x) => Extra::Saved(f(x)),
            Self::SavedAndRunEnds(saved, ends) => Extra::SavedAndRunEnds(f(saved), f(ends)),
        }
    }

    pub fn as_ref(&self) -> Extra<&T> {
        match self {
            Self::None => Extra::None,
            Self::RunEnds(x) => Extra::RunEnds(x),
            Self::Addend(x) => Extra::Addend(x),
            Self::Saved(x) => Extra::Saved(x),
            Self::SavedAndRunEnds(saved, ends) => Extra::SavedAndRunEnds(saved, ends),
        }
    }

    /// The tensors, whatever they are for, in the order in which [`map`](Self::map) takes them.
    pub fn tensors(self) -> impl Iterator<Item = T> {
        let tensors = match self {
            Self::None => [None, None],
            Self::RunEnds(x) | Self::Addend(x) | Self::Saved(x) => [Some(x), None],
            Self::SavedAndRunEnds(saved, ends) => [Some(saved), Some(ends)],
        };
        tensors.into_iter().flatten()
    }

    /// Gives each of these tensors its purpose. It undoes [`tensors`](Self::tensors).
    pub fn filled_with<U>(self, mut tensors: impl Iterator<Item = U>) -> Extra<U> {
        self.map(|_| tensors.next().expect("the route hands on every tensor"))
    }

    /// The same run ends, if there are any, with a saved tensor.
    pub fn with_saved(self, saved: T) -> Self {
        match self.run_ends() {
            Some(ends) => Self::SavedAndRunEnds(saved, ends),
            None => Self::Saved(saved),
        }
    }

    pub fn run_ends(self) -> Option<T> {
        match self {
            Self::RunEnds(ends) | Self::SavedAndRunEnds(_, ends) => Some(ends),
            Self::None | Self::Addend(_) | Self::Saved(_) => None,
        }
    }

    pub fn saved(self) -> Option<T> {
        match self {
            Self::Saved(saved) | Self::SavedAndRunEnds(saved, _) => Some(saved),
            Self::None | Self::RunEnds(_) | Self::Addend(_) => None,
        }
    }

    pub fn addend(self) -> T {
        let Self::Addend(x) = self else { unreachable!("the route gives a sum its addend") };
        x
    }
}

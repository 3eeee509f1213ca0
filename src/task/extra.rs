//! The tensor that a task takes beside its input.

/// A task's other tensor, by what it is for. `T` is a backend's tensor, or a view of one.
#[derive(Clone, Debug)]
pub(crate) enum Extra<T> {
    None,
    /// The table of a `Rule::Runs`, where only the device knows it.
    RunEnds(T),
    /// The other term of a sum. It alone has a gradient.
    Addend(T),
    /// What the forward pass kept for an adjoint that depends on values.
    Saved(T),
}

impl<T> Extra<T> {
    pub fn map<U>(self, f: impl FnOnce(T) -> U) -> Extra<U> {
        match self {
            Self::None => Extra::None,
            Self::RunEnds(x) => Extra::RunEnds(f(x)),
            Self::Addend(x) => Extra::Addend(f(x)),
            Self::Saved(x) => Extra::Saved(f(x)),
        }
    }

    pub fn as_ref(&self) -> Extra<&T> {
        match self {
            Self::None => Extra::None,
            Self::RunEnds(x) => Extra::RunEnds(x),
            Self::Addend(x) => Extra::Addend(x),
            Self::Saved(x) => Extra::Saved(x),
        }
    }

    /// The tensor, whatever it is for.
    pub fn tensor(self) -> Option<T> {
        match self {
            Self::None => None,
            Self::RunEnds(x) | Self::Addend(x) | Self::Saved(x) => Some(x),
        }
    }

    pub fn run_ends(self) -> Option<T> {
        matches!(self, Self::RunEnds(_)).then(|| self.tensor())?
    }

    pub fn saved(self) -> Option<T> {
        matches!(self, Self::Saved(_)).then(|| self.tensor())?
    }

    pub fn addend(self) -> T {
        let Self::Addend(x) = self else { unreachable!("the route gives a sum its addend") };
        x
    }
}

//! The arguments of one call, which every error repeats.

use std::fmt::{self, Display};

use super::{
    op::PatternOp,
    syntax::{MAX_AXES, MAX_BYTES},
};
use crate::error::{Call, Error};

/// How much an error shows of a pattern that is refused for its length.
const SHOWN_BYTES: usize = 60;

#[derive(Clone, Copy)]
pub(super) struct PatternRequest<'a> {
    pub op: PatternOp,
    pub pattern: &'a str,
    pub sizes: &'a [(&'a str, usize)],
    /// The input's. It is empty while a module is made.
    pub shape: &'a [usize],
}

impl PatternRequest<'_> {
    pub fn call(&self) -> Call<'_> {
        Call::new(self.op.name(), self.shape)
    }

    pub fn invalid(&self, reason: impl Display) -> Error {
        self.call().invalid(format_args!("{self}: {reason}"))
    }

    pub fn too_large(&self, reason: impl Display) -> Error {
        self.call().too_large(format_args!("{self}: {reason}"))
    }
}

impl Display for PatternRequest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pattern {
            text if text.len() <= MAX_BYTES => write!(f, "pattern {text:?}")?,
            text => write!(f, "pattern {:?}..", &text[..text.floor_char_boundary(SHOWN_BYTES)])?,
        }
        for (i, (name, len)) in self.sizes.iter().take(MAX_AXES).enumerate() {
            write!(f, "{} {name} = {len}", if i == 0 { " with" } else { "," })?;
        }
        Ok(())
    }
}

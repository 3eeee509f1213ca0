//! A `rearrange` for another op to build into its own pass, as `windows_as` does.

use burn::tensor::Shape;

use super::{
    cache,
    op::PatternOp,
    request::PatternRequest,
    syntax::{Name, Pattern},
};
use crate::{
    error::Error,
    ops::plan::Plan,
    task::{Kernel, Move, Place, SubAxis, Task},
};

/// Where a `rearrange` puts the sub-axes of its input.
pub(crate) struct Rearrangement {
    /// Each with its place in the input and in the output.
    pub sub_axes: Vec<SubAxis>,
    pub output: Shape,
}

impl Rearrangement {
    /// Leaves every axis of this shape where it is.
    pub fn identity(shape: Shape) -> Self {
        let stays = |(axis, &len)| SubAxis::new(len, Place::new(axis, 1), Place::new(axis, 1));
        Self { sub_axes: shape.iter().enumerate().map(stays).collect(), output: shape }
    }

    /// Applies a pattern to an input of this shape. An error is reported as one of `op`.
    pub fn new(
        op: &'static str,
        pattern: &str,
        sizes: &[(&str, usize)],
        shape: &[usize],
    ) -> Result<Self, Error> {
        let request = PatternRequest { op: PatternOp::Rearrange, pattern, sizes, shape };
        let resolved = cache::resolve(&request).map_err(|error| error.of_op(op))?;
        Ok(Self {
            sub_axes: resolved.sub_axes.clone(),
            output: resolved.plan.output_shape().clone(),
        })
    }

    /// The rearrangement as a pass by itself, on an input of this shape.
    pub fn plan(self, op: &'static str, input: Shape) -> Plan {
        let task = Task::Pull(Move::of_sub_axes(&input, self.sub_axes));
        Plan::of_kernel(Kernel::new(op, input, self.output, task))
    }

    /// [`new`](Self::new), with the sizes taken from what the caller knows of the output.
    ///
    /// Given the output's rank, `lengths` returns each axis's length, where it is known. An axis
    /// that is a single name gives that name its size. The caller must check the other axes.
    pub fn with_output_lengths(
        op: &'static str,
        text: &str,
        shape: &[usize],
        lengths: impl FnOnce(usize) -> Result<Vec<Option<usize>>, Error>,
    ) -> Result<Self, Error> {
        let request = PatternRequest { op: PatternOp::Rearrange, pattern: text, sizes: &[], shape };
        let pattern = Pattern::parse(text).map_err(|reason| request.invalid(reason).of_op(op))?;
        // The ellipsis is one of the left side's groups, and covers the axes that the others leave.
        let covered = (shape.len() + 1).saturating_sub(pattern.left.0.len());
        let mut words = Vec::new();
        for group in &pattern.right.0 {
            let name =
                if let [name] = group.members[..] { Some(&pattern.names[name]) } else { None };
            match name {
                Some(Name::Word(word)) => words.push(Some(&**word)),
                Some(Name::Ellipsis) if !group.bracketed => words.extend(vec![None; covered]),
                _ => words.push(None),
            }
        }
        let lengths = lengths(words.len())?;
        let sizes = words.into_iter().zip(lengths).filter_map(|(word, len)| word.zip(len));
        Self::new(op, text, &sizes.collect::<Vec<_>>(), shape)
    }
}

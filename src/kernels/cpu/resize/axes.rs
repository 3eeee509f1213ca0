//! The axes of a resize, as its loops walk them.

use std::sync::Arc;

use crate::{error::Error, kernels::cpu::memory::view::View, task::Sampling};

pub(super) struct ResizeAxis<T> {
    pub input: usize,
    pub output: usize,
    /// In the input.
    pub stride: isize,
    /// `None` if the axis is kept.
    pub table: Option<Arc<T>>,
}

impl<T> ResizeAxis<T> {
    pub fn kept(len: usize, stride: isize) -> Self {
        Self { input: len, output: len, stride, table: None }
    }
}

/// The axes of `x`. Kept ones are dropped if their length is 1, and joined where memory allows.
/// `table` is given each sampling, and whether its axis is the last of these.
pub(super) fn merged<T>(
    x: &View,
    samplings: &[Option<Sampling>],
    table: impl Fn(Sampling, bool) -> Result<Arc<T>, Error>,
) -> Result<Vec<ResizeAxis<T>>, Error> {
    let matters = |&axis: &usize| samplings[axis].is_some() || x.shape[axis] > 1;
    let last = (0..samplings.len()).rfind(matters);
    let mut axes = Vec::<ResizeAxis<T>>::with_capacity(samplings.len());
    for axis in (0..samplings.len()).filter(matters) {
        let (input, stride) = (x.shape[axis], x.strides[axis]);
        match (samplings[axis], axes.last_mut()) {
            (Some(sampling), _) => {
                let table = Some(table(sampling, last == Some(axis))?);
                // Any stride will do for one element, and the fastest loops want 1.
                let stride = if input == 1 { 1 } else { stride };
                axes.push(ResizeAxis { input, output: sampling.output(), stride, table });
            }
            (None, Some(outer))
                if outer.table.is_none() && outer.stride == stride * input as isize =>
            {
                *outer = ResizeAxis::kept(outer.input * input, stride);
            }
            (None, _) => axes.push(ResizeAxis::kept(input, stride)),
        }
    }
    Ok(axes)
}

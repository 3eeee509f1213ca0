//! A pattern whose first axis, on one side, is a list of tensors.

use burn::tensor::Shape;

use crate::{
    error::{Call, Error, ensure},
    ops::{pattern::Rearrangement, plan::Plan},
    task::{Parts, Place, SubAxis, sub_axis::invert},
};

pub(super) const LIST: &str = "rearrange_list";
const SPLIT: &str = "rearrange_split";

pub(super) struct ListPattern {
    pub parts: Parts,
    /// If the list is several sub-axes, as in `(i j) h w -> (i h) (j w)`, a part does not fill the
    /// same columns of every row. Then the whole of `parts` is the plain stack of them, and this
    /// rearranges it in a pass apart.
    pub apart: Option<Plan>,
}

impl ListPattern {
    /// Takes a tensor of this shape to a list.
    pub fn split(whole: &Shape, pattern: &str, sizes: &[(&str, usize)]) -> Result<Self, Error> {
        let moved = Rearrangement::new(SPLIT, pattern, sizes, whole)?;
        let (count, shape) = (moved.output[0], &moved.output[1..]);
        // Burn has no tensor of rank 0, so a part with no axes gets shape `[1]`.
        let shape = Shape::from(if shape.is_empty() { &[1] } else { shape });
        let mut shapes = Call::new(SPLIT, whole).reserve(count)?;
        shapes.resize(count, shape);
        Ok(match in_one_pass(&invert(&moved.sub_axes)) {
            Some((list, to_whole)) => {
                let parts = Parts::pattern(SPLIT, whole.clone(), shapes, list, to_whole);
                Self { parts, apart: None }
            }
            None => Self {
                parts: stacked(SPLIT, moved.output.clone(), shapes),
                apart: Some(moved.plan(SPLIT, whole.clone())),
            },
        })
    }

    /// Takes a list of one or more tensors of these shapes to one.
    pub fn join(shapes: Vec<Shape>, pattern: &str, sizes: &[(&str, usize)]) -> Result<Self, Error> {
        let (call, first) = (Call::new(LIST, &[]), &shapes[0][..]);
        for (index, shape) in shapes.iter().enumerate() {
            let shape = &shape[..];
            ensure!(call, shape == first, "item {index} has shape {shape:?}, and item 0 {first:?}");
        }
        let stack: Shape = std::iter::once(shapes.len()).chain(first.iter().copied()).collect();
        let moved = Rearrangement::new(LIST, pattern, sizes, &stack).map_err(|error| {
            error
                .with_note("The input is the items' stack, so the pattern's first axis is the list")
        })?;
        Ok(match in_one_pass(&moved.sub_axes) {
            Some((list, to_whole)) => Self {
                parts: Parts::pattern(LIST, moved.output, shapes, list, to_whole),
                apart: None,
            },
            None => Self {
                parts: stacked(LIST, stack.clone(), shapes),
                apart: Some(moved.plan(LIST, stack)),
            },
        })
    }
}

/// Given the sub-axes from a stack of the parts to the whole, finds the list's place in the whole,
/// and the sub-axes from one part to the whole. `None` if the list is several sub-axes.
fn in_one_pass(sub_axes: &[SubAxis]) -> Option<(Place, Vec<SubAxis>)> {
    let (list, mut others): (Vec<SubAxis>, Vec<_>) =
        sub_axes.iter().partition(|s| s.from.axis == 0);
    others.iter_mut().for_each(|sub_axis| sub_axis.from.axis -= 1);
    (list.len() < 2).then(|| (list.first().map_or(Place::ABSENT, |list| list.to), others))
}

/// The parts that are each one index of the whole's first axis.
fn stacked(op: &'static str, whole: Shape, shapes: Vec<Shape>) -> Parts {
    let ends = (1..=shapes.len()).collect();
    Parts::ranges(op, whole, shapes, 0, ends)
}

//! One tensor, and the many that are its parts.

use std::ops::Range;

use burn::tensor::Shape;

use super::{
    stack::Stack,
    sub_axis::{Place, SubAxis, invert},
};

/// Says where each of many tensors, the *parts*, lies in one tensor, the *whole*.
///
/// A *join* reads the parts and writes the whole. A *split* goes the other way. So each is the
/// gradient of the other.
///
/// However the whole is cut, it can be seen as a matrix in which each part fills some
/// [`columns`](Self::columns) of every row. `[2, 7, 3]`, cut into 5 and 2 along its middle axis, has
/// two rows of 21 elements. The first part fills columns 0 to 14, and the second 15 to 20.
#[derive(Clone, Debug)]
pub struct Parts {
    /// The op that the pass belongs to, for messages.
    pub(crate) op: &'static str,
    pub(crate) whole: Shape,
    /// The shape of each part.
    pub(crate) shapes: Vec<Shape>,
    pub(crate) cut: Cut,
    /// The elements in one row of the matrix.
    row_len: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Cut {
    /// Part `i` is the indices `ends[i - 1]..ends[i]` of an axis. It may have any shape that holds
    /// those elements in their order.
    Ranges { axis: usize, ends: Vec<usize> },
    /// Part `i` is index `i` of the sub-axis that has the place `list` in the whole. The other
    /// sub-axes are rearranged, and are given for each direction.
    Pattern {
        #[cfg_attr(
            not(any(feature = "flex", feature = "ndarray", feature = "cube")),
            allow(dead_code)
        )]
        list: Place,
        to_whole: Vec<SubAxis>,
        to_part: Vec<SubAxis>,
    },
    /// Part `i` lies somewhere in index `i` of the first axis, with a constant around it.
    Padded(Stack),
}

impl Parts {
    pub(crate) fn ranges(
        op: &'static str,
        whole: Shape,
        shapes: Vec<Shape>,
        axis: usize,
        ends: Vec<usize>,
    ) -> Self {
        let row_len = whole[axis..].iter().product();
        Self { op, whole, shapes, cut: Cut::Ranges { axis, ends }, row_len }
    }

    /// `to_whole` is in the whole's order. A single part has no `list`, which is then absent.
    pub(crate) fn pattern(
        op: &'static str,
        whole: Shape,
        shapes: Vec<Shape>,
        list: Place,
        to_whole: Vec<SubAxis>,
    ) -> Self {
        let row_len = match list {
            Place::ABSENT => whole.num_elements(),
            _ => shapes.len() * list.step * whole[list.axis + 1..].iter().product::<usize>(),
        };
        let cut = Cut::Pattern { list, to_part: invert(&to_whole), to_whole };
        Self { op, whole, shapes, cut, row_len }
    }

    pub(crate) fn padded(stack: &Stack, shapes: Vec<Shape>) -> Self {
        let (whole, cut) = (stack.output.clone(), Cut::Padded(stack.clone()));
        Self { op: stack.op, row_len: whole.num_elements(), whole, shapes, cut }
    }

    pub(crate) fn count(&self) -> usize {
        self.shapes.len()
    }

    /// The rows and the columns of the matrix that the whole is seen as. It must not be empty.
    pub(crate) fn matrix(&self) -> [usize; 2] {
        [self.whole.num_elements() / self.row_len, self.row_len]
    }

    /// The columns that a part fills, with its padding if it has any. The whole must not be empty.
    pub(crate) fn columns(&self, index: usize) -> Range<usize> {
        match &self.cut {
            Cut::Ranges { axis, ends } => {
                let inner = self.row_len / self.whole[*axis];
                Self::range(ends, index).start * inner..ends[index] * inner
            }
            Cut::Pattern { .. } | Cut::Padded(_) => {
                let each = self.row_len / self.count();
                index * each..(index + 1) * each
            }
        }
    }

    /// The part that fills this column.
    #[cfg(any(feature = "flex", feature = "ndarray"))]
    pub(crate) fn at_column(&self, column: usize) -> usize {
        match &self.cut {
            Cut::Ranges { axis, ends } => {
                let index = column / (self.row_len / self.whole[*axis]);
                ends.partition_point(|&end| end <= index)
            }
            Cut::Pattern { .. } | Cut::Padded(_) => column / (self.row_len / self.count()),
        }
    }

    /// The indices that a part takes of the axis of a [`Cut::Ranges`] with these `ends`.
    pub(crate) fn range(ends: &[usize], index: usize) -> Range<usize> {
        index.checked_sub(1).map_or(0, |before| ends[before])..ends[index]
    }
}

//! Walks an index space row by row, without a division for each.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::space::{Axis, Space};

impl<const N: usize> Space<N> {
    /// The rows that cover the elements in `range`, as each operand's offset and a length.
    pub(crate) fn rows(&self, range: Range<usize>) -> Rows<'_, N> {
        let mut index: SmallVec<[usize; 8]> = smallvec![0; self.axes.len()];
        let (mut offsets, mut rest) = (self.offsets, range.start);
        for (index, axis) in index.iter_mut().zip(&self.axes).rev() {
            if rest == 0 {
                break;
            }
            (*index, rest) = (rest % axis.len, rest / axis.len);
            advance(&mut offsets, axis, *index as isize);
        }
        let (row, outer) = self.axes.split_last().expect("there is always an axis");
        let column = index.pop().expect("one index for each axis");
        advance(&mut offsets, row, -(column as isize));
        let (panel, outer) = outer.split_last().unwrap_or((row, &[]));
        Rows {
            outer,
            panel: *panel,
            row: *row,
            line: index.pop().unwrap_or(0),
            index,
            column,
            offsets,
            left: range.len(),
        }
    }
}

pub(crate) struct Rows<'a, const N: usize> {
    outer: &'a [Axis<N>],
    index: SmallVec<[usize; 8]>,
    /// The axis next to the row and its index, kept apart so that they stay in registers.
    panel: Axis<N>,
    line: usize,
    row: Axis<N>,
    column: usize,
    /// The start of the current row.
    offsets: [isize; N],
    left: usize,
}

impl<const N: usize> Iterator for Rows<'_, N> {
    type Item = ([isize; N], usize);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.left == 0 {
            return None;
        }
        let (mut start, len) = (self.offsets, self.left.min(self.row.len - self.column));
        advance(&mut start, &self.row, std::mem::take(&mut self.column) as isize);
        self.left -= len;
        if !step(&mut self.offsets, &self.panel, &mut self.line) {
            for (axis, index) in self.outer.iter().zip(&mut self.index).rev() {
                if step(&mut self.offsets, axis, index) {
                    break;
                }
            }
        }
        Some((start, len))
    }
}

/// Moves on by one along `axis`, or back to its start. Returns whether it moved on.
#[inline(always)]
fn step<const N: usize>(offsets: &mut [isize; N], axis: &Axis<N>, index: &mut usize) -> bool {
    let more = *index + 1 < axis.len;
    advance(offsets, axis, if more { 1 } else { -(*index as isize) });
    *index = if more { *index + 1 } else { 0 };
    more
}

#[inline(always)]
fn advance<const N: usize>(offsets: &mut [isize; N], axis: &Axis<N>, by: isize) {
    for (offset, stride) in offsets.iter_mut().zip(axis.strides) {
        *offset += stride * by;
    }
}

//! Copies whole pixels by their row and column, for a border or for the nearest filter.

use std::{iter::successors, ops::Range};

use super::rows::PixelRows;
use crate::{
    error::{Call, Error},
    task::{Edge, Origin, Padding},
};

/// For each row, or each column, of the result: the one that it copies.
pub(super) struct Picks {
    pub indices: Vec<usize>,
    /// Where the indices are known to count up by one.
    straight: Range<usize>,
}

impl Picks {
    /// For the positions `made` of a window that begins at `origin`, on an axis of length `len`.
    /// Those in `covered` lie on the image, and `edge` says what the others show.
    pub fn new(
        call: Call,
        (origin, len, edge): (isize, usize, Edge),
        made: Range<usize>,
        covered: Range<usize>,
    ) -> Result<Self, Error> {
        let padding = Padding::new(origin.min(0).unsigned_abs(), len, edge);
        let first = made.start + origin.max(0) as usize;
        let mut indices = call.reserve(made.len())?;
        while indices.len() < made.len() {
            let segment = padding.segment(first + indices.len());
            let Origin::Read { index, step } = segment.origin else {
                unreachable!("a fill is written with the planes")
            };
            let count = segment.len.min(made.len() - indices.len()) as isize;
            indices.extend((0..count).map(|i| index.wrapping_add_signed(i * step)));
        }
        Ok(Self { indices, straight: covered.start - made.start..covered.end - made.start })
    }

    /// Turns indices on an axis that was resized from `input` to `output` into the nearest inputs.
    pub fn undo_resize(&mut self, call: Call, input: usize, output: usize) -> Result<(), Error> {
        if input == output {
            return Ok(());
        }
        // Pillow adds up its steps, and their rounding decides where a centre falls on a boundary.
        let step = input as f64 / output as f64;
        let centres = successors(Some(step / 2.0), |centre| Some(centre + step));
        let used = span(&self.indices);
        let mut nearest = call.reserve(used.len())?;
        let centres = centres.skip(used.start).take(used.len());
        nearest.extend(centres.map(|centre| (centre as usize).min(input - 1)));
        self.indices.iter_mut().for_each(|index| *index = nearest[*index - used.start]);
        self.straight = 0..0;
        Ok(())
    }
}

/// The shortest range that holds all the indices, of which there must be one or more.
pub(super) fn span(indices: &[usize]) -> Range<usize> {
    let (first, last) = (indices.iter().min(), indices.iter().max());
    first.zip(last).map(|(&first, &last)| first..last + 1).expect("there are indices")
}

/// Fills `to` with these rows and columns of an image. `from` is the part of it that begins at
/// row `top` and column `left`.
pub(super) fn copy(
    from: PixelRows,
    [top, left]: [usize; 2],
    rows: &[usize],
    columns: &Picks,
    to: &mut [u8],
) {
    let (pixel, Picks { indices, straight }) = (from.pixel, columns);
    let one_by_one = match pixel {
        1 => pixels::<1>,
        2 => pixels::<2>,
        3 => pixels::<3>,
        4 => pixels::<4>,
        6 => pixels::<6>,
        _ => any_pixels,
    };
    for (row, to) in rows.iter().zip(to.chunks_exact_mut(indices.len() * pixel)) {
        let from = from.row(row - top);
        let (before, rest) = to.split_at_mut(straight.start * pixel);
        let (middle, after) = rest.split_at_mut(straight.len() * pixel);
        one_by_one(from, left, &indices[..straight.start], before);
        if !straight.is_empty() {
            let first = (indices[straight.start] - left) * pixel;
            middle.copy_from_slice(&from[first..][..middle.len()]);
        }
        one_by_one(from, left, &indices[straight.end..], after);
    }
}

/// [`any_pixels`] for pixels of `N` bytes, which are copied without a call.
fn pixels<const N: usize>(from: &[u8], left: usize, columns: &[usize], to: &mut [u8]) {
    let (from, to) = (from.as_chunks::<N>().0, to.as_chunks_mut::<N>().0);
    columns.iter().zip(to).for_each(|(column, to)| *to = from[column - left]);
}

fn any_pixels(from: &[u8], left: usize, columns: &[usize], to: &mut [u8]) {
    let Some(pixel) = to.len().checked_div(columns.len()) else { return };
    for (column, to) in columns.iter().zip(to.chunks_exact_mut(pixel)) {
        to.copy_from_slice(&from[(column - left) * pixel..][..pixel]);
    }
}

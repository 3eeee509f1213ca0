//! Cuts a plane into runs of pixels that are evenly spaced, or that lie outside the image.

use std::ops::Range;

use crate::{
    kernels::{cpu::memory::floats::CHUNK, trace},
    task::HostImage,
};

/// Consecutive outputs of a plane.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    /// The first one's pixel, or `None` outside the image.
    pub offset: Option<isize>,
    pub len: usize,
    /// Short rows of an image go together: this many, which are `apart`, each followed by a `gap`
    /// outside it.
    pub rows: usize,
    pub apart: isize,
    pub gap: usize,
}

impl Piece {
    pub fn new(offset: Option<isize>, len: usize) -> Self {
        Self { offset, len, rows: 1, apart: 0, gap: 0 }
    }
}

/// The pieces that cover the outputs in `range` of a window of this size.
pub(super) fn pieces(
    window: HostImage,
    size: [usize; 2],
    range: Range<usize>,
) -> impl Iterator<Item = Piece> {
    let ([rows, columns], [row, column, _]) =
        (window.covered(size), window.strides.map(|s| s as isize));
    // An image that is taken whole, and has no gaps, is one long row.
    let is_whole = !window.mirror
        && rows.len() == size[0]
        && columns.len() == size[1]
        && row == column * size[1] as isize;
    let (width, inside) = match (is_whole, window.mirror) {
        (true, _) => (size[0] * size[1], 0..size[0] * size[1]),
        (_, true) => (size[1], size[1] - columns.end..size[1] - columns.start),
        (_, false) => (size[1], columns),
    };
    let (mut y, mut x, mut left) = (range.start / width, range.start % width, range.len());
    std::iter::from_fn(move || {
        (left > 0).then_some(())?;
        let covered = rows.contains(&y) && x < inside.end;
        let (offset, end) = match covered && x >= inside.start {
            true => {
                let across = if window.mirror { width - 1 - x } else { x };
                let [top, first] = window.origin;
                (Some((top + y as isize) * row + (first + across as isize) * column), inside.end)
            }
            false => (None, if covered { inside.start } else { width }),
        };
        if offset.is_some() && x == inside.start {
            // A gap ends where the image begins in the next row, whether or not it covers that.
            let together = (left / width).min(rows.end - y).min(CHUNK / inside.len());
            if together > 1 {
                trace("affine: rows together");
                (left, y) = (left - together * width, y + together);
                let (len, gap) = (inside.len(), width - inside.len());
                return Some(Piece { offset, len, rows: together, apart: row, gap });
            }
        }
        let len = (end - x).min(left);
        (left, x) = (left - len, x + len);
        if x == width {
            (y, x) = (y + 1, 0);
        }
        Some(Piece::new(offset, len))
    })
}

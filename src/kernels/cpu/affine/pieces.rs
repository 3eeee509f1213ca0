//! Cuts a plane into runs of pixels that are evenly spaced, or that lie outside the image.

use std::ops::Range;

use crate::task::Window;

/// Consecutive outputs of a plane.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    /// The first one's pixel, or `None` outside the image.
    pub offset: Option<isize>,
    pub len: usize,
}

/// The pieces that cover the outputs in `range` of a window of this size.
pub(super) fn pieces(
    window: Window,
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
        let len = (end - x).min(left);
        (left, x) = (left - len, x + len);
        if x == width {
            (y, x) = (y + 1, 0);
        }
        Some(Piece { offset, len })
    })
}

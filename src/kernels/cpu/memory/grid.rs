//! Nested loops of loads or stores behind one bounds check.

use bytemuck::Pod;

/// Rows of equal length, which lie in a buffer as three nested loops reach them. They are read and
/// written `N` elements at a time.
///
/// Each access checks its indices against the loops' lengths. In a loop over those very lengths, the
/// compiler sees that it need not.
#[derive(Clone, Copy)]
pub(crate) struct Grid<const N: usize> {
    first: isize,
    /// The length and the stride of each loop.
    loops: [(usize, isize); 3],
    /// The last column at which `N` elements fit into a row.
    last_column: usize,
    /// No element lies below 0, or from here on.
    end: usize,
}

impl<const N: usize> Grid<N> {
    /// Panics if a row would lie before a buffer's start, or is shorter than `N`.
    #[inline(always)]
    pub fn new(first: isize, loops: [(usize, isize); 3], row: usize) -> Self {
        let last_column = row.checked_sub(N).expect("a row holds a vector");
        Self {
            first,
            loops,
            last_column,
            end: end_of(first, loops, row).expect("the rows lie in a buffer"),
        }
    }

    #[inline(always)]
    pub fn last_column(&self) -> usize {
        self.last_column
    }

    /// An offset from which `N` elements lie within a buffer of `len`.
    #[inline(always)]
    fn offset(&self, len: usize, [i, j, k]: [usize; 3], column: usize) -> usize {
        let [a, b, c] = self.loops;
        assert!(self.end <= len && i < a.0 && j < b.0 && k < c.0 && column <= self.last_column);
        (self.first + i as isize * a.1 + j as isize * b.1 + k as isize * c.1) as usize + column
    }

    #[inline(always)]
    pub fn get<'a, T: Pod>(&self, buffer: &'a [T], row: [usize; 3], column: usize) -> &'a [T; N] {
        let offset = self.offset(buffer.len(), row, column);
        // SAFETY: `offset` found these elements within the buffer.
        unsafe { &*buffer.as_ptr().add(offset).cast() }
    }

    #[inline(always)]
    pub fn get_mut<'a, T: Pod>(
        &self,
        buffer: &'a mut [T],
        row: [usize; 3],
        column: usize,
    ) -> &'a mut [T; N] {
        let offset = self.offset(buffer.len(), row, column);
        // SAFETY: `offset` found these elements within the buffer.
        unsafe { &mut *buffer.as_mut_ptr().add(offset).cast() }
    }
}

/// The end of the highest row, or `None` if the lowest begins below 0 or an offset overflows.
#[inline]
fn end_of(first: isize, loops: [(usize, isize); 3], row: usize) -> Option<usize> {
    let (mut lowest, mut highest) = (first, first);
    for (len, stride) in loops {
        let Some(steps) = len.checked_sub(1) else { return Some(0) };
        let reach = isize::try_from(steps).ok()?.checked_mul(stride)?;
        (lowest, highest) = (lowest.checked_add(reach.min(0))?, highest.checked_add(reach.max(0))?);
    }
    (lowest >= 0).then(|| (highest as usize).checked_add(row))?
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_grid_is_read_exactly_if_all_of_it_lies_in_the_buffer(
            first in -2isize..40,
            loops in [(1usize..4, -6isize..7), (1usize..4, -6isize..7), (1usize..4, -6isize..7)],
            row in 2usize..5,
        ) {
            let buffer: Vec<isize> = (0..40).collect();
            let [a, b, c] = loops;
            let rows = (0..a.0 * b.0 * c.0).map(|n| [n / c.0 / b.0, n / c.0 % b.0, n % c.0]);
            let start = |[i, j, k]: [usize; 3]| first + i as isize * a.1 + j as isize * b.1 + k as isize * c.1;
            let fits = rows.clone().all(|at| (0..=40 - row as isize).contains(&start(at)));
            let end = end_of(first, loops, row);
            prop_assert_eq!(end.is_some_and(|end| end <= buffer.len()), fits);
            for at in rows.filter(|_| fits) {
                let last = start(at) + row as isize - 1;
                prop_assert_eq!(Grid::new(first, loops, row).get(&buffer, at, row - 2), &[last - 1, last]);
            }
        }
    }

    #[test]
    fn whatever_lies_outside_is_refused() {
        let grid = Grid::<2>::new(1, [(2, 4), (1, 0), (1, 0)], 3);
        assert_eq!(grid.get(&[7; 8], [1, 0, 0], 1), &[7; 2]);
        assert!(catch_unwind(|| *grid.get(&[7; 7], [0, 0, 0], 0)).is_err());
        for (row, column) in [([2, 0, 0], 0), ([0, 1, 0], 0), ([0, 0, 1], 0), ([0, 0, 0], 2)] {
            assert!(catch_unwind(|| *grid.get(&[7; 99], row, column)).is_err());
        }
        assert_eq!(end_of(0, [(3, isize::MIN), (1, 0), (1, 0)], 1), None);
        assert_eq!(end_of(0, [(2, isize::MAX), (2, 1), (1, 0)], 1), None);
    }
}

//! The plain inner loop. It adds rows of terms to rows of totals, a vector at a time.
//!
//! A vector's totals stay in a register until all their terms are added. A row takes the widest vector
//! that fits it, and the last one reaches back over the one before: a row of 22 has vectors of 8 from 0,
//! 8 and 14 on. The last is summed first and stored last, so what the two share is not added twice.

use fearless_simd::Simd;

use super::accumulate::Accumulate;
use crate::{
    kernels::cpu::memory::{
        buffer::LINE, floats::LANES, grid::Grid, prefetch::prefetch, vector::vectorized,
    },
    layout::{Axis, UnevenRuns},
};

/// The widest vector, which takes several registers.
const WIDEST: usize = 4 * LANES;
/// In place of a depth that is compiled into a loop.
const ANY_DEPTH: usize = 0;
/// About how many bytes of its own row or of the next ones a loop asks for ahead.
const AHEAD: usize = 1024;
/// The rows of terms that a long sum adds before it stores its totals.
const IN_PASS: usize = 8;

/// Rows of totals that lie side by side, as their terms do.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    /// The offsets of the first total and of the first term.
    pub starts: [isize; 2],
    /// Two loops from row to row.
    pub outer: Axis<2>,
    pub along: Axis<2>,
    pub len: usize,
    pub depth: Axis<2>,
    /// These stand in for the depth, and make a third loop from row to row.
    pub runs: Option<UnevenRuns<'a>>,
    /// Whether the totals have no terms yet, and so need not be read.
    pub are_empty: bool,
}

/// Picks the loop for the rows' length and depth.
pub(super) fn add<C: Accumulate>(
    arithmetic: C,
    terms: &[C::Term],
    rows: &Rows,
    totals: &mut [C::Total],
) {
    type Loop<C> = fn(C, &[<C as Accumulate>::Term], &Rows, &mut [<C as Accumulate>::Total]);
    fn of_width<C: Accumulate, const N: usize>(rows: &Rows) -> Loop<C> {
        if !C::UNROLLS_DEPTH {
            return add_vectors::<C, N, ANY_DEPTH>;
        }
        match rows.depth.len {
            1 if rows.runs.is_none() => add_vectors::<C, N, 1>,
            2 => add_vectors::<C, N, 2>,
            3 => add_vectors::<C, N, 3>,
            4 => add_vectors::<C, N, 4>,
            _ => add_vectors::<C, N, ANY_DEPTH>,
        }
    }
    let add = match rows.len {
        1 => of_width::<C, 1>(rows),
        2..4 => of_width::<C, 2>(rows),
        4..LANES => of_width::<C, 4>(rows),
        // The widest vector is left for rows in which it would not repeat much.
        len if len < WIDEST || len < 2 * WIDEST && (1..=LANES * 2).contains(&(len % WIDEST)) => {
            of_width::<C, LANES>(rows)
        }
        _ => of_width::<C, WIDEST>(rows),
    };
    add(arithmetic, terms, rows, totals);
}

/// Adds rows in vectors of `N`, with `DEPTH` terms for each total.
#[inline(never)]
fn add_vectors<C: Accumulate, const N: usize, const DEPTH: usize>(
    arithmetic: C,
    terms: &[C::Term],
    rows: &Rows,
    totals: &mut [C::Total],
) {
    vectorized!(simd => {
        let (Rows { starts, outer, along, len, depth, runs, are_empty }, totals) = (*rows, totals);
        // An even depth is a single run.
        let end = [if DEPTH == ANY_DEPTH { depth.len } else { DEPTH } as i64];
        let even = UnevenRuns { start: 0, ends: &end, strides: depth.strides };
        let runs = if DEPTH == ANY_DEPTH { runs.unwrap_or(even) } else { even };
        let grid = |side: usize, innermost: usize| {
            let loops = [(outer.len, outer.strides[side]), (along.len, along.strides[side]), (innermost, runs.strides[side])];
            Grid::<N>::new(starts[side], loops, if N == 1 { 1 } else { len })
        };
        let (to, from) = (grid(0, runs.ends.len()), grid(1, runs.terms()));
        let bytes = len * size_of::<C::Term>();
        // Down a long sum of short rows, each vector would take a little of many cache lines. So such a
        // sum takes a few rows at a time, in the order of memory.
        let in_passes = DEPTH == ANY_DEPTH && len > N && bytes < 2 * AHEAD;
        let in_pass = if in_passes { IN_PASS } else { runs.terms() };
        let term = size_of::<C::Term>() as isize;
        // What is asked for is the next pass, or lies further on in a long row, or in a later short one.
        let ahead = if in_passes && runs.terms() > in_pass {
            in_pass as isize * runs.strides[1] * term
        } else if bytes >= 2 * AHEAD || along.len == 1 {
            AHEAD as isize
        } else {
            AHEAD.div_ceil(bytes) as isize * along.strides[1] * term
        };
        let sums = VectorSums { simd, arithmetic, terms, from, ahead };
        for i in 0..outer.len {
            for j in 0..along.len {
                let mut first = 0;
                for run in 0..runs.ends.len() {
                    let depth = first..(runs.ends[run] - runs.start) as usize;
                    first = depth.end;
                    let (mut done, mut is_empty) = (depth.start, are_empty);
                    loop {
                        let pass = done..if DEPTH == ANY_DEPTH { depth.end.min(done + in_pass) } else { depth.end };
                        let start = |totals: &[C::Total], column| match is_empty {
                            true => [arithmetic.empty(); N],
                            false => *to.get(totals, [i, j, run], column),
                        };
                        let last = to.last_column();
                        let tail = sums.add(start(totals, last), [i, j], pass.clone(), last);
                        let mut column = 0;
                        while column < last {
                            let vector = sums.add(start(totals, column), [i, j], pass.clone(), column);
                            *to.get_mut(totals, [i, j, run], column) = vector;
                            column += N;
                        }
                        *to.get_mut(totals, [i, j, run], last) = tail;
                        (done, is_empty) = (pass.end, false);
                        if done == depth.end {
                            break;
                        }
                    }
                }
            }
        }
    })
}

/// Reads the terms of vectors of `N` totals, and asks for those `ahead` bytes on.
struct VectorSums<'a, S, C: Accumulate, const N: usize> {
    simd: S,
    arithmetic: C,
    terms: &'a [C::Term],
    from: Grid<N>,
    ahead: isize,
}

impl<S: Simd, C: Accumulate, const N: usize> VectorSums<'_, S, C, N> {
    /// Adds the terms along `depth` to the totals at a column of a row.
    #[inline(always)]
    fn add(
        &self,
        mut totals: [C::Total; N],
        [i, j]: [usize; 2],
        depth: std::ops::Range<usize>,
        column: usize,
    ) -> [C::Total; N] {
        for term in depth {
            let terms = self.from.get(self.terms, [i, j, term], column);
            if N >= LANES {
                for line in 0..size_of_val(terms).div_ceil(LINE) {
                    prefetch(terms.as_ptr().cast(), self.ahead + (line * LINE) as isize);
                }
            }
            let terms = self.arithmetic.widen(self.simd, *terms);
            for lane in 0..N {
                totals[lane] = self.arithmetic.add(totals[lane], terms[lane]);
            }
        }
        totals
    }
}

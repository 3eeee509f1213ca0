//! Nested loops that step through the result of a push and through its terms together.

use smallvec::SmallVec;

use super::{
    merge,
    space::{Axis, Space},
};

/// Loops that each move by a stride in the result (`strides[0]`) and in the terms (`strides[1]`).
/// At every turn of the innermost, one term is added to one element of the result.
///
/// The top border of a padded image is a nest of two loops, over its rows and its columns. Both are
/// kept if it is a reflection. If it repeats the edge, the loop over its rows is reduced.
#[derive(Clone, Debug)]
pub(crate) struct Nest<'a> {
    /// The offsets of the first element and of the first term.
    pub starts: [isize; 2],
    /// Loops that move forward in the result, the slowest first. No two of their turns reach the
    /// same element, so they may run in any order.
    pub kept: SmallVec<[Axis<2>; 6]>,
    /// Loops that stay on one element. Their order is the order of its terms, which decides how a
    /// float sum rounds.
    pub reduced: SmallVec<[Axis<2>; 3]>,
    /// One more kept loop, with a reduced one inside it whose length varies.
    pub runs: Option<UnevenRuns<'a>>,
    /// Whether the innermost reduced loop runs along the last axis, where terms usually lie side by
    /// side.
    pub reduces_last_axis: bool,
    /// Whether the nest brings its elements their first terms. Those of a pad come from its interior.
    pub is_first: bool,
}

/// Consecutive elements, each of which has a run of terms that begins where the last one ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct UnevenRuns<'a> {
    /// Where the first run begins, and where each ends, on the mapped axis.
    pub start: i64,
    pub ends: &'a [i64],
    /// From one element to the next, and from one term to the next.
    pub strides: [isize; 2],
}

impl Nest<'_> {
    /// The nest of no loops, whose one term lies at `offset`.
    pub fn at(offset: isize) -> Self {
        Self {
            starts: [0, offset],
            kept: SmallVec::new(),
            reduced: SmallVec::new(),
            runs: None,
            reduces_last_axis: false,
            is_first: true,
        }
    }

    /// The nest moved `by` these offsets, with more loops inside its own.
    #[inline]
    pub fn with(&self, by: [isize; 2], loops: &[Axis<2>]) -> Self {
        let (kept, reduced) =
            (SmallVec::from_slice(&self.kept), SmallVec::from_slice(&self.reduced));
        let mut nest = Self { kept, reduced, ..*self };
        nest.move_by(by);
        for &Axis { len, mut strides } in loops.iter().filter(|axis| axis.len > 1) {
            if strides[0] < 0 {
                nest.move_by(strides.map(|stride| stride * (len as isize - 1)));
                strides = strides.map(|stride| -stride);
            }
            match strides[0] {
                0 => nest.reduced.push(Axis { len, strides }),
                _ => merge::push(&mut nest.kept, Axis { len, strides }),
            }
        }
        nest
    }

    /// The same nest, with its kept loops put into the result's order and merged.
    pub fn sorted(&self) -> Self {
        let mut kept = self.kept.clone();
        kept.sort_unstable_by_key(|axis| -axis.strides[0]);
        Self { kept: SmallVec::new(), reduced: self.reduced.clone(), ..*self }.with([0; 2], &kept)
    }

    fn move_by(&mut self, by: [isize; 2]) {
        self.starts = [self.starts[0] + by[0], self.starts[1] + by[1]];
    }

    /// How many terms each element gets from the reduced loops.
    pub fn depth(&self) -> usize {
        self.reduced.iter().map(|axis| axis.len).product()
    }

    /// The two nests that take the first and the second half of the outermost reduced loop.
    pub fn halves(&self) -> [Self; 2] {
        let Axis { len, strides } = self.reduced[0];
        [0..len / 2, len / 2..len].map(|turns| {
            let mut half = self.with([0, turns.start as isize * strides[1]], &[]);
            half.reduced[0].len = turns.len();
            half.reduced.retain(|axis| axis.len > 1);
            half
        })
    }

    /// Calls `visit` with each element's offset, that of its first term here, and the number of terms
    /// in its run. The reduced loops are left to the caller.
    pub fn for_each_element(&self, mut visit: impl FnMut([isize; 2], usize)) {
        let space = Space::new(self.starts, self.kept.iter().copied());
        for starts in space.offsets_in_order() {
            match self.runs {
                None => visit(starts, 1),
                Some(runs) => runs.each(starts).for_each(|(starts, len)| visit(starts, len)),
            }
        }
    }

    /// Calls `visit` with the offset of every term. This is too slow for anything but rare cases.
    pub fn for_each_term(&self, mut visit: impl FnMut(usize)) {
        let stride = self.runs.map_or(0, |runs| runs.strides[1]);
        self.for_each_element(|starts, len| {
            for [_, first] in Space::new(starts, self.reduced.iter().copied()).offsets_in_order() {
                (0..len as isize).for_each(|term| visit((first + term * stride) as usize));
            }
        });
    }
}

impl Axis<2> {
    /// The offsets `by` steps on from `starts`.
    #[inline(always)]
    pub fn advance(&self, starts: [isize; 2], by: usize) -> [isize; 2] {
        [starts[0] + by as isize * self.strides[0], starts[1] + by as isize * self.strides[1]]
    }
}

impl Space<2> {
    fn offsets_in_order(&self) -> impl Iterator<Item = [isize; 2]> {
        let [to, from] = self.row().strides;
        self.rows(0..self.len()).flat_map(move |(starts, len)| {
            (0..len as isize).map(move |i| [starts[0] + i * to, starts[1] + i * from])
        })
    }
}

impl UnevenRuns<'_> {
    /// The offsets of each run's element and first term, and its length, if the first has `starts`.
    #[inline(always)]
    pub fn each(self, mut starts: [isize; 2]) -> impl Iterator<Item = ([isize; 2], usize)> {
        let mut start = self.start;
        self.ends.iter().map(
            #[inline(always)]
            move |&end| {
                let (own, len) = (starts, (end - start) as isize);
                starts = [own[0] + self.strides[0], own[1] + len * self.strides[1]];
                start = end;
                (own, len as usize)
            },
        )
    }

    /// The terms of all the runs.
    pub fn terms(&self) -> usize {
        self.ends.last().map_or(0, |end| end - self.start) as usize
    }
}

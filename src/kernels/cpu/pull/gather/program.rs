//! How one motif is written: some shuffled bytes, a copy, and more shuffled bytes.
//!
//! A padded row has all three, since its interior is copied. A row that is only sliced is a copy
//! alone, and a few repeated elements are shuffles alone.

use std::ops::Range;

use crate::kernels::cpu::{
    memory::{
        buffer::{LINE, Writer},
        prefetch::AHEAD,
        vector::{PAIR, VECTOR},
    },
    pull::steps::Step,
};

/// The most steps whose offsets and indices a loop can keep in registers.
pub(super) const STEPS_IN_REGISTERS: usize = 4;
/// The most bytes that those steps write.
pub(super) const IN_REGISTERS: usize = STEPS_IN_REGISTERS * PAIR;

/// The loops that run it rely on what [`Program::new`] checks, so its parts cannot be changed.
pub(super) struct Program {
    /// The steps before the copy, and those after it. Without a copy, all come after.
    steps: [Vec<Step>; 2],
    /// These bytes of the motif are a copy of the input at its offset.
    copied: Range<usize>,
    len: usize,
    reads: Range<isize>,
    /// A word that repeats the element which stands wherever nothing is read.
    pub constant: u64,
    /// The bytes from a motif's input to that of one that comes soon, for prefetching.
    pub ahead: isize,
}

impl Program {
    /// Panics unless the steps and the copy make `len` bytes. A copy that has a border must fill a
    /// cache line.
    pub fn new(steps: [&[Step]; 2], copied: Range<usize>, len: usize, constant: u64) -> Self {
        assert!(copied.start <= copied.end && copied.end <= len && len > 0);
        assert!(copied == (0..0) || copied == (0..len) || copied.len() >= LINE);
        for (steps, bytes) in steps.into_iter().zip([copied.start, len - copied.end]) {
            assert!(steps.last().is_none_or(|step| step.is_last));
            assert!(pairs(steps).count() == bytes.div_ceil(PAIR), "a program has a gap");
        }
        let steps = steps.map(evened);
        let copy = 0..copied.len().next_multiple_of(PAIR) as isize;
        let reads = steps.iter().flatten().flat_map(|step| step.from).fold(copy, |reads, from| {
            reads.start.min(from)..reads.end.max(from.saturating_add(VECTOR as isize))
        });
        Self { steps, copied, len, reads, constant, ahead: AHEAD }
    }

    /// The steps before the copy, the bytes of the motif that are copied, and the steps after.
    pub fn parts(&self) -> (&[Step], Range<usize>, &[Step]) {
        (&self.steps[0], self.copied.clone(), &self.steps[1])
    }

    /// The bytes of a motif.
    pub fn len(&self) -> usize {
        self.len
    }

    /// The bytes that whole vectors and pairs load, from the motif's offset.
    pub fn reads(&self) -> Range<isize> {
        self.reads.clone()
    }

    /// The most steps of one pair after the copy.
    pub fn steps_per_pair(&self) -> usize {
        pairs(&self.steps[1]).map(<[Step]>::len).max().unwrap_or(1)
    }

    /// The time that a motif takes, in about half cycles.
    pub fn cost(&self) -> usize {
        let steps = self.steps[0].len() + self.steps[1].len();
        let each = if steps <= STEPS_IN_REGISTERS { 2 } else { 4 };
        each * steps + 2 * self.len.div_ceil(PAIR) + 1
    }

    /// Appends the first `len` bytes of the motif at `at`, with each access checked by itself.
    pub fn run_at_edge(&self, input: &[u8], at: isize, len: usize, out: &mut Writer) {
        let shuffle = |steps: &[Step], len: usize, out: &mut Writer| {
            for (steps, done) in pairs(steps).zip((0..len).step_by(PAIR)) {
                let bytes = Step::run_at_edge(steps, input, at, self.constant);
                out.push_front_of(bytes, PAIR.min(len - done));
            }
        };
        shuffle(&self.steps[0], self.copied.start.min(len), out);
        if let copied @ 1.. = self.copied.end.min(len).saturating_sub(self.copied.start) {
            out.copy(&input[at as usize..][..copied]);
        }
        shuffle(&self.steps[1], len.saturating_sub(self.copied.end), out);
    }
}

/// The steps of each pair.
pub(super) fn pairs(steps: &[Step]) -> impl Iterator<Item = &[Step]> {
    steps.split_inclusive(|step| step.is_last)
}

/// Steps stay in registers only if each pair has as many, so a few idle ones may be added.
fn evened(steps: &[Step]) -> Vec<Step> {
    let most = pairs(steps).map(<[Step]>::len).max().unwrap_or(0);
    if pairs(steps).count() * most > STEPS_IN_REGISTERS {
        return steps.to_vec();
    }
    let idle = |pair: &[Step]| std::iter::repeat_n(Step::IDLE, most - pair.len());
    pairs(steps).flat_map(|pair| idle(pair).chain(pair.iter().copied())).collect()
}

//! Divides by the number of terms that each element of a push's result has.

use std::ops::Range;

use smallvec::SmallVec;

use super::sections::{Push, Section};
use crate::kernels::cpu::memory::{floats::Real, vector::vectorized};

/// Counts terms axis by axis, and remembers the counts from one section to the next.
pub(super) struct Divisors<'a, A> {
    push: &'a Push<'a>,
    /// For each axis, some of its elements and their counts. An element under no window counts 1,
    /// so that its mean is 0. An empty run counts 0, so that its mean is NaN.
    known: SmallVec<[(Range<usize>, Vec<A>); 6]>,
}

impl<'a, A: Real> Divisors<'a, A> {
    pub fn new(push: &'a Push) -> Self {
        Self { push, known: SmallVec::new() }
    }

    /// Divides each of a section's values by its number of terms.
    pub fn divide(&mut self, section: &Section, values: &mut [A]) {
        self.known.resize(section.axes.len(), (0..0, Vec::new()));
        let mut common = 1;
        let mut uneven = SmallVec::<[(&[A], usize); 4]>::new();
        for (axis, (wanted, known)) in section.axes.iter().zip(&mut self.known).enumerate() {
            if let Some(count) = self.push.even_count(axis) {
                common *= count;
                continue;
            }
            if known.0 != wanted.elements {
                self.push.count_terms(axis, wanted.elements.clone(), &mut known.1);
                known.0 = wanted.elements.clone();
                if !self.push.has_runs(axis) {
                    known
                        .1
                        .iter_mut()
                        .for_each(|count| *count = if count.is_zero() { A::one() } else { *count });
                }
            }
            uneven.push((&known.1, wanted.stride as usize));
        }
        divide(values, A::of(common), &uneven);
    }
}

/// Divides by `common` times the count of each of these axes, which come with their strides.
fn divide<A: Real>(values: &mut [A], common: A, axes: &[(&[A], usize)]) {
    match *axes {
        [] => vectorized!(_ => values.iter_mut().for_each(|value| *value /= common)),
        [(counts, 1)] => vectorized!(_ => for row in values.chunks_mut(counts.len()) {
            row.iter_mut().zip(counts).for_each(|(value, &count)| *value /= common * count);
        }),
        [(outer, stride), (counts, 1)] if stride == counts.len() => vectorized!(_ => {
            for (row, &outer) in values.chunks_mut(counts.len()).zip(outer.iter().cycle()) {
                let common = common * outer;
                row.iter_mut().zip(counts).for_each(|(value, &count)| *value /= common * count);
            }
        }),
        [(counts, stride), ref inner @ ..] => {
            for (values, &count) in values.chunks_mut(stride).zip(counts.iter().cycle()) {
                divide(values, common * count, inner);
            }
        }
    }
}

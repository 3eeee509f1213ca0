//! Compiles "these elements, in this order" into vector loads and shuffles.
//!
//! A pair of vectors is put together in *steps*. A step loads 16 bytes for each of the two vectors,
//! and a shuffle takes those that are wanted to their places. To reverse eight `f32`, say, one step
//! loads the last four for the first vector and the first four for the second, and turns each round.
//! Elements that lie further apart take more steps.

use fearless_simd::{Simd, i8x32, prelude::*, u64x4};
use smallvec::SmallVec;

use crate::kernels::cpu::memory::vector::{
    NO_BYTE, PAIR, Pair, VECTOR, load, pair, shuffle, vectorized,
};

#[derive(Clone, Copy)]
pub(crate) struct Step {
    /// Where each of the two vectors is loaded from, in bytes.
    pub from: [isize; 2],
    /// For each byte of the pair, which byte of its vector's load it is, or `NO_BYTE`.
    pub indices: [u8; PAIR],
    /// Whether this step completes its pair.
    pub is_last: bool,
}

impl Step {
    /// Takes nothing. It pads a pair to as many steps as a loop expects.
    pub const IDLE: Self = Self { from: [0; 2], indices: [NO_BYTE; PAIR], is_last: false };

    /// The steps of one pair, of which there is one at least. `elements` has the offset of each
    /// element, in elements of `width` bytes, or `None` for one that is not read.
    ///
    /// For either vector, each step loads from the lowest element that is still missing, and takes
    /// all others that come with it.
    pub fn compile(elements: &[Option<isize>], width: usize) -> SmallVec<[Self; 4]> {
        let per_vector = VECTOR >> width.ilog2();
        let mut steps = SmallVec::<[Self; 4]>::from_elem(Self::IDLE, 1);
        for (vector, elements) in elements.chunks(per_vector).enumerate() {
            let (mut missing, mut index) = (elements.iter().flatten().copied().min(), 0);
            while let Some(from) = missing.take() {
                if index == steps.len() {
                    steps.push(Self::IDLE);
                }
                let step = &mut steps[index];
                step.from[vector] = from * width as isize;
                for (place, &element) in elements.iter().enumerate() {
                    let Some(element) = element.filter(|&element| element >= from) else {
                        continue;
                    };
                    let loaded = (element - from) as usize;
                    if loaded >= per_vector {
                        missing = Some(missing.map_or(element, |other: isize| other.min(element)));
                        continue;
                    }
                    let to = &mut step.indices[vector * VECTOR + place * width..][..width];
                    to.iter_mut().zip(loaded * width..).for_each(|(to, byte)| *to = byte as u8);
                }
                index += 1;
            }
        }
        steps.last_mut().expect("a pair has a step").is_last = true;
        steps
    }

    /// The bytes that the step takes from what it `loaded`, and zeros.
    #[inline(always)]
    pub fn taken<S: Simd>(&self, loaded: Pair<S>) -> Pair<S> {
        shuffle(loaded, Pair::load_array(loaded.simd, self.indices))
    }

    /// `bytes`, with those that the step has `taken` in their places.
    #[inline(always)]
    pub fn blend<S: Simd>(&self, taken: Pair<S>, bytes: Pair<S>) -> Pair<S> {
        let indices = Pair::load_array(bytes.simd, self.indices);
        indices.bitcast::<i8x32<S>>().simd_lt(0).select(bytes, taken)
    }

    /// The pair that these steps make from `at` on, where a load may reach past an end of the input.
    /// The bytes that no step takes repeat `constant`.
    #[cold]
    #[inline(never)]
    pub fn run_at_edge(steps: &[Self], input: &[u8], at: isize, constant: u64) -> [u8; PAIR] {
        vectorized!(simd => {
            let mut bytes: Pair<_> = u64x4::splat(simd, constant).bitcast();
            for step in steps {
                let loaded = pair(simd, [load(input, at + step.from[0]), load(input, at + step.from[1])]);
                bytes = step.blend(step.taken(loaded), bytes);
            }
            bytes.to_array()
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn steps_give_each_element_or_the_constant(
            width in prop::sample::select(&[1usize, 2, 4, 8][..]),
            offsets in prop::collection::vec(prop::option::weighted(0.8, -10isize..20), PAIR),
        ) {
            let (elements, input) = (&offsets[..PAIR / width], Vec::from_iter(0..30 * width as u8));
            let steps = Step::compile(elements, width);
            let bytes = Step::run_at_edge(&steps, &input, 10 * width as isize, u64::MAX);
            for (bytes, element) in bytes.chunks(width).zip(elements) {
                let read = element.map(|offset| &input[(10 + offset) as usize * width..][..width]);
                prop_assert_eq!(bytes, read.unwrap_or(&[0xff; 8][..width]));
            }
        }
    }

    #[test]
    fn elements_that_one_load_reaches_take_one_step() {
        let steps = |stride: isize| {
            Step::compile(&Vec::from_iter((0..8isize).map(|i| Some(i * stride))), 4)
        };
        assert_eq!([-1, 0, 2, 4].map(|stride| steps(stride).len()), [1, 1, 2, 4]);
    }
}

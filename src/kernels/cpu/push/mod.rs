//! The push: each element of the result reduces the terms that a move sends to it.
//!
//! A push runs in three steps.
//!
//! 1. The result is cut into sections, each small enough for the cache (`sections.rs`).
//! 2. A section's totals start empty, and its terms are listed as nests of loops (`layout/preimage.rs`).
//!    Each nest is added in turn (`loops.rs`). Windows on several axes take this step once for each
//!    of those (`by_axis.rs`).
//! 3. The totals are divided if they are means (`mean.rs`), and rounded to the result's dtype.
//!
//! The order of an element's terms does not depend on where sections are cut, so every number of threads
//! gives the same bits.

mod accumulate;
mod by_axis;
mod loops;
mod mean;
mod rows;
mod runs;
mod sections;
pub(super) mod spread;
#[cfg(test)]
mod tests;

use std::marker::PhantomData;

use burn::tensor::DType;
use num_traits::{AsPrimitive, Float as _};

use self::{
    accumulate::{Accumulate, ElementBits, FloatSum, Keys, WrappingSum},
    by_axis::ByAxis,
    mean::Divisors,
    sections::{BUFFER, Buffer, IN_TURN, Push, SECTION, Section},
};
use crate::{
    kernels::{
        cpu::{
            memory::{
                buffer::{Scratch, Writer, Written},
                dtype::{repeated, with_type},
                floats::{Float, LANES, Real, narrow_into},
                threads,
                vector::vectorized,
                view::View,
            },
            output,
            pull::Gather,
        },
        trace,
    },
    layout::{Nest, PushAxis},
    task::{Move, Reducer},
};

/// Reduces `terms`, the move's target, into its source. `ends` is the table of a `Rule::Runs`. A
/// float sum or mean may have another `dtype` than its terms.
pub(crate) fn run<'a>(
    terms: &View,
    moved: &Move,
    reducer: Reducer,
    ends: &[i64],
    dtype: DType,
    out: Writer<'a>,
) -> Written<'a> {
    let width = dtype.size();
    if terms.shape.contains(&0) {
        return output::repeat(repeated(moved.of_no_terms(reducer, dtype).bits(dtype), width), out);
    }
    let push = &Push::new(terms, moved, ends);
    match reducer {
        Reducer::Sum | Reducer::Mean if dtype.is_float() => with_type!(floats, terms.dtype, T => {
            floats::<T>(push, terms.elements(), reducer == Reducer::Mean, dtype, out)
        }),
        Reducer::Sum => with_type!(width, width, T => {
            exact::<T, _>(push, terms.elements(), WrappingSum(PhantomData), |sum| sum, out)
        }),
        Reducer::Maximum | Reducer::Minimum => with_type!(width, width, T => {
            let keys = Keys::<T>::new(dtype, reducer);
            exact(push, terms.elements(), keys, move |best| keys.bits(best), out)
        }),
        Reducer::Mean => unreachable!("the plan lets no mean of {dtype:?} through"),
    }
}

/// Sums or means of floats. Half floats are summed as f32 in a scratch buffer, and rounded once.
fn floats<'a, T: Float + AsPrimitive<f64>>(
    push: &Push,
    terms: &[T],
    is_mean: bool,
    dtype: DType,
    out: Writer<'a>,
) -> Written<'a> {
    let sizes = [size_of::<T>(), size_of::<T::Real>()];
    // A pad's interior is most of its terms, and one for each element. A pull copies it faster than
    // it could be added to zeros, above all where rows are short.
    let crop = (sizes[0] == sizes[1]).then(|| push.crop()).flatten();
    let crop = crop.as_ref().map(|crop| {
        trace("push: crop");
        (Gather::new(bytemuck::cast_slice(terms), sizes[0], &crop.axes, &[]), crop.offset)
    });
    let adder =
        Adder { push, terms, arithmetic: FloatSum(PhantomData), skips_interior: crop.is_some() };
    let by_axis = ByAxis::new(push, sizes[1]);
    // Appends a section's results, before they are rounded.
    let write = |section: &Section, divisors: &mut Divisors<T::Real>, out: &mut Writer| {
        let len = section.elements.len();
        match &crop {
            Some((gather, offset)) => gather.write(*offset, section.elements.clone(), out),
            None => vectorized!(_ => out.fill(0, len * sizes[1])),
        }
        let sums = out.last::<T::Real>(len);
        match &by_axis {
            Some(by_axis) => by_axis.add_section(terms, section, sums),
            None => adder.add_section(section, sums),
        }
        if is_mean {
            let all_finite =
                vectorized!(_ => sums.iter().fold(true, |all, sum| all & sum.is_finite()));
            divisors.divide(section, sums);
            if !all_finite {
                redo_overflows(push, terms, section, sums);
            }
        }
    };
    let is_rounded = !T::Real::is(dtype);
    let cut = match &by_axis {
        Some(by_axis) => push.cut_in_rows(by_axis.first(), by_axis.rows),
        None => push.cut(sizes, if is_rounded { BUFFER / 4 } else { SECTION }),
    };
    if let Some(by_axis) = &by_axis
        && cut.axis + 1 >= by_axis.first()
        && push.has_planes_before(by_axis.first())
    {
        trace("push: planes");
        return push.in_planes([by_axis.first(), by_axis.rows], sizes[0], out, &|section, outs| {
            let mut write = |out: &mut Writer| write(section, &mut Divisors::new(push), out);
            rounded::<T::Real>(dtype, outs, &mut write)
        });
    }
    push.in_sections(cut, sizes[0], out, &|sections, out| {
        let divisors = &mut Divisors::new(push);
        for section in sections {
            match is_rounded {
                true => rounded::<T::Real>(dtype, std::slice::from_mut(out), &mut |out| {
                    write(&section, divisors, out)
                }),
                false => write(&section, divisors, out),
            }
        }
    })
}

/// Has `write` fill a buffer, and appends an equal share of that to each of `outs`, as `dtype`. It is not
/// inlined, so that only its callers have the buffer on their stack.
#[inline(never)]
fn rounded<A: Real>(dtype: DType, outs: &mut [Writer], write: &mut dyn FnMut(&mut Writer)) {
    let mut buffer = Buffer::new();
    let totals: &[A] = buffer.stage(write);
    for (share, out) in totals.chunks(totals.len() / outs.len()).zip(outs) {
        narrow_into(share, dtype, out);
    }
}

/// A sum may overflow where its mean does not. Those few are taken again, term by divided term.
fn redo_overflows<T: Float + AsPrimitive<f64>>(
    push: &Push,
    terms: &[T],
    section: &Section,
    means: &mut [T::Real],
) {
    for (index, mean) in means.iter_mut().enumerate().filter(|(_, mean)| !mean.is_finite()) {
        let (element, mut count, mut sum) = (push.element(section, index), 0, 0.0);
        push.for_each_nest(&element, &mut |nest| {
            nest.for_each_element(|_, run| count += run * nest.depth())
        });
        push.for_each_nest(&element, &mut |nest| {
            nest.for_each_term(|at| sum += terms[at].as_() / count as f64)
        });
        if count > 0 {
            *mean = T::Real::of(sum);
        }
    }
}

/// A reduction that does not round. `finish` turns a total into an element of the result.
fn exact<'a, T: ElementBits, C: Accumulate<Term = T, Total = T>>(
    push: &Push,
    terms: &[T],
    arithmetic: C,
    finish: impl Fn(T) -> T + Sync,
    out: Writer<'a>,
) -> Written<'a> {
    let adder = Adder { push, terms, arithmetic, skips_interior: false };
    push.in_sections(
        push.cut([size_of::<T>(); 2], SECTION),
        size_of::<T>(),
        out,
        &|sections, out| {
            for section in sections {
                let len = section.elements.len();
                vectorized!(_ => out.extend(len, |_| arithmetic.empty()));
                let totals = out.last(len);
                adder.add_section(&section, totals);
                vectorized!(_ => totals.iter_mut().for_each(|total| *total = finish(*total)));
            }
        },
    )
}

/// Adds terms to totals, and splits long sums in halves.
struct Adder<'a, C: Accumulate> {
    push: &'a Push<'a>,
    terms: &'a [C::Term],
    arithmetic: C,
    /// Whether the totals start with the interior's terms in them.
    skips_interior: bool,
}

impl<C: Accumulate> Adder<'_, C> {
    fn add_section(&self, section: &Section, totals: &mut [C::Total]) {
        let layers = section.axes.iter().map(|wanted| wanted.layers.len());
        let count = layers.clone().fold(1, usize::saturating_mul);
        let depths = self.push.axes().iter().map(PushAxis::depth_of_layer);
        if count == 1 || depths.fold(count, usize::saturating_mul) <= IN_TURN {
            return self.push.for_each_nest(section, &mut |nest| {
                if !(self.skips_interior && nest.is_first) {
                    self.add_nest(nest, totals);
                }
            });
        }
        // Many windows lie over each element.
        let (axis, count) =
            layers.enumerate().max_by_key(|&(_, count)| count).expect("there is an axis");
        let [mut first, mut second] = [section.clone(), section.clone()];
        let middle = section.axes[axis].layers.start + count / 2;
        (first.axes[axis].layers.end, second.axes[axis].layers.start) = (middle, middle);
        let halves = [first, second];
        self.in_halves(self.push.terms_of(section), totals, &|half, totals| {
            self.add_section(&halves[half], totals)
        });
    }

    fn add_nest(&self, nest: &Nest, totals: &mut [C::Total]) {
        let lanes = if loops::is_in_lanes(nest) && nest.runs.is_none() { LANES } else { 1 };
        if nest.depth() <= lanes * IN_TURN {
            return loops::add(self.arithmetic, self.terms, nest, totals);
        }
        let elements: usize = nest.kept.iter().map(|axis| axis.len).product();
        let halves = nest.halves();
        self.in_halves(elements * nest.depth(), totals, &|half, totals| {
            self.add_nest(&halves[half], totals)
        });
    }

    /// Has `add` add half 0 to the totals, and half 1 to empty ones, on another thread if there are
    /// enough `terms`. Then adds those to the first.
    ///
    /// It is not inlined, so that only a long sum has the buffer on its stack.
    #[inline(never)]
    fn in_halves(
        &self,
        terms: usize,
        totals: &mut [C::Total],
        add: &(dyn Fn(usize, &mut [C::Total]) + Sync),
    ) {
        trace("push: halves");
        let (arithmetic, mut scratch) = (self.arithmetic, Scratch::new());
        let second = scratch.stage(|out| out.extend(totals.len(), |_| arithmetic.empty()));
        threads::join(
            terms.saturating_mul(size_of::<C::Term>()),
            || add(0, totals),
            || add(1, second),
        );
        totals
            .iter_mut()
            .zip(second)
            .for_each(|(total, second)| *total = arithmetic.add(*total, *second));
    }
}

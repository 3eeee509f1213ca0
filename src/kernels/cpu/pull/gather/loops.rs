//! Runs a program on many motifs, with one bounds check for them all.
//!
//! A motif may be a single store, so a check for each would slow the loop by a third. There is one
//! loop, which is compiled for each common form of program, so that its steps stay in registers.
//! Stores are whole pairs, and may spill past their motif: whatever comes next is written afterwards.

use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use fearless_simd::{Simd, prelude::*, u64x4};

use super::{
    motifs::{CONSTANT, Motifs, Series},
    program::{Program, pairs},
};
use crate::kernels::cpu::{
    memory::{
        buffer::{LINE, Writer},
        prefetch::{AHEAD, SKIPPING_FROM, UNCACHED_FROM, prefetch, prefetch_output},
        vector::{PAIR, Pair, VECTOR, pair, vectorized},
    },
    pull::steps::Step,
};

/// Above this many bytes, a copy is worth aligning its stores with the cache lines.
const LONG_COPY: usize = 1024;

/// Whether the motifs read within the input, and `room` bytes hold them and what they may spill: the
/// rest of a motif that is cut short, and of its last pair.
#[inline]
pub(super) fn fit(program: &Program, input: &[u8], motifs: &Motifs, room: usize) -> bool {
    let (len, each) = (motifs.series.len, program.len());
    let spill = if len == each { PAIR } else { (each - len % each) % each + PAIR };
    motifs.len().and_then(|len| len.checked_add(spill)).is_some_and(|needed| needed <= room)
        && motifs.lie_within(input.len(), program.reads(), each)
}

/// Appends the motifs if they [`fit`], and returns whether they did.
pub(super) fn try_run(program: &Program, input: &[u8], motifs: &Motifs, out: &mut Writer) -> bool {
    if !fit(program, input, motifs, out.room()) {
        return false;
    }
    let far_from = if program.ahead == AHEAD { UNCACHED_FROM } else { SKIPPING_FROM };
    let ahead = if input.len() >= far_from { program.ahead } else { 0 };
    let (before, copied, after) = program.parts();
    let (constant, each) = (program.constant, program.len());
    let all = MotifLoop { input: input.as_ptr(), to: out.next(), motifs, each, constant, ahead };
    let (copy, per_pair) =
        ([copied.start, copied.end], pairs(after).next().map_or(1, <[Step]>::len));
    let is_even = after.len() <= 4 && pairs(after).all(|pair| pair.len() == per_pair);
    // SAFETY: the motifs fit. Each arm has the program's own steps and copy, in the form that its
    // pattern matches. So it loads within `program.reads()`, stores every byte of a motif, and spills
    // less than a pair. A copy that is not short fills a line, as `Program::new` checked.
    unsafe {
        match (before.len(), copied.len().div_ceil(PAIR), after.len(), is_even.then_some(per_pair))
        {
            (0, 0, 1, Some(1)) => all.run(Unrolled::<1, 1>::new(after)),
            (0, 0, 2, Some(1)) => all.run(Unrolled::<2, 1>::new(after)),
            (0, 0, 3, Some(1)) => all.run(Unrolled::<3, 1>::new(after)),
            (0, 0, 4, Some(1)) => all.run(Unrolled::<4, 1>::new(after)),
            (0, 0, 2, Some(2)) => all.run(Unrolled::<2, 2>::new(after)),
            (0, 0, 4, Some(2)) => all.run(Unrolled::<4, 2>::new(after)),
            (0, 0, 3, Some(3)) => all.run(Unrolled::<3, 3>::new(after)),
            (0, 0, 4, Some(4)) => all.run(Unrolled::<4, 4>::new(after)),
            (0, 0, ..) => all.run(AnySteps(after)),
            (0, 1, 0, _) => all.run(ShortCopy::<1>),
            (0, 2, 0, _) => all.run(ShortCopy::<2>),
            (0, 3, 0, _) => all.run(ShortCopy::<3>),
            (0, 4, 0, _) => all.run(ShortCopy::<4>),
            (0, _, 0, _) => all.run(BorderedCopy(NO_BORDER, copy, NO_BORDER)),
            (0, _, 1, _) => all.run(BorderedCopy(NO_BORDER, copy, Unrolled::<1, 1>::new(after))),
            (1, _, 0, _) => all.run(BorderedCopy(Unrolled::<1, 1>::new(before), copy, NO_BORDER)),
            (1, _, 1, _) => all.run(BorderedCopy(
                Unrolled::<1, 1>::new(before),
                copy,
                Unrolled::<1, 1>::new(after),
            )),
            _ => all.run(BorderedCopy(AnySteps(before), copy, AnySteps(after))),
        }
        out.advance(motifs.len().expect("they fit"));
    }
    true
}

/// The loop over the motifs, each of which has `each` bytes.
#[derive(Clone, Copy)]
struct MotifLoop<'a> {
    input: *const u8,
    to: *mut u8,
    motifs: &'a Motifs<'a>,
    each: usize,
    constant: u64,
    ahead: isize,
}

impl MotifLoop<'_> {
    /// Picks the simplest loop that will do. Each is a function of its own, since in one function they
    /// would take each other's registers.
    ///
    /// # Safety
    ///
    /// The form must be safe to write for each of the motifs, and a pair may spill past the last.
    #[inline(never)]
    unsafe fn run(self, form: impl MotifForm) {
        macro_rules! run_with {
            ($method:ident) => {
                match self.constant == 0 && self.ahead == 0 {
                    true => vectorized!(simd => {
                        // SAFETY: the caller's promise.
                        unsafe { self.$method::<_, true>(simd, form) }
                    }),
                    false => vectorized!(simd => {
                        // SAFETY: the caller's promise.
                        unsafe { self.$method::<_, false>(simd, form) }
                    }),
                }
            };
        }
        let Motifs { count, table, series, .. } = *self.motifs;
        if table.entries() == [0] && (count == 1 || series.len == self.each) {
            run_with!(evenly_spaced)
        } else if series.len == self.each {
            run_with!(listed)
        } else {
            run_with!(listed_series)
        }
    }

    /// Writes motifs that have no table: one series, or one motif at each step.
    ///
    /// # Safety
    ///
    /// As for [`Self::run`].
    #[inline(always)]
    unsafe fn evenly_spaced<S: Simd, const LEAN: bool>(self, simd: S, form: impl MotifForm) {
        let Motifs { first, step, count, series, .. } = *self.motifs;
        let series = if count == 1 { series } else { Series { step, len: count * self.each } };
        let (from, constant) = (self.input.wrapping_offset(first), self.constant::<S, LEAN>(simd));
        // SAFETY: the caller's promise. These are the places that `Motifs` describes.
        unsafe { self.series::<S, LEAN>(form, series, from, self.to, constant) }
    }

    /// Writes one motif for each entry of the table.
    ///
    /// # Safety
    ///
    /// As for [`Self::run`], and a series must be one whole motif.
    #[inline(always)]
    unsafe fn listed<S: Simd, const LEAN: bool>(self, simd: S, form: impl MotifForm) {
        let constant = self.constant::<S, LEAN>(simd);
        // SAFETY: the caller's promise.
        unsafe {
            self.for_each_entry(
                constant,
                #[inline(always)]
                |from, to| form.write::<S, LEAN>(from, to, constant, self.ahead),
            )
        }
    }

    /// Writes a series for each entry of the table.
    ///
    /// # Safety
    ///
    /// As for [`Self::run`].
    #[inline(always)]
    unsafe fn listed_series<S: Simd, const LEAN: bool>(self, simd: S, form: impl MotifForm) {
        let (series, constant) = (self.motifs.series, self.constant::<S, LEAN>(simd));
        // SAFETY: the caller's promise.
        unsafe {
            self.for_each_entry(
                constant,
                #[inline(always)]
                |from, to| self.series::<S, LEAN>(form, series, from, to, constant),
            )
        }
    }

    #[inline(always)]
    fn constant<S: Simd, const LEAN: bool>(self, simd: S) -> Pair<S> {
        u64x4::splat(simd, if LEAN { 0 } else { self.constant }).bitcast()
    }

    /// Calls `write` on the input and the output of each series, and fills those that are constant.
    ///
    /// # Safety
    ///
    /// The motifs must have room, and a pair more.
    #[inline(always)]
    unsafe fn for_each_entry<S: Simd>(self, constant: Pair<S>, write: impl Fn(*const u8, *mut u8)) {
        let Motifs { first, step, count, table, series } = *self.motifs;
        let (mut from, mut to) = (self.input.wrapping_offset(first), self.to);
        for _ in 0..count {
            for &entry in table.entries() {
                if entry == CONSTANT {
                    // SAFETY: the caller's promise.
                    unsafe { fill(to, series.len, constant) }
                } else {
                    write(from.wrapping_offset(entry as isize), to);
                }
                to = to.wrapping_add(series.len);
            }
            from = from.wrapping_offset(step);
        }
    }

    /// # Safety
    ///
    /// The form must be safe to write for each motif of the series.
    #[inline(always)]
    unsafe fn series<S: Simd, const LEAN: bool>(
        self,
        form: impl MotifForm,
        Series { step, len }: Series,
        mut from: *const u8,
        mut to: *mut u8,
        constant: Pair<S>,
    ) {
        let end = to.wrapping_add(len);
        while to < end {
            // SAFETY: the caller's promise.
            unsafe { form.write::<S, LEAN>(from, to, constant, self.ahead) };
            (from, to) = (from.wrapping_offset(step), to.wrapping_add(self.each));
        }
    }
}

/// # Safety
///
/// `len` bytes must be writable at `to`, and a pair more.
#[inline(always)]
unsafe fn fill<S: Simd>(to: *mut u8, len: usize, constant: Pair<S>) {
    let mut done = 0;
    while done < len {
        prefetch_output(to, done);
        // SAFETY: the caller's promise. Byte arrays need no alignment.
        unsafe { to.add(done).cast::<[u8; PAIR]>().write(constant.to_array()) };
        done += PAIR;
        // Unrolled, this rare loop would take the registers of the usual one.
        compiler_fence(SeqCst);
    }
}

/// A program, or one of its borders, in a form that the compiler knows something about.
trait MotifForm: Copy {
    /// Writes one motif. It asks for the input `ahead` of what it reads, unless it is `LEAN`, in which
    /// case the constant is zero too.
    ///
    /// # Safety
    ///
    /// The program's reads must be readable from `from`, and its motif and a pair more writable at `to`.
    unsafe fn write<S: Simd, const LEAN: bool>(
        &self,
        from: *const u8,
        to: *mut u8,
        constant: Pair<S>,
        ahead: isize,
    );
}

/// `STEPS` steps in registers, `PER_PAIR` of them for each pair.
#[derive(Clone, Copy)]
struct Unrolled<const STEPS: usize, const PER_PAIR: usize>([Step; STEPS]);

const NO_BORDER: Unrolled<0, 1> = Unrolled([]);

impl<const STEPS: usize, const PER_PAIR: usize> Unrolled<STEPS, PER_PAIR> {
    #[inline]
    fn new(steps: &[Step]) -> Self {
        Self(steps.try_into().expect("the form was matched"))
    }
}

impl<const STEPS: usize, const PER_PAIR: usize> MotifForm for Unrolled<STEPS, PER_PAIR> {
    #[inline(always)]
    unsafe fn write<S: Simd, const LEAN: bool>(
        &self,
        from: *const u8,
        to: *mut u8,
        constant: Pair<S>,
        ahead: isize,
    ) {
        for (index, steps) in self.0.as_chunks::<PER_PAIR>().0.iter().enumerate() {
            if !LEAN {
                prefetch(from, steps[PER_PAIR - 1].from[0] + ahead);
            }
            if index % 2 == 0 {
                prefetch_output(to, index * PAIR);
            }
            let mut bytes = constant;
            // SAFETY: the caller's promise. Byte arrays need no alignment.
            unsafe {
                for step in steps {
                    bytes = apply::<S, LEAN>(step, from, bytes);
                }
                to.add(index * PAIR).cast::<[u8; PAIR]>().write(bytes.to_array());
            }
        }
    }
}

/// Any number of pairs, of any number of steps each.
#[derive(Clone, Copy)]
struct AnySteps<'a>(&'a [Step]);

impl MotifForm for AnySteps<'_> {
    #[inline(always)]
    unsafe fn write<S: Simd, const LEAN: bool>(
        &self,
        from: *const u8,
        mut to: *mut u8,
        constant: Pair<S>,
        ahead: isize,
    ) {
        let mut bytes = constant;
        for step in self.0 {
            // SAFETY: the caller's promise. Byte arrays need no alignment.
            unsafe {
                bytes = apply::<S, LEAN>(step, from, bytes);
                if step.is_last {
                    if !LEAN {
                        prefetch(from, step.from[0] + ahead);
                    }
                    prefetch_output(to, 0);
                    to.cast::<[u8; PAIR]>().write(bytes.to_array());
                    (to, bytes) = (to.wrapping_add(PAIR), constant);
                }
            }
        }
    }
}

/// `bytes`, with those that the step takes. If `LEAN`, they are zeros so far.
///
/// # Safety
///
/// A vector must be readable at each of the step's offsets from `from`.
#[inline(always)]
unsafe fn apply<S: Simd, const LEAN: bool>(
    step: &Step,
    from: *const u8,
    bytes: Pair<S>,
) -> Pair<S> {
    let at = |vector: usize| from.wrapping_offset(step.from[vector]).cast::<[u8; VECTOR]>();
    // SAFETY: the caller's promise. Byte arrays need no alignment.
    let taken = step.taken(pair(bytes.simd, unsafe { [at(0).read(), at(1).read()] }));
    if LEAN { bytes | taken } else { step.blend(taken, bytes) }
}

/// A copy of `PAIRS` pairs.
#[derive(Clone, Copy)]
struct ShortCopy<const PAIRS: usize>;

impl<const PAIRS: usize> MotifForm for ShortCopy<PAIRS> {
    #[inline(always)]
    unsafe fn write<S: Simd, const LEAN: bool>(
        &self,
        from: *const u8,
        to: *mut u8,
        _: Pair<S>,
        ahead: isize,
    ) {
        for line in 0..PAIRS.div_ceil(2) {
            if !LEAN {
                prefetch(from, (line * LINE) as isize + ahead);
            }
            prefetch_output(to, line * LINE);
        }
        // SAFETY: the caller's promise. Byte arrays need no alignment.
        unsafe {
            to.cast::<[[u8; PAIR]; PAIRS]>().write(from.cast::<[[u8; PAIR]; PAIRS]>().read())
        };
    }
}

/// A border, a copy of a line or more to this range of the motif, and another border. `memcpy` would
/// cost a short row its call, and is slow on a long one whose source and target are not aligned alike.
#[derive(Clone, Copy)]
struct BorderedCopy<A, B>(A, [usize; 2], B);

impl<A: MotifForm, B: MotifForm> MotifForm for BorderedCopy<A, B> {
    #[inline(always)]
    unsafe fn write<S: Simd, const LEAN: bool>(
        &self,
        from: *const u8,
        to: *mut u8,
        constant: Pair<S>,
        ahead: isize,
    ) {
        let Self(before, [start, end], after) = self;
        let (mut at, last) = (0, end - start - LINE);
        // SAFETY: the caller's promise. The last line ends with the copy, and overlaps the one before.
        unsafe {
            before.write::<S, LEAN>(from, to, constant, ahead);
            if last > LONG_COPY {
                ShortCopy::<2>.write::<S, LEAN>(from, to.add(*start), constant, ahead);
                at = LINE - (to.addr() + start) % LINE;
            }
            while at < last {
                ShortCopy::<2>.write::<S, LEAN>(from.add(at), to.add(start + at), constant, ahead);
                at += LINE;
            }
            ShortCopy::<2>.write::<S, LEAN>(from.add(last), to.add(start + last), constant, ahead);
            after.write::<S, LEAN>(from, to.add(*end), constant, ahead);
        }
    }
}

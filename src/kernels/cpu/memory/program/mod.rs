//! Runs the same vector loads, shuffles and stores on many blocks of memory.
//!
//! Short rows and narrow borders would cost a branch or a call for every few elements. Every such
//! block reads its input in the same way, so that is worked out once. The blocks are checked
//! against their buffers all together, and the loop over them then checks nothing.

mod bounds;
mod step;
mod table;

use std::{
    ops::Range,
    sync::atomic::{Ordering::SeqCst, compiler_fence},
};

use bytemuck::Pod;
use fearless_simd::{Simd, prelude::*, u64x4};

use self::{
    bounds::{is_within, within},
    step::pairs,
    table::CONSTANT,
};
pub(crate) use self::{step::Step, table::Table};
use super::{
    buffer::{LINE, Writer},
    prefetch::{AHEAD, SKIPPING_FROM, UNCACHED_FROM, prefetch, prefetch_output},
    vector::{PAIR, Pair, VECTOR, load, pair, vectorized},
};

/// The most steps of a block that stay in registers.
pub(crate) const STEPS_IN_REGISTERS: usize = 4;
/// The bytes of the largest such block.
pub(crate) const IN_REGISTERS: usize = STEPS_IN_REGISTERS * PAIR;
/// Above this many bytes, a copy is worth aligning.
const LONG_COPY: usize = 1024;

/// How to write one block: some pairs, a copy of the block's first input bytes, and more pairs.
/// Each pair begins as the constant, and takes its bytes from one step or more.
pub(crate) struct Program {
    steps: Vec<Step>,
    /// The steps before the copy.
    before: usize,
    /// The most steps of one pair.
    sources: usize,
    /// Whether every pair has as many.
    even: bool,
    /// The outputs that are copied.
    copy: Range<usize>,
    len: usize,
    /// The bytes that a block reads, from its offset.
    reads: Range<isize>,
    constant: u64,
    /// The bytes from a block's input to that of one that comes soon.
    pub ahead: isize,
}

/// `count` blocks, or that many times those of a table, `step` bytes apart.
#[derive(Clone, Copy)]
pub(crate) struct Blocks<'a> {
    pub first: isize,
    pub step: isize,
    pub count: usize,
    /// With the entries to take, from the first to before the second.
    pub table: Option<(&'a Table, [usize; 2])>,
    /// What stands in for each block, if the program copies nothing.
    pub series: Option<Series>,
}

/// Blocks that are `step` bytes apart, as far as they fill `len` bytes.
#[derive(Clone, Copy)]
pub(crate) struct Series {
    pub step: isize,
    pub len: usize,
}

/// What one block or one series takes.
struct Extent {
    series: Option<Series>,
    len: usize,
    /// The bytes that it reads, from its offset.
    reads: Range<isize>,
    /// The bytes that it may write past its end.
    spill: usize,
}

impl Program {
    /// A store may spill past its own part, since whatever comes next is written afterwards.
    pub fn new(steps: &[Step], copy: Range<usize>, len: usize, constant: u64) -> Self {
        assert!(copy.start <= copy.end && copy.end <= len);
        assert!(copy.end == 0 || copy.len() == len || copy.len() >= LINE);
        let count = copy.start.div_ceil(PAIR) + (len - copy.end).div_ceil(PAIR);
        let ended = steps.last().is_none_or(|step| step.last);
        assert!(ended && pairs(steps).count() == count, "a program has a gap");
        let sources = pairs(steps).map(<[Step]>::len).max().unwrap_or(1);
        // A few idle steps cost less than to ask of each whether it is the last.
        let most = if copy.is_empty() { STEPS_IN_REGISTERS.max(steps.len() * 5 / 4) } else { 0 };
        let steps = if (steps.len() + 1..=most).contains(&(count * sources)) {
            let mut even = Vec::with_capacity(count * sources);
            for pair in pairs(steps) {
                even.resize(even.len() + sources - pair.len(), Step::IDLE);
                even.extend_from_slice(pair);
            }
            even
        } else {
            steps.to_vec()
        };
        let before = pairs(&steps).take(copy.start.div_ceil(PAIR)).map(<[Step]>::len).sum();
        let even = steps.len() == count * sources;
        let loads = steps.iter().flat_map(|step| step.from).map(|from| from as isize);
        let reads = loads.fold(0..copy.len().next_multiple_of(PAIR) as isize, |reads, from| {
            reads.start.min(from)..reads.end.max(from + VECTOR as isize)
        });
        Self { steps, before, sources, even, copy, len, reads, constant, ahead: AHEAD }
    }

    /// The bytes of a block.
    pub fn len(&self) -> usize {
        self.len
    }

    /// The most steps of one pair.
    pub fn sources(&self) -> usize {
        self.sources
    }

    /// The time that a block takes, in about half cycles.
    pub fn cost(&self) -> usize {
        let step = if self.steps.len() <= STEPS_IN_REGISTERS { 2 } else { 4 };
        step * self.steps.len() + 2 * self.len.div_ceil(PAIR) + 1
    }

    /// Appends the blocks.
    pub fn run(&self, input: &[u8], blocks: Blocks, out: &mut Writer) {
        let Blocks { first, step, count, table, series } = blocks;
        let (entries, [low, high]) = table.map_or((&[0][..], [0; 2]), |(table, [start, end])| {
            (&table.entries[start..end], table.span)
        });
        let extent = &self.extent(series);
        let reads = extent.reads.start + low..extent.reads.end + high;
        let mut safe = within(input, reads, [first, step], count);
        let each = entries.len() * extent.len;
        if safe.end * each + extent.spill > out.room() {
            safe.end = (out.room().saturating_sub(extent.spill) / each).max(safe.start);
        }
        let at = |index: usize| first + index as isize * step;
        (0..safe.start)
            .for_each(|index| self.run_at_edge((input, at(index)), extent, entries, out));
        if !safe.is_empty() {
            assert!(safe.len() * each + extent.spill <= out.room());
            let table = table.map(|(table, _)| (entries, table.has_constants));
            let from = (input, at(safe.start));
            // SAFETY: these blocks read within the input, and have room for themselves and a spill.
            unsafe { self.run_unchecked(from, extent, (step, safe.len()), table, out) };
        }
        (safe.end..count)
            .for_each(|index| self.run_at_edge((input, at(index)), extent, entries, out));
    }

    /// Appends one series, of any program.
    pub fn run_series(
        &self,
        input: &[u8],
        first: isize,
        Series { step, len }: Series,
        out: &mut Writer,
    ) {
        let count = len / self.len;
        self.run(input, Blocks { first, step, count, table: None, series: None }, out);
        self.run_front(input, first + count as isize * step, len % self.len, out);
    }

    /// A series' last block is written whole.
    #[inline]
    fn extent(&self, series: Option<Series>) -> Extent {
        let Some(Series { step, len }) = series else {
            return Extent { series, len: self.len, reads: self.reads.clone(), spill: PAIR };
        };
        assert!(self.copy.is_empty() && len > 0);
        let reach = step.checked_mul(((len - 1) / self.len) as isize).expect("it is in the input");
        let reads = self.reads.start + reach.min(0)..self.reads.end + reach.max(0);
        Extent { series, len, reads, spill: self.len + PAIR }
    }

    /// Appends the blocks of one table, some of which come too near the end of either buffer.
    fn run_at_edge(
        &self,
        (input, first): (&[u8], isize),
        extent: &Extent,
        mut entries: &[i32],
        out: &mut Writer,
    ) {
        let readable = |entry: &&i32| {
            **entry == CONSTANT || is_within(input, &extent.reads, first + **entry as isize)
        };
        while !entries.is_empty() {
            let fit = entries.len().min(out.room().saturating_sub(extent.spill) / extent.len);
            let safe = entries[..fit].iter().take_while(readable).count();
            if safe > 0 {
                let table = Some((&entries[..safe], true));
                // SAFETY: these blocks read within the input, and have room for themselves and a spill.
                unsafe { self.run_unchecked((input, first), extent, (0, 1), table, out) };
            } else if entries[0] == CONSTANT {
                out.fill(self.constant, extent.len);
            } else if let Some(series) = extent.series {
                self.run_series(input, first + entries[0] as isize, series, out);
            } else {
                self.run_front(input, first + entries[0] as isize, self.len, out);
            }
            entries = &entries[safe.max(1)..];
        }
    }

    /// Appends the first `len` bytes of one block, with each access checked by itself.
    fn run_front(&self, input: &[u8], offset: isize, len: usize, out: &mut Writer) {
        let (before, after) = self.steps.split_at(self.before);
        let shuffled = |steps: &[Step], len: usize, out: &mut Writer| {
            vectorized!(simd => for (steps, at) in pairs(steps).zip((0..len).step_by(PAIR)) {
                let mut bytes: Pair<_> = u64x4::splat(simd, self.constant).bitcast();
                for step in steps {
                    let [low, high] = step.from.map(|from| offset + from as isize);
                    bytes = step.take(pair(simd, [load(input, low), load(input, high)]), bytes);
                }
                out.push_front_of(bytes.to_array(), PAIR.min(len - at));
            });
        };
        if self.copy.start > 0 {
            shuffled(before, self.copy.start.min(len), out);
        }
        if let copied @ 1.. = self.copy.end.min(len).saturating_sub(self.copy.start) {
            out.copy(&input[offset as usize..][..copied]);
        }
        if len > self.copy.end {
            shuffled(after, len - self.copy.end, out);
        }
    }

    /// Picks the loop for this kind of block.
    ///
    /// # Safety
    ///
    /// The extent's `reads` must lie within the input for each block, and `out` have room for all of
    /// them and its spill. The table must say so if any of its entries is a constant.
    unsafe fn run_unchecked(
        &self,
        (input, first): (&[u8], isize),
        &Extent { series, len, .. }: &Extent,
        (step, count): (isize, usize),
        table: Option<(&[i32], bool)>,
        out: &mut Writer,
    ) {
        let (from, far) = (
            input.as_ptr().wrapping_offset(first),
            input.len() >= if self.ahead == AHEAD { UNCACHED_FROM } else { SKIPPING_FROM },
        );
        let lean = !far && self.constant == 0;
        let job = Job {
            from,
            to: out.next(),
            step,
            count,
            table,
            len,
            constant: self.constant,
            ahead: if far { self.ahead } else { 0 },
            lean,
        };
        let (before, after) = self.steps.split_at(self.before);
        let (copy, sources) =
            ([self.copy.start, self.copy.end], if self.even { self.sources } else { 0 });
        let along = series.map(|Series { step, len }| Along { step, len, each: self.len });
        fn array<const N: usize>(steps: &[Step]) -> [Step; N] {
            steps.try_into().expect("the length was matched")
        }
        // SAFETY: the caller's promise. Each arm writes the block that `new` checked, in the form
        // that its pattern matches.
        unsafe {
            match (sources, before.len(), self.copy.len().div_ceil(PAIR), after.len()) {
                (_, 0, 1, 0) => job.run(Moves::<1>),
                (_, 0, 2, 0) => job.run(Moves::<2>),
                (_, 0, 3, 0) => job.run(Moves::<3>),
                (_, 0, 4, 0) => job.run(Moves::<4>),
                (1, 0, 0, 1) => job.series(Pairs::<_, 1>(array::<1>(after)), along),
                (1, 0, 0, 2) => job.series(Pairs::<_, 1>(array::<2>(after)), along),
                (1, 0, 0, 3) => job.series(Pairs::<_, 1>(array::<3>(after)), along),
                (1, 0, 0, 4) => job.series(Pairs::<_, 1>(array::<4>(after)), along),
                (2, 0, 0, 2) => job.series(Pairs::<_, 2>(array::<2>(after)), along),
                (2, 0, 0, 4) => job.series(Pairs::<_, 2>(array::<4>(after)), along),
                (3, 0, 0, 3) => job.series(Pairs::<_, 3>(array::<3>(after)), along),
                (4, 0, 0, 4) => job.series(Pairs::<_, 4>(array::<4>(after)), along),
                _ if series.is_some() => job.series(AnyPairs(after), along),
                (1, 0, 0, _) => job.run(Pairs::<_, 1>(after)),
                (2, 0, 0, _) => job.run(Pairs::<_, 2>(after)),
                (3, 0, 0, _) => job.run(Pairs::<_, 3>(after)),
                (4, 0, 0, _) => job.run(Pairs::<_, 4>(after)),
                (_, 0, _, 0) => job.run(Row(Pairs::<_, 1>([]), copy, Pairs::<_, 1>([]))),
                (1, 0, _, 1) => {
                    job.run(Row(Pairs::<_, 1>([]), copy, Pairs::<_, 1>(array::<1>(after))))
                }
                (1, 1, _, 0) => {
                    job.run(Row(Pairs::<_, 1>(array::<1>(before)), copy, Pairs::<_, 1>([])))
                }
                (1, 1, _, 1) => job.run(Row(
                    Pairs::<_, 1>(array::<1>(before)),
                    copy,
                    Pairs::<_, 1>(array::<1>(after)),
                )),
                (1, _, 1.., _) => job.run(Row(Pairs::<_, 1>(before), copy, Pairs::<_, 1>(after))),
                (_, _, 0, _) => job.run(AnyPairs(after)),
                _ => job.run(Row(AnyPairs(before), copy, AnyPairs(after))),
            }
            out.advance(count * table.map_or(1, |(entries, _)| entries.len()) * len);
        }
    }
}

/// Rows of evenly spaced places in the input, each of which gives one value. It counts bytes.
#[derive(Clone, Copy)]
pub(crate) struct Places {
    pub first: isize,
    /// The places of a row, of which there is one at least, and the step between them.
    pub row: (usize, isize),
    pub rows: (usize, isize),
    /// The output of a row, which may end within its last value.
    pub len: usize,
    /// What follows each row: that many bytes of this word.
    pub gap: (usize, u64),
}

/// Appends a value for each place, made from the `N` pairs at `offsets` from it. Outside the
/// input, a pair holds zeros.
#[inline(always)]
pub(crate) fn map_loads<S: Simd, T: Pod, const N: usize>(
    simd: S,
    input: &[u8],
    offsets: [[isize; 2]; N],
    Places { first, row: (count, step), rows: (rows, apart), len, gap: (gap, fill) }: Places,
    out: &mut Writer,
    make: impl Fn([Pair<S>; N]) -> T,
) {
    let (size, all) = (size_of::<T>(), || offsets.as_flattened().iter().copied());
    let reads = all().fold(0, isize::min)..all().fold(0, isize::max) + VECTOR as isize;
    assert!(count > 0 && len.div_ceil(size) == count);
    let reach = step.checked_mul(count as isize - 1).expect("a row lies within its input");
    let row_reads =
        reads.start.saturating_add(reach.min(0))..reads.end.saturating_add(reach.max(0));
    let mut safe_rows = within(input, row_reads, [first, apart], rows);
    safe_rows.end =
        safe_rows.end.min(out.room().saturating_sub(size.max(PAIR)) / len.saturating_add(gap));
    let mut pairs = [Pair::splat(simd, 0); N];
    macro_rules! unchecked {
        ($from:expr, $to:expr, $count:expr) => {{
            let (mut from, to) = ($from, $to.cast::<T>());
            for value in 0..$count {
                for i in 0..N {
                    pairs[i] = pair(simd, [read(from, offsets[i][0]), read(from, offsets[i][1])]);
                }
                prefetch_output(to.cast(), value * size);
                to.add(value).write_unaligned(make(pairs));
                from = from.wrapping_offset(step);
            }
        }};
    }
    let mut row = 0;
    while row < rows {
        let first = first + row as isize * apart;
        if row == safe_rows.start && !safe_rows.is_empty() {
            let (mut from, mut to) = (input.as_ptr().wrapping_offset(first), out.next());
            // SAFETY: these rows read within the input, and have room for themselves and a spill.
            unsafe {
                for _ in safe_rows.clone() {
                    unchecked!(from, to, count);
                    let mut at = 0;
                    while at < gap {
                        to.add(len + at)
                            .cast::<[u64; PAIR / 8]>()
                            .write_unaligned([fill; PAIR / 8]);
                        at += PAIR;
                        // Most gaps take one store, and unrolling would only slow those.
                        compiler_fence(SeqCst);
                    }
                    (from, to) = (from.wrapping_offset(apart), to.add(len + gap));
                }
                out.advance(safe_rows.len() * (len + gap));
            }
            row = safe_rows.end;
            continue;
        }
        let mut safe = within(input, reads.clone(), [first, step], count);
        safe.end = safe.end.min(out.room() / size);
        let mut index = 0;
        while index < count {
            let place = first + index as isize * step;
            if index == safe.start && !safe.is_empty() {
                // SAFETY: these places read within the input, and there is room for their values.
                unsafe {
                    unchecked!(input.as_ptr().wrapping_offset(place), out.next(), safe.len());
                    out.advance(len.min(safe.end * size) - index * size);
                }
                index = safe.end;
                continue;
            }
            for i in 0..N {
                pairs[i] = pair(
                    simd,
                    [load(input, place + offsets[i][0]), load(input, place + offsets[i][1])],
                );
            }
            out.push_front_of(make(pairs), size.min(len - index * size));
            index += 1;
        }
        out.fill(fill, gap);
        row += 1;
    }
}

/// The loop over the blocks.
struct Job<'a> {
    from: *const u8,
    to: *mut u8,
    step: isize,
    count: usize,
    /// The entries, and whether any is a constant.
    table: Option<(&'a [i32], bool)>,
    len: usize,
    constant: u64,
    ahead: isize,
    /// Whether there is neither input to ask for ahead, nor a constant to blend in.
    lean: bool,
}

impl Job<'_> {
    /// [`Self::run`], for series of the block if there are any.
    ///
    /// # Safety
    ///
    /// As for [`Self::run`], with each block of a series.
    #[inline(always)]
    unsafe fn series(self, block: impl Block, along: Option<Along>) {
        // SAFETY: the caller's promise.
        unsafe {
            match along {
                None => self.run(block),
                Some(along) => self.run(Repeated(block, along)),
            }
        }
    }

    /// # Safety
    ///
    /// `block` must be safe to write for each block, and write its `len` bytes.
    #[inline(never)]
    unsafe fn run(self, block: impl Block) {
        // SAFETY: the caller's promise.
        vectorized!(simd => unsafe {
            match self.lean {
                true => self.looped::<_, true>(simd, block),
                false => self.looped::<_, false>(simd, block),
            }
        })
    }

    /// All is taken by value, so that no store can be thought to change it.
    ///
    /// # Safety
    ///
    /// As for [`Self::run`].
    #[inline(always)]
    unsafe fn looped<S: Simd, const LEAN: bool>(self, simd: S, block: impl Block) {
        let Self { mut from, mut to, step, count, table, len, constant, ahead, lean: _ } = self;
        let constant: Pair<S> = u64x4::splat(simd, if LEAN { 0 } else { constant }).bitcast();
        let Some((table, has_constants)) = table else {
            for _ in 0..count {
                // SAFETY: the caller's promise.
                unsafe { block.write::<S, LEAN>(from, to, constant, ahead) };
                (from, to) = (from.wrapping_offset(step), to.wrapping_add(len));
            }
            return;
        };
        if !has_constants {
            for _ in 0..count {
                for &entry in table {
                    // SAFETY: the caller's promise.
                    unsafe {
                        block.write::<S, LEAN>(
                            from.wrapping_offset(entry as isize),
                            to,
                            constant,
                            ahead,
                        )
                    };
                    to = to.wrapping_add(len);
                }
                from = from.wrapping_offset(step);
            }
            return;
        }
        for _ in 0..count {
            for &entry in table {
                // SAFETY: the caller's promise, which leaves room for a spill.
                unsafe {
                    if entry != CONSTANT {
                        block.write::<S, LEAN>(
                            from.wrapping_offset(entry as isize),
                            to,
                            constant,
                            ahead,
                        );
                    } else {
                        let mut at = 0;
                        while at < len {
                            prefetch_output(to, at);
                            to.add(at).cast::<[u8; PAIR]>().write(constant.to_array());
                            at += PAIR;
                            // Unrolled, this rare loop would take the registers of the usual one.
                            compiler_fence(SeqCst);
                        }
                    }
                }
                to = to.wrapping_add(len);
            }
            from = from.wrapping_offset(step);
        }
    }
}

/// A form of a block, or of a part of one.
trait Block: Copy {
    /// If `LEAN`, the constant is zero and the input is not asked for ahead.
    ///
    /// # Safety
    ///
    /// What it reads must be readable from `from`, and it must be writable at `to`, with a spill.
    unsafe fn write<S: Simd, const LEAN: bool>(
        &self,
        from: *const u8,
        to: *mut u8,
        constant: Pair<S>,
        ahead: isize,
    );
}

/// A copy of `N` pairs.
#[derive(Clone, Copy)]
struct Moves<const N: usize>;

impl<const N: usize> Block for Moves<N> {
    #[inline(always)]
    unsafe fn write<S: Simd, const LEAN: bool>(
        &self,
        from: *const u8,
        to: *mut u8,
        _: Pair<S>,
        ahead: isize,
    ) {
        for i in 0..N {
            if i % 2 == 0 {
                if !LEAN {
                    prefetch(from, (i * PAIR) as isize + ahead);
                }
                prefetch_output(to, i * PAIR);
            }
            // SAFETY: the caller's promise.
            unsafe { copy::<PAIR>(from, to, i * PAIR) };
        }
    }
}

/// Pairs of `SOURCES` steps each. An array of steps stays in registers.
#[derive(Clone, Copy)]
struct Pairs<T, const SOURCES: usize>(T);

impl<T: AsRef<[Step]> + Copy, const SOURCES: usize> Block for Pairs<T, SOURCES> {
    #[inline(always)]
    unsafe fn write<S: Simd, const LEAN: bool>(
        &self,
        from: *const u8,
        to: *mut u8,
        constant: Pair<S>,
        ahead: isize,
    ) {
        for (i, steps) in self.0.as_ref().as_chunks::<SOURCES>().0.iter().enumerate() {
            if !LEAN {
                prefetch(from, steps[SOURCES - 1].from[0] as isize + ahead);
            }
            if i % 2 == 0 {
                prefetch_output(to, i * PAIR);
            }
            let mut bytes = constant;
            // SAFETY: the caller's promise. Byte arrays need no alignment.
            unsafe {
                for step in steps {
                    bytes = step.apply::<S, LEAN>(from, bytes);
                }
                to.add(i * PAIR).cast::<[u8; PAIR]>().write(bytes.to_array());
            }
        }
    }
}

/// Pairs of any number of steps each.
#[derive(Clone, Copy)]
struct AnyPairs<'a>(&'a [Step]);

impl Block for AnyPairs<'_> {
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
                bytes = step.apply::<S, LEAN>(from, bytes);
                if step.last {
                    if !LEAN {
                        prefetch(from, step.from[0] as isize + ahead);
                    }
                    prefetch_output(to, 0);
                    to.cast::<[u8; PAIR]>().write(bytes.to_array());
                    (to, bytes) = (to.wrapping_add(PAIR), constant);
                }
            }
        }
    }
}

/// A [`Series`] of blocks that have `each` bytes.
#[derive(Clone, Copy)]
struct Along {
    step: isize,
    len: usize,
    each: usize,
}

#[derive(Clone, Copy)]
struct Repeated<B>(B, Along);

impl<B: Block> Block for Repeated<B> {
    #[inline(always)]
    unsafe fn write<S: Simd, const LEAN: bool>(
        &self,
        mut from: *const u8,
        to: *mut u8,
        constant: Pair<S>,
        ahead: isize,
    ) {
        let (Self(block, Along { step, len, each }), mut at) = (self, 0);
        while at < *len {
            // SAFETY: the caller's promise.
            unsafe { block.write::<S, LEAN>(from, to.add(at), constant, ahead) };
            (from, at) = (from.wrapping_offset(*step), at + each);
        }
    }
}

/// Pairs, a copy of a line or more to this range of the output, and pairs. `memcpy` would cost a
/// short row its call, and is slow on a long one whose source and target are not aligned alike.
#[derive(Clone, Copy)]
struct Row<A, B>(A, [usize; 2], B);

impl<A: Block, B: Block> Block for Row<A, B> {
    #[inline(always)]
    unsafe fn write<S: Simd, const LEAN: bool>(
        &self,
        from: *const u8,
        to: *mut u8,
        constant: Pair<S>,
        ahead: isize,
    ) {
        let Self(before, [start, end], after) = self;
        let (copied, last) = (to.wrapping_add(*start), end - start - LINE);
        // SAFETY: the caller's promise. The last line ends with the copy, and overlaps the one before.
        unsafe {
            before.write::<S, LEAN>(from, to, constant, ahead);
            let mut at = 0;
            if last > LONG_COPY {
                copy::<LINE>(from, copied, 0);
                at = LINE - copied.addr() % LINE;
            }
            while at < last {
                if !LEAN {
                    prefetch(from, at as isize + ahead);
                }
                prefetch_output(copied, at);
                copy::<LINE>(from, copied, at);
                at += LINE;
            }
            if !LEAN {
                prefetch(from, last as isize + ahead);
            }
            prefetch_output(copied, last);
            copy::<LINE>(from, copied, last);
            after.write::<S, LEAN>(from, to.add(*end), constant, ahead);
        }
    }
}

impl Step {
    /// Loads and takes. If `LEAN`, the bytes that it takes must be zeros so far.
    ///
    /// # Safety
    ///
    /// A vector must be readable at each of its offsets from `from`.
    #[inline(always)]
    unsafe fn apply<S: Simd, const LEAN: bool>(&self, from: *const u8, bytes: Pair<S>) -> Pair<S> {
        let [low, high] = self.from;
        // SAFETY: the caller's promise.
        let loaded =
            pair(bytes.simd, unsafe { [read(from, low as isize), read(from, high as isize)] });
        if LEAN { bytes | self.shuffled(loaded) } else { self.take(loaded, bytes) }
    }
}

/// # Safety
///
/// A vector must be readable there.
#[inline(always)]
unsafe fn read(from: *const u8, offset: isize) -> [u8; VECTOR] {
    // SAFETY: the caller's promise. Byte arrays need no alignment.
    unsafe { from.wrapping_offset(offset).cast::<[u8; VECTOR]>().read() }
}

/// # Safety
///
/// `N` bytes from `at` must be readable at `from`, and writable at `to`.
#[inline(always)]
pub(super) unsafe fn copy<const N: usize>(from: *const u8, to: *mut u8, at: usize) {
    // SAFETY: the caller's promise. Byte arrays need no alignment.
    unsafe { to.add(at).cast::<[u8; N]>().write(from.add(at).cast::<[u8; N]>().read()) };
}

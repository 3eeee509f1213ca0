//! Runs a list of vector loads, shuffles and stores on many blocks of memory.
//!
//! Short rows and narrow borders would cost a branch or a call for every few elements. Every such
//! block reads its input in the same way, so that is worked out once. A block's loads and stores
//! are then checked against their buffers together.

use std::ops::Range;

use fearless_simd::{Simd, i8x32, prelude::*, u64x4};

use super::{
    buffer::{LINE, Writer},
    vector::{PAIR, Pair, VECTOR, load, pair, vectorized},
};

/// How many bytes ahead a sequential read asks for its input. A processor foresees a few long
/// reads, but short rows and many planes defeat it.
pub(crate) const AHEAD: isize = 2048;
/// Above this many bytes, a copy is worth aligning.
const LONG_COPY: usize = 1024;

/// In a step's indices, it leaves the byte that the step before had there.
pub(crate) const KEEP: u8 = 0x80;
/// In a step's indices, it gives the constant's byte.
pub(crate) const CONSTANT: u8 = 0xc0;
/// In a table of blocks, it stands for one that is all constant.
pub(crate) const CONSTANT_BLOCK: i32 = i32::MIN;

/// Loads two vectors, shuffles each, and stores them side by side. Offsets count bytes.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub from: [i32; 2],
    pub to: u32,
    /// For each byte stored, which one of its vector it is.
    pub indices: [u8; PAIR],
}

/// How to write one block: steps, then a copy of the block's first input bytes, then steps.
pub(crate) struct Program {
    steps: Vec<Step>,
    /// How many steps come before the copy.
    before: usize,
    /// The outputs that are copied.
    copy: Range<usize>,
    len: usize,
    /// The bytes that a block reads, from its offset.
    reads: Range<isize>,
    constant: u64,
    has_constant: bool,
}

/// The offsets, in bytes, of `count` times the blocks in `table`.
#[derive(Clone, Copy)]
pub(crate) struct Blocks<'a> {
    pub first: isize,
    pub step: isize,
    pub count: usize,
    pub table: &'a [i32],
}

impl Program {
    /// The steps must rise, and with the copy leave no gap in `len` bytes. A store may spill past
    /// its own part, since whatever comes next is written afterwards.
    pub fn new(steps: Vec<Step>, copy: Range<usize>, len: usize, constant: u64) -> Self {
        let before = steps.partition_point(|step| (step.to as usize) < copy.start);
        let stores = |steps: &'_ [Step], start: usize, end: usize| {
            let covered = steps.iter().try_fold(start, |covered, step| {
                let to = step.to as usize;
                (to <= covered && (start..end).contains(&to)).then_some(covered.max(to + PAIR))
            });
            covered.is_some_and(|covered| covered >= end)
        };
        let (head, tail) = steps.split_at(before);
        assert!(copy.start <= copy.end && copy.end <= len);
        assert!(stores(head, 0, copy.start) && stores(tail, copy.end, len), "a program has a gap");

        let copied = if copy.is_empty() { 0 } else { copy.len().max(PAIR) };
        let loads = steps.iter().flat_map(|step| step.from).map(|from| from as isize);
        let reads = loads.fold(0..copied as isize, |reads, from| {
            reads.start.min(from)..reads.end.max(from + VECTOR as isize)
        });
        let has_constant = steps.iter().any(|step| step.indices.contains(&CONSTANT));
        Self { steps, before, copy, len, reads, constant, has_constant }
    }

    /// The bytes of a block.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Appends the blocks.
    pub fn run(&self, input: &[u8], blocks: Blocks, out: &mut Writer) {
        // A few steps stay in registers.
        macro_rules! unrolled {
            ($(($before:literal, $copies:literal, $after:literal))*) => {
                match (self.before, !self.copy.is_empty(), self.steps.len() - self.before) {
                    $(($before, $copies, $after) => {
                        let before: [Step; $before] = self.steps[..$before].try_into().expect("matched");
                        let after: [Step; $after] = self.steps[$before..].try_into().expect("matched");
                        unrolled!(@ &before, $copies, &after)
                    })*
                    (before, copies, _) => unrolled!(@ &self.steps[..before], copies, &self.steps[before..]),
                }
            };
            (@ $before:expr, $copies:expr, $after:expr) => {
                vectorized!(simd => match self.has_constant {
                    true => self.blocks::<_, true>(simd, ($before, $copies, $after), input, blocks, out),
                    false => self.blocks::<_, false>(simd, ($before, $copies, $after), input, blocks, out),
                })
            };
        }
        unrolled!((0, true, 0)(0, true, 1)(1, true, 0)(1, true, 1)(0, false, 1)(0, false, 2)(
            0, false, 3
        )(0, false, 4));
    }

    /// `parts` are the program's own: its steps before, whether it copies, and its steps after.
    #[inline(always)]
    fn blocks<S: Simd, const CONSTANTS: bool>(
        &self,
        simd: S,
        (before, copies, after): (&[Step], bool, &[Step]),
        input: &[u8],
        blocks: Blocks,
        out: &mut Writer,
    ) {
        let (len, lowest) = (self.len, self.reads.start);
        let (copy_at, copied) = (self.copy.start, self.copy.len());
        // How many offsets a block can have and read within the input.
        let readable = (input.len() + 1).saturating_sub(self.reads.len());
        let constant: Pair<S> = u64x4::splat(simd, self.constant).bitcast();
        let (mut start, mut room, mut done) = (out.next(), out.room(), 0);
        let mut base = blocks.first;
        for _ in 0..blocks.count {
            for &entry in blocks.table {
                let offset = base.wrapping_add(entry as isize);
                let fits = room - done >= len + PAIR;
                let to = start.wrapping_add(done);
                if entry == CONSTANT_BLOCK && fits {
                    for at in (0..len).step_by(PAIR) {
                        // SAFETY: there is room for the block and a spill.
                        unsafe { to.add(at).cast::<[u8; PAIR]>().write(constant.to_array()) };
                    }
                } else if fits && (offset.wrapping_add(lowest) as usize) < readable {
                    let from = input.as_ptr().wrapping_offset(offset);
                    let mut bytes = constant;
                    // SAFETY: `reads` lies within the input. Each store begins within the block,
                    // and there is room for that and a spill.
                    unsafe {
                        for step in before {
                            step.run::<S, CONSTANTS>(from, to, constant, &mut bytes);
                        }
                        if copies {
                            copy(from, to.add(copy_at), copied);
                        }
                        for step in after {
                            step.run::<S, CONSTANTS>(from, to, constant, &mut bytes);
                        }
                    }
                } else {
                    // SAFETY: `new` found no gap in a block, and `done` counts whole ones.
                    unsafe { out.advance(done) };
                    match entry {
                        CONSTANT_BLOCK => out.fill(self.constant, len),
                        _ => self.run_front(input, offset, len, out),
                    }
                    (start, room, done) = (out.next(), out.room(), 0);
                    continue;
                }
                done += len;
            }
            base = base.wrapping_add(blocks.step);
        }
        // SAFETY: as above.
        unsafe { out.advance(done) };
    }

    /// Appends the first `len` bytes of one block, with each access checked by itself.
    #[inline(never)]
    pub fn run_front(&self, input: &[u8], offset: isize, len: usize, out: &mut Writer) {
        let (before, after) = self.steps.split_at(self.before);
        let copied = self.copy.end.min(len).saturating_sub(self.copy.start);
        vectorized!(simd => {
            self.checked_steps(simd, before, (input, offset), self.copy.start.min(len), out);
            if copied > 0 {
                out.copy(&input[offset as usize..][..copied]);
            }
            self.checked_steps(simd, after, (input, offset), len, out);
        });
    }

    /// Appends what the steps write below `end`.
    #[inline(always)]
    fn checked_steps<S: Simd>(
        &self,
        simd: S,
        steps: &[Step],
        (input, offset): (&[u8], isize),
        end: usize,
        out: &mut Writer,
    ) {
        let constant: Pair<S> = u64x4::splat(simd, self.constant).bitcast();
        let mut bytes = constant;
        for (index, step) in steps.iter().enumerate() {
            let Some(left) = end.checked_sub(step.to as usize).filter(|&left| left > 0) else {
                break;
            };
            let at = |vector: usize| offset + step.from[vector] as isize;
            let loaded = pair(simd, [load(input, at(0)), load(input, at(1))]);
            step.blend::<S, true>(loaded, constant, &mut bytes);
            let own = steps.get(index + 1).map_or(PAIR, |next| (next.to - step.to) as usize);
            out.push_front_of(bytes.to_array(), own.min(left));
        }
    }
}

impl Step {
    #[inline(always)]
    fn blend<S: Simd, const CONSTANTS: bool>(
        &self,
        loaded: Pair<S>,
        constant: Pair<S>,
        bytes: &mut Pair<S>,
    ) {
        let indices = Pair::load_array(loaded.simd, self.indices);
        let skipped = indices.bitcast::<i8x32<S>>().simd_lt(0);
        *bytes = skipped.select(*bytes, loaded.swizzle_dyn_within_blocks(indices));
        if CONSTANTS {
            *bytes = indices.simd_eq(CONSTANT).select(constant, *bytes);
        }
    }

    /// # Safety
    ///
    /// A vector must be readable at each of the step's offsets from `from`, and a pair writable at
    /// its offset from `to`.
    #[inline(always)]
    unsafe fn run<S: Simd, const CONSTANTS: bool>(
        &self,
        from: *const u8,
        to: *mut u8,
        constant: Pair<S>,
        bytes: &mut Pair<S>,
    ) {
        let [low, high] = [self.from[0], self.from[1]].map(|at| from.wrapping_offset(at as isize));
        prefetch(low, AHEAD);
        // SAFETY: the caller's promise. Byte arrays need no alignment.
        unsafe {
            let loaded = [low.cast::<[u8; VECTOR]>().read(), high.cast::<[u8; VECTOR]>().read()];
            self.blend::<S, CONSTANTS>(pair(constant.simd, loaded), constant, bytes);
            to.add(self.to as usize).cast::<[u8; PAIR]>().write(bytes.to_array());
        }
    }
}

/// Copies one of many rows. `memcpy` costs a short one its call, and is slow on a long one whose
/// source and target are not aligned alike.
///
/// # Safety
///
/// `len` bytes, and at least a pair, must be readable at `from` and writable at `to`.
#[inline(always)]
unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise. The last piece ends with the row, and overlaps the one before.
    unsafe {
        if len > LINE {
            copy_piece::<LINE>(from, to, 0);
            let mut at = if len > LONG_COPY { LINE - to.addr() % LINE } else { LINE };
            while at + LINE < len {
                copy_piece::<LINE>(from, to, at);
                at += LINE;
            }
            copy_piece::<LINE>(from, to, len - LINE);
        } else {
            copy_piece::<PAIR>(from, to, 0);
            if len > PAIR {
                copy_piece::<PAIR>(from, to, len - PAIR);
            }
        }
    }
}

/// # Safety
///
/// `N` bytes from `at` must be readable at `from`, and writable at `to`.
#[inline(always)]
unsafe fn copy_piece<const N: usize>(from: *const u8, to: *mut u8, at: usize) {
    prefetch(from, at as isize + AHEAD);
    // SAFETY: the caller's promise. Byte arrays need no alignment.
    unsafe { to.add(at).cast::<[u8; N]>().write(from.add(at).cast::<[u8; N]>().read()) };
}

/// Any address will do: it is only a hint. Rust has no stable form of it for other processors.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(crate) fn prefetch(base: *const u8, offset: isize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, and it neither reads a value nor faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(base.wrapping_offset(offset).cast());
    }
}

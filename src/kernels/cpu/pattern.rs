//! A small block of a gather, compiled to byte shuffles.
//!
//! Short rows and narrow borders would cost a branch or a call for every few elements. Every such
//! block reads its input in the same way, so that is worked out once, as a list of steps that each
//! load a vector, shuffle it and store it.

use std::{mem::MaybeUninit, ops::Range};

use fearless_simd::{Level, Simd, dispatch, prelude::*, u8x16};

use super::{
    gather::{Spot, element, fills_with, splat},
    prefetch::{AHEAD, copy_row, prefetch},
};
use crate::kernels::{
    Edge, Padding,
    source::{Reach, SourceAxis},
};

const VECTOR: usize = 16;
/// A contiguous run of this many bytes is copied instead.
const COPIED_FROM: usize = 32;
/// The most elements in a block of several axes. Its steps stay in the L1 cache.
const BLOCK_ELEMENTS: usize = 256;
/// The groups that take a step together.
const BATCH: usize = 8;
/// The bytes that tiny blocks are grouped up to.
const GROUP: usize = 128;
/// The most bytes in a plane whose rows are listed. A larger one has little to gain.
const SMALL_PLANE: usize = 16 << 10;
/// Working out an element takes about as long as moving this many.
const PAYS_AFTER: usize = 64;

pub(super) struct Pattern {
    /// The first axis of a block.
    pub depth: usize,
    /// How many consecutive blocks the steps cover.
    group: usize,
    /// The bytes that the steps and the interior write.
    len: usize,
    /// The runs of rows in a small plane, or none if the steps cover the whole block.
    plane: Vec<Lines>,
    before: Vec<Step>,
    /// The outputs that are a plain copy of the input from its offset on, in bytes.
    interior: Range<usize>,
    after: Vec<Step>,
    /// The bytes that a group reads, from its offset.
    reads: Range<isize>,
}

/// Rows of a plane whose sources are `step` elements apart, or that hold one constant.
struct Lines {
    first: Spot,
    step: isize,
    count: usize,
}

#[derive(Clone, Copy)]
struct Step {
    from: isize,
    to: usize,
    /// For each byte stored, which one of those loaded it is. Out of range gives zero.
    shuffle: [u8; VECTOR],
    fill: [u8; VECTOR],
}

impl Pattern {
    /// The pattern for the innermost axes, if it pays. The first axis must be direct.
    pub fn new<const W: usize>(axes: &[SourceAxis], ends: &[i64]) -> Option<Self> {
        let budget = axes.iter().map(|axis| axis.len).product::<usize>() / PAYS_AFTER;
        let mut depth = axes.len() - 1;
        let row = axes[depth];
        let short = match (row.is_direct(), row.stride) {
            (true, 1) => row.len * W < COPIED_FROM,
            (true, _) => row.len <= BLOCK_ELEMENTS / 4,
            (false, _) => true,
        };
        if !short || budget < VECTOR {
            return None;
        }
        let (mut len, mut interior) = (row.len, interior::<W>(&axes[depth..]));
        while depth > 1 && interior.is_empty() {
            let wider = (len * axes[depth - 1].len, self::interior::<W>(&axes[depth - 1..]));
            if wider.0 - wider.1.len() > BLOCK_ELEMENTS.min(budget) {
                break;
            }
            (len, interior) = wider;
            depth -= 1;
        }
        // Along a direct axis, enough tiny blocks go together to fill whole vectors.
        let parent = axes[depth - 1];
        let most = if parent.is_direct() && interior.is_empty() {
            (GROUP / W / len).max(VECTOR / W).min(budget / len)
        } else {
            1
        };
        let group = 1 << most.clamp(1, (parent.len / 4).max(1)).ilog2();
        if len * group - interior.len() > budget {
            return None;
        }

        let mut block = vec![SourceAxis::direct(group, parent.stride)];
        block.extend_from_slice(&axes[depth..]);
        let len = len * group;
        let [before, after] =
            [0..interior.start, interior.end..len].map(|range| steps::<W>(&block, ends, range));
        let starts = before.iter().chain(&after).map(|step| step.from);
        let mut reads = starts.fold(0..(interior.len() * W) as isize, |reads, from| {
            reads.start.min(from)..reads.end.max(from + VECTOR as isize)
        });
        let mut plane = Vec::new();
        if !interior.is_empty()
            && parent.len * len * W <= SMALL_PLANE
            && is_listable(&axes[depth - 1..])
        {
            let lines = parent.segments(0..parent.len, &[]).map(|segment| {
                let (first, step) = Spot::At(0).follow(&parent, segment.origin);
                Lines { first, step, count: segment.len }
            });
            (plane, depth) = (lines.collect(), depth - 1);
            let Reach::Padded(pad) = parent.reach else { unreachable!("it is listable") };
            let last = (pad.kept as isize - 1) * parent.stride * W as isize;
            reads = reads.start + last.min(0)..reads.end + last.max(0);
        }
        let interior = interior.start * W..interior.end * W;
        Some(Self { depth, group, len: len * W, plane, before, interior, after, reads })
    }

    /// Writes as many of `count` blocks as leave room for whole vectors, and returns how many.
    /// The blocks' offsets in `input` are `step` apart. Up to a vector after them is overwritten.
    pub fn run<const W: usize>(
        &self,
        input: &[[u8; W]],
        offset: isize,
        step: isize,
        count: usize,
        out: &mut [MaybeUninit<[u8; W]>],
    ) -> usize {
        let (offset, step) = (offset * W as isize, step * (self.group * W) as isize);
        let len = self.len * self.plane.iter().map(|lines| lines.count).sum::<usize>().max(1);
        let readable = |group: usize| {
            let offset = offset + group as isize * step;
            offset + self.reads.start >= 0 && offset + self.reads.end <= size_of_val(input) as isize
        };
        let mut groups = if readable(0) { count >> self.group.ilog2() } else { 0 };
        while groups > 0 && !(readable(groups - 1) && groups * len + VECTOR <= size_of_val(out)) {
            groups -= 1;
        }
        let from = input.as_ptr().cast::<u8>().wrapping_offset(offset);
        dispatch!(Level::new(), simd => {
            let whole = [Lines { first: Spot::At(0), step: step / W as isize, count: groups }];
            let (planes, plane) = if self.plane.is_empty() { (1, &whole[..]) } else { (groups, &self.plane[..]) };
            let mut done = 0;
            for from in (0..planes).map(|index| from.wrapping_offset(index as isize * step)) {
                for lines in plane {
                    let (out, len) = (&mut out[done..], lines.count * self.len / W);
                    match lines.first {
                        // SAFETY: the first and the last group read within `input`, and the others
                        // lie between them. `out` has room for them all, and for the last spill.
                        Spot::At(at) => unsafe {
                            let [first, step] = [at, lines.step].map(|by| by * W as isize);
                            let to = out.as_mut_ptr().cast();
                            self.apply(simd, from.wrapping_offset(first), step, to, lines.count);
                        },
                        Spot::Fill(bits) => splat(element(bits), len, out),
                    }
                    done += len;
                }
            }
        });
        groups * self.group
    }

    /// # Safety
    ///
    /// What the steps and the interior read must be readable from each group's offset, and `to`
    /// writable for `groups * self.len + VECTOR` bytes.
    #[inline(always)]
    unsafe fn apply<S: Simd>(
        &self,
        simd: S,
        mut from: *const u8,
        step: isize,
        mut to: *mut u8,
        groups: usize,
    ) {
        let (len, copied, mut left) = (self.len, self.interior.len(), groups);
        // Where no store spills, their order is free, and a step's tables can stay in registers.
        while left >= BATCH && copied == 0 && self.after.len() * VECTOR == len {
            for each in &self.after {
                let each = *each;
                for group in 0..BATCH {
                    // SAFETY: as below, for one of the groups that are left.
                    unsafe {
                        each.apply(
                            simd,
                            from.wrapping_offset(group as isize * step),
                            to.add(group * len),
                        )
                    };
                }
            }
            (from, to) =
                (from.wrapping_offset(BATCH as isize * step), to.wrapping_add(BATCH * len));
            left -= BATCH;
        }
        // The usual pad, with its tables in registers.
        if let (&[before], &[after]) = (&self.before[..], &self.after[..]) {
            let interior = self.interior.start;
            for _ in 0..left {
                // SAFETY: as below.
                unsafe {
                    before.apply(simd, from, to);
                    copy_row(from, to.add(interior), copied);
                    after.apply(simd, from, to);
                }
                (from, to) = (from.wrapping_offset(step), to.wrapping_add(len));
            }
            return;
        }
        for _ in 0..left {
            // SAFETY: the caller's promise, and each store begins within the group.
            unsafe {
                for step in &self.before {
                    step.apply(simd, from, to);
                }
                if copied > 0 {
                    copy_row(from, to.add(self.interior.start), copied);
                }
                for step in &self.after {
                    step.apply(simd, from, to);
                }
            }
            (from, to) = (from.wrapping_offset(step), to.wrapping_add(len));
        }
    }
}

impl Step {
    /// # Safety
    ///
    /// A vector must be readable at `from + self.from`, and writable at `to + self.to`.
    #[inline(always)]
    unsafe fn apply<S: Simd>(&self, simd: S, from: *const u8, to: *mut u8) {
        prefetch(from, self.from + AHEAD);
        // SAFETY: the caller's promise. Byte arrays need no alignment.
        let loaded = unsafe { from.wrapping_offset(self.from).cast::<[u8; VECTOR]>().read() };
        let [loaded, shuffle, fill] = [loaded, self.shuffle, self.fill].map(
            #[inline(always)]
            |bytes| u8x16::load_array(simd, bytes),
        );
        let stored = loaded.swizzle_dyn_precise(shuffle) | fill;
        // SAFETY: as above.
        unsafe { to.add(self.to).cast::<[u8; VECTOR]>().write(stored.to_array()) };
    }
}

/// Whether the first axis is padded, and its constants fill whole rows of the others.
fn is_listable(axes: &[SourceAxis]) -> bool {
    match axes[0].reach {
        Reach::Padded(Padding { edge: Edge::Constant(fills), kept, .. }) => {
            kept > 0
                && fills.iter().all(|&bits| axes[1..].iter().all(|axis| fills_with(axis, bits)))
        }
        reach => matches!(reach, Reach::Padded(_)),
    }
}

/// The outputs of a padded block that are one contiguous run of the input, if it is worth a copy.
fn interior<const W: usize>(block: &[SourceAxis]) -> Range<usize> {
    let cell = match block {
        [_] => 1,
        [_, cell] if cell.is_direct() && cell.stride == 1 => cell.len,
        _ => return 0..0,
    };
    match block[0].reach {
        Reach::Padded(pad)
            if block[0].stride == cell as isize && pad.kept * cell * W >= COPIED_FROM =>
        {
            pad.before * cell..(pad.before + pad.kept) * cell
        }
        _ => 0..0,
    }
}

/// Covers the outputs in `range` with steps, each taking as many as one load can serve.
fn steps<const W: usize>(block: &[SourceAxis], ends: &[i64], range: Range<usize>) -> Vec<Step> {
    let mut spots = Vec::with_capacity(range.len());
    locate(block, ends, Spot::At(0), range.clone(), &mut spots);
    let lanes = VECTOR / W;
    let (mut steps, mut done) = (Vec::with_capacity(spots.len().div_ceil(lanes)), 0);
    while done < spots.len() {
        let (mut low, mut high) = (isize::MAX, isize::MIN);
        let fits = |spot: &&Spot| match **spot {
            Spot::At(at) if high.max(at) - low.min(at) >= lanes as isize => false,
            Spot::At(at) => {
                (low, high) = (low.min(at), high.max(at));
                true
            }
            Spot::Fill(_) => true,
        };
        let taken = spots[done..].iter().take(lanes).take_while(fits).count();
        let low = if low > high { 0 } else { low };
        let mut step = Step {
            from: low * W as isize,
            to: (range.start + done) * W,
            shuffle: [0x80; VECTOR],
            fill: [0; VECTOR],
        };
        for (lane, spot) in spots[done..done + taken].iter().enumerate() {
            match *spot {
                Spot::At(at) => {
                    step.shuffle.as_chunks_mut::<W>().0[lane] =
                        std::array::from_fn(|i| ((at - low) as usize * W + i) as u8)
                }
                Spot::Fill(bits) => step.fill.as_chunks_mut::<W>().0[lane] = element(bits),
            }
        }
        steps.push(step);
        done += taken;
    }
    steps
}

/// Appends the spot of each output in `range`.
fn locate(
    axes: &[SourceAxis],
    ends: &[i64],
    spot: Spot,
    range: Range<usize>,
    spots: &mut Vec<Spot>,
) {
    let (axis, inner) = axes.split_first().expect("a block has an axis");
    let block: usize = inner.iter().map(|axis| axis.len).product();
    let mut index = range.start / block;
    for segment in axis.segments(index..range.end.div_ceil(block), ends) {
        let (first, step) = spot.follow(axis, segment.origin);
        for spot in (0..segment.len).map(|i| first.moved(i as isize * step)) {
            let start = index * block;
            match inner {
                [] => spots.push(spot),
                _ => locate(
                    inner,
                    ends,
                    spot,
                    range.start.saturating_sub(start)..block.min(range.end - start),
                    spots,
                ),
            }
            index += 1;
        }
    }
}

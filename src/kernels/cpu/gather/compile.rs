//! Turns the innermost axes of a gather into a program, and the next ones into a table.

use std::ops::Range;

use smallvec::SmallVec;

use super::spot::{Spot, constants};
use crate::{
    kernels::{
        cpu::memory::{
            dtype::repeated,
            program::{AHEAD, IN_REGISTERS, Program, Step, Table},
            vector::{NO_BYTE, PAIR, VECTOR},
        },
        trace,
    },
    layout::{MappedAxis, strides},
    task::Rule,
};

/// Below this many bytes, nothing is compiled.
pub(super) const COMPILED_FROM: usize = 2 << 10;
/// A contiguous run of this many bytes is a block by itself, which one store mostly fills.
const CELL_FROM: usize = 24;
/// The interior of a padded row is copied if it has this many bytes, and shuffled otherwise.
const COPIED_FROM: usize = 96;
/// A smaller block takes the next axis in, or goes in groups.
const SMALL_BLOCK: usize = 32;
/// For each element that is worked out, and each entry of a table, this many bytes must be moved.
/// That keeps their time, and their memory, to a small share of the whole.
const BYTES_PER_ENTRY: usize = 1024;
/// So many elements may be worked out for any gather that is compiled.
const FEWEST_ENTRIES: usize = 64;
/// With more, the steps or the table would take a large part of the L1 cache.
const MOST_ENTRIES: usize = 2048;

pub(super) struct Compiled {
    /// The first axis of a block.
    pub depth: usize,
    pub block: Program,
    /// How many blocks go together where they follow each other along the axis before, and how.
    pub group: Option<(usize, Program)>,
    /// The first of some axes before the block's, and the offset of each block along them.
    pub table: Option<(usize, Table)>,
}

struct Compiler<'a> {
    width: usize,
    ends: &'a [i64],
    constant: u64,
}

impl Compiled {
    /// `None` if it would not pay, or if the axes have different constants. It may take `spare`
    /// times the usual share of the gather's memory.
    pub fn new(axes: &[MappedAxis], width: usize, ends: &[i64], spare: usize) -> Option<Self> {
        let len = |axes: &[MappedAxis]| axes.iter().map(MappedAxis::len).product::<usize>();
        let bytes = len(axes) * width;
        let constant = constants(axes).next().unwrap_or(0);
        if bytes < COMPILED_FROM || constants(axes).any(|other| other != constant) {
            return None;
        }
        let budget = (bytes / BYTES_PER_ENTRY * spare).clamp(FEWEST_ENTRIES, MOST_ENTRIES);
        let compiler = Compiler { width, ends, constant: repeated(constant, width) };
        let affordable = |axes: &[MappedAxis]| {
            let copied = compiler.copied(axes).len() * len(axes.get(1..).unwrap_or_default());
            len(axes) - copied <= budget && is_near(axes, width)
        };

        let mut depth = axes.len();
        let is_small = |depth: usize| {
            let block = &axes[depth..];
            len(block) * width < SMALL_BLOCK && compiler.copied(block).is_empty()
        };
        // A long axis that is read in order is better cut into groups.
        let is_grouped = |depth: usize| {
            axes[depth - 1].is_direct()
                && len(&axes[depth - 1..]) * width > 2 * IN_REGISTERS
                && compiler.copied(&axes[depth - 1..]).is_empty()
        };
        while depth > 0 && is_small(depth) && !is_grouped(depth) && affordable(&axes[depth - 1..]) {
            depth -= 1;
        }
        // Short cells along a padded axis make one longer copy, with the border's in steps.
        if let [.., _, padded, cell] = axes
            && depth + 1 == axes.len()
            && (padded.len() - compiler.copied(&axes[depth - 1..]).len()) * cell.len() * width
                <= 2 * IN_REGISTERS
            && !compiler.copied(&axes[depth - 1..]).is_empty()
            && affordable(&axes[depth - 1..])
        {
            depth -= 1;
        }
        let (outer, block) = axes.split_at(depth);
        let parent = outer.last()?;
        // A row of single elements that are not read in turn is left to the walk's own loops.
        let in_turn = !matches!(parent.map.rule, Rule::Runs { .. }) && parent.stride != 0;
        if block.is_empty() && !(in_turn && parent.stride != 1) {
            return None;
        }
        let mut compiled = Self { depth, block: compiler.program(block), group: None, table: None };
        let bytes = len(block) * width;
        compiled.block.ahead = ahead(outer, bytes, width);
        // A block that would leave much of its last store idle goes in groups too, if it can.
        let is_ragged = 2 * bytes <= IN_REGISTERS
            && !bytes.is_multiple_of(PAIR)
            && compiler.copied(block).is_empty();
        if is_small(depth)
            || (is_ragged && parent.is_direct() && parent.len() * bytes > 8 * IN_REGISTERS)
        {
            let count = (IN_REGISTERS / bytes).min(parent.len());
            let mut group =
                SmallVec::<[_; 6]>::from_elem(MappedAxis::direct(count, parent.stride), 1);
            group.extend_from_slice(block);
            if count > 1 && !matches!(parent.map.rule, Rule::Runs { .. }) && is_near(&group, width)
            {
                trace("gather: groups");
                compiled.group = Some((count, compiler.program(&group)));
                return Some(compiled);
            }
        }
        let listed = (1..depth).find(|&first| {
            len(&outer[first..]) <= budget.min(len(outer) / 4) && is_near(&outer[first..], width)
        });
        compiled.table = listed.map(|first| (first, compiler.table(&outer[first..])));
        trace(if listed.is_some() { "gather: table" } else { "gather: blocks" });
        Some(compiled)
    }
}

/// The bytes from the input of a block to that of one about [`AHEAD`] bytes later in the output,
/// where the blocks' axes skip through the input.
fn ahead(outer: &[MappedAxis], mut bytes: usize, width: usize) -> isize {
    for axis in outer.iter().rev() {
        let steps = (AHEAD as usize).div_ceil(bytes);
        if bytes > 2 * AHEAD as usize {
            break;
        }
        if axis.len() >= 4 * steps && axis.stride.unsigned_abs() * width > bytes {
            return steps as isize * axis.stride * width as isize;
        }
        bytes *= axis.len();
    }
    AHEAD
}

/// Whether the offsets along these axes fit an `i32`, in bytes.
fn is_near(axes: &[MappedAxis], width: usize) -> bool {
    let span = strides::span(axes.iter().map(|axis| (axis.map.input.max(1), axis.stride)));
    span.len() < i32::MAX as usize / width
}

impl Compiler<'_> {
    /// The outputs of a block's first axis that are one contiguous run of the input, from its
    /// offset on, if that is worth a copy.
    fn copied(&self, block: &[MappedAxis]) -> Range<usize> {
        let (axis, cell) = match block {
            [axis] => (axis, 1),
            [axis, cell] if cell.is_direct() && cell.stride == 1 => (axis, cell.len()),
            _ => return 0..0,
        };
        let (run, from) = match axis.map.rule {
            Rule::Keep => (0..axis.len(), CELL_FROM),
            Rule::Pad { padding, .. } => (padding.interior(axis.len()), COPIED_FROM),
            Rule::Slice { .. } | Rule::Repeat { .. } | Rule::Runs { .. } => return 0..0,
        };
        if axis.stride == cell as isize && run.len() * cell * self.width >= from {
            run
        } else {
            0..0
        }
    }

    fn program(&self, block: &[MappedAxis]) -> Program {
        let (len, copied) = (block.first().map_or(1, MappedAxis::len), self.copied(block));
        let cell = self.width * block.iter().skip(1).map(MappedAxis::len).product::<usize>();
        let mut pairs =
            Pairs { width: self.width, steps: Vec::new(), sources: 1, spots: SmallVec::new() };
        pairs.steps.reserve_exact(
            (copied.start * cell).div_ceil(PAIR) + ((len - copied.end) * cell).div_ceil(PAIR),
        );
        for part in [0..copied.start, copied.end..len].into_iter().filter(|part| !part.is_empty()) {
            Spot::At(0).for_each(block, part, self.ends, &mut |spot| pairs.push(spot));
            pairs.end_pair();
        }
        let copy = copied.start * cell..copied.end * cell;
        Program::new(pairs.steps, pairs.sources, copy, len * cell, self.constant)
    }

    fn table(&self, axes: &[MappedAxis]) -> Table {
        let mut table = Table::with_capacity(axes.iter().map(MappedAxis::len).product());
        Spot::At(0).for_each(axes, 0..axes[0].len(), self.ends, &mut |spot| {
            table.push(spot.offset().map(|offset| (offset * self.width as isize) as i32));
        });
        table
    }
}

/// Turns the spots of consecutive outputs into steps, a pair at a time.
struct Pairs {
    width: usize,
    steps: Vec<Step>,
    /// The steps of each pair.
    sources: usize,
    /// The offsets of the pair at hand. A constant has none.
    spots: SmallVec<[Option<isize>; PAIR]>,
}

impl Pairs {
    const IDLE: Step = Step { from: [0; 2], indices: [NO_BYTE; PAIR] };

    #[inline]
    fn push(&mut self, spot: Spot) {
        self.spots.push(spot.offset());
        if self.spots.len() * self.width == PAIR {
            self.end_pair();
        }
    }

    /// Each step loads, for either vector, the lowest element that is still missing, and takes all
    /// others that come with it.
    fn end_pair(&mut self) {
        if self.spots.is_empty() {
            return;
        }
        let (width, lanes) = (self.width, VECTOR >> self.width.ilog2());
        let mut steps = SmallVec::<[Step; 4]>::new();
        for (vector, spots) in self.spots.chunks(lanes).enumerate() {
            let (mut lowest, mut index) = (spots.iter().flatten().copied().min(), 0);
            while let Some(from) = lowest.take() {
                if index == steps.len() {
                    steps.push(Self::IDLE);
                }
                let step = &mut steps[index];
                step.from[vector] = (from * width as isize) as i32;
                for (lane, at) in
                    spots.iter().enumerate().filter_map(|(lane, at)| Some((lane, (*at)?)))
                {
                    if at - from >= lanes as isize {
                        lowest = Some(lowest.map_or(at, |lowest: isize| lowest.min(at)));
                    } else if at >= from {
                        let (first, to) =
                            ((at - from) as usize * width, vector * VECTOR + lane * width);
                        (0..width).for_each(|byte| step.indices[to + byte] = (first + byte) as u8);
                    }
                }
                index += 1;
            }
        }
        self.spots.clear();
        if steps.len() > self.sources {
            let more = std::iter::repeat_n(Self::IDLE, steps.len() - self.sources);
            let widened = self
                .steps
                .chunks(self.sources)
                .flat_map(|old| old.iter().copied().chain(more.clone()));
            (self.steps, self.sources) = (widened.collect(), steps.len());
        }
        steps.resize(self.sources, Self::IDLE);
        self.steps.extend_from_slice(&steps);
    }
}

//! Turns the innermost axes of a gather into a program, and the next ones into a table.

use std::ops::Range;

use smallvec::SmallVec;

use super::spot::{Spot, constants};
use crate::{
    kernels::{
        cpu::memory::{
            dtype::repeated,
            program::{CONSTANT, CONSTANT_BLOCK, KEEP, Program, Step},
            vector::{PAIR, VECTOR},
        },
        trace,
    },
    layout::{MappedAxis, strides},
    task::Rule,
};

/// Below this many bytes, nothing is compiled.
const COMPILED_FROM: usize = 2 << 10;
/// A contiguous run of this many bytes is a block by itself, which one store mostly fills.
const CELL_FROM: usize = 24;
/// The interior of a padded row is copied if it has this many bytes, and shuffled otherwise.
const COPIED_FROM: usize = 96;
/// A smaller block takes the next axis in, or goes in groups.
const SMALL_BLOCK: usize = 32;
/// The bytes that a group grows to at most, unless it needs more to end with a whole store.
const GROUP: usize = 128;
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
    pub table: Option<(usize, Vec<i32>)>,
}

struct Compiler<'a> {
    width: usize,
    ends: &'a [i64],
    constant: u64,
}

impl Compiled {
    /// `None` if it would not pay, or if the axes have different constants.
    pub fn new(axes: &[MappedAxis], width: usize, ends: &[i64]) -> Option<Self> {
        let len = |axes: &[MappedAxis]| axes.iter().map(MappedAxis::len).product::<usize>();
        let bytes = len(axes) * width;
        let constant = constants(axes).next().unwrap_or(0);
        if bytes < COMPILED_FROM || constants(axes).any(|other| other != constant) {
            return None;
        }
        let budget = (bytes / BYTES_PER_ENTRY).clamp(FEWEST_ENTRIES, MOST_ENTRIES);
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
                && len(&axes[depth - 1..]) * width > 2 * GROUP
                && compiler.copied(&axes[depth - 1..]).is_empty()
        };
        while depth > 0 && is_small(depth) && !is_grouped(depth) && affordable(&axes[depth - 1..]) {
            depth -= 1;
        }
        let (outer, block) = axes.split_at(depth);
        let parent = outer.last()?;
        let mut compiled = Self { depth, block: compiler.program(block), group: None, table: None };
        if is_small(depth) {
            // A row of single elements that are not read in turn is left to the walk's own loops.
            let in_turn = !matches!(parent.map.rule, Rule::Runs { .. }) && parent.stride != 0;
            if block.is_empty() && !(in_turn && parent.stride != 1) {
                return None;
            }
            let bytes = len(block) * width;
            let whole = PAIR >> bytes.trailing_zeros();
            let count =
                if whole * bytes <= GROUP { GROUP / (whole * bytes) * whole } else { whole };
            let count = if count * len(block) <= budget { count } else { GROUP / bytes };
            let count = count.min(budget / len(block)).min(parent.len());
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
        let mut steps = Vec::new();
        for part in [0..copied.start, copied.end..len].into_iter().filter(|part| !part.is_empty()) {
            let (mut spots, mut to) = (SmallVec::<[Spot; PAIR]>::new(), part.start * cell);
            Spot::At(0).for_each(block, part, self.ends, &mut |spot| {
                spots.push(spot);
                if spots.len() * self.width == PAIR {
                    self.store(&spots, to, &mut steps);
                    spots.clear();
                    to += PAIR;
                }
            });
            if !spots.is_empty() {
                self.store(&spots, to, &mut steps);
            }
        }
        Program::new(steps, copied.start * cell..copied.end * cell, len * cell, self.constant)
    }

    /// Appends the steps that store these elements at `to`. Each loads, for either vector, the
    /// lowest element that is still missing, and takes all others that come with it.
    fn store(&self, spots: &[Spot], to: usize, steps: &mut Vec<Step>) {
        let (width, lanes) = (self.width, VECTOR / self.width);
        let blank = Step { from: [0; 2], to: to as u32, indices: [KEEP; PAIR] };
        let first = steps.len();
        steps.push(blank);
        for (vector, spots) in spots.chunks(lanes).enumerate() {
            let offsets = || {
                spots
                    .iter()
                    .filter_map(|spot| if let Spot::At(at) = spot { Some(*at) } else { None })
            };
            let (mut lowest, mut index) = (offsets().min(), first);
            while let Some(from) = lowest {
                if index == steps.len() {
                    steps.push(blank);
                }
                let step = &mut steps[index];
                step.from[vector] = (from * width as isize) as i32;
                for (spot, indices) in
                    spots.iter().zip(step.indices[vector * VECTOR..].chunks_mut(width))
                {
                    if let Spot::At(at) = spot
                        && (0..lanes as isize).contains(&(at - from))
                    {
                        let bytes = ((at - from) as usize * width) as u8..;
                        indices.iter_mut().zip(bytes).for_each(|(index, byte)| *index = byte);
                    }
                }
                (lowest, index) =
                    (offsets().filter(|&at| at >= from + lanes as isize).min(), index + 1);
            }
        }
        for (spot, indices) in spots.iter().zip(steps[first].indices.chunks_mut(width)) {
            if let Spot::Fill(_) = spot {
                indices.fill(CONSTANT);
            }
        }
    }

    fn table(&self, axes: &[MappedAxis]) -> Vec<i32> {
        let mut table = Vec::with_capacity(axes.iter().map(MappedAxis::len).product());
        Spot::At(0).for_each(axes, 0..axes[0].len(), self.ends, &mut |spot| {
            table.push(match spot {
                Spot::At(offset) => (offset * self.width as isize) as i32,
                Spot::Fill(_) => CONSTANT_BLOCK,
            });
        });
        table
    }
}

//! Turns the innermost axes of a gather into a program, and the next ones into a table.

use std::ops::Range;

use smallvec::SmallVec;

use super::spot::{Spot, constants};
use crate::{
    kernels::{
        cpu::memory::{
            dtype::repeated,
            prefetch::AHEAD,
            program::{IN_REGISTERS, Program, STEPS_IN_REGISTERS, Series, Step, Table},
            vector::{PAIR, VECTOR},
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
/// A smaller block goes in groups. One that does not even fill a vector takes the next axis in.
const SMALL_BLOCK: usize = 32;
/// For each element that is worked out, and each entry of a table, this many bytes must be moved.
/// That keeps their time, and their memory, to a small share of the whole.
const BYTES_PER_ENTRY: usize = 1024;
/// So many elements may be worked out for any gather that is compiled.
const FEWEST_ENTRIES: usize = 64;
/// With more, the steps or the table would take a large part of the L1 cache.
const MOST_ENTRIES: usize = 2048;
/// An element may take a whole step. So many of the budget's entries pay for the memory of one.
const ENTRIES_PER_STEP: usize = 8;
/// The steps that any program may have.
const FEWEST_STEPS: usize = 32;

pub(super) struct Compiled {
    /// The first axis of a block.
    pub depth: usize,
    pub block: Program,
    /// How many blocks go together where they follow each other along the axis before, and how.
    pub group: Option<(usize, Program)>,
    /// That whole axis as groups, if it is read in order.
    series: Option<Series>,
    /// The first of some axes before the [unit](Self::unit), and the offset of each unit along them.
    pub table: Option<(usize, Table)>,
}

struct Compiler<'a> {
    width: usize,
    ends: &'a [i64],
    constant: u64,
    most_steps: usize,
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
        let most_steps = (budget / ENTRIES_PER_STEP).max(FEWEST_STEPS);
        let compiler = Compiler { width, ends, constant: repeated(constant, width), most_steps };
        let affordable = |axes: &[MappedAxis]| {
            let copied = compiler.copied(axes).len() * len(axes.get(1..).unwrap_or_default());
            len(axes) - copied <= budget && is_near(axes, width)
        };

        let mut depth = axes.len();
        let is_below = |bytes: usize, depth: usize| {
            let block = &axes[depth..];
            len(block) * width < bytes && compiler.copied(block).is_empty()
        };
        // A long axis that is read in order is better cut into groups.
        let is_grouped = |depth: usize| {
            axes[depth - 1].is_direct()
                && len(&axes[depth - 1..]) * width > IN_REGISTERS
                && compiler.copied(&axes[depth - 1..]).is_empty()
        };
        while depth > 0
            && is_below(VECTOR, depth)
            && !is_grouped(depth)
            && affordable(&axes[depth - 1..])
        {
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
        let program = loop {
            match compiler.program(&axes[depth..]) {
                Some(program) => break program,
                None => depth += 1,
            }
        };
        let (outer, block) = axes.split_at(depth);
        let parent = outer.last()?;
        // A row of single elements that are not read in turn is left to the walk's own loops.
        let in_turn = !matches!(parent.map.rule, Rule::Runs { .. }) && parent.stride != 0;
        if block.is_empty() && !(in_turn && parent.stride != 1) {
            return None;
        }
        let bytes = len(block) * width;
        let mut compiled = Self { depth, block: program, group: None, series: None, table: None };
        compiled.block.ahead = ahead(outer, bytes, width);
        let listed = |outer: &[MappedAxis]| {
            let most = budget.min(len(outer) / 4);
            (1..outer.len())
                .find(|&first| len(&outer[first..]) <= most && is_near(&outer[first..], width))
        };
        let is_grouped = match parent.map.rule {
            Rule::Keep => {
                // A block that would leave much of its last store idle goes in groups too.
                is_below(SMALL_BLOCK, depth)
                    || (is_below(IN_REGISTERS / 2, depth) && !bytes.is_multiple_of(PAIR))
            }
            Rule::Runs { .. } => false,
            // Each segment of the axis would start its groups anew, so a table is the faster.
            Rule::Slice { .. } | Rule::Repeat { .. } | Rule::Pad { .. } => {
                is_below(VECTOR, depth) || (is_below(SMALL_BLOCK, depth) && listed(outer).is_none())
            }
        };
        if is_grouped
            && let Some((count, mut group)) = compiler.group(parent, block, &compiled.block)
        {
            trace("gather: groups");
            let copies = !compiler.copied(&grouped(count, parent, block)).is_empty();
            group.ahead = compiled.block.ahead;
            compiled.group = Some((count, group));
            if !parent.is_direct() || copies || depth == 1 {
                return Some(compiled);
            }
            trace("gather: series");
            let step = parent.stride * (count * width) as isize;
            compiled.series = Some(Series { step, len: parent.len() * bytes });
        }
        let outer = &axes[..compiled.unit().0];
        compiled.table = listed(outer).map(|first| (first, compiler.table(&outer[first..])));
        trace(if compiled.table.is_some() { "gather: table" } else { "gather: blocks" });
        Some(compiled)
    }

    /// The most that one run of a program writes without help: a block, or a series of groups. With
    /// its first axis.
    pub fn unit(&self) -> (usize, &Program, Option<Series>) {
        match (&self.group, self.series) {
            (Some((_, group)), Some(_)) => (self.depth - 1, group, self.series),
            _ => (self.depth, &self.block, None),
        }
    }
}

/// The axes of `count` blocks that follow each other along `parent`.
fn grouped(count: usize, parent: &MappedAxis, block: &[MappedAxis]) -> SmallVec<[MappedAxis; 6]> {
    let mut group = SmallVec::from_elem(MappedAxis::direct(count, parent.stride), 1);
    group.extend_from_slice(block);
    group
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

    /// `None` if it has too many steps.
    fn program(&self, block: &[MappedAxis]) -> Option<Program> {
        let (len, copied) = (block.first().map_or(1, MappedAxis::len), self.copied(block));
        let cell = self.width * block.iter().skip(1).map(MappedAxis::len).product::<usize>();
        let (width, most) = (self.width, self.most_steps);
        let mut pairs = Pairs { width, most, steps: SmallVec::new(), spots: SmallVec::new() };
        for part in [0..copied.start, copied.end..len].into_iter().filter(|part| !part.is_empty()) {
            Spot::At(0).for_each(block, part, self.ends, &mut |spot| pairs.push(spot));
            pairs.end_pair();
        }
        let copy = copied.start * cell..copied.end * cell;
        (pairs.steps.len() <= most)
            .then(|| Program::new(&pairs.steps, copy, len * cell, self.constant))
    }

    /// The cheapest group along `parent`, unless that is one block by itself, which takes `single`.
    /// Fewer pairs are tried until their steps stay in registers.
    fn group(
        &self,
        parent: &MappedAxis,
        block: &[MappedAxis],
        single: &Program,
    ) -> Option<(usize, Program)> {
        let (mut best, mut pairs) = (None::<(usize, Program)>, STEPS_IN_REGISTERS);
        loop {
            let count = (pairs * PAIR / single.len()).min(parent.len());
            let group = grouped(count, parent, block);
            if count < 2 || !is_near(&group, self.width) {
                return best;
            }
            let Some(program) = self.program(&group) else {
                pairs /= 2;
                continue;
            };
            let fit = (STEPS_IN_REGISTERS / program.sources()).max(1);
            let (blocks, other) = best.as_ref().map_or((1, single), |best| (best.0, &best.1));
            pairs = program.len().div_ceil(PAIR);
            if program.cost() * blocks < other.cost() * count {
                best = Some((count, program));
            }
            if pairs <= fit {
                return best;
            }
            pairs = fit;
        }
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
    /// Once there are more steps, no others are added.
    most: usize,
    steps: SmallVec<[Step; 2 * MOST_ENTRIES / ENTRIES_PER_STEP]>,
    /// The offsets of the pair at hand. A constant has none.
    spots: SmallVec<[Option<isize>; PAIR]>,
}

impl Pairs {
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
        if self.spots.is_empty() || self.steps.len() > self.most {
            return self.spots.clear();
        }
        let (width, lanes) = (self.width, VECTOR >> self.width.ilog2());
        let mut steps = SmallVec::<[Step; 4]>::from_elem(Step::IDLE, 1);
        for (vector, spots) in self.spots.chunks(lanes).enumerate() {
            let (mut lowest, mut index) = (spots.iter().flatten().copied().min(), 0);
            while let Some(from) = lowest.take() {
                if index == steps.len() {
                    steps.push(Step::IDLE);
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
        steps.last_mut().expect("a pair has a step").last = true;
        self.steps.extend_from_slice(&steps);
    }
}

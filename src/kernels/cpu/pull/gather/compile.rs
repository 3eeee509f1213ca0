//! Chooses the axes of a gather's motif and compiles them, and lists the next axes in a table.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::{
    address::{Address, constants},
    motifs::{CONSTANT, OffsetTable, Series},
    program::{IN_REGISTERS, Program, STEPS_IN_REGISTERS},
};
use crate::{
    kernels::{
        cpu::{
            memory::{
                dtype::repeated,
                prefetch::AHEAD,
                vector::{PAIR, VECTOR},
            },
            pull::steps::Step,
        },
        trace,
    },
    layout::{MappedAxis, strides},
    task::Rule,
};

/// A gather of fewer bytes is not compiled.
const COMPILED_FROM: usize = 2 << 10;
/// A contiguous row of this many bytes is copied, since one store of a pair is then mostly used.
const ROW_COPIED_FROM: usize = 24;
/// The interior of a padded row is copied if it has this many bytes, and shuffled otherwise.
const INTERIOR_COPIED_FROM: usize = 96;

/// Compiling must take a small share of a gather's time and memory. So for this many bytes that the
/// gather moves, its *budget* allows one element to be worked out, or one entry of a table.
const BYTES_PER_ENTRY: usize = 1024;
/// The least budget, and the most. With more, the table would take a large part of the L1 cache.
const BUDGETS: [usize; 2] = [64, 2048];
/// An element may need a step to itself. So many entries of the budget pay for the memory of one.
const ENTRIES_PER_STEP: usize = 8;
/// The steps that any program may have.
const FEWEST_STEPS: usize = 32;

/// What is worked out ahead for a gather. A *depth* is the index of an axis.
pub(super) struct Compiled {
    /// The axes from this depth on make a motif.
    pub depth: usize,
    pub motif: Program,
    /// A motif of a few bytes would waste most of each store. This program writes a *group* of them,
    /// wherever they follow each other in order along the axis before the motif's.
    pub group: Option<Program>,
    /// If all of that axis is read in order, the one series of groups that it is.
    whole_axis: Option<Series>,
    /// A depth, and the offset in bytes of each [unit](Self::unit) along the axes from there on.
    pub table: Option<(usize, OffsetTable<Vec<i32>>)>,
}

impl Compiled {
    /// `None` if it would not pay, or if the axes have different constants. It may take `spare`
    /// times the usual budget.
    pub fn new(axes: &[MappedAxis], width: usize, ends: &[i64], spare: usize) -> Option<Self> {
        let (bytes, constant) = (len(axes) * width, constants(axes).next().unwrap_or(0));
        if bytes < COMPILED_FROM || constants(axes).any(|other| other != constant) {
            return None;
        }
        let budget = (bytes / BYTES_PER_ENTRY * spare).clamp(BUDGETS[0], BUDGETS[1]);
        let compiler = Compiler { width, ends, constant: repeated(constant, width), budget };
        // The walk is as fast on a row of single elements that is one copy, one fill, or in runs.
        let row = axes.last()?;
        let is_plain = matches!(row.map.rule, Rule::Runs { .. }) || matches!(row.stride, 0 | 1);
        let deepest = axes.len() - usize::from(is_plain);
        // A motif of all the axes would be written only once.
        let shallowest = Some(compiler.motif_depth(axes)).filter(|&depth| depth > 0)?;
        let (depth, mut motif) = (shallowest..=deepest)
            .find_map(|depth| Some((depth, compiler.program(&axes[depth..])?)))?;
        let (outer, inner) = axes.split_at(depth);
        let parent = &outer[depth - 1];
        motif.ahead = ahead(outer, motif.len(), width);
        let group = compiler.group(outer, inner, &motif);
        let mut compiled = Self { depth, motif, group, whole_axis: None, table: None };
        match &compiled.group {
            None => {
                compiled.table = compiler.table(outer);
                trace(if compiled.table.is_some() { "gather: table" } else { "gather: motifs" });
            }
            Some(group) if parent.is_direct() => {
                trace("gather: series");
                let step = parent.stride * width as isize;
                compiled.whole_axis = Some(compiled.in_groups(group, step, parent.len()));
                compiled.table = compiler.table(&outer[..depth - 1]);
            }
            Some(_) => {}
        }
        Some(compiled)
    }

    /// What stands at each entry of the table: one motif, or a whole axis of them as groups. Gives the
    /// depth of that *unit*, and how it is written.
    pub fn unit(&self) -> (usize, &Program, Series) {
        match (&self.group, self.whole_axis) {
            (Some(group), Some(series)) => (self.depth - 1, group, series),
            _ => (self.depth, &self.motif, Series { step: 0, len: self.motif.len() }),
        }
    }

    /// The series of groups for `count` motifs that are `step` bytes apart.
    pub fn in_groups(&self, group: &Program, step: isize, count: usize) -> Series {
        let together = group.len() / self.motif.len();
        Series { step: step * together as isize, len: count * self.motif.len() }
    }
}

/// The elements that these axes write.
fn len(axes: &[MappedAxis]) -> usize {
    axes.iter().map(MappedAxis::len).product()
}

/// The bytes from the input of a motif of `bytes` to that of one about [`AHEAD`] bytes later in the
/// output. That is further than `AHEAD` if an outer axis skips through the input.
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

struct Compiler<'a> {
    width: usize,
    ends: &'a [i64],
    constant: u64,
    budget: usize,
}

impl Compiler<'_> {
    /// A motif takes in axes, from the innermost, until it fills a vector.
    fn motif_depth(&self, axes: &[MappedAxis]) -> usize {
        let is_affordable = |motif: &[MappedAxis]| {
            len(motif) - self.copied(motif).len() * len(&motif[1..]) <= self.budget
        };
        // A long axis that is read in order is better cut into groups.
        let is_long = |motif: &[MappedAxis]| {
            motif[0].is_direct()
                && len(motif) * self.width > IN_REGISTERS
                && self.copied(motif).is_empty()
        };
        let mut depth = axes.len();
        while depth > 0
            && self.is_below(VECTOR, &axes[depth..])
            && !is_long(&axes[depth - 1..])
            && is_affordable(&axes[depth - 1..])
        {
            depth -= 1;
        }
        depth
    }

    /// Whether these axes write fewer than `bytes`, all by shuffles.
    fn is_below(&self, bytes: usize, motif: &[MappedAxis]) -> bool {
        len(motif) * self.width < bytes && self.copied(motif).is_empty()
    }

    /// The outputs of a motif's first axis that are one contiguous piece of the input, from the motif's
    /// offset on, if that is worth a copy.
    fn copied(&self, motif: &[MappedAxis]) -> Range<usize> {
        let (axis, each) = match motif {
            [axis] => (axis, 1),
            [axis, row] if row.is_direct() && row.stride == 1 => (axis, row.len()),
            _ => return 0..0,
        };
        let (outputs, least) = match axis.map.rule {
            Rule::Keep => (0..axis.len(), ROW_COPIED_FROM),
            Rule::Pad { padding, .. } => (padding.interior(axis.len()), INTERIOR_COPIED_FROM),
            Rule::Slice { .. } | Rule::Repeat { .. } | Rule::Runs { .. } | Rule::Sequences(_) => {
                return 0..0;
            }
        };
        let pays = axis.stride == each as isize && outputs.len() * each * self.width >= least;
        if pays { outputs } else { 0..0 }
    }

    /// `None` if it has too many steps.
    fn program(&self, motif: &[MappedAxis]) -> Option<Program> {
        let (outputs, copied) = (motif.first().map_or(1, MappedAxis::len), self.copied(motif));
        let each = self.width * len(motif.get(1..).unwrap_or_default());
        let (mut before, mut after) = (SmallVec::new(), SmallVec::new());
        self.compile(motif, 0..copied.start, each, &mut before)?;
        self.compile(motif, copied.end..outputs, each, &mut after)?;
        let copied = copied.start * each..copied.end * each;
        Some(Program::new([&before, &after], copied, outputs * each, self.constant))
    }

    /// Adds the steps for these outputs of the motif's first axis, which have `each` bytes.
    fn compile(
        &self,
        motif: &[MappedAxis],
        outputs: Range<usize>,
        each: usize,
        steps: &mut SmallVec<[Step; BUDGETS[1] / ENTRIES_PER_STEP]>,
    ) -> Option<()> {
        let most = (self.budget / ENTRIES_PER_STEP).max(FEWEST_STEPS);
        let mut elements = SmallVec::<[Option<isize>; PAIR]>::new();
        let (bytes, mut done) = (outputs.len() * each, 0);
        if !outputs.is_empty() {
            Address::Input(0).for_each(motif, outputs, self.ends, &mut |address| {
                elements.push(address.offset());
                done += self.width;
                if done % PAIR == 0 || done == bytes {
                    if steps.len() <= most {
                        steps.extend_from_slice(&Step::compile(&elements, self.width));
                    }
                    elements.clear();
                }
            });
        }
        (steps.len() <= most).then_some(())
    }

    /// Whether a motif is so small that groups along the last of the `outer` axes are worth a try.
    fn wants_groups(&self, outer: &[MappedAxis], motif: &[MappedAxis]) -> bool {
        match outer[outer.len() - 1].map.rule {
            Rule::Keep => self.is_below(2 * PAIR, motif) && len(motif) * self.width != PAIR,
            Rule::Runs { .. } | Rule::Sequences(_) => false,
            // Each segment of the axis would start its groups anew, so a table is the faster.
            Rule::Slice { .. } | Rule::Repeat { .. } | Rule::Pad { .. } => {
                self.is_below(VECTOR, motif)
                    || (self.is_below(PAIR, motif) && self.table_depth(outer).is_none())
            }
        }
    }

    /// The cheapest group, unless that is one motif by itself, which takes the program `single`.
    /// Fewer and fewer pairs are tried, until their steps stay in registers.
    fn group(
        &self,
        outer: &[MappedAxis],
        motif: &[MappedAxis],
        single: &Program,
    ) -> Option<Program> {
        let parent = outer.last().filter(|_| self.wants_groups(outer, motif))?;
        let (mut best, mut pairs) = (None::<Program>, STEPS_IN_REGISTERS);
        while let count @ 2.. = (pairs * PAIR / single.len()).min(parent.len()) {
            let mut axes: SmallVec<[_; 6]> = smallvec![MappedAxis::direct(count, parent.stride)];
            axes.extend_from_slice(motif);
            let Some(mut program) = self.program(&axes) else {
                pairs /= 2;
                continue;
            };
            let fitting = (STEPS_IN_REGISTERS / program.steps_per_pair()).max(1);
            let fits = program.len().div_ceil(PAIR) <= fitting;
            let other = best.as_ref().unwrap_or(single);
            if program.cost() * other.len() < other.cost() * program.len() {
                program.ahead = single.ahead;
                best = Some(program);
            }
            if fits {
                break;
            }
            pairs = fitting;
        }
        best.inspect(|_| trace("gather: groups"))
    }

    /// The depth from which on these axes are worth listing. A table must be used several times, and
    /// its offsets must fit an `i32`.
    fn table_depth(&self, axes: &[MappedAxis]) -> Option<usize> {
        let most = self.budget.min(len(axes) / 4);
        (1..axes.len()).find(|&depth| {
            let reads = axes[depth..].iter().map(|axis| (axis.map.input.max(1), axis.stride));
            len(&axes[depth..]) <= most
                && strides::span(reads).len() < i32::MAX as usize / self.width
        })
    }

    fn table(&self, axes: &[MappedAxis]) -> Option<(usize, OffsetTable<Vec<i32>>)> {
        let depth = self.table_depth(axes)?;
        let mut table = Vec::with_capacity(len(&axes[depth..]));
        table.push(0);
        // From the innermost axis on, the table so far is repeated for each index of the next.
        for axis in axes[depth..].iter().rev() {
            let inner = table.to_vec();
            table.clear();
            Address::Input(0).for_each(&[*axis], 0..axis.len(), self.ends, &mut |address| {
                let by = address.offset().map(|at| (at * self.width as isize) as i32);
                table.extend(inner.iter().map(|&entry| match by {
                    Some(by) if entry != CONSTANT => entry + by,
                    _ => CONSTANT,
                }));
            });
        }
        Some((depth, OffsetTable::new(table)))
    }
}

//! Finds, on the device, where the elements of one output vector come from.

use burn_cubecl::tensor::CubeTensor;
use cubecl::{prelude::*, std::FastDivmod};

use super::{
    axis::{
        AxesBuilder, AxisRule, AxisRuleExpand, Kept, PaddedSide, RuledAxes, RuledAxis, RunTable,
        Runs,
    },
    checks::{check_index, read},
    launch::{Indices, is_aligned},
    reads::Reads,
};
use crate::layout::MappedAxis;

/// [`Reads`], split into rows that are at least a vector long. A vector then touches at most
/// two rows, and the outer axes are worked out for each of those instead of for each element.
#[derive(CubeType, CubeLaunch)]
pub(crate) struct SourceIndex {
    outer: RuledAxes,
    inner: RuledAxes,
    shared: Sequence<Sharing>,
    offset: usize,
    row: FastDivmod<usize>,
    row_len: usize,
    last_row: usize,
    #[cube(comptime)]
    straddles: bool,
}

/// A shared axis, with the steps that the outer and the inner axes take along it.
#[derive(CubeType, CubeLaunch)]
pub(crate) struct Sharing {
    axis: RuledAxis,
    outer: Sequence<usize>,
    inner: Sequence<usize>,
}

/// An offset that is always safe to read, and the constant to use instead if `filled`.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub(crate) struct Location {
    pub offset: usize,
    pub filled: bool,
    pub low: u32,
    pub high: u32,
}

#[cube]
fn either(first: bool, a: Location, b: Location) -> Location {
    Location {
        offset: select(first, a.offset, b.offset),
        filled: (first && a.filled) || (!first && b.filled),
        low: select(first, a.low, b.low),
        high: select(first, a.high, b.high),
    }
}

/// Goes on from `start` along `axes`, to their `index`, which is at `position` in the whole output.
/// Of two constants the later axis's wins. `last_run` is [`run_of`]'s.
#[cube]
fn locate(
    axes: &RuledAxes,
    index: usize,
    position: usize,
    start: Location,
    last_run: &mut usize,
) -> Location {
    let indices = axes.lens.split(index);
    let mut location =
        Location { offset: start.offset, filled: false, low: start.low, high: start.high };
    #[unroll]
    for i in 0..comptime![axes.each.len()] {
        follow(axes.each.index(i), indices[i], position, &mut location, last_run);
    }
    location.filled = location.filled || start.filled;
    location
}

/// Moves `location` to where index `p` of an axis reads. A constant that it already has stays.
#[cube]
fn follow(
    axis: &RuledAxis,
    p: usize,
    position: usize,
    location: &mut Location,
    last_run: &mut usize,
) {
    let mut source = p;
    match &axis.rule {
        AxisRule::Keep => {}
        AxisRule::Constant { kept, before, after } => {
            let is_before = p < kept.before;
            let wins = !location.filled && (is_before || p >= kept.before + kept.len);
            location.low = select(wins, select(is_before, before.low, after.low), location.low);
            location.high = select(wins, select(is_before, before.high, after.high), location.high);
            location.filled = location.filled || wins;
            source = nearest(kept, p);
        }
        AxisRule::Replicate { kept, .. } => {
            source = nearest(kept, p);
        }
        AxisRule::Cycle { kept, cycle } => {
            let turned = cycle.divisor.modulo(p) + cycle.shift;
            let phase = min(turned, turned - cycle.period);
            source = select(phase < kept.len, phase, cycle.mirror - phase);
        }
        AxisRule::Runs { runs } => {
            let run = run_of(runs, runs.row(position), p, last_run);
            location.filled = location.filled || run == runs.count;
            source = min(run, runs.count - 1);
        }
        AxisRule::Listed { sources } => {
            source = read::<u32>(sources, p) as usize;
        }
        AxisRule::Sequences { runs, padded } => {
            let (index, is_read) = in_sequence(runs, padded, p, last_run);
            let wins = !location.filled && !is_read;
            location.low = select(wins, padded.fill.low, location.low);
            location.high = select(wins, padded.fill.high, location.high);
            location.filled = location.filled || wins;
            source = select(is_read, index, 0);
        }
        AxisRule::Repeat { .. } | AxisRule::Slice { .. } => {
            unreachable!("a source has these as strides");
        }
    }
    location.offset += source * axis.stride;
}

/// The index that output `p` of an axis of sequences reads, and whether it reads any.
#[cube]
fn in_sequence(runs: &Runs, padded: &PaddedSide, p: usize, last_run: &mut usize) -> (usize, bool) {
    let found = if comptime![padded.pads] {
        let (sequence, _within) = padded.divisor.div_mod(p);
        sequence
    } else {
        run_of(runs, 0usize, p, last_run)
    };
    let sequence = min(found, runs.count - 1);
    let end = read::<u32>(&runs.ends, sequence) as usize;
    let previous = read::<u32>(&runs.ends, max(sequence, 1) - 1) as usize;
    let len = end - select(sequence == 0, 0usize, previous);
    let kept = min(len, padded.size);
    // Where the kept rows begin on each side.
    let mut in_packed = end - len;
    let mut in_padded = sequence * padded.size;
    if comptime![padded.before] {
        in_packed += len - kept;
        in_padded += padded.size - kept;
    }
    let read_from = if comptime![padded.pads] { in_packed } else { in_padded };
    let written_from = if comptime![padded.pads] { in_padded } else { in_packed };
    (read_from + p - written_from, p >= written_from && p < written_from + kept)
}

/// How far `index` of these axes lies along a shared axis, on which they have these `steps`.
#[cube]
fn along(axes: &RuledAxes, steps: &Sequence<usize>, index: usize) -> usize {
    let indices = axes.lens.split(index);
    let mut distance = 0usize;
    #[unroll]
    for i in 0..comptime![steps.len()] {
        distance += indices[i] * steps[i];
    }
    distance
}

/// The kept element that is nearest to output `p`, or 0 if there is none.
#[cube]
fn nearest(kept: &Kept, p: usize) -> usize {
    min(max(p, kept.before) - kept.before, max(kept.len, 1) - 1)
}

/// How many runs of the table's `row` end at or before `p`. It takes 64 turns at most.
///
/// `last` is where in the table the unit's previous search ended. The next element is mostly in the
/// same run or close behind, so the search starts there, with steps that double.
#[cube]
fn run_of(runs: &Runs, row: usize, p: usize, last: &mut usize) -> usize {
    let previous = *last;
    let mut high = row + runs.count;
    let passed = read::<u32>(&runs.ends, min(max(previous, 1), high) - 1) as usize <= p;
    let resumes = previous > row && previous <= high && passed;
    let mut low = select(resumes, previous, row);
    let mut reach = select(resumes, 0, runs.count);
    while low < high {
        let middle = low + min(reach, (high - low) / 2);
        if read::<u32>(&runs.ends, middle) as usize <= p {
            low = middle + 1;
            reach = min(2 * reach + 1, runs.count);
        } else {
            high = middle;
        }
    }
    *last = low;
    low - row
}

#[cube]
impl SourceIndex {
    fn origin(&self) -> Location {
        Location { offset: self.offset, filled: false, low: 0u32, high: 0u32 }
    }

    /// The location of output `index`, for a source index made with one lane.
    pub fn location(&self, index: usize) -> Location {
        let mut run = 0usize;
        self.finish(locate(&self.inner, index, index, self.origin(), &mut run), 0usize, index)
    }

    /// The index along shared `axis` of the element in this row and column.
    fn along_shared(&self, row: usize, column: usize, #[comptime] axis: usize) -> usize {
        let shared = self.shared.index(axis);
        along(&self.outer, &shared.outer, row) + along(&self.inner, &shared.inner, column)
    }

    /// The index along shared `axis` of output `index`.
    pub fn shared_index(&self, index: usize, #[comptime] axis: usize) -> usize {
        let (row, column) = self.row.div_mod(index);
        self.along_shared(row, column, axis)
    }

    /// Goes on from `start` along the shared axes, for the element in this row and column.
    fn finish(&self, start: Location, row: usize, column: usize) -> Location {
        let mut location = start;
        let mut run = 0usize;
        #[unroll]
        for axis in 0..comptime![self.shared.len()] {
            let p = self.along_shared(row, column, axis);
            follow(&self.shared.index(axis).axis, p, 0usize, &mut location, &mut run);
        }
        location
    }

    /// The locations of output vector `index`. Lanes past the output's end get some valid location.
    pub fn locations(&self, index: usize, #[comptime] lanes: usize) -> Sequence<Location> {
        let mut locations = Sequence::new();
        if comptime![lanes == 1] {
            locations.push(self.location(index));
        } else {
            let mut run = 0usize;
            let (row, column) = self.row.div_mod(index * lanes);
            let first = row * self.row_len;
            let this = locate(&self.outer, row, first, self.origin(), &mut run);
            if comptime![self.straddles] {
                let next_row = min(row + 1, self.last_row);
                let second = next_row * self.row_len;
                let next = locate(&self.outer, next_row, second, self.origin(), &mut run);
                #[unroll]
                for lane in 0..lanes {
                    let within = column + lane < self.row_len;
                    let wrapped = min(column + lane - self.row_len, self.row_len - 1);
                    let column = select(within, column + lane, wrapped);
                    let position = select(within, first, second) + column;
                    let start = either(within, this, next);
                    let location = locate(&self.inner, column, position, start, &mut run);
                    locations.push(self.finish(location, select(within, row, next_row), column));
                }
            } else {
                #[unroll]
                for lane in 0..lanes {
                    let column = column + lane;
                    let location = locate(&self.inner, column, first + column, this, &mut run);
                    locations.push(self.finish(location, row, column));
                }
            }
        }
        locations
    }
}

/// In a debug build, ends the unit unless every location lies among `len` elements.
#[cube]
pub(crate) fn check_locations(locations: &Sequence<Location>, len: usize) {
    let mut furthest = 0usize;
    #[unroll]
    for lane in 0..comptime![locations.len()] {
        furthest = max(furthest, locations.index(lane).offset);
    }
    check_index(furthest, len);
}

/// Output vector `index`, in one load if the input's vectors are as wide. A constant gives `fill`.
#[cube]
pub(crate) fn fetch<E: Numeric, M: Size, N: Size>(
    input: &[Vector<E, M>],
    from: &SourceIndex,
    index: usize,
    fill: E,
) -> Vector<E, N> {
    let loaded = M::value();
    let lanes = N::value();
    let locations = from.locations(index, comptime![lanes / loaded]);
    check_locations(&locations, input.len());
    if comptime![loaded == lanes] {
        let location = locations.index(0usize);
        select(location.filled, Vector::new(fill), Vector::cast_from(input[location.offset]))
    } else {
        let mut vector = Vector::<E, N>::empty();
        #[unroll]
        for lane in 0..lanes {
            let location = locations.index(lane);
            vector.insert(
                lane,
                select(location.filled, fill, input[location.offset].extract(0usize)),
            );
        }
        vector
    }
}

/// Makes a [`SourceIndex`].
pub(crate) struct SourceIndexBuilder<'a> {
    pub indices: Indices,
    /// The bytes of an element, which a constant is repeated by.
    pub width: usize,
    pub table: Option<&'a RunTable>,
}

impl SourceIndexBuilder<'_> {
    pub fn new(indices: Indices) -> Self {
        Self { indices, width: 8, table: None }
    }

    /// The source index for vectors of `lanes` from `x`, and how many elements one load takes.
    pub fn widest(
        &self,
        x: &CubeTensor,
        reads: &Reads,
        lanes: usize,
    ) -> (SourceIndexLaunch, usize) {
        match reads.grouped(lanes).filter(|_| is_aligned(x)) {
            Some(grouped) => (self.build(&grouped, 1), lanes),
            None => (self.build(reads, lanes), 1),
        }
    }

    /// The source index for vectors of `lanes` that are loaded element by element.
    pub fn build(&self, Reads { source, shared }: &Reads, lanes: usize) -> SourceIndexLaunch {
        let mut split = if lanes == 1 { 0 } else { source.axes.len() };
        let len = |axes: &[MappedAxis]| axes.iter().map(MappedAxis::len).product::<usize>();
        while split > 0 && len(&source.axes[split..]) < lanes {
            split -= 1;
        }
        let (outer, inner) = source.axes.split_at(split);
        let Self { indices, width, table } = *self;
        let builder = AxesBuilder { indices, width, table, positions: source.len() };
        let row = len(inner);
        let shared = shared.iter().map(|shared| {
            let steps = |steps: &[isize]| steps.iter().rev().map(|&step| step as usize).collect();
            let (outer, inner) = shared.steps.split_at(split);
            SharingLaunch::new(builder.axis(&shared.axis), steps(outer), steps(inner))
        });
        SourceIndexLaunch::new(
            builder.axes(outer),
            builder.axes(inner),
            shared.collect(),
            indices.wrap(source.offset),
            row,
            row,
            len(outer) - 1,
            !row.is_multiple_of(lanes),
        )
    }
}

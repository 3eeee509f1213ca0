//! Finds, on the device, where the elements of one output vector come from.

use burn_cubecl::tensor::CubeTensor;
use cubecl::{prelude::*, std::FastDivmod};

use super::{
    launch::{Indices, buffer, is_aligned},
    walk::take_index,
};
use crate::{
    layout::{MappedAxis, Source},
    task::{Edge, Rule},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Direct,
    Constant,
    Replicate,
    Cycle,
    Runs,
}

/// A [`MappedAxis`]. Each kind reads only some of the fields.
#[derive(CubeType, CubeLaunch)]
pub(crate) struct SourceAxis {
    len: FastDivmod<usize>,
    stride: usize,
    before: usize,
    kept: usize,
    last: usize,
    period: FastDivmod<usize>,
    period_len: usize,
    shift: usize,
    mirror: usize,
    /// The low and high words of the constant before, then of the constant after.
    fills: Sequence<u32>,
    ends: Sequence<Box<[u32]>>,
    #[cube(comptime)]
    kind: Kind,
}

/// A [`Source`], split into rows that are at least a vector long. A vector then touches at most
/// two rows, and the outer axes are worked out for each of those instead of for each element.
#[derive(CubeType, CubeLaunch)]
pub(crate) struct SourceIndex {
    outer: Sequence<SourceAxis>,
    inner: Sequence<SourceAxis>,
    offset: usize,
    row: FastDivmod<usize>,
    row_len: usize,
    last_row: usize,
    #[cube(comptime)]
    straddles: bool,
}

/// An offset that is always safe to read, and the constant to use instead if `filled`.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub(crate) struct Spot {
    pub offset: usize,
    pub filled: bool,
    pub low: u32,
    pub high: u32,
}

#[cube]
fn either(first: bool, a: Spot, b: Spot) -> Spot {
    Spot {
        offset: select(first, a.offset, b.offset),
        filled: (first && a.filled) || (!first && b.filled),
        low: select(first, a.low, b.low),
        high: select(first, a.high, b.high),
    }
}

/// Goes on from `start` along `axes`. Of two constants the later axis's wins.
#[cube]
fn locate(axes: &Sequence<SourceAxis>, index: usize, start: Spot) -> Spot {
    let rank = comptime![axes.len()];
    let mut rest = index;
    let mut offset = start.offset;
    let mut filled = false;
    let mut low = start.low;
    let mut high = start.high;
    #[unroll]
    for i in 0..rank {
        let axis = axes.index(comptime![rank - 1 - i]);
        let mut p = take_index(&mut rest, &axis.len, comptime![i + 1 == rank]);
        let kind = comptime![axis.kind];
        if comptime![kind == Kind::Constant] {
            let before = p < axis.before;
            let wins = !filled && (before || p >= axis.before + axis.kept);
            low = select(wins, select(before, axis.fills[0usize], axis.fills[2usize]), low);
            high = select(wins, select(before, axis.fills[1usize], axis.fills[3usize]), high);
            filled = filled || wins;
        }
        if comptime![kind == Kind::Constant || kind == Kind::Replicate] {
            p = min(max(p, axis.before) - axis.before, axis.last);
        } else if comptime![kind == Kind::Cycle] {
            let turned = axis.period.modulo(p) + axis.shift;
            let r = min(turned, turned - axis.period_len);
            p = select(r < axis.kept, r, axis.mirror - r);
        } else if comptime![kind == Kind::Runs] {
            let run = run_of(axis.ends.index(0usize), axis.kept, p);
            filled = filled || run == axis.kept;
            p = min(run, axis.last);
        }
        offset += p * axis.stride;
    }
    Spot { offset, filled: filled || start.filled, low, high }
}

/// How many of the `count` runs end at or before `p`.
#[cube]
fn run_of(ends: &[u32], count: usize, p: usize) -> usize {
    let mut low = 0usize;
    let mut high = count;
    while low < high {
        let middle = (low + high) / 2;
        if ends[middle] as usize <= p {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    low
}

#[cube]
impl SourceIndex {
    fn origin(&self) -> Spot {
        Spot { offset: self.offset, filled: false, low: 0u32, high: 0u32 }
    }

    /// The spot of output `index`, for a source index made with one lane.
    pub fn spot(&self, index: usize) -> Spot {
        locate(&self.inner, index, self.origin())
    }

    /// The spots of output vector `index`. Lanes past the output's end get some valid spot.
    pub fn spots(&self, index: usize, #[comptime] lanes: usize) -> Sequence<Spot> {
        let mut spots = Sequence::new();
        if comptime![lanes == 1] {
            spots.push(self.spot(index));
        } else {
            let (row, column) = self.row.div_mod(index * lanes);
            let this = locate(&self.outer, row, self.origin());
            if comptime![self.straddles] {
                let next = locate(&self.outer, min(row + 1, self.last_row), self.origin());
                #[unroll]
                for lane in 0..lanes {
                    let within = column + lane < self.row_len;
                    let wrapped = min(column + lane - self.row_len, self.row_len - 1);
                    let column = select(within, column + lane, wrapped);
                    spots.push(locate(&self.inner, column, either(within, this, next)));
                }
            } else {
                #[unroll]
                for lane in 0..lanes {
                    spots.push(locate(&self.inner, column + lane, this));
                }
            }
        }
        spots
    }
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
    if comptime![loaded == lanes] {
        let spot = from.spot(index);
        select(spot.filled, Vector::new(fill), Vector::cast_from(input[spot.offset]))
    } else {
        let spots = from.spots(index, lanes);
        let mut vector = Vector::<E, N>::empty();
        #[unroll]
        for lane in 0..lanes {
            let spot = spots.index(lane);
            vector.insert(lane, select(spot.filled, fill, input[spot.offset].extract(0usize)));
        }
        vector
    }
}

/// Makes a [`SourceIndex`].
pub(crate) struct SourceIndexBuilder<'a> {
    pub indices: Indices,
    /// The bytes of an element, which a constant is repeated by.
    pub width: usize,
    /// The table of a [`Rule::Runs`].
    pub ends: Option<&'a CubeTensor>,
}

impl SourceIndexBuilder<'_> {
    pub fn new(indices: Indices) -> Self {
        Self { indices, width: 8, ends: None }
    }

    /// The source index for vectors of `lanes` from `x`, and how many elements one load takes.
    pub fn widest(
        &self,
        x: &CubeTensor,
        source: &Source,
        lanes: usize,
    ) -> (SourceIndexLaunch, usize) {
        match source.grouped(lanes).filter(|_| is_aligned(x)) {
            Some(grouped) => (self.build(&grouped, 1), lanes),
            None => (self.build(source, lanes), 1),
        }
    }

    /// The source index for vectors of `lanes` that are loaded element by element.
    pub fn build(&self, source: &Source, lanes: usize) -> SourceIndexLaunch {
        let mut split = if lanes == 1 { 0 } else { source.axes.len() };
        let len = |axes: &[MappedAxis]| axes.iter().map(MappedAxis::len).product::<usize>();
        while split > 0 && len(&source.axes[split..]) < lanes {
            split -= 1;
        }
        let (outer, inner) = source.axes.split_at(split);
        let axes = |axes: &[MappedAxis]| axes.iter().map(|axis| self.axis(axis)).collect();
        let row = len(inner);
        let offset = self.indices.wrap(source.offset);
        SourceIndexLaunch::new(
            axes(outer),
            axes(inner),
            offset,
            row,
            row,
            len(outer) - 1,
            !row.is_multiple_of(lanes),
        )
    }

    fn axis(&self, axis: &MappedAxis) -> SourceAxisLaunch {
        let (mut fills, mut ends) = (SequenceArg::new(), SequenceArg::new());
        let (kind, before, kept, cycle) = match axis.map.rule {
            Rule::Keep => (Kind::Direct, 0, 0, None),
            Rule::Slice { .. } | Rule::Repeat { .. } => {
                unreachable!("a source has these as strides")
            }
            Rule::Runs { .. } => {
                ends.push(buffer(self.ends.expect("runs have a table"), size_of::<u32>()));
                (Kind::Runs, 0, axis.map.input, None)
            }
            Rule::Pad { padding, .. } => {
                let kind = match padding.edge {
                    Edge::Constant(constants) => {
                        let repeat = u64::MAX / (u64::MAX >> (64 - 8 * self.width));
                        for bits in constants.map(|bits| bits * repeat) {
                            fills.push(bits as u32);
                            fills.push((bits >> 32) as u32);
                        }
                        Kind::Constant
                    }
                    Edge::Replicate => Kind::Replicate,
                    _ => Kind::Cycle,
                };
                (kind, padding.before, padding.kept, padding.cycle())
            }
        };
        let (period, shift, mirror) =
            cycle.map_or((1, 0, 0), |cycle| (cycle.period, cycle.shift, cycle.mirror));
        let (stride, last) = (self.indices.wrap(axis.stride), kept.saturating_sub(1));
        SourceAxisLaunch::new(
            axis.len(),
            stride,
            before,
            kept,
            last,
            period,
            period,
            shift,
            mirror,
            fills,
            ends,
            kind,
        )
    }
}

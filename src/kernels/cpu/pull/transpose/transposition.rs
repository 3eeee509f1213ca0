//! Chooses how to tile a transposition.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::interleave::{self, Kernel};
use crate::{
    kernels::{
        cpu::memory::{
            buffer::{LINE, Writer, Written},
            prefetch::{AHEAD, SKIPPING_FROM, UNCACHED_FROM},
            transpose::{MOST_LISTED_LANES, Panels, SHORTEST_STAGED, Strips, staged_rows},
            vector::VECTOR,
        },
        trace,
    },
    layout::{Axis, Source, Space},
};

/// Up to this many lanes, merging is preferred: it writes the output in order.
const FEW_LANES: usize = 64;
/// A split into this few lanes reads its input in order. More would write to too many places at once.
const FEW_STREAMS: usize = 4;
/// From this many bytes on, a matrix is worth the lists that its panels need.
const PANELS_FROM: usize = 8 << 10;
/// Input that is this many bytes ahead can be fetched without pushing out what is in use.
const NEAR: isize = 32 << 10;
/// The time that staging takes, against that of the tiles alone.
const STAGING: f32 = 1.25;

/// Axes have the input's stride, then the output's, in bytes.
type Axes = SmallVec<[Axis<2>; 8]>;

/// Runs a direct source if it is a transposition that fills vectors, or gives `out` back.
pub(crate) fn run<'a>(
    input: &[u8],
    width: usize,
    source: &Source,
    out: Writer<'a>,
) -> Result<Written<'a>, Writer<'a>> {
    let unit = source.axes.iter().position(|axis| axis.stride == 1);
    let Some(unit) =
        unit.filter(|_| source.axes.last().is_some_and(|last| !matches!(last.stride, 0 | 1)))
    else {
        return Err(out);
    };
    let mut axes = source.paired_axes();
    // Where there are many lanes either way, the fewer leave more strips to share between threads.
    let apart = axes[unit].strides[1] as usize;
    let merges_first =
        apart <= FEW_LANES || (apart < axes[unit].len && apart == axes[axes.len() - 1].len);
    axes.iter_mut().flat_map(|axis| &mut axis.strides).for_each(|stride| *stride *= width as isize);
    let offset = source.offset * width as isize;
    let mut outer = axes.clone();
    let ([along, across], bytes) = take_sides(&mut outer, width);
    if bytes[0].min(bytes[1]) >= 2 * LINE && bytes[0] / width * bytes[1] >= PANELS_FROM {
        let panels = Panels { input, offset, sides: [&along, &across], outer: &outer };
        return Ok(interleave::panels(&panels, width, out));
    }
    let choose =
        |merges| Choice::new(&axes, merges, if merges { unit } else { axes.len() - 1 }, width);
    let choice = match choose(merges_first) {
        Some(first) if first.cost < STAGING => Some(first),
        // The other way may step through memory badly, unless it has few lanes.
        Some(first) => choose(!merges_first)
            .filter(|other| other.kernel.0.is_dense() && other.cost < first.cost)
            .or(Some(first)),
        None => choose(!merges_first),
    };
    match choice {
        Some(choice) => Ok(choice.run(input, offset, width, out)),
        None => Err(out),
    }
}

/// A way to cut a transposition into strips.
struct Choice {
    merges: bool,
    kernel: Kernel,
    positions: Axis<2>,
    lanes: Axes,
    rows: Axes,
    outer: Axes,
    /// Its time, against that of tiles that do not overlap.
    cost: f32,
}

impl Choice {
    fn new(axes: &Axes, merges: bool, positions: usize, width: usize) -> Option<Self> {
        let (mut outer, packed) = (axes.clone(), usize::from(merges));
        let positions = outer.remove(positions);
        let lanes = take_lanes(&mut outer, packed, width);
        let (count, row) = (len(&lanes), positions.len * width);
        let pitch = positions.strides[packed];
        let kernel = interleave::kernel(merges, width, count, pitch)?;
        let overlap = |len: usize, each: usize| match len < each {
            true => f32::INFINITY,
            false => len.next_multiple_of(each) as f32 / len as f32,
        };
        let (mut cost, mut rows) = (overlap(row, VECTOR), Axes::new());
        if cost > STAGING && pitch == (count * width) as isize && count * row >= SHORTEST_STAGED {
            let mut rest = outer.clone();
            let taken = take_rows(&mut rest, 1 - packed, row);
            // A strip has more than half the rows that it may have.
            let fewest = len(&taken).min(staged_rows(count, row).div_ceil(2));
            let staged = STAGING * overlap(fewest * row, VECTOR);
            if staged < cost {
                (cost, rows, outer) = (staged, taken, rest);
            }
        }
        cost *= overlap(count, kernel.0.lanes());
        cost.is_finite().then_some(Self { merges, kernel, positions, lanes, rows, outer, cost })
    }

    fn run<'a>(self, input: &[u8], offset: isize, width: usize, out: Writer<'a>) -> Written<'a> {
        let Self { merges, kernel: (mover, path), positions, lanes, rows, mut outer, .. } = self;
        trace(path);
        if !rows.is_empty() {
            trace("shuffle: staged");
        }
        if !merges && (len(&lanes) <= FEW_STREAMS || !rows.is_empty()) {
            outer.sort_by_key(|axis| Reverse(axis.strides[0].unsigned_abs()));
        }
        let unmerged = !outer.is_empty();
        let outer = Space::new([0; 2], outer).axes;
        let outer = if unmerged { &outer[..] } else { &[] };
        let ahead = ahead(merges, outer, len(&lanes) * positions.len * width, out.room());
        Strips { input, offset, lanes: &lanes, positions, rows: &rows, outer, ahead }
            .run(mover, out)
    }
}

fn len(axes: &[Axis<2>]) -> usize {
    axes.iter().map(|axis| axis.len).product()
}

/// Takes the axes that carry on a row of `bytes` on the planar side out of `axes`, fastest first.
fn take_rows(axes: &mut Axes, planar: usize, mut bytes: usize) -> Axes {
    let mut rows = Axes::new();
    while let Some(next) = axes.iter().position(|axis| axis.strides[planar] == bytes as isize) {
        bytes *= axes[next].len;
        rows.push(axes.remove(next));
    }
    rows
}

/// Takes the axes that are contiguous in the input, and those that are in the output, out of `axes`.
/// One that is both goes to the side that is shorter so far. Also gives each side's bytes.
fn take_sides(axes: &mut Axes, width: usize) -> ([Axes; 2], [usize; 2]) {
    let (mut sides, mut bytes) = ([Axes::new(), Axes::new()], [width; 2]);
    loop {
        let next = |side: usize| {
            Some((side, axes.iter().position(|axis| axis.strides[side] == bytes[side] as isize)?))
        };
        let shorter = usize::from(bytes[1] < bytes[0]);
        let Some((side, index)) = next(shorter).or_else(|| next(1 - shorter)) else {
            return (sides, bytes);
        };
        bytes[side] *= axes[index].len;
        sides[side].push(axes.remove(index));
    }
}

/// Takes the axes that are contiguous on the packed side out of `axes`, fastest first.
fn take_lanes(axes: &mut Axes, packed: usize, width: usize) -> Axes {
    let (mut lanes, mut count) = (Axes::new(), 1);
    while let Some(next) =
        axes.iter().position(|axis| axis.strides[packed] == (count * width) as isize)
    {
        let len = axes[next].len;
        if count > 1 && count * len > MOST_LISTED_LANES {
            // A divisor of a long axis serves as well, and the rest of it is walked.
            let part = (2..=MOST_LISTED_LANES / count).rev().find(|&part| len.is_multiple_of(part));
            if let Some(part) = part.filter(|_| count * width < 4 * VECTOR) {
                let Axis { strides, .. } = axes[next];
                axes[next] = Axis { len: len / part, strides: strides.map(|s| s * part as isize) };
                lanes.push(Axis { len: part, strides });
            }
            break;
        }
        count *= len;
        lanes.push(axes.remove(next));
    }
    lanes
}

/// Asks for what a later step of some outer axis will read, if that is not far off. Else it just
/// looks along the row, and less far where there are many rows at once. One step of the innermost
/// outer axis moves `row` bytes, of `total` in all.
fn ahead(merges: bool, outer: &[Axis<2>], row: usize, total: usize) -> isize {
    let soon = |axis: &Axis<2>| {
        let stride = axis.strides[0];
        (1..=NEAR)
            .contains(&stride)
            .then(|| (AHEAD as usize).next_multiple_of(stride as usize) as isize)
    };
    let steps = (AHEAD as usize).div_ceil(row);
    let skips =
        |axis: &&Axis<2>| !merges && axis.strides[0] > row as isize && axis.len >= 4 * steps;
    match (outer.last().filter(skips), merges) {
        (Some(axis), _) if total >= SKIPPING_FROM => steps as isize * axis.strides[0],
        _ if total < UNCACHED_FROM => 0,
        (_, true) => {
            outer.iter().take(outer.len().saturating_sub(1)).find_map(soon).unwrap_or(AHEAD / 4)
        }
        (_, false) => outer.last().and_then(soon).unwrap_or(AHEAD),
    }
}

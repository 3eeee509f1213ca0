//! Chooses how to tile a transposition.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::interleave;
use crate::{
    kernels::cpu::memory::{
        buffer::{Writer, Written},
        program::AHEAD,
        tiles::{MOST_LISTED_LANES, Tiles, Transposition},
        vector::VECTOR,
    },
    layout::{Axis, Source, Space},
};

/// Up to this many lanes, merging is preferred: it writes the output in order.
const FEW_LANES: usize = 64;
/// A split into this few lanes reads its input in order. More would write to too many places at once.
const FEW_STREAMS: usize = 4;
/// Input that is this many bytes ahead can be fetched without pushing out what is in use.
const NEAR: isize = 32 << 10;

/// Axes have the input's stride, then the output's, in bytes.
type Axes = SmallVec<[Axis<2>; 8]>;

/// Runs a direct source if it is a transposition that fills vectors, or gives `out` back.
pub(super) fn run<'a>(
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
    for merges in [merges_first, !merges_first] {
        let mut outer = axes.clone();
        let positions = outer.remove(if merges { unit } else { axes.len() - 1 });
        let packed = usize::from(merges);
        let lanes = take_lanes(&mut outer, packed, width);
        let count: usize = lanes.iter().map(|axis| axis.len).product();
        let Some(kernel) = interleave::kernel(merges, width, count, positions.strides[packed])
        else {
            continue;
        };
        if positions.len * width < VECTOR {
            continue;
        }
        if !merges && count <= FEW_STREAMS {
            outer.sort_by_key(|axis| Reverse(axis.strides[0].unsigned_abs()));
        }
        let unmerged = !outer.is_empty();
        let outer = Space::new([0; 2], outer).axes;
        let outer = if unmerged { &outer[..] } else { &[] };
        let (offset, ahead) = (source.offset * width as isize, ahead(merges, outer));
        let plan = Transposition { merges, width, offset, lanes: &lanes, positions, outer, ahead };
        return Ok(Tiles::with(input, &plan, |tiles| kernel(tiles, out)));
    }
    Err(out)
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
/// looks along the row, and less far where there are many rows at once.
fn ahead(merges: bool, outer: &[Axis<2>]) -> isize {
    let soon = |axis: &Axis<2>| {
        let stride = axis.strides[0];
        (1..=NEAR)
            .contains(&stride)
            .then(|| (AHEAD as usize).next_multiple_of(stride as usize) as isize)
    };
    match merges {
        true => outer.first().filter(|_| outer.len() > 1).and_then(soon).unwrap_or(AHEAD / 4),
        false => outer.last().and_then(soon).unwrap_or(AHEAD),
    }
}

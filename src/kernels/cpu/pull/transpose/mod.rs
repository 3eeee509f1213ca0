//! A source whose input and output are contiguous along different axes, moved in tiles.
//!
//! The words are an image's, whatever the tensor is. One of the two buffers is *planar*: it has a
//! row of red, and elsewhere a row of green. The other is *packed*: it has all the planes of one
//! pixel, and then those of the next. A `depth_to_space` with a block of 2 packs two planes, and a
//! matrix of 100 by 200 is transposed as 100 planes of 200 pixels.
//!
//! Both ways to do it cut the tensor into `panels` for the L1 cache, and those into `tiles` for the
//! registers, where `interleave` reorders them. `few_planes` takes whole pixels, and `many_planes`
//! takes any other shape.

mod few_planes;
mod interleave;
mod many_planes;
mod next_panel;
mod packing;
mod panels;
mod staging;
mod tiles;

use self::{
    few_planes::{FewPlanes, STAGING},
    many_planes::ManyPlanes,
    packing::Packing,
    panels::PairedAxes,
};
use crate::{
    kernels::cpu::memory::buffer::{Writer, Written},
    layout::{Axis, Source},
};

/// A matrix of fewer bytes is not worth a panel to itself.
const SMALLEST_MATRIX: usize = 128;
/// The time of a tile whose offsets come from lists, against that of one that takes whole pixels.
const LISTS: f32 = 1.6;

/// Runs a direct source if it is a transposition that fills vectors, or gives `out` back.
pub(super) fn run<'a>(
    input: &[u8],
    width: usize,
    source: &Source,
    out: Writer<'a>,
) -> Result<Written<'a>, Writer<'a>> {
    let is_transposed = source.axes.iter().any(|axis| axis.stride == 1)
        && source.axes.last().is_some_and(|last| !matches!(last.stride, 0 | 1));
    if !is_transposed {
        return Err(out);
    }
    let in_bytes = |Axis { len, strides }: Axis<2>| Axis {
        len,
        strides: strides.map(|stride| stride * width as isize),
    };
    let axes: PairedAxes = source.paired_axes().into_iter().rev().map(in_bytes).collect();
    let offset = source.offset * width as isize;
    // At the same cost, packing comes first, since it writes the output in order.
    let few = [Packing::ToPacked, Packing::ToPlanar].map(|way| FewPlanes::new(&axes, width, way));
    let few = few.into_iter().flatten().reduce(|first, other| {
        if first.cost < STAGING || first.cost <= other.cost { first } else { other }
    });
    let many = ManyPlanes::new(&axes, width);
    let [short, long] = many.bytes();
    // Where overlapping windows have a small stride, a gather takes few steps and writes in order.
    let is_near = source.axes.last().is_some_and(|last| last.stride.unsigned_abs() <= 2);
    let many_pay = many.cost().is_finite() && short * long / width >= SMALLEST_MATRIX && !is_near;
    match few {
        Some(few) if !many_pay || few.cost <= LISTS * many.cost() => {
            Ok(few.run(input, offset, out))
        }
        _ if many_pay => Ok(many.run(input, offset, out)),
        _ => Err(out),
    }
}

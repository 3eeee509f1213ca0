//! Pixels to planes, taking up to four channels apart in registers so that each is read once.

use burn::tensor::Shape;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::{
    arithmetic::{Formula, apply, arithmetic, unpack},
    job::AffineJob,
};
use crate::{
    kernels::cube::support::{
        checks::check_index,
        launch::{Output, buffer, element, is_aligned, real, units},
        walk::{Walk, walk},
    },
    kernels::trace,
    layout::{
        Space,
        strides::{contiguous, span},
    },
};

/// The pixels that one unit takes. At any width they fill whole words.
const PIXELS: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct PixelFormat {
    /// The samples that are loaded for a pixel.
    samples: usize,
    /// The sample that each plane takes.
    picks: Vec<usize>,
    /// The width of a packed sample, or 0.
    bits: usize,
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn planes_kernel<I: Numeric, A: Float, O: Float, M: Size>(
    input: &[Vector<I, M>],
    output: &mut [Vector<O, Const<4>>],
    table: &Sequence<Box<[A]>>,
    arithmetic: &Formula,
    walk: &Walk,
    apart: usize,
    load_step: usize,
    #[comptime] format: PixelFormat,
    #[define(I, A, O)] _dtypes: [ElemType; 3],
) {
    if ABSOLUTE_POS >= walk.len {
        terminate!();
    }
    let (from, to) = walk.offsets(ABSOLUTE_POS);
    let bits = comptime![format.bits];
    // A load brings this many samples: a vector of them, or a packed word.
    let each = comptime![32usize.checked_div(bits).unwrap_or(PIXELS)];
    let first = from * comptime![PIXELS / each];
    let loads = comptime![format.samples * PIXELS / each];
    check_index(first + comptime![loads - 1] * load_step, input.len());
    let mut loaded = Sequence::<Vector<I, M>>::new();
    #[unroll]
    for i in 0..loads {
        loaded.push(input[first + i * load_step]);
    }
    #[unroll]
    for plane in 0..comptime![format.picks.len()] {
        let mut values = Vector::<O, Const<4>>::empty();
        #[unroll]
        for pixel in 0..PIXELS {
            let index = comptime![pixel * format.samples + format.picks[plane]];
            let vector = loaded[comptime![index / each]];
            let sample = if comptime![bits == 0] {
                A::cast_from(vector.extract(comptime![index % each]))
            } else {
                A::cast_from(unpack(u32::cast_from(vector.extract(0usize)), index, bits))
            };
            values.insert(pixel, O::cast_from(apply::<A>(arithmetic, table, sample, plane)));
        }
        output[to + plane * apart] = values;
    }
}

/// Runs the job if its rows are aligned, and its pixels either have no gaps or each begin a vector.
/// CUDA gives every RGB pixel 16 bytes, of which a unit then loads the first four samples.
pub(crate) fn try_run(job: &AffineJob, shape: &Shape) -> Option<CubeTensor> {
    let AffineJob { x, affine, indices, bits, .. } = *job;
    let mut axes: Vec<_> = Space::axes(shape, [&job.strides, &contiguous(shape)]).collect();
    let planes = axes.remove(affine.channel_axis(shape.len()));
    let input = affine.packed.as_ref().map_or(x.meta.shape(), |packed| &packed.shape);
    let (channels, space) = (input[input.len() - 1], Space::new([0; 2], axes));
    let pitch = space.row().strides[0] as usize;
    let (samples, load_step) = match pitch == channels {
        true => (channels, 1),
        false => (PIXELS, pitch / PIXELS),
    };
    // A view's buffer may end with the last pixel's own samples.
    let last = span(space.axes.iter().map(|axis| (axis.len, axis.strides[0]))).end as usize - 1;
    let has_room = || (last + PIXELS) * x.dtype.size() <= x.handle.size_in_used() as usize;
    let dense = channels <= PIXELS
        && planes.strides[0] == 1
        && space.row().strides[1] == 1
        && (pitch == channels || pitch.is_multiple_of(PIXELS) && bits == 0 && has_room());
    let apart = planes.strides[1] as usize;
    let space =
        space.grouped(PIXELS).filter(|_| dense && is_aligned(x) && apart.is_multiple_of(PIXELS))?;

    let real = real(affine.dtype);
    let (arithmetic, table) = arithmetic(x, affine, real);
    let picks = (0..planes.len).map(|plane| affine.source_channel(plane)).collect();
    let loaded = if bits == 0 { PIXELS } else { 1 };
    let output = Output::new(x, shape, affine.dtype);
    trace("gpu planes");
    let (count, dim) = units(x, space.len());
    // SAFETY: the space counts whole groups of pixels, which lie in every plane, and in `x` with
    // all the samples that are loaded for them.
    unsafe {
        planes_kernel::launch_unchecked(
            &x.client,
            count,
            dim,
            indices.0,
            loaded,
            buffer(x, x.dtype.size() * loaded),
            output.buffer(affine.dtype.size() * PIXELS),
            table.into_iter().collect(),
            arithmetic,
            walk(&space, indices),
            apart / PIXELS,
            load_step,
            PixelFormat { samples, picks, bits },
            [x.dtype, real, affine.dtype].map(element),
        );
    }
    Some(output.tensor)
}

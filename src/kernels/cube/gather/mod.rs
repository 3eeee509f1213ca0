//! Every op that only moves elements. They travel as `u32` words, which every runtime has and
//! none alters.

pub(super) mod scan;

use burn::tensor::Shape;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use crate::{
    kernels::cube::support::{
        axis::RunTable,
        launch::{Indices, Output, VECTOR, buffer, is_aligned, units, whole},
        source_index::{SourceIndex, SourceIndexBuilder, Spot, check_spots},
    },
    kernels::trace,
    layout::Source,
};

pub(crate) type Words = Vector<u32, Const<4>>;

/// Each unit gathers one vector of elements of `width` bytes in registers, and stores it.
#[cube(launch_unchecked, address_type = "dynamic")]
fn gather_kernel<M: Size>(
    input: &[Vector<u32, M>],
    output: &mut [Words],
    from: &SourceIndex,
    vectors: usize,
    #[comptime] width: usize,
) {
    if ABSOLUTE_POS >= vectors {
        terminate!();
    }
    let spots = from.spots(ABSOLUTE_POS, comptime![VECTOR / width]);
    output[ABSOLUTE_POS] = gathered::<M>(input, &spots, width);
}

/// The vector of the elements at `spots`, which have `width` bytes each.
#[cube]
pub(crate) fn gathered<M: Size>(
    input: &[Vector<u32, M>],
    spots: &Sequence<Spot>,
    #[comptime] width: usize,
) -> Words {
    let mut words = Words::empty();
    if comptime![width >= 4] {
        check_spots(spots, input.len());
        let each = comptime![width / 4];
        #[unroll]
        for lane in 0..comptime![4 / each] {
            let spot = spots.index(lane);
            let loaded = input[spot.offset];
            #[unroll]
            for word in 0..each {
                let fill = if comptime![word % 2 == 0] { spot.low } else { spot.high };
                words.insert(
                    comptime![lane * each + word],
                    select(spot.filled, fill, loaded.extract(word)),
                );
            }
        }
    } else {
        let each = comptime![4 / width];
        // The buffer's length leaves out a last word that is partial.
        check_spots(spots, (input.len() + 1) * each - 1);
        #[unroll]
        for word in 0..4usize {
            let mut packed = 0u32;
            #[unroll]
            for lane in 0..each {
                let value = narrow::<M>(input, spots.index(comptime![word * each + lane]), width);
                packed |= value << comptime![(8 * width * lane) as u32];
            }
            words.insert(word, packed);
        }
    }
    words
}

/// An element of one or two bytes, in the low bits.
#[cube]
fn narrow<M: Size>(input: &[Vector<u32, M>], spot: &Spot, #[comptime] width: usize) -> u32 {
    let each = comptime![4 / width];
    let word = input[spot.offset / each].extract(0usize);
    let value = word >> ((spot.offset % each) as u32 * comptime![8 * width as u32]);
    select(spot.filled, spot.low, value) & comptime![(1u32 << (8 * width)) - 1]
}

pub(crate) fn run(
    x: &CubeTensor,
    source: Source,
    table: Option<&RunTable>,
    shape: &Shape,
) -> CubeTensor {
    into(x, source, table, Output::new(x, shape, x.dtype))
}

/// [`run`], into an output that is already allocated.
pub(crate) fn into(
    x: &CubeTensor,
    source: Source,
    table: Option<&RunTable>,
    output: Output,
) -> CubeTensor {
    let indices = Indices::new(&[x, &output.tensor], 0);
    let size = x.dtype.size();
    let vectors = (source.len() * size).div_ceil(VECTOR);
    let (source, width) = widest(x, source);
    trace(match width {
        VECTOR => "gpu gather of vectors",
        _ if width > size => "gpu gather of words",
        _ => "gpu gather of elements",
    });
    let from = SourceIndexBuilder { indices, width: size, table }.build(&source, VECTOR / width);
    let (count, dim) = units(x, vectors);
    // SAFETY: a source index gives only offsets of elements of `x`, and the output is padded to
    // `vectors`, which each unit checks its position against.
    unsafe {
        gather_kernel::launch_unchecked(
            &x.client,
            count,
            dim,
            indices.0,
            width.div_ceil(4),
            buffer(x, width.max(4)),
            output.buffer(VECTOR),
            from,
            vectors,
            width,
        );
    }
    output.tensor
}

/// The source in the widest pieces that can be loaded from `x` at once, and their bytes.
pub(crate) fn widest(x: &CubeTensor, mut source: Source) -> (Source, usize) {
    if x.meta.num_elements() == 0 {
        source.offset = 0;
        source.axes.iter_mut().for_each(|axis| axis.stride = 0);
    }
    let size = x.dtype.size();
    // Each load costs a unit an index of its own, so elements travel together where they can.
    let mut widths =
        [VECTOR, size_of::<u32>()].into_iter().filter(|&width| width > size && is_aligned(x));
    let grouped = widths.find_map(|width| Some((source.grouped(width / size)?, width)));
    grouped.unwrap_or((source, size))
}

/// A contiguous copy of `x`.
pub(crate) fn copy(x: &CubeTensor) -> CubeTensor {
    run(x, whole(x), None, x.meta.shape())
}

/// `x`, copied unless it is contiguous.
pub(crate) fn contiguous(x: CubeTensor) -> CubeTensor {
    if x.is_contiguous() { x } else { copy(&x) }
}

//! The shader that can do any pull. Elements travel as `u32` words, which every runtime has and
//! none alters.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use crate::{
    kernels::cube::support::{
        axis::RunTable,
        launch::{Indices, Output, VECTOR, buffer, is_aligned, units},
        reads::Reads,
        source_index::{Location, SourceIndex, SourceIndexBuilder, check_locations},
    },
    kernels::trace,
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
    let locations = from.locations(ABSOLUTE_POS, comptime![VECTOR / width]);
    output[ABSOLUTE_POS] = gathered::<M>(input, &locations, width);
}

/// The vector of the elements at `locations`, which have `width` bytes each.
#[cube]
pub(crate) fn gathered<M: Size>(
    input: &[Vector<u32, M>],
    locations: &Sequence<Location>,
    #[comptime] width: usize,
) -> Words {
    let mut words = Words::empty();
    if comptime![width >= 4] {
        check_locations(locations, input.len());
        let each = comptime![width / 4];
        #[unroll]
        for lane in 0..comptime![4 / each] {
            let location = locations.index(lane);
            let loaded = input[location.offset];
            #[unroll]
            for word in 0..each {
                let fill = if comptime![word % 2 == 0] { location.low } else { location.high };
                words.insert(
                    comptime![lane * each + word],
                    select(location.filled, fill, loaded.extract(word)),
                );
            }
        }
    } else {
        let each = comptime![4 / width];
        // The buffer's length leaves out a last word that is partial.
        check_locations(locations, (input.len() + 1) * each - 1);
        #[unroll]
        for word in 0..4usize {
            let mut packed = 0u32;
            #[unroll]
            for lane in 0..each {
                let location = locations.index(comptime![word * each + lane]);
                let fill = location.low & comptime![(1u32 << (8 * width)) - 1];
                let value =
                    select(location.filled, fill, narrow::<M>(input, location.offset, width));
                packed |= value << comptime![(8 * width * lane) as u32];
            }
            words.insert(word, packed);
        }
    }
    words
}

/// The element of one or two bytes at `offset`, in the low bits.
#[cube]
pub(super) fn narrow<M: Size>(
    input: &[Vector<u32, M>],
    offset: usize,
    #[comptime] width: usize,
) -> u32 {
    let each = comptime![4 / width];
    let word = input[offset / each].extract(0usize);
    (word >> ((offset % each) as u32 * comptime![8 * width as u32]))
        & comptime![(1u32 << (8 * width)) - 1]
}

pub(super) fn run(
    x: &CubeTensor,
    reads: Reads,
    table: Option<&RunTable>,
    output: &Output,
    indices: Indices,
) {
    let size = x.dtype.size();
    let vectors = (reads.source.len() * size).div_ceil(VECTOR);
    let (reads, width) = widest(x, reads, VECTOR);
    trace(match width {
        VECTOR => "gpu gather of vectors",
        _ if width > size => "gpu gather of words",
        _ => "gpu gather of elements",
    });
    let from = SourceIndexBuilder { indices, width: size, table }.build(&reads, VECTOR / width);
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
}

/// The reads in the widest pieces that can be loaded from `x` at once, and the bytes of a piece,
/// which are `most` at most unless one element has more.
pub(crate) fn widest(x: &CubeTensor, mut reads: Reads, most: usize) -> (Reads, usize) {
    if x.meta.num_elements() == 0 {
        reads.source.offset = 0;
        let shared = reads.shared.iter_mut().map(|shared| &mut shared.axis);
        reads.source.axes.iter_mut().chain(shared).for_each(|axis| axis.stride = 0);
    }
    let size = x.dtype.size();
    // Each load costs a unit an index of its own, so elements travel together where they can.
    let mut widths = [VECTOR, size_of::<u32>()]
        .into_iter()
        .filter(|&width| size < width && width <= most && is_aligned(x));
    let grouped = widths.find_map(|width| Some((reads.grouped(width / size)?, width)));
    grouped.unwrap_or((reads, size))
}

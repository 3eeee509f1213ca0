//! A padded stack, as a gather of each item straight into its place.

use burn_cubecl::{kernel::untile, tensor::CubeTensor};
use cubecl::prelude::*;

use super::gather::{Words, gathered, widest};
use crate::{
    error::Error,
    kernels::cube::support::{
        launch::{Indices, Output, VECTOR, buffer, strides, units},
        source_index::{SourceIndex, SourceIndexBuilder},
    },
    layout::Source,
    task::Stack,
};

/// Writes the vectors that hold the `len` elements from `start` on, each of `width` bytes.
///
/// A vector may be shared with other items. The launches run in order, so each keeps what lies
/// before `start`, and leaves it to the next to write over what follows its own elements.
#[cube(launch_unchecked, address_type = "dynamic")]
fn stack_kernel<M: Size>(
    input: &[Vector<u32, M>],
    output: &mut [Words],
    from: &SourceIndex,
    start: usize,
    len: usize,
    #[comptime] width: usize,
) {
    let lanes = comptime![VECTOR / width];
    let position = start / lanes + ABSOLUTE_POS;
    let first = position * lanes;
    if first >= start + len {
        terminate!();
    }
    let mut locations = Sequence::new();
    #[unroll]
    for lane in 0..lanes {
        locations.push(from.location(min(max(first + lane, start) - start, len - 1)));
    }
    let mut words = gathered::<M>(input, &locations, width);
    if first < start {
        let earlier = output[position];
        let kept_bits = ((start - first) * comptime![8 * width]) as u32;
        #[unroll]
        for word in 0..4usize {
            let bits = max(kept_bits, comptime![32 * word as u32]) - comptime![32 * word as u32];
            let own = select(bits < 32, u32::MAX << (bits & 31), 0u32);
            words.insert(
                word,
                (words.extract(word) & own) | (earlier.extract(word) & (own ^ u32::MAX)),
            );
        }
    }
    output[position] = words;
}

/// The output must not be empty.
pub(crate) fn stack(stack: &Stack, items: &[CubeTensor]) -> Result<CubeTensor, Error> {
    let output = Output::new(&items[0], &stack.output, items[0].dtype);
    for (index, x) in items.iter().cloned().map(untile).enumerate() {
        let (reads, width) =
            widest(&x, Source::gather(0, &strides(&x), &stack.maps(x.meta.shape())).into());
        let (len, lanes) = (reads.source.len(), VECTOR / width);
        let indices = Indices::new(&[&x, &output.tensor], 0);
        let builder = SourceIndexBuilder { indices, width: x.dtype.size(), table: None };
        let (count, dim) = units(&x, (index * len % lanes + len).div_ceil(lanes));
        // SAFETY: a source index gives only offsets of elements of `x`. Each unit checks that its
        // vector holds an element of the item's place, and the output is padded to whole vectors.
        unsafe {
            stack_kernel::launch_unchecked(
                &x.client,
                count,
                dim,
                indices.0,
                width.div_ceil(4),
                buffer(&x, width.max(4)),
                output.buffer(VECTOR),
                builder.build(&reads, 1),
                index * len,
                len,
                width,
            );
        }
    }
    Ok(output.tensor)
}

//! A nearest resize. Its elements travel as words, like those of any gather.

use burn::tensor::Shape;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::index::{AxisPair, ResizeIndex, ResizeIndexBuilder};
use crate::kernels::{
    cube::{
        pull::gather::{Words, gathered},
        support::{
            checks::read,
            launch::{Indices, Output, VECTOR, buffer, units},
            source_index::Location,
        },
    },
    trace,
};

/// An index and a weight, of which a pick reads only the first.
type IndexAndWeight = Vector<u32, Const<2>>;

/// Each unit gathers one vector of elements of `width` bytes, and stores it. There are `len` elements.
#[cube(launch_unchecked, address_type = "dynamic")]
fn pick_kernel<M: Size>(
    input: &[Vector<u32, M>],
    output: &mut [Words],
    outer_taps: &[IndexAndWeight],
    inner_taps: &[IndexAndWeight],
    index: &ResizeIndex,
    len: usize,
    #[comptime] width: usize,
) {
    let lanes = comptime![VECTOR / width];
    if ABSOLUTE_POS * lanes >= len {
        terminate!();
    }
    let mut locations = Sequence::<Location>::new();
    #[unroll]
    for lane in 0..lanes {
        let at = index.locate(min(ABSOLUTE_POS * lanes + lane, len - 1));
        let row = read::<IndexAndWeight>(outer_taps, at.outer).extract(0usize) as usize;
        let column = read::<IndexAndWeight>(inner_taps, at.inner).extract(0usize) as usize;
        let offset = at.offset
            + at.item * index.item_stride()
            + row * index.outer_stride()
            + column * index.inner_stride();
        locations.push(Location { offset, filled: false, low: 0u32, high: 0u32 });
    }
    output[ABSOLUTE_POS] = gathered::<M>(input, &locations, width);
}

pub(super) fn run(x: &CubeTensor, pair: &AxisPair, shape: &Shape) -> CubeTensor {
    let (output, size) = (Output::new(x, shape, x.dtype), x.dtype.size());
    let groups = [VECTOR, size_of::<u32>()].map(|width| width.div_ceil(size));
    let index = ResizeIndexBuilder::new(x, pair, &groups);
    let (width, len) = (index.group * size, index.items() * index.item_len());
    trace(if width > size { "gpu picks of groups" } else { "gpu picks of elements" });
    let indices = Indices::new(&[x, &output.tensor], 0);
    let (count, dim) = units(x, (len * width).div_ceil(VECTOR));
    // SAFETY: a table has an entry for each output, which holds an index of its axis. The output is
    // padded to a whole vector, and each unit checks its position.
    unsafe {
        pick_kernel::launch_unchecked(
            &x.client,
            count,
            dim,
            indices.0,
            width.div_ceil(4),
            buffer(x, width.max(4)),
            output.buffer(VECTOR),
            pair[0].1.beside(x),
            pair[1].1.beside(x),
            index.build(indices),
            len,
            width,
        );
    }
    output.tensor
}

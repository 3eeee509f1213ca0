//! Every op that only moves elements. They travel as `u32` words, which every runtime has and
//! none alters.

pub(super) mod scan;

use burn::{
    backend::ops::IntTensorOps,
    tensor::{Shape, TensorData},
};
use burn_cubecl::{CubeBackend, CubeDevice, tensor::CubeTensor};
use cubecl::prelude::*;

use crate::{
    kernels::cube::support::{
        launch::{Indices, Output, VECTOR, buffer, is_writable, units, whole},
        source_index::{SourceIndex, SourceIndexBuilder, Spot},
    },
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
    let mut words = Words::empty();
    if comptime![width >= 4] {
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
    output[ABSOLUTE_POS] = words;
}

/// An element of one or two bytes, in the low bits.
#[cube]
fn narrow<M: Size>(input: &[Vector<u32, M>], spot: &Spot, #[comptime] width: usize) -> u32 {
    let each = comptime![4 / width];
    let word = input[spot.offset / each].extract(0usize);
    let value = word >> ((spot.offset % each) as u32 * comptime![8 * width as u32]);
    select(spot.filled, spot.low, value) & comptime![(1u32 << (8 * width)) - 1]
}

/// `ends` is the table of a `Rule::Runs`.
pub(crate) fn run(
    x: &CubeTensor,
    source: Source,
    ends: Option<&CubeTensor>,
    shape: &Shape,
) -> CubeTensor {
    into(x, source, ends, Output::new(x, shape, x.dtype))
}

/// A table of run ends that the host knows, on the device.
pub(crate) fn table(ends: &[i64], device: &CubeDevice) -> CubeTensor {
    let ends: Vec<u32> = ends.iter().map(|&end| end as u32).collect();
    let shape = [ends.len()];
    CubeBackend::int_from_data(TensorData::new(ends, shape), device)
}

/// [`run`], into an output that is already allocated.
pub(crate) fn into(
    x: &CubeTensor,
    mut source: Source,
    ends: Option<&CubeTensor>,
    output: Output,
) -> CubeTensor {
    let indices = Indices::new(&[x, &output.tensor], 0);
    if x.meta.num_elements() == 0 {
        source.offset = 0;
        source.axes.iter_mut().for_each(|axis| axis.stride = 0);
    }
    let size = x.dtype.size();
    let builder = SourceIndexBuilder { indices, width: size, ends };
    let (from, loaded) = builder.widest(x, &source, VECTOR / size);
    let (width, vectors) = (size * loaded, (source.len() * size).div_ceil(VECTOR));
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

/// `x` as a contiguous tensor that may be written over, copied if it must be.
pub(crate) fn owned(x: CubeTensor) -> CubeTensor {
    match is_writable(&x) && x.is_contiguous() {
        true => x,
        false => run(&x, whole(&x), None, x.meta.shape()),
    }
}

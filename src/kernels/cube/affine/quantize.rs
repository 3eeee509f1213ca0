//! Planes to packed pixels: restores, clamps and rounds.

use burn::tensor::{DType, Shape};
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::{
    arithmetic::{Formula, apply, arithmetic},
    job::AffineJob,
};
use crate::kernels::cube::{
    pull::gather::Words,
    support::{
        launch::{Output, VECTOR, buffer, element, real, units},
        source_index::{SourceIndex, SourceIndexBuilder, check_locations},
        workgroup::is_nan,
    },
};

#[cube(launch_unchecked, address_type = "dynamic")]
fn quantize_kernel<I: Float, A: Float>(
    input: &[I],
    output: &mut [Words],
    table: &Sequence<Box<[A]>>,
    arithmetic: &Formula,
    from: &SourceIndex,
    channels: &SourceIndex,
    vectors: usize,
    #[comptime] bits: usize,
    #[define(I, A)] _dtypes: [ElemType; 2],
) {
    if ABSOLUTE_POS >= vectors {
        terminate!();
    }
    let each = comptime![32 / bits];
    let locations = from.locations(ABSOLUTE_POS, comptime![4 * each]);
    check_locations(&locations, input.len());
    let channels = channels.locations(ABSOLUTE_POS, comptime![4 * each]);
    let white = A::from_int(comptime![(1i64 << bits) - 1]);
    let mut words = Words::empty();
    #[unroll]
    for word in 0..4usize {
        let mut packed = 0u32;
        #[unroll]
        for i in 0..each {
            let lane = comptime![word * each + i];
            let x = A::cast_from(input[locations.index(lane).offset]);
            let value = clamp(
                apply::<A>(arithmetic, table, x, channels.index(lane).offset),
                A::from_int(0),
                white,
            );
            packed |= select(is_nan::<A>(x), 0, u32::cast_from(value.round()))
                << comptime![(i * bits) as u32];
        }
        words.insert(word, packed);
    }
    output[ABSOLUTE_POS] = words;
}

pub(crate) fn run(job: &AffineJob, words: &Shape) -> CubeTensor {
    let AffineJob { x, indices, bits, .. } = *job;
    let (source, real, lanes) = (job.source(), real(x.dtype), 8 * VECTOR / bits);
    let builder = SourceIndexBuilder::new(indices);
    let (arithmetic, table) = arithmetic(x, job.affine, real);
    let output = Output::new(x, words, DType::U32);
    let vectors = source.len().div_ceil(lanes);
    let (count, dim) = units(x, vectors);
    // SAFETY: a source index gives only offsets of elements of `x`, or channels that have
    // statistics. The output is padded to `vectors`.
    unsafe {
        quantize_kernel::launch_unchecked(
            &x.client,
            count,
            dim,
            indices.0,
            buffer(x, x.dtype.size()),
            output.buffer(VECTOR),
            table.into_iter().collect(),
            arithmetic,
            builder.build(&source.into(), lanes),
            builder.build(&job.channels().into(), lanes),
            vectors,
            bits,
            [x.dtype, real].map(element),
        );
    }
    output.tensor
}

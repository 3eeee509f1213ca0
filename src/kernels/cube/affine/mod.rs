//! The per-channel map of the image ops, for any layout.

mod arithmetic;
pub(crate) mod image_buffer;
mod images;
mod job;
mod planes;
mod quantize;

use burn::tensor::Shape;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use self::{
    arithmetic::{Formula, apply, arithmetic, unpack},
    job::AffineJob,
};
use crate::{
    kernels::cube::support::{
        launch::{Indices, Output, Store, buffer, element, lanes, real, strides, units},
        source_index::{SourceIndex, SourceIndexBuilder, check_locations, fetch},
    },
    layout::strides::contiguous,
    task::{Affine, Arrangement},
};

/// `bits` is the width of a sample if the input is packed, and 0 otherwise.
#[cube(launch_unchecked, address_type = "dynamic")]
fn affine_kernel<I: Numeric, A: Float, O: Float, M: Size, N: Size>(
    input: &[Vector<I, M>],
    output: &mut [Vector<O, N>],
    table: &Sequence<Box<[A]>>,
    arithmetic: &Formula,
    from: &SourceIndex,
    channels: &SourceIndex,
    vectors: usize,
    #[comptime] bits: usize,
    #[comptime] in_place: bool,
    #[define(I, A, O)] _dtypes: [ElemType; 3],
) {
    if ABSOLUTE_POS >= vectors {
        terminate!();
    }
    let lanes = N::value();
    let mut values = Vector::<A, N>::empty();
    if comptime![bits == 0] {
        values = Vector::cast_from(fetch::<I, M, N>(input, from, ABSOLUTE_POS, I::from_int(0)));
    } else {
        let locations = from.locations(ABSOLUTE_POS, lanes);
        check_locations(&locations, input.len() * comptime![32 / bits]);
        #[unroll]
        for lane in 0..lanes {
            let index = locations.index(lane).offset;
            let word = u32::cast_from(input[index / comptime![32 / bits]].extract(0usize));
            values.insert(lane, A::cast_from(unpack(word, index, bits)));
        }
    }
    let channels = channels.locations(ABSOLUTE_POS, lanes);
    #[unroll]
    for lane in 0..lanes {
        values.insert(
            lane,
            apply::<A>(arithmetic, table, values.extract(lane), channels.index(lane).offset),
        );
    }
    let to = if in_place { from.location(ABSOLUTE_POS).offset } else { ABSOLUTE_POS };
    output[to] = Vector::cast_from(values);
}

pub(crate) fn run(x: CubeTensor, affine: &Affine, shape: &Shape, in_place: bool) -> CubeTensor {
    let (mut strides, samples) = match (&affine.packed, affine.arrangement) {
        (Some(packed), _) if packed.windowed => return images::run(&x, affine, packed, shape),
        (Some(packed), Arrangement::Planes) => (contiguous(&packed.shape), shape),
        (Some(packed), _) => (strides(&x), &packed.shape),
        (None, _) => (strides(&x), shape),
    };
    affine.to_output_order(&mut strides);
    let packed = affine.packed.as_ref();
    let job = AffineJob {
        x: &x,
        affine,
        shape: samples,
        strides,
        bits: packed.map_or(0, |packed| 8 * packed.sample.size()),
        indices: Indices::new(&[&x], packed.map_or(0, |packed| packed.shape.num_elements())),
    };
    let output = match affine.arrangement {
        Arrangement::Pixels if job.bits > 0 => Some(quantize::run(&job, shape)),
        Arrangement::Planes => planes::try_run(&job, shape).or_else(|| launch(&job, shape, false)),
        Arrangement::Pixels => launch(&job, shape, false),
        Arrangement::Same { .. } => launch(&job, shape, in_place),
    };
    output.unwrap_or(x)
}

/// The new tensor, unless the map is done in place.
fn launch(job: &AffineJob, shape: &Shape, in_place: bool) -> Option<CubeTensor> {
    let AffineJob { x, affine, indices, .. } = *job;
    let (source, real) = (job.source(), real(affine.dtype));
    let lanes = lanes(x, affine.dtype).min(lanes(x, real));
    let over = in_place.then(|| Store::over(x, &source, lanes));
    let store = over
        .filter(|store| !store.is_narrow(x.dtype))
        .unwrap_or_else(|| Store::new(Output::new(x, shape, affine.dtype), lanes));
    let lanes = store.lanes;
    let builder = SourceIndexBuilder::new(indices);
    let vectors = source.len().div_ceil(lanes);
    let reads = source.into();
    let (from, loaded) = match job.bits {
        0 => builder.widest(x, &reads, lanes),
        _ => (builder.build(&reads, lanes), 1),
    };
    let (arithmetic, table) = arithmetic(x, affine, real);
    let input = buffer(x, x.dtype.size() * loaded);
    let target = store.buffer(&input);
    let (count, dim) = units(x, vectors);
    // SAFETY: a source index gives only offsets of elements of `x`, or channels that have
    // statistics. A new output is padded to `vectors`, and in place each unit writes what it read.
    unsafe {
        affine_kernel::launch_unchecked(
            &x.client,
            count,
            dim,
            indices.0,
            loaded,
            lanes,
            input,
            target,
            table.into_iter().collect(),
            arithmetic,
            from,
            builder.build(&job.channels().into(), lanes),
            vectors,
            job.bits,
            store.is_in_place(),
            [x.dtype, real, affine.dtype].map(element),
        );
    }
    store.into_new_tensor()
}

//! Host images of any sizes, to planes. One shader serves all sizes and counts.

use burn::tensor::Shape;
use burn_cubecl::tensor::CubeTensor;
use cubecl::{prelude::*, std::FastDivmod};

use super::{
    arithmetic::{Formula, apply, arithmetic, unpack},
    image_buffer::{
        CHANNEL_STRIDE, COLUMN_STRIDE, COLUMNS, ENTRY, LEFT, MIRROR, NO_FILL, ROWS, START, TOP,
    },
};
use crate::{
    kernels::cube::support::{
        checks::read,
        launch::{Indices, Output, buffer, element, lanes, real, units},
    },
    task::{Affine, Packed},
};

/// The output `(N, planes, height, width)`, and how its samples are stored.
#[derive(CubeType, CubeLaunch)]
struct Batch {
    planes: FastDivmod<usize>,
    height: FastDivmod<usize>,
    width: FastDivmod<usize>,
    row_len: usize,
    len: usize,
    /// The word at which the fills begin.
    fills: usize,
    #[cube(comptime)]
    bits: usize,
    #[cube(comptime)]
    bgr: bool,
}

/// Where one row of the output comes from.
#[derive(CubeType)]
struct ImageRow {
    plane: usize,
    /// The word at which the image begins.
    start: usize,
    /// The columns that lie on the image: none, if the row does not.
    left: u32,
    columns: u32,
    /// The sample in column `left`, and the step to the next. It wraps where it goes back.
    first: u32,
    step: u32,
    fill: u32,
}

#[cube]
fn locate(input: &[u32], batch: &Batch, row: usize) -> ImageRow {
    let (rest, y) = batch.height.div_mod(row);
    let (image, plane) = batch.planes.div_mod(rest);
    let channel = if comptime![batch.bgr] { select(plane < 3, 2 - plane, plane) } else { plane };
    let entry = image * ENTRY;
    let y = y as u32 - input[entry + TOP];
    let columns = input[entry + COLUMNS];
    let stride = input[entry + COLUMN_STRIDE];
    let mirror = input[entry + MIRROR] != 0;
    let column = select(mirror, columns - 1, 0u32);
    ImageRow {
        plane,
        start: input[entry + START] as usize,
        left: input[entry + LEFT],
        columns: select(y < input[entry + ROWS], columns, 0u32),
        first: (y * columns + column) * stride + channel as u32 * input[entry + CHANNEL_STRIDE],
        step: select(mirror, 0u32 - stride, stride),
        fill: input[batch.fills + channel],
    }
}

#[cube]
fn value<A: Float>(
    input: &[u32],
    table: &Sequence<Box<[A]>>,
    arithmetic: &Formula,
    row: &ImageRow,
    column: usize,
    #[comptime] bits: usize,
) -> A {
    let x = column as u32 - row.left;
    let inside = x < row.columns;
    let index = (row.first + x * row.step) as usize;
    let word = read::<u32>(input, select(inside, row.start + index / comptime![32 / bits], 0usize));
    let sample = select(inside, unpack(word, index, bits), row.fill);
    let value = apply::<A>(arithmetic, table, A::cast_from(sample), row.plane);
    select(sample == NO_FILL, A::from_int(0), value)
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn images_kernel<A: Float, O: Float, N: Size>(
    input: &[u32],
    output: &mut [Vector<O, N>],
    table: &Sequence<Box<[A]>>,
    arithmetic: &Formula,
    batch: &Batch,
    #[define(A, O)] _dtypes: [ElemType; 2],
) {
    let lanes = N::value();
    let first = ABSOLUTE_POS * lanes;
    if first >= batch.len {
        terminate!();
    }
    let mut values = Vector::<A, N>::empty();
    let (row, column) = batch.width.div_mod(first);
    if column + lanes <= batch.row_len {
        let row = locate(input, batch, row);
        #[unroll]
        for lane in 0..lanes {
            let column = column + lane;
            values.insert(lane, value::<A>(input, table, arithmetic, &row, column, batch.bits));
        }
    } else {
        #[unroll]
        for lane in 0..lanes {
            let (row, column) = batch.width.div_mod(min(first + lane, batch.len - 1));
            let row = locate(input, batch, row);
            values.insert(lane, value::<A>(input, table, arithmetic, &row, column, batch.bits));
        }
    }
    output[ABSOLUTE_POS] = Vector::cast_from(values);
}

/// `x` is an [`image_buffer`](super::image_buffer).
pub(super) fn run(x: &CubeTensor, affine: &Affine, packed: &Packed, shape: &Shape) -> CubeTensor {
    let [count, planes, height, width] = shape.dims();
    let (real, len) = (real(affine.dtype), shape.num_elements());
    let lanes = lanes(x, affine.dtype).min(lanes(x, real));
    let (arithmetic, table) = arithmetic(x, affine, real);
    let bits = 8 * packed.sample.size();
    let batch =
        BatchLaunch::new(planes, height, width, width, len, count * ENTRY, bits, affine.bgr);
    let output = Output::new(x, shape, affine.dtype);
    let (count, dim) = units(x, len.div_ceil(lanes));
    // SAFETY: each unit checks its position, and the output is padded to whole vectors. The buffer
    // has an entry for each image and a fill for each channel. A sample is read only from the rows
    // and columns that its entry names, which were copied.
    unsafe {
        images_kernel::launch_unchecked(
            &x.client,
            count,
            dim,
            Indices::new(&[x], len).0,
            lanes,
            buffer(x, size_of::<u32>()),
            output.buffer(affine.dtype.size() * lanes),
            table.into_iter().collect(),
            arithmetic,
            batch,
            [real, affine.dtype].map(element),
        );
    }
    output.tensor
}

//! A split is a pull for each part, and a join gathers each part straight into its columns.

use burn_cubecl::{kernel::untile, tensor::CubeTensor};
use cubecl::{prelude::*, std::FastDivmod};

use super::{
    pull::{
        self,
        gather::{Words, gathered, widest},
    },
    support::{
        launch::{Indices, Output, VECTOR, buffer, strides, units},
        source_index::{SourceIndex, SourceIndexBuilder},
    },
};
use crate::{error::Error, kernels::trace, layout::Source, task::Parts};

/// The parts of `x` that are `wanted`. Each is contiguous.
pub(crate) fn split(
    parts: &Parts,
    x: CubeTensor,
    wanted: &[bool],
) -> Result<Vec<Option<CubeTensor>>, Error> {
    let x = untile(x);
    let (size, alignment) = (x.dtype.size() as u64, x.client.properties().memory.alignment);
    let part = |index: usize| {
        let shape = &parts.shapes[index];
        if shape.contains(&0) {
            return Output::new(&x, shape, x.dtype).tensor;
        }
        let source = Source::split(parts, index, 0, &strides(&x));
        let [start, len] = [source.offset as u64, source.len() as u64].map(|at| at * size);
        // A buffer can only be bound from an aligned place, and only in whole words.
        if source.is_one_run()
            && start.is_multiple_of(alignment)
            && len.is_multiple_of(VECTOR as u64)
        {
            trace("gpu view");
            let after = x.handle.size_in_used() - start - len;
            let handle = x.handle.clone().offset_start(start).offset_end(after);
            let (client, device) = (x.client.clone(), x.device.clone());
            return CubeTensor::new_contiguous(client, device, shape.clone(), handle, x.dtype);
        }
        pull::run(&x, source.into(), None, shape)
    };
    Ok(wanted.iter().enumerate().map(|(index, wanted)| wanted.then(|| part(index))).collect())
}

/// Where one part goes in the matrix that the whole is seen as, and which vectors its units take.
#[derive(CubeType, CubeLaunch)]
struct Columns {
    row: FastDivmod<usize>,
    row_len: usize,
    rows: usize,
    start: usize,
    len: usize,
    /// The units come in groups of so many. Each group takes consecutive vectors, from the one in
    /// which the part's columns begin in the row that has the group's number.
    group: FastDivmod<usize>,
    units: usize,
}

/// Writes the elements of one part, which have `width` bytes each.
///
/// A vector may be shared with other parts. The launches run in order, so each keeps what is not its
/// own, whether that has been written or is yet to be.
#[cube(launch_unchecked, address_type = "dynamic")]
fn join_kernel<M: Size>(
    input: &[Vector<u32, M>],
    output: &mut [Words],
    from: &SourceIndex,
    to: &Columns,
    #[comptime] width: usize,
) {
    if ABSOLUTE_POS >= to.units {
        terminate!();
    }
    let lanes = comptime![VECTOR / width];
    let (group, member) = to.group.div_mod(ABSOLUTE_POS);
    let position = (group * to.row_len + to.start) / lanes + member;
    let mut locations = Sequence::new();
    // A bit for each lane that is the part's.
    let mut own = 0u32;
    #[unroll]
    for lane in 0..lanes {
        let (row, column) = to.row.div_mod(position * lanes + lane);
        let is_own = row < to.rows && column >= to.start && column < to.start + to.len;
        locations.push(from.location(select(is_own, row * to.len + column - to.start, 0)));
        own |= u32::cast_from(is_own) << comptime![lane as u32];
    }
    if own == 0 {
        terminate!();
    }
    let mut words = gathered::<M>(input, &locations, width);
    if comptime![lanes > 1] && own != comptime![(1u32 << lanes) - 1] {
        let earlier = output[position];
        #[unroll]
        for word in 0..4usize {
            let mut mask = 0u32;
            #[unroll]
            for byte in 0..4usize {
                let lane = comptime![((4 * word + byte) / width) as u32];
                mask |= ((own >> lane) & 1) * comptime![0xffu32 << (8 * byte)];
            }
            words.insert(
                word,
                (words.extract(word) & mask) | (earlier.extract(word) & (mask ^ u32::MAX)),
            );
        }
    }
    output[position] = words;
}

/// The whole, which must not be empty. A missing part gives zeros, and one at least must be there.
pub(crate) fn join(parts: &Parts, items: &[Option<CubeTensor>]) -> Result<CubeTensor, Error> {
    let any = items.iter().flatten().next().expect("a part is given");
    let (output, [rows, row_len]) = (Output::new(any, &parts.whole, any.dtype), parts.matrix());
    let size = any.dtype.size();
    for (index, item) in items.iter().enumerate() {
        let columns = parts.columns(index);
        if columns.is_empty() {
            continue;
        }
        let x = untile(item.as_ref().unwrap_or(any).clone());
        let source = match item {
            Some(_) => Source::joined(parts, index, 0, &strides(&x)),
            None => Source::zeros(parts, index),
        };
        // Elements travel together only in pieces that every edge of the columns is a multiple of.
        let edges = (columns.start | columns.end | row_len) * size;
        let (reads, width) = widest(&x, source.into(), 1 << (edges | VECTOR).trailing_zeros());
        let [start, len, row_len] =
            [columns.start, columns.len(), row_len].map(|n| n * size / width);
        let lanes = VECTOR / width;
        // No two units may take one vector. So where the gaps between the part's rows are short, all
        // units are one group, which goes through the gaps too.
        let (groups, group) = match rows > 1 && row_len - len >= 3 * (lanes - 1) {
            true => (rows, (len + lanes - 1).div_ceil(lanes)),
            false => (1, (start % lanes + (rows - 1) * row_len + len).div_ceil(lanes)),
        };
        let indices = Indices::new(&[&x, &output.tensor], 0);
        let builder = SourceIndexBuilder { indices, width: size, table: None };
        let (count, dim) = units(&x, groups * group);
        // SAFETY: a source index gives only offsets of elements of `x`. Each unit checks that its
        // vector holds an element of the part, and the output is padded to whole vectors.
        unsafe {
            join_kernel::launch_unchecked(
                &x.client,
                count,
                dim,
                indices.0,
                width.div_ceil(4),
                buffer(&x, width.max(4)),
                output.buffer(VECTOR),
                builder.build(&reads, 1),
                ColumnsLaunch::new(row_len, row_len, rows, start, len, group, groups * group),
                width,
            );
        }
    }
    Ok(output.tensor)
}

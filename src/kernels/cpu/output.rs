//! Allocates a kernel's result.

use burn::tensor::{Bytes, DType, Shape, TensorData};

use super::memory::{
    buffer::{self, Writer, Written},
    dtype::with_type,
    vector::vectorized,
};
use crate::{
    capacity,
    error::{Call, Error},
};

/// The tensor that `write` fills, unless the host cannot hold it. An empty one is not written.
#[inline]
pub(super) fn new(
    call: Call,
    shape: &Shape,
    dtype: DType,
    write: &mut dyn for<'a> FnMut(Writer<'a>) -> Written<'a>,
) -> Result<TensorData, Error> {
    let len = shape.num_elements();
    // With the dtype's alignment, a backend can take the buffer over without a copy.
    let bytes = with_type!(width, dtype.size(), T => match len {
        0 => Some(Vec::new()),
        _ => capacity::reserve::<T>(len).map(|room| buffer::filled(room, len, write)),
    }.map(Bytes::from_elems));
    let bytes = bytes.ok_or_else(|| call.no_memory(shape, len as u128 * dtype.size() as u128))?;
    Ok(TensorData::from_bytes(bytes, shape.clone(), dtype))
}

/// Fills all of `out` with one word.
pub(super) fn repeat(pattern: u64, out: Writer) -> Written {
    let bytes = out.room();
    out.in_parts(buffer::LINE, bytes, |part, out| vectorized!(_ => out.fill(pattern, part.len())))
}

//! The running total of repeat counts.

use std::mem::MaybeUninit;

use super::{
    numbers::with_integer,
    view::{View, as_elements},
};

/// Writes all of `out`, as `i64`.
pub(super) fn run(counts: &View, limit: usize, out: &mut [MaybeUninit<u8>]) {
    let stride = if counts.shape[0] == 1 { 0 } else { counts.strides[0] };
    let out = as_elements::<i64>(out);
    let mut total = 0;
    with_integer!(counts.dtype, T => {
        let values = counts.elements::<T>();
        for (i, out) in out.iter_mut().enumerate() {
            let count = i128::from(values[(counts.offset + i as isize * stride) as usize]);
            total = (total + count.max(0)).min(limit as i128);
            out.write(total as i64);
        }
    }, _ => unreachable!("counts are integers"));
}

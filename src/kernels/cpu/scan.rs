//! The running total of repeat counts.

use super::memory::{
    buffer::{Writer, Written},
    dtype::with_type,
    view::View,
};

/// Writes `len` totals, as `i64`, for each row of the counts.
pub(super) fn run<'a>(counts: &View, len: usize, limit: usize, mut out: Writer<'a>) -> Written<'a> {
    let last = counts.shape.len() - 1;
    let stride = if counts.shape[last] == 1 { 0 } else { counts.strides[last] };
    let (rows, apart) = if last == 0 { (1, 0) } else { (counts.shape[0], counts.strides[0]) };
    for start in (0..rows as isize).map(|row| counts.offset + row * apart) {
        let mut total = 0;
        with_type!(integers, counts.dtype, T => {
            let values = counts.elements::<T>();
            out.extend(len, |i| {
                let count = i128::from(values[(start + i as isize * stride) as usize]);
                total = (total + count.max(0)).min(limit as i128);
                total as i64
            });
        });
    }
    out.finish()
}

//! Copies the short rows of a staged panel between their places and the scratch buffer.

use super::tiles::WITHIN;
use crate::kernels::cpu::memory::{
    buffer::LINE,
    offsets::{Offsets, StoreOnly},
    prefetch::prefetch,
    vector::{PAIR, VECTOR, vectorized},
};

/// The bytes that a row must have.
pub(super) const SHORTEST_STAGED: usize = 8;

/// Copies rows of `len` bytes between the scratch buffer, where they lie end to end, and their offsets
/// from `start`. Those are in the output if it `PACKS`, and in the input otherwise. There it asks for
/// what lies `ahead`, unless that is 0.
pub(super) fn copy_rows<const PACKS: bool>(
    buffers: (&[u8], StoreOnly),
    start: isize,
    rows: &[isize],
    len: usize,
    ahead: isize,
) {
    vectorized!(_ => match len {
        ..=VECTOR => in_pieces::<PACKS, SHORTEST_STAGED>(buffers, start, rows, len, ahead),
        _ if len <= PAIR => in_pieces::<PACKS, VECTOR>(buffers, start, rows, len, ahead),
        _ if len <= LINE => in_pieces::<PACKS, PAIR>(buffers, start, rows, len, ahead),
        _ => in_pieces::<PACKS, LINE>(buffers, start, rows, len, ahead),
    })
}

/// [`copy_rows`] in pieces of `N` bytes, of which the last overlaps the one before it. Unless they are
/// lines, two cover a row.
#[inline(always)]
fn in_pieces<const PACKS: bool, const N: usize>(
    (input, output): (&[u8], StoreOnly),
    start: isize,
    rows: &[isize],
    len: usize,
    ahead: isize,
) {
    let last = len.checked_sub(N).expect("a row fills a piece") as isize;
    macro_rules! copy {
        ($pieces:expr, $from:expr, $to:expr) => {{
            let loads = $pieces.loads::<N>(input, $from).expect(WITHIN);
            let stores = $pieces.stores::<N>(output, $to).expect(WITHIN);
            if ahead != 0 {
                prefetch(if PACKS { stores.address(0) } else { loads.address(0) }, ahead);
            }
            for piece in 0..$pieces.len() {
                stores.store(piece, loads.load(piece));
            }
        }};
    }
    let (ends, one) = (Offsets::new([0, last]), Offsets::new([0]));
    for (index, &row) in rows.iter().enumerate() {
        let staged = (index * len) as isize;
        let (from, to) = if PACKS { (staged, start + row) } else { (start + row, staged) };
        copy!(ends, from, to);
        let mut at = N as isize;
        while N == LINE && at < last {
            copy!(one, from + at, to + at);
            at += N as isize;
        }
    }
}

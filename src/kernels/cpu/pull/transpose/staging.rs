//! Copies the short rows of a staged panel between their places and the scratch buffer.

use smallvec::SmallVec;

use super::tiles::{WITHIN, starts};
use crate::kernels::cpu::memory::{
    buffer::LINE,
    offsets::{Loads, Offsets, StoreOnly, Stores},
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
    rows: Offsets<&[isize]>,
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
    rows: Offsets<&[isize]>,
    len: usize,
    ahead: isize,
) {
    let last = len.checked_sub(N).expect("a row fills a piece");
    let ends = [0, last as isize];
    // Only the largest pieces can be more than two to a row.
    let listed: SmallVec<[isize; 16]> = match N {
        LINE => starts(len, N).map(|at| at as isize).collect(),
        _ => SmallVec::new(),
    };
    let pieces = Offsets::new(if N == LINE { &listed[..] } else { &ends[..] });
    let staged = [0, len as isize];
    macro_rules! copy {
        (|$row:ident| $loads:expr, $stores:expr) => {
            for $row in 0..rows.len() {
                let (loads, stores): (Loads<N>, Stores<N>) = ($loads, $stores);
                for piece in 0..pieces.len() {
                    if ahead != 0 && (N == LINE || piece == 0) {
                        prefetch(
                            if PACKS { stores.address(piece) } else { loads.address(piece) },
                            ahead,
                        );
                    }
                    stores.store(piece, loads.load(piece));
                }
            }
        };
    }
    if PACKS {
        let loads = pieces.evenly_spaced(input, staged, rows.len()).expect(WITHIN);
        let stores = pieces.at_each(output, start, rows).expect(WITHIN);
        copy!(|row| loads(row), stores(row));
    } else {
        let loads = pieces.at_each(input, start, rows).expect(WITHIN);
        let stores = pieces.evenly_spaced(output, staged, rows.len()).expect(WITHIN);
        copy!(|row| loads(row), stores(row));
    }
}

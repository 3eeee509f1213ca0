//! Cuts a transposition with few lanes into strips, whose tiles are listed once.
//!
//! Rows that fill vectors badly often follow each other on the planar side, and only not on the
//! packed one. Such a strip is *staged*: its packed rows lie end to end in the L1 cache, where tiles
//! run across them, and are copied from or to their places.

use std::{cmp::Reverse, mem::MaybeUninit};

use smallvec::SmallVec;

use super::{
    axes::{Axes, Offsets, Output, check, dense, list_offsets, points},
    tile::{Ends, Mover, Tiling},
};
use crate::{
    kernels::cpu::memory::{
        buffer::{LINE, Writer, Written},
        program::{copy, prefetch},
        threads,
        vector::{PAIR, VECTOR, vectorized},
    },
    layout::{Axis, Space},
};

/// The most tiles that are listed. A last strip may have twice as many.
const LISTED: usize = 128;
/// The bytes that the listed tiles move at most, where there are lanes enough to choose.
const STRIP: usize = 8 << 10;
/// A strip has at least this many tiles, so that it takes whole cache lines of the planar side.
const FEWEST_TILES: usize = 8;
/// From this many bytes on, neither side is in a cache, and each strip asks for both of the next's.
const IN_MEMORY_FROM: usize = 8 << 20;

/// The most lanes that may lie on several axes.
pub(crate) const MOST_LISTED_LANES: usize = 256;
/// The bytes that a packed row must have to be staged.
pub(crate) const SHORTEST_STAGED: usize = 8;

/// The offsets of each tile in the input and in the output. Tiles go in pairs.
type Table = SmallVec<[[isize; 2]; 4 * LISTED]>;

#[repr(align(64))]
struct Stage([MaybeUninit<u8>; 2 * STRIP]);

/// The most rows of a staged strip, where each lane has `row` bytes of one.
pub(crate) fn staged_rows(lanes: usize, row: usize) -> usize {
    ((STRIP / lanes).min(LISTED * VECTOR) / row).min(2 * LISTED)
}

/// The axes of a transposition, by their part in it. Strides count bytes: the input's, then the
/// output's.
pub(crate) struct Strips<'a> {
    pub input: &'a [u8],
    pub offset: isize,
    /// The axes that are contiguous on the packed side, fastest first.
    pub lanes: &'a [Axis<2>],
    /// The axis that is contiguous on the planar side.
    pub positions: Axis<2>,
    /// The axes that carry it on there, fastest first, if the strips are to be staged.
    pub rows: &'a [Axis<2>],
    /// The other axes, slowest first, in the order in which to walk them.
    pub outer: &'a [Axis<2>],
    /// The bytes from what is read now to something that will be read soon, or 0.
    pub ahead: isize,
}

impl Strips<'_> {
    /// Panics unless the axes read within the input and reach each byte of the output once, and a
    /// strip's positions fill a vector.
    pub fn run<'o>(&self, mover: Mover, mut out: Writer<'o>) -> Written<'o> {
        let (Mover { merges, width, .. }, positions) = (mover, self.positions);
        let (planar, packed) = if merges { (0, 1) } else { (1, 0) };
        let mut axes = Axes::from_elem(positions, 1);
        axes.extend(self.rows.iter().chain(self.outer.iter().rev()).copied());
        let len = check(self.input, self.offset, width, &[&axes, self.lanes]);
        assert_eq!(len, out.room());
        let (cell, pitch) = (dense(self.lanes, packed, width), positions.strides[packed]);
        let (lanes, row, staged) = (cell / width, cell * positions.len, !self.rows.is_empty());
        assert!(!staged || (pitch == cell as isize && row >= SHORTEST_STAGED));

        let (index, strip) = self.cut(&mut axes, lanes, width);
        let (inner, cut) = (&axes[..index], axes[index]);
        let part = |len: usize| inner.iter().copied().chain([Axis { len, ..cut }]);
        // A strip as its tiles see it.
        let tiled = |len: usize| {
            let mut axes: Axes = part(len).collect();
            if staged {
                let bytes = axes.iter_mut().fold(cell, |bytes, axis| {
                    axis.strides[packed] = bytes as isize;
                    bytes * axis.len
                });
                assert!(bytes <= size_of::<Stage>());
            }
            let space = Space::new([0; 2], axes.into_iter().rev());
            let strides = space.row().strides;
            assert!(strides[planar] == width as isize && strides[packed] == pitch);
            space
        };
        let (usual, left_over) = (tiled(strip), cut.len % strip);
        let wide = is_wide(if staged { usual.row().len } else { positions.len } * width);
        let mut tables = [Table::new(), Table::new()];
        list_tiles(&usual, width, wide, &mut tables[0]);
        if left_over > 0 {
            list_tiles(&tiled(strip + left_over), width, wide, &mut tables[1]);
        }
        let (mut lane_offsets, mut rows) = (Offsets::new(), Offsets::new());
        if let [_, _, ..] = self.lanes {
            list_offsets(self.lanes.iter().copied(), planar, &mut lane_offsets);
        }
        if staged {
            list_offsets(part(strip + left_over).skip(1), packed, &mut rows);
        }
        let rows = [&rows[..rows.len() / (strip + left_over) * strip], &rows[..]];
        let tiling = Tiling {
            lanes,
            lane_stride: self.lanes[0].strides[planar],
            lane_offsets: &lane_offsets,
            pitch,
            wide,
        };
        assert!(mover.takes(&tiling));

        // A third operand counts down to the last strip of the axis that is cut.
        let (count, [from, to]) = (cut.len / strip, cut.strides.map(|s| s * strip as isize));
        let outer = axes[index + 1..].iter().rev();
        let mut strips: SmallVec<[Axis<3>; 8]> = outer
            .map(|&Axis { len, strides: [from, to] }| Axis { len, strides: [from, to, 0] })
            .chain([Axis { len: count, strides: [from, to, -1] }])
            .collect();
        if staged {
            // Strips whose rows share cache lines follow each other.
            strips.sort_by_key(|axis| Reverse(axis.strides[packed].unsigned_abs()));
        }
        let strips = Space::new([self.offset, 0, count as isize - 1], strips);

        let output = Output(out.next());
        threads::for_each_range(strips.len(), len, |range| {
            let (output, mut stage) = (&output, Stage([MaybeUninit::uninit(); 2 * STRIP]));
            let stage = stage.0.as_mut_ptr().cast::<u8>();
            let mut places = points(&strips, range).peekable();
            while let Some(place @ [from, to, left]) = places.next() {
                let next = places.peek().unwrap_or(&place);
                let ahead = match len >= IN_MEMORY_FROM {
                    true => [next[0] - from, next[1] - to],
                    false => [self.ahead, 0],
                };
                let last = usize::from(left == 0 && left_over > 0);
                let (table, rows) = (&tables[last][..], rows[last]);
                let from = self.input.as_ptr().wrapping_offset(from);
                let to = output.0.wrapping_offset(to);
                // SAFETY: the axes were checked against both buffers. Strips, their tiles and the
                // lanes together are those axes, and the mover takes this tiling. The stage holds
                // a strip's rows, and whichever of the two calls comes first writes all of them.
                unsafe {
                    if !staged {
                        mover.run(&tiling, (from, to), table, ahead);
                    } else if merges {
                        mover.run(&tiling, (from, stage), table, [ahead[0], 0]);
                        copy_rows::<true>((stage, to), rows, row, ahead[1]);
                    } else {
                        copy_rows::<false>((from, stage), rows, row, ahead[0]);
                        mover.run(&tiling, (stage, to), table, [0, ahead[1]]);
                    }
                }
            }
        });
        // SAFETY: the axes reach every byte of the output.
        unsafe { out.advance(len) };
        out.finish()
    }

    /// A strip is whole axes from the fastest on, and a part of the next. Gives that axis's index,
    /// and the part's length.
    fn cut(&self, axes: &mut Axes, lanes: usize, width: usize) -> (usize, usize) {
        let row = self.positions.len * width;
        let (mut size, most) = if self.rows.is_empty() {
            let each = if is_wide(row) { PAIR } else { VECTOR };
            let most = (STRIP / (lanes * VECTOR)).clamp(FEWEST_TILES, LISTED) * VECTOR / each;
            if row > most * each {
                return (0, most * each / width);
            }
            (row.div_ceil(each), most)
        } else {
            (1, staged_rows(lanes, row))
        };
        for (index, axis) in axes.iter().enumerate().skip(1) {
            if size * axis.len > most {
                return (index, most / size);
            }
            size *= axis.len;
        }
        axes.push(Axis { len: 1, strides: [0; 2] });
        (axes.len() - 1, 1)
    }
}

/// Whether the tiles of a pair lie side by side in a row of this many bytes. They do unless pairs
/// would overlap much more than single tiles.
fn is_wide(row: usize) -> bool {
    row >= PAIR && 4 * row.next_multiple_of(PAIR) <= 5 * row.next_multiple_of(VECTOR)
}

/// The last tile of a row overlaps the one before it, so that nothing is left over.
fn list_tiles(strip: &Space<2>, width: usize, wide: bool, table: &mut Table) {
    let (row, each) = (strip.row(), if wide { PAIR } else { VECTOR } / width);
    let last = row.len.checked_sub(each).expect("a row fills a tile");
    let starts = (0..row.len).step_by(each).map(|start| start.min(last) as isize);
    table.extend(starts.map(|start| row.strides.map(|stride| start * stride)));
    for axis in strip.axes.iter().rev().skip(1) {
        let inner = table.len();
        table.resize(inner * axis.len, [0; 2]);
        let table = &mut table[..];
        for tile in inner..table.len() {
            let [from, to] = table[tile - inner];
            table[tile] = [from + axis.strides[0], to + axis.strides[1]];
        }
    }
    if !wide && table.len() % 2 == 1 {
        table.push(table[table.len() - 1]);
    }
}

/// Copies rows of `len` bytes that lie end to end on one side and at `offsets` on the other, which
/// is `to` if it `SCATTERS`. On that side, it asks for what lies `ahead` of each, unless that is 0.
///
/// # Safety
///
/// Each row must be readable and writable, and have [`SHORTEST_STAGED`] bytes at least.
unsafe fn copy_rows<const SCATTERS: bool>(ends: Ends, offsets: &[isize], len: usize, ahead: isize) {
    // SAFETY: the caller's promise. No piece is longer than a row.
    vectorized!(_ => unsafe {
        match len {
            ..=VECTOR => in_pieces::<SCATTERS, SHORTEST_STAGED>(ends, offsets, len, ahead),
            _ if len <= PAIR => in_pieces::<SCATTERS, VECTOR>(ends, offsets, len, ahead),
            _ if len <= LINE => in_pieces::<SCATTERS, PAIR>(ends, offsets, len, ahead),
            _ => in_pieces::<SCATTERS, LINE>(ends, offsets, len, ahead),
        }
    })
}

/// The last piece of a row overlaps the one before it.
///
/// # Safety
///
/// As for [`copy_rows`]. A row must have `N` bytes, and twice that at most unless they are a line.
#[inline(always)]
unsafe fn in_pieces<const SCATTERS: bool, const N: usize>(
    (mut from, mut to): Ends,
    offsets: &[isize],
    len: usize,
    ahead: isize,
) {
    for &offset in offsets {
        let row = match SCATTERS {
            true => (from, to.wrapping_offset(offset)),
            false => (from.wrapping_offset(offset), to),
        };
        let mut at = 0;
        loop {
            if ahead != 0 {
                prefetch(if SCATTERS { row.1 } else { row.0 }, at as isize + ahead);
            }
            // SAFETY: the caller's promise.
            unsafe { copy::<N>(row.0, row.1, at) };
            at += N;
            if N < LINE || at >= len - N {
                break;
            }
        }
        // SAFETY: the caller's promise.
        unsafe { copy::<N>(row.0, row.1, len - N) };
        match SCATTERS {
            true => from = from.wrapping_add(len),
            false => to = to.wrapping_add(len),
        }
    }
}

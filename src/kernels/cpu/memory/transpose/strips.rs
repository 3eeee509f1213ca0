//! Cuts a transposition with few lanes into strips, whose tiles are listed once.
//!
//! Rows that fill vectors badly often follow each other on the planar side, and only not on the
//! packed one. Such a strip is *staged*: its packed rows lie end to end in the L1 cache, where tiles
//! run across them, and are copied from or to their places.

use std::{cmp::Reverse, ops::Range};

use smallvec::SmallVec;

use super::axes::{Axes, Offsets, check, dense, list_offsets, points};
use crate::{
    kernels::cpu::memory::{
        prefetch::STORES_AHEAD,
        vector::{PAIR, VECTOR},
    },
    layout::{Axis, Space},
};

/// The most tiles that are listed. A last strip may have twice as many.
const LISTED: usize = 128;
/// The bytes that the listed tiles move at most, where there are lanes enough to choose.
const STRIP: usize = 8 << 10;
/// The bytes of the largest strip that is staged.
pub(super) const STAGE: usize = 2 * STRIP;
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

/// What all the tiles of a transposition have in common.
pub(super) struct Tiling<'a> {
    pub lanes: usize,
    /// The bytes from one lane to the next on the planar side, if they lie on one axis.
    pub lane_stride: isize,
    /// Otherwise, each lane's offset there.
    pub lane_offsets: &'a [isize],
    /// The bytes from one position to the next on the packed side.
    pub pitch: isize,
    /// Whether the tiles of a pair lie side by side in a row. Then only the first is listed.
    pub wide: bool,
}

/// Strips whose axes were checked. Their tiles and lanes together are those axes.
pub(super) struct Listed<'a> {
    pub tiling: Tiling<'a>,
    /// The bytes of the output, and of a packed row.
    pub len: usize,
    pub row: usize,
    /// A third operand counts down to the last strip of the axis that is cut.
    strips: Space<3>,
    /// For the usual strip, and for a last one.
    tables: [&'a [[isize; 2]]; 2],
    rows: [&'a [isize]; 2],
    ahead: isize,
}

pub(super) struct Strip<'a> {
    /// In the input and in the output.
    pub offsets: [isize; 2],
    pub ahead: [isize; 2],
    pub tiles: &'a [[isize; 2]],
    /// If it is staged, the offsets of its packed rows. Its tiles then find those in the stage.
    pub rows: &'a [isize],
}

impl<'a> Listed<'a> {
    pub fn count(&self) -> usize {
        self.strips.len()
    }

    pub fn strips(&self, range: Range<usize>) -> impl Iterator<Item = Strip<'a>> {
        let mut places = points(&self.strips, range).peekable();
        std::iter::from_fn(move || {
            let place @ [from, to, left] = places.next()?;
            let next = places.peek().unwrap_or(&place);
            let ahead = match self.len >= IN_MEMORY_FROM {
                true => [next[0] - from, next[1] - to],
                // Less far than for one row, since several may be written at once.
                false => [self.ahead, STORES_AHEAD / 4],
            };
            let last = usize::from(left == 0);
            Some(Strip {
                offsets: [from, to],
                ahead,
                tiles: self.tables[last],
                rows: self.rows[last],
            })
        })
    }
}

impl Strips<'_> {
    /// Lends `run` the strips, whose lists are too large to be worth moving. Panics unless the axes
    /// read within the input and reach each byte of an output once, and a strip's positions fill a
    /// vector.
    pub(super) fn list<R>(&self, merges: bool, width: usize, run: impl FnOnce(&Listed) -> R) -> R {
        let positions = self.positions;
        let (planar, packed) = if merges { (0, 1) } else { (1, 0) };
        let mut axes = Axes::from_elem(positions, 1);
        axes.extend(self.rows.iter().chain(self.outer.iter().rev()).copied());
        let len = check(self.input, self.offset, width, &[&axes, self.lanes]);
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
                assert!(bytes <= STAGE);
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
        let tables = [&tables[0][..], &tables[usize::from(left_over > 0)]];
        run(&Listed { tiling, len, row, strips, tables, rows, ahead: self.ahead })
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

//! A transposition of up to eight planes, whose pixels lie end to end in the packed buffer.
//!
//! A tile takes all the planes, so it is whole vectors in both buffers, even if a pixel has three
//! bytes. Rows of pixels may be short, so the tiles of a panel are listed once, over several rows.
//!
//! Very short rows fill their tiles badly. But they often follow each other in the planar buffer,
//! and only not in the packed one. Such a panel is *staged*: its packed rows lie end to end in a
//! scratch buffer, where tiles run across them, and are copied from or to their places.

use fearless_simd::Simd;
use smallvec::SmallVec;

use super::{
    interleave::{Interleave, Rotations, Zips},
    packing::Packing,
    panels::{
        INPUT, OUTPUT, PairedAxes, PanelSide, Panels, is_contiguous, len, list_offsets,
        repeat_along,
    },
    staging::{SHORTEST_STAGED, copy_rows},
    tiles::{WITHIN, is_wide, load_tiles, overlap, starts, store_tiles},
};
use crate::{
    kernels::{
        cpu::memory::{
            buffer::{LINE, SCRATCH, Scratch, Writer, Written},
            offsets::{Offsets, StoreOnly},
            prefetch::prefetch,
            vector::{PAIR, Pair, VECTOR, pair, vectorized, vectors},
        },
        trace,
    },
    layout::{Axis, Space},
};

/// The bytes of a panel, and the most that it takes from one plane. A last one may have twice as many.
const PANEL: usize = 8 << 10;
const LONGEST_ROW: usize = 2 << 10;
/// The most rows of a panel that is staged.
const STAGED_ROWS: usize = 256;
/// The time that staging takes, against that of the tiles alone.
pub(super) const STAGING: f32 = 1.25;
/// So many planes can be written at once while the input is read in order.
const FEW_STREAMS: usize = 4;

/// The offsets of each tile in the input and in the output. Of two wide tiles, it has the first.
type TileList = [SmallVec<[isize; 512]>; 2];

pub(super) struct FewPlanes {
    packing: Packing,
    width: usize,
    /// The axes that are contiguous in the packed buffer.
    planes: PairedAxes,
    /// The other axes. The first is a row, which is contiguous in the planar buffer.
    pixels: PairedAxes,
    is_staged: bool,
    /// The loops for tiles that are not wide, and for those that are.
    loops: [TileLoop; 2],
    /// Its time, against that of tiles that do not overlap.
    pub cost: f32,
}

impl FewPlanes {
    pub fn new(axes: &PairedAxes, width: usize, packing: Packing) -> Option<Self> {
        let (planar, packed, mut rest) = (packing.planar(), packing.packed(), axes.clone());
        let row = rest.remove(rest.iter().position(|axis| axis.strides[planar] == width as isize)?);
        let planes = take_contiguous(&mut rest, packed, width);
        let (count, bytes) = (len(&planes), row.len * width);
        (row.strides[packed] == (count * width) as isize).then_some(())?;
        let loops = match packing {
            Packing::ToPacked => loops_for::<true>(width, count)?,
            Packing::ToPlanar => loops_for::<false>(width, count)?,
        };
        let (mut cost, mut is_staged) = (overlap(bytes, VECTOR), false);
        let mut pixels = PairedAxes::from_elem(row, 1);
        if cost > STAGING && count * bytes >= SHORTEST_STAGED {
            let mut others = rest.clone();
            let rows = take_contiguous(&mut others, planar, bytes);
            let staged = STAGING * overlap(len(&rows) * bytes, VECTOR);
            if staged < cost {
                (cost, is_staged, rest) = (staged, true, others);
                pixels.extend(rows);
            }
        }
        if packing == Packing::ToPlanar && (count <= FEW_STREAMS || is_staged) {
            rest.sort_by_key(|axis| axis.strides[INPUT].unsigned_abs());
        }
        pixels.extend(rest);
        cost.is_finite().then_some(Self { packing, width, planes, pixels, is_staged, loops, cost })
    }

    pub fn run<'a>(&self, input: &[u8], offset: isize, out: Writer<'a>) -> Written<'a> {
        let Self { packing, width, is_staged, .. } = *self;
        let (planar, packed) = (packing.planar(), packing.packed());
        let (count, row) = (len(&self.planes), self.pixels[0].len);
        trace(if count.is_power_of_two() { "transpose: zips" } else { "transpose: rotations" });
        assert!(is_contiguous(&self.planes, packed, width));
        let most = match is_staged {
            true => (SCRATCH / 2 / (count * width)).min(STAGED_ROWS * row),
            false => (PANEL / count).min(LONGEST_ROW) / PAIR * PAIR / width,
        };
        let planes = PanelSide::new(&self.planes, 2 * count, 1);
        let pixels = PanelSide::new(&self.pixels, most, PAIR / width);
        // Staged panels whose rows share cache lines follow each other.
        let slowness =
            |strides: [isize; 2]| if is_staged { strides[packed].unsigned_abs() } else { 0 };
        let panels = Panels::new(offset, [width, out.room()], [&planes, &pixels], &[], slowness);

        let (axes, mut tiles) = (pixels.in_panels(), <[TileList; 2]>::default());
        let wide = is_wide(self.as_tiled(&axes[0]).row().len * width);
        self.list_tiles(&axes[0], wide, &mut tiles[0]);
        if axes[1] != axes[0] {
            self.list_tiles(&axes[1], wide, &mut tiles[1]);
        }
        let tiles = [&tiles[0], &tiles[usize::from(axes[1] != axes[0])]]
            .map(|lists| lists.each_ref().map(|list| Offsets::new(&list[..])));
        let (mut planes, mut rows) = (SmallVec::new(), SmallVec::new());
        list_offsets(&self.planes, planar, &mut planes);
        if is_staged {
            trace("transpose: staged");
            assert!(axes[0][0].len == row);
            list_offsets(&axes[1][1..], packed, &mut rows);
        }
        let rows = [&rows[..rows.len().min(len(&axes[0][1..]))], &rows[..]].map(Offsets::new);
        let (planes, row) = (Offsets::new(&planes[..]), count * row * width);
        let run = self.loops[usize::from(wide)];

        let write = |range, output: StoreOnly| {
            let mut scratch = Scratch::new();
            let stage: &mut [u8] = scratch.stage(|out| out.fill(0, rows[1].len() * row));
            panels.for_each(range, |panel| {
                let (tiles, rows) = (&tiles[panel.is_last[1]], rows[panel.is_last[1]]);
                let ([from, to], ahead) = (panel.offsets, panel.ahead);
                match (is_staged, packing) {
                    (false, _) => run(&planes, tiles, (input, output), [from, to], ahead),
                    (true, Packing::ToPacked) => {
                        run(
                            &planes,
                            tiles,
                            (input, StoreOnly::new(stage)),
                            [from, 0],
                            [ahead[INPUT], 0],
                        );
                        copy_rows::<true>((stage, output), to, rows, row, ahead[OUTPUT]);
                    }
                    (true, Packing::ToPlanar) => {
                        copy_rows::<false>(
                            (input, StoreOnly::new(stage)),
                            from,
                            rows,
                            row,
                            ahead[INPUT],
                        );
                        run(&planes, tiles, (stage, output), [0, to], [0, ahead[OUTPUT]]);
                    }
                }
            });
        };
        // SAFETY: each byte of the output is in one panel. `list_tiles` covers a panel's pixels, and a
        // tile has all their planes. If it is staged, `rows` lists its rows, which are copied exactly.
        // So all of a panel is stored, and nothing else.
        unsafe { out.scatter(panels.count(), write) }
    }

    /// The pixels of a panel as its tiles find them, which if it is staged is in the scratch buffer.
    fn as_tiled(&self, axes: &[Axis<2>]) -> Space<2> {
        let (mut axes, mut bytes) = (PairedAxes::from_slice(axes), len(&self.planes) * self.width);
        for axis in axes.iter_mut().filter(|_| self.is_staged) {
            axis.strides[self.packing.packed()] = bytes as isize;
            bytes *= axis.len;
        }
        Space::new([0; 2], axes.into_iter().rev())
    }

    /// Lists tiles that cover a panel with these pixels.
    fn list_tiles(&self, axes: &[Axis<2>], wide: bool, tiles: &mut TileList) {
        let (space, each) = (self.as_tiled(axes), if wide { PAIR } else { VECTOR } / self.width);
        let Axis { len: pixels, strides } = space.row();
        assert!(strides[self.packing.planar()] == self.width as isize);
        assert!(strides[self.packing.packed()] == (len(&self.planes) * self.width) as isize);
        let outer: PairedAxes = space.axes.iter().rev().skip(1).copied().collect();
        for (buffer, list) in tiles.iter_mut().enumerate() {
            list.extend(starts(pixels, each).map(|start| start as isize * strides[buffer]));
            repeat_along(&outer, buffer, list);
            // Tiles go in twos, so an odd one is moved twice.
            if !wide && list.len() % 2 == 1 {
                list.push(list[list.len() - 1]);
            }
        }
    }
}

/// Takes the axes out of `axes` that, in this buffer, lay pieces of `bytes` end to end.
fn take_contiguous(axes: &mut PairedAxes, buffer: usize, mut bytes: usize) -> PairedAxes {
    let mut taken = PairedAxes::new();
    while let Some(next) = axes.iter().position(|axis| axis.strides[buffer] == bytes as isize) {
        bytes *= axes[next].len;
        taken.push(axes.remove(next));
    }
    taken
}

/// A list of offsets for the input, and one for the output.
type TileOffsets<'a> = [Offsets<&'a [isize]>; 2];
type TileLoop = fn(&Offsets<&[isize]>, &TileOffsets, (&[u8], StoreOnly), [isize; 2], [isize; 2]);

fn loops_for<const PACKS: bool>(width: usize, planes: usize) -> Option<[TileLoop; 2]> {
    macro_rules! by_width {
        ($($w:literal: zips $($zips:literal)*, rotations $($odd:literal)*;)*) => {
            match (width, planes) {
                $(
                    $(($w, $zips) => Some(both::<Zips<PACKS, $w>, PACKS, $zips>()),)*
                    $(($w, $odd) => Some(both::<Rotations<PACKS, $w, $odd>, PACKS, $odd>()),)*
                )*
                _ => None,
            }
        };
    }
    fn both<I: Interleave<K>, const PACKS: bool, const K: usize>() -> [TileLoop; 2] {
        [tiles::<I, PACKS, K, VECTOR>, tiles::<I, PACKS, K, PAIR>]
    }
    by_width! {
        1: zips 2 4 8, rotations 3 5 6 7;
        2: zips 2 4 8, rotations 3 5 6 7;
        4: zips 2 4 8, rotations 3 5 6 7;
        8: zips 2 4, rotations 3;
    }
}

/// Moves the listed tiles of `K` planes, which lie at these offsets in the planar buffer. A plane is
/// accessed `PLANAR` bytes at a time, which is a pair for wide tiles.
fn tiles<I: Interleave<K>, const PACKS: bool, const K: usize, const PLANAR: usize>(
    planes: &Offsets<&[isize]>,
    tiles: &TileOffsets,
    buffers: (&[u8], StoreOnly),
    offsets: [isize; 2],
    ahead: [isize; 2],
) {
    let planes = planes.array::<K>(0);
    vectorized!(simd => tiles_with::<_, I, PACKS, K, PLANAR>(simd, planes, *tiles, buffers, offsets, ahead))
}

#[inline(always)]
fn tiles_with<S: Simd, I: Interleave<K>, const PACKS: bool, const K: usize, const PLANAR: usize>(
    simd: S,
    planes: Offsets<[isize; K]>,
    [reads, writes]: TileOffsets,
    (input, output): (&[u8], StoreOnly),
    [from, to]: [isize; 2],
    ahead: [isize; 2],
) {
    assert!(reads.len() == writes.len());
    // Of two wide tiles, only the first is listed.
    let listed = if PLANAR == PAIR { 1 } else { 2 };
    let mut next = 0;
    let twos = std::iter::from_fn(move || {
        let (first, second) = (next, next + listed - 1);
        next += listed;
        (first.max(second) < reads.len()).then_some([first, second])
    });
    // In the packed buffer, a tile is `K` vectors in a row, and two wide ones are `K` pairs.
    let packed = Offsets::<[isize; K]>::every(PLANAR);
    if PACKS {
        let loads = planes.at_each::<_, PLANAR>(input, from, reads).expect(WITHIN);
        let stores = packed.at_each::<_, PLANAR>(output, to, writes).expect(WITHIN);
        for [first, second] in twos {
            let (loads, stores) = ([loads(first), loads(second)], [stores(first), stores(second)]);
            prefetch_tiles::<K>(
                |i| loads[0].address(i),
                stores[0].address(0),
                [ahead[INPUT], ahead[OUTPUT]],
            );
            let moved = I::apply(load_tiles(simd, loads));
            store_tiles(if PLANAR == PAIR { end_to_end(moved) } else { moved }, stores);
        }
    } else {
        let (vectors, next) =
            (Offsets::<[isize; K]>::every(VECTOR), if PLANAR == PAIR { K * VECTOR } else { 0 });
        let firsts = vectors.at_each::<_, VECTOR>(input, from, reads).expect(WITHIN);
        let seconds = vectors.at_each(input, from + next as isize, reads).expect(WITHIN);
        let stores = planes.at_each::<_, PLANAR>(output, to, writes).expect(WITHIN);
        for [first, second] in twos {
            let (loads, stores) =
                ([firsts(first), seconds(second)], [stores(first), stores(second)]);
            prefetch_tiles::<K>(
                |i| stores[0].address(i),
                loads[0].address(0),
                [ahead[OUTPUT], ahead[INPUT]],
            );
            store_tiles(I::apply(load_tiles(simd, loads)), stores);
        }
    }
}

/// Asks for what lies `ahead` of two tiles, in each plane and in the packed buffer, unless that is 0.
#[inline(always)]
fn prefetch_tiles<const K: usize>(
    plane: impl Fn(usize) -> *mut u8,
    packed: *mut u8,
    ahead: [isize; 2],
) {
    if ahead[0] != 0 {
        (0..K).for_each(|index| prefetch(plane(index), ahead[0]));
    }
    if ahead[1] != 0 {
        (0..K.div_ceil(2)).for_each(|line| prefetch(packed, (line * LINE) as isize + ahead[1]));
    }
}

/// The first tile's vectors and then the second's, as pairs, which halves the stores.
#[inline(always)]
fn end_to_end<S: Simd, const K: usize>(tiles: [Pair<S>; K]) -> [Pair<S>; K] {
    let mut joined = tiles;
    for (i, joined) in joined.iter_mut().enumerate() {
        let [low, high] = [2 * i, 2 * i + 1];
        let halves = [vectors(tiles[low % K])[low / K], vectors(tiles[high % K])[high / K]];
        *joined = pair(joined.simd, halves);
    }
    joined
}

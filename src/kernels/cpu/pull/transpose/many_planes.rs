//! A transposition as a matrix of planes by pixels, with a list of offsets for each of its sides.
//!
//! Since the offsets are listed, a side may be made of several axes, and a pixel need not follow the
//! one before it. A few planes at a time are taken across all the pixels of a panel.

use fearless_simd::Simd;
use smallvec::SmallVec;

use super::{
    interleave::{Interleave, Zips},
    next_panel::NextPanel,
    packing::Packing,
    panels::{INPUT, OUTPUT, PairedAxes, PanelSide, Panels, is_contiguous, len, list_offsets},
    tiles::{WITHIN, load_tiles, overlap, starts, store_tiles},
};
use crate::kernels::{
    cpu::memory::{
        buffer::{LINE, Writer, Written},
        offsets::{Accessible, Offsets, StoreOnly},
        vector::{PAIR, VECTOR, vectorized},
    },
    trace,
};

/// The bytes of a panel.
const PANEL: usize = 32 << 10;
/// The bytes that a panel writes side by side at least, where there are so many.
const PANEL_ROW: usize = 4 * LINE;
/// The most elements along a panel's side. A last panel may have twice as many.
const LONGEST_SIDE: usize = 256;
/// Where the planes of a pixel do not fill a vector, a tile takes this many bytes of them.
const HALF: usize = VECTOR / 2;

pub(super) struct ManyPlanes {
    width: usize,
    /// The axes that are contiguous in the input, and those that are in the output.
    sides: [PairedAxes; 2],
    outer: PairedAxes,
}

impl ManyPlanes {
    /// An axis that is contiguous in both buffers goes to the side that is shorter so far.
    pub fn new(axes: &PairedAxes, width: usize) -> Self {
        let (mut sides, mut outer) = ([PairedAxes::new(), PairedAxes::new()], axes.clone());
        loop {
            let bytes = sides.each_ref().map(|side| (len(side) * width) as isize);
            let next = |side: usize| {
                Some((side, outer.iter().position(|axis| axis.strides[side] == bytes[side])?))
            };
            let shorter = usize::from(bytes[OUTPUT] < bytes[INPUT]);
            let Some((side, index)) = next(shorter).or_else(|| next(1 - shorter)) else {
                return Self { width, sides, outer };
            };
            sides[side].push(outer.remove(index));
        }
    }

    /// The bytes along the shorter side, and along the longer one.
    pub fn bytes(&self) -> [usize; 2] {
        let [input, output] = self.sides.each_ref().map(|side| len(side) * self.width);
        [input.min(output), input.max(output)]
    }

    /// Its time, against that of tiles that are whole and do not overlap.
    pub fn cost(&self) -> f32 {
        let [planes, pixels] = self.bytes();
        let piece = if planes < VECTOR { HALF } else { VECTOR };
        overlap(planes, piece) * overlap(pixels, VECTOR)
    }

    pub fn run<'a>(&self, input: &[u8], offset: isize, out: Writer<'a>) -> Written<'a> {
        let (width, [reads, writes]) = (self.width, &self.sides);
        assert!(is_contiguous(writes, OUTPUT, width));
        let written = (PANEL / (len(reads) * width)).clamp(PANEL_ROW / width, LONGEST_SIDE);
        let read = (PANEL / (len(writes).min(written) * width)).min(LONGEST_SIDE);
        let sides = [(reads, read), (writes, written)]
            .map(|(axes, most)| PanelSide::new(axes, most, PAIR / width));
        // The next panel is the nearest in one of the two buffers.
        let nearest = |[from, to]: [isize; 2]| from.unsigned_abs().min(to.unsigned_abs());
        let panels =
            Panels::new(offset, [width, out.room()], sides.each_ref(), &self.outer, nearest);

        // Along the side that is contiguous in one buffer, the offsets in the other are listed.
        let (axes, mut lists) =
            (sides.each_ref().map(PanelSide::in_panels), [SmallVec::new(), SmallVec::new()]);
        list_offsets(&axes[INPUT][1], OUTPUT, &mut lists[INPUT]);
        list_offsets(&axes[OUTPUT][1], INPUT, &mut lists[OUTPUT]);
        let list = |side: usize, is_last: usize| &lists[side][..len(&axes[side][is_last])];
        let offsets = [INPUT, OUTPUT].map(|side| [0, 1].map(|last| Offsets::new(list(side, last))));

        let packing = self.packing([list(INPUT, 0), list(OUTPUT, 0)]);
        let (planes, pixels) = (packing.packed(), packing.planar());
        let halves = list(planes, 0).len() * width < VECTOR;
        trace(if halves { "transpose: many planes in halves" } else { "transpose: many planes" });
        let run = loop_for(packing, width, halves);
        let lines = match panels.is_cached() {
            true => Vec::new(),
            false => NextPanel::lines([list(OUTPUT, 0), list(INPUT, 0)], width),
        };
        let write = |range, output: StoreOnly| {
            panels.for_each(range, |panel| {
                let side = |side: usize| &offsets[side][panel.is_last[side]];
                let next = |buffer: usize| panel.offsets[buffer] + panel.ahead[buffer];
                let ahead = NextPanel {
                    starts: [input.address(next(INPUT)), output.address(next(OUTPUT))],
                    lines: &lines,
                };
                run(side(planes), side(pixels), (input, output), panel.offsets, ahead);
            });
        };
        // SAFETY: each byte of the output is in one panel. One side of that was asserted to be
        // contiguous in the output, and the other's offsets there are listed. So `panel`, whose tiles
        // cover each plane of each pixel, stores all of it and nothing else.
        unsafe { out.scatter(panels.count(), write) }
    }

    /// A short side is the planes. Otherwise the loop comes back to each pixel for its next planes,
    /// so the pixels are the side whose rows stay in the cache: by default, those of the input.
    fn packing(&self, [written, read]: [&[isize]; 2]) -> Packing {
        let [reads, writes] = [written, read].map(|rows| rows.len() * self.width);
        let to_packed = match reads.min(writes) < 2 * LINE {
            true => writes < reads,
            false if crowding(read) > WAYS.max(crowding(written)) => {
                trace("transpose: crowded rows");
                true
            }
            false => false,
        };
        if to_packed { Packing::ToPacked } else { Packing::ToPlanar }
    }
}

/// The lines that one set of an L1 cache holds.
const WAYS: usize = 8;

/// The most lines of these rows that fall into one set of an L1 cache.
fn crowding(rows: &[isize]) -> usize {
    let mut sets = [(isize::MIN, 0); 64];
    for line in rows.iter().map(|row| row >> LINE.ilog2()) {
        let (last, count) = &mut sets[line as usize % 64];
        *count += usize::from(std::mem::replace(last, line) != line);
    }
    sets.iter().fold(0, |most, set| most.max(set.1))
}

type SideOffsets<'a> = Offsets<&'a [isize]>;
type PanelLoop = fn(&SideOffsets, &SideOffsets, (&[u8], StoreOnly), [isize; 2], NextPanel);

fn loop_for(packing: Packing, width: usize, halves: bool) -> PanelLoop {
    macro_rules! of {
        ($w:literal, $k:literal, $piece:ident) => {
            match packing {
                Packing::ToPacked => panel::<true, $w, $k, $piece>,
                Packing::ToPlanar => panel::<false, $w, $k, $piece>,
            }
        };
    }
    match (width, halves) {
        (1, true) => of!(1, 8, HALF),
        (2, true) => of!(2, 4, HALF),
        (4, true) => of!(4, 2, HALF),
        (1, _) => of!(1, 16, VECTOR),
        (2, _) => of!(2, 8, VECTOR),
        (4, _) => of!(4, 4, VECTOR),
        _ => of!(8, 2, VECTOR),
    }
}

/// Moves one panel, `K` planes of `W` bytes at a time, which make a `PIECE` of each pixel.
///
/// `planes` has the offsets in the planar buffer, and `pixels` those in the packed one.
fn panel<const PACKS: bool, const W: usize, const K: usize, const PIECE: usize>(
    planes: &SideOffsets,
    pixels: &SideOffsets,
    buffers: (&[u8], StoreOnly),
    offsets: [isize; 2],
    ahead: NextPanel,
) {
    const { assert!(K * W == PIECE) };
    let (planes, pixels, packed) = (*planes, *pixels, usize::from(PACKS));
    vectorized!(simd => {
        let mut ahead = ahead;
        for first in starts(planes.len(), K) {
            let (mut offsets, planes) = (offsets, planes.array(first));
            offsets[packed] += (first * W) as isize;
            across_pixels::<_, PACKS, W, K, PIECE>(simd, planes, pixels, buffers, offsets, &mut ahead);
        }
    })
}

#[inline(always)]
fn across_pixels<S: Simd, const PACKS: bool, const W: usize, const K: usize, const PIECE: usize>(
    simd: S,
    planes: Offsets<[isize; K]>,
    pixels: SideOffsets,
    (input, output): (&[u8], StoreOnly),
    [from, to]: [isize; 2],
    ahead: &mut NextPanel,
) {
    let (count, each) = (pixels.len(), VECTOR / W);
    let last = count.checked_sub(each).expect("a row fills a tile");
    // Evaluates `$body` for each two tiles, with their accesses in the planar buffer and in the packed.
    macro_rules! for_each_two {
        ($planar:expr, $packed:expr, |$in_planes:ident, $in_pixels:ident| $body:expr) => {{
            let (buffer, at) = $planar;
            let planar = planes.evenly_spaced::<_, VECTOR>(buffer, [at, W as isize], last + 1);
            let (buffer, at) = $packed;
            let (planar, packed) = (planar.expect(WITHIN), pixels.at(buffer, at).expect(WITHIN));
            let mut next = 0;
            while next < count {
                // The last tiles overlap those before them.
                let [first, second] = [last.min(next), last.min(next + each)];
                let $in_planes = [planar(first), planar(second)];
                let $in_pixels = [packed.part(first, each), packed.part(second, each)];
                ahead.ask_for(K.div_ceil(2));
                $body;
                next += 2 * each;
            }
        }};
    }
    if PACKS {
        for_each_two!((input, from), (output, to), |planar, packed| {
            store_tiles::<S, K, PIECE>(Zips::<true, W>::apply(load_tiles(simd, planar)), packed)
        })
    } else {
        for_each_two!((output, to), (input, from), |planar, packed| {
            store_tiles(Zips::<false, W>::apply(load_tiles::<S, K, PIECE>(simd, packed)), planar)
        })
    }
}

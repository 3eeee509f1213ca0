//! Strided copies whose input and output are contiguous along different axes.

use std::mem::MaybeUninit;

use smallvec::SmallVec;

use super::{
    prefetch::AHEAD,
    threads,
    weave::{Form, VECTOR, Weave},
};
use crate::kernels::{
    source::Source,
    strided::{Axis, Strided},
};

/// Up to this many lanes, merging is preferred: it writes the output in order.
const FEW_LANES: usize = 64;
/// A split into this few lanes reads its input in order. More would write to too many places at once.
const FEW_STREAMS: usize = 4;
/// Input that is this many bytes ahead can be fetched without pushing out what is in use.
const NEAR: isize = 32 << 10;
/// In a row of up to this many bytes, getting to it takes as long as moving it.
const SHORT_ROW: usize = 128;
/// The most lanes that are collected from several axes, so that their table stays small.
const MOST_LANES: usize = 1024;

/// Axes have the input's stride, then the output's.
type Axes = SmallVec<[Axis<2>; 8]>;

pub(super) struct Transpose {
    weave: Weave,
    /// The axes that are not lanes, in bytes. The weave runs along the last.
    space: Strided<2>,
    /// The lowest and the highest byte that is read.
    reads: [isize; 2],
}

impl Transpose {
    /// The transposition for a direct source, if it is one and fills vectors.
    pub fn new(source: &Source, width: usize) -> Option<Self> {
        let (last, outer) = source.axes.split_last()?;
        let unit = outer
            .iter()
            .position(|axis| axis.stride == 1)
            .filter(|_| !matches!(last.stride, 0 | 1))?;
        let axes = source.paired_axes();

        let merge = || Self::along(Form::Merge, axes.clone(), unit, source.offset, width);
        let split = || Self::along(Form::Split, axes.clone(), outer.len(), source.offset, width);
        match axes[unit].strides[1] as usize <= FEW_LANES {
            true => merge().or_else(split),
            false => split().or_else(merge),
        }
    }

    fn along(form: Form, mut axes: Axes, row: usize, offset: isize, width: usize) -> Option<Self> {
        let bytes = width as isize;
        let reach = |axis: &Axis<2>| (axis.len as isize - 1) * axis.strides[0];
        let reads = [
            (offset + axes.iter().map(|axis| reach(axis).min(0)).sum::<isize>()) * bytes,
            (offset + axes.iter().map(|axis| reach(axis).max(0)).sum::<isize>() + 1) * bytes - 1,
        ];
        let row = axes.remove(row);
        if row.len * width < VECTOR {
            return None;
        }
        // The lanes are the axes that are contiguous on the packed side.
        let (packed, planar) = match form {
            Form::Merge => (1, 0),
            Form::Split => (0, 1),
        };
        let mut lanes = SmallVec::<[isize; 16]>::from_elem(0, 1);
        while let Some(next) = axes.iter().position(|axis| {
            axis.strides[packed] == lanes.len() as isize
                && (lanes.len() == 1 || lanes.len() * axis.len <= MOST_LANES)
        }) {
            let (axis, inner) = (axes.remove(next), lanes.len());
            for lane in inner..inner * axis.len {
                lanes.push(lanes[lane - inner] + axis.strides[planar] * bytes);
            }
        }
        if form == Form::Split && lanes.len() <= FEW_STREAMS {
            axes.sort_by_key(|axis| std::cmp::Reverse(axis.strides[0].unsigned_abs()));
        }
        let mut weave = Weave::new(form, width, lanes, row.strides[packed] * bytes)?;
        let in_bytes = |axis: Axis<2>| Axis {
            len: axis.len,
            strides: axis.strides.map(|stride| stride * bytes),
        };
        let mut space = Strided::new([offset * bytes, 0], axes.into_iter().map(in_bytes));
        // Ask for what a later step of some outer axis will read, if that is not far off. Else
        // just look along the row, and less far where there are many rows at once.
        let soon = |stride: isize| {
            (1..=NEAR)
                .contains(&stride)
                .then(|| (AHEAD as usize).next_multiple_of(stride as usize) as isize)
        };
        weave.ahead = match form {
            Form::Merge => {
                soon(space.axes[0].strides[0]).filter(|_| space.axes.len() > 2).unwrap_or(AHEAD / 4)
            }
            Form::Split => soon(space.row().strides[0]).unwrap_or(AHEAD),
        };
        // Rows step along the next axis faster than along the others, so that should be a long one.
        if let [.., outer, inner] = &mut space.axes[..]
            && row.len * width <= SHORT_ROW
            && inner.len < outer.len
            && outer.strides.iter().all(|stride| stride.abs() * outer.len as isize <= NEAR / 4)
        {
            std::mem::swap(outer, inner);
        }
        space.axes.push(in_bytes(row));
        Some(Self { weave, space, reads })
    }

    /// Writes all of `out`.
    pub fn run(&self, input: &[u8], out: &mut [MaybeUninit<u8>]) {
        assert!(self.reads[0] >= 0 && (self.reads[1] as usize) < input.len());
        assert_eq!(self.space.len() * self.weave.packed_bytes(), out.len());
        let (bytes, to) = (out.len(), Output(out.as_mut_ptr().cast()));
        threads::for_each_range(self.space.len(), bytes, |range| {
            let to = &to;
            // SAFETY: rows and lanes together are the source's axes. They read within `input`, as
            // asserted, and reach each element of the contiguous output once, so ranges are apart.
            unsafe { self.weave.run(input.as_ptr(), to.0, self.space.rows(range)) };
        });
    }
}

struct Output(*mut u8);

// SAFETY: it stands for a `&mut [u8]`, of which each thread writes its own part.
unsafe impl Sync for Output {}

//! The adjoint of a pad with narrow borders: a crop, to which each box of the border is added.
//!
//! The crop runs at a gather's speed however short the rows are, and the rest takes a time that
//! grows with the border alone.

use std::ops::Range;

use burn::tensor::DType;
use smallvec::SmallVec;

use super::accumulate::add_box;
use crate::{
    kernels::{
        cpu::{
            memory::{
                buffer::{Writer, Written},
                floats::Real,
                vector::vectorized,
                view::View,
            },
            pull::Gather,
        },
        trace,
    },
    layout::{Axis, Source, Space, Strides, strides},
    task::{AxisMap, Edge, Origin, Padding, Rule},
};

/// The bytes that are cropped before their borders are added, while the L2 cache still has them.
const PART: usize = 64 << 10;
/// With more boxes, listing them costs more than it saves.
const MOST_BOXES: usize = 125;
/// An element's images are added in turn, which stays accurate for a border up to this wide.
const WIDEST_EDGE: usize = 16;

/// Consecutive outputs of one axis, whose sources are evenly spaced.
#[derive(Clone, Copy)]
struct Run {
    output: usize,
    input: usize,
    step: isize,
    len: usize,
}

/// An axis's runs. The first is the interior.
type Runs = SmallVec<[Run; 4]>;

pub(super) struct Borders<'a> {
    grad: &'a View<'a>,
    shape: strides::Axes,
    strides: Strides,
    crop: Source,
    runs: SmallVec<[Runs; 6]>,
}

impl<'a> Borders<'a> {
    /// `None` unless `maps` pad, narrowly, and the sums need no conversion.
    pub fn new(grad: &'a View<'a>, maps: &[AxisMap], dtype: DType) -> Option<Self> {
        (dtype == grad.dtype && dtype.size() >= 4).then_some(())?;
        let (mut crop, mut all) = (Source::view(grad.offset, []), SmallVec::<[Runs; 6]>::new());
        for (map, &stride) in maps.iter().zip(&grad.strides) {
            let (start, padding) = match map.rule {
                Rule::Keep => (0, Padding::new(0, map.input, Edge::Replicate)),
                Rule::Slice { start, step: 1 } => {
                    (start, Padding::new(0, map.output, Edge::Replicate))
                }
                Rule::Pad { start, padding } if padding.kept > 0 => (start, padding),
                Rule::Slice { .. } | Rule::Repeat { .. } | Rule::Runs { .. } | Rule::Pad { .. } => {
                    return None;
                }
            };
            let interior = padding.interior(map.output);
            let zeros = Padding::new(start, interior.len(), Edge::Constant([0; 2]));
            crop.push(&AxisMap::pad(map.output, map.input, interior.start, zeros), stride);
            let mut runs = Runs::from_elem(
                Run { output: interior.start, input: start, step: 1, len: interior.len() },
                1,
            );
            for side in [0..interior.start, interior.end..map.output] {
                let mut output = side.start;
                for segment in map.segments(side, &[]) {
                    if let Origin::Read { index, step } = segment.origin {
                        (runs.len() < MOST_BOXES && (step != 0 || segment.len <= WIDEST_EDGE))
                            .then_some(())?;
                        runs.push(Run { output, input: index, step, len: segment.len });
                    }
                    output += segment.len;
                }
            }
            all.push(runs);
        }
        let shape: strides::Axes = maps.iter().map(|map| map.input).collect();
        let boxes = all.iter().map(Runs::len).fold(1, usize::saturating_mul);
        (boxes <= MOST_BOXES).then(|| Self {
            grad,
            strides: strides::contiguous(&shape),
            shape,
            crop,
            runs: all,
        })
    }

    pub fn run<'o>(&self, out: Writer<'o>) -> Written<'o> {
        trace("sum: boxes");
        match self.grad.dtype {
            DType::F64 => self.with::<f64>(out),
            _ => self.with::<f32>(out),
        }
    }

    /// A part is some indices of one axis, `cut`, at one index of each axis before it.
    fn with<'o, A: Real>(&self, out: Writer<'o>) -> Written<'o> {
        let (width, bytes) = (size_of::<A>(), out.room());
        let cut = self.strides.iter().position(|&stride| stride as usize * width <= PART / 2);
        let cut = cut.expect("the last axis has stride 1");
        let (unit, len) = (self.strides[cut] as usize, self.shape[cut]);
        let gather = Gather::new(self.grad.bytes, width, &self.crop.axes, &[]);
        out.in_parts(unit * width, bytes, |part, out| {
            let (mut at, end) = (part.start / width / unit, part.end / width / unit);
            while at < end {
                let count = (PART / width / unit).min(end - at).min(len - at % len);
                gather.write(self.crop.offset, at * unit..(at + count) * unit, out);
                let mut ranges: SmallVec<[_; 6]> = self.shape.iter().map(|&len| 0..len).collect();
                let mut rest = at;
                for axis in (0..=cut).rev() {
                    let first = rest % self.shape[axis];
                    ranges[axis] = first..first + if axis == cut { count } else { 1 };
                    rest /= self.shape[axis];
                }
                let offsets = [-((at * unit) as isize), self.grad.offset];
                self.add::<A>(&ranges, offsets, &mut SmallVec::new(), true, out.last(count * unit));
                at += count;
            }
        })
    }

    /// Adds every box whose runs along the first axes are `chosen`, as far as it lands in `ranges`.
    fn add<A: Real>(
        &self,
        ranges: &[Range<usize>],
        offsets: [isize; 2],
        chosen: &mut SmallVec<[Axis<2>; 8]>,
        is_interior: bool,
        sums: &mut [A],
    ) {
        let axis = chosen.len();
        let Some(runs) = self.runs.get(axis) else {
            if !is_interior {
                let (space, grad) =
                    (Space::new(offsets, chosen.iter().copied()), self.grad.elements());
                vectorized!(_ => add_box::<A>(sums, grad, space));
            }
            return;
        };
        let (to, from) = (self.strides[axis], self.grad.strides[axis]);
        for (index, run) in runs.iter().enumerate() {
            let Some(run) = run.within(&ranges[axis]) else { continue };
            let offsets =
                [offsets[0] + run.input as isize * to, offsets[1] + run.output as isize * from];
            chosen.push(Axis { len: run.len, strides: [run.step * to, from] });
            self.add(ranges, offsets, chosen, is_interior && index == 0, sums);
            chosen.pop();
        }
    }
}

impl Run {
    /// The part of the run whose sources lie in `range`.
    fn within(self, range: &Range<usize>) -> Option<Self> {
        let (skipped, end) = match self.step {
            0 => return range.contains(&self.input).then_some(self),
            1 => (range.start.saturating_sub(self.input), range.end.saturating_sub(self.input)),
            _ => (
                (self.input + 1).saturating_sub(range.end),
                (self.input + 1).saturating_sub(range.start),
            ),
        };
        let len = end.min(self.len).checked_sub(skipped).filter(|&len| len > 0)?;
        let input = self.input.wrapping_add_signed(skipped as isize * self.step);
        Some(Self { output: self.output + skipped, input, len, ..self })
    }
}

//! Where each element of a contiguous output comes from, with axes merged.

use smallvec::SmallVec;

use super::{
    AxisMap, Edge, Padding, Rule,
    axis_map::{Origin, Segment},
    digit::Digit,
    strided::{self, Axis, Strided, Strides},
};

/// A shuffle or a gather, applied to an input's strides.
#[derive(Clone, Debug)]
pub(super) struct Source {
    pub offset: isize,
    pub axes: SmallVec<[SourceAxis; 6]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct SourceAxis {
    /// The length in the output.
    pub len: usize,
    /// The stride in the input.
    pub stride: isize,
    pub reach: Reach,
}

/// How an output index becomes an input index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reach {
    Direct,
    Padded(Padding),
    /// Through a table with this many run ends.
    Runs(usize),
    /// Indices 0 and 2 change places.
    #[cfg(feature = "cube")]
    Bgr,
}

impl SourceAxis {
    pub fn direct(len: usize, stride: isize) -> Self {
        Self { len, stride, reach: Reach::Direct }
    }

    pub fn is_direct(&self) -> bool {
        matches!(self.reach, Reach::Direct)
    }

    /// The segments that cover the outputs in `range`.
    #[inline]
    pub fn segments<'a>(
        &'a self,
        range: std::ops::Range<usize>,
        ends: &'a [i64],
    ) -> impl Iterator<Item = Segment> + 'a {
        let mut p = range.start;
        let mut run = match self.reach {
            Reach::Runs(_) if p > 0 => ends.partition_point(|&end| end as usize <= p),
            _ => 0,
        };
        std::iter::from_fn(move || {
            let left = range.end.checked_sub(p).filter(|&left| left > 0)?;
            let read = |index, step| Origin::Read { index, step };
            let Segment { len, origin } = match &self.reach {
                Reach::Direct => Segment { len: left, origin: read(p, 1) },
                Reach::Padded(padding) => padding.segment(p),
                #[cfg(feature = "cube")]
                Reach::Bgr => unreachable!("the CPU's image kernel loops over channels"),
                Reach::Runs(_) => loop {
                    match ends.get(run) {
                        Some(&end) if end as usize <= p => run += 1,
                        Some(&end) => {
                            break Segment { len: end as usize - p, origin: read(run, 0) };
                        }
                        None => break Segment { len: left, origin: Origin::Fill(0) },
                    }
                },
            };
            let len = len.min(left);
            p += len;
            Some(Segment { len, origin })
        })
    }
}

impl Source {
    /// A plain view: each axis as `(len, stride)`.
    pub fn view(offset: isize, axes: impl IntoIterator<Item = (usize, isize)>) -> Self {
        let mut source = Self { offset, axes: SmallVec::new() };
        for (len, stride) in axes {
            source.push(SourceAxis::direct(len, stride));
        }
        source
    }

    pub fn shuffle(offset: isize, strides: &[isize], digits: &[Digit]) -> Self {
        let axis = |digit: &Digit| (digit.len, strides[digit.from.axis] * digit.from.step as isize);
        Self::view(offset, digits.iter().map(axis))
    }

    pub fn gather(offset: isize, strides: &[isize], maps: &[AxisMap]) -> Self {
        let mut source = Self::view(offset, []);
        for (map, &stride) in maps.iter().zip(strides) {
            let len = map.output;
            match map.rule {
                Rule::Keep => source.push(SourceAxis::direct(len, stride)),
                Rule::Slice { start, step } => {
                    source.offset += start as isize * stride;
                    source.push(SourceAxis::direct(len, stride * step));
                }
                Rule::Repeat { count } => {
                    source.push(SourceAxis::direct(map.input, stride));
                    source.push(SourceAxis::direct(count, 0));
                }
                Rule::Runs { .. } => {
                    source.push(SourceAxis { len, stride, reach: Reach::Runs(map.input) })
                }
                Rule::Pad { start, padding } => {
                    source.offset += start as isize * stride;
                    source.push(SourceAxis { len, stride, reach: Reach::Padded(padding) });
                }
            }
        }
        source
    }

    /// Appends an axis, or merges it into the last one.
    pub fn push(&mut self, axis: SourceAxis) {
        if axis.is_direct() && axis.len == 1 {
            return;
        }
        let joins = |outer: &&mut SourceAxis| {
            axis.is_direct() && outer.stride == axis.stride * axis.len as isize
        };
        if let Some(outer) = self.axes.last_mut().filter(joins) {
            let merges = match &mut outer.reach {
                Reach::Direct => true,
                // These treat a row of the inner axis just as they would treat its elements.
                Reach::Padded(Padding { before, kept, edge: Edge::Constant(_) | Edge::Wrap }) => {
                    *before *= axis.len;
                    *kept *= axis.len;
                    true
                }
                _ => false,
            };
            if merges {
                outer.len *= axis.len;
                outer.stride = axis.stride;
                return;
            }
        }
        self.axes.push(axis);
    }

    pub fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    /// Whether this is a plain strided view, with no index map.
    pub fn is_direct(&self) -> bool {
        self.axes.iter().all(SourceAxis::is_direct)
    }

    /// The axes of a direct source, with the input's stride and then the contiguous output's.
    pub fn paired_axes(&self) -> SmallVec<[Axis<2>; 8]> {
        let shape: SmallVec<[usize; 8]> = self.axes.iter().map(|axis| axis.len).collect();
        let strides: Strides = self.axes.iter().map(|axis| axis.stride).collect();
        Strided::axes(&shape, [&strides, &strided::contiguous(&shape)]).collect()
    }

    /// The same source, if it can be read as groups of `factor` elements that are contiguous and
    /// aligned in both the input and the output. It then counts in groups.
    pub fn grouped(&self, factor: usize) -> Option<Self> {
        (self.axes.last()?.stride == 1).then_some(())?;
        let mut grouped = self.clone();
        let (last, outer) = grouped.axes.split_last_mut()?;
        let divide = |value: &mut usize| value.is_multiple_of(factor).then(|| *value /= factor);
        divide(&mut last.len)?;
        match &mut last.reach {
            Reach::Direct => {}
            Reach::Padded(Padding { before, kept, edge: Edge::Constant(_) | Edge::Wrap }) => {
                divide(before)?;
                divide(kept)?;
            }
            _ => return None,
        }
        for value in outer.iter_mut().map(|axis| &mut axis.stride).chain([&mut grouped.offset]) {
            (*value % factor as isize == 0).then(|| *value /= factor as isize)?;
        }
        Some(grouped)
    }
}

/// One axis of a gather's adjoint: its map, and the stride of the gradient that it sums.
#[derive(Clone, Copy, Debug)]
pub(super) struct SumAxis {
    pub map: AxisMap,
    pub stride: isize,
}

/// The axes of a gather's adjoint, merged. The first is always a [`Rule::Keep`].
pub(super) fn sum_axes(strides: &[isize], maps: &[AxisMap]) -> SmallVec<[SumAxis; 6]> {
    let top = SumAxis { map: AxisMap::keep(1), stride: 0 };
    let mut axes = SmallVec::<[SumAxis; 6]>::from_elem(top, 1);
    for (&map, &stride) in maps.iter().zip(strides) {
        if map == top.map {
            continue;
        }
        match &mut axes[..] {
            [_, .., outer]
                if outer.map.rule == Rule::Keep
                    && matches!(map.rule, Rule::Keep | Rule::Repeat { .. })
                    && outer.stride == stride * map.output as isize =>
            {
                *outer = SumAxis { map: AxisMap::flatten(&[outer.map, map]), stride };
            }
            _ => axes.push(SumAxis { map, stride }),
        }
    }
    if axes.get(1).is_some_and(|axis| axis.map.rule == Rule::Keep) {
        axes.remove(0);
    }
    axes
}

//! The terms of a reduction, in slices, and an order on them.

use std::ops::Range;

use burn::tensor::DType;
use bytemuck::{Pod, cast_slice};
use num_traits::{AsPrimitive, PrimInt, Signed, WrappingAdd};

use crate::{
    kernels::cpu::{
        memory::view::View,
        pull::{Stream, locate},
    },
    layout::{Axis, Source, Space},
    task::{Number, Place, Reducer, SubAxis},
};

/// Where an output has this many terms side by side in memory, they are taken together.
const LONG_ROW: usize = 16;

/// A reduction's sub-axes over its input.
pub(super) struct Split {
    /// Those that the output has, in its order, from the input's offset.
    pub kept: Source,
    /// The others, in memory order.
    pub reduced: Source,
}

impl Split {
    pub fn new(x: &View, sub_axes: &[SubAxis]) -> Self {
        let (kept, reduced) =
            sub_axes.split_at(sub_axes.partition_point(|s| s.to != Place::ABSENT));
        let axis = |s: &SubAxis| Axis {
            len: s.len,
            strides: [x.strides[s.from.axis] * s.from.step as isize],
        };
        let reduced = Space::in_memory_order([0], reduced.iter().map(axis));
        Self {
            kept: Source::shuffle(x.offset, &x.strides, kept),
            reduced: Source::view(
                reduced.offsets[0],
                reduced.axes.iter().map(|axis| (axis.len, axis.strides[0])),
            ),
        }
    }
}

pub(super) struct Terms<'a> {
    split: &'a Split,
    /// Along the reduced axes if `by_output`, and along the kept ones otherwise.
    stream: Stream<'a>,
    by_output: bool,
}

pub(super) enum Piece<'a, T> {
    /// Terms of the output with this index.
    Of(usize, &'a [T]),
    /// One term for each output from this index on.
    Across(usize, &'a [T]),
}

impl<'a> Terms<'a> {
    pub fn new(x: &View<'a>, split: &'a Split) -> Self {
        let long =
            split.reduced.axes.last().is_some_and(|row| row.stride == 1 && row.len() >= LONG_ROW);
        let by_output = long || split.kept.len() < LONG_ROW;
        let along = if by_output { &split.reduced } else { &split.kept };
        Self { split, stream: Stream::new(x.bytes, x.dtype.size(), along), by_output }
    }

    /// Visits every term of these outputs once. Indices count from the first of them.
    #[inline]
    pub fn for_each<T: Pod>(&self, outputs: Range<usize>, mut visit: impl FnMut(Piece<T>)) {
        let (Split { kept, reduced }, first) = (self.split, outputs.start);
        if self.by_output {
            for output in outputs {
                let by = kept.offset + locate(&kept.axes, output);
                self.stream.for_each(by, 0..reduced.len(), usize::MAX, |_, terms| {
                    visit(Piece::Of(output - first, cast_slice(terms)))
                });
            }
            return;
        }
        for term in 0..reduced.len() {
            let by = reduced.offset + locate(&reduced.axes, term);
            self.stream.for_each(by, outputs.clone(), usize::MAX, |at, terms| {
                visit(Piece::Across(at - first, cast_slice(terms)))
            });
        }
    }
}

/// The bits of an element of any dtype.
pub(super) trait Bits: Pod + PrimInt + Signed + WrappingAdd + Send + Sync + 'static {}

impl<T: Pod + PrimInt + Signed + WrappingAdd + Send + Sync + 'static> Bits for T {}

/// Maps bits to keys, whose largest is the maximum or the minimum. NaN has the largest of all.
#[derive(Clone, Copy)]
pub(super) struct Keys<T> {
    /// The bits that a negative element has inverted: a float's magnitude.
    magnitude: T,
    /// The largest magnitude that is a number.
    infinity: T,
    flipped: T,
}

impl<T: Bits> Keys<T> {
    pub fn new(dtype: DType, reducer: Reducer) -> Self
    where
        u64: AsPrimitive<T>,
    {
        let all = if reducer == Reducer::Minimum { !T::zero() } else { T::zero() };
        match dtype.is_float() {
            true => {
                let infinity = Number::Float(f64::INFINITY).bits(dtype).as_();
                Self { magnitude: T::max_value(), infinity, flipped: all }
            }
            false => {
                let sign = if dtype.is_int() { T::zero() } else { T::min_value() };
                Self { magnitude: T::zero(), infinity: T::zero(), flipped: all ^ sign }
            }
        }
    }

    #[inline(always)]
    pub fn key(&self, bits: T) -> T {
        if bits & self.magnitude > self.infinity {
            T::max_value()
        } else {
            self.fold(bits) ^ self.flipped
        }
    }

    #[inline(always)]
    pub fn bits(&self, key: T) -> T {
        self.fold(key ^ self.flipped)
    }

    /// Whether two elements are equal, as the two zeros are, or both NaN.
    #[inline(always)]
    pub fn tie(&self, a: T, b: T) -> bool {
        (self.key(a) == self.key(b)) | ((a | b) & self.magnitude == T::zero())
    }

    #[inline(always)]
    fn fold(&self, bits: T) -> T {
        bits ^ (bits >> (8 * size_of::<T>() - 1)) & self.magnitude
    }
}

//! A push for `short` or `long`, laid over the strides of its input.

use burn::tensor::{DType, Shape};
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::{
    arithmetic::{ArithmeticLaunch, arithmetic},
    preimage::{PushedAxesLaunch, PushedAxisLaunch, largest_preimage},
};
use crate::{
    kernels::cube::support::{
        axis::{AxesBuilder, RunTable},
        launch::{Indices, element, is_aligned, lanes, real, strides, unsigned},
        overlap::{most_windows, overlap},
        walk::lens,
    },
    layout::{MappedAxis, Source, Strides, sum_axes},
    task::{AxisMap, Counter, Move, Number, Reducer, SubAxis},
};

/// An axis of the result, with the counters of the windows that lie along it, if there are any.
/// Those have the strides then, and the axis itself has none.
pub(super) type SummedAxis = (MappedAxis, Option<[Counter; 2]>);

pub(super) struct Sums<'a> {
    pub input: &'a CubeTensor,
    /// The result's shape and dtype.
    pub shape: &'a Shape,
    pub dtype: DType,
    reducer: Reducer,
    of_no_terms: Number,
    /// The result's axes, merged and counted in loads.
    pub axes: Vec<SummedAxis>,
    /// The elements in one load, and in one store.
    pub loaded: usize,
    pub lanes: usize,
    pub builder: AxesBuilder<'a>,
    strides: Strides,
}

impl<'a> Sums<'a> {
    pub fn new(
        input: &'a CubeTensor,
        moved: &Move,
        table: Option<&'a RunTable>,
        shape: &'a Shape,
        dtype: DType,
        reducer: Reducer,
    ) -> Self {
        let (strides, lanes) = (strides(input), lanes(input, input.dtype).min(lanes(input, dtype)));
        let mut axes = merged(unmerged(moved, &strides));
        let grouped = is_aligned(input) && group(&mut axes, &strides, lanes);
        let loaded = if grouped { lanes } else { 1 };
        let positions = shape.num_elements() / loaded;
        let indices = Indices::new(&[input], shape.num_elements());
        let builder = AxesBuilder { indices, width: size_of::<u64>(), table, positions };
        let of_no_terms = moved.of_no_terms(reducer, input.dtype);
        Self { input, shape, dtype, reducer, of_no_terms, axes, loaded, lanes, builder, strides }
    }

    /// Whether the terms are signed integers that are compared. Other integers go as unsigned ones,
    /// whose sums wrap.
    fn is_signed(&self) -> bool {
        self.input.dtype.is_int() && matches!(self.reducer, Reducer::Maximum | Reducer::Minimum)
    }

    /// The dtype that the terms are added in.
    pub fn accumulator(&self) -> DType {
        match (self.input.dtype, self.is_signed()) {
            (dtype, _) if dtype.is_float() => real(dtype),
            (DType::I64, true) => DType::I64,
            (_, true) => DType::I32,
            (dtype, false) if dtype.size() == 8 => DType::U64,
            (_, false) => DType::U32,
        }
    }

    /// The types that a shader loads, adds in and stores.
    pub fn elements(&self, stored: DType) -> [ElemType; 3] {
        [self.input.dtype, self.accumulator(), stored].map(|dtype| {
            element(if dtype.is_float() || self.is_signed() { dtype } else { unsigned(dtype) })
        })
    }

    pub fn arithmetic(&self) -> ArithmeticLaunch {
        let dtype = element(self.accumulator());
        let of_no_terms = match self.of_no_terms {
            Number::Int(value) => InputScalar::new(value, dtype),
            Number::Float(value) => InputScalar::new(value, dtype),
        };
        arithmetic(self.reducer, of_no_terms)
    }

    /// No sum has more terms.
    pub fn most_terms(&self) -> usize {
        let terms = self.axes.iter().flat_map(|(axis, counters)| {
            [largest_preimage(&axis.map), counters.as_ref().map_or(1, most_windows)]
        });
        terms.fold(1, usize::saturating_mul)
    }

    pub fn launch_axes(&self, axes: &[SummedAxis]) -> PushedAxesLaunch {
        let each = axes.iter().rev().map(|axis| self.launch_axis(axis)).collect();
        PushedAxesLaunch::new(lens(axes.iter().map(|(axis, _)| axis.map.input)), each)
    }

    pub fn launch_axis(&self, (axis, counters): &SummedAxis) -> PushedAxisLaunch {
        let Some(counters) = counters else {
            let is_kept = axis.is_direct();
            return PushedAxisLaunch::new(self.builder.axis(axis), SequenceArg::new(), is_kept);
        };
        let stride = |s: &SubAxis| stride_of(s, &self.strides) / self.loaded as isize;
        let windows = [overlap(counters, stride, self.builder.indices)].into_iter().collect();
        // With a stride of 1, the map's preimage holds indices of the mapped axis.
        PushedAxisLaunch::new(self.builder.axis(&MappedAxis { stride: 1, ..*axis }), windows, false)
    }
}

fn stride_of(sub_axis: &SubAxis, target: &[isize]) -> isize {
    target[sub_axis.to.axis] * sub_axis.to.step as isize
}

/// The source's axes in order. A sub-axis that only the target has is one element, repeated.
fn unmerged(moved: &Move, target: &[isize]) -> Vec<SummedAxis> {
    let plain = |map, s: &SubAxis| (MappedAxis { map, stride: stride_of(s, target) }, None);
    let mut axes: Vec<_> = moved.repeats().map(|s| plain(AxisMap::repeat(1, s.len), s)).collect();
    for (axis, &map) in moved.maps.iter().enumerate() {
        if moved.is_whole(axis) {
            let stride = moved.along(axis).next().map_or(0, |s| stride_of(s, target));
            axes.push((MappedAxis { map, stride }, None));
        } else if moved.is_regrouped(axis) {
            let [digits, _] = moved.counters(axis);
            axes.extend(digits.0.iter().rev().map(|s| plain(AxisMap::keep(s.len), s)));
        } else {
            axes.push((MappedAxis { map, stride: 0 }, Some(moved.counters(axis))));
        }
    }
    axes
}

/// Merges the axes between those that have windows. One axis at least is left.
fn merged(axes: Vec<SummedAxis>) -> Vec<SummedAxis> {
    let mut merged = Vec::new();
    for stretch in axes.chunk_by(|a, b| a.1.is_none() && b.1.is_none()) {
        if stretch[0].1.is_some() {
            merged.extend_from_slice(stretch);
            continue;
        }
        let (strides, maps): (Vec<_>, Vec<_>) =
            stretch.iter().map(|(axis, _)| (axis.stride, axis.map)).unzip();
        let axes = sum_axes(&strides, &maps).into_iter();
        merged.extend(axes.filter(|a| !a.is_direct() || a.len() > 1).map(|axis| (axis, None)));
    }
    if merged.is_empty() {
        merged.push((MappedAxis::direct(1, 0), None));
    }
    merged
}

/// Counts the axes in vectors of `lanes`, if every term is a whole, aligned vector.
fn group(axes: &mut [SummedAxis], target: &[isize], lanes: usize) -> bool {
    let mut digits = axes.iter().flat_map(|axis| &axis.1).flatten().flat_map(|counter| &counter.0);
    let aligned = digits.all(|digit| stride_of(digit, target) % lanes as isize == 0);
    let mut source = Source::view(0, []);
    source.axes.extend(axes.iter().map(|axis| axis.0));
    let Some(grouped) = source.grouped(lanes).filter(|_| aligned) else {
        return false;
    };
    axes.iter_mut().zip(grouped.axes).for_each(|(axis, grouped)| axis.0 = grouped);
    true
}

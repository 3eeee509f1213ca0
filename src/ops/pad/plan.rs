//! Turns widths and borders into kernels.

use burn::tensor::{DType, Shape};

use super::{
    border::{Border, Borders},
    fill::Fill,
    pads::{Pads, Widths},
};
use crate::{
    error::{Call, Error, ensure},
    ops::plan::{Plan, named_plan},
    task::{
        AxisMap, BorderFill, BorderFormula, ComputedPad, Edge, Kernel, Number, Padding, Statistic,
        Task,
    },
};

const OP: &str = "pad";

named_plan! {
    /// A checked pad, for [`PadOps`](crate::backend::PadOps).
    ///
    /// ```
    /// use burn::tensor::DType;
    /// use burn_shapeops::{Border, backend::PadPlan};
    ///
    /// let plan = PadPlan::new([2, 3], DType::F32, [(4, -1)], Border::Reflect).unwrap();
    /// assert_eq!(plan.output_shape().dims(), [2, 6]);
    /// ```
    PadPlan
}

/// How a border is made: by copying elements of the input, or by a formula.
#[derive(Clone, Copy)]
enum BorderMethod {
    Moved(Edge),
    Computed(BorderFormula),
}

impl PadPlan {
    /// Plans [`PadExt::pad_with`](super::PadExt::pad_with) for an input of this shape and dtype.
    pub fn new(
        shape: impl Into<Shape>,
        dtype: DType,
        pads: impl Into<Pads>,
        borders: impl Into<Borders>,
    ) -> Result<Self, Error> {
        Self::checked(shape.into(), dtype, &pads.into(), &borders.into().0)
    }

    fn checked(shape: Shape, dtype: DType, pads: &Pads, borders: &[Border]) -> Result<Self, Error> {
        let call = Call::new(OP, &shape).check_input()?;
        ensure!(call, !matches!(dtype, DType::QFloat(_)), "dtype {dtype:?} must be dequantized");
        let widths = pads.per_axis(call)?;
        check_count(call, pads, widths.iter().flatten().count(), borders)?;
        for (axis, (len, pair)) in call.lens().zip(&widths).enumerate() {
            let Some(pair @ Widths(before, after)) = *pair else {
                continue;
            };
            ensure!(
                call,
                before.min(0).saturating_add(after.min(0)) >= -len,
                "widths {pair:?} crop more than axis {axis} of length {len} holds"
            );
        }
        let lens = call.lens().zip(&widths).map(|(len, pair)| {
            pair.map_or(len, |pair| len.saturating_add(pair.0).saturating_add(pair.1))
        });
        let output = call.output_shape(lens, format_args!("pads {pads:?}"))?;

        let mut maps: Vec<_> = shape.iter().copied().map(AxisMap::keep).collect();
        let mut computed = Vec::new();
        let named = widths.iter().enumerate().filter_map(|(axis, pair)| Some((axis, (*pair)?)));
        for ((axis, pair), border) in named.zip(borders.iter().cycle()) {
            let [before, after, start, cut] =
                [pair.0, pair.1, -pair.0, -pair.1].map(|width| width.max(0) as usize);
            let kept = shape[axis] - start - cut;
            let method = method(call, dtype, border, kept)?;
            let grows = before + after > 0;
            ensure!(
                call,
                kept > 0 || !grows || matches!(border, Border::Constant(..)),
                "border {border:?} cannot extend axis {axis} by {pair:?}, since it is empty"
            );
            let edge = match method {
                BorderMethod::Moved(edge) => edge,
                // A constant can be written while the input is copied. That is too early if an axis
                // before it has a computed border, which would write over the corners that they share.
                BorderMethod::Computed(BorderFormula::Constant(values)) if computed.is_empty() => {
                    Edge::Constant(values.map(|value| value.bits(dtype)))
                }
                BorderMethod::Computed(formula) => {
                    if grows {
                        computed.push(BorderFill { axis, widths: [before, after], kept, formula });
                    }
                    Edge::Constant([0; 2])
                }
            };
            let padding = Padding::new(before, kept, edge);
            maps[axis] = AxisMap::pad(shape[axis], output[axis], start, padding);
        }
        let task = match computed.is_empty() {
            true => Task::of_maps(maps),
            false => Task::Pad(ComputedPad { maps, borders: computed }),
        };
        Ok(Self(Plan::of_kernel(Kernel::new(OP, shape, output, task)).for_dtype(dtype)))
    }
}

/// Checks a pad's arguments as far as that is possible without a tensor.
pub(crate) fn check_arguments(
    op: &'static str,
    pads: &Pads,
    borders: &[Border],
) -> Result<(), Error> {
    let call = Call::new(op, &[]);
    let named = pads.check(call)?.unwrap_or(borders.len().max(1));
    check_count(call, pads, named, borders)?;
    // The dtype is not known yet, and f64 refuses no fill.
    borders.iter().take(named).try_for_each(|border| method(call, DType::F64, border, 1).map(drop))
}

/// What a border puts beyond an axis, or `None` if that takes arithmetic.
pub(crate) fn moving_edge(
    call: Call,
    dtype: DType,
    border: &Border,
) -> Result<Option<Edge>, Error> {
    // The length matters only to a border with arithmetic, which on one element may need none.
    Ok(match method(call, dtype, border, 2)? {
        BorderMethod::Moved(edge) => Some(edge),
        BorderMethod::Computed(BorderFormula::Constant(values)) => {
            Some(Edge::Constant(values.map(|value| value.bits(dtype))))
        }
        BorderMethod::Computed(_) => None,
    })
}

fn check_count(call: Call, pads: &Pads, named: usize, borders: &[Border]) -> Result<(), Error> {
    ensure!(
        call,
        borders.len() == 1 || borders.len() == named,
        "got {} borders for pads {pads:?}; expected 1 or {named}",
        borders.len()
    );
    Ok(())
}

/// Checks a border against the dtype, and fits it to an axis that keeps `kept` elements.
fn method(call: Call, dtype: DType, border: &Border, kept: usize) -> Result<BorderMethod, Error> {
    let arithmetic = matches!(
        border,
        Border::ReflectOdd
            | Border::SymmetricOdd
            | Border::LinearRamp(..)
            | Border::Mean(_)
            | Border::Median(_)
    );
    ensure!(
        call,
        !(arithmetic && dtype.is_bool()),
        "border {border:?} needs arithmetic, which dtype bool lacks"
    );
    let number = |what: &str, fill: Fill| -> Result<Number, Error> {
        fill.to_dtype(dtype).ok_or_else(|| {
            call.invalid(format_args!("dtype {} cannot hold the {what} {fill:?}", dtype.name()))
        })
    };
    let statistic = |statistic, lengths: Option<(usize, usize)>| {
        let (before, after) = lengths.unwrap_or((usize::MAX, usize::MAX));
        ensure!(call, before > 0 && after > 0, "stat_length ({before}, {after}) must be positive");
        Ok(BorderFormula::Statistic(statistic, [before.min(kept), after.min(kept)]))
    };
    Ok(BorderMethod::Computed(match *border {
        Border::Edge => return Ok(BorderMethod::Moved(Edge::Replicate)),
        Border::Reflect => return Ok(BorderMethod::Moved(Edge::Reflect)),
        Border::Symmetric => return Ok(BorderMethod::Moved(Edge::Symmetric)),
        Border::Wrap => return Ok(BorderMethod::Moved(Edge::Wrap)),
        Border::ReflectOdd | Border::SymmetricOdd if kept == 1 => {
            return Ok(BorderMethod::Moved(Edge::Replicate));
        }
        Border::ReflectOdd => BorderFormula::Odd { skip: 1 },
        Border::SymmetricOdd => BorderFormula::Odd { skip: 0 },
        Border::Constant(before, after) => {
            BorderFormula::Constant([number("fill", before)?, number("fill", after)?])
        }
        Border::LinearRamp(before, after) => {
            BorderFormula::Ramp([number("ramp end", before)?, number("ramp end", after)?])
        }
        Border::Maximum(lengths) => statistic(Statistic::Maximum, lengths)?,
        Border::Minimum(lengths) => statistic(Statistic::Minimum, lengths)?,
        Border::Mean(lengths) => statistic(Statistic::Mean, lengths)?,
        Border::Median(lengths) => statistic(Statistic::Median, lengths)?,
    }))
}

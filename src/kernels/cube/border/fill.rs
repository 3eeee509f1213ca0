//! Computes the borders of one axis, in place.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::{
    integers,
    lines::{LINE_UNITS, Lines, Mode, NumberFormat, Types, for_lines, load},
    order::{extreme, middles},
    ranged::{divided, factor, ranged, total, value_of},
};
use crate::{
    kernels::cube::support::{
        launch::{Indices, buffer, cubes, element},
        workgroup::{Combine, Spill, is_nan, reduce, spill},
    },
    task::{BorderFill, BorderFormula, Number, Statistic},
};

/// The mean of a side's window, for every unit.
#[cube]
fn mean<E: Numeric, A: Numeric>(
    x: &[E],
    spill: &mut Spill<A>,
    lines: &Lines,
    format: &NumberFormat,
    #[comptime] side: usize,
) -> A {
    let len = lines.windows[side];
    let count = A::cast_from(len);
    if comptime![format.integer] {
        let mut whole = A::from_int(0);
        let mut rest = A::from_int(0);
        for i in range_stepped(UNIT_POS as usize, len, LINE_UNITS) {
            let value = load::<E, A>(x, lines.window(i, side), format);
            integers::add_to_mean::<A>(value, count, &mut whole, &mut rest);
        }
        let whole = reduce::<A>(whole, spill, Combine::Sum, LINE_UNITS);
        integers::rounded_mean::<A>(
            whole,
            reduce::<A>(rest, spill, Combine::Sum, LINE_UNITS),
            count,
        )
    } else {
        let mut sum = factor::<A>(0usize);
        for i in range_stepped(UNIT_POS as usize, len, LINE_UNITS) {
            sum += ranged::<A>(load::<E, A>(x, lines.window(i, side), format));
        }
        value_of::<A>(divided::<A>(total::<A>(sum, spill, LINE_UNITS), count))
    }
}

/// The median of a side's window, for every unit.
#[cube]
fn median<E: Numeric, A: Numeric, K: Int>(
    x: &[E],
    spill: &mut Spill<K>,
    lines: &Lines,
    format: &NumberFormat,
    #[comptime] side: usize,
) -> A {
    let (lower, upper) = middles::<E, A, K>(x, spill, lines, format, side);
    let low = load::<E, A>(x, lines.window(lower, side), format);
    let high = load::<E, A>(x, lines.window(upper, side), format);
    let two = A::from_int(2);
    if comptime![format.integer] {
        let half = (high - low) / two;
        integers::rounded_mean::<A>(low + half, high - low - two * half, two)
    } else {
        let mean = value_of::<A>(divided::<A>(ranged::<A>(low) + ranged::<A>(high), two));
        let largest = extreme::<E, A, K>(x, spill, lines, format, side, Statistic::Maximum);
        let largest = load::<E, A>(x, lines.window(largest.index, side), format);
        select(is_nan::<A>(largest), largest, select(lower == upper, low, mean))
    }
}

/// The value `step` of `steps` of the way from `end` to `edge`.
#[cube]
fn ramp<A: Numeric>(end: A, edge: A, step: usize, steps: usize, #[comptime] integer: bool) -> A {
    if integer {
        integers::ramp::<A>(end, edge, step, steps)
    } else {
        let end = ranged::<A>(end);
        let slope = divided::<A>(ranged::<A>(edge) - end, A::cast_from(steps));
        value_of::<A>(end + factor::<A>(step) * slope)
    }
}

/// See [`BorderFill::odd_term`].
#[cube]
fn odd<E: Numeric, A: Numeric>(
    x: &[E],
    lines: &Lines,
    format: &NumberFormat,
    distance: usize,
    #[comptime] side: usize,
) -> A {
    let span = lines.kept - lines.skip;
    let turns = distance / span;
    let offset = distance % span + lines.skip;
    let index = select(turns.is_multiple_of(2), offset, lines.kept - 1 - offset);
    let image = load::<E, A>(x, lines.inside(index, side), format);
    let near = load::<E, A>(x, lines.inside(0usize, side), format);
    let far = load::<E, A>(x, lines.inside(lines.kept - 1, side), format);
    if comptime![format.integer] {
        let one = Vector::<A, Const<1>>::new(image);
        reflected::<A, Const<1>>(one, Vector::new(near), Vector::new(far), turns).extract(0usize)
    } else {
        let (image, near, far) = (ranged::<A>(image), ranged::<A>(near), ranged::<A>(far));
        value_of::<A>(reflected::<A, Const<2>>(image, near, far, turns))
    }
}

#[cube]
fn reflected<A: Numeric, N: Size>(
    image: Vector<A, N>,
    near: Vector<A, N>,
    far: Vector<A, N>,
    turns: usize,
) -> Vector<A, N> {
    let value = select(turns.is_multiple_of(2), near + near - image, image);
    let drift = Vector::<A, N>::new(A::cast_from(turns + turns % 2)) * (near - far);
    select(turns == 0, value, value + drift)
}

/// `values` are each side's constant, or the end of its ramp.
#[cube(launch_unchecked, address_type = "dynamic")]
fn border_kernel<E: Numeric, A: Numeric, K: Int>(
    x: &mut [E],
    spill: &mut Sequence<Box<[A]>>,
    key_spill: &mut Sequence<Box<[K]>>,
    lines: &Lines,
    format: &NumberFormat,
    values: &Sequence<InputScalar>,
    #[comptime] mode: Mode,
    #[define(E, A, K)] _dtypes: [ElemType; 3],
) {
    if CUBE_POS >= lines.count {
        terminate!();
    }
    let integer = comptime![format.integer];
    #[unroll]
    for side in 0..2usize {
        let given = match mode {
            Mode::Statistic(Statistic::Mean) => mean::<E, A>(&*x, spill, lines, format, side),
            Mode::Statistic(Statistic::Median) => {
                median::<E, A, K>(&*x, key_spill, lines, format, side)
            }
            Mode::Statistic(statistic) => {
                let best = extreme::<E, A, K>(&*x, key_spill, lines, format, side, statistic);
                load::<E, A>(&*x, lines.window(best.index, side), format)
            }
            Mode::Constant | Mode::Odd | Mode::Ramp => values.index(side).get::<A>(),
        };
        let width = lines.widths[side];
        for distance in range_stepped(UNIT_POS as usize, width, LINE_UNITS) {
            let value = match mode {
                Mode::Odd => odd::<E, A>(&*x, lines, format, distance, side),
                Mode::Ramp => {
                    let edge = load::<E, A>(&*x, lines.inside(0usize, side), format);
                    ramp::<A>(given, edge, width - 1 - distance, width, integer)
                }
                Mode::Constant | Mode::Statistic(_) => given,
            };
            let mut value = E::cast_from(value);
            if integer {
                value += E::cast_from(format.bias.get::<A>());
            }
            x[lines.outside(distance, side)] = value;
        }
    }
}

/// `x` must be contiguous, and the caller's to overwrite.
pub(super) fn run(x: CubeTensor, fill: &BorderFill) -> CubeTensor {
    let types = Types::new(x.dtype, fill);
    let scalar = |value: Number| match value {
        Number::Int(value) => InputScalar::new(value + i128::from(types.bias), element(types.wide)),
        Number::Float(value) => InputScalar::new(value, element(types.wide)),
    };
    let values = match fill.formula {
        BorderFormula::Constant(values) | BorderFormula::Ramp(values) => values,
        BorderFormula::Odd { .. } | BorderFormula::Statistic(..) => [Number::Int(0); 2],
    };
    for_lines(&x, fill, |lines, count, mode| {
        let spill = |dtype| spill(&x, count * LINE_UNITS, dtype).into_iter();
        let (count, dim) = cubes(&x, count, LINE_UNITS);
        // SAFETY: each cube keeps to one line of `x`, reading its interior and writing its border.
        unsafe {
            border_kernel::launch_unchecked(
                &x.client,
                count,
                dim,
                Indices::new(&[&x], 0).0,
                buffer(&x, x.dtype.size()),
                spill(types.wide).collect(),
                spill(types.key).collect(),
                lines,
                types.format(),
                values.map(scalar).into(),
                mode,
                [types.stored, types.wide, types.key].map(element),
            );
        }
    });
    x
}

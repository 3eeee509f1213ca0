//! The computed pad modes, in place, with a cube for each line.
//!
//! Integers are worked on as unsigned values, with a bias that keeps their order. No step can
//! overflow, given the bound on a line's length in [`BorderFill`].

use burn::tensor::DType;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use crate::{
    kernels::cube::support::{
        divide::divide,
        launch::{Indices, buffer, cubes, element, real, unsigned},
        workgroup::{Combine, Spill, combine, has_shared_memory, reduce, spill},
    },
    task::{BorderFill, BorderFormula, Number, Statistic},
};

/// The units that share a line.
pub(crate) const LINE_UNITS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Mode {
    Constant,
    Odd,
    Ramp,
    Mean,
    Extreme(Combine),
}

/// The lines of a contiguous tensor. The sequences hold the side before, then the side after.
#[derive(CubeType, CubeLaunch)]
pub(crate) struct Lines {
    first: usize,
    pub count: usize,
    stride: usize,
    pub kept: usize,
    pub skip: usize,
    pub widths: Sequence<usize>,
    pub windows: Sequence<usize>,
}

#[cube]
impl Lines {
    /// The offset of position `p` on this cube's line.
    fn at(&self, p: usize) -> usize {
        let len = self.widths[0usize] + self.kept + self.widths[1usize];
        let line = self.first + CUBE_POS;
        (line / self.stride * len + p) * self.stride + line % self.stride
    }

    /// The offset of the interior element `i` from this side's edge.
    pub fn inside(&self, i: usize, #[comptime] side: usize) -> usize {
        self.at(self.widths[0usize] + if comptime![side == 0] { i } else { self.kept - 1 - i })
    }

    /// The offset of the border element `distance` past the first.
    pub fn outside(&self, distance: usize, #[comptime] side: usize) -> usize {
        let before = self.widths[0usize];
        self.at(if comptime![side == 0] {
            before - 1 - distance
        } else {
            before + self.kept + distance
        })
    }
}

#[cube]
pub(crate) fn load<E: Numeric, A: Numeric>(
    x: &[E],
    offset: usize,
    bias: E,
    #[comptime] integer: bool,
) -> A {
    A::cast_from(if integer { x[offset] + bias } else { x[offset] })
}

/// The maximum or minimum of a side's window, for every unit.
#[cube]
pub(crate) fn extreme<E: Numeric, A: Numeric>(
    x: &[E],
    spill: &mut Spill<A>,
    lines: &Lines,
    bias: E,
    #[comptime] side: usize,
    #[comptime] how: Combine,
    #[comptime] integer: bool,
) -> A {
    let mut best = load::<E, A>(x, lines.inside(0usize, side), bias, integer);
    for i in range_stepped(UNIT_POS as usize, lines.windows[side], LINE_UNITS) {
        best = combine::<A>(best, load::<E, A>(x, lines.inside(i, side), bias, integer), how);
    }
    reduce::<A>(best, spill, how, LINE_UNITS)
}

/// The mean of a side's window, for every unit.
#[cube]
fn mean<E: Numeric, A: Numeric>(
    x: &[E],
    spill: &mut Spill<A>,
    lines: &Lines,
    bias: E,
    #[comptime] side: usize,
    #[comptime] integer: bool,
) -> A {
    let count = A::cast_from(lines.windows[side]);
    let mut sum = A::from_int(0);
    // For integers, `sum` holds whole multiples of the count, and `rest` what is left below it.
    let mut rest = A::from_int(0);
    for i in range_stepped(UNIT_POS as usize, lines.windows[side], LINE_UNITS) {
        let value = load::<E, A>(x, lines.inside(i, side), bias, integer);
        if integer {
            rest += remainder::<A>(value, count);
            sum += value / count + rest / count;
            rest = remainder::<A>(rest, count);
        } else {
            sum += value;
        }
    }
    let sum = reduce::<A>(sum, spill, Combine::Sum, LINE_UNITS);
    if integer {
        let rest = reduce::<A>(rest, spill, Combine::Sum, LINE_UNITS);
        let floor = sum + rest / count;
        let two = A::from_int(2);
        floor + A::cast_from(two * remainder::<A>(rest, count) + remainder::<A>(floor, two) > count)
    } else {
        divide::<A>(sum, count)
    }
}

#[cube]
fn remainder<A: Numeric>(a: A, b: A) -> A {
    a - a / b * b
}

/// The value `step` of `steps` of the way from `end` to `edge`.
#[cube]
fn ramp<A: Numeric>(end: A, edge: A, step: usize, steps: usize, #[comptime] integer: bool) -> A {
    let width = A::cast_from(steps);
    if integer {
        // Rising from the lower of the two, division rounds down.
        let rising = edge >= end;
        let low = select(rising, end, edge);
        let rise = select(rising, edge, end) - low;
        let step = select(rising, step, steps - step);
        // The remainder times the step could overflow, so the step goes in two digits.
        let rest = remainder::<A>(rise, width);
        let upper = rest * A::cast_from(step / 1024);
        let lower =
            remainder::<A>(upper, width) * A::from_int(1024) + rest * A::cast_from(step % 1024);
        low + rise / width * A::cast_from(step) + upper / width * A::from_int(1024) + lower / width
    } else {
        end + A::cast_from(step) * divide::<A>(edge - end, width)
    }
}

/// See [`BorderFill::odd_term`].
#[cube]
fn odd<E: Numeric, A: Numeric>(
    x: &[E],
    lines: &Lines,
    bias: E,
    distance: usize,
    #[comptime] side: usize,
    #[comptime] integer: bool,
) -> A {
    let span = lines.kept - lines.skip;
    let turns = distance / span;
    let offset = distance % span + lines.skip;
    let mirrored = turns.is_multiple_of(2);
    let image = load::<E, A>(
        x,
        lines.inside(select(mirrored, offset, lines.kept - 1 - offset), side),
        bias,
        integer,
    );
    let near = load::<E, A>(x, lines.inside(0usize, side), bias, integer);
    let far = load::<E, A>(x, lines.inside(lines.kept - 1, side), bias, integer);
    let value = select(mirrored, near + near - image, image);
    select(turns == 0, value, value + A::cast_from(turns + turns % 2) * (near - far))
}

#[cube(launch_unchecked, address_type = "dynamic")]
fn border_kernel<E: Numeric, A: Numeric>(
    x: &mut [E],
    spill: &mut Sequence<Box<[A]>>,
    lines: &Lines,
    values: &Sequence<InputScalar>,
    bias: InputScalar,
    #[comptime] mode: Mode,
    #[comptime] integer: bool,
    #[define(E, A)] _dtypes: [ElemType; 2],
) {
    if CUBE_POS >= lines.count {
        terminate!();
    }
    let bias = E::cast_from(bias.get::<A>());
    #[unroll]
    for side in 0..2usize {
        let given = match mode {
            Mode::Mean => mean::<E, A>(&*x, spill, lines, bias, side, integer),
            Mode::Extreme(how) => extreme::<E, A>(&*x, spill, lines, bias, side, how, integer),
            _ => values.index(side).get::<A>(),
        };
        let width = lines.widths[side];
        for distance in range_stepped(UNIT_POS as usize, width, LINE_UNITS) {
            let value = match mode {
                Mode::Odd => odd::<E, A>(&*x, lines, bias, distance, side, integer),
                Mode::Ramp => {
                    let edge = load::<E, A>(&*x, lines.inside(0usize, side), bias, integer);
                    ramp::<A>(given, edge, width - 1 - distance, width, integer)
                }
                _ => given,
            };
            let value = E::cast_from(value);
            x[lines.outside(distance, side)] = if integer { value + bias } else { value };
        }
    }
}

/// Calls `launch` on the lines of `x`, with how many they are and what is done to them.
pub(crate) fn for_lines(
    x: &CubeTensor,
    fill: &BorderFill,
    launch: impl Fn(LinesLaunch, usize, Mode),
) {
    let shape = x.meta.shape();
    let (mode, skip, windows) = match fill.formula {
        BorderFormula::Constant(_) => (Mode::Constant, 0, [0; 2]),
        BorderFormula::Ramp(_) => (Mode::Ramp, 0, [0; 2]),
        BorderFormula::Odd { skip } => (Mode::Odd, skip, [0; 2]),
        BorderFormula::Statistic(Statistic::Mean, windows) => (Mode::Mean, 0, windows),
        BorderFormula::Statistic(Statistic::Maximum, windows) => {
            (Mode::Extreme(Combine::Maximum), 0, windows)
        }
        BorderFormula::Statistic(Statistic::Minimum, windows) => {
            (Mode::Extreme(Combine::Minimum), 0, windows)
        }
        BorderFormula::Statistic(Statistic::Median, _) => unreachable!("the host does medians"),
    };
    assert_eq!(shape[fill.axis], fill.len());
    let (count, stride) =
        (shape.num_elements() / fill.len(), shape[fill.axis + 1..].iter().product());
    // A spill buffer grows with the lines of a launch.
    let most = if has_shared_memory(x) { count } else { 1 << 16 };
    for first in (0..count).step_by(most) {
        let count = most.min(count - first);
        launch(
            LinesLaunch::new(
                first,
                count,
                stride,
                fill.kept,
                skip,
                fill.widths.into(),
                windows.into(),
            ),
            count,
            mode,
        );
    }
}

/// `x` must be contiguous, and the caller's to overwrite.
pub(crate) fn run(x: CubeTensor, fill: &BorderFill) -> CubeTensor {
    let integer = !x.dtype.is_float();
    let (stored, wide) = match (integer, x.dtype.size()) {
        (false, _) => (x.dtype, real(x.dtype)),
        (true, 8) => (DType::U64, DType::U64),
        (true, _) => (unsigned(x.dtype), DType::U32),
    };
    let bias = if x.dtype.is_int() { 1u64 << (8 * x.dtype.size() - 1) } else { 0 };
    let scalar = |value: Number| match value {
        Number::Int(value) => InputScalar::new(value + i128::from(bias), element(wide)),
        Number::Float(value) => InputScalar::new(value, element(wide)),
    };
    let values = match fill.formula {
        BorderFormula::Constant(values) | BorderFormula::Ramp(values) => values,
        _ => [Number::Int(0); 2],
    };
    for_lines(&x, fill, |lines, count, mode| {
        let spill = spill(&x, count * LINE_UNITS, wide);
        let (count, dim) = cubes(&x, count, LINE_UNITS);
        // SAFETY: each cube keeps to one line of `x`, reading its interior and writing its border.
        unsafe {
            border_kernel::launch_unchecked(
                &x.client,
                count,
                dim,
                Indices::new(&[&x], 0).0,
                buffer(&x, x.dtype.size()),
                spill.into_iter().collect(),
                lines,
                values.map(scalar).into(),
                InputScalar::new(bias, element(wide)),
                mode,
                integer,
                [stored, wide].map(element),
            );
        }
    });
    x
}

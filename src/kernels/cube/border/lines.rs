//! The lines of a computed border, with a cube for each, and how their elements are read.

use burn::tensor::DType;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use crate::{
    kernels::cube::support::{
        checks::read,
        launch::{element, real, unsigned},
        workgroup::has_shared_memory,
    },
    task::{BorderFill, BorderFormula, Statistic},
};

/// The units that share a line.
pub(super) const LINE_UNITS: usize = 128;
/// The longest line that a GPU takes. One walk along it is 8,192 turns for each unit, and no kernel
/// makes more than five.
pub(super) const LONGEST_LINE: usize = 1 << 20;

/// A [`BorderFormula`] without its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Mode {
    Constant,
    Odd,
    Ramp,
    Statistic(Statistic),
}

/// The lines of a contiguous tensor. The sequences hold the side before, then the side after.
#[derive(CubeType, CubeLaunch)]
pub(super) struct Lines {
    first: usize,
    pub count: usize,
    stride: usize,
    pub kept: usize,
    /// What an odd reflection's mirror image skips.
    pub skip: usize,
    pub widths: Sequence<usize>,
    /// How many elements a statistic is taken from.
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

    /// The interior element that this side's window begins with.
    pub fn window_start(&self, #[comptime] side: usize) -> usize {
        (self.kept - self.windows[side]) * side
    }

    /// The offset of element `i` of this side's window, in the line's order.
    pub fn window(&self, i: usize, #[comptime] side: usize) -> usize {
        self.inside(self.window_start(side) + i, 0usize)
    }
}

/// Calls `launch` on the lines of `x`, with how many they are and what is done to them.
pub(super) fn for_lines(
    x: &CubeTensor,
    fill: &BorderFill,
    launch: impl Fn(LinesLaunch, usize, Mode),
) {
    let shape = x.meta.shape();
    let (mode, skip, windows) = match fill.formula {
        BorderFormula::Constant(_) => (Mode::Constant, 0, [0; 2]),
        BorderFormula::Ramp(_) => (Mode::Ramp, 0, [0; 2]),
        BorderFormula::Odd { skip } => (Mode::Odd, skip, [0; 2]),
        BorderFormula::Statistic(statistic, windows) => (Mode::Statistic(statistic), 0, windows),
    };
    assert_eq!(shape[fill.axis], fill.len());
    let count = shape.num_elements() / fill.len();
    let stride = shape[fill.axis + 1..].iter().product();
    // A spill buffer grows with the lines of a launch, and a grid's positions have 32 bits.
    let most = if has_shared_memory(x) { 1 << 24 } else { 1 << 15 };
    for first in (0..count).step_by(most) {
        let (count, widths) = (most.min(count - first), fill.widths.into());
        let lines = LinesLaunch::new(first, count, stride, fill.kept, skip, widths, windows.into());
        launch(lines, count, mode);
    }
}

/// What a shader must know of the dtype, beyond the types that it is compiled for.
#[derive(CubeType, CubeLaunch)]
pub(super) struct NumberFormat {
    /// What makes a signed integer unsigned, and keeps the order.
    pub bias: InputScalar,
    /// The highest bit of a value, which is a float's sign.
    pub top_bit: InputScalar,
    /// The bits of a float's infinity.
    pub infinity: InputScalar,
    #[cube(comptime)]
    pub integer: bool,
}

#[cube]
pub(super) fn load<E: Numeric, A: Numeric>(x: &[E], offset: usize, format: &NumberFormat) -> A {
    let mut value = read::<E>(x, offset);
    if comptime![format.integer] {
        value += E::cast_from(format.bias.get::<A>());
    }
    A::cast_from(value)
}

/// The types that a border of one dtype is worked out in.
pub(super) struct Types {
    pub stored: DType,
    pub wide: DType,
    /// The unsigned type that values are ordered in.
    pub key: DType,
    pub bias: u64,
    dtype: DType,
}

impl Types {
    pub fn new(dtype: DType, fill: &BorderFill) -> Self {
        let (stored, wide) = match (dtype.is_float(), dtype.size()) {
            (true, _) => (dtype, real(dtype)),
            (false, 8) => (DType::U64, DType::U64),
            (false, _) => (unsigned(dtype), DType::U32),
        };
        let key = if fill.depends_on_order() { unsigned(wide) } else { DType::U32 };
        let bias = if dtype.is_int() { 1 << (8 * dtype.size() - 1) } else { 0 };
        Self { stored, wide, key, bias, dtype }
    }

    pub fn format(&self) -> NumberFormatLaunch {
        let integer = !self.dtype.is_float();
        let size = if integer { self.dtype.size().min(self.key.size()) } else { self.key.size() };
        let infinity = match self.key.size() {
            8 => f64::INFINITY.to_bits(),
            _ => f32::INFINITY.to_bits().into(),
        };
        let key = |bits: u64| InputScalar::new(bits, element(self.key));
        let bias = InputScalar::new(self.bias, element(self.wide));
        NumberFormatLaunch::new(bias, key(1 << (8 * size - 1)), key(infinity), integer)
    }
}

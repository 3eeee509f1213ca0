//! The arithmetic of the image ops, on the device.

use burn::tensor::DType;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use crate::{
    kernels::cube::support::{
        checks::read,
        divide::divide,
        launch::{bind, element},
        table::{Content, Table},
    },
    task::{Affine, Direction},
};

/// Up to this many channels' statistics travel as scalars, which spares a launch a buffer.
const INLINE_CHANNELS: usize = 4;

#[derive(CubeType, CubeLaunch)]
pub(crate) struct Formula {
    scale: InputScalar,
    /// Each output channel's mean and std, unless they are in a table.
    inline: Sequence<InputScalar>,
    #[cube(comptime)]
    direction: Direction,
    #[cube(comptime)]
    scaled: bool,
}

/// `table` holds no buffer, or one with each output channel's mean and std.
#[cube]
pub(crate) fn apply<A: Float>(
    arithmetic: &Formula,
    table: &Sequence<Box<[A]>>,
    x: A,
    channel: usize,
) -> A {
    let mut mean = A::from_int(0);
    let mut std = A::from_int(1);
    if comptime![table.len() == 1] {
        let table = table.index(0usize);
        mean = read::<A>(table, 2 * channel);
        std = read::<A>(table, 2 * channel + 1);
    }
    #[unroll]
    for c in 0..comptime![arithmetic.inline.len() / 2] {
        mean = select(channel >= c, arithmetic.inline.index(comptime![2 * c]).get::<A>(), mean);
        std = select(channel >= c, arithmetic.inline.index(comptime![2 * c + 1]).get::<A>(), std);
    }
    let scale =
        if comptime![arithmetic.scaled] { arithmetic.scale.get::<A>() } else { A::from_int(1) };
    if comptime![arithmetic.direction == Direction::Normalize] {
        let scaled = if comptime![arithmetic.scaled] { divide::<A>(x, scale) } else { x };
        // Dividing by a plain 1 is exact anywhere, and other stds promise no last bit.
        (scaled - mean) / std
    } else {
        (x * std + mean) * scale
    }
}

/// The arithmetic in `real`, and the buffer for its table if it needs one.
pub(crate) fn arithmetic(
    x: &CubeTensor,
    affine: &Affine,
    real: DType,
) -> (FormulaLaunch, Option<BufferArg>) {
    let channels = if affine.has_statistics() { affine.mean.len() } else { 0 };
    let statistics = (0..channels).flat_map(|channel| affine.statistics(channel));
    let scalar = |value: f64| InputScalar::new(value, element(real));
    let (inline, table) = match channels <= INLINE_CHANNELS {
        true => (statistics.map(scalar).collect(), None),
        false => {
            let content = Content::floats(statistics);
            let table = Table { dtype: real, shape: [2 * channels].into(), content };
            (SequenceArg::new(), Some(bind(table.beside(x), real.size())))
        }
    };
    (FormulaLaunch::new(scalar(affine.scale), inline, affine.direction, affine.scale != 1.0), table)
}

/// Sample `index` of those that are packed into `word`, at `bits` each.
#[cube]
pub(crate) fn unpack(word: u32, index: usize, #[comptime] bits: usize) -> u32 {
    (word >> ((index % comptime![32 / bits]) * bits) as u32) & comptime![(1u32 << bits) - 1]
}

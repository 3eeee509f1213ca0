//! Adds the gradient of one axis's computed borders to the interior's, in place.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::{
    lines::{LINE_UNITS, Lines, Mode, NumberFormat, Types, for_lines, load},
    order::{Keyed, count_before, key, middles},
    ranged::{Ranged, divided, factor, ranged, total, value_of},
};
use crate::{
    kernels::cube::support::{
        checks::read,
        launch::{Indices, buffer, cubes, element},
        workgroup::{Spill, spill},
    },
    task::{BorderFill, Statistic},
};

/// What one side's border gives back to the interior.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Returned<A: Float, K: Int> {
    /// To the edge element, or to each element that a statistic comes from.
    near: Ranged<A>,
    /// To the other edge element.
    far: Ranged<A>,
    /// The key of the maximum or the minimum.
    best: K,
    /// The middle elements of a median's window.
    lower: usize,
    upper: usize,
}

#[cube]
#[allow(clippy::too_many_arguments, reason = "a shader's buffers cannot be kept in a struct")]
fn share<E: Float, A: Float, K: Int>(
    grad: &[A],
    forward: &Sequence<Box<[E]>>,
    spill: &mut Spill<A>,
    key_spill: &mut Spill<K>,
    lines: &Lines,
    format: &NumberFormat,
    #[comptime] side: usize,
    #[comptime] mode: Mode,
) -> Returned<A, K> {
    let width = lines.widths[side];
    let zero = factor::<A>(0usize);
    let mut near = zero;
    let mut far = zero;
    for distance in range_stepped(UNIT_POS as usize, width, LINE_UNITS) {
        let g = ranged::<A>(read::<A>(grad, lines.outside(distance, side)));
        if comptime![mode == Mode::Odd] {
            let turns = distance / (lines.kept - lines.skip);
            near += g * factor::<A>(turns + 2 - turns % 2);
            far -= select(turns > 0, g * factor::<A>(turns + turns % 2), zero);
        } else if comptime![mode == Mode::Ramp] {
            near += g * factor::<A>(width - 1 - distance);
        } else {
            near += g;
        }
    }
    near = total::<A>(near, spill, LINE_UNITS);

    let mut best = K::from_int(0);
    let mut lower = 0usize;
    let mut upper = 0usize;
    match mode {
        Mode::Constant => {
            unreachable!("a constant has no gradient");
        }
        Mode::Odd => {
            far = total::<A>(far, spill, LINE_UNITS);
        }
        Mode::Ramp => {
            near = divided::<A>(near, A::cast_from(max(width, 1)));
        }
        Mode::Statistic(Statistic::Mean) => {
            near = divided::<A>(near, A::cast_from(lines.windows[side]));
        }
        Mode::Statistic(Statistic::Median) => {
            let x = forward.index(0usize);
            let (low, high) = middles::<E, A, K>(x, key_spill, lines, format, side);
            lower = low;
            upper = high;
            near = divided::<A>(near, A::cast_from(2 - lines.windows[side] % 2));
        }
        Mode::Statistic(statistic) => {
            // The border holds the extreme. Without one, there is nothing to share.
            let x = forward.index(0usize);
            let at = select(width > 0, lines.outside(0usize, side), lines.inside(0usize, side));
            best = key::<A, K>(load::<E, A>(x, at, format), format, statistic);
            let after = Keyed::<K> { key: best, index: lines.kept };
            let tied = count_before::<E, A, K>(x, key_spill, lines, format, after, side, statistic);
            near = divided::<A>(near, A::cast_from(max(tied, 1)));
        }
    }
    Returned::<A, K> { near, far, best, lower, upper }
}

/// The gradients of the odd images of element `i`, signed.
#[cube]
fn images<A: Float>(grad: &[A], lines: &Lines, i: usize, #[comptime] side: usize) -> Ranged<A> {
    let span = lines.kept - lines.skip;
    let width = lines.widths[side];
    let mut sum = factor::<A>(0usize);
    for turn in 0..width.div_ceil(span) {
        let mirrored = turn % 2 == 0;
        let offset = select(mirrored, i, lines.kept - 1 - i);
        let distance = turn * span + offset - lines.skip;
        if offset >= lines.skip && distance < width {
            let g = ranged::<A>(read::<A>(grad, lines.outside(distance, side)));
            sum = select(mirrored, sum - g, sum + g);
        }
    }
    sum
}

/// `forward` holds no buffer, or the forward result of an order statistic.
#[cube(launch_unchecked, address_type = "dynamic")]
fn border_adjoint_kernel<E: Float, A: Float, K: Int>(
    grad: &mut [A],
    forward: &Sequence<Box<[E]>>,
    spill: &mut Sequence<Box<[A]>>,
    key_spill: &mut Sequence<Box<[K]>>,
    lines: &Lines,
    format: &NumberFormat,
    #[comptime] mode: Mode,
    #[define(E, A, K)] _dtypes: [ElemType; 3],
) {
    if CUBE_POS >= lines.count {
        terminate!();
    }
    let mut shares = Sequence::<Returned<A, K>>::new();
    #[unroll]
    for side in 0..2usize {
        shares.push(share::<E, A, K>(&*grad, forward, spill, key_spill, lines, format, side, mode));
    }
    let zero = factor::<A>(0usize);
    for p in range_stepped(UNIT_POS as usize, lines.kept, LINE_UNITS) {
        let offset = lines.inside(p, 0usize);
        let mut sum = ranged::<A>(read::<A>(&*grad, offset));
        #[unroll]
        for side in 0..2usize {
            let share = shares.index(side);
            let from_edge = if comptime![side == 0] { p } else { lines.kept - 1 - p };
            let in_window = from_edge < lines.windows[side];
            let takes = match mode {
                Mode::Constant | Mode::Odd | Mode::Ramp => from_edge == 0,
                Mode::Statistic(Statistic::Mean) => in_window,
                Mode::Statistic(Statistic::Median) => {
                    let i = p - lines.window_start(side);
                    i == share.lower || i == share.upper
                }
                Mode::Statistic(statistic) => {
                    let value = load::<E, A>(forward.index(0usize), offset, format);
                    in_window && key::<A, K>(value, format, statistic) == share.best
                }
            };
            sum += select(takes, share.near, zero);
            if comptime![mode == Mode::Odd] {
                sum += select(from_edge == lines.kept - 1, share.far, zero);
                sum += images::<A>(&*grad, lines, from_edge, side);
            }
        }
        grad[offset] = value_of::<A>(sum);
    }
}

/// `grad` must be contiguous, f32 or wider, and the caller's to overwrite. `forward` must be
/// contiguous too.
pub(super) fn run(grad: CubeTensor, forward: Option<&CubeTensor>, fill: &BorderFill) -> CubeTensor {
    let types = Types::new(forward.unwrap_or(&grad).dtype, fill);
    for_lines(&grad, fill, |lines, count, mode| {
        let spill = |dtype| spill(&grad, count * LINE_UNITS, dtype).into_iter();
        let (count, dim) = cubes(&grad, count, LINE_UNITS);
        // SAFETY: each cube keeps to one line of two tensors of one shape. It reads the border, and
        // each unit writes its own elements of the interior.
        unsafe {
            border_adjoint_kernel::launch_unchecked(
                &grad.client,
                count,
                dim,
                Indices::new(&[&grad], 0).0,
                buffer(&grad, grad.dtype.size()),
                forward.iter().map(|x| buffer(x, x.dtype.size())).collect(),
                spill(types.wide).collect(),
                spill(types.key).collect(),
                lines,
                types.format(),
                mode,
                [types.stored, types.wide, types.key].map(element),
            );
        }
    });
    grad
}

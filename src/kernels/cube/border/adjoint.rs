//! The gradient of the computed pad modes, in place, with a cube for each line.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::fill::{LINE_UNITS, Lines, Mode, extreme, for_lines};
use crate::{
    kernels::cube::{
        gather,
        support::{
            divide::divide,
            launch::{Indices, buffer, cubes, element, real},
            workgroup::{Combine, Spill, is_nan, reduce, spill},
        },
    },
    task::BorderFill,
};

/// What one side's border gives back to the interior.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Share<A: Float> {
    /// To the edge element, or to each element that a statistic was taken from.
    near: A,
    /// To the other edge element.
    far: A,
    /// The maximum or minimum.
    best: A,
}

#[cube]
fn ties<A: Float>(value: A, best: A) -> bool {
    (is_nan::<A>(value) && is_nan::<A>(best))
        || (!is_nan::<A>(value) && !is_nan::<A>(best) && value == best)
}

#[cube]
fn share<E: Float, A: Float>(
    grad: &[E],
    forward: &Sequence<Box<[E]>>,
    spill: &mut Spill<A>,
    lines: &Lines,
    #[comptime] side: usize,
    #[comptime] mode: Mode,
) -> Share<A> {
    let width = lines.widths[side];
    let mut near = A::from_int(0);
    let mut far = A::from_int(0);
    let mut best = A::from_int(0);
    for distance in range_stepped(UNIT_POS as usize, width, LINE_UNITS) {
        let g = A::cast_from(grad[lines.outside(distance, side)]);
        if comptime![mode == Mode::Odd] {
            let turns = distance / (lines.kept - lines.skip);
            near += g * A::cast_from(turns + 2 - turns % 2);
            far -= select(turns > 0, g * A::cast_from(turns + turns % 2), A::from_int(0));
        } else if comptime![mode == Mode::Ramp] {
            near += divide::<A>(g * A::cast_from(width - 1 - distance), A::cast_from(width));
        } else {
            near += g;
        }
    }
    near = reduce::<A>(near, spill, Combine::Sum, LINE_UNITS);
    match mode {
        Mode::Odd => {
            far = reduce::<A>(far, spill, Combine::Sum, LINE_UNITS);
        }
        Mode::Mean => {
            near = divide::<A>(near, A::cast_from(lines.windows[side]));
        }
        Mode::Extreme(how) => {
            let x = forward.index(0usize);
            best = extreme::<E, A>(x, spill, lines, E::from_int(0), side, how, false);
            let mut tied = A::from_int(0);
            for i in range_stepped(UNIT_POS as usize, lines.windows[side], LINE_UNITS) {
                tied += A::cast_from(ties::<A>(A::cast_from(x[lines.inside(i, side)]), best));
            }
            near = divide::<A>(near, reduce::<A>(tied, spill, Combine::Sum, LINE_UNITS));
        }
        _ => {}
    }
    Share::<A> { near, far, best }
}

/// The gradients of the odd images of element `i`, signed.
#[cube]
fn images<E: Float, A: Float>(grad: &[E], lines: &Lines, i: usize, #[comptime] side: usize) -> A {
    let span = lines.kept - lines.skip;
    let width = lines.widths[side];
    let mut sum = A::from_int(0);
    for turn in 0..width.div_ceil(span) {
        let mirrored = turn % 2 == 0;
        let offset = select(mirrored, i, lines.kept - 1 - i);
        let distance = turn * span + offset - lines.skip;
        if offset >= lines.skip && distance < width {
            let g = A::cast_from(grad[lines.outside(distance, side)]);
            sum += select(mirrored, -g, g);
        }
    }
    sum
}

/// `forward` holds no buffer, or the forward result of a maximum or a minimum.
#[cube(launch_unchecked, address_type = "dynamic")]
fn border_adjoint_kernel<E: Float, A: Float>(
    grad: &mut [E],
    forward: &Sequence<Box<[E]>>,
    spill: &mut Sequence<Box<[A]>>,
    lines: &Lines,
    #[comptime] mode: Mode,
    #[define(E, A)] _dtypes: [ElemType; 2],
) {
    if CUBE_POS >= lines.count {
        terminate!();
    }
    let mut shares = Sequence::<Share<A>>::new();
    #[unroll]
    for side in 0..2usize {
        shares.push(share::<E, A>(&*grad, forward, spill, lines, side, mode));
    }
    let zero = A::from_int(0);
    for p in range_stepped(UNIT_POS as usize, lines.kept, LINE_UNITS) {
        let offset = lines.inside(p, 0usize);
        let mut sum = A::cast_from(grad[offset]);
        #[unroll]
        for side in 0..2usize {
            let share = shares.index(side);
            let i = if comptime![side == 0] { p } else { lines.kept - 1 - p };
            let takes = match mode {
                Mode::Mean => i < lines.windows[side],
                Mode::Extreme(_how) => {
                    i < lines.windows[side]
                        && ties::<A>(A::cast_from(forward.index(0usize)[offset]), share.best)
                }
                _ => i == 0,
            };
            sum += select(takes, share.near, zero);
            if comptime![mode == Mode::Odd] {
                sum += select(i == lines.kept - 1, share.far, zero)
                    + images::<E, A>(&*grad, lines, i, side);
            }
        }
        grad[offset] = E::cast_from(sum);
    }
}

/// `grad` must be contiguous, and the caller's to overwrite.
pub(crate) fn run(grad: CubeTensor, forward: Option<CubeTensor>, fill: &BorderFill) -> CubeTensor {
    let forward = forward.map(|x| if x.is_contiguous() { x } else { gather::owned(x) });
    for_lines(&grad, fill, |lines, count, mode| {
        let spill = spill(&grad, count * LINE_UNITS, real(grad.dtype));
        let (count, dim) = cubes(&grad, count, LINE_UNITS);
        let size = grad.dtype.size();
        // SAFETY: each cube keeps to one line of two tensors of one shape. It reads the border, and
        // each unit writes its own elements of the interior.
        unsafe {
            border_adjoint_kernel::launch_unchecked(
                &grad.client,
                count,
                dim,
                Indices::new(&[&grad], 0).0,
                buffer(&grad, size),
                forward.iter().map(|x| buffer(x, size)).collect(),
                spill.into_iter().collect(),
                lines,
                mode,
                [grad.dtype, real(grad.dtype)].map(element),
            );
        }
    });
    grad
}

//! Gives the gradient of a maximum or a minimum to the terms that tie for it.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::{
    division::SPREAD,
    pass::Pass,
    share::{Shares, shares, walk_of},
    tally::{Tally, tally},
};
use crate::kernels::cube::support::{
    divide::divide,
    launch::{Output, buffer, element},
    walk::Walk,
    workgroup::ties,
};

/// Finds each result and its ties again, unless `known` holds their tallies. Then each unit gives
/// those of its terms that tie their portion, and the others 0.
#[cube(launch_unchecked, address_type = "dynamic")]
fn ties_kernel<E: Float, A: Float, M: Size, N: Size>(
    input: &[Vector<E, M>],
    grad: &[Vector<E, N>],
    output: &mut [Vector<E, M>],
    known: &Sequence<Box<[A]>>,
    spill: &mut Sequence<Box<[A]>>,
    shares: &Shares,
    spread: &Walk,
    #[comptime] how: Tally,
    #[define(E, A)] _dtypes: [ElemType; 2],
) {
    if shares.is_idle() {
        terminate!();
    }
    let lanes = comptime![how.lanes];
    let share = shares.own();
    let (from, result) = shares.results.offsets(share.result);
    let (_from, to) = spread.offsets(share.result);
    let mut extremes = Array::<A>::new(lanes);
    let mut counts = Array::<A>::new(lanes);
    if comptime![known.len() == 1] {
        let tallies = known.index(0usize);
        #[unroll]
        for lane in 0..lanes {
            extremes[lane] = tallies[2 * (share.result * lanes + lane)];
            counts[lane] = tallies[2 * (share.result * lanes + lane) + 1];
        }
    } else {
        let one = A::from_int(1);
        tally::<E, A, M>(input, spill, shares, &share, from, one, &mut extremes, &mut counts, how);
    }
    let mut portions = grad[result];
    #[unroll]
    for lane in 0..lanes {
        let portion = divide::<A>(A::cast_from(portions.extract(lane)), counts[lane]);
        portions.insert(lane, E::cast_from(portion));
    }
    for term in range_stepped(share.start, share.end, share.step) {
        let (read, written) = shares.terms.offsets(term);
        let mut vector = input[from + read];
        #[unroll]
        for element in 0..M::value() {
            let lane = comptime![element % lanes];
            let tied = ties::<A>(A::cast_from(vector.extract(element)), extremes[lane]);
            vector.insert(element, select(tied, portions.extract(lane), E::from_int(0)));
        }
        output[to + written] = vector;
    }
}

/// Shares each gradient among the terms that tie for the maximum or minimum that `pass` finds.
pub(super) fn run(grad: &CubeTensor, pass: &Pass, output: &Output) {
    let Pass { input, division, indices, .. } = pass;
    // A cube that has only a part of the terms cannot count the ties itself.
    let known = (division.parts > 1).then(|| {
        let mut joined = pass.advance();
        while joined.division.terms.len() > 1 {
            joined = joined.advance();
        }
        buffer(&joined.input, pass.arithmetic().size())
    });
    let (size, (cubes, dim)) = (grad.dtype.size(), pass.grid());
    // SAFETY: the division's spaces cover the input, the gradient and the output, and a unit clamps its
    // indices to them. `known` has a tally for each result.
    unsafe {
        ties_kernel::launch_unchecked(
            &grad.client,
            cubes,
            dim,
            indices.0,
            division.loaded,
            division.lanes,
            buffer(input, size * division.loaded),
            buffer(grad, size * division.lanes),
            output.buffer(size * division.loaded),
            known.into_iter().collect(),
            pass.spill().into_iter().collect(),
            shares(division, *indices),
            walk_of(&division.results, SPREAD, *indices),
            pass.how,
            [grad.dtype, pass.arithmetic()].map(element),
        );
    }
}

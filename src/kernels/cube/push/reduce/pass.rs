//! One launch of a reduction, which leaves results, or tallies for the next to join.

use burn::tensor::{DType, Shape};
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::{
    division::Division,
    share::{Shares, shares},
    tally::{Tally, tally},
};
use crate::kernels::cube::support::{
    divide::mean,
    launch::{Indices, Output, UNITS, buffer, cubes, element, real, unsigned},
    workgroup::{Combine, spill},
};

/// A tally is stored as a vector of its two numbers.
pub(super) const PAIR: usize = 2;

/// A result has `count` terms, and `scale` is a power of two that takes that to 1 or less.
#[cube(launch_unchecked, address_type = "dynamic")]
fn reduce_kernel<E: Numeric, A: Numeric, O: Numeric, M: Size, N: Size>(
    input: &[Vector<E, M>],
    output: &mut [Vector<O, N>],
    spill: &mut Sequence<Box<[A]>>,
    shares: &Shares,
    count: usize,
    scale: f32,
    #[comptime] how: Tally,
    #[comptime] finishes: bool,
    #[define(E, A, O)] _dtypes: [ElemType; 3],
) {
    if shares.is_idle() {
        terminate!();
    }
    let lanes = comptime![how.lanes];
    let share = shares.own();
    let (from, to) = shares.results.offsets(share.result);
    let scale = A::cast_from(scale);
    let mut values = Array::<A>::new(lanes);
    let mut seconds = Array::<A>::new(lanes);
    tally::<E, A, M>(input, spill, shares, &share, from, scale, &mut values, &mut seconds, how);
    if share.leads {
        let mut vector = Vector::<O, N>::empty();
        #[unroll]
        for lane in 0..lanes {
            if comptime![!finishes] {
                vector.insert(0usize, O::cast_from(values[lane]));
                vector.insert(1usize, O::cast_from(seconds[lane]));
                output[(share.part * shares.results.len + share.result) * lanes + lane] = vector;
            } else if comptime![how.paired] {
                let mean = mean::<A>(values[lane], seconds[lane], A::cast_from(count), scale);
                vector.insert(lane, O::cast_from(mean));
            } else {
                vector.insert(lane, O::cast_from(values[lane]));
            }
        }
        if finishes {
            output[to] = vector;
        }
    }
}

#[derive(Clone)]
pub(super) struct Pass {
    pub input: CubeTensor,
    pub division: Division,
    pub how: Tally,
    pub indices: Indices,
    /// The type that the first pass loads, and the last one stores.
    stored: DType,
    /// The terms of a result, in the first pass's elements.
    count: usize,
}

impl Pass {
    pub fn first(
        input: CubeTensor,
        division: Division,
        combine: Combine,
        paired: bool,
        indices: Indices,
    ) -> Self {
        let stored = match input.dtype {
            dtype if dtype.is_float() => dtype,
            dtype if dtype.is_bool() || combine == Combine::Sum => unsigned(dtype),
            dtype => dtype,
        };
        let how = Tally { combine, paired, resumes: false, lanes: division.lanes };
        let count = division.terms.len() * division.loaded / division.lanes;
        Self { input, division, how, indices, stored, count }
    }

    /// The type of a tally.
    pub fn arithmetic(&self) -> DType {
        if self.stored.is_float() { real(self.stored) } else { self.stored }
    }

    /// Leaves a tally for each part of each result, and returns the pass that reads those.
    pub fn advance(&self) -> Self {
        let division = self.division.joining();
        let shape = Shape::new([division.terms.len(), division.results.len(), PAIR]);
        let tallies = Output::new(&self.input, &shape, self.arithmetic());
        self.launch(&tallies, false);
        let how = Tally { resumes: true, lanes: 1, ..self.how };
        Self { input: tallies.tensor, division, how, ..*self }
    }

    /// Runs the passes that are left.
    pub fn finish(mut self, output: &Output) {
        while self.division.parts > 1 {
            self = self.advance();
        }
        self.launch(output, true);
    }

    pub fn grid(&self) -> (CubeCount, CubeDim) {
        cubes(&self.input, self.division.cubes() * self.division.parts, UNITS)
    }

    pub fn spill(&self) -> Option<BufferArg> {
        let cubes =
            if self.division.sharers > 1 { self.division.cubes() * self.division.parts } else { 1 };
        spill(&self.input, cubes * UNITS, self.arithmetic())
    }

    fn launch(&self, output: &Output, finishes: bool) {
        let tallies = (self.arithmetic(), PAIR);
        let load = if self.how.resumes { tallies } else { (self.stored, self.division.loaded) };
        let store = if finishes { (self.stored, self.division.lanes) } else { tallies };
        let (count, dim) = self.grid();
        // SAFETY: the division's spaces cover the input and the result, and a unit clamps its indices
        // to them. `advance` makes room for a tally for each part of each result.
        unsafe {
            reduce_kernel::launch_unchecked(
                &self.input.client,
                count,
                dim,
                self.indices.0,
                load.1,
                store.1,
                buffer(&self.input, load.0.size() * load.1),
                output.buffer(store.0.size() * store.1),
                self.spill().into_iter().collect(),
                shares(&self.division, self.indices),
                self.count,
                1.0 / self.count.next_power_of_two() as f32,
                self.how,
                finishes,
                [load.0, tallies.0, store.0].map(element),
            );
        }
    }
}

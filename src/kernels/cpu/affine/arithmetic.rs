//! The arithmetic of the image ops, on vectors and on rows.
//!
//! It subtracts the mean before it scales, since `x * a + b` loses digits at a small std.

use burn::tensor::DType;
use bytemuck::cast_slice;
use fearless_simd::{Simd, prelude::*};

use crate::{
    kernels::cpu::memory::{
        buffer::{Scratch, Writer},
        dtype::with_type,
        floats::{CHUNK, Float, Lanes, Real, narrow_into, read_lanes, widen_into, write_lanes},
        vector::vectorized,
    },
    task::{Affine, Direction},
};

/// Means and stds, as [`Arithmetic::statistics`] gives them.
#[derive(Clone, Copy)]
pub(super) enum Statistics<'a, A> {
    Same([A; 2]),
    /// One of each for each element.
    Each([&'a [A]; 2]),
}

/// What is done before the statistics.
#[derive(Clone, Copy, PartialEq)]
enum Scaling {
    None,
    Divide,
    /// A byte by 255. Dividing would take longer than all the rest.
    Byte,
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    None,
    Divide,
    /// By the std's reciprocal, where the input or the result is too coarse for that to show.
    Multiply,
    Restore,
}

#[derive(Clone, Copy)]
pub(super) struct Arithmetic<'a, A> {
    affine: &'a Affine,
    pub input: DType,
    scale: A,
    scaling: Scaling,
    step: Step,
}

impl<'a, A: Real> Arithmetic<'a, A> {
    pub fn new(affine: &'a Affine, input: DType) -> Self {
        let (scale, single) = (A::of(affine.scale), A::DTYPE == DType::F32);
        let scaling = match affine.direction {
            Direction::Normalize if single && input == DType::U8 && affine.scale == 255.0 => {
                Scaling::Byte
            }
            Direction::Normalize if scale != A::one() => Scaling::Divide,
            Direction::Normalize | Direction::Restore => Scaling::None,
        };
        let coarse = scaling == Scaling::Byte || (single && affine.dtype.size() == 2);
        let step = match affine.direction {
            Direction::Restore => Step::Restore,
            Direction::Normalize if !affine.has_statistics() => Step::None,
            Direction::Normalize
                if coarse && affine.std.iter().all(|&std| A::of(std).recip().is_normal()) =>
            {
                Step::Multiply
            }
            Direction::Normalize => Step::Divide,
        };
        Self { affine, input, scale, scaling, step }
    }

    pub fn output(&self) -> DType {
        self.affine.dtype
    }

    /// The mean of an output channel, and its std or that's reciprocal.
    #[inline]
    pub fn statistics(&self, channel: usize) -> [A; 2] {
        let [mean, std] = self.affine.statistics(channel).map(A::of);
        [mean, if self.step == Step::Multiply { std.recip() } else { std }]
    }

    #[inline(always)]
    pub fn apply<S: Simd>(
        &self,
        simd: S,
        x: Lanes<A, S>,
        [mean, std]: [Lanes<A, S>; 2],
    ) -> Lanes<A, S> {
        let scale = Lanes::<A, S>::splat(simd, self.scale);
        let x = match self.scaling {
            Scaling::None => x,
            Scaling::Divide => x / scale,
            // 1 / 255 in two parts. The first product is exact, and the second so small that the
            // sum rounds as the quotient does, for every byte.
            Scaling::Byte => {
                let high = Lanes::<A, S>::splat(simd, A::of(257.0 / 65536.0));
                x.mul_add(high, x * Lanes::<A, S>::splat(simd, A::of(1.0 / (255.0 * 65536.0))))
            }
        };
        match self.step {
            Step::None => x,
            Step::Divide => (x - mean) / std,
            Step::Multiply => (x - mean) * std,
            Step::Restore => (x * std + mean) * scale,
        }
    }

    /// The most elements that one [`write`](Self::write) can take.
    pub fn limit(&self) -> usize {
        if self.input == self.output() { usize::MAX } else { CHUNK }
    }

    /// Appends the map of `len` elements of `input`, which lie `stride` apart from `offset` on.
    /// Unless they are contiguous, there may be [`CHUNK`] at most.
    pub fn write(
        &self,
        input: &[u8],
        [offset, stride]: [isize; 2],
        len: usize,
        statistics: Statistics<A>,
        out: &mut Writer,
    ) {
        let dtype = self.output();
        if self.input == dtype && stride == 1 {
            let row = &input[offset as usize * dtype.size()..];
            return with_type!(floats, dtype, T => self.same::<T>(cast_slice(row), len, statistics, out));
        }
        let (mut before, mut after) = (Scratch::new(), Scratch::new());
        let values: &[A] = match A::is(self.input) && stride == 1 {
            true => &cast_slice(input)[offset as usize..],
            false => {
                before.stage(|out| widen_into::<A>((input, self.input), [offset, stride], len, out))
            }
        };
        match A::is(dtype) {
            true => self.row(values, len, statistics, out),
            false => narrow_into::<A>(
                after.stage(|out| self.row(values, len, statistics, out)),
                dtype,
                out,
            ),
        }
    }

    /// [`row`](Self::row), for a `T` whose arithmetic is known to be in `A` only at run time.
    fn same<T: Float>(
        &self,
        values: &[T],
        len: usize,
        statistics: Statistics<A>,
        out: &mut Writer,
    ) {
        assert!(T::Real::DTYPE == A::DTYPE);
        let Self { affine, input, scale, scaling, step } = *self;
        let statistics = match statistics {
            Statistics::Same(pair) => Statistics::Same(pair.map(T::Real::of)),
            Statistics::Each(lists) => Statistics::Each(lists.map(cast_slice)),
        };
        Arithmetic { affine, input, scale: T::Real::of(scale), scaling, step }
            .row(values, len, statistics, out);
    }

    fn row<T: Float<Real = A>>(
        &self,
        values: &[T],
        len: usize,
        statistics: Statistics<A>,
        out: &mut Writer,
    ) {
        let this = *self;
        vectorized!(simd => match statistics {
            Statistics::Same([mean, std]) => {
                let statistics = [Lanes::<A, _>::splat(simd, mean), Lanes::<A, _>::splat(simd, std)];
                write_lanes::<_, T>(simd, len, out, #[inline(always)] |at| {
                    this.apply(simd, read_lanes(simd, values, at), statistics)
                });
            }
            Statistics::Each([means, stds]) => write_lanes::<_, T>(simd, len, out, #[inline(always)] |at| {
                let statistics = [read_lanes(simd, means, at), read_lanes(simd, stds, at)];
                this.apply(simd, read_lanes(simd, values, at), statistics)
            }),
        });
    }
}

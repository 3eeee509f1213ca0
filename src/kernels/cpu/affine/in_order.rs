//! Maps a tensor in the order of its output: normalize, and planes to pixels.

use std::ops::Range;

use burn::tensor::DType;
use smallvec::SmallVec;

use super::arithmetic::{RowArithmetic, Statistics};
use crate::{
    kernels::{
        cpu::{
            memory::{
                buffer::{LINE, SCRATCH, Scratch, Writer, Written},
                floats::{LANES, Real},
                threads,
                view::View,
            },
            pull::Stream,
        },
        trace,
    },
    layout::Source,
    task::{Affine, AxisMap},
};

/// Where a channel lasts fewer elements than this, each element looks up its own statistics.
const SHORT_RUN: usize = 128;
/// The most statistics that are listed, which the stack holds.
const LISTED: usize = 1024;

pub(super) struct InOrder<'a, A> {
    affine: &'a Affine,
    arithmetic: RowArithmetic<'a, A>,
    channels: usize,
    /// The elements that one channel lasts.
    run: usize,
    /// The mean and the std of each element, for a whole number of rounds of the channels and a
    /// vector more. They are empty if the runs are long.
    listed: [&'a [A]; 2],
}

impl<A: Real> InOrder<'_, A> {
    /// Lends `work` the map, whose lists are too large to be worth moving.
    #[inline]
    pub fn with<R>(
        affine: &Affine,
        input: DType,
        shape: &[usize],
        work: impl FnOnce(InOrder<A>) -> R,
    ) -> R {
        let (axis, len) = (affine.channel_axis(shape.len()), shape.iter().product::<usize>());
        let (channels, run) = match affine.mean.len() {
            1 => (1, len),
            channels => (channels, shape[axis + 1..].iter().product()),
        };
        let arithmetic = RowArithmetic::new(affine, input);
        let mut lists = [SmallVec::<[A; 2 * LISTED]>::new(), SmallVec::new()];
        let round = channels * run;
        // A longer list must take a small share of the time and the memory, or be as long as the mean.
        if run < SHORT_RUN && len > 4 * round && (round <= LISTED || run == 1 || round < len / 256)
        {
            trace("affine: listed statistics");
            // Whole vectors, where there is room for that many rounds.
            let rounds = match (LISTED.min(len / 4) / round).max(1) {
                rounds @ ..LANES => rounds,
                rounds => rounds - rounds % LANES,
            };
            for channel in 0..channels {
                for (list, value) in lists.iter_mut().zip(arithmetic.statistics(channel)) {
                    list.resize(list.len() + run, value);
                }
            }
            for list in &mut lists {
                list.resize(rounds * round + LANES, A::one());
                (1..rounds).for_each(|copy| list.copy_within(..round, copy * round));
            }
        }
        work(InOrder { affine, arithmetic, channels, run, listed: [&lists[0], &lists[1]] })
    }

    pub fn run<'o>(&self, x: &View, shape: &[usize], out: Writer<'o>) -> Written<'o> {
        let (mut strides, mut source) = (x.strides.clone(), Source::view(x.offset, []));
        self.affine.to_output_order(&mut strides);
        for (axis, (&len, &stride)) in shape.iter().zip(&strides).enumerate() {
            match self.affine.bgr && axis == self.affine.channel_axis(shape.len()) {
                true => source.push_bgr(len, stride),
                false => source.push(&AxisMap::keep(len), stride),
            }
        }
        let (size, width) = (x.dtype.size(), self.affine.dtype.size());
        let stream = Stream::new(x.bytes, size, &source);
        let moves = out.room() / width * width.max(size);
        out.in_parts(LINE, moves, |part, out| {
            stream.for_each(
                0,
                part.start / width..part.end / width,
                self.arithmetic.limit(),
                |start, values| {
                    self.write(values, start..start + values.len() / size, out);
                },
            );
        })
    }

    pub fn in_place(&self, x: &mut [u8]) {
        let (width, bytes) = (self.affine.dtype.size(), x.len());
        threads::for_each_chunk(x, LINE, bytes, |start, x| {
            let mut scratch = Scratch::new();
            for (values, at) in x.chunks_mut(SCRATCH).zip((start..).step_by(SCRATCH)) {
                let staged = scratch
                    .stage(|out| self.write(values, at / width..(at + values.len()) / width, out));
                values.copy_from_slice(staged);
            }
        });
    }

    /// Appends the map of `values`, which are the elements in `range`.
    fn write(&self, values: &[u8], range: Range<usize>, out: &mut Writer) {
        let ([means, stds], mut at) = (&self.listed, range.start);
        while at < range.end {
            let (len, statistics) = match means.len().saturating_sub(LANES) {
                0 => (
                    self.run - at % self.run,
                    Statistics::Same(self.arithmetic.statistics(at / self.run % self.channels)),
                ),
                listed => (
                    listed - at % listed,
                    Statistics::Each([&means[at % listed..], &stds[at % listed..]]),
                ),
            };
            let len = len.min(range.end - at);
            self.arithmetic.write(values, [(at - range.start) as isize, 1], len, statistics, out);
            at += len;
        }
    }
}

//! The per-channel map of the image ops.

use std::mem::MaybeUninit;

use burn::tensor::DType;
use smallvec::SmallVec;

use super::{
    formula::{Formula, Statistics},
    numbers::{CHUNK, Reader, Real, scratch},
    threads,
    view::{Sink, View},
    weave::{Form, Weave},
};
use crate::kernels::{
    Affine, Layout,
    strided::{Axis, Strided, Strides},
};

/// Where a channel lasts fewer elements than this, each element looks up its own statistics.
const SHORT_RUN: usize = 32;
/// So it does below this many, if the tables are no more than a hundredth of the tensor.
const MIDDLING_RUN: usize = 256;
/// The most channels that are taken apart, or put together, in vector registers.
const WOVEN_CHANNELS: usize = 4;

/// Maps `x` into `out`, or `out` in place without `x`.
pub(super) fn run(affine: &Affine, x: Option<&View>, out: Sink) {
    match [out.dtype, x.map_or(out.dtype, |x| x.dtype)] {
        [DType::F64, _] | [_, DType::F64] => Map::<f64>::run(affine, x, &out),
        _ => Map::<f32>::run(affine, x, &out),
    }
}

/// Operands are the output, then the input.
struct Map<'a, A> {
    affine: &'a Affine,
    formula: Formula<A>,
    x: Option<&'a View<'a>>,
    out: &'a Sink<'a>,
    offsets: [isize; 2],
    axes: SmallVec<[Axis<2>; 8]>,
    channel: usize,
    /// The bytes that the whole map moves.
    bytes: usize,
}

impl<A: Real> Map<'_, A> {
    fn run(affine: &Affine, x: Option<&View>, out: &Sink) {
        let (offset, mut strides): (_, Strides) =
            x.map_or((out.offset, out.strides.clone()), |x| (x.offset, x.strides.clone()));
        affine.to_output_order(&mut strides);
        let map = Map::<A> {
            affine,
            formula: Formula::new(affine),
            x,
            out,
            offsets: [out.offset, offset],
            axes: Strided::axes(&out.shape, [&out.strides, &strides]).collect(),
            channel: affine.channel_axis(strides.len()),
            bytes: out.shape.num_elements() * out.dtype.size().max(x.map_or(0, |x| x.dtype.size())),
        };
        // A permuted tensor may hold pixels too.
        let channel = map.axes[map.channel];
        let pixels = channel.strides[1] == 1
            && channel.strides[0] != 1
            && (2..=WOVEN_CHANNELS).contains(&channel.len);
        match affine.layout {
            Layout::Same { .. } if !pixels => map.in_order(),
            _ => map.by_channel(),
        }
    }

    /// Walks the output in memory order. A third operand counts the channel.
    fn in_order(&self) {
        let Axis { len: channels, strides: [channel_stride, _] } = self.axes[self.channel];
        let faster = |axis: &Axis<2>| {
            self.axes
                .iter()
                .filter(|other| other.strides[0].abs() < axis.strides[0].abs())
                .map(|other| other.len)
                .product::<usize>()
        };
        let run = faster(&self.axes[self.channel]);
        let per_channel = self.affine.mean.len() > 1;
        let (len, period) = (self.out.shape.num_elements(), run * channels);
        let tiled = per_channel
            && (run == 1
                || (run < SHORT_RUN && len > 4 * period)
                || (run < MIDDLING_RUN && len / 200 > period + CHUNK));
        let axes = self.axes.iter().map(|axis| {
            let counter = match tiled {
                true => faster(axis),
                false => usize::from(per_channel && axis.strides[0] == channel_stride),
            };
            Axis { len: axis.len, strides: [axis.strides[0], axis.strides[1], counter as isize] }
        });
        let space = Strided::in_memory_order([self.offsets[0], self.offsets[1], 0], axes);
        // When tiled, the counter is the position, and the tables hold a period and a chunk more.
        let [means, stds] = [0, 1].map(|which| {
            let len = if tiled { space.len().min(period + CHUNK) } else { 0 };
            let values = (0..channels)
                .flat_map(|c| std::iter::repeat_n(A::of(self.affine.statistics(c)[which]), run));
            values.cycle().take(len).collect::<Vec<_>>()
        });
        let [to_stride, from_stride, _] = space.row().strides;
        let input = self.x.map(|x| Reader::new(x.bytes, x.dtype));
        let limits =
            [self.out.limit::<A>(to_stride), input.map_or(usize::MAX, |x| x.limit(from_stride))];
        let most = if tiled { CHUNK } else { limits[0].min(limits[1]) };

        threads::for_each_range(space.len(), self.bytes, |range| {
            for ([to, from, counter], len) in space.rows(range) {
                for start in (0..len).step_by(most) {
                    let len = most.min(len - start);
                    let statistics = match tiled {
                        true => {
                            let phase = (counter as usize + start) % period;
                            Statistics::Each(&means[phase..][..len], &stds[phase..][..len])
                        }
                        false => self.statistics(counter as usize),
                    };
                    let (to, from) =
                        (to + start as isize * to_stride, from + start as isize * from_stride);
                    // SAFETY: rows cover the space once, so no other has these elements.
                    unsafe {
                        match input {
                            Some(input) => self.convert(
                                &input,
                                [to, from],
                                [to_stride, from_stride],
                                len,
                                statistics,
                                self.out,
                            ),
                            None => self.update(to, to_stride, len, statistics),
                        }
                    }
                }
            }
        });
    }

    /// Walks the pixels, and does a chunk of them one channel after another. Channels that are
    /// packed on either side go through planes in a buffer.
    fn by_channel(&self) {
        let x = self.x.expect("elements move, so the map is not in place");
        let mut axes = self.axes.clone();
        let channel = axes.remove(self.channel);
        let space = Strided::new(self.offsets, axes);
        let pixel = space.row().strides;
        let weave = |form, operand: usize, dtype: DType, lanes: usize| {
            let size = dtype.size();
            let dense = channel.strides[operand] == 1
                && pixel[operand] == lanes as isize
                && pixel[1 - operand] == 1;
            let planes = (0..lanes.min(WOVEN_CHANNELS)).map(|lane| (lane * CHUNK * size) as isize);
            (dense && lanes <= WOVEN_CHANNELS)
                .then(|| Weave::new(form, size, planes.collect(), (lanes * size) as isize))?
        };
        let source_channels = match self.affine.layout {
            Layout::Planes => x.shape[x.shape.len() - 1],
            _ => channel.len,
        };
        let split = weave(Form::Split, 1, x.dtype, source_channels);
        let merge = weave(Form::Merge, 0, self.out.dtype, channel.len);
        let input = Reader::new(x.bytes, x.dtype);

        // This is about twice the work of a copy, so threads pay sooner.
        threads::for_each_range(space.len(), 2 * self.bytes, |range| {
            let mut buffer = [MaybeUninit::<u64>::uninit(); WOVEN_CHANNELS * CHUNK];
            let planes = super::view::as_bytes(&mut buffer);
            for (offsets, len) in space.rows(range) {
                for start in (0..len).step_by(CHUNK) {
                    let len = CHUNK.min(len - start);
                    let [to, from] =
                        [0, 1].map(|operand| offsets[operand] + start as isize * pixel[operand]);
                    let source = |c| self.affine.source_channel(c);
                    let target = |c: usize| to + c as isize * channel.strides[0];
                    // SAFETY: rows cover the pixels once, so no other has these elements. A weave
                    // moves `len` whole pixels, whose bytes are sliced first, and `len` elements of
                    // each plane in the buffer. Only those are read from it.
                    unsafe {
                        if let Some(split) = &split {
                            let size = x.dtype.size();
                            let pixels =
                                &x.bytes[from as usize * size..][..len * split.packed_bytes()];
                            split.row(pixels.as_ptr(), planes.as_mut_ptr().cast(), len);
                            for c in 0..channel.len {
                                let plane = planes[source(c) * CHUNK * size..][..len * size]
                                    .assume_init_ref();
                                self.convert(
                                    &Reader::new(plane, x.dtype),
                                    [target(c), 0],
                                    [1, 1],
                                    len,
                                    self.statistics(c),
                                    self.out,
                                );
                            }
                            continue;
                        }
                        let plane = |c| from + source(c) as isize * channel.strides[1];
                        let Some(merge) = &merge else {
                            for c in 0..channel.len {
                                self.convert(
                                    &input,
                                    [target(c), plane(c)],
                                    pixel,
                                    len,
                                    self.statistics(c),
                                    self.out,
                                );
                            }
                            continue;
                        };
                        let staged = Sink::fresh(planes, self.out.dtype, &[]);
                        for c in 0..channel.len {
                            self.convert(
                                &input,
                                [(c * CHUNK) as isize, plane(c)],
                                [1, 1],
                                len,
                                self.statistics(c),
                                &staged,
                            );
                        }
                        let pixels = self.out.uninit::<u8>(
                            to * self.out.dtype.size() as isize,
                            len * merge.packed_bytes(),
                        );
                        merge.row(planes.as_ptr().cast(), pixels.as_mut_ptr().cast(), len);
                    }
                }
            }
        });
    }

    fn statistics(&self, channel: usize) -> Statistics<'static, A> {
        let [mean, std] = self.affine.statistics(channel).map(A::of);
        Statistics::Same(mean, std)
    }

    /// Maps `len` elements of `input` into `out`.
    ///
    /// # Safety
    ///
    /// Nothing else may use those elements of `out` meanwhile.
    #[inline(always)]
    unsafe fn convert(
        &self,
        input: &Reader<A>,
        [to, from]: [isize; 2],
        strides: [isize; 2],
        len: usize,
        statistics: Statistics<A>,
        out: &Sink,
    ) {
        let bytes = (strides[1] == 1 && self.formula.takes_bytes).then(|| input.as_u8(from, len));
        // SAFETY: the caller's promise.
        unsafe {
            out.store(to, strides[0], len, |out| match (bytes.flatten(), statistics) {
                (Some(bytes), Statistics::Same(mean, std)) => {
                    self.formula.write_bytes(bytes, [mean, std], out)
                }
                _ => self.formula.write(
                    input.load(from, strides[1], len, &mut scratch()),
                    statistics,
                    out,
                ),
            });
        }
    }

    /// Maps `len` elements of the output in place.
    ///
    /// # Safety
    ///
    /// Nothing else may use them meanwhile.
    unsafe fn update(&self, offset: isize, stride: isize, len: usize, statistics: Statistics<A>) {
        // SAFETY: the caller's promise. A staged load is over before the store begins.
        unsafe {
            if A::is(self.out.dtype) && stride == 1 {
                return self.formula.update(self.out.values(offset, len), statistics);
            }
            self.out.store(offset, stride, len, |staged| {
                let values = self.out.load(offset, stride, staged);
                self.formula.update(values, statistics);
                values
            });
        }
    }
}

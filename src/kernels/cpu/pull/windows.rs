//! Windows on a padded axis, as two pulls with a small buffer between them.
//!
//! Whether a window's element lies in the padding depends on its position and its tap together, and
//! a [`Source`] cannot say that. But once the padding has been made, windows are a plain strided view.
//! So the output is cut into parts. The padded input that a part reads, its *footprint*, is pulled
//! into a buffer, and the part is pulled out of that. The padded tensor as a whole is never stored.

use std::cmp::Reverse;

use smallvec::{SmallVec, smallvec};

use crate::{
    kernels::{
        cpu::memory::{
            buffer::{StackBuffer, Writer, Written},
            dtype::repeated,
            threads,
            view::View,
        },
        trace,
    },
    layout::{Source, Strides, strides},
    task::{AxisMap, Move, Origin, Place, Rule, SubAxis},
};

/// The bytes of the largest footprint. Each thread has one on its stack, where the L2 cache holds it.
const BUFFER: usize = 128 << 10;
/// A part may skip most of its footprint, as dilated taps do. It must write one element for so many.
const SPARSEST: usize = 32;
/// A part of so few elements is not worth planning. Each of them is looked up by itself.
const FEW: usize = 32;
/// The least parts for each thread, so that a thread that wakes late can do fewer.
const PARTS_PER_THREAD: usize = 4;

/// Consecutive outputs: all indices of some sub-axes, from one place in the padded tensor on.
#[derive(Clone)]
struct OutputPart {
    /// The index of its first element on each padded axis.
    corner: strides::Axes,
    sub_axes: SmallVec<[SubAxis; 8]>,
}

impl OutputPart {
    fn len(&self) -> usize {
        self.sub_axes.iter().map(|sub_axis| sub_axis.len).product()
    }

    /// The `len` indices from `start` on of the first sub-axis. A single index is no sub-axis any more.
    fn narrowed(&self, start: usize, len: usize) -> Self {
        let (mut part, from) = (self.clone(), self.sub_axes[0].from);
        part.corner[from.axis] += start * from.step;
        part.sub_axes[0].len = len;
        if len == 1 {
            part.sub_axes.remove(0);
        }
        part
    }

    /// The maps that give its footprint, out of those that give the whole padded tensor.
    fn footprint(&self, maps: &[AxisMap]) -> SmallVec<[AxisMap; 8]> {
        let mut lens: strides::Axes = smallvec![1; maps.len()];
        for SubAxis { len, from, .. } in &self.sub_axes {
            lens[from.axis] += (len - 1) * from.step;
        }
        let each = maps.iter().zip(&self.corner).zip(lens);
        each.map(|((map, &start), len)| map.narrowed(start..start + len)).collect()
    }

    /// Its elements in a footprint that lies in memory with these strides.
    fn source(&self, offset: isize, strides: &[isize]) -> Source {
        let axis = |&SubAxis { len, from: Place { axis, step }, .. }: &SubAxis| {
            (len, strides[axis] * step as isize)
        };
        Source::view(offset, self.sub_axes.iter().map(axis))
    }
}

/// Writes the target of a move that is not separable. Its maps may slice and pad.
pub(crate) fn run<'a>(x: &View, moved: &Move, out: Writer<'a>) -> Written<'a> {
    let (width, bytes, maps) = (x.dtype.size(), out.room(), &moved.maps[..]);
    let whole =
        OutputPart { corner: smallvec![0; maps.len()], sub_axes: moved.sub_axes[..].into() };
    // Threads are given whole indices of the slowest sub-axes that have enough of them.
    let wanted = PARTS_PER_THREAD * (threads::count(bytes) - 1);
    let mut unit = whole.len();
    for sub_axis in &moved.sub_axes {
        if whole.len() / unit >= wanted {
            break;
        }
        unit /= sub_axis.len;
    }
    let pull = WindowPull { x, maps, order: buffer_order(x, maps) };
    out.in_parts(unit * width, bytes, |range, out| {
        let mut buffer = Buffer::new();
        pull.write_range(&whole, [range.start / width, range.end / width], &mut buffer, out);
    })
}

/// The axes of the buffer, from the slowest to the fastest. They are in the input's order, so that it
/// is filled by rows. But where two constants meet the later axis's wins, and then the order must stay.
fn buffer_order(x: &View, maps: &[AxisMap]) -> strides::Axes {
    let mut order: strides::Axes = (0..maps.len()).collect();
    let constants = || maps.iter().filter_map(AxisMap::constants).flatten();
    if constants().min() == constants().max() {
        order.sort_by_key(|&axis| Reverse(x.strides[axis].unsigned_abs()));
    }
    order
}

struct WindowPull<'a> {
    x: &'a View<'a>,
    maps: &'a [AxisMap],
    order: strides::Axes,
}

type Buffer = StackBuffer<BUFFER>;

impl WindowPull<'_> {
    /// Appends the outputs from `start` to before `end` of a part, as the largest parts that they make.
    fn write_range(
        &self,
        part: &OutputPart,
        [mut start, end]: [usize; 2],
        buffer: &mut Buffer,
        out: &mut Writer,
    ) {
        if end - start == part.len() {
            return self.write(part, buffer, out);
        }
        let each = part.len() / part.sub_axes[0].len;
        while start < end {
            let (index, skipped) = (start / each, start % each);
            let count = if skipped == 0 { ((end - start) / each).max(1) } else { 1 };
            let taken = (count * each - skipped).min(end - start);
            self.write_range(&part.narrowed(index, count), [skipped, skipped + taken], buffer, out);
            start += taken;
        }
    }

    /// Appends a part, which is halved until its footprint has no padding or fits the buffer.
    fn write(&self, part: &OutputPart, buffer: &mut Buffer, out: &mut Writer) {
        let (x, width, footprint) = (self.x, self.x.dtype.size(), part.footprint(self.maps));
        let pull = |input: &[u8], mut source: Source, out: &mut Writer| {
            out.append(source.len() * width, |out| super::run(input, width, &mut source, &[], out));
        };
        let len = footprint.iter().fold(1, |len: usize, map| len.saturating_mul(map.output));
        if footprint.iter().all(|map| matches!(map.rule, Rule::Keep | Rule::Slice { .. })) {
            let mut strides = x.strides.clone();
            let offset = x.offset + strides::slice(&mut strides, &footprint);
            pull(x.bytes, part.source(offset, &strides), out);
        } else if len <= BUFFER / width && len.div_ceil(SPARSEST) <= part.len() {
            trace("windows: buffered");
            let mut source = Source::view(x.offset, []);
            self.order.iter().for_each(|&axis| source.push(&footprint[axis], x.strides[axis]));
            let padded = buffer.stage(|out| pull(x.bytes, source, out));
            pull(padded, part.source(0, &self.buffer_strides(&footprint)), out);
        } else if part.len() <= FEW {
            trace("windows: looked up");
            self.look_up(&mut part.corner.clone(), &part.sub_axes, out);
        } else {
            let len = part.sub_axes[0].len;
            for (start, len) in [(0, len / 2), (len / 2, len - len / 2)] {
                if len > 0 {
                    self.write(&part.narrowed(start, len), buffer, out);
                }
            }
        }
    }

    fn buffer_strides(&self, footprint: &[AxisMap]) -> Strides {
        let (mut strides, mut next): (Strides, _) = (smallvec![0; footprint.len()], 1);
        for &axis in self.order.iter().rev() {
            (strides[axis], next) = (next, next * footprint[axis].output as isize);
        }
        strides
    }

    /// Appends the elements along these sub-axes one by one, from these padded indices on.
    fn look_up(&self, indices: &mut [usize], sub_axes: &[SubAxis], out: &mut Writer) {
        if let Some((&SubAxis { len, from, .. }, inner)) = sub_axes.split_first() {
            for _ in 0..len {
                self.look_up(indices, inner, out);
                indices[from.axis] += from.step;
            }
            indices[from.axis] -= len * from.step;
            return;
        }
        let (x, width) = (self.x, self.x.dtype.size());
        let (mut offset, mut constant) = (x.offset, None);
        for ((map, &at), stride) in self.maps.iter().zip(&*indices).zip(&x.strides) {
            match map.segments(at..at + 1, &[]).next().expect("one output").origin {
                Origin::Read { index, .. } => offset += index as isize * stride,
                Origin::Fill(bits) => constant = Some(bits),
            }
        }
        match constant {
            Some(bits) => out.fill(repeated(bits, width), width),
            None => out.copy(&x.bytes[offset as usize * width..][..width]),
        }
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::DType;
    use proptest::prelude::*;

    use super::*;
    use crate::{
        kernels::cpu::memory::buffer::filled,
        task::{Edge, Padding},
    };

    /// The input's length, the padding on each side, and a window's size, stride and dilation.
    type WindowAxis = (usize, [usize; 2], [usize; 3]);

    /// Compares windows on two axes with their definition. `order` ranks the four sub-axes.
    fn check(axes: [WindowAxis; 2], edge: Edge, order: &[usize], is_transposed: bool) {
        let (mut maps, mut sub_axes) = (Vec::new(), Vec::new());
        for (axis, &(len, [before, after], [size, stride, dilation])) in axes.iter().enumerate() {
            let padded = before + len + after;
            let Some(spare) = padded.checked_sub((size - 1) * dilation + 1) else { return };
            maps.push(AxisMap::pad(len, padded, 0, Padding::new(before, len, edge)));
            for (len, step) in [(spare / stride + 1, stride), (size, dilation)] {
                let to = Place::new(order[sub_axes.len()], 1);
                sub_axes.push(SubAxis::new(len, Place::new(axis, step), to));
            }
        }
        let (moved, shape) = (Move::new(maps, sub_axes), axes.map(|axis| axis.0));
        let input = Vec::from_iter(100..100 + (shape[0] * shape[1]) as u32);
        let mut x = View::contiguous(bytemuck::cast_slice(&input), DType::U32, &shape);
        if is_transposed {
            x.strides = smallvec![1, shape[0] as isize];
        }
        let len = moved.sub_axes.iter().map(|sub_axis| sub_axis.len).product();
        let output: Vec<u32> =
            filled(Vec::with_capacity(len), len, &mut |out| run(&x, &moved, out));
        for (mut rest, value) in output.into_iter().enumerate() {
            let mut at = [0; 2];
            for SubAxis { len, from, .. } in moved.sub_axes.iter().rev() {
                (at[from.axis], rest) = (at[from.axis] + rest % len * from.step, rest / len);
            }
            let origin = |axis: usize| {
                moved.maps[axis].segments(at[axis]..at[axis] + 1, &[]).next().unwrap().origin
            };
            let expected = match [origin(0), origin(1)] {
                [_, Origin::Fill(bits)] | [Origin::Fill(bits), _] => bits as u32,
                [Origin::Read { index: row, .. }, Origin::Read { index: column, .. }] => {
                    input[row * x.strides[0] as usize + column * x.strides[1] as usize]
                }
            };
            assert_eq!(value, expected, "at {at:?} of {moved:?}");
        }
    }

    const EDGES: [Edge; 6] = [
        Edge::Constant([7, 7]),
        Edge::Constant([1, 2]),
        Edge::Replicate,
        Edge::Reflect,
        Edge::Symmetric,
        Edge::Wrap,
    ];

    fn axis() -> impl Strategy<Value = WindowAxis> {
        let step = || prop::sample::select(&[1, 1, 1, 2, 3, 17][..]);
        let window = (1usize..5, step(), step()).prop_map(<[usize; 3]>::from);
        (1usize..30, [0usize..12, 0usize..12], window)
    }

    proptest! {
        #[test]
        fn windows_read_the_padded_input(
            axes in [axis(), axis()],
            edge in prop::sample::select(&EDGES[..]),
            order in Just(vec![0, 1, 2, 3]).prop_shuffle(),
            is_transposed: bool,
        ) {
            check(axes, edge, &order, is_transposed);
        }
    }

    #[test]
    fn an_input_above_the_buffers_size_is_cut_into_parts() {
        for (edge, order) in EDGES.into_iter().zip([[0, 2, 1, 3], [2, 0, 3, 1]].iter().cycle()) {
            check([(190, [2, 3], [3, 2, 1]), (230, [4, 1], [3, 2, 1])], edge, order, false);
            check([(1, [0, 0], [1, 1, 1]), (90_000, [70, 70], [100, 90, 1])], edge, order, false);
            // One window is larger than the buffer.
            check([(200, [3, 3], [2, 1, 195]), (200, [3, 3], [3, 1, 95])], edge, order, false);
        }
    }
}

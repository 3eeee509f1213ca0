//! Every op that only moves elements. Here an element is some bytes, whatever its dtype.
//!
//! A [`Source`] says where each output comes from, and [`run`] writes them all. It has two ways:
//!
//! - A [`Gather`] writes the output from its start to its end. It takes any source.
//! - If the input and the output are contiguous along different axes, a gather would read one element
//!   from each cache line. Such a source is transposed in tiles instead.
//!
//! Windows on a padded axis have no one source, and [`windows`] makes them of two pulls.
//! A kernel that computes reads its input through a [`Stream`], which gathers a little at a time.

mod gather;
#[forbid(unsafe_code)]
mod steps;
#[forbid(unsafe_code)]
mod stream;
mod transpose;
#[forbid(unsafe_code)]
pub(super) mod windows;

pub(super) use self::{
    gather::Gather,
    steps::Step,
    stream::{Stream, locate},
};
use super::{
    items,
    memory::{
        buffer::{Writer, Written},
        threads,
    },
};
use crate::layout::Source;

/// Below this many bytes, listing tiles takes longer than moving each element.
const TILED_FROM: usize = 1024;

/// Writes the elements, of `width` bytes, that `source` reads from `input`. `ends` is the table of
/// a `Rule::Runs`.
pub(super) fn run<'a>(
    input: &[u8],
    mut width: usize,
    source: &mut Source,
    ends: &[i64],
    mut out: Writer<'a>,
) -> Written<'a> {
    if source.is_direct() && out.room() >= TILED_FROM {
        // A short run that stays together is one wider element.
        let run = source.axes.last().map_or(1, |axis| axis.len());
        if matches!(run * width, 2 | 4 | 8)
            && let Some(mut grouped) = source.grouped(run)
        {
            grouped.axes.pop();
            (*source, width) = (grouped, run * width);
        }
        out = match transpose::run(input, width, source, out) {
            Ok(written) => return written,
            Err(out) => out,
        };
    }
    let (gather, bytes) = (Gather::new(input, width, &source.axes, ends), out.room());
    out.in_parts(gather.unit() * width, bytes, |part, out| {
        gather.write(source.offset, part.start / width..part.end / width, out);
    })
}

/// Writes `count` sources of equal length end to end. `item` gives the input, the source and the
/// table of run ends of each.
pub(super) fn each<'a, 'i>(
    count: usize,
    width: usize,
    item: impl Fn(usize) -> (&'i [u8], Source, &'i [i64]) + Sync,
    out: Writer<'a>,
) -> Written<'a> {
    let bytes = out.room();
    let in_turn = count / threads::count(bytes);
    items::write(count, width, bytes, out, |index, range, out| {
        let (input, source, ends) = item(index);
        Gather::among(in_turn, input, width, &source.axes, ends).write(source.offset, range, out);
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{kernels::cpu::memory::buffer::filled, layout::strides};

    /// An axis's length, the unused elements after it in memory, and whether it runs backwards.
    fn axis() -> impl Strategy<Value = (usize, usize, bool)> {
        let len = prop_oneof![3 => 2usize..9, 2 => 9usize..40, 1 => 40usize..700];
        (len, prop::sample::select(&[0, 0, 0, 0, 1, 5][..]), prop::bool::weighted(0.1))
    }

    proptest! {
        /// A debug build's output begins as 0xff bytes, which the input lacks, so a gap would show.
        #[test]
        fn any_strided_view_is_copied_exactly(
            mut axes in prop::collection::vec(axis(), 2..6),
            mut order in Just(vec![0, 1, 2, 3, 4]).prop_shuffle(),
            width in prop::sample::select(&[1usize, 2, 4, 8][..]),
        ) {
            while axes.iter().map(|axis| axis.0).product::<usize>() > 40_000 && axes.len() > 2 {
                axes.pop();
            }
            order.retain(|&axis| axis < axes.len());
            let stored = Vec::from_iter(axes.iter().map(|(len, gap, _)| len + gap));
            let steps = strides::contiguous(&stored);
            let view = Vec::from_iter(order.iter().map(|&axis| {
                (axes[axis].0, if axes[axis].2 { -steps[axis] } else { steps[axis] })
            }));
            let span = strides::span(view.iter().copied());
            let input = Vec::from_iter((0..span.len() * width).map(|i| (i % 251) as u8));

            let mut source = Source::view(-span.start, view.iter().copied());
            let len = source.len() * width;
            let output: Vec<u8> =
                filled(Vec::with_capacity(len), len, &mut |out| run(&input, width, &mut source, &[], out));
            for (mut rest, element) in output.chunks(width).enumerate() {
                let mut at = -span.start;
                for (len, stride) in view.iter().rev() {
                    (at, rest) = (at + (rest % len) as isize * stride, rest / len);
                }
                prop_assert!(element == &input[at as usize * width..][..width]);
            }
        }
    }
}

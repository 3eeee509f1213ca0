//! `pad_packed`, `pack_padded` and `segment_reduce`

use std::ops::Range;

use burn::{prelude::*, tensor::DType};
use burn_shapeops::{Lengths, Reduce, Side, pad_stack_with_lengths, prelude::*};
use proptest::{collection::vec, prelude::*, sample::select};

use crate::{
    batches::reference::{DTYPES, Moves, check_lengths},
    check::{assert_close, numbers},
    layout::{LAYOUTS, Layout},
    properties::for_all,
    support::{
        lists::{ListOp, SequenceLengths},
        tensor::Any,
    },
};

matrix!(
    random_pads_and_packs,
    random_lengths,
    random_reductions,
    a_mean_does_not_overflow,
    many_long_sums,
    other_axes_are_padded_too,
    lengths_of_other_batches,
    a_tensor_is_read_where_the_shape_needs_it,
    no_sequences
);

#[derive(Debug)]
struct Packed {
    lengths: Vec<i64>,
    /// Whether the op gets them as a tensor. Only then may they be wrong.
    in_tensor: bool,
    rows: usize,
    size: usize,
    side: Side,
    inner: Vec<usize>,
}

fn packed() -> impl Strategy<Value = Packed> {
    let lengths = vec(prop_oneof![2 => Just(0), 8 => 1..9i64, 1 => 9..70i64], 1..7);
    let wrong = prop::option::weighted(0.4, (vec(-12..12i64, 7), 0..12usize));
    let (side, inner) =
        (select(&[Side::After, Side::Before][..]), vec(select(&[1, 3, 4, 17][..]), 0..3));
    (lengths, any::<bool>(), wrong, 0..3usize, side, inner).prop_map(
        |(mut lengths, in_tensor, wrong, spare, side, inner)| {
            let rows = lengths.iter().sum::<i64>() as usize;
            let mut size = *lengths.iter().max().unwrap() as usize + spare;
            if let Some((errors, shorter)) = wrong.filter(|_| in_tensor) {
                lengths.iter_mut().zip(errors).for_each(|(len, error)| *len += error);
                size = size.saturating_sub(shorter % 3);
            }
            Packed { lengths, in_tensor, rows, size, side, inner }
        },
    )
}

impl Packed {
    fn given(&self, device: &Device) -> SequenceLengths {
        let lengths = SequenceLengths::new(self.lengths.clone(), self.in_tensor.then_some(device));
        SequenceLengths { sequences: lengths.sequences.with_total(self.rows), ..lengths }
    }

    /// The packed rows of each sequence.
    fn ranges(&self) -> Vec<Range<usize>> {
        let range = |end: &mut usize, &len: &i64| {
            let start = std::mem::replace(end, self.rows.min(*end + len.max(0) as usize));
            Some(start..*end)
        };
        self.lengths.iter().scan(0, range).collect()
    }

    /// The packed row that each row of the batch holds.
    fn padded(&self) -> Vec<Option<usize>> {
        let padded = |range: Range<usize>| {
            let gap = std::iter::repeat_n(None, self.size);
            match self.side {
                Side::Before => gap.chain(range.clone().map(Some)).skip(range.len()).collect(),
                _ => range.map(Some).chain(gap).take(self.size).collect::<Vec<_>>(),
            }
        };
        self.ranges().into_iter().flat_map(padded).collect()
    }

    fn shapes(&self) -> [Vec<usize>; 2] {
        [&[self.rows][..], &[self.lengths.len(), self.size]]
            .map(|first| [first, &self.inner].concat())
    }

    /// The source of each element, given that of each row.
    fn elements(&self, rows: impl Iterator<Item = Option<usize>>) -> Vec<Option<(usize, usize)>> {
        let each: usize = self.inner.iter().product();
        rows.flat_map(|row| (0..each).map(move |i| Some((0, row? * each + i)))).collect()
    }
}

fn random_pads_and_packs(device: &Device) {
    let calls = (packed(), select(&LAYOUTS[..]), select(DTYPES), 0..1000u64);
    for_all(device, calls, |(call, layout, dtype, seed)| {
        let ([packed, batch], padded, side) = (call.shapes(), call.padded(), call.side);
        let fill = if dtype == "bool" { seed % 2 } else { seed % 3 * 60 };
        let size = Some(call.size);
        let pad = ListOp::PadPacked { lengths: call.given(device), side, fill: fill.into(), size };
        let (inputs, sources) = ([(packed.clone(), layout)], call.elements(padded.iter().copied()));
        Moves { inputs: &inputs, dtype, seed, output: batch.clone(), sources, fill: fill as f64 }
            .check(device, |x| pad.apply(x).remove(0));

        let pack = ListOp::PackPadded { lengths: call.given(device), side };
        let rows = (0..call.rows).map(|row| padded.iter().position(|&held| held == Some(row)));
        let (inputs, sources) = ([(batch, layout)], call.elements(rows));
        Moves { inputs: &inputs, dtype, seed, output: packed, sources, fill: 0.0 }
            .check(device, |x| pack.apply(x).remove(0));
    });
}

fn offsets(lengths: &Lengths) -> Vec<usize> {
    let offsets = lengths.offsets();
    assert_eq!(offsets.dtype(), offsets.device().settings().int_dtype.into());
    offsets.into_data().iter::<i64>().map(|offset| offset as usize).collect()
}

/// The `Lengths` that a pad returns describe its batch, and pack it again.
fn random_lengths(device: &Device) {
    for_all(device, packed(), |call| {
        let values: Vec<_> = (1..=2 * call.rows).map(|value| value as f64).collect();
        let x =
            Tensor::<2>::from_dispatch(Any::new(&values, &[call.rows, 2], DType::F32, device).0);
        let options = StackOptions::new().with_side(call.side).with_size([call.size, 3]);
        let (batch, lengths) = x.pad_packed::<3>(call.given(device).sequences, &options);
        let ranges = call.ranges();
        check_lengths(&lengths, &batch.dims(), |item, axis| {
            let (len, size) = if axis == 1 { (ranges[item].len(), call.size) } else { (2, 3) };
            if call.side == Side::Before { size - len.min(size)..size } else { 0..len.min(size) }
        });
        let ends = ranges.iter().map(|range| range.end);
        assert_eq!(offsets(&lengths), [0].into_iter().chain(ends).collect::<Vec<_>>());

        let (again, padded) = (batch.pack_padded::<2>(&lengths), call.padded());
        let sums: Vec<_> =
            Any(again.into_dispatch()).values().chunks(3).map(|row| row.iter().sum()).collect();
        let want = |row| if padded.contains(&Some(row)) { 4.0 * row as f64 + 3.0 } else { 0.0 };
        assert_close("packed again", &sums, &(0..call.rows).map(want).collect::<Vec<_>>(), 0.0);
    });
}

fn random_reductions(device: &Device) {
    let reduce = select(&[Reduce::Sum, Reduce::Mean, Reduce::Max, Reduce::Min][..]);
    for_all(
        device,
        (packed(), reduce, select(&LAYOUTS[..]), 0..1000u64),
        |(call, reduce, layout, seed)| check_reduction(&call, reduce, layout, seed, device),
    );
}

fn check_reduction(call: &Packed, reduce: Reduce, layout: Layout, seed: u64, device: &Device) {
    let device = device.clone().autodiff();
    let device = if seed.is_multiple_of(2) { device.gradient_checkpointing() } else { device };
    let ([shape, _], each) = (call.shapes(), call.inner.iter().product::<usize>());
    let mut values = numbers(call.rows * each, 7, seed);
    let x = [layout.build(&mut values, &shape, DType::F32, &device).require_grad()];
    let y = ListOp::SegmentReduce { lengths: call.given(&device), reduce }.apply(&x).remove(0);
    let output = [&[call.lengths.len()], &call.inner[..]].concat();
    assert_eq!(y.shape().to_vec(), output);

    let (got, upstream) = (y.values(), numbers(call.lengths.len() * each, 5, !seed));
    let mut grads = vec![0.0; values.len()];
    for (at, got) in got.into_iter().enumerate() {
        let terms: Vec<_> =
            call.ranges().remove(at / each).map(|row| row * each + at % each).collect();
        let (each_value, count) = (terms.iter().map(|&term| values[term]), terms.len() as f64);
        let want = match reduce {
            Reduce::Sum => each_value.sum(),
            Reduce::Mean => each_value.sum::<f64>() / count,
            Reduce::Max => each_value.fold(f64::NEG_INFINITY, f64::max),
            _ => each_value.fold(f64::INFINITY, f64::min),
        };
        let agree = got == want || (got - want).abs() < 1e-5 || got.is_nan() && want.is_nan();
        assert!(agree, "[{at}] is {got}, not {want}");
        let counts =
            |&term: &usize| matches!(reduce, Reduce::Sum | Reduce::Mean) || values[term] == want;
        let terms: Vec<_> = terms.into_iter().filter(counts).collect();
        let shares = if reduce == Reduce::Sum { 1.0 } else { terms.len() as f64 };
        terms.iter().for_each(|&term| grads[term] = upstream[at] / shares);
    }
    let got = y.gradients(Some(Any::new(&upstream, &output, DType::F32, &device)), &x);
    assert_close("gradient", &got[0].values(), &grads, 1e-5);
}

fn other_axes_are_padded_too(device: &Device) {
    let x = Tensor::<2>::from_floats([[1., 2., 3.], [4., 5., 6.], [7., 8., 9.]], device);
    let options = StackOptions::new().with_multiple([4, 2]).with_fill(-1).with_side(Side::Before);
    let (batch, _): (Tensor<3>, _) = x.clone().pad_packed([1, 2], &options);
    let stacked: Tensor<3> = pad_stack(x.split_sizes(0, &[1, 2]), &options);
    assert_eq!(batch.dims(), [2, 4, 4]);
    assert_eq!(batch.into_data(), stacked.into_data());
}

fn lengths_of_other_batches(device: &Device) {
    let items = [&[1f32, 2.][..], &[3.]].map(|item| Tensor::<1>::from_floats(item, device));
    let options = StackOptions::new().with_side(Side::Before).with_size([4]);
    let (batch, lengths): (Tensor<2>, _) = pad_stack_with_lengths(items.into(), &options);
    assert_eq!(offsets(&lengths), [0, 2, 3]);
    assert_eq!(batch.pack_padded::<1>(&lengths).into_data(), TensorData::from([1f32, 2., 3.]));

    let x = Tensor::<2>::from_floats([[1., 2.], [3., 4.]], device);
    let counts = Tensor::<2, Int>::from_ints([[1, 2], [0, 1]], device);
    let (batch, lengths) = x.repeat_interleave_rows_with_lengths(1, counts, Some(5));
    assert_eq!(offsets(&lengths), [0, 3, 4]);
    let packed: Tensor<1> = batch.pack_padded(&lengths);
    assert_eq!(packed.to_data(), TensorData::from([1f32, 2., 2., 4.]));
    assert_eq!(
        packed.segment_reduce(&lengths, Reduce::Sum).into_data(),
        TensorData::from([5f32, 4.])
    );
}

fn a_tensor_is_read_where_the_shape_needs_it(device: &Device) {
    let x = Tensor::<1>::from_floats([1., 2., 3.], &device.clone().autodiff());
    let lengths = Tensor::<1, Int>::from_ints([1, 2], device);
    let (batch, _): (Tensor<2>, _) = x.clone().pad_packed(&lengths, &StackOptions::new());
    assert_eq!(batch.to_data(), TensorData::from([[1f32, 0.], [2., 3.]]));
    assert_eq!(batch.pack_padded::<1>(&lengths).into_data(), x.to_data());

    let (_, kept) = x.clone().pad_packed::<2>(&lengths, &StackOptions::new().with_size([5]));
    assert_eq!(x.pad_packed::<2>(&kept, &StackOptions::new()).0.dims(), [2, 2]);
}

fn no_sequences(device: &Device) {
    let (x, none) = (Tensor::<2>::zeros([0, 3], device), [0usize; 0]);
    let (batch, lengths): (Tensor<3>, _) = x.clone().pad_packed(none, &StackOptions::new());
    assert_eq!((batch.dims(), offsets(&lengths)), ([0, 0, 3], vec![0]));
    assert_eq!(batch.pack_padded::<2>(&lengths).dims(), [0, 3]);
    assert_eq!(x.segment_reduce(none, Reduce::Max).dims(), [0, 3]);
}

/// Short and long sums take different shaders. Tiny terms must not suffer for the large ones' sake.
fn a_mean_does_not_overflow(device: &Device) {
    let (large, tiny) = (2f32.powi(127), 2f32.powi(-120));
    for len in [2, 1024] {
        let values = [vec![large; len], vec![tiny; 4], vec![-large; 2]].concat();
        let x = Tensor::<1>::from_floats(&values[..], device);
        let means = x.segment_reduce([len, 4, 2], Reduce::Mean);
        assert_eq!(means.into_data(), TensorData::from([large, tiny, -large]), "of {len}");
    }
    let frames = Tensor::<2>::full([2, 2], large, device);
    let blended: Tensor<1> =
        frames.overlap_add(&Windows::new([2]).with_reduction(Reduce::Mean), [3]);
    assert_eq!(blended.into_data(), TensorData::from([large; 3]));
}

/// On a GPU, units take most of these by themselves, and a cube shares those of the last sequence.
fn many_long_sums(device: &Device) {
    let lengths = [[300, 1, 0, 40].repeat(13), vec![2100]].concat();
    let rows = lengths.iter().zip(0u8..).flat_map(|(&len, index)| vec![f32::from(index); len * 21]);
    let x = Tensor::<1>::from_floats(&rows.collect::<Vec<_>>()[..], device).reshape([-1, 21]);
    let want = lengths.iter().enumerate().flat_map(|(index, len)| [(index * len) as f32; 21]);
    assert!(x.segment_reduce(&lengths, Reduce::Sum).into_data().iter::<f32>().eq(want));
}

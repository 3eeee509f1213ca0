//! `repeat_interleave_rows`

use burn::{prelude::*, tensor::DType};
use burn_shapeops::prelude::*;
use proptest::{collection::vec, option, prelude::*, sample::select};

use super::reference::{DTYPES, Moves, check_lengths, offset};
use crate::{
    check::numbers,
    layout::{LAYOUTS, Layout},
    properties::for_all,
    reference::indices,
    support::{self, batch::Batch},
};

matrix!(random_repeats, random_lengths, long_rows, huge_counts_are_cut);

#[derive(Debug)]
struct Call {
    shape: Vec<usize>,
    axis: usize,
    /// Whether one count stands for each row.
    single: bool,
    size: Option<usize>,
    layouts: [Layout; 2],
    counts_dtype: &'static str,
    seed: u64,
}

fn calls(rank: std::ops::RangeInclusive<usize>) -> impl Strategy<Value = Call> {
    let shape = vec(prop_oneof![1 => Just(0usize), 25 => 1..6usize, 4 => Just(8)], rank);
    let layouts = [select(&LAYOUTS[..]), select(&LAYOUTS[..])];
    let dtypes = select(&["i32", "i64", "u8", "u32"][..]);
    (shape, 0..3usize, option::of(0..25usize), layouts, dtypes, 0..1000u64).prop_map(
        |(shape, axis, size, layouts, counts_dtype, seed)| {
            let axis = 1 + axis % (shape.len() - 1);
            Call { shape, axis, single: seed % 7 == 0, size, layouts, counts_dtype, seed }
        },
    )
}

impl Call {
    /// The counts, the index that each item's outputs read, and the output's shape.
    fn plan(&self, device: &Device) -> (Tensor<2, Int>, Vec<Vec<usize>>, Vec<usize>) {
        let dtype = support::dtype(self.counts_dtype, device).unwrap_or(DType::I32);
        let (items, len) = (self.shape[0], self.shape[self.axis]);
        let row = if self.single { 1 } else { len };
        let least = if self.size.is_some() && dtype.is_int() { -1.0 } else { 0.0 };
        let mut counts: Vec<_> =
            numbers(items * row, 6, self.seed).iter().map(|n| n + least).collect();
        let tensor = self.layouts[1].build(&mut counts, &[items, row], dtype, device);
        let runs = |item: usize| {
            let run = |i| std::iter::repeat_n(i, counts[item * row + i % row] as usize);
            (0..len).flat_map(run).take(self.size.unwrap_or(usize::MAX)).collect::<Vec<_>>()
        };
        let runs: Vec<_> = (0..items).map(runs).collect();
        let mut output = self.shape.clone();
        output[self.axis] = self.size.or(runs.iter().map(Vec::len).max()).unwrap_or(0);
        (Tensor::from_dispatch(tensor.0), runs, output)
    }

    fn check(&self, dtype: &str, device: &Device) {
        let (counts, runs, output) = self.plan(device);
        let source = |mut index: Vec<usize>| {
            index[self.axis] = *runs[index[0]].get(index[self.axis])?;
            Some((0, offset(&index, &self.shape)))
        };
        let sources = indices(&output).map(source).collect();
        let dim = self.axis as isize - self.shape.len() as isize * (self.seed % 2) as isize;
        let batch = Batch::Rows { dim, counts: Box::new(counts), size: self.size };
        let inputs = &[(self.shape.clone(), self.layouts[0])];
        Moves { inputs, dtype, seed: self.seed, output, sources, fill: 0.0 }
            .check(device, |x| batch.stage(x)());
    }
}

fn random_repeats(device: &Device) {
    for_all(device, (calls(2..=4), select(DTYPES)), |(call, dtype)| call.check(dtype, device));
}

fn random_lengths(device: &Device) {
    for_all(device, calls(3..=3), |call| {
        let (counts, runs, output) = call.plan(device);
        let x = Tensor::<3>::ones(&call.shape[..], &device.clone().autodiff());
        let (y, lengths) = x.repeat_interleave_rows_with_lengths(call.axis, counts, call.size);
        assert_eq!(y.dims()[..], output);
        check_lengths(&lengths, &output, |item, axis| {
            0..if axis == call.axis { runs[item].len() } else { output[axis] }
        });
    });
}

/// Longer than the block that a GPU scans at once.
fn long_rows(device: &Device) {
    for (shape, axis, size) in [(vec![3, 2500, 2], 1, Some(4000)), (vec![2, 3, 2100], 2, None)] {
        let layouts = [Layout::Contiguous; 2];
        let call = Call { shape, axis, single: false, size, layouts, counts_dtype: "i32", seed: 1 };
        call.check("f32", device);
    }
}

fn huge_counts_are_cut(device: &Device) {
    let x = Tensor::<2>::from_floats([[1., 2., 3.], [4., 5., 6.]], device);
    let counts = Tensor::from_ints([[1, i32::MAX, i32::MAX], [i32::MIN, 0, 2]], device);
    let (y, lengths) = x.repeat_interleave_rows_with_lengths(1, counts, Some(3));
    assert_eq!(y.into_data(), TensorData::from([[1f32, 2., 2.], [6., 6., 0.]]));
    assert!(lengths.along(1).into_data().iter::<i64>().eq([3, 2]));
}

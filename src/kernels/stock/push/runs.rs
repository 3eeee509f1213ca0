//! Reduces each run of rows, with ops whose number does not depend on how many runs there are.

use burn::{
    backend::{
        Backend, TensorMetadata,
        tensor::{FloatTensor, IntTensor},
    },
    tensor::{IndexingUpdateOp, Slice},
};

use super::mean::without_overflow;
use crate::{
    kernels::stock::{
        border::statistic::carrier,
        pull::runs::run_of_each,
        support::{bool_dtype, cast, floats, link, widen},
    },
    operand::Operand,
    task::{Move, Reducer, Rule},
};

/// The results, as a matrix with a row for each run. The runs must lie along axis 0.
pub(super) fn run<B: Backend>(
    x: FloatTensor<B>,
    moved: &Move,
    reducer: Reducer,
    ends: IntTensor<B>,
) -> FloatTensor<B> {
    let map = moved.maps[0];
    let Rule::Runs { longest, .. } = map.rule else { unreachable!("the runs lie along axis 0") };
    let (dtype, columns) = (x.dtype(), x.shape()[1..].iter().product::<usize>());
    let of_no_terms = moved.of_no_terms(reducer, dtype).to_f64();
    if map.output == 0 {
        let filled = Operand::<B>::Float(floats::<B>(vec![of_no_terms], &[1, 1], &x));
        return link(filled.expand([map.input, columns]), Operand::Float(x)).float();
    }
    let x = B::float_reshape(widen::<B>(x), [map.output, columns].into());
    let of_row =
        B::int_reshape(run_of_each::<B>(ends.clone(), map.input, map.output), [map.output].into());
    let runs = RunsOfRows::<B> { count: map.input, longest, ends, of_row };
    let lengths = runs.sum(B::float_ones([map.output, 1].into(), &x.device(), x.dtype().into()));
    let lengths = B::float_expand(lengths, [map.input + 1, columns].into());
    let is_empty = B::float_equal_elem(lengths.clone(), 0.into(), bool_dtype::<B>(&x.device()));
    let y = match reducer {
        Reducer::Sum => runs.sum(x),
        Reducer::Mean => without_overflow::<B>(x, |x| B::float_div(runs.sum(x), lengths.clone())),
        Reducer::Maximum | Reducer::Minimum => runs.extreme(x, reducer),
    };
    let y = B::float_mask_fill(y, is_empty, of_no_terms.into());
    cast::<B>(B::float_slice(y, &[(0..map.input).into(), Slice::full()]), dtype)
}

/// The runs of a matrix's rows. The rows after the last are taken as one more run, and each result
/// here has a row for it.
struct RunsOfRows<B: Backend> {
    count: usize,
    longest: usize,
    ends: IntTensor<B>,
    /// The run that each row lies in.
    of_row: IntTensor<B>,
}

impl<B: Backend> RunsOfRows<B> {
    fn sum(&self, x: FloatTensor<B>) -> FloatTensor<B> {
        let zeros =
            B::float_zeros([self.count + 1, x.shape()[1]].into(), &x.device(), x.dtype().into());
        B::float_select_assign(zeros, 0, self.of_row.clone(), x, IndexingUpdateOp::Add)
    }

    /// Gives each row the result of its run.
    fn spread(&self, results: FloatTensor<B>) -> FloatTensor<B> {
        B::float_select(results, 0, self.of_row.clone())
    }

    /// The maximum or the minimum. NaN wins, and the terms that tie share the gradient.
    fn extreme(&self, x: FloatTensor<B>, reducer: Reducer) -> FloatTensor<B> {
        let (dtype, bools) = (x.dtype().into(), bool_dtype::<B>(&x.device()));
        let is_positive = |x| B::float_greater_elem(x, 0.into(), bools);
        let detached = B::float_detach(x.clone());
        let is_nan = B::float_is_nan(detached.clone(), bools);
        let values = B::float_mask_fill(detached, is_nan.clone(), 0.into());
        let nans = B::bool_into_float(is_nan, dtype);
        let nans_in_run = self.sum(nans.clone());

        let best = self.best(values.clone(), reducer);
        let ties = B::bool_into_float(
            B::float_equal(values.clone(), self.spread(best.clone()), bools),
            dtype,
        );
        let ties = B::float_mask_where(ties, is_positive(self.spread(nans_in_run.clone())), nans);
        let counts = B::float_clamp_min(self.sum(ties.clone()), 1.into());
        let weights = B::float_div(ties, self.spread(counts));
        let best = B::float_mask_fill(best, is_positive(nans_in_run), f64::NAN.into());
        B::float_sub(best, self.sum(carrier::<B>(x, values, weights)))
    }

    /// The best value of each run that is not empty.
    ///
    /// Each row is compared with the one 1, 2, 4 and so on before it, if that is in the same run. The
    /// last row of a run then holds the best.
    fn best(&self, mut values: FloatTensor<B>, reducer: Reducer) -> FloatTensor<B> {
        let (shape, bools) = (values.shape(), bool_dtype::<B>(&values.device()));
        let (device, ints) = (values.device(), self.ends.dtype().into());
        let mut distance = 1;
        while distance < self.longest.min(shape[0]) {
            let before =
                B::int_arange(-(distance as i64)..(shape[0] - distance) as i64, &device, ints);
            let before = B::int_clamp_min(before, 0.into());
            let its_run = B::int_select(self.of_row.clone(), 0, before.clone());
            let same_run = B::int_equal(its_run, self.of_row.clone(), bools);
            let same_run =
                B::bool_expand(B::bool_reshape(same_run, [shape[0], 1].into()), shape.clone());
            let earlier = B::float_select(values.clone(), 0, before);
            let is_better = match reducer {
                Reducer::Minimum => B::float_lower(earlier.clone(), values.clone(), bools),
                _ => B::float_greater(earlier.clone(), values.clone(), bools),
            };
            values = B::float_mask_where(values, B::bool_and(same_run, is_better), earlier);
            distance *= 2;
        }
        let ends = B::int_reshape(self.ends.clone(), [self.count].into());
        let ends = B::int_cat(vec![ends, B::int_ones([1].into(), &device, ints)], 0);
        B::float_select(values, 0, B::int_sub_scalar(B::int_clamp_min(ends, 1.into()), 1.into()))
    }
}

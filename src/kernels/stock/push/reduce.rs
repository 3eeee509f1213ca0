//! Reduces along sub-axes, by moving them last.

use burn::backend::{Backend, TensorMetadata, tensor::FloatTensor};

use super::mean::without_overflow;
use crate::{
    kernels::stock::{
        border::statistic::ordered,
        pull,
        support::{cast, floats, link, widen},
    },
    operand::Operand,
    task::{Place, Reducer, Statistic, SubAxis},
};

/// The reduced elements, in no particular shape.
pub(super) fn run<B: Backend>(x: Operand<B>, reducer: Reducer, sub_axes: &[SubAxis]) -> Operand<B> {
    let [results, terms] = [false, true].map(|reduced| {
        let along = sub_axes.iter().filter(|s| (s.to == Place::ABSENT) == reduced);
        along.map(|sub_axis| sub_axis.len).product::<usize>()
    });
    if terms == 0 {
        let nan = floats::<B>(vec![f64::NAN], &[1], &x.clone().float());
        return link(Operand::Float(nan).expand([results]), x);
    }
    let dtype = x.dtype();
    match (pull::sub_axes::run(x, sub_axes).reshape([results, terms, 1]), reducer) {
        (Operand::Float(rows), _) => {
            let rows = widen::<B>(rows);
            let reduced = match reducer {
                Reducer::Sum => B::float_sum_dim(rows, 1),
                Reducer::Mean => mean::<B>(rows, terms),
                Reducer::Maximum => ordered::<B>(rows, Statistic::Maximum),
                Reducer::Minimum => ordered::<B>(rows, Statistic::Minimum),
            };
            Operand::Float(cast::<B>(reduced, dtype))
        }
        (Operand::Int(rows), Reducer::Maximum) => Operand::Int(B::int_max_dim(rows, 1)),
        (Operand::Int(rows), Reducer::Minimum) => Operand::Int(B::int_min_dim(rows, 1)),
        (Operand::Bool(rows), Reducer::Maximum) => Operand::Bool(B::bool_any_dim(rows, 1)),
        (Operand::Bool(rows), Reducer::Minimum) => Operand::Bool(B::bool_all_dim(rows, 1)),
        (_, Reducer::Sum | Reducer::Mean) => unreachable!("stock ops sum floats only"),
    }
}

fn mean<B: Backend>(rows: FloatTensor<B>, terms: usize) -> FloatTensor<B> {
    // Dividing by a scalar would give an f64 a gradient with an f32's precision.
    let count = floats::<B>(vec![terms as f64], &[1, 1, 1], &rows);
    without_overflow::<B>(rows, |rows| B::float_div(B::float_sum_dim(rows, 1), count.clone()))
}

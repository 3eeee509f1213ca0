//! A pattern in stock ops: reshape, permute, then expand or reduce, and reshape.

use burn::{
    backend::{
        Dispatch, DispatchTensor,
        ops::{BoolTensorOps, FloatTensorOps, IntTensorOps},
    },
    tensor::DType,
};
use burn_shapeops::{PatternOp, Reduce};

use crate::support::{pattern::Pattern, tensor::Any};

/// NdArray reshapes to no higher rank.
const MAX_RANK: usize = 6;

pub type Step = Box<dyn Fn(Any) -> Any>;

/// The sub-axes that matter, with those that are neighbours on both sides joined.
struct Joined {
    lens: Vec<usize>,
    left: Vec<usize>,
    right: Vec<usize>,
}

pub fn forms(pattern: &Pattern, shape: &[usize]) -> Vec<Step> {
    let axes = pattern.axes(shape);
    let joined = Joined::new(axes.lens.clone(), [axes.left.concat(), axes.right.concat()]);
    let forms = match pattern.op {
        PatternOp::Reduce(reduce) => joined.reductions(reduce),
        PatternOp::Repeat => joined.repeats(),
        _ => vec![permutation(&joined.lens, joined.left, &joined.right)],
    };
    let reshaped = |form: Step| -> Step {
        let output = axes.output();
        Box::new(move |x| form(x).reshape(&output[..]))
    };
    forms.into_iter().map(reshaped).collect()
}

/// Reorders sub-axes of these lengths. They move one by one until the rest fit one permute.
pub fn permutation(lens: &[usize], mut from: Vec<usize>, to: &[usize]) -> Step {
    let size = |group: &[usize]| group.iter().map(|&i| lens[i]).product::<usize>();
    let position = |order: &[usize], i| order.iter().position(|o| o == i).expect("a sub-axis");
    let placed = if from.len() > MAX_RANK { from.len() + 1 - MAX_RANK } else { 0 };
    let mut steps: Vec<(Vec<usize>, Vec<usize>)> = Vec::new();
    for next in 0..placed {
        let at = position(&from, &to[next]);
        if at > next {
            let groups = [&from[..next], &from[next..at], &from[at..=at], &from[at + 1..]];
            steps.push((groups.map(size).to_vec(), vec![0, 2, 1, 3]));
            from[next..=at].rotate_right(1);
        }
    }
    if from != to {
        let (head, rest) = from.split_at(placed);
        let heads = placed.min(1);
        let shape = (0..heads).map(|_| size(head)).chain(rest.iter().map(|&i| lens[i]));
        let axes = (0..heads).chain(to[placed..].iter().map(|i| heads + position(rest, i)));
        steps.push((shape.collect(), axes.collect()));
    }
    Box::new(move |x| steps.iter().fold(x, |x, (shape, axes)| x.reshape(&shape[..]).permute(axes)))
}

impl Joined {
    fn new(mut lens: Vec<usize>, mut sides: [Vec<usize>; 2]) -> Self {
        sides.iter_mut().for_each(|side| side.retain(|&i| lens[i] != 1));
        let joins = |sides: &[Vec<usize>; 2], pair: &[usize]| {
            let lacks = |side: &[usize]| pair.iter().all(|i| !side.contains(i));
            sides.iter().all(|side| lacks(side) || side.windows(2).any(|other| other == pair))
        };
        let next = |sides: &[Vec<usize>; 2]| {
            let mut pairs = sides.iter().flat_map(|side| side.windows(2));
            pairs.find(|pair| joins(sides, pair)).map(|pair| (pair[0], pair[1]))
        };
        while let Some((outer, inner)) = next(&sides) {
            lens[outer] *= lens[inner];
            sides.iter_mut().for_each(|side| side.retain(|&i| i != inner));
        }
        let [left, right] = sides;
        Self { lens, left, right }
    }

    /// The lengths of a side, with 1 for the sub-axes that the other lacks if `only_shared`.
    fn shape(&self, side: &[usize], only_shared: bool) -> Vec<usize> {
        let shared = |i| self.left.contains(i) && self.right.contains(i);
        let lens = side.iter().map(|i| if only_shared && !shared(i) { 1 } else { self.lens[*i] });
        lens.chain(side.is_empty().then_some(1)).collect()
    }

    /// Puts the sub-axes that both sides have into the output's order.
    fn reorder(&self) -> Step {
        let shared = |side: &[usize], other: &[usize]| -> Vec<usize> {
            side.iter().copied().filter(|i| other.contains(i)).collect()
        };
        permutation(&self.lens, shared(&self.left, &self.right), &shared(&self.right, &self.left))
    }

    /// With one `expand`, and with a `repeat_dim` for each new axis.
    fn repeats(&self) -> Vec<Step> {
        let form = |expands: bool| -> Step {
            let reorder = self.reorder();
            let [narrow, wide] = [true, false].map(|only| self.shape(&self.right, only));
            Box::new(move |x| {
                let x = reorder(x).reshape(&narrow[..]);
                let new = (0..wide.len()).rev().filter(|&dim| narrow[dim] != wide[dim]);
                match expands {
                    true => x.expand(&wide[..]),
                    false => new.fold(x, |x, dim| repeat_dim(x, dim, wide[dim])),
                }
            })
        };
        vec![form(true), form(false)]
    }

    /// Each dropped axis where it lies, and all of them moved last. Then, since Burn's maximum has
    /// another gradient at ties, the mean of the elements that tie.
    fn reductions(&self, reduce: Reduce) -> Vec<Step> {
        let reorder = self.reorder();
        let [narrow, wide] = [true, false].map(|only| self.shape(&self.left, only));
        let results: usize = narrow.iter().product();
        let terms = wide.iter().product::<usize>() / results.max(1);
        let in_place: Step = Box::new(move |x| {
            let dropped = (0..wide.len()).filter(|&dim| narrow[dim] != wide[dim]);
            reorder(dropped.fold(x.reshape(&wide[..]), |x, dim| reduce_dim(x, reduce, dim)))
        });
        let moved_last = |then: fn(Any, Reduce) -> Any| -> Step {
            let dropped = self.left.iter().filter(|i| !self.right.contains(i));
            let order: Vec<_> = self.right.iter().chain(dropped).copied().collect();
            let rows = permutation(&self.lens, self.left.clone(), &order);
            Box::new(move |x| then(rows(x).reshape([results, terms]), reduce))
        };
        let mut forms = vec![in_place, moved_last(|rows, reduce| reduce_dim(rows, reduce, 1))];
        forms.extend(matches!(reduce, Reduce::Max | Reduce::Min).then(|| moved_last(mean_of_ties)));
        forms
    }
}

fn repeat_dim(x: Any, dim: usize, times: usize) -> Any {
    let repeat = match x.dtype() {
        DType::Bool(_) => Dispatch::bool_repeat_dim,
        dtype if dtype.is_float() => Dispatch::float_repeat_dim,
        _ => Dispatch::int_repeat_dim,
    };
    Any(repeat(x.0, dim, times))
}

fn reduce_dim(x: Any, reduce: Reduce, dim: usize) -> Any {
    let along: fn(DispatchTensor, usize) -> DispatchTensor = match (x.dtype(), reduce) {
        (DType::Bool(_), Reduce::Max) => Dispatch::bool_any_dim,
        (DType::Bool(_), _) => Dispatch::bool_all_dim,
        (_, Reduce::Mean) => Dispatch::float_mean_dim,
        (dtype, Reduce::Max) if dtype.is_float() => Dispatch::float_max_dim,
        (dtype, Reduce::Min) if dtype.is_float() => Dispatch::float_min_dim,
        (dtype, _) if dtype.is_float() => Dispatch::float_sum_dim,
        (_, Reduce::Max) => Dispatch::int_max_dim,
        (_, Reduce::Min) => Dispatch::int_min_dim,
        _ => Dispatch::int_sum_dim,
    };
    Any(along(x.0, dim))
}

fn mean_of_ties(rows: Any, reduce: Reduce) -> Any {
    let (dtype, bools) = (rows.dtype(), rows.device().settings().bool_dtype);
    if !dtype.is_float() {
        return reduce_dim(rows, reduce, 1);
    }
    let values = Any(Dispatch::float_detach(rows.0.clone()));
    let extreme = reduce_dim(values.clone(), reduce, 1).expand(rows.shape());
    let ties = Dispatch::float_equal(values.0, extreme.0, bools);
    let ties = Dispatch::bool_into_float(ties, dtype.into());
    let sum = Dispatch::float_sum_dim(Dispatch::float_mul(rows.0, ties.clone()), 1);
    Any(Dispatch::float_div(sum, Dispatch::float_sum_dim(ties, 1)))
}

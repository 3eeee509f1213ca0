//! Times an op together with each op that may follow it, since a view only puts its cost off.

use std::hint::black_box;

use anyhow::{Context, Result};
use burn::{
    backend::{
        Dispatch,
        ops::{ActivationOps, FloatTensorOps, ModuleOps},
    },
    tensor::{Device, ops::ConvOptions},
};

use crate::{
    copy, report,
    support::{catch, tensor::Any},
    timing::{self, Job},
    workload::{Method, Workload},
};

/// Beside the next op on a dense tensor, the two together may take this many copies of the result.
const COPIES: f64 = 3.0;
/// The columns of the matrix that is multiplied with, and the channels of the convolution.
const FEATURES: usize = 32;

type Follower = Box<dyn Fn(Any) -> Any>;

/// The ops that may follow a result like this one.
fn followers(like: &Any) -> Vec<(&'static str, Follower)> {
    let (shape, rank) = (like.shape().to_vec(), like.shape().len());
    let ones = |shape: &[usize]| {
        Dispatch::float_ones(shape.into(), like.device().as_dispatch(), like.dtype().into())
    };
    let last = shape[rank - 1];
    let (bias, other) = (ones(&[&vec![1; rank - 1][..], &[last]].concat()), ones(&shape));
    let flat = [like.shape().num_elements()];
    let mut followers: Vec<(_, Follower)> = vec![
        ("* 2", Box::new(|y| Any(Dispatch::float_mul_scalar(y.0, 2.into())))),
        ("+ bias", Box::new(move |y| Any(Dispatch::float_add(y.0, bias.clone())))),
        ("+ tensor", Box::new(move |y| Any(Dispatch::float_add(y.0, other.clone())))),
        ("relu", Box::new(|y| Any(Dispatch::relu(y.0)))),
        ("sum", Box::new(move |y| Any(Dispatch::float_sum_dim(y.0, rank - 1)))),
        ("reshape", Box::new(move |y| y.reshape(flat))),
    ];
    if rank >= 2 {
        let weights = ones(&[&vec![1; rank - 2][..], &[last, FEATURES]].concat());
        followers
            .push(("matmul", Box::new(move |y| Any(Dispatch::float_matmul(y.0, weights.clone())))));
    }
    if rank == 4 {
        let (weights, options) =
            (ones(&[FEATURES, shape[1], 1, 1]), ConvOptions::new([1; 2], [0; 2], [1; 2], 1));
        let conv = move |y: Any| Any(Dispatch::conv2d(y.0, weights.clone(), None, options.clone()));
        followers.push(("conv", Box::new(conv)));
    }
    followers
}

/// Prints a row for each workload with a float result and each follower, and then the summary.
pub fn run(workloads: &[Workload], device: &Device, method: &Method) -> Result<()> {
    report::line([
        "workload",
        "then",
        "ours us",
        "stock us",
        "dense us",
        "copy us",
        "vs stock",
        "of budget",
        "",
    ]);
    let (mut against_stock, mut against_budget) = (Vec::new(), Vec::new());
    for workload in workloads {
        let Some(dtype) = workload.dtype(device).filter(|dtype| dtype.is_float()) else { continue };
        let (subject, inputs) = (workload.subject(dtype, device), workload.inputs(dtype, device));
        let results = catch(|| subject.apply(&inputs)).ok().with_context(|| workload.id.clone())?;
        let shapes: Vec<_> = results.iter().map(|y| y.shape().to_vec()).collect();
        let mut forms = subject.stock(&inputs, (&workload.shapes[0], &shapes), device);
        forms.retain(|form| !method.no_stock && catch(|| form(&inputs)).is_ok());
        forms.insert(0, subject.ours());
        let dense: Vec<_> = results.iter().map(|y| Any::from_data(y.data(), device)).collect();
        let bytes = results.iter().map(|y| y.shape().num_elements() * dtype.size()).sum();
        let copies = copy::ways(device, &[bytes], 1);

        // Of several results, the first is followed up.
        for (name, follower) in followers(&results[0]) {
            let mut jobs: Vec<Job> =
                vec![Box::new(|| Box::new(black_box(follower(dense[0].clone()))))];
            for form in &forms {
                jobs.push(Box::new(|| Box::new(black_box(follower(form(&inputs).swap_remove(0))))));
            }
            copies.iter().for_each(|copy| jobs.push(Box::new(|| copy(0))));
            let times = timing::medians(device, &jobs, &method.effort, method.queued(2 * bytes));
            let best = |times: &[f64]| times.iter().copied().reduce(f64::min);
            let (dense, ours, stock) = (times[0], times[1], best(&times[2..=forms.len()]));
            let copy = best(&times[1 + forms.len()..]).expect("a way to copy");
            let (ratio, budget) = (stock.map(|stock| stock / ours), ours / (dense + COPIES * copy));
            let [ours, stock, dense, copy] =
                [Some(ours), stock, Some(dense), Some(copy)].map(|us| report::cell(us, 0, ""));
            let [shown, share] = [ratio, Some(budget)].map(|ratio| report::cell(ratio, 2, "x"));
            report::line([&workload.id, name, &ours, &stock, &dense, &copy, &shown, &share, ""]);
            let row = format!("{} {name}", workload.id);
            against_stock.extend(ratio.map(|ratio| (ratio, row.clone())));
            against_budget.push((1.0 / budget, row));
        }
    }
    println!();
    report::describe("against stock", "x", against_stock);
    report::describe("against the next op on a dense tensor and three copies", "x", against_budget);
    Ok(())
}

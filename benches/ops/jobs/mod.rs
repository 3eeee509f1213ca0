//! Times whole steps of a training run, with our ops and with stock Burn. `compare.py` adds PyTorch.

mod loader;
mod side;
mod steps;

use std::hint::black_box;

use anyhow::{Context, Result};
use burn::tensor::Device;
use serde::Serialize;

use self::side::Side;
use crate::{
    check, report,
    support::tensor::Any,
    timing::{self, Job},
    workload::Method,
};

/// A step whose inputs are ready. It returns its result, and then any gradients.
type Step = Box<dyn Fn(&Side) -> Vec<Any>>;

struct WholeJob {
    id: &'static str,
    prepare: fn(&Device) -> Step,
    /// How far two right results can lie apart.
    tolerance: f64,
}

const JOBS: [WholeJob; 4] = [
    WholeJob { id: "imagenet-loader", prepare: loader::prepare, tolerance: loader::TOLERANCE },
    WholeJob { id: "swin-block", prepare: steps::swin_block, tolerance: 1e-3 },
    WholeJob { id: "unet-decoder", prepare: steps::unet_decoder, tolerance: 1e-3 },
    WholeJob { id: "vocoder", prepare: steps::vocoder, tolerance: 1e-3 },
];

#[derive(Serialize)]
pub struct JobRow {
    id: &'static str,
    tolerance: f64,
    ours_us: f64,
    stock_us: f64,
    /// The step's ops that only move data, each by itself, forward and backward.
    our_moves_us: Option<f64>,
    stock_moves_us: Option<f64>,
}

/// Runs the jobs whose id contains `filter`.
pub fn run(filter: &str, device: &Device, method: &Method) -> Result<Vec<JobRow>> {
    report::line([
        "job",
        "",
        "ours us",
        "stock us",
        "vs stock",
        "our moves",
        "theirs",
        "vs stock",
        "",
    ]);
    let jobs = JOBS.iter().filter(|job| job.id.contains(filter));
    jobs.map(|job| job.measure(device, method).context(job.id)).collect()
}

impl WholeJob {
    fn measure(&self, device: &Device, method: &Method) -> Result<JobRow> {
        let (step, sides) = ((self.prepare)(device), [Side::new(true), Side::new(false)]);
        let [ours, stock] = sides.each_ref().map(|side| check::read(&side.record(&step)));
        check::agree(&ours, &stock, self.tolerance)?;
        if let Some(folder) = &method.dump {
            check::dump(&ours, &folder.join(self.id))?;
        }

        let mut jobs: Vec<Job> = Vec::new();
        sides.iter().for_each(|side| jobs.push(Box::new(|| Box::new(black_box(step(side))))));
        for side in sides.iter().filter(|side| side.has_moves()) {
            jobs.push(Box::new(|| Box::new(black_box(side.moves_alone()))));
        }
        let times = timing::medians(device, &jobs, &method.effort, 1);
        let [ours_us, stock_us] = [times[0], times[1]];
        let [our_moves_us, stock_moves_us] = [2, 3].map(|at| times.get(at).copied());
        let [a, b, c, d] = [Some(ours_us), Some(stock_us), our_moves_us, stock_moves_us]
            .map(|us| report::cell(us, 0, ""));
        let gains =
            [Some(stock_us / ours_us), our_moves_us.zip(stock_moves_us).map(|(a, b)| b / a)];
        let [whole, moves] = gains.map(|gain| report::cell(gain, 2, "x"));
        report::line([self.id, "", &a, &b, &whole, &c, &d, &moves, ""]);
        let Self { id, tolerance, .. } = *self;
        Ok(JobRow { id, tolerance, ours_us, stock_us, our_moves_us, stock_moves_us })
    }
}

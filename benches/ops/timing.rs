//! Times several jobs in turn, so that a slow spell of the machine hits them all.

use std::{
    any::Any,
    time::{Duration, Instant},
};

use burn::tensor::Device;

use crate::copy::is_gpu;

/// Runs once, and returns its results.
pub type Job<'a> = Box<dyn Fn() -> Box<dyn Any> + 'a>;

/// A sample repeats its job for about this long.
const SAMPLE: Duration = Duration::from_millis(4);
const FEWEST_SAMPLES: usize = 3;
/// A longer run gains nothing from warm caches.
const WARMED_UP_BELOW: Duration = Duration::from_millis(50);
/// A GPU idles while a sample's first launches are recorded, and during its sync, so its samples
/// are longer.
const GPU_SAMPLE: Duration = Duration::from_millis(16);

/// How long to keep timing.
#[derive(clap::Args)]
pub struct Effort {
    /// The samples that a median is taken of.
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// A form whose samples add up to this many milliseconds stops at three of them.
    #[arg(long, default_value_t = 500)]
    budget_ms: u64,
}

/// The median microseconds of each job. On a GPU, at most `queued` runs' results are alive at once.
pub fn medians(device: &Device, jobs: &[Job], effort: &Effort, queued: usize) -> Vec<f64> {
    let budget = Duration::from_millis(effort.budget_ms);
    let gpu = is_gpu(device);
    let (most, long_enough) = if gpu { (queued, GPU_SAMPLE) } else { (usize::MAX, SAMPLE) };
    let sample = |job: &Job, runs: usize| {
        let start = Instant::now();
        if gpu {
            // Fusion may skip work whose result has been dropped.
            let results: Vec<_> = (0..runs).map(|_| job()).collect();
            device.sync().expect("the device works");
            let elapsed = start.elapsed();
            drop(results);
            return elapsed;
        }
        (0..runs).for_each(|_| drop(job()));
        start.elapsed()
    };
    let runs_per_sample = |job| {
        let mut runs = 1;
        sample(job, runs);
        // The first sample of a length may pay for new memory.
        while runs < most && (0..2).any(|_| sample(job, runs) < long_enough) {
            runs = most.min(2 * runs);
        }
        runs
    };
    let runs: Vec<_> = jobs.iter().map(runs_per_sample).collect();
    let mut samples = vec![Vec::<Duration>::new(); jobs.len()];
    for _ in 0..effort.rounds {
        for ((job, &runs), samples) in jobs.iter().zip(&runs).zip(&mut samples) {
            if samples.len() < FEWEST_SAMPLES || samples.iter().sum::<Duration>() < budget {
                // The job before left the caches and the allocator in its own state.
                if runs > 1 || samples.last().is_none_or(|last| *last < WARMED_UP_BELOW) {
                    sample(job, 1);
                }
                samples.push(sample(job, runs));
            }
        }
    }
    let median = |(mut samples, runs): (Vec<Duration>, usize)| {
        samples.sort();
        samples[samples.len() / 2].as_secs_f64() * 1e6 / runs as f64
    };
    samples.into_iter().zip(runs).map(median).collect()
}

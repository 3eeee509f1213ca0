//! Times several jobs in turn, so that a slow spell of the machine hits them all.

use std::{
    any::Any,
    time::{Duration, Instant},
};

use burn::tensor::Device;

use crate::copy::is_gpu;

/// Runs once, and returns its results.
pub type Job<'a> = Box<dyn Fn() -> Box<dyn Any> + 'a>;

const ROUNDS: usize = 15;
/// A sample repeats its job for about this long.
const SAMPLE: Duration = Duration::from_millis(4);
/// A job that has used this much time sits out most rounds.
const BUDGET: Duration = Duration::from_millis(500);
const FEWEST_SAMPLES: usize = 3;
/// On a GPU, a sample's results stay alive until its sync. This bounds their memory.
const QUEUED_BYTES: usize = 1 << 30;

/// The median microseconds of each job, which allocates about `bytes`.
pub fn medians(device: &Device, jobs: &[Job], bytes: usize) -> Vec<f64> {
    let gpu = is_gpu(device);
    let most = if gpu { (QUEUED_BYTES / bytes.max(1)).clamp(1, 256) } else { usize::MAX };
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
        while runs < most && sample(job, runs) < SAMPLE {
            runs = most.min(2 * runs);
        }
        runs
    };
    let runs: Vec<_> = jobs.iter().map(runs_per_sample).collect();
    let mut samples = vec![Vec::<Duration>::new(); jobs.len()];
    for _ in 0..ROUNDS {
        for ((job, &runs), samples) in jobs.iter().zip(&runs).zip(&mut samples) {
            if samples.len() < FEWEST_SAMPLES || samples.iter().sum::<Duration>() < BUDGET {
                // The job before left the caches and the allocator in its own state.
                if runs > 1 || samples.last().is_none_or(|last| *last < BUDGET / 10) {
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

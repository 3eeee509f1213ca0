//! Hands the model to Burn's trainer.

use std::{path::Path, sync::mpsc};

use anyhow::{Result, anyhow, bail};
use burn::{
    data::{dataloader::DataLoaderBuilder, dataset::InMemDataset},
    lr_scheduler::cosine::CosineAnnealingLrSchedulerConfig,
    optim::ModuleOptimizer,
    prelude::*,
    train::{ExecutionStrategy, Learner, MultiDeviceOptim, SupervisedTraining, metric::LossMetric},
};

use crate::{
    data::{self, Pair, PatchBatcher},
    model::Espcn,
    progress::Progress,
};

#[derive(Clone, Copy)]
pub struct Schedule {
    pub epochs: usize,
    /// Batches in an epoch, over all devices.
    pub steps: usize,
    pub batch: usize,
    pub rate: f64,
    pub stock: bool,
}

/// Returns the trained model and each batch's loss. Burn logs its metrics under `dir`.
pub fn run(
    photos: &[Pair],
    devices: &[Device],
    schedule: &Schedule,
    optimizer: ModuleOptimizer,
    dir: impl AsRef<Path>,
) -> Result<(Espcn, Vec<f64>)> {
    let Schedule { epochs, steps, batch, rate, stock } = *schedule;
    let loader = |batches: usize, seed| {
        let patches = InMemDataset::new(data::patches(photos, batches * batch, seed));
        DataLoaderBuilder::new(PatchBatcher { stock })
            .batch_size(batch)
            .shuffle(seed)
            .build(patches)
    };
    let devices: Vec<_> = devices.iter().map(|device| device.clone().autodiff()).collect();
    let updates = epochs * steps.div_ceil(devices.len());
    let rates = CosineAnnealingLrSchedulerConfig::new(rate, updates)
        .init()
        .map_err(|reason| anyhow!(reason))?;
    let learner = Learner::new(Espcn::new(stock, &devices[0]), optimizer, rates);

    let (losses, curve) = mpsc::channel();
    let result = SupervisedTraining::new(dir, loader(steps, 1), loader(1, 2))
        .metrics((LossMetric::new(),))
        .renderer(Box::new(Progress::new(losses)))
        .with_application_logger(None)
        .with_training_strategy(
            ExecutionStrategy::multi(devices, MultiDeviceOptim::OptimMainDevice).into(),
        )
        .num_epochs(epochs)
        .launch(learner);
    if let Some(error) = result.error {
        bail!("training failed: {error}");
    }
    Ok((result.model, curve.try_iter().collect()))
}

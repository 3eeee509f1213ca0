//! Prints a line for each epoch.

use std::{sync::mpsc::Sender, time::Instant};

use burn::train::{
    logger::{EvaluationProgressLogger, TrainingProgressLogger},
    metric::MetricDefinition,
    renderer::{
        EvaluationName, MetricState, MetricsRenderer, MetricsRendererEvaluation,
        MetricsRendererTraining,
    },
};

pub struct Progress {
    /// Gets each batch's loss.
    curve: Sender<f64>,
    /// The losses of this epoch so far.
    losses: Vec<f64>,
    started: Instant,
    epoch: usize,
    epochs: usize,
}

impl Progress {
    pub fn new(curve: Sender<f64>) -> Self {
        Self { curve, losses: Vec::new(), started: Instant::now(), epoch: 0, epochs: 0 }
    }
}

impl MetricsRendererTraining for Progress {
    fn update_train(&mut self, state: MetricState) {
        if let MetricState::Numeric(_, Some(loss)) = state {
            self.losses.push(loss.current());
        }
    }

    fn update_valid(&mut self, _: MetricState) {}
}

impl TrainingProgressLogger for Progress {
    fn start(&mut self, epochs: usize, _: usize, _: Option<usize>, _: Option<&str>) {
        self.epochs = epochs;
    }

    fn start_split(&mut self, _: &str, _: usize) {
        self.started = Instant::now();
    }

    fn end_split(&mut self) {
        if self.losses.is_empty() {
            return;
        }
        let steps = self.losses.len() as f64;
        let (loss, time) =
            (self.losses.iter().sum::<f64>() / steps, self.started.elapsed().div_f64(steps));
        self.epoch += 1;
        println!("epoch {}/{}: loss {loss:.5}, {time:.1?} a step", self.epoch, self.epochs);
        self.losses
            .drain(..)
            .for_each(|loss| self.curve.send(loss).expect("the caller is waiting"));
    }

    fn update_split(&mut self, _: usize) {}
    fn update_epoch(&mut self, _: usize) {}
    fn end(&mut self) {}
    fn log_event_training(&mut self, _: String) {}
}

impl MetricsRenderer for Progress {
    fn manual_close(&mut self) {}
    fn register_metric(&mut self, _: MetricDefinition) {}
}

// Burn asks these of every renderer, but this example runs no evaluator.
impl MetricsRendererEvaluation for Progress {
    fn update_test(&mut self, _: EvaluationName, _: MetricState) {}
}

impl EvaluationProgressLogger for Progress {
    fn start_global_progress(&mut self, _: usize) {}
    fn start_test(&mut self, _: &str, _: usize) {}
    fn update_test_progress(&mut self, _: usize) {}
    fn end_test(&mut self) {}
    fn end_global_progress(&mut self) {}
    fn log_event_evaluation(&mut self, _: String) {}
}

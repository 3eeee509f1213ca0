//! One workload: its inputs, the check that ours and stock agree, and its timings.

use std::{cell::Cell, hint::black_box};

use anyhow::{Result, ensure};
use burn::{
    backend::{Dispatch, ops::FloatTensorOps},
    tensor::{DType, Device, TensorData},
};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    copy, memory,
    report::Row,
    stock::{self, Form},
    support::{self, catch, op::Op, tensor::Any},
    timing::{self, Job},
};

/// On a GPU, inputs take turns until they add up to this, so that none stays in the L2 cache.
const BEYOND_GPU_CACHE: usize = 128 << 20;
const MOST_INPUT_SETS: usize = 16;

/// How a workload is measured.
#[derive(clap::Args)]
pub struct Method {
    /// Leave out stock Burn, which takes most of the time.
    #[arg(long)]
    no_stock: bool,
    /// The samples that a median is taken of.
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// On a GPU, the MiB of results that may be queued between two syncs. A fast card needs many.
    #[arg(long, default_value_t = 1024)]
    queued_mib: usize,
}

#[derive(Deserialize)]
pub struct Workload {
    pub id: String,
    pub op: String,
    pub args: Value,
    pub dtype: String,
    pub shapes: Vec<Vec<usize>>,
    pub backward: bool,
    /// Whether the inputs keep axis 1 last in memory.
    #[serde(default)]
    pub permuted: bool,
    /// Whether elementwise ops come before and after.
    #[serde(skip)]
    pub chain: bool,
}

impl Workload {
    /// Grows the first axis.
    pub fn scaled(mut self, scale: usize) -> Self {
        let listed = self.args["dim"] == 0 && self.args["counts"].is_array();
        if scale > 1 && listed {
            let counts = self.args["counts"].as_array().expect("a list");
            self.args["counts"] =
                counts.iter().cycle().take(scale * counts.len()).cloned().collect();
        }
        self.shapes.iter_mut().for_each(|shape| shape[0] *= scale);
        self
    }

    fn inputs(&self, dtype: DType, device: &Device) -> Vec<Any> {
        let input = |shape: &Vec<usize>| {
            let mut stored = shape.clone();
            let mut axes: Vec<_> = (0..shape.len()).collect();
            if self.permuted {
                stored[1..].rotate_left(1);
                axes[1..].rotate_right(1);
            }
            let values = (0..shape.iter().product()).map(|i: usize| (i * 7 % 113) as u8).collect();
            let x = Any::from_data(TensorData::new(values, stored).convert_dtype(dtype), device);
            let x = if self.permuted { x.permute(&axes) } else { x };
            if device.is_autodiff() { x.require_grad() } else { x }
        };
        self.shapes.iter().map(input).collect()
    }

    pub fn measure(&self, plain: &Device, backward: bool, method: &Method) -> Result<Row> {
        let mut row = Row::new(&self.id, backward);
        let Some(dtype) = support::dtype(&self.dtype, plain) else {
            return Ok(row);
        };
        let device = if backward { plain.clone().autodiff() } else { plain.clone() };
        let op = Op::parse(&self.op, &self.args);
        let sizes: Vec<usize> = self
            .shapes
            .iter()
            .map(|shape| shape.iter().product::<usize>() * dtype.size())
            .collect();
        let sets = match copy::is_gpu(plain) {
            true => {
                BEYOND_GPU_CACHE.div_ceil(sizes.iter().sum::<usize>().max(1)).min(MOST_INPUT_SETS)
            }
            false => 1,
        };
        let inputs: Vec<_> = (0..sets).map(|_| self.inputs(dtype, &device)).collect();
        let turn = Cell::new(0);
        let run = |form: &Form| {
            let inputs = &inputs[turn.replace(turn.get() + 1) % sets];
            let around = |x: Any| match self.chain && x.dtype().is_float() {
                true => Any(Dispatch::float_add_scalar(
                    Dispatch::float_mul_scalar(x.0, 0.5.into()),
                    1.into(),
                )),
                false => x,
            };
            let y = around(form(around(inputs[0].clone()), inputs.get(1).cloned()));
            let mut results = if backward { y.clone().gradients(None, inputs) } else { Vec::new() };
            // Fusion would skip a forward pass whose result nothing holds.
            results.push(y);
            results
        };

        let elementwise = matches!(op, Op::Normalize(..) | Op::SliceSum(..));
        let mut ours: Form = Box::new(|x, other| op.apply(x, other));
        // Fusion would join queued calls of these into one kernel, which reads their input once.
        if elementwise && copy::is_gpu(plain) && !self.chain {
            ours = stock::materialised(ours);
        }
        let y = ours(inputs[0][0].clone(), inputs[0].get(1).cloned());
        let (shape, result) = (y.shape(), y.dtype());
        drop(y);
        let mut forms = if !method.no_stock {
            stock::forms(&op, &self.shapes[0], dtype, &device)
        } else {
            Vec::new()
        };
        // In a chain the next op takes a view as it is, and a reshape would end its fusion.
        if !self.chain {
            forms = forms.into_iter().map(stock::materialised).collect();
        }
        // A form that this backend cannot run is no candidate.
        forms.retain(|form| catch(|| run(form)[0].data()).is_ok());
        for form in &forms {
            run(&ours).iter().zip(run(form)).try_for_each(|(ours, stock)| agree(ours, &stock))?;
        }

        let written = shape.num_elements() * result.size();
        let read = if sizes.len() == 2 { 2 * written } else { sizes[0] };
        let mut copied = vec![written.max((read + written) / 2)];
        if backward {
            // The gradient of a sum's first input is the seed itself, and is not written again.
            let gradient = sizes[sizes.len() - 1];
            copied.push(gradient.max((written + gradient) / 2));
        }
        let copies = copy::ways(plain, &copied, sets);
        let seed = || {
            backward
                .then(|| Dispatch::float_ones(shape.clone(), plain.as_dispatch(), result.into()))
        };

        let mut jobs: Vec<Job> = Vec::new();
        for form in [&ours].into_iter().chain(&forms) {
            jobs.push(Box::new(|| Box::new(black_box(run(form)))));
        }
        for copy in &copies {
            jobs.push(Box::new(|| {
                Box::new(black_box((copy(0), seed(), backward.then(|| copy(1)))))
            }));
        }
        row.queued = ((method.queued_mib << 20) / copied.iter().sum::<usize>().max(1)).max(1);
        let times = timing::medians(plain, &jobs, method.rounds, row.queued);
        let best = |times: &[f64]| times.iter().copied().reduce(f64::min);
        (row.ours_us, row.stock_us) = (Some(times[0]), best(&times[1..=forms.len()]));
        row.copy_us = best(&times[1 + forms.len()..]);
        row.bytes = read + written;

        if !backward && !copy::is_gpu(plain) {
            row.peak = Some(memory::peak(|| run(&ours)) as f64 / written as f64);
            if elementwise {
                let (x, other) = (self.inputs(dtype, plain).remove(0), inputs[0].get(1).cloned());
                row.peak_in_place = Some(memory::peak(|| ours(x, other)) as f64 / written as f64);
            }
        }
        Ok(row)
    }
}

fn agree(ours: &Any, stock: &Any) -> Result<()> {
    ensure!(
        ours.shape() == stock.shape(),
        "ours has shape {}, and stock {}",
        ours.shape(),
        stock.shape()
    );
    let tolerance = if ours.dtype().size() == 2 { 2e-2 } else { 1e-5 };
    let (ours, stock) = (ours.data(), stock.data());
    if ours.as_bytes() != stock.as_bytes() {
        for (i, (ours, stock)) in ours.iter::<f64>().zip(stock.iter::<f64>()).enumerate() {
            ensure!(
                (ours - stock).abs() <= tolerance * stock.abs().max(1.0),
                "at {i}, ours is {ours} and stock {stock}"
            );
        }
    }
    Ok(())
}

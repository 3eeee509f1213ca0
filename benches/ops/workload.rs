//! One workload: its inputs, the check that ours and stock agree, and its timings.

use std::{
    cell::{Cell, LazyCell},
    hint::black_box,
    path::PathBuf,
};

use anyhow::Result;
use burn::{
    backend::{Dispatch, ops::FloatTensorOps},
    tensor::{DType, Device, TensorData},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    check, copy, memory,
    report::Row,
    stock::{self, Form},
    support::{self, catch, op::Op, tensor::Any},
    timing::{self, Effort, Job},
    views::{Materialise, materialised},
};

/// On a GPU, inputs take turns until they add up to this, so that none stays in the L2 cache.
const BEYOND_GPU_CACHE: usize = 128 << 20;
const MOST_INPUT_SETS: usize = 16;
/// In memory order, element `i` of an input is `7 * i % PERIOD`. The peers use the same values.
const PERIOD: usize = 113;

/// How a workload is measured.
#[derive(clap::Args)]
pub struct Method {
    /// Leave out stock Burn, which takes most of the time.
    #[arg(long)]
    no_stock: bool,
    #[command(flatten)]
    effort: Effort,
    /// On a GPU, the MiB of results that may be queued between two syncs. A fast card needs many.
    #[arg(long, default_value_t = 1024)]
    queued_mib: usize,
    /// Write our results into this folder, as `ID/forward` and `ID/backward`.
    #[arg(long)]
    dump: Option<PathBuf>,
}

#[derive(Deserialize, Serialize)]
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
            let period: Vec<_> = (0..PERIOD).map(|i| (7 * i % PERIOD) as u8).collect();
            let len: usize = shape.iter().product();
            let mut values = period.repeat(len.div_ceil(PERIOD));
            values.truncate(len);
            let x = Any::from_data(TensorData::new(values, stored).convert_dtype(dtype), device);
            let x = if self.permuted { x.permute(&axes) } else { x };
            if device.is_autodiff() { x.require_grad() } else { x }
        };
        self.shapes.iter().map(input).collect()
    }

    /// The form's output, and with `backward` the inputs' gradients after it.
    fn run(
        &self,
        form: &Form,
        inputs: &[Any],
        backward: bool,
        materialise: Materialise,
    ) -> Vec<Any> {
        let around = |x: Any| match self.chain && x.dtype().is_float() {
            true => Any(Dispatch::float_add_scalar(
                Dispatch::float_mul_scalar(x.0, 0.5.into()),
                1.into(),
            )),
            false => x,
        };
        let y = around(form(around(inputs[0].clone()), inputs.get(1).cloned()));
        // Fusion would skip a forward pass whose result nothing holds.
        let mut results = vec![if materialise.output { materialised(y) } else { y }];
        if backward {
            let gradients = results[0].clone().gradients(None, inputs).into_iter();
            results
                .extend(gradients.map(|x| if materialise.gradients { materialised(x) } else { x }));
        }
        results
    }

    /// Flex, with autodiff if `device` has it, and this workload's inputs there.
    fn on_flex(&self, device: &Device) -> (Device, Vec<Any>) {
        let flex = support::device("flex");
        let dtype = support::dtype(&self.dtype, &flex).expect("Flex has every dtype");
        let flex = if device.is_autodiff() { flex.autodiff() } else { flex };
        let inputs = self.inputs(dtype, &flex);
        (flex, inputs)
    }

    /// What must be materialised of a form's results.
    fn strided(&self, results: &[Any]) -> Materialise {
        // In a chain the next op takes a view as it is, and a reshape would end its fusion.
        match self.chain {
            true => Materialise::NONE,
            false => Materialise::strided(results, self.permuted),
        }
    }

    /// The stock forms that run on this device and agree with our results.
    fn stock_forms<'a>(
        &'a self,
        op: &'a Op,
        inputs: &[Any],
        device: &Device,
        ours: &[TensorData],
    ) -> Result<Vec<(Form<'a>, Materialise)>> {
        let forms = |inputs: &[Any], device: &Device| {
            stock::forms(op, &self.shapes[0], inputs[0].dtype(), device)
        };
        let attempt = |form: &Form, inputs: &[Any]| {
            catch(|| {
                let results = self.run(form, inputs, device.is_autodiff(), Materialise::NONE);
                let verdict = check::agree(ours, &check::read(&results));
                (results, verdict)
            })
        };
        let flex_agrees = LazyCell::new(|| {
            let (flex, inputs) = self.on_flex(device);
            forms(&inputs, &flex)
                .iter()
                .any(|form| matches!(attempt(form, &inputs), Ok((_, Ok(())))))
        });
        let mut kept = Vec::new();
        for (index, form) in forms(inputs, device).into_iter().enumerate() {
            match attempt(&form, inputs) {
                // A GPU's views cannot be told from its results.
                Ok((_, Ok(()))) if copy::is_gpu(&device.clone().inner()) && !self.chain => {
                    kept.push((form, Materialise::ALL))
                }
                Ok((results, Ok(()))) => kept.push((form, self.strided(&results))),
                Ok((_, Err(error))) if *flex_agrees => {
                    eprintln!(
                        "{}: stock form {index} is left out, as Flex sides with ours: {error}",
                        self.id
                    );
                }
                Ok((_, Err(error))) => {
                    return Err(error.context("no stock form on Flex agrees with ours"));
                }
                // A form that this backend cannot run is no candidate.
                Err(_) => {}
            }
        }
        Ok(kept)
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
        let run = |(form, materialise): &(Form, Materialise)| {
            self.run(form, &inputs[turn.replace(turn.get() + 1) % sets], backward, *materialise)
        };

        let elementwise = matches!(op, Op::Normalize(..) | Op::SliceSum(..));
        let form: Form = Box::new(|x, other| op.apply(x, other));
        let results = self.run(&form, &inputs[0], backward, Materialise::NONE);
        let materialise = if copy::is_gpu(plain) {
            // A plan gives a view on every backend or on none.
            let (_, inputs) = self.on_flex(&device);
            let views = self.strided(&self.run(&form, &inputs, backward, Materialise::NONE));
            // Fusion would join queued calls of these into one kernel, which reads their input once.
            Materialise { output: views.output || elementwise && !self.chain, ..views }
        } else {
            self.strided(&results)
        };
        let ours = (form, materialise);
        let (shape, result) = (results[0].shape(), results[0].dtype());
        let values = LazyCell::new(move || check::read(&results));
        if let Some(folder) = &method.dump {
            let pass = if backward { "backward" } else { "forward" };
            check::dump(&values, &folder.join(&self.id).join(pass))?;
        }
        let forms = match method.no_stock {
            true => Vec::new(),
            false => self.stock_forms(&op, &inputs[0], &device, &values)?,
        };
        drop(values);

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
        let times = timing::medians(plain, &jobs, &method.effort, row.queued);
        let best = |times: &[f64]| times.iter().copied().reduce(f64::min);
        (row.ours_us, row.stock_us) = (Some(times[0]), best(&times[1..=forms.len()]));
        row.copy_us = best(&times[1 + forms.len()..]);
        row.bytes = read + written;

        if !backward && !copy::is_gpu(plain) {
            row.peak = Some(memory::peak(|| run(&ours)) as f64 / written as f64);
            if elementwise {
                let (x, other) = (self.inputs(dtype, plain).remove(0), inputs[0].get(1).cloned());
                row.peak_in_place = Some(memory::peak(|| ours.0(x, other)) as f64 / written as f64);
            }
        }
        Ok(row)
    }
}

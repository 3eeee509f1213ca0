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
    seeds,
    stock::ManyForm,
    support::{self, batch::host_dtype, catch, op::Op, subject::Subject, tensor::Any},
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
    pub no_stock: bool,
    #[command(flatten)]
    pub effort: Effort,
    /// On a GPU, the MiB of results that may be queued between two syncs. A fast card needs many.
    #[arg(long, default_value_t = 1024)]
    queued_mib: usize,
    /// Write our results into this folder, as `ID/forward` and `ID/backward`.
    #[arg(long)]
    pub dump: Option<PathBuf>,
}

impl Method {
    /// On a GPU, how many runs whose results take these bytes may be queued.
    pub fn queued(&self, bytes: usize) -> usize {
        ((self.queued_mib << 20) / bytes.max(1)).max(1)
    }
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
    /// Grows the first axis, or the list of a batch's items.
    pub fn scaled(mut self, scale: usize) -> Self {
        let lists: &[&str] = match &self.op[..] {
            "image_windows" => &["crops", "resized", "origins", "mirror"],
            "repeat_rows" => &["counts"],
            "pad_packed" | "pack_padded" | "segment_reduce" => &["lengths"],
            "split" if self.args["dim"] == 0 => &["sizes"],
            _ if self.args["dim"] == 0 && self.args["counts"].is_array() => &["counts"],
            _ => &[],
        };
        for &key in lists {
            let Some(list) = self.args[key].as_array() else { continue };
            self.args[key] = list.iter().cycle().take(scale * list.len()).cloned().collect();
        }
        match &self.op[..] {
            "image_windows" | "pad_stack" => self.shapes = vec![self.shapes; scale].concat(),
            _ => self.shapes.iter_mut().for_each(|shape| shape[0] *= scale),
        }
        self
    }

    /// The inputs' dtype, unless the device would need it and lacks it.
    pub fn dtype(&self, device: &Device) -> Option<DType> {
        host_dtype(&self.op, &self.dtype).or(support::dtype(&self.dtype, device))
    }

    /// The inputs, with their axes in memory order.
    fn data(&self, dtype: DType) -> impl Iterator<Item = TensorData> {
        self.shapes.iter().map(move |shape| {
            let mut stored = shape.clone();
            if self.permuted {
                stored[1..].rotate_left(1);
            }
            let period: Vec<_> = (0..PERIOD).map(|i| (7 * i % PERIOD) as u8).collect();
            let len: usize = shape.iter().product();
            let mut values = period.repeat(len.div_ceil(PERIOD));
            values.truncate(len);
            TensorData::new(values, stored).convert_dtype(dtype)
        })
    }

    pub fn subject(&self, dtype: DType, device: &Device) -> Subject {
        Subject::parse(&self.op, &self.args, self.data(dtype), device)
    }

    /// The inputs that are tensors.
    pub fn inputs(&self, dtype: DType, device: &Device) -> Vec<Any> {
        let input = |data: TensorData| {
            let mut axes: Vec<_> = (0..data.shape().len()).collect();
            let mut x = Any::from_data(data, device);
            if self.permuted {
                axes[1..].rotate_right(1);
                x = x.permute(&axes);
            }
            if device.is_autodiff() { x.require_grad() } else { x }
        };
        match host_dtype(&self.op, &self.dtype) {
            Some(_) => Vec::new(),
            None => self.data(dtype).map(input).collect(),
        }
    }

    /// The form's results, and with `backward` the inputs' gradients after them.
    fn run(
        &self,
        form: &ManyForm,
        inputs: &[Any],
        backward: bool,
        materialise: Materialise,
    ) -> Vec<Any> {
        let around = |x: Any| match x.dtype().is_float() {
            true => Any(Dispatch::float_add_scalar(
                Dispatch::float_mul_scalar(x.0, 0.5.into()),
                1.into(),
            )),
            false => x,
        };
        let mut results = match self.chain {
            true => {
                let first = inputs.first().cloned().map(around).into_iter();
                let inputs: Vec<_> = first.chain(inputs.iter().skip(1).cloned()).collect();
                form(&inputs).into_iter().map(around).collect()
            }
            false => form(inputs),
        };
        if materialise.output {
            results = results.into_iter().map(materialised).collect();
        }
        // The results are kept, since fusion would skip a forward pass whose result nothing holds.
        if backward {
            // An identity returns its input, and Burn starts only one backward pass from a leaf.
            let root = match Dispatch::float_is_require_grad(&results[0].0) {
                true => results[0].clone().reshape(results[0].shape()),
                false => seeds::root(&results),
            };
            let gradients = root.gradients(None, inputs).into_iter();
            results
                .extend(gradients.map(|x| if materialise.gradients { materialised(x) } else { x }));
        }
        results
    }

    /// Flex, with autodiff if `device` has it, and this workload's op and inputs there.
    fn on_flex(&self, device: &Device) -> (Device, Subject, Vec<Any>) {
        let flex = support::device("flex");
        let dtype = support::dtype(&self.dtype, &flex).expect("Flex has every dtype");
        let flex = if device.is_autodiff() { flex.autodiff() } else { flex };
        let (subject, inputs) = (self.subject(dtype, &flex), self.inputs(dtype, &flex));
        (flex, subject, inputs)
    }

    /// How many of the results of [`run`](Self::run) come before the gradients.
    fn outputs(&self, results: &[Any], backward: bool) -> usize {
        results.len() - if backward { self.shapes.len() } else { 0 }
    }

    /// What must be materialised of a form's results.
    fn strided(&self, results: &[Any], backward: bool) -> Materialise {
        let outputs = self.outputs(results, backward);
        // In a chain the next op takes a view as it is, and a reshape would end its fusion.
        match self.chain {
            true => Materialise::NONE,
            false => Materialise::strided(results, outputs),
        }
    }

    /// Burn places a resize's outputs in f32, so its error grows with the length of the axis.
    fn tolerance(&self, subject: &Subject) -> f64 {
        let Subject::Op(Op::Resize(resizing)) = subject else { return 1e-5 };
        let shape = &self.shapes[0];
        let lens: usize = resizing.axes(shape.len()).iter().map(|&axis| shape[axis]).sum();
        1e-5 + (2 * PERIOD * lens) as f64 * f64::from(f32::EPSILON)
    }

    /// The stock forms that run on this device and agree with our results.
    fn stock_forms<'a>(
        &'a self,
        subject: &'a Subject,
        outputs: &'a [Vec<usize>],
        inputs: &[Any],
        device: &Device,
        ours: &[TensorData],
    ) -> Result<Vec<(ManyForm<'a>, Materialise)>> {
        let shapes = (&self.shapes[0][..], outputs);
        let attempt = |form: &ManyForm, inputs: &[Any]| {
            catch(|| {
                let results = self.run(form, inputs, device.is_autodiff(), Materialise::NONE);
                let verdict = check::agree(ours, &check::read(&results), self.tolerance(subject));
                (results, verdict)
            })
        };
        let flex_agrees = LazyCell::new(|| {
            let (flex, subject, inputs) = self.on_flex(device);
            subject
                .stock(&inputs, shapes, &flex)
                .iter()
                .any(|form| matches!(attempt(form, &inputs), Ok((_, Ok(())))))
        });
        let mut kept = Vec::new();
        for (index, form) in subject.stock(inputs, shapes, device).into_iter().enumerate() {
            match attempt(&form, inputs) {
                // A GPU's views cannot be told from its results.
                Ok((_, Ok(()))) if copy::is_gpu(&device.clone().inner()) && !self.chain => {
                    kept.push((form, Materialise::ALL))
                }
                Ok((results, Ok(()))) => {
                    kept.push((form, self.strided(&results, device.is_autodiff())))
                }
                Ok((_, Err(error))) if *flex_agrees => {
                    eprintln!(
                        "{}: stock form {index} is left out, as Flex sides with ours: {error}",
                        self.id
                    );
                }
                // Burn rounds the indices of a nearest resize in another way than PyTorch.
                Ok((_, Err(error))) if self.op == "resize" => {
                    eprintln!("{}: Burn's interpolate is left out: {error}", self.id);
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
        let Some(dtype) = self.dtype(plain) else {
            return Ok(row);
        };
        let device = if backward { plain.clone().autodiff() } else { plain.clone() };
        let subject = self.subject(dtype, &device);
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
        let run = |(form, materialise): &(ManyForm, Materialise)| {
            self.run(form, &inputs[turn.replace(turn.get() + 1) % sets], backward, *materialise)
        };

        let elementwise = matches!(subject, Subject::Op(Op::Normalize(..) | Op::SliceSum(..)));
        let form = subject.ours();
        let results = self.run(&form, &inputs[0], backward, Materialise::NONE);
        // On a CPU, our results are contiguous.
        let materialise = match copy::is_gpu(plain) && !self.chain {
            true if matches!(subject, Subject::Op(Op::Pattern(_))) => Materialise::ALL,
            // Fusion would join queued calls of these into one kernel, which reads their input once.
            true => Materialise { output: elementwise, gradients: false },
            false => Materialise::NONE,
        };
        let ours = (form, materialise);
        let outputs = self.outputs(&results, backward);
        let shapes: Vec<_> = results[..outputs].iter().map(|y| y.shape().to_vec()).collect();
        let result = results[0].dtype();
        let values = LazyCell::new(move || check::read(&results));
        if let Some(folder) = &method.dump {
            let pass = if backward { "backward" } else { "forward" };
            check::dump(&values, &folder.join(&self.id).join(pass))?;
        }
        let forms = match method.no_stock {
            true => Vec::new(),
            false => self.stock_forms(&subject, &shapes, &inputs[0], &device, &values)?,
        };
        drop(values);

        let written = shapes.iter().map(|shape| shape.iter().product::<usize>()).sum::<usize>()
            * result.size();
        let [read, read_again, gradient] = subject.traffic(&sizes, written);
        let mut copied = vec![written.max((read + written) / 2)];
        if backward {
            copied.push(gradient.max((read_again + gradient) / 2));
        }
        let copies = copy::ways(plain, &copied, sets);
        let seed = || {
            let ones = |shape: &Vec<usize>| {
                Dispatch::float_ones(shape[..].into(), plain.as_dispatch(), result.into())
            };
            backward.then(|| shapes.iter().map(ones).collect::<Vec<_>>())
        };
        // Images in host memory have to cross to a GPU, whatever is done with them there.
        let host =
            (inputs[0].is_empty() && copy::is_gpu(plain)).then(|| vec![1u32; read.div_ceil(4)]);
        let upload = || {
            let data = host.as_ref().map(|words| TensorData::new(words.clone(), [words.len()]));
            data.map(|data| Any::from_data(data, plain))
        };

        let mut jobs: Vec<Job> = Vec::new();
        for form in [&ours].into_iter().chain(&forms) {
            jobs.push(Box::new(|| Box::new(black_box(run(form)))));
        }
        for copy in &copies {
            jobs.push(Box::new(|| {
                Box::new(black_box((upload(), copy(0), seed(), backward.then(|| copy(1)))))
            }));
        }
        row.queued = method.queued(copied.iter().sum());
        let times = timing::medians(plain, &jobs, &method.effort, row.queued);
        let best = |times: &[f64]| times.iter().copied().reduce(f64::min);
        (row.ours_us, row.stock_us) = (Some(times[0]), best(&times[1..=forms.len()]));
        row.copy_us = best(&times[1 + forms.len()..]);
        row.bytes = read + written;

        if !backward && !copy::is_gpu(plain) {
            let peak = match &subject {
                Subject::Op(_) | Subject::List(_) => memory::peak(|| run(&ours)),
                // The list of items is the caller's.
                Subject::Batch(batch) => memory::peak(batch.stage(&inputs[0])),
            };
            row.peak = Some(peak as f64 / written as f64);
            if elementwise && let Subject::Op(op) = &subject {
                let (x, other) = (self.inputs(dtype, plain).remove(0), inputs[0].get(1).cloned());
                row.peak_in_place =
                    Some(memory::peak(|| op.apply(x, other)) as f64 / written as f64);
            }
        }
        Ok(row)
    }
}

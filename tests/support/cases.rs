//! Runs reference cases: one JSON object a line, in the format of `docs/testing.md`.

use std::{
    fs,
    future::poll_fn,
    mem,
    path::{Path, PathBuf},
    task::Poll,
};

use burn::tensor::{Bool, DType, Device, Float, Int, Tensor, TensorData, kind::Basic};
use burn_shapeops::RepeatExt;
use serde::Deserialize;
use serde_json::Value;

use crate::support::{
    self,
    batch::{Batch, host_dtype},
    catch,
    op::{Op, float},
    subject::Subject,
    tensor::Any,
};

#[derive(Deserialize)]
pub struct Case {
    pub id: String,
    pub op: String,
    pub args: Value,
    pub dtype: String,
    pub inputs: Vec<Array>,
    output: Option<Array>,
    outputs: Option<Vec<Array>>,
    #[serde(default)]
    tolerance: f64,
    upstream: Option<Vec<Value>>,
    /// `None` for a result that the loss does not use.
    upstreams: Option<Vec<Option<Vec<Value>>>>,
    #[serde(default)]
    grads: Vec<Vec<Value>>,
    #[serde(default)]
    grad_tolerance: f64,
    pub error: Option<String>,
}

#[derive(Deserialize)]
pub struct Array {
    pub shape: Vec<usize>,
    data: Vec<Value>,
}

/// Every case in `$SHAPEOPS_CASES`, or else the project's own.
pub fn load() -> Vec<Case> {
    read(&std::env::var_os("SHAPEOPS_CASES").map_or_else(own_folder, PathBuf::from))
}

pub fn own_folder() -> PathBuf {
    let ancestors = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    let mut folders = ancestors.map(|dir| dir.join("tests/fixtures/cases"));
    folders.find(|dir| dir.is_dir()).expect("the fixtures")
}

pub fn read(dir: &Path) -> Vec<Case> {
    let entries = fs::read_dir(dir).unwrap_or_else(|error| panic!("{}: {error}", dir.display()));
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "jsonl"));
    files.sort();
    let in_file = |file: &PathBuf| {
        parse(&fs::read_to_string(file).unwrap())
            .unwrap_or_else(|error| panic!("{}: {error}", file.display()))
    };
    let cases: Vec<_> = files.iter().flat_map(in_file).collect();
    assert!(!cases.is_empty(), "{} holds no cases", dir.display());
    cases
}

pub fn parse(lines: &str) -> serde_json::Result<Vec<Case>> {
    serde_json::Deserializer::from_str(lines).into_iter().collect()
}

/// Runs the cases, prints the failures and the tally, and returns how many failed. A browser cannot
/// block on a read, so this awaits each.
pub async fn run(name: &str, device: &Device, cases: &[Case], print: impl Fn(&str)) -> usize {
    let (mut passed, mut failed, mut unsupported) = (0, 0, 0);
    for case in cases {
        let dtype = host_dtype(&case.op, &case.dtype).or(support::dtype(&case.dtype, device));
        let Some(dtype) = dtype else {
            unsupported += 1;
            continue;
        };
        match caught(case.check(dtype, device)).await.flatten() {
            Ok(()) => passed += 1,
            Err(reason) => {
                print(&format!("FAILED on {name}: {} ({}): {reason}", case.id, case.dtype));
                failed += 1;
            }
        }
    }
    let tally = format!("{passed} passed, {failed} failed, {unsupported} unsupported");
    print(&format!("conformance {name}: {tally}"));
    failed
}

/// [`catch`], for a future.
async fn caught<T>(work: impl Future<Output = T>) -> Result<T, String> {
    let mut work = Box::pin(work);
    let poll = poll_fn(|context| match catch(|| work.as_mut().poll(context)) {
        Ok(poll) => poll.map(Ok),
        Err(message) => Poll::Ready(Err(message)),
    });
    let outcome = poll.await;
    // In a browser a panic does not unwind, and leaves the future in no state to be dropped.
    if cfg!(target_family = "wasm") && outcome.is_err() {
        mem::forget(work);
    }
    outcome
}

/// A repeat whose size must be read from its counts, in the form that a browser needs.
async fn repeat_async(x: Any, subject: &Subject) -> Any {
    async fn typed<const D: usize, K: Basic>(x: Any, subject: &Subject) -> Any {
        let x = Tensor::<D, K>::from_dispatch(x.0);
        let y = match subject {
            Subject::Batch(Batch::Rows { dim, counts, .. }) => {
                x.repeat_interleave_rows_async(*dim, Tensor::clone(counts)).await
            }
            Subject::Op(Op::RepeatTensor { dim, counts, .. }) => {
                let counts = Tensor::from_data(&counts[..], &x.device());
                x.repeat_interleave_tensor_async(*dim, counts).await
            }
            _ => unreachable!("only a repeat has an output size"),
        };
        Any(y.unwrap_or_else(|error| panic!("{error}")).into_dispatch())
    }
    macro_rules! ranks {
        ($($rank:literal)*) => {
            match x.shape().len() {
                $(
                    $rank if x.dtype().is_bool() => typed::<$rank, Bool>(x, subject).await,
                    $rank if x.dtype().is_float() => typed::<$rank, Float>(x, subject).await,
                    $rank => typed::<$rank, Int>(x, subject).await,
                )*
                rank => panic!("rank {rank} is not covered"),
            }
        };
    }
    ranks!(1 2 3 4 5 6 7 8)
}

impl Case {
    async fn check(&self, dtype: DType, device: &Device) -> Result<(), String> {
        let data = || self.inputs.iter().map(|x| x.to_data(dtype));
        let subject = Subject::parse(&self.op, &self.args, data(), device);
        let name = subject.name();
        let inputs = |device: &Device| match subject {
            Subject::Batch(Batch::Images(_)) => Vec::new(),
            _ => data().map(|x| Any::from_data(x, device)).collect(),
        };
        let awaits =
            cfg!(target_family = "wasm") && self.args.get("output_size") == Some(&Value::Null);
        let apply = async |inputs: &[Any]| match awaits {
            true => vec![repeat_async(inputs[0].clone(), &subject).await],
            false => subject.apply(inputs),
        };

        let plain = inputs(device);
        if let Some(reason) = &self.error {
            return match caught(apply(&plain)).await {
                Err(message) if message.starts_with(name) => Ok(()),
                Err(message) => Err(format!("refused without naming the op: {message}")),
                Ok(_) => Err(format!("not refused: {reason}")),
            };
        }
        let outputs = self.outputs.as_deref().unwrap_or(self.output.as_slice());
        let result =
            if name.starts_with("image") && !dtype.is_float() { DType::F32 } else { dtype };
        let compare = async |what: &str, results: &[Any]| {
            if results.len() != outputs.len() {
                return Err(format!("there are {} results, not {}", results.len(), outputs.len()));
            }
            for (want, got) in outputs.iter().zip(results) {
                want.compare(what, got, result, self.tolerance).await?;
            }
            Ok(())
        };
        compare("output", &apply(&plain).await).await?;

        let Some(upstreams) =
            self.upstreams.clone().or(self.upstream.clone().map(|g| vec![Some(g)]))
        else {
            return Ok(());
        };
        let device = device.clone().autodiff();
        let leaves: Vec<_> = inputs(&device).into_iter().map(Any::require_grad).collect();
        let results = apply(&leaves).await;
        compare("output under autodiff", &results).await?;
        let used =
            results.into_iter().zip(outputs).zip(upstreams).filter_map(|((y, output), g)| {
                Some((y, Any::from_data(output.with_data(&g?).to_data(result), &device)))
            });
        let grads = Any::gradients_of_all(used, &leaves);
        assert_eq!(grads.len(), self.grads.len(), "one gradient for each input");
        let wanted = self.inputs.iter().zip(&self.grads).map(|(x, grad)| x.with_data(grad));
        for (want, got) in wanted.zip(&grads) {
            want.compare("gradient", got, dtype, self.grad_tolerance).await?;
        }
        Ok(())
    }
}

impl Array {
    fn with_data(&self, data: &[Value]) -> Self {
        Self { shape: self.shape.clone(), data: data.to_vec() }
    }

    /// Floats are rounded to the dtype, and integers never pass through one.
    fn to_data(&self, dtype: DType) -> TensorData {
        let (values, shape) = (self.data.iter(), &self.shape[..]);
        let data = match dtype {
            _ if dtype.is_int() => {
                TensorData::new(values.map(|v| v.as_i64().unwrap()).collect(), shape)
            }
            _ if dtype.is_uint() => {
                TensorData::new(values.map(|v| v.as_u64().unwrap()).collect(), shape)
            }
            _ => TensorData::new(values.map(float).collect(), shape),
        };
        data.convert_dtype(dtype)
    }

    async fn compare(
        &self,
        what: &str,
        got: &Any,
        dtype: DType,
        tolerance: f64,
    ) -> Result<(), String> {
        if (got.shape().as_slice(), got.dtype()) != (&self.shape, dtype) {
            return Err(format!(
                "{what} is {:?} {}, not {dtype:?} {:?}",
                got.dtype(),
                got.shape(),
                self.shape
            ));
        }
        if self.data.is_empty() {
            return Ok(());
        }
        let (got, want) = (got.read().await, self.to_data(dtype));
        let close = |(got, want): (f64, f64)| {
            got.to_bits() == want.to_bits()
                || (got.is_nan() && want.is_nan())
                || (tolerance > 0.0
                    && want.is_finite()
                    && (got - want).abs() <= tolerance * want.abs().max(1.0))
        };
        let wrong = match dtype.is_float() {
            true => got.iter().zip(want.iter()).position(|pair| !close(pair)),
            false => got
                .as_bytes()
                .iter()
                .zip(want.as_bytes())
                .position(|(a, b)| a != b)
                .map(|byte| byte / dtype.size()),
        };
        wrong.map_or(Ok(()), |i| {
            Err(format!(
                "{what}[{i}] is {}, not {}",
                got.iter::<f64>().nth(i).unwrap(),
                self.data[i]
            ))
        })
    }
}

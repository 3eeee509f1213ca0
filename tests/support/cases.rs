//! Runs reference cases: one JSON object a line, in the format of `docs/testing.md`.

use std::{
    cell::LazyCell,
    fs,
    path::{Path, PathBuf},
};

use burn::tensor::{DType, Device, TensorData};
use serde::Deserialize;
use serde_json::Value;

use crate::support::{
    self,
    batch::{Batch, host_dtype},
    catch,
    op::{Op, float},
    tensor::Any,
};

#[derive(Deserialize)]
pub struct Case {
    id: String,
    op: String,
    args: Value,
    dtype: String,
    inputs: Vec<Array>,
    output: Option<Array>,
    #[serde(default)]
    tolerance: f64,
    upstream: Option<Vec<Value>>,
    #[serde(default)]
    grads: Vec<Vec<Value>>,
    #[serde(default)]
    grad_tolerance: f64,
    error: Option<String>,
}

#[derive(Deserialize)]
struct Array {
    shape: Vec<usize>,
    data: Vec<Value>,
}

/// Every case in `$SHAPEOPS_CASES`, or else the project's own.
pub fn load() -> Vec<Case> {
    let own = || {
        let ancestors = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
        ancestors
            .map(|dir| dir.join("tests/fixtures/cases"))
            .find(|dir| dir.is_dir())
            .expect("the fixtures")
    };
    let dir = std::env::var_os("SHAPEOPS_CASES").map_or_else(own, PathBuf::from);
    let entries = fs::read_dir(&dir).unwrap_or_else(|error| panic!("{}: {error}", dir.display()));
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "jsonl"));
    files.sort();
    let mut cases = Vec::new();
    for file in files {
        for line in
            fs::read_to_string(&file).unwrap().lines().filter(|line| !line.trim().is_empty())
        {
            cases.push(
                serde_json::from_str(line)
                    .unwrap_or_else(|error| panic!("{}: {error}", file.display())),
            );
        }
    }
    assert!(!cases.is_empty(), "{} holds no cases", dir.display());
    cases
}

/// Runs the cases, prints the failures and the tally, and returns how many failed.
pub fn run(name: &str, device: &Device, cases: &[Case]) -> usize {
    let (mut passed, mut failed, mut unsupported) = (0, 0, 0);
    for case in cases {
        let dtype = host_dtype(&case.op, &case.dtype).or(support::dtype(&case.dtype, device));
        match dtype.map(|dtype| catch(|| case.check(dtype, device))) {
            None => unsupported += 1,
            Some(Ok(Ok(()))) => passed += 1,
            Some(Ok(Err(reason)) | Err(reason)) => {
                println!("FAILED on {name}: {} ({}): {reason}", case.id, case.dtype);
                failed += 1;
            }
        }
    }
    println!("conformance {name}: {passed} passed, {failed} failed, {unsupported} unsupported");
    failed
}

impl Case {
    fn check(&self, dtype: DType, device: &Device) -> Result<(), String> {
        let data = || self.inputs.iter().map(|x| x.to_data(dtype));
        let batch = Batch::parse(&self.op, &self.args, data(), device);
        let op = LazyCell::new(|| Op::parse(&self.op, &self.args));
        let name = batch.as_ref().map_or_else(|| op.name(), Batch::name);
        let inputs = |device: &Device| match batch {
            Some(Batch::Windows(_)) => Vec::new(),
            _ => data().map(|x| Any::from_data(x, device)).collect(),
        };
        let apply = |inputs: &[Any]| match &batch {
            Some(batch) => batch.stage(inputs)(),
            None => op.apply(inputs[0].clone(), inputs.get(1).cloned()),
        };

        let plain = inputs(device);
        if let Some(reason) = &self.error {
            return match catch(|| apply(&plain)) {
                Err(message) if message.starts_with(name) => Ok(()),
                Err(message) => Err(format!("refused without naming the op: {message}")),
                Ok(_) => Err(format!("not refused: {reason}")),
            };
        }
        let output = self.output.as_ref().expect("an output or an error");
        let result =
            if name.starts_with("image") && !dtype.is_float() { DType::F32 } else { dtype };
        output.compare("output", &apply(&plain), result, self.tolerance)?;

        let Some(upstream) = &self.upstream else {
            return Ok(());
        };
        let upstream = output.with_data(upstream);
        let device = device.clone().autodiff();
        let leaves: Vec<_> = inputs(&device).into_iter().map(Any::require_grad).collect();
        let y = apply(&leaves);
        output.compare("output under autodiff", &y, result, self.tolerance)?;
        let grads = y.gradients(Some(Any::from_data(upstream.to_data(result), &device)), &leaves);
        assert_eq!(grads.len(), self.grads.len(), "one gradient for each input");
        let wanted = self.inputs.iter().zip(&self.grads).map(|(x, grad)| x.with_data(grad));
        let mut pairs = wanted.zip(&grads);
        pairs.try_for_each(|(want, got)| want.compare("gradient", got, dtype, self.grad_tolerance))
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

    fn compare(&self, what: &str, got: &Any, dtype: DType, tolerance: f64) -> Result<(), String> {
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
        let (got, want) = (got.data(), self.to_data(dtype));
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

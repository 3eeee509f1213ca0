//! The calls whose shaders are checked. Their tensors hold no values.

use std::{env, fs};

use burn::{
    backend::{
        Dispatch,
        ops::{BoolTensorOps, FloatTensorOps, IntTensorOps},
    },
    tensor::{DType, Device, Shape, Tensor, TensorData},
};
use burn_shapeops::{ImageView, prelude::*};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    ROOT, cases,
    support::{self, batch::host_dtype, catch, subject::Subject, tensor::Any},
};

const DTYPES: [&str; 13] =
    ["f64", "f32", "f16", "bf16", "i64", "i32", "i16", "i8", "u64", "u32", "u16", "u8", "bool"];

/// A workload, or as much of a reference case.
#[derive(Deserialize)]
struct Call {
    id: String,
    op: String,
    args: Value,
    dtype: String,
    shapes: Vec<Vec<usize>>,
}

pub fn make_all(device: &Device) {
    // Every kernel must be launched, and only our own cases are known to reach them all.
    let mut folders = vec![cases::own_folder()];
    folders.extend(env::var_os("SHAPEOPS_CASES").iter().flat_map(env::split_paths));
    folders.dedup_by_key(|dir| dir.canonicalize().ok());
    for case in folders.iter().flat_map(|dir| cases::read(dir)).filter(|case| case.error.is_none())
    {
        let shapes = case.inputs.into_iter().map(|input| input.shape).collect();
        let call = Call { id: case.id, op: case.op, args: case.args, dtype: case.dtype, shapes };
        call.make_in_each_dtype(device);
    }
    // Tiles, planes and sums in several passes take larger tensors than a case has.
    for file in ["workloads", "patterns", "batches", "windows", "resize", "splits"] {
        let text = fs::read_to_string(format!("{ROOT}/benches/{file}.json")).unwrap();
        for call in serde_json::from_str::<Vec<Call>>(&text).unwrap() {
            call.make_in_each_dtype(device);
        }
    }
    for dtype in [DType::F64, DType::F32, DType::F16, DType::BF16] {
        let image = || Tensor::<3>::empty([3, 4, 5], (device, dtype));
        image_into_bytes::<u8, 3>(image(), &ImageOptions::new());
        image_into_bytes::<u16, 3>(image(), &ImageOptions::new());
        let options = ImageOptions::new().with_dtype(dtype.into());
        image_batch(&[ImageView::new(&[0u8; 60], [4, 5, 3])], [8, 8], &options, device);
    }
}

fn empty(shape: Shape, dtype: DType, device: &Device) -> Any {
    let device = device.as_dispatch();
    Any(match dtype {
        DType::Bool(_) => Dispatch::bool_empty(shape, device, dtype.into()),
        _ if dtype.is_float() => Dispatch::float_empty(shape, device, dtype.into()),
        _ => Dispatch::int_empty(shape, device, dtype.into()),
    })
}

impl Call {
    fn make_in_each_dtype(&self, device: &Device) {
        for name in DTYPES {
            let dtype = support::dtype(name, device).expect("CUDA has every dtype");
            if self.type_checks(name, dtype) {
                self.make(name, dtype, device);
            }
        }
    }

    /// Whether a user could write this call in that dtype.
    fn type_checks(&self, name: &str, dtype: DType) -> bool {
        match self.op.as_str() {
            "image_windows" => host_dtype(&self.op, name).is_some(),
            "normalize" => dtype.is_float(),
            "to_tensor" | "slice_sum" => !dtype.is_bool(),
            _ => true,
        }
    }

    /// On dense, pitched and permuted inputs: in place where it can be, and then with its gradient.
    fn make(&self, name: &str, dtype: DType, device: &Device) {
        let zeros = |shape: &Vec<usize>| {
            let bytes = vec![0; shape.iter().product::<usize>() * dtype.size()];
            TensorData::from_bytes_vec(bytes, &shape[..], dtype)
        };
        let subject = Subject::parse(&self.op, &self.args, self.shapes.iter().map(zeros), device);
        let apply = |inputs: Vec<Any>| match &subject {
            Subject::Op(op) => {
                let mut inputs = inputs.into_iter();
                vec![op.apply(inputs.next().unwrap(), inputs.next())]
            }
            Subject::Batch(_) | Subject::List(_) => subject.apply(&inputs),
        };
        for layout in [dense, empty, permuted] {
            let inputs = |device: &Device| -> Vec<_> {
                self.shapes.iter().map(|shape| layout(shape[..].into(), dtype, device)).collect()
            };
            match catch(|| apply(inputs(device))) {
                // Not every op takes every dtype, nor does every fill fit it.
                Err(message) if name != self.dtype && message.starts_with(subject.name()) => return,
                Err(message) => panic!("{} in {name}: {message}", self.id),
                Ok(_) if !dtype.is_float() => {}
                Ok(_) => {
                    let leaves = inputs(&device.clone().autodiff()).into_iter();
                    let leaves: Vec<_> = leaves.map(Any::require_grad).collect();
                    // The other results of a split go unused.
                    apply(leaves.clone()).swap_remove(0).gradients(None, &leaves);
                }
            }
        }
    }
}

fn dense(shape: Shape, dtype: DType, device: &Device) -> Any {
    empty([shape.num_elements()].into(), dtype, device).reshape(shape)
}

fn permuted(shape: Shape, dtype: DType, device: &Device) -> Any {
    let reversed: Vec<_> = (0..shape.len()).rev().collect();
    dense(reversed.iter().map(|&axis| shape[axis]).collect(), dtype, device).permute(&reversed)
}

//! Shared by the tests and the benchmark: devices, tensors of any rank, and ops as data.
#![allow(dead_code, reason = "each target that includes this uses a part of it")]

pub mod batch;
pub mod lists;
pub mod op;
#[cfg_attr(target_family = "wasm", path = "../browser/panics.rs")]
mod panics;
pub mod pattern;
pub mod resize;
pub mod subject;
pub mod tensor;
pub mod windows;

use burn::tensor::{DType, Device};
pub use panics::catch;

/// Every device that is compiled in.
pub const DEVICES: &[&str] = &[
    #[cfg(feature = "ndarray")]
    "ndarray",
    #[cfg(feature = "flex")]
    "flex",
    #[cfg(feature = "wgpu")]
    "wgpu",
    #[cfg(feature = "cuda")]
    "cuda",
];

pub fn device(name: &str) -> Device {
    match name {
        #[cfg(feature = "ndarray")]
        #[allow(deprecated, reason = "Burn has deprecated the backend")]
        "ndarray" => Device::ndarray(),
        #[cfg(feature = "flex")]
        "flex" => Device::flex(),
        #[cfg(feature = "wgpu")]
        "wgpu" => Device::wgpu(Default::default()),
        #[cfg(feature = "cuda")]
        "cuda" => Device::cuda(0),
        _ => panic!("device {name} is not compiled in; there are {DEVICES:?}"),
    }
}

/// The dtype with this name, or `None` if the device itself lacks it.
pub fn dtype(name: &str, device: &Device) -> Option<DType> {
    use DType::*;
    let all = [F64, F32, F16, BF16, I64, I32, I16, I8, U64, U32, U16, U8];
    let dtype = match name {
        "bool" => device.settings().bool_dtype.into(),
        // NdArray claims it, but makes an F32 of it.
        "flex32" if !format!("{device:?}").contains("Cube") => return None,
        "flex32" => Flex32,
        _ => all.into_iter().find(|dtype| dtype.name() == name).expect("a known dtype"),
    };
    device.supports_dtype(dtype).then_some(dtype)
}

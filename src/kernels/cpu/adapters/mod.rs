//! One file for each backend, which shows the kernels its tensors.

#[cfg(feature = "flex")]
mod flex;
#[cfg(feature = "ndarray")]
mod ndarray;

//! What kind of device a tensor is on.

use burn::{backend::DispatchDevice, tensor::Device};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    /// Host memory, with our CPU kernels.
    Cpu,
    /// A CubeCL device, with our kernels.
    Gpu { max_bytes: u64, max_elements: usize },
    /// A device that we have no kernels for.
    Foreign,
}

pub trait KnownDevice: PartialEq {
    fn kind(&self) -> DeviceKind;

    /// Whether both name the same hardware, with or without autodiff.
    fn is_same_as(&self, other: &Self) -> bool {
        self == other
    }
}

impl KnownDevice for DispatchDevice {
    fn kind(&self) -> DeviceKind {
        match self {
            Self::Autodiff(device) => DispatchDevice::kind(device),
            #[cfg(feature = "flex")]
            Self::Flex(device) => device.kind(),
            #[cfg(feature = "ndarray")]
            Self::NdArray(device) => device.kind(),
            #[cfg(feature = "cube")]
            Self::Cube(device) => KnownDevice::kind(device),
            #[allow(unreachable_patterns, reason = "Burn's features decide which variants exist")]
            _ => DeviceKind::Foreign,
        }
    }

    fn is_same_as(&self, other: &Self) -> bool {
        self.clone().inner() == other.clone().inner()
    }
}

#[cfg(feature = "flex")]
impl KnownDevice for burn_flex::FlexDevice {
    fn kind(&self) -> DeviceKind {
        DeviceKind::Cpu
    }
}

#[cfg(feature = "ndarray")]
#[allow(deprecated, reason = "Burn has deprecated the backend")]
impl KnownDevice for burn_ndarray::NdArrayDevice {
    fn kind(&self) -> DeviceKind {
        DeviceKind::Cpu
    }
}

#[cfg(feature = "cube")]
impl KnownDevice for burn_cubecl::CubeDevice {
    fn kind(&self) -> DeviceKind {
        match crate::kernels::cube::limits(self) {
            Some((max_bytes, max_elements)) => DeviceKind::Gpu { max_bytes, max_elements },
            None => DeviceKind::Foreign,
        }
    }
}

/// Whether this crate has kernels for `device`.
///
/// Where it has none, every op runs as stock Burn ops. `docs/semantics.md` lists the few places
/// where their results differ.
///
/// ```
/// use burn::prelude::*;
///
/// # #[cfg(feature = "flex")]
/// assert!(burn_shapeops::is_accelerated(&Device::flex().autodiff()));
/// ```
pub fn is_accelerated(device: &Device) -> bool {
    device.as_dispatch().kind() != DeviceKind::Foreign
}

//! What kind of device a tensor is on.

use burn::backend::DispatchDevice;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    /// Host memory, with our CPU kernels.
    Cpu,
    /// A CubeCL device, with our kernels.
    Gpu { max_bytes: u64, max_elements: usize },
    /// A device that we have no kernels for.
    Foreign,
}

pub trait Target {
    fn site(&self) -> Site;
}

impl Target for DispatchDevice {
    fn site(&self) -> Site {
        match self {
            Self::Autodiff(device) => DispatchDevice::site(device),
            #[cfg(feature = "flex")]
            Self::Flex(device) => device.site(),
            #[cfg(feature = "ndarray")]
            Self::NdArray(device) => device.site(),
            #[cfg(feature = "cube")]
            Self::Cube(device) => device.site(),
            #[allow(unreachable_patterns, reason = "Burn's features decide which variants exist")]
            _ => Site::Foreign,
        }
    }
}

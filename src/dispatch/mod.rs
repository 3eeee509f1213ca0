//! Gets a kernel to a backend. Every op enters through [`route`].

mod autodiff;
mod device;
#[cfg(feature = "cube")]
mod fusion;
pub(crate) mod host;
mod items;
mod limits;
#[cfg(any(feature = "flex", feature = "ndarray", feature = "cube"))]
mod native;
pub(crate) mod parts;
pub(crate) mod pixels;
mod primitives;
pub(crate) mod route;
#[cfg(all(test, feature = "flex"))]
mod tests;

pub(crate) use device::KnownDevice;
pub use device::is_accelerated;
pub(crate) use primitives::Primitives;

pub use crate::operand::Operand;

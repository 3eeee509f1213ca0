//! Stands in for CubeCL's CUDA runtime. Its one device has an H100's limits, types and pitched
//! buffers. It keeps each kernel that is launched and runs none, so every read gives zeros.

mod server;
mod source;

use cubecl_core::{
    device::DeviceId,
    ir::TargetProperties,
    zspace::{Shape, Strides, striding::has_pitched_row_major_strides},
};
pub use cubecl_server::device::CudaDevice;
use cubecl_server::runtime::Runtime;
pub use source::{Language, Shader, take_shaders};

#[derive(Clone, Debug)]
pub struct CudaRuntime;

impl Runtime for CudaRuntime {
    type Server = server::Idle;
    type Device = CudaDevice;

    fn can_read_tensor(shape: &Shape, strides: &Strides) -> bool {
        has_pitched_row_major_strides(shape, strides)
    }

    fn target_properties() -> TargetProperties {
        TargetProperties::default()
    }

    fn enumerate_devices(_: u16) -> Vec<DeviceId> {
        vec![DeviceId::new(0, 0)]
    }
}

//! Whether a device can run these kernels, and on how much.

use std::cell::RefCell;

use burn_cubecl::CubeDevice;
use cubecl::ir::{AddressType, HardwareProperties};

use super::launch::{MAX_NARROW_INDEX, UNITS};

/// The bytes of the device's largest buffer and the elements that it can address, if it can run
/// these kernels.
pub(crate) fn limits(device: &CubeDevice) -> Option<(u64, usize)> {
    type Answer = (CubeDevice, Option<(u64, usize)>);
    // Every call asks, and finding a device's client takes a lock.
    thread_local!(static LAST: RefCell<Option<Answer>> = const { RefCell::new(None) });
    LAST.with_borrow_mut(|last| match last {
        Some((asked, limits)) if asked == device => *limits,
        _ => last.insert((device.clone(), ask(device))).1,
    })
}

fn ask(device: &CubeDevice) -> Option<(u64, usize)> {
    let client = device.client();
    let properties = client.properties();
    let wide = properties.supports_address(AddressType::U64);
    let elements = if wide { usize::MAX } else { MAX_NARROW_INDEX };
    runs_our_workgroups(&properties.hardware).then_some((properties.memory.max_page_size, elements))
}

/// CubeCL's CPU runtime gives each unit of a cube a core. Even with cores enough, these kernels
/// would only wait for each other there.
fn runs_our_workgroups(hardware: &HardwareProperties) -> bool {
    hardware.num_cpu_cores.is_none()
        && hardware.max_units_per_cube.min(hardware.max_cube_dim.0) as usize >= UNITS
}

#[cfg(all(test, feature = "wgpu"))]
mod tests {
    use burn::{backend::DispatchDevice, tensor::Device};

    use super::*;

    #[test]
    fn a_cpu_runtime_and_small_workgroups_are_turned_down() {
        let device = Device::wgpu(Default::default());
        let DispatchDevice::Cube(device) = device.as_dispatch() else { panic!("not CubeCL's") };
        let gpu = device.client().properties().hardware.clone();
        assert!(runs_our_workgroups(&gpu));
        let cpu = HardwareProperties { num_cpu_cores: Some(512), ..gpu.clone() };
        assert!(!runs_our_workgroups(&cpu));
        assert!(!runs_our_workgroups(&HardwareProperties { max_units_per_cube: 128, ..gpu }));
    }
}

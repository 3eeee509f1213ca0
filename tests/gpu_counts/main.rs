//! What each op costs a GPU: launches, allocations, read-backs and shaders.
#![cfg(feature = "wgpu")]

mod batches;
mod graphs;
mod launches;
mod lists;
mod paths;
mod patterns;
mod resize;
#[path = "../support/mod.rs"]
mod support;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use burn::{backend::DispatchDevice, prelude::*, tensor::DType};
use burn_cubecl::CubeDevice;
use cubecl::{
    client::{Client, Graph},
    logging::{LaunchObservation, LaunchObserver},
};
use support::tensor::Any;

#[derive(Default)]
struct Names(Mutex<Vec<&'static str>>);

impl LaunchObserver for Names {
    fn launched(&self, kernel: &'static str) {
        self.0.lock().unwrap().push(kernel);
    }
}

struct Gpu {
    device: Device,
    cube: CubeDevice,
    client: Client,
    _turn: MutexGuard<'static, ()>,
}

impl Drop for Gpu {
    /// Work that is still queued would be counted in the next test.
    fn drop(&mut self) {
        drop(self.device.sync());
    }
}

struct Cost<T> {
    result: T,
    launches: Vec<&'static str>,
    allocations: i64,
    bytes: i64,
}

impl Gpu {
    /// The device, once no other test is using it. CubeCL counts for the whole process.
    fn take() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let device = support::device("wgpu");
        let DispatchDevice::Cube(cube) = device.as_dispatch().clone() else {
            panic!("wgpu is a CubeCL device")
        };
        Self { client: cube.client(), device, cube, _turn: turn }
    }

    fn cost<T>(&self, work: impl FnOnce() -> T) -> Cost<T> {
        let usage = || {
            self.device.sync().unwrap();
            self.device.memory_pool_usage().unwrap()
        };
        let (before, names) = (usage(), Arc::new(Names::default()));
        let observation = LaunchObservation::new(names.clone());
        let result = work();
        let after = usage();
        drop(observation);
        let launches = names.0.lock().unwrap().clone();
        let allocations = after.number_allocs as i64 - before.number_allocs as i64;
        Cost {
            result,
            launches,
            allocations,
            bytes: after.bytes_in_use as i64 - before.bytes_in_use as i64,
        }
    }

    /// Runs `work` while the device records a graph, and so refuses to be read or written.
    fn capture<T>(&self, work: impl Fn() -> T) -> (Graph, T) {
        self.client.graph_prepare().unwrap();
        // As in Burn's `capture`, since the memory pools take a few runs to settle.
        for _ in 0..3 {
            drop(self.cost(&work));
        }
        self.device.sync().unwrap();
        self.client.start_capture().unwrap();
        let result = support::catch(|| (work(), self.device.flush()));
        let graph = self.client.stop_capture().expect("nothing was refused");
        let (result, flushed) = result.unwrap();
        flushed.unwrap();
        (graph, result)
    }

    fn tensor(&self, shape: &[usize], permuted: bool, device: &Device) -> Any {
        let mut axes: Vec<_> = (0..shape.len()).collect();
        axes.reverse();
        let stored: Vec<_> =
            if permuted { shape.iter().rev().copied().collect() } else { shape.to_vec() };
        let x = Any::new(&vec![1.0; shape.iter().product()], &stored, DType::F32, device);
        if permuted { x.permute(&axes) } else { x }
    }
}

/// With `vulkan` on, wgpu falls back to WGSL without a word.
#[test]
fn the_shaders_are_in_the_language_that_was_asked_for() {
    let name = Gpu::take().client.name();
    assert!(name.contains(if cfg!(feature = "vulkan") { "spirv" } else { "wgsl" }), "{name}");
}

//! A device that hands out memory, and does nothing with it.

use std::{any::Any, future::ready, sync::Arc};

use cubecl_common::{
    bytes::Bytes,
    device::{DeviceId, DeviceService, ServiceId},
    profile::{ProfileDuration, TimingMethod},
};
use cubecl_core::ir::{
    DeviceIdentity, DeviceProperties, HardwareProperties, MemoryDeviceProperties, VectorSize,
};
use cubecl_environment::{future::DynFut, stream::StreamId};
use cubecl_server::{
    allocator::PitchedMemoryLayoutPolicy,
    dry_run::LaunchMode,
    kernel::CubeKernel,
    logging::ServerLogger,
    memory_management::{
        ErrorGraph, ManagedMemoryHandle, MemoryAllocationMode, MemoryManagement,
        MemoryManagementOptions, PageUpdate, StreamMemoryReport,
    },
    server::{
        BufferBinding, CopyDescriptor, CubeCount, KernelArguments, ProfileError, ProfilingToken,
        Server, ServerCommunication, ServerError, ServerStorage, ServerUtilities,
    },
    storage::{BytesResource, BytesStorage, ManagedResource},
};

use crate::source;

const ALIGNMENT: usize = 512;
const LARGEST_BUFFER: u64 = 2 << 30;

#[derive(Debug)]
pub struct Idle {
    /// Nothing touches it, but whether a kernel may work in place depends on its handles.
    memory: MemoryManagement<BytesStorage>,
    failures: ErrorGraph,
    utilities: Arc<ServerUtilities>,
}

fn properties() -> DeviceProperties {
    let hardware = HardwareProperties {
        load_width: 128,
        vector_register_count: None,
        plane_size_min: 32,
        plane_size_max: 32,
        max_bindings: 1024,
        max_shared_memory_size: 227 << 10,
        max_cube_count: (i32::MAX as u32, 65_535, 65_535),
        max_units_per_cube: 1024,
        max_cube_dim: (1024, 1024, 64),
        num_streaming_multiprocessors: Some(132),
        num_tensor_cores: None,
        min_tensor_cores_dim: None,
        num_cpu_cores: None,
        last_level_cache_size: None,
        max_vector_size: VectorSize::MAX,
        cube_mma_reserved_shared_memory: 0,
    };
    let mut properties = DeviceProperties::new(
        Default::default(),
        MemoryDeviceProperties::new(LARGEST_BUFFER, ALIGNMENT as u64),
        hardware,
        TimingMethod::System,
        DeviceIdentity { name: "stand-in".into(), fingerprint: "stand-in".into(), physical: None },
    );
    cubecl_cpp::register_supported_types(&mut properties);
    properties.features.memory_reinterpret = true;
    properties.features.alignment = true;
    properties
}

impl DeviceService for Idle {
    fn init(device: DeviceId) -> Self {
        let (properties, logger) = (properties(), Arc::new(ServerLogger::default()));
        let memory = MemoryManagement::from_configuration(
            BytesStorage::default(),
            &properties.memory,
            Default::default(),
            logger.clone(),
            MemoryManagementOptions::new("stand-in"),
        );
        let (utilities, _) = ServerUtilities::init(
            ServiceId::of::<Self>(device),
            "cuda",
            properties,
            Default::default(),
            logger,
            PitchedMemoryLayoutPolicy::new(ALIGNMENT),
        );
        Self { memory, failures: ErrorGraph::default(), utilities: Arc::new(utilities) }
    }

    fn utilities(&self) -> Arc<dyn Any + Send + Sync> {
        self.utilities.clone()
    }
}

type Outcome<T = ()> = Result<T, ServerError>;

impl Server for Idle {
    unsafe fn launch(
        &mut self,
        kernel: Box<dyn CubeKernel>,
        _: CubeCount,
        _: KernelArguments,
        _: StreamId,
        _: LaunchMode,
    ) {
        source::keep(kernel);
    }

    fn initialize_memory(
        &mut self,
        handle: ManagedMemoryHandle,
        size: u64,
        _: StreamId,
    ) -> Outcome {
        let reserved = self.memory.reserve(size, PageUpdate::Allow, &mut self.failures)?;
        Ok(self.memory.bind(reserved, handle, 0, &mut self.failures)?)
    }

    fn read(&mut self, copies: Vec<CopyDescriptor>, _: StreamId) -> DynFut<Outcome<Vec<Bytes>>> {
        let zeros = |copy: &CopyDescriptor| vec![0; copy.shape.num_elements() * copy.elem_size];
        Box::pin(ready(Ok(copies.iter().map(zeros).map(Bytes::from_bytes_vec).collect())))
    }

    fn write(&mut self, _: Vec<(CopyDescriptor, Bytes)>, _: StreamId) {}

    fn sync(&mut self, _: Vec<BufferBinding>, _: StreamId) -> DynFut<Outcome> {
        Box::pin(ready(Ok(())))
    }

    fn check(&mut self, _: Vec<BufferBinding>, _: StreamId) -> Outcome {
        Ok(())
    }

    fn flush(&mut self, _: StreamId) -> Outcome {
        Ok(())
    }

    fn logger(&self) -> Arc<ServerLogger> {
        self.utilities.logger.clone()
    }

    fn utilities(&self) -> Arc<ServerUtilities> {
        self.utilities.clone()
    }

    fn memory_report(&mut self, _: StreamId) -> Option<StreamMemoryReport> {
        None
    }

    fn memory_cleanup(&mut self, _: StreamId) -> Outcome {
        Ok(())
    }

    fn allocation_mode(&mut self, _: MemoryAllocationMode, _: StreamId) {}

    fn start_profile(&mut self, _: StreamId) -> Outcome<ProfilingToken> {
        unreachable!("autotune is off, and nothing else profiles")
    }

    fn end_profile(
        &mut self,
        _: StreamId,
        _: ProfilingToken,
    ) -> Result<ProfileDuration, ProfileError> {
        unreachable!("no profile was started")
    }
}

impl ServerCommunication for Idle {}

impl ServerStorage for Idle {
    type Storage = BytesStorage;

    fn get_resource(
        &mut self,
        buffer: BufferBinding,
        _: StreamId,
    ) -> Outcome<ManagedResource<BytesResource>> {
        let BufferBinding { memory, offset_start, offset_end, .. } = buffer;
        let resource = self.memory.get_resource(memory.clone(), offset_start, offset_end)?;
        Ok(ManagedResource::new(memory, resource))
    }
}

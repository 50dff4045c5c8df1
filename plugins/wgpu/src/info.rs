//! What an adapter is, and what a device on it can do.

use halogrid_sdk::gpu::{Dialect, Target};
use halogrid_sdk::{DeviceInfo, DeviceKind, Error, Features, Result};
use wgpu::{Adapter, AdapterInfo, DeviceType, Limits};

/// Wide rows start at multiples of this, so an array can be bound at its interior or copied to a texture.
pub const ALIGNMENT: usize = wgpu::COPY_BYTES_PER_ROW_ALIGNMENT as usize;
/// The minimum numbers of storage bindings, and of workgroups along an axis, that the executor needs.
const MIN_BUFFERS: u32 = 8;
const MIN_GROUPS: u32 = 65_535;
/// Values are copied for each launch, so more than this is better kept in a buffer.
const MAX_VALUE_BYTES: u64 = 4096;

/// An adapter that can run our kernels.
#[derive(Debug, Clone)]
pub struct GpuInfo {
    pub adapter: Adapter,
    pub adapter_info: AdapterInfo,
    pub limits: Limits,
    pub info: DeviceInfo,
    pub target: Target,
}

impl GpuInfo {
    /// Describes `adapter` for a device that has `features` and `limits`.
    pub fn new(adapter: &Adapter, features: wgpu::Features, limits: Limits) -> Result<Self> {
        let adapter_info = adapter.get_info();
        let name = format!("{} ({})", adapter_info.name, adapter_info.backend);
        let (buffers, groups) =
            (limits.max_storage_buffers_per_shader_stage, limits.max_compute_workgroups_per_dimension);
        if buffers < MIN_BUFFERS || groups < MIN_GROUPS {
            return Err(Error::Unsupported(format!(
                "{name} allows {buffers} storage buffers and {groups} workgroups along an axis, and kernels \
                 need {MIN_BUFFERS} and {MIN_GROUPS}; ask for the adapter's own limits"
            )));
        }
        // wgpu does not count multiprocessors. These are typical, and too many costs less than too few.
        let (kind, units) = match adapter_info.device_type {
            DeviceType::DiscreteGpu => (DeviceKind::Discrete, 80),
            DeviceType::IntegratedGpu => (DeviceKind::Integrated, 24),
            DeviceType::VirtualGpu => (DeviceKind::Virtual, 24),
            DeviceType::Other => (DeviceKind::Other, 24),
            DeviceType::Cpu => (DeviceKind::Cpu, std::thread::available_parallelism().map_or(1, usize::from)),
        };
        let has_one_size = adapter_info.subgroup_min_size == adapter_info.subgroup_max_size;
        #[cfg_attr(target_vendor = "apple", expect(unused_mut))]
        let mut target = Target {
            dialect: Dialect::Wgsl,
            identity: format!("{name}; {}; {}; {features:?}", adapter_info.driver, adapter_info.driver_info),
            f64: features.contains(wgpu::Features::SHADER_F64 | wgpu::Features::SHADER_INT64),
            subgroup: (features.contains(wgpu::Features::SUBGROUP) && has_one_size)
                .then_some(adapter_info.subgroup_min_size),
            threads: limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x),
            shared_bytes: limits.max_compute_workgroup_storage_size as usize,
            // The uniform binding counts against the limits on all bindings.
            buffers: buffers
                .min(limits.max_bindings_per_bind_group - 1)
                .min(limits.max_buffers_and_acceleration_structures_per_shader_stage - 1)
                as usize,
            value_bytes: limits.max_uniform_buffer_binding_size.min(MAX_VALUE_BYTES) as usize,
            units: units as u32,
        };
        let mut info = DeviceInfo::new(name, kind, Features::F16 | Features::PARTS);
        info.features.set(Features::F64, target.f64);
        info.features.set(Features::SUBGROUPS, features.contains(wgpu::Features::SUBGROUP));
        info.pci_address = Some(adapter_info.device_pci_bus_id.clone()).filter(|address| !address.is_empty());
        info.alignment = ALIGNMENT;
        #[cfg(not(target_vendor = "apple"))]
        crate::vulkan::add_vulkan_properties(adapter, &mut info, &mut target);
        Ok(Self { adapter: adapter.clone(), adapter_info, limits, info, target })
    }

    /// Returns the size of the largest buffer. Kernels bind buffers whole, and address their bytes with 32 bits.
    pub fn buffer_bytes(&self) -> u64 {
        self.limits.max_storage_buffer_binding_size.min(self.limits.max_buffer_size).min(u32::MAX.into())
    }
}

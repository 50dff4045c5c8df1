//! Queries Vulkan for what wgpu does not report about a GPU: its UUID, memory and multiprocessors.

use ash::{amd, nv, vk};
use halogrid_sdk::gpu::Target;
use halogrid_sdk::{DeviceInfo, DeviceKind};

/// Adds those properties to `info` and `target`, if `adapter` is Vulkan's.
pub fn add_vulkan_properties(adapter: &wgpu::Adapter, info: &mut DeviceInfo, target: &mut Target) {
    // SAFETY: the adapter is only queried, while it is borrowed.
    let Some(adapter) = (unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }) else { return };
    let (shared, device) = (adapter.shared_instance(), adapter.raw_physical_device());
    let capabilities = adapter.physical_device_capabilities();

    // SAFETY: the device is the instance's.
    let memory = unsafe { shared.raw_instance().get_physical_device_memory_properties(device) };
    let is_local = |heap: &&vk::MemoryHeap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL);
    let local = memory.memory_heaps_as_slice().iter().filter(is_local);
    // An integrated GPU goes on into the host's heaps.
    if info.kind == DeviceKind::Discrete {
        info.memory_bytes = local.map(|heap| heap.size).max();
    }

    if shared.instance_api_version().min(capabilities.properties().api_version) >= vk::API_VERSION_1_1 {
        let mut ids = vk::PhysicalDeviceIDProperties::default();
        let mut nvidia = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
        let mut amd = vk::PhysicalDeviceShaderCoreProperties2AMD::default();
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut ids);
        if capabilities.supports_extension(nv::shader_sm_builtins::NAME) {
            all = all.push_next(&mut nvidia);
        }
        if capabilities.supports_extension(amd::shader_core_properties2::NAME) {
            all = all.push_next(&mut amd);
        }
        // SAFETY: both have Vulkan 1.1, and the device has the extension of each struct in the chain.
        unsafe { shared.raw_instance().get_physical_device_properties2(device, &mut all) };
        info.uuid = Some(ids.device_uuid).filter(|uuid| *uuid != [0; 16]);
        if let units @ 1.. = nvidia.shader_sm_count.max(amd.active_compute_unit_count) {
            target.units = units;
        }
    }
}

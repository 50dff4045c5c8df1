//! Finds adapters, and opens one.

use std::sync::Arc;

use halogrid_sdk::vendor::deduplicate_devices;
use halogrid_sdk::{Error, Result};
use wgpu::{AdapterInfo, Backends};

use crate::context::Context;
use crate::info::GpuInfo;
use crate::{GraphicsApi, Settings};

/// Returns every adapter that can run our kernels, with each GPU once. There is at least one.
pub async fn list_adapters(api: GraphicsApi) -> Result<Vec<GpuInfo>> {
    let backends = match api {
        GraphicsApi::Auto => Backends::VULKAN | Backends::METAL | Backends::DX12,
        GraphicsApi::Vulkan => Backends::VULKAN,
        GraphicsApi::Metal => Backends::METAL,
        GraphicsApi::Dx12 => Backends::DX12,
    };
    if !wgpu::Instance::enabled_backend_features().intersects(backends) {
        return Err(Error::NoDevice(format!("this system has no {api:?}; leave the graphics API on auto")));
    }
    #[cfg(target_os = "linux")]
    crate::wayland::redirect_log_without_session();
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        backends,
        // Debug builds would otherwise load validation layers.
        flags: wgpu::InstanceFlags::VALIDATION_INDIRECT_CALL.with_env(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let usable = |adapter: wgpu::Adapter| {
        let gpu = GpuInfo::new(&adapter, adapter.features(), adapter.limits());
        gpu.inspect_err(|why| tracing::info!("{why}")).ok()
    };
    let gpus: Vec<_> = instance.enumerate_adapters(backends).await.into_iter().filter_map(usable).collect();
    if gpus.is_empty() {
        return Err(Error::NoDevice(
            "no graphics driver offers an adapter for computing; install your GPU's driver, and on Linux \
             Vulkan's loader (on Debian and Ubuntu, libvulkan1 and mesa-vulkan-drivers)"
                .into(),
        ));
    }
    Ok(deduplicate_adapters(gpus, |gpu| (&gpu.adapter_info, &gpu.info)))
}

/// Removes the duplicates of a GPU that come through a second API or a second driver.
fn deduplicate_adapters<C>(
    gpus: Vec<C>,
    get_identity: impl Fn(&C) -> (&AdapterInfo, &halogrid_sdk::DeviceInfo),
) -> Vec<C> {
    let driver = |gpu: &C| (get_identity(gpu).0.backend, get_identity(gpu).0.driver.clone());
    let mut drivers: Vec<Vec<C>> = Vec::new();
    for gpu in gpus {
        match drivers.iter_mut().find(|gpus| driver(&gpus[0]) == driver(&gpu)) {
            Some(gpus) => gpus.push(gpu),
            None => drivers.push(vec![gpu]),
        }
    }
    deduplicate_devices(drivers, |one, other| match (get_identity(one), get_identity(other)) {
        ((one, info), (other, other_info)) if one.backend == other.backend => info.is_same_gpu(other_info),
        // Direct3D has no UUID, and wgpu gives all its GPUs of one model the same PCI address.
        ((one, _), (other, _)) => (one.vendor, one.device) == (other.vendor, other.device),
    })
}

/// Opens a device with all that its adapter offers.
pub async fn open(gpu: GpuInfo, settings: Settings) -> Result<Arc<Context>> {
    // The second would only tempt wgpu to keep arrays in host memory.
    let excluded = wgpu::Features::all_experimental_mask() | wgpu::Features::MAPPABLE_PRIMARY_BUFFERS;
    let descriptor = wgpu::DeviceDescriptor {
        label: Some("halogrid"),
        required_features: gpu.adapter.features() - excluded,
        required_limits: gpu.adapter.limits(),
        // Smaller blocks go back to the driver sooner when the pool is trimmed.
        memory_hints: wgpu::MemoryHints::MemoryUsage,
        ..Default::default()
    };
    let opened = gpu.adapter.request_device(&descriptor).await;
    let (device, queue) =
        opened.map_err(|cause| Error::Provider(format!("{} cannot be opened: {cause}", gpu.info.name)))?;
    Context::new(gpu, device, queue, settings.tasks_max)
}

#[cfg(test)]
mod tests {
    use halogrid_sdk::{DeviceInfo, DeviceKind, Features};
    use wgpu::Backend::{Dx12, Vulkan};

    use super::*;

    #[test]
    fn a_gpu_is_listed_once_and_identical_gpus_are_both_listed() {
        let create_adapter = |(name, backend, driver, device, bus): (&str, _, &str, _, u8)| {
            let mut info = DeviceInfo::new(name, DeviceKind::Discrete, Features::empty());
            info.pci_address = Some(format!("0000:{bus:02x}:00.0"));
            let adapter_info = AdapterInfo::new(wgpu::DeviceType::DiscreteGpu, backend);
            (AdapterInfo { driver: driver.into(), device, ..adapter_info }, info)
        };
        let adapters = [
            ("first twin", Vulkan, "radv", 7, 1),
            ("first twin again", Vulkan, "amdvlk", 7, 1),
            ("second twin", Vulkan, "radv", 7, 2),
            ("a twin through Direct3D", Dx12, "31.0", 7, 1),
            ("the other through Direct3D", Dx12, "31.0", 7, 1),
            ("without Vulkan", Dx12, "27.2", 9, 3),
        ];
        let kept = deduplicate_adapters(adapters.map(create_adapter).into(), |(adapter_info, info)| {
            (adapter_info, info)
        });
        let names: Vec<_> = kept.iter().map(|(_, info)| &info.name).collect();
        assert_eq!(names, ["first twin", "second twin", "without Vulkan"]);
    }
}

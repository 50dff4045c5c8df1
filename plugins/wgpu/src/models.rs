//! Models on an adapter, through ONNX Runtime.

use halogrid_onnx::{Session, providers, require_provider};
use halogrid_sdk::{Error, ExecutionProvider, Flags, Host, ModelSource, Models, Result};
use wgpu::{AdapterInfo, Backends};

use crate::device::WgpuDevice;

impl Models for WgpuDevice {
    type Model = Session;

    fn execution_provider(&self, _: Flags, host: &Host) -> Result<ExecutionProvider> {
        let gpu = &self.context.gpu;
        let has = |provider| require_provider(host, provider).is_ok();
        if cfg!(windows) && (has(providers::DIRECTML) || !has(providers::WEBGPU)) {
            return direct3d_index(&gpu.adapter_info).map(providers::directml);
        }
        require_provider(host, providers::WEBGPU).map(|()| providers::webgpu(gpu.info.kind))
    }

    fn load_model(&self, source: &ModelSource, host: &Host) -> Result<Session> {
        Session::load(source, host)
    }
}

/// Returns the index of `gpu` among Direct3D's adapters, whichever API it is open through.
fn direct3d_index(gpu: &AdapterInfo) -> Result<usize> {
    let backends = Backends::DX12;
    let descriptor =
        wgpu::InstanceDescriptor { backends, ..wgpu::InstanceDescriptor::new_without_display_handle() };
    let adapters = pollster::block_on(wgpu::Instance::new(descriptor).enumerate_adapters(backends));
    let is_it = |other: AdapterInfo| (other.vendor, other.device) == (gpu.vendor, gpu.device);
    let index = adapters.iter().map(wgpu::Adapter::get_info).position(is_it);
    index.ok_or_else(|| {
        Error::Unsupported(format!("{} has no Direct3D 12 driver, which DirectML needs", gpu.name))
    })
}

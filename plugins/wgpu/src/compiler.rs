//! Turns WGSL into pipelines.
//!
//! wgpu takes no binaries, so a source that was found valid stands for its own. What the driver makes
//! of it is kept beside it in the cache, where the API can save that.

use std::borrow::Cow;

use halogrid_sdk::gpu::Arithmetic;
use halogrid_sdk::{Cache, Error, Result};
use wgpu::{ShaderModuleDescriptor, ShaderRuntimeChecks, ShaderSource, naga};

use crate::context::Context;
use crate::signature::Signature;

pub struct Kernel {
    pub signature: Signature,
    pub layout: wgpu::BindGroupLayout,
    pub pipeline: wgpu::ComputePipeline,
}

impl Context {
    /// Fails with the compiler's log unless the device takes the source.
    pub fn validate(&self, source: &str) -> Result<()> {
        let descriptor = ShaderModuleDescriptor { label: None, source: ShaderSource::Wgsl(source.into()) };
        let mut module = None;
        let outcome = self.catch_errors(|| module = Some(self.device.create_shader_module(descriptor)));
        // wgpu's error says only that there is a log.
        let log = module.iter().flat_map(|module| pollster::block_on(module.get_compilation_info()).messages);
        let log: String = log.map(|entry| entry.message).collect();
        outcome.map_err(|error| match error {
            Error::Provider(_) if !log.is_empty() => Error::Provider(log.trim().into()),
            other => other,
        })
    }

    pub fn create_kernel(
        &self,
        cache: &Cache,
        source: &str,
        name: &str,
        arithmetic: Arithmetic,
    ) -> Result<Kernel> {
        let module = naga::front::wgsl::parse_str(source)
            .map_err(|log| Error::Provider(log.emit_to_string(source)))?;
        let signature = Signature::reflect(&module, name)?;
        // Generated kernels stay in bounds, end, and write their workgroup memory before they read it.
        let checked = arithmetic == Arithmetic::Fusing;
        let checks = ShaderRuntimeChecks { int_div_checks: true, ..ShaderRuntimeChecks::all(checked) };
        let identity = self.gpu.target.identity.as_bytes();
        let key = [b"wgpu pipeline", identity, name.as_bytes(), &[checked.into()], source.as_bytes()];
        let can_save = self.device.features().contains(wgpu::Features::PIPELINE_CACHE);
        let saved = can_save.then(|| cache.get(&key)).flatten();

        let (device, label) = (&self.device, Some(name));
        let (kernel, driver_cache) = self.catch_errors(|| {
            let descriptor = ShaderModuleDescriptor { label, source: ShaderSource::Naga(Cow::Owned(module)) };
            // SAFETY: only generated kernels go unchecked, and whoever launches one guarantees its arguments.
            let module = unsafe { device.create_shader_module_trusted(descriptor, checks) };
            let descriptor = wgpu::PipelineCacheDescriptor { label, data: saved.as_deref(), fallback: true };
            // SAFETY: the data is what `get_data` gave on this device and driver, and the cache verifies its checksum.
            let driver_cache = can_save.then(|| unsafe { device.create_pipeline_cache(&descriptor) });
            let entries = &signature.get_layout_entries();
            let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries });
            let descriptor = wgpu::PipelineLayoutDescriptor {
                label,
                bind_group_layouts: &[Some(&layout)],
                immediate_size: 0,
            };
            let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: Some(&device.create_pipeline_layout(&descriptor)),
                module: &module,
                entry_point: Some(name),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    zero_initialize_workgroup_memory: checked,
                },
                cache: driver_cache.as_ref(),
            });
            (Kernel { signature, layout, pipeline }, driver_cache)
        })?;
        if let Some(data) = driver_cache.filter(|_| saved.is_none()).and_then(|it| it.get_data()) {
            cache.put(&key, &data);
        }
        Ok(kernel)
    }
}

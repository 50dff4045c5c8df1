//! Halogrid's provider for Vulkan, Metal and Direct3D 12, through wgpu.
//!
//! As a plugin it lists the machine's adapters. An application that has a wgpu device of its own links
//! this crate instead, and computes on that device through a [`SharedGpu`].

mod batch;
mod compiler;
mod context;
mod device;
mod driver;
mod info;
mod kernels;
mod models;
mod queue;
mod settings;
mod shared;
mod signature;
#[cfg(test)]
mod tests;
mod transfers;
#[cfg(not(target_vendor = "apple"))]
mod vulkan;
#[cfg(target_os = "linux")]
mod wayland;

use std::ffi::CStr;
use std::sync::{Arc, OnceLock};

use halogrid_sdk::{DeviceInfo, Error, Host, Library, Provider, ProviderTable, Result, Table};
pub use settings::{GraphicsApi, Settings};
pub use shared::{ArrayBuffer, SharedGpu};
pub use wgpu;

use crate::context::Context;
use crate::device::WgpuDevice;
use crate::info::GpuInfo;

/// Below the native providers, and above opencl.
const PRIORITY: i32 = 80;

/// Returns the provider, set up from the environment.
pub fn provider() -> ProviderTable {
    static TABLE: OnceLock<ProviderTable> = OnceLock::new();
    *TABLE.get_or_init(|| Wgpu::Adapters(None, OnceLock::new()).table())
}

/// Returns a provider of its own with the given settings.
pub fn provider_with(settings: Settings) -> ProviderTable {
    Wgpu::Adapters(Some(settings), OnceLock::new()).table()
}

#[cfg(feature = "export")]
halogrid_sdk::export!(provider);

type AdapterList = (Settings, Vec<GpuInfo>);

enum Wgpu {
    /// The machine's adapters. They are found once, since starting the drivers takes long.
    Adapters(Option<Settings>, OnceLock<Result<AdapterList>>),
    /// A device that is open already.
    Shared(Arc<Context>),
}

impl Wgpu {
    fn table(self) -> ProviderTable {
        Table::new(self).with_programs().with_kernels().with_models().with_interop().finish()
    }
}

fn get_adapters(settings: Option<Settings>, found: &OnceLock<Result<AdapterList>>) -> Result<&AdapterList> {
    let find = || {
        let settings = settings.map_or_else(Settings::from_environment, Ok)?;
        Ok((settings, pollster::block_on(driver::list_adapters(settings.api))?))
    };
    found.get_or_init(find).as_ref().map_err(Error::clone)
}

impl Provider for Wgpu {
    type Device = WgpuDevice;

    fn name(&self) -> &'static CStr {
        c"wgpu"
    }

    fn priority(&self) -> i32 {
        PRIORITY
    }

    fn list(&self, _: &Host) -> Result<Vec<DeviceInfo>> {
        Ok(match self {
            Self::Adapters(settings, found) => {
                get_adapters(*settings, found)?.1.iter().map(|gpu| gpu.info.clone()).collect()
            }
            Self::Shared(context) => vec![context.gpu.info.clone()],
        })
    }

    fn open(&self, index: usize, host: &Host) -> Result<WgpuDevice> {
        let context = match self {
            Self::Adapters(settings, found) => {
                let (settings, gpus) = get_adapters(*settings, found)?;
                pollster::block_on(driver::open(gpus[index].clone(), *settings))?
            }
            Self::Shared(context) => context.clone(),
        };
        Ok(WgpuDevice::new(context, host))
    }

    /// `halogrid install` has a runtime for it on Windows alone, so elsewhere there is nothing to fix.
    fn libraries(&self, host: &Host) -> Vec<Library> {
        Vec::from_iter(
            cfg!(windows).then(|| halogrid_onnx::describe_runtime(host, halogrid_onnx::providers::DIRECTML)),
        )
    }
}

//! Halogrid's provider for the CPUs, GPUs and NPUs that OpenVINO serves. OpenVINO is found at run time.
//!
//! Arrays are in host memory, which is where OpenVINO takes its tensors from. Models are OpenVINO's to read
//! and compile, and each pass of a grid program becomes one more (`grid`).

mod api;
mod blobs;
mod device;
mod grid;
mod info;
mod models;
mod options;

use std::ffi::CStr;
use std::sync::OnceLock;

use halogrid_sdk::{DeviceInfo, Host, Library, Provider, ProviderTable, Result, Table};

use crate::api::Core;
use crate::device::OpenVinoDevice;

/// Below the native and the portable back ends.
const PRIORITY: i32 = 10;

/// Returns the provider.
pub fn provider() -> ProviderTable {
    static TABLE: OnceLock<ProviderTable> = OnceLock::new();
    *TABLE.get_or_init(|| Table::new(OpenVino).with_programs().with_models().with_interop().finish())
}

#[cfg(feature = "export")]
halogrid_sdk::export!(provider);

struct OpenVino;

impl Provider for OpenVino {
    type Device = OpenVinoDevice;

    fn name(&self) -> &'static CStr {
        c"openvino"
    }

    fn priority(&self) -> i32 {
        PRIORITY
    }

    fn list(&self, host: &Host) -> Result<Vec<DeviceInfo>> {
        Ok(info::list_devices(Core::get(host)?)?.into_iter().map(|(_, info)| info).collect())
    }

    fn open(&self, index: usize, host: &Host) -> Result<OpenVinoDevice> {
        let core = Core::get(host)?;
        let (target, _) = info::list_devices(core)?.swap_remove(index);
        Ok(OpenVinoDevice { core, target, threads: host.threads })
    }

    fn libraries(&self, host: &Host) -> Vec<Library> {
        let found = |core: &Core| Library::found(api::NAME, core.version, &core.file);
        vec![Core::get(host).map_or_else(|problem| Library::missing(api::NAME, problem), found)]
    }
}

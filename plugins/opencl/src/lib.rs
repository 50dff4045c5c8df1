//! Halogrid's provider for any platform of OpenCL 1.2 or later.
//!
//! Handles are ocl's, and so are the bindings. Commands go through the bindings and not through ocl's
//! wrappers, which panic on a vendor's own error codes and take host memory as slices.

mod compiler;
mod device;
#[cfg(late_binding)]
mod driver;
mod error;
mod info;
mod interop;
mod kernels;
mod memory;
mod query;
mod transfers;

use std::ffi::CStr;
use std::sync::OnceLock;

use halogrid_sdk::{DeviceInfo, Error, Host, Provider, ProviderTable, Result, Table};

use crate::device::OpenClDevice;

/// Below the native providers and wgpu.
const PRIORITY: i32 = 60;

/// Returns the provider's table.
pub fn provider() -> ProviderTable {
    static TABLE: OnceLock<ProviderTable> = OnceLock::new();
    *TABLE.get_or_init(|| Table::new(OpenCl).with_programs().with_kernels().with_interop().finish())
}

#[cfg(feature = "export")]
halogrid_sdk::export!(provider);

struct OpenCl;

impl Provider for OpenCl {
    type Device = OpenClDevice;

    fn name(&self) -> &'static CStr {
        c"opencl"
    }

    fn priority(&self) -> i32 {
        PRIORITY
    }

    fn list(&self, host: &Host) -> Result<Vec<DeviceInfo>> {
        Ok(info::list_devices(host)?.into_iter().map(|device| device.info).collect())
    }

    fn open(&self, index: usize, host: &Host) -> Result<OpenClDevice> {
        let properties = info::list_devices(host)?.into_iter().nth(index);
        let not_listed = || Error::NoDevice(format!("opencl:{index} is no longer listed"));
        OpenClDevice::new(properties.ok_or_else(not_listed)?, host)
    }
}

//! Halogrid's provider for the CPU.
//!
//! Each kernel of a plan becomes machine code (`jit`), or a program of the `vector_interpreter`. A run queues passes
//! in a fusion group, and when something needs their results, one `sweep` over memory computes the whole group, tile
//! by tile, with every intermediate row in cache.

mod array_view;
mod buffer;
mod code;
mod compiled;
mod device;
mod executor;
mod frame;
mod gather_copies;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod jit;
mod models;
mod plans;
mod programs;
mod reduce;
mod settings;
mod sweep;
mod target;
mod thread_pool;
mod variants;
mod vector_interpreter;

use std::ffi::CStr;
use std::sync::OnceLock;

pub use buffer::Buffer;
pub use device::CpuDevice;
use halogrid_sdk::{DeviceInfo, DeviceKind, Features, Host, Library, Provider, ProviderTable, Result, Table};
pub use settings::{CodePath, Settings};

/// Above that of every other provider, so that it ranks first among those of the CPU.
const PRIORITY: i32 = 200;

/// Returns the provider, configured from the CPU and the environment.
pub fn provider() -> ProviderTable {
    static TABLE: OnceLock<ProviderTable> = OnceLock::new();
    *TABLE.get_or_init(|| Cpu(None).table())
}

/// Returns a separate provider with `settings`, for tests and measurements.
pub fn provider_with(settings: Settings) -> ProviderTable {
    Cpu(Some(settings)).table()
}

#[cfg(feature = "export")]
halogrid_sdk::export!(provider);

struct Cpu(Option<Settings>);

impl Cpu {
    fn table(self) -> ProviderTable {
        Table::new(self).with_programs().with_models().with_interop().finish()
    }

    fn settings(&self, host: &Host) -> Result<Settings> {
        self.0.map_or_else(|| Settings::from_environment(host.threads), Ok)?.validate()
    }
}

impl Provider for Cpu {
    type Device = CpuDevice;

    fn name(&self) -> &'static CStr {
        c"cpu"
    }

    fn priority(&self) -> i32 {
        PRIORITY
    }

    fn list(&self, host: &Host) -> Result<Vec<DeviceInfo>> {
        let Settings { path, threads, .. } = self.settings(host)?;
        let (cpu, plural) = (settings::get_cpu_name(), if threads == 1 { "" } else { "s" });
        let features = Features::F64 | Features::F16 | Features::IEEE | Features::BIT_EXACT | Features::PARTS;
        let mut info =
            DeviceInfo::new(format!("{cpu} ({path}, {threads} thread{plural})"), DeviceKind::Cpu, features);
        info.memory_bytes = buffer::query_system_memory().map(|(total, _)| total);
        info.alignment = buffer::CACHE_LINE;
        Ok(vec![info])
    }

    fn open(&self, _: usize, host: &Host) -> Result<CpuDevice> {
        self.settings(host).map(CpuDevice::new)
    }

    fn libraries(&self, host: &Host) -> Vec<Library> {
        vec![halogrid_onnx::describe_runtime(host, halogrid_onnx::providers::CPU)]
    }
}

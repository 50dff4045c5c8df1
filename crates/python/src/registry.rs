//! The process's one registry of providers, and the devices that it has opened.

use std::path::PathBuf;
use std::sync::OnceLock;

use halogrid_core::{Device, Registry};
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::error::Result;
use crate::{fork, gil};

static REGISTRY: OnceLock<Registry> = OnceLock::new();
static OPEN_DEVICES: Mutex<Vec<Device>> = Mutex::new(Vec::new());

/// Returns the registry, and discovers the plugins on the first call. Release the GIL to use it, since it may
/// wait for a driver.
pub fn get_registry(py: Python<'_>) -> Result<&'static Registry> {
    if let Some(registry) = REGISTRY.get() {
        return Ok(registry);
    }
    let module_path: PathBuf = py.import("halogrid._native")?.getattr("__file__")?.extract()?;
    let bundled_directory = module_path.with_file_name("lib").join("halogrid");
    // Of two plugins with one name, the one in the earlier directory is used.
    let builder = if std::env::var_os("HALOGRID_PLUGIN_PATH").is_some_and(|paths| !paths.is_empty()) {
        Registry::builder().default_dirs().dir(bundled_directory)
    } else {
        Registry::builder().dir(bundled_directory).default_dirs()
    };
    let registry = gil::release(py, || Ok(builder.build()?))?;
    Ok(REGISTRY.get_or_init(|| registry))
}

/// Keeps `device` open until the process ends, with its memory pool and its threads. So no garbage collection closes a
/// driver, as it might during interpreter shutdown or in a forked child.
pub fn retain_device(device: &Device) {
    let mut devices = OPEN_DEVICES.lock();
    if !devices.contains(device) {
        fork::record_device(device.id());
        devices.push(device.clone());
    }
}

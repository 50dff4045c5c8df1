//! A provider that reports whatever devices a test describes.

use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use halogrid_sdk::{DeviceInfo, DeviceKind, Features, Host, Provider, ProviderTable, Result, Table};

use crate::deferred::Deferred;

/// What a test can see and set behind a fixture's back.
#[derive(Debug, Default)]
pub struct Switches {
    /// How often its driver was asked for devices.
    pub listings: AtomicUsize,
    /// The bytes of its buffers that are not freed.
    pub allocated: AtomicUsize,
    /// If not 0, allocations fail past this many bytes.
    pub capacity: AtomicUsize,
    /// Makes every operation report that the device is lost.
    pub lost: AtomicBool,
    /// Makes every operation panic.
    pub panics: AtomicBool,
}

/// A provider of arrays and streams, which runs no programs.
pub struct Fixture {
    name: &'static CStr,
    priority: i32,
    devices: Vec<DeviceInfo>,
    switches: Arc<Switches>,
}

impl Fixture {
    /// Creates one with no devices yet.
    pub fn new(name: &'static CStr, priority: i32) -> Self {
        Self { name, priority, devices: Vec::new(), switches: Arc::default() }
    }

    /// Adds a device.
    pub fn device(self, name: &str, kind: DeviceKind) -> Self {
        self.gpu(name, kind, None, None)
    }

    /// Adds a device with the bytes of a UUID, or a PCI address.
    pub fn gpu(mut self, name: &str, kind: DeviceKind, uuid: Option<u8>, pci_address: Option<&str>) -> Self {
        let mut info = DeviceInfo::new(name, kind, Features::F64 | Features::F16);
        (info.uuid, info.pci_address) = (uuid.map(|byte| [byte; 16]), pci_address.map(Into::into));
        self.devices.push(info);
        self
    }

    /// Returns its switches.
    pub fn switches(&self) -> Arc<Switches> {
        self.switches.clone()
    }

    /// Returns its table, to register.
    pub fn table(self) -> ProviderTable {
        Table::new(self).finish()
    }
}

impl Provider for Fixture {
    type Device = Deferred;

    fn name(&self) -> &'static CStr {
        self.name
    }

    fn priority(&self) -> i32 {
        self.priority
    }

    fn list(&self, _: &Host) -> Result<Vec<DeviceInfo>> {
        self.switches.listings.fetch_add(1, Ordering::Relaxed);
        assert!(!self.switches.panics.load(Ordering::Relaxed), "the fixture was told to");
        Ok(self.devices.clone())
    }

    fn open(&self, _: usize, _: &Host) -> Result<Deferred> {
        Ok(Deferred::new(self.switches.clone()))
    }
}

//! A whole provider, as plain as it can be: it interprets programs one cell at a time, on one thread.
//!
//! This file names it and lists its device. `memory` gives that device arrays, `steps` runs a
//! plan, and `pass` computes the cells.

mod memory;
mod pass;
mod steps;

use std::ffi::CStr;
use std::sync::OnceLock;

use halogrid_sdk::{DeviceInfo, DeviceKind, Features, Host, Provider, ProviderTable, Result, Table};

struct Skeleton;

/// An open device. A real one keeps its driver's context here.
struct Interpreter;

impl Provider for Skeleton {
    type Device = Interpreter;

    fn name(&self) -> &'static CStr {
        c"skeleton"
    }

    fn priority(&self) -> i32 {
        0
    }

    // Load the driver here, and no earlier. If it is missing, give an error that says what to install.
    fn list(&self, _: &Host) -> Result<Vec<DeviceInfo>> {
        Ok(vec![DeviceInfo::new("Plain interpreter", DeviceKind::Cpu, Features::IEEE | Features::F16)])
    }

    fn open(&self, _index: usize, _: &Host) -> Result<Interpreter> {
        Ok(Interpreter)
    }
}

fn table() -> ProviderTable {
    static TABLE: OnceLock<ProviderTable> = OnceLock::new();
    *TABLE.get_or_init(|| Table::new(Skeleton).with_programs().finish())
}

halogrid_sdk::export!(table);

//! Compatibility of the ABI with plugins that were built on the released header.

use std::time::Duration;

use halogrid_core::DeviceKind;
use halogrid_core::prelude::*;
use halogrid_sdk::Table;
use halogrid_tests::Fixture;

use crate::plugins::c_plugin;
use crate::support::{Scratch, open, root};

#[test]
fn a_plugin_built_against_the_released_header_works() {
    let scratch = Scratch::new();
    // A quoted include looks beside the source first.
    scratch.write("plugins/halogrid.h", std::fs::read(root().join("tests/c/released/halogrid.h")).unwrap());
    let followed_by_garbage = "#undef halogrid_provider
        static uint64_t get_handle(HgDevice *device, HgBuffer *buffer) { (void)device; return (uintptr_t)buffer; }
        uint32_t halogrid_provider(uint32_t version, const HgProvider **provider) {
            static HgProvider tables[8];
            static HgInteropTable interop_tables[2];
            memset(interop_tables, 0xA5, sizeof interop_tables);
            interop_tables[0] = (HgInteropTable){.size = sizeof(HgInteropTable), .buffer_handle = get_handle};
            memset(tables, 0xA5, sizeof tables);
            tables[0] = PROVIDER;
            tables[0].interop = interop_tables;
            *provider = tables;
            return HG_ABI_VERSION;
        }";
    c_plugin(&scratch, "plugins", "old", "#define halogrid_provider unused", followed_by_garbage);
    let device = Registry::from_dir(scratch.path("plugins")).unwrap().best().unwrap();
    assert!(!device.shares_host_memory());
    crate::devices::passes_without_programs(&device);
}

#[test]
fn the_time_spent_compiling_reaches_the_report() {
    // Its runs report a second of compiling for each step.
    let fixture = Fixture::new(c"current", 0).device("Current", DeviceKind::Other);
    let program = Program::parse("output u: f32\nu = x").unwrap();
    let compiled = open(Table::new(fixture).with_programs().finish()).compile(&program).unwrap();
    assert_eq!(compiled.call().size(Size::new(3, 2)).run(3).unwrap().compiling, Duration::from_secs(3));
}

//! Arrays, streams and the pool, on a device that is as late as it is allowed to be.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use halogrid_conformance::{Failure, suite};
use halogrid_core::prelude::*;
use halogrid_core::{DeviceKind, Error};
use halogrid_tests::{Fixture, Switches};

use crate::support::open;

fn fixture() -> (Device, Arc<Switches>) {
    let fixture = Fixture::new(c"late", 0).device("Late", DeviceKind::Discrete);
    let switches = fixture.switches();
    (open(fixture.table()), switches)
}

/// Checks that a device with no programs passes all that needs none, and is said to skip the rest.
pub fn passes_without_programs(device: &Device) {
    for check in suite() {
        let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| check.name().starts_with(prefix));
        let needs_programs = !is(&["arrays/", "streams/"]) || is(&["arrays/groups", "streams/a run"]);
        match check.run(device) {
            Err(Failure::Declined(reason)) if needs_programs && reason.contains("runs no grid programs") => {}
            Err(Failure::Declined(_)) if is(&["native/"]) => {}
            Ok(()) if !needs_programs => {}
            verdict => panic!("{}: {verdict:?}", check.name()),
        }
    }
}

#[test]
fn work_is_ordered_however_late_it_is_done() {
    passes_without_programs(&fixture().0);
}

#[test]
fn memory_is_freed_by_trimming_and_by_closing() {
    let (device, switches) = fixture();
    drop(device.array::<u8>(Size::new(1000, 100), Halo::NONE).unwrap());
    assert_eq!(switches.allocated.load(Relaxed), 100_000);
    device.trim();
    assert_eq!(switches.allocated.load(Relaxed), 0);
    drop(device.array::<u8>(Size::new(1000, 100), Halo::NONE).unwrap());
    drop(device);
    assert_eq!(switches.allocated.load(Relaxed), 0);
}

#[test]
fn a_full_device_is_trimmed_and_the_allocation_retried() {
    let (device, switches) = fixture();
    switches.capacity.store(150_000, Relaxed);
    drop(device.array::<u8>(Size::new(1000, 100), Halo::NONE).unwrap());
    let _other_shape = device.array::<u8>(Size::new(100, 1000), Halo::NONE).unwrap();
    let error = device.array::<u8>(Size::new(1000, 100), Halo::NONE).unwrap_err();
    let Error::OutOfMemory(message) = error else { panic!("{error}") };
    assert!(message.contains("1000x100") && message.contains("the fixture is full"), "{message}");
}

#[test]
fn a_lost_device_and_a_panic_are_errors() {
    let (device, switches) = fixture();
    let array = device.array::<f32>(Size::new(3, 2), Halo::NONE).unwrap();
    switches.panics.store(true, Relaxed);
    let Err(Error::Provider(message)) = array.download() else { panic!("the panic is no error") };
    assert!(message.contains("panicked: the fixture was told to"), "{message}");
    switches.panics.store(false, Relaxed);
    switches.lost.store(true, Relaxed);
    assert_eq!(array.download(), Err(Error::DeviceLost("it fell off the bus".into())));
}

#[test]
fn arrays_move_between_devices_only_by_copying() {
    let (late, cpu) = (fixture().0, open(halogrid_cpu::provider()));
    let whole = ndarray::Array2::from_shape_fn((1300, 1100), |(y, x)| (y * 2000 + x) as f32);
    let there = late.array_from_padded(whole.view(), Halo::new(2, 1)).unwrap();
    let mut here = there.copy_to(&cpu).unwrap();
    assert_eq!(here.download_extent(here.whole()).unwrap(), whole);

    let compiled = cpu.compile(&Program::parse("input a: f32\nstate u: f32\nu = a").unwrap()).unwrap();
    let error_cases = [
        compiled.call().input("a", &there).state("u", &mut here).run(1).map(drop),
        cpu.default_stream().copy(&there, &mut here).map(drop),
    ];
    for error in error_cases {
        assert!(
            matches!(error, Err(Error::Argument(message)) if message.contains("late:0") && message.contains("cpu:0"))
        );
    }
}

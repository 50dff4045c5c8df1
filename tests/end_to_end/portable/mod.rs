//! The wgpu and opencl plugins, on whatever drivers the machine has: lavapipe and PoCL, without a GPU.

pub mod bit_slicing;
mod executor;
mod opencl;
mod parts;
mod temporal_blocking;
mod wgpu;

use std::process::Command;

use halogrid_core::ndarray::{Array2, s};
use halogrid_core::prelude::*;
use halogrid_core::{DeviceKind, Error, Features, Scalar};

use crate::cases;
use crate::support::{Outcome, Scratch, built, library, report_missing_dependency, skipped};

const PROVIDERS: [&str; 2] = ["wgpu", "opencl"];
/// Gives small grids, on any driver, the kernels with which a GPU streams a large one's interior.
const STRIPS: (&str, &str) = ("HALOGRID_GPU_TUNING", "processor=0,strips=1");

/// Returns the provider's best device, where it has one.
pub fn device(provider: &str) -> Option<Device> {
    let registry = Registry::from_dir(built(&library(provider)).parent().unwrap()).unwrap();
    match registry.open(&provider.parse().unwrap()) {
        Err(Error::NoDevice(reason)) => {
            if PROVIDERS.contains(&provider) {
                report_missing_dependency(&format!("a software driver for {provider} ({reason})"));
            } else {
                skipped(&reason);
            }
            None
        }
        opened => Some(opened.unwrap()),
    }
}

/// Returns the best OpenCL device if it is `bit_exact` and has `f64`. PoCL qualifies, but a GPU may outrank it.
pub fn find_bit_exact_opencl_device() -> Option<Device> {
    let device = device("opencl")?;
    if device.info().features.contains(Features::BIT_EXACT | Features::F64) {
        return Some(device);
    }
    if device.info().kind == DeviceKind::Cpu {
        report_missing_dependency("a PoCL device that is bit_exact and has f64");
    } else {
        skipped(&format!("{device:?} is not bit_exact, or has no f64"));
    }
    None
}

/// Points a command at a provider, and what its driver writes at the scratch directory.
pub fn on<'a>(provider: &str, scratch: &Scratch, command: &'a mut Command) -> &'a mut Command {
    // PoCL runs the system's linker.
    command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.args(["--device", provider]).env("XDG_CACHE_HOME", scratch.path("drivers"))
}

fn check_cases(provider: &str, variables: &[(&str, &str)]) {
    let Some(_present) = device(provider) else { return };
    for case in cases::CASES {
        let scratch = Scratch::new();
        cases::check_case(case, &scratch, |command| {
            _ = on(provider, &scratch, command).envs(variables.to_owned())
        });
    }
}

#[test]
fn software_drivers_rank_below_the_cpu_provider() {
    let survey = Scratch::new().halogrid("devices --json").json();
    let cpu_devices = survey["devices"].as_array().unwrap().iter().filter(|device| device["kind"] == "cpu");
    let mut order: Vec<_> = cpu_devices.map(|device| device["provider"].as_str().unwrap()).collect();
    order.retain(|provider| *provider == "cpu" || PROVIDERS.contains(provider));
    order.dedup();
    if order.len() == 3 {
        assert_eq!(order, ["cpu", "wgpu", "opencl"]);
    } else {
        report_missing_dependency(&format!("PoCL or lavapipe (only {order:?} have CPU devices)"));
    }
}

#[test]
fn rectangles_of_bytes_move_without_touching_their_neighbours() {
    // Small ones meet every alignment, and the others cross the bands in which cells are staged.
    let sizes = [
        (Size::new(23, 6), 150),
        (Size::new(1, 5_000_000), 2),
        (Size::new(9_000_001, 3), 2),
        (Size::new(6001, 4000), 2),
    ];
    for (device, (size, rounds)) in
        PROVIDERS.into_iter().filter_map(device).flat_map(|it| sizes.map(|size| (it.clone(), size)))
    {
        let mut random = fastrand::Rng::with_seed(5);
        let mut noise = |size: Size| {
            let mut cells = Array2::zeros(size.shape());
            random.fill(cells.as_slice_mut().unwrap());
            cells
        };
        let (mut expected, source) = (noise(size), noise(size));
        let [mut array, other] =
            [&expected, &source].map(|cells| device.array_from(cells.view(), Halo::NONE).unwrap());
        for _ in 0..rounds {
            let mut margin = |side: usize| random.usize(..side.div_ceil(2).min(12));
            let part = Size::new(size.nx - margin(size.nx) - margin(size.nx), size.ny - margin(size.ny));
            let mut somewhere = || {
                let (x, y) = (random.usize(..=size.nx - part.nx), random.usize(..=size.ny - part.ny));
                (Extent::new(x, y, part.nx, part.ny), s![y..y + part.ny, x..x + part.nx])
            };
            for operation in ["zero", "copy", "upload"] {
                let ((to, to_cells), (from, from_cells)) = (somewhere(), somewhere());
                let mut view = array.view_mut(to).unwrap();
                expected.slice_mut(to_cells).assign(&source.slice(from_cells));
                match operation {
                    "zero" => view.zero().map(|()| expected.slice_mut(to_cells).fill(0)),
                    "copy" => view.copy_from(&other.view(from).unwrap()),
                    _ => view.upload(source.slice(from_cells)),
                }
                .unwrap();
                assert!(
                    array.download().unwrap() == expected,
                    "{operation} to {to:?} of {size} on {device:?}"
                );
            }
            let ((from, from_cells), (_, to_cells)) = (somewhere(), somewhere());
            let (mut actual, mut expected_cells) = (source.clone(), source.clone());
            array.view(from).unwrap().download_into(actual.slice_mut(to_cells)).unwrap();
            expected_cells.slice_mut(to_cells).assign(&expected.slice(from_cells));
            assert!(actual == expected_cells, "download from {from:?} of {size} on {device:?}");
        }
    }
}

#[test]
fn an_array_past_the_largest_buffer_is_an_error_and_the_device_continues() {
    for device in PROVIDERS.into_iter().filter_map(device) {
        // Just short of all its memory, which the host would reject without asking the provider.
        let rows = device.info().memory_bytes.map_or(8 << 10, |bytes| bytes as usize >> 20) - 256;
        let result = device.array::<u8>(Size::new(1 << 20, rows), Halo::NONE).map(drop);
        match result {
            Ok(()) => skipped(&format!("one buffer can fill {device:?}")),
            Err(error) => assert!(
                matches!(error, Error::OutOfMemory(_)) && error.to_string().contains("MiB"),
                "{error}"
            ),
        }
        assert_eq!(device.array::<u8>(Size::new(3, 2), Halo::NONE).unwrap().download().unwrap().sum(), 0);
    }
}

#[test]
fn a_nan_is_seen_however_it_was_made() {
    let source = "input zero: f32\ninput given: f32\noutput found: u8\nvar seen: i32 = 0
let made = [given, given + 1, zero * 0 / 0, sqrt(zero - 1), log(zero - 1), zero, 1 / zero]
found = sum(i in 0..7, i32(is_nan(made[i])) << i)\nseen = i32(is_nan(max_all(if x == 2 { given } else { zero })))";
    for device in PROVIDERS.into_iter().filter_map(device) {
        let zero = device.array::<f32>(Size::new(5, 3), Halo::NONE).unwrap();
        let given = device.array_from(Array2::from_elem((3, 5), f32::NAN).view(), Halo::NONE).unwrap();
        let mut found = device.array::<u8>(zero.size(), Halo::NONE).unwrap();
        let compiled = device.compile(&Program::parse(source).unwrap()).unwrap();
        let report = compiled
            .call()
            .input("zero", &zero)
            .input("given", &given)
            .output("found", &mut found)
            .run(1)
            .unwrap();
        assert_eq!(found.download().unwrap(), Array2::from_elem((3, 5), 0b001_1111), "{device:?}");
        assert_eq!(report.var("seen"), Some(Scalar::I32(1)), "{device:?}");
    }
}

//! What is particular to OpenCL: its loader, exact arithmetic, and Oclgrind's view of the kernels.

use std::path::Path;
use std::process::Command;

use halogrid_core::DeviceKind;
use halogrid_core::prelude::*;

use super::{STRIPS, check_cases, device, find_bit_exact_opencl_device, on};
use crate::cases::{self, CASES};
use crate::support::{Outcome, Scratch, built, library, report_missing_dependency, skipped};

#[test]
fn every_case_gives_its_expected_values() {
    check_cases("opencl", &[]);
}

#[test]
fn a_driver_on_the_cpu_gets_its_own_kernels_unless_a_gpus_are_asked_for() {
    let Some(device) = device("opencl") else { return };
    if device.info().kind != DeviceKind::Cpu {
        return skipped(&format!("{device:?} outranks the OpenCL driver for the CPU"));
    }
    let scratch = Scratch::new();
    scratch.write("p.halo", "output u: i32\nu = x");
    let threads = |tuning| {
        let listing =
            on("opencl", &scratch, &mut scratch.halogrid("emit p.halo")).env(STRIPS.0, tuning).stdout_text();
        let count = |line: &str| line.strip_suffix(" threads: compiled")?.rsplit(' ').next()?.parse().ok();
        listing.lines().filter_map(count).collect::<Vec<u32>>()
    };
    assert_eq!([threads(""), threads("processor=0")], [vec![1], vec![64, 256]]);
}

#[test]
fn deterministic_bits_are_those_of_cpu() {
    let Some(_device) = find_bit_exact_opencl_device() else { return };
    let scratch = cases::with_large_inputs();
    for (case, _) in CASES {
        let [ours, cpu] = ["opencl", "cpu:0"].map(|provider| {
            cases::bits(&scratch, case, |command| _ = on(provider, &scratch, command).envs([STRIPS]))
        });
        assert!(ours == cpu, "{case} differs");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_missing_platform_and_a_stub_loader_are_explained() {
    let scratch = Scratch::new();
    let run = || scratch.halogrid("run @heat --size 9x7 --device opencl");
    std::fs::create_dir(scratch.path("nothing")).unwrap();
    run().env("OCL_ICD_VENDORS", scratch.path("nothing")).assert_fails(1, &["install", "OpenCL driver"]);
    // Any library will do for one that lacks the functions.
    std::fs::copy(built(&library("cpu")), scratch.path("nothing/libOpenCL.so.1")).unwrap();
    run()
        .env("LD_LIBRARY_PATH", scratch.path("nothing"))
        .assert_fails(1, &["has no clGetPlatformIDs", "ocl-icd-libopencl1"]);
}

#[test]
fn a_launch_with_the_wrong_arguments_is_rejected() {
    let Some(device) = device("opencl") else { return };
    let kernel = device
        .kernel("kernel void set(global int *to, long origin, long pitch, int v) { to[origin] = v; }", "set")
        .unwrap();
    let mut to = device.array::<i32>(Size::new(1, 1), Halo::NONE).unwrap();
    let one = to.size();
    // SAFETY: the first has the kernel's parameters, and the others are rejected.
    let [right, short, wide] = unsafe {
        [
            kernel.launch().write(&mut to).value(7).run(one, one).map(drop),
            kernel.launch().write(&mut to).run(one, one).map(drop),
            kernel.launch().write(&mut to).value(8i64).run(one, one).map(drop),
        ]
    };
    assert_eq!((right, to.download().unwrap()[[0, 0]]), (Ok(()), 7));
    assert_eq!(short.unwrap_err().to_string(), "`set` takes 4 arguments, and was given 3");
    assert!(wide.unwrap_err().to_string().contains("argument 3 does not fit `set`"));
}

/// Where Debian puts Oclgrind's platform.
const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";

/// Returns what Oclgrind finds in a command that has it as its only platform. It succeeds whatever that is.
fn findings(scratch: &Scratch, command: &mut Command) -> String {
    scratch.write("platforms/oclgrind.icd", OCLGRIND);
    let log = scratch.path("oclgrind.log");
    let _ = std::fs::remove_file(&log);
    command.env("OCL_ICD_VENDORS", scratch.path("platforms")).env("OCLGRIND_LOG", &log);
    command
        .envs(["DATA_RACES", "UNIFORM_WRITES", "CHECK_API"].map(|check| (format!("OCLGRIND_{check}"), "1")));
    command.stdout_text();
    std::fs::read_to_string(log).expect("Oclgrind ran")
}

fn has_oclgrind() -> bool {
    let present = Path::new(OCLGRIND).exists();
    if !present {
        report_missing_dependency("Oclgrind");
    }
    present
}

#[test]
fn oclgrind_finds_nothing_in_the_cases() {
    if !has_oclgrind() {
        return;
    }
    for (case, _) in CASES {
        let scratch = Scratch::new();
        let mut command = cases::command(&scratch, case, 2);
        assert_eq!(findings(&scratch, on("opencl", &scratch, &mut command).envs([STRIPS])), "", "{case}");
    }
}

/// It runs itself again under Oclgrind, since a process reads its platforms once.
#[test]
fn oclgrind_finds_a_planted_race() {
    if std::env::var_os("OCLGRIND_LOG").is_some() {
        let racing =
            "kernel void race(global int *to, long origin, long pitch) { to[origin] = get_global_id(0); }";
        let device = Registry::from_dir("plugins").unwrap().best().unwrap();
        let (mut to, threads) = (device.array::<i32>(Size::new(1, 1), Halo::NONE).unwrap(), Size::new(2, 1));
        // SAFETY: these are its parameters, and the race is only simulated.
        let launched =
            unsafe { device.kernel(racing, "race").unwrap().launch().write(&mut to).run(threads, threads) };
        launched.unwrap().synchronise().unwrap();
    } else if has_oclgrind() {
        let scratch = Scratch::new();
        scratch.install(&library("opencl"), "plugins");
        let mut again = scratch.command(std::env::current_exe().unwrap());
        let found = findings(&scratch, again.arg("oclgrind_finds_a_planted_race"));
        assert!(found.contains("data race"), "{found}");
    }
}

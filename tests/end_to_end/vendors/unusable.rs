//! A driver that is missing or incomplete gives a reason and a remedy, and stops nothing else.

use super::{CUDA, Emulated, ROCM};
use crate::support::{Outcome, Scratch, skipped};

/// Checks a machine that has whatever is in `libraries`, and returns the reason.
fn unavailable(emulated: Emulated, scratch: &Scratch, variables: &[(&str, &str)], causes: &[&str]) -> String {
    let halogrid = |arguments| {
        let mut command = scratch.halogrid(arguments);
        emulated.point(scratch, &mut command);
        command.envs(variables.iter().copied());
        command
    };
    halogrid("run @heat --size 9x7").assert_fails(1, causes);
    assert_eq!(
        halogrid("run @heat --size 9x7 --json").env_remove("HALOGRID_DEVICE").json()["device"],
        "cpu:0"
    );
    let reason = halogrid("devices --json").json()["unavailable"][0]["reason"].as_str().unwrap().to_owned();
    assert!(causes.iter().all(|cause| reason.contains(cause)), "{reason} should name {causes:?}");
    reason
}

#[test]
fn a_machine_without_the_vendors_gpu_is_told_what_to_install() {
    for (emulated, library) in [(CUDA, "NVIDIA driver"), (ROCM, "libamdhip64")] {
        let (scratch, provider) = (Scratch::new(), emulated.provider());
        let mut devices = scratch.halogrid("devices --json");
        emulated.point(&scratch, &mut devices);
        match devices.json()["devices"].as_array().unwrap().len() {
            1 => _ = unavailable(emulated, &scratch, &[], &[library, "install"]),
            _ => skipped(&format!("{provider} on a machine without such a GPU, since this has one")),
        }
    }
}

#[test]
fn a_stub_with_few_symbols_is_named_with_what_it_lacks() {
    for (emulated, lacks) in [(CUDA, "has no cuDriverGetVersion"), (ROCM, "has no hipRuntimeGetVersion")] {
        let scratch = Scratch::new();
        let stub = "int cuInit(void) { return 0; } int hipInit(void) { return 0; }";
        scratch.build_library(&format!("libraries/{}", emulated.driver()), stub);
        unavailable(emulated, &scratch, &[], &[emulated.driver(), lacks, "install"]);
    }
}

#[test]
fn a_driver_that_is_too_old_or_finds_no_gpu_says_so() {
    let no_gpus = &[("EMULATED_CARDS", "0")][..];
    for (emulated, variables, causes) in [
        (CUDA, no_gpus, ["no device is detected", "--gpus"]),
        (ROCM, no_gpus, ["no device is detected", "/dev/kfd"]),
        (Emulated { version: "11.8", ..CUDA }, &[], ["is for CUDA 11.8", "525"]),
    ] {
        let scratch = Scratch::new();
        Emulated::emulate(&scratch, emulated.driver());
        unavailable(emulated, &scratch, variables, &causes);
    }
}

#[test]
fn a_driver_without_a_compiler_for_it_says_how_to_get_one() {
    // No NVRTC that this machine may have knows the GPU.
    let (emulated, scratch) = (Emulated { version: "12.4", architecture: "sm_35" }, Scratch::new());
    ["libcuda.so.1", "libnvrtc.so.13"].into_iter().for_each(|library| Emulated::emulate(&scratch, library));
    let reason = unavailable(emulated, &scratch, &[], &["libnvrtc.so.12", "`halogrid install nvrtc`"]);
    assert!(!reason.contains("libnvrtc.so.13"), "a CUDA 12 driver cannot load its code: {reason}");
    Emulated::emulate(&scratch, "libnvrtc.so.12");
    unavailable(emulated, &scratch, &[], &["NVRTC 12.4, which no longer compiles for sm_35"]);
}

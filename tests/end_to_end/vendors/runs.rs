//! Programs on each version of each driver, and on GPUs that fail.

use serde_json::json;

use super::{CUDA, Emulated, ROCM};
use crate::cases::{CASES, check_case};
use crate::portable::bit_slicing::assert_automata_match_cpu;
use crate::support::{Outcome, Scratch, built, skipped};

const HIP_5: Emulated = Emulated { version: "5.2", ..ROCM };

/// The cases, and the parts of the suite that call every function of the driver.
fn check_cases(drivers: &[Emulated]) {
    for emulated in drivers {
        for group in ["arrays", "streams", "native"] {
            let verdicts =
                emulated.halogrid(&Scratch::new(), &format!("verify --only {group}/")).stdout_text();
            assert!(verdicts.ends_with(" 0 failed, 0 skipped\n"), "{emulated:?}: {verdicts}");
        }
        for case in CASES {
            let scratch = Scratch::new();
            check_case(case, &scratch, |command| emulated.configure(&scratch, command));
        }
    }
}

#[test]
fn every_case_gives_its_expected_values_on_emulated_cuda_12_and_13() {
    // That NVRTC does not know the GPU, and makes PTX.
    check_cases(&[Emulated { version: "12.0", architecture: "sm_120" }, CUDA]);
}

#[test]
fn every_case_gives_its_expected_values_on_emulated_hip_5_6_and_7() {
    check_cases(&[HIP_5, Emulated { version: "6.4", architecture: "gfx1030" }, ROCM]);
}

#[test]
fn gpus_are_listed_with_what_they_can_do() {
    for emulated in [CUDA, ROCM] {
        let survey = emulated.halogrid(&Scratch::new(), "devices --json").json();
        let (devices, provider) = (survey["devices"].as_array().unwrap(), emulated.provider());
        let ids: Vec<_> = devices.iter().map(|device| device["id"].as_str().unwrap()).collect();
        assert_eq!(ids, [&format!("{provider}:0"), &format!("{provider}:1"), "cpu:0"]);
        assert_eq!(devices[1]["name"], format!("emulated {} number 1", emulated.architecture));
        assert_eq!(devices[1]["kind"], "discrete");
        assert_eq!(devices[1]["features"], json!(["f64", "f16", "subgroups", "ieee", "bit_exact", "parts"]));
    }
}

#[test]
fn nvrtc_is_found_in_a_toolkit_but_never_through_the_working_directory() {
    let (emulated, scratch) = (Emulated { version: "12.4", ..CUDA }, Scratch::new());
    Emulated::emulate(&scratch, emulated.driver());
    scratch.link("toolkit/lib64/libnvrtc.so.12", &built("libgpu_emulator.so"));
    let loads_it = |root: &std::path::Path| {
        let mut command = scratch.halogrid("devices");
        emulated.point(&scratch, &mut command);
        command.env("CUDA_PATH", root).stdout_text().contains("cuda:0")
    };
    if loads_it("/nowhere".as_ref()) {
        return skipped("a machine without NVRTC, since this has one");
    }
    assert!(loads_it(&scratch.path("toolkit")) && !loads_it("toolkit".as_ref()));
}

/// The emulated compilers fuse unless they are told not to, and that of HIP 5 has a rough `sqrtf`, as the
/// real ones do.
#[test]
fn deterministic_bits_are_those_of_the_cpu() {
    let bits = |emulated: Option<Emulated>| {
        let scratch = Scratch::new();
        scratch.write("u.halo", "state u: f32 = f32(x + 1000 * y + 1) / 7\nu = sqrt(u) * u + 0.3");
        let mut command = scratch.halogrid("run u.halo --size 99x50 --deterministic --out u=u.npy");
        match emulated {
            Some(emulated) => emulated.configure(&scratch, &mut command),
            None => _ = command.arg("--device=cpu:0"),
        }
        command.stdout_text();
        scratch.read("u.npy")
    };
    for emulated in [CUDA, HIP_5] {
        assert!(bits(Some(emulated)) == bits(None), "{emulated:?}");
    }
}

#[test]
fn an_out_of_memory_or_faulting_gpu_gives_an_error_and_no_file() {
    let run = "run @heat --size 700x600 --steps 400 --out u=u.npy";
    for emulated in [CUDA, ROCM] {
        let scratch = Scratch::new();
        let failing = |variable, value, causes| {
            emulated.halogrid(&scratch, run).env(variable, value).assert_fails(1, causes);
        };
        // There is memory for no array, and then for the state but not for its next value.
        for bytes in ["1000000", "3000000"] {
            failing("EMULATED_FREE_BYTES", bytes, &["out of memory", "error 2)"]);
        }
        for works in ["0", "1", "5"] {
            failing("EMULATED_FAULT_AFTER", works, &["device lost", "illegal memory access"]);
        }
        assert!(!scratch.path("u.npy").exists());
    }
}

#[test]
fn emit_shows_a_kernel_that_does_not_compile_and_fails() {
    let scratch = Scratch::new();
    scratch.link("broken/g++", "/bin/false".as_ref());
    let output = CUDA.halogrid(&scratch, "emit @heat").env("PATH", scratch.path("broken")).output().unwrap();
    let [listing, message] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert_eq!(output.status.code(), Some(1), "{message}");
    assert!(message.contains("cuda:1 failed to compile 2 of the kernels"), "{message}");
    // Twelve steps share one read and one write of four bytes.
    assert!(listing.contains("\n0.67 bytes moved per cell-step") && listing.contains(" sweep("), "{listing}");
}

#[test]
fn bit_sliced_automata_match_cpu() {
    for emulated in [CUDA, ROCM] {
        assert_automata_match_cpu(|scratch, command| emulated.configure(scratch, command));
    }
}

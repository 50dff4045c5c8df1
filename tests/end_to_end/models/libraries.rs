//! The checks of vendors' libraries, against small ones that are built here and against real ones, and
//! `halogrid doctor`.
#![cfg(target_os = "linux")]

use std::process::Command;

use halogrid_core::prelude::*;
use halogrid_core::{DeviceKind, Library, Version};
use halogrid_tests::Fixture;
use serde_json::{Value, json};

use super::{device, installed};
use crate::support::{Outcome, Scratch, open};

const SKIP: &str = "HALOGRID_SKIP_COMPATIBILITY_CHECK";

impl Scratch {
    pub fn build_cudnn(&self, file: &str, number: u32) {
        self.build_library(file, &format!("size_t cudnnGetVersion(void) {{ return {number}; }}"));
    }

    pub fn build_miopen(&self, file: &str, minor: u32) {
        let body = format!("*major = 3, *minor = {minor}, *patch = 1; return 0;");
        self.build_library(
            file,
            &format!("int miopenGetVersion(size_t *major, size_t *minor, size_t *patch) {{ {body} }}"),
        );
    }

    /// Returns the real ONNX Runtime, with a record that says what it was built for.
    fn built_for(library: &str, version: &str) -> Option<Self> {
        let (scratch, real) = (Self::new(), installed("onnxruntime")?);
        scratch.write(
            "home/runtimes/onnxruntime/runtime.json",
            json!({"built_for": {library: version}}).to_string(),
        );
        scratch.link("home/runtimes/onnxruntime/lib", &real.join("lib"));
        Some(scratch)
    }

    /// `halogrid doctor`, with the directory `stale` as the second entry of the loader's path.
    fn doctor(&self, arguments: &str) -> Command {
        let mut command = self.halogrid(&format!("doctor {arguments}"));
        command
            .env("LD_LIBRARY_PATH", std::env::join_paths([self.path("empty"), self.path("stale")]).unwrap());
        command
    }
}

fn entry(doctor: &mut Command, name: &str) -> Value {
    let page = doctor.json();
    let found = page["libraries"].as_array().unwrap().iter().find(|library| library["name"] == name);
    found.unwrap_or_else(|| panic!("{name} is not in {page}")).clone()
}

#[test]
fn a_mismatch_names_both_versions_the_file_the_entry_and_the_fix() {
    let scratch = Scratch::new();
    scratch.build_cudnn("stale/libcudnn.so.9", 8907);
    let (page, stale) = (scratch.doctor("").stdout_text(), scratch.path("stale").display().to_string());
    for part in [
        "built for cuDNN 9.0 or a later 9.x",
        &format!("cuDNN 8.9.7 was loaded from {stale}/libcudnn.so.9"),
        &format!("the entry {stale} of LD_LIBRARY_PATH"),
        "remove that entry, or run `halogrid install cudnn`",
        SKIP,
    ] {
        assert!(page.contains(part), "{part} is not in {page}");
    }
    assert!(entry(scratch.doctor("--json").env(SKIP, "0"), "cuDNN")["problem"].is_string());
    assert!(entry(scratch.doctor("--json").env(SKIP, "1"), "cuDNN")["problem"].is_null());
}

#[test]
fn each_library_is_checked_against_what_the_runtime_was_built_for() {
    let Some(scratch) = Scratch::built_for("rocm", "6.2.4") else { return };
    for (minor, passes) in [(1, false), (2, true), (3, false)] {
        scratch.build_miopen("stale/libMIOpen.so.1", minor);
        let found = entry(&mut scratch.doctor("--json"), "MIOpen");
        assert_eq!((&found["version"], found["problem"].is_null()), (&format!("3.{minor}.1").into(), passes));
    }
    for (built_for, number, version, passes) in [
        ("9.5", 90_401, "9.4.1", false),
        ("9.5", 91_002, "9.10.2", true),
        ("9.5", 100_500, "10.5.0", false),
        ("8.2", 8907, "8.9.7", true),
        ("6.0", 6121, "6.1.21", false),
    ] {
        let scratch = Scratch::built_for("cudnn", built_for).unwrap();
        scratch.build_cudnn("home/runtimes/cudnn/lib/libcudnn.so", number);
        let found = entry(&mut scratch.doctor("--json"), "cuDNN");
        assert_eq!((&found["version"], found["problem"].is_null()), (&version.into(), passes), "{found}");
        assert!(!found["problem"].to_string().contains("LD_LIBRARY_PATH"), "{found}");
    }
}

#[test]
fn real_libraries_report_the_versions_of_their_wheels() {
    for (runtime, name) in [("cudnn", "cuDNN"), ("onnxruntime", "ONNX Runtime"), ("openvino", "OpenVINO")] {
        let Some(scratch) = Scratch::with_runtimes(&[runtime]) else { continue };
        let record: Value =
            serde_json::from_slice(&scratch.read(&format!("home/runtimes/{runtime}/runtime.json"))).unwrap();
        let found = entry(&mut scratch.doctor("--json"), name);
        let version = |of: &Value| Version::parse(of["version"].as_str().unwrap()).unwrap();
        assert_eq!((version(&found), &found["problem"]), (version(&record), &Value::Null));
        let providers = found["execution_providers"].as_array().unwrap();
        assert_eq!(providers.contains(&"CPUExecutionProvider".into()), runtime == "onnxruntime");
    }
}

#[test]
fn doctor_names_the_command_for_each_missing_runtime_and_survives_a_crash() {
    let scratch = Scratch::new();
    scratch.build_library("stale/libcudnn.so.9", "size_t cudnnGetVersion(void) { abort(); }");
    let page = scratch.doctor("").stdout_text();
    for part in ["models: CPUExecutionProvider", "install onnxruntime`", "install openvino`", "it crashed"] {
        assert!(page.contains(part), "{part} is not in {page}");
    }
}

#[test]
fn telemetry_is_off_before_onnx_runtime_is_loaded() {
    let scratch = Scratch::new();
    scratch.write_mixed();
    let witness = r#"__attribute__((constructor)) static void loaded(void) {
        fprintf(stderr, "[disabled: %s]", getenv("ORT_DISABLE_TELEMETRY"));
    }"#;
    scratch.build_library("home/runtimes/onnxruntime/lib/libonnxruntime.so", witness);
    let mut command = scratch.infer_mixed("--device cpu:0");
    command.env("ORT_DISABLE_TELEMETRY", "0").assert_fails(1, &["[disabled: 1]", "OrtGetApiBase"]);
}

#[test]
fn an_array_is_acceptable_or_the_reason_is_given() {
    let Some(_) = installed("onnxruntime") else { return };
    let (cpu, size) = (device("cpu"), Size::new(3, 2));
    let mut library = cpu.libraries().unwrap().remove(0);
    let floats = cpu.array::<f32>(size, Halo::NONE).unwrap();
    assert!(library.is_available() && library.is_acceptable(&floats).is_ok());
    assert!(library.is_acceptable(&cpu.array::<halogrid_core::f16>(size, Halo::NONE).unwrap()).is_ok());
    let elsewhere = open(Fixture::new(c"foreign", 0).device("GPU", DeviceKind::Other).table());
    let error_cases = [
        (Flags::scope(|flags| flags.enabled = false, || library.is_acceptable(&floats)), "`enabled`"),
        (library.is_acceptable(&elsewhere.array::<f32>(size, Halo::NONE).unwrap()), "on foreign:0"),
        (library.is_acceptable(&cpu.array::<u8>(size, Halo::NONE).unwrap()), "holds u8"),
    ];
    library.problem = Some("it is too old".into());
    for (error, cause) in error_cases.into_iter().chain([(library.is_acceptable(&floats), "too old")]) {
        assert!(error.unwrap_err().to_string().contains(cause));
    }
    assert!(!Library::missing("absent", "install it").is_available());
}

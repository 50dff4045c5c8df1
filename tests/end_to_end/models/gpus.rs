//! Models on emulated GPUs: what their execution providers are told, and what is rejected.

#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]

use std::mem::offset_of;
use std::process::Command;

use ort::sys::OrtApi;

use super::installed;
use crate::support::{Outcome, Scratch, report_missing_dependency, root};
use crate::vendors::{CUDA, Emulated, ROCM};

const RUNTIME: &str = "home/runtimes/onnxruntime/lib/libonnxruntime.so";

/// Returns a directory with a model, whose ONNX Runtime claims to have a provider, and with the libraries that
/// those need.
fn claiming(provider: &str) -> Option<Scratch> {
    let (scratch, real) = (Scratch::new(), installed("onnxruntime")?.join("lib/libonnxruntime.so"));
    macro_rules! offsets {
        ($($function:ident)*) => {
            [$(format!("#define {} {}\n", stringify!($function), offset_of!(OrtApi, $function))),*].concat()
        };
    }
    let offsets = offsets! {
        GetAvailableProviders ReleaseAvailableProviders
        SetDeterministicCompute SessionOptionsAppendExecutionProvider
        CreateCUDAProviderOptions UpdateCUDAProviderOptions ReleaseCUDAProviderOptions
        CreateROCMProviderOptions UpdateROCMProviderOptions ReleaseROCMProviderOptions
        SessionOptionsAppendExecutionProvider_CUDA_V2 SessionOptionsAppendExecutionProvider_ROCM
    };
    let (bytes, source) =
        (size_of::<OrtApi>(), std::fs::read_to_string(root().join("tests/c/onnxruntime.c")).unwrap());
    let settings =
        format!("#define REAL {real:?}\n#define PROVIDER {provider:?}\n#define API_BYTES {bytes}\n");
    scratch.build_library(RUNTIME, &[settings, offsets, source].concat());
    scratch.build_cudnn("libraries/libcudnn.so.9", 90_100);
    scratch.build_miopen("libraries/libMIOpen.so.1", 4);
    scratch.write_mixed();
    Some(scratch)
}

fn infer(gpu: Emulated, scratch: &Scratch, more: &str) -> Command {
    let mut command = scratch.infer_mixed(more);
    gpu.configure(scratch, &mut command);
    command
}

#[test]
fn a_gpu_without_its_provider_is_rejected_or_skipped_with_a_warning() {
    for (gpu, provider, remedy) in [
        (CUDA, "no CUDAExecutionProvider", "halogrid install onnxruntime-gpu"),
        (ROCM, "no MIGraphXExecutionProvider", "onnxruntime-migraphx"),
    ] {
        let Some(scratch) = Scratch::with_runtimes(&["onnxruntime"]) else { return };
        scratch.write_mixed();
        infer(gpu, &scratch, "").assert_fails(1, &[provider, remedy]);
        infer(gpu, &scratch, "--device discrete:0").assert_fails(1, &[provider, remedy]);
        let notes = infer(gpu, &scratch, "--device best").stderr_text();
        assert!(notes.matches("note: passed over").count() == 2 && notes.contains(provider), "{notes}");
        let page = gpu.halogrid(&scratch, "doctor").stdout_text();
        assert!(
            page.split_once("\nproblems\n").is_some_and(|(_, problems)| problems.contains(remedy)),
            "{page}"
        );
    }
}

#[test]
fn the_provider_gets_the_gpu_the_flags_and_the_callers_options() {
    let migraphx = "[MIGraphXExecutionProvider][device_id=1]";
    for (gpu, provider, arguments, expected) in [
        (CUDA, "CUDA", "", &["[device_id=1]", "[use_tf32=0]", "=HEURISTIC]", "[deterministic=0]"][..]),
        (CUDA, "CUDA", "--deterministic --benchmark", &["[deterministic=1]", "=HEURISTIC]"]),
        (CUDA, "CUDA", "--allow-tf32 --benchmark", &["[use_tf32=1]", "=EXHAUSTIVE]"]),
        (
            CUDA,
            "CUDA",
            "--option use_tf32=1 --option gpu_mem_limit=9",
            &["[use_tf32=1]", "[gpu_mem_limit=9]"],
        ),
        (
            ROCM,
            "ROCM",
            "--benchmark",
            &["[device_id=1]", "[tunable_op_enable=1]", "[tunable_op_tuning_enable=1]"],
        ),
        (ROCM, "MIGraphX", "", &[migraphx, "[migraphx_fp16_enable=0]"]),
        (ROCM, "MIGraphX", "--allow-f16", &["[migraphx_fp16_enable=1]"]),
    ] {
        let Some(scratch) = claiming(&format!("{provider}ExecutionProvider")) else { return };
        let notes = infer(gpu, &scratch, arguments).stderr_text();
        assert!(expected.iter().all(|part| notes.contains(part)), "{expected:?} are not all in {notes}");
    }
}

#[test]
fn work_that_falls_back_to_the_cpu_is_announced_or_rejected() {
    let Some(scratch) = claiming("CUDAExecutionProvider") else { return };
    assert!(infer(CUDA, &scratch, "").stderr_text().contains("mixed.onnx to the CPU"));
    infer(CUDA, &scratch, "--option session.disable_cpu_ep_fallback=1").assert_fails(1, &["fallback"]);
}

#[test]
fn a_wrong_or_missing_cudnn_stops_the_load_by_name() {
    let Some(scratch) = claiming("CUDAExecutionProvider") else { return };
    scratch.build_cudnn("libraries/libcudnn.so.9", 8907);
    infer(CUDA, &scratch, "")
        .assert_fails(1, &["cuDNN 9.0", "cuDNN 8.9.7", "libraries of LD_LIBRARY_PATH", "install cudnn"]);
    infer(CUDA, &scratch, "").env("HALOGRID_SKIP_COMPATIBILITY_CHECK", "1").stdout_text();
    scratch.write("home/runtimes/onnxruntime/runtime.json", r#"{"preload": ["libcublas.so.13"]}"#);
    infer(CUDA, &scratch, "")
        .assert_fails(1, &["libcublas.so.13 cannot be loaded", "install onnxruntime-gpu"]);
}

#[test]
fn an_adapter_runs_models_only_where_the_runtime_has_webgpu() {
    let Some((plain, able)) =
        Scratch::with_runtimes(&["onnxruntime"]).zip(claiming("WebGpuExecutionProvider"))
    else {
        return;
    };
    let survey = plain.halogrid("devices --json").json();
    if survey["devices"].as_array().unwrap().iter().all(|device| device["provider"] != "wgpu") {
        return report_missing_dependency("a wgpu adapter");
    }
    plain.write_mixed();
    plain.infer_mixed("--device wgpu").assert_fails(1, &["no WebGpuExecutionProvider", "ORT_DYLIB_PATH"]);
    assert!(able.infer_mixed("--device wgpu").stderr_text().contains("[WebGPU][powerPreference="));
    able.infer_mixed("--device wgpu --deterministic").assert_fails(1, &["`deterministic`"]);
}

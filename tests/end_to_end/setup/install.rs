//! `halogrid install`.

use std::env::consts::ARCH;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use halogrid_setup::runtimes::{Runtime, Runtimes};
use serde_json::{Value, json};
use zip::write::{SimpleFileOptions, ZipWriter};

use super::{online, script};
use crate::support::{Outcome, Scratch, report_missing_dependency};

const ORT: (&str, &str) = ("onnxruntime/capi/libonnxruntime.so.1.2", "ort");

/// Writes a wheel for Linux, and returns its name.
fn wheel(scratch: &Scratch, package: &str, entries: &[(&str, &str)]) -> String {
    wheel_named(scratch, format!("{package}-py3-none-manylinux_2_28_{ARCH}.whl"), entries)
}

fn wheel_named(scratch: &Scratch, name: String, entries: &[(&str, &str)]) -> String {
    let mut zip = ZipWriter::new(std::fs::File::create(scratch.path(&name)).unwrap());
    for (entry, contents) in entries {
        zip.start_file(entry, SimpleFileOptions::default()).unwrap();
        zip.write_all(contents.as_bytes()).unwrap();
    }
    zip.finish().unwrap();
    name
}

fn names(directory: &Path) -> Vec<String> {
    let mut names = Vec::from_iter(
        directory.read_dir().unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()),
    );
    names.sort();
    names
}

#[test]
fn runtimes_coexist_and_are_listed_repaired_and_removed() {
    let scratch = Scratch::new();
    let run = |arguments: &str| scratch.halogrid(&format!("install {arguments}")).stdout_text();
    let plain = wheel(
        &scratch,
        "onnxruntime-1.2",
        &[ORT, ("onnxruntime/a.cpython-312.so", ""), ("onnxruntime/a.py", "")],
    );
    let gpu = [
        (ORT.0, "gpu"),
        ("onnxruntime/capi/build_and_package_info.py", "cuda_version = '12.8'\n"),
        (
            "onnxruntime_gpu-1.3.dist-info/METADATA",
            "Requires-Dist: nvidia-cudnn-cu12~=9.1; extra == \"cudnn\"\n",
        ),
    ];
    let gpu = wheel(&scratch, "onnxruntime_gpu-1.3", &gpu);
    let blas =
        wheel(&scratch, "nvidia_cublas_cu12-12.1", &[("n/libcublas.so.12", ""), ("n/libcublasLt.so.12", "")]);

    let report = run(&format!("onnxruntime --from {plain}"));
    assert!(report.contains("installed onnxruntime 1.2") && report.contains("Restart"), "{report}");
    run(&format!("--from {blas} --from {gpu}"));
    assert_eq!(
        names(&scratch.path("home/runtimes/onnxruntime/lib")),
        ["libonnxruntime.so", "libonnxruntime.so.1.2"]
    );
    assert_eq!(scratch.read("home/runtimes/onnxruntime-gpu/lib/libonnxruntime.so"), b"gpu");
    let record: Value =
        serde_json::from_slice(&scratch.read("home/runtimes/onnxruntime-gpu/runtime.json")).unwrap();
    assert_eq!(record["built_for"], json!({"cuda": "12.8", "cudnn": "9.1"}));
    assert_eq!(record["preload"], json!(["libcublasLt.so.12", "libcublas.so.12"]));
    assert_eq!(run(&format!("--from {plain}")), "onnxruntime 1.2 is already installed\n");

    let versions = |list: String| {
        Vec::from_iter(list.lines().map(|row| row.split_whitespace().nth(1).unwrap().to_owned()))
    };
    scratch.write("home/runtimes/onnxruntime/lib/libonnxruntime.so.1.2", "o");
    assert_eq!(versions(run("list")), ["damaged", "1.3"]);
    run(&format!("--from {plain}"));
    assert_eq!(versions(run("--list")), ["1.2", "1.3"]);
    assert!(run("remove onnxruntime-gpu").contains("Restart"));
    assert_eq!(run("--remove onnxruntime-gpu"), "onnxruntime-gpu is not installed\n");
    assert_eq!(names(&scratch.path("home/runtimes")), [".lock", "onnxruntime"]);
    assert_eq!(scratch.read("home/runtimes/onnxruntime/lib/libonnxruntime.so"), b"ort");

    scratch.write("home/runtimes/openvino/lib/mine", "");
    scratch.halogrid("install remove openvino").assert_fails(1, &["not installed by Halogrid"]);
    assert!(scratch.path("home/runtimes/openvino/lib/mine").exists());
}

#[test]
fn a_bad_wheel_is_rejected_and_the_earlier_version_stays() {
    let scratch = Scratch::new();
    let from = |wheel: String| scratch.halogrid(&format!("install onnxruntime --from {wheel}"));
    from(wheel(&scratch, "onnxruntime-1.2", &[ORT])).stdout_text();
    let absolute = scratch.path("libx.so");
    for entry in
        ["../../../../libx.so", "a/../../libx.so", "..\\libx.so", "C:libx.so", absolute.to_str().unwrap()]
    {
        from(wheel(&scratch, "onnxruntime-1.3", &[ORT, (entry, "")]))
            .assert_fails(1, &["would leave the directory"]);
    }
    from(wheel(&scratch, "onnxruntime-1.3", &[("a.py", "")])).assert_fails(1, &["no onnxruntime library"]);
    from(wheel(&scratch, "openvino-1", &[ORT])).assert_fails(2, &["none of the wheels"]);
    from(wheel_named(&scratch, "onnxruntime-1.3-py3-none-win_amd64.whl".into(), &[ORT]))
        .assert_fails(1, &["win_amd64"]);
    from(wheel_named(&scratch, "ort.whl".into(), &[ORT])).assert_fails(1, &["keep its name"]);
    scratch
        .halogrid(&format!("install --from {}", wheel(&scratch, "six-1", &[])))
        .assert_fails(1, &["of no runtime"]);

    let name = wheel(&scratch, "onnxruntime-1.3", &[(ORT.0, "a newer library")]);
    let mut bytes = scratch.read(&name);
    bytes[30 + ORT.0.len() + 5] ^= 1;
    for (bytes, cause) in [(&bytes[..], "cannot unpack"), (&bytes[..50], "damaged")] {
        scratch.write(&name, bytes);
        from(name.clone()).assert_fails(1, &[cause]);
    }
    assert_eq!(scratch.read("home/runtimes/onnxruntime/lib/libonnxruntime.so"), b"ort");
    assert!(names(&scratch.path("home/runtimes")) == [".lock", "onnxruntime"] && !absolute.exists());
}

#[test]
fn pip_keeps_the_users_settings_and_a_wheel_must_match_its_pin() {
    let scratch = Scratch::new();
    let pinned = format!("onnxruntime-1.32.0-cp312-cp312-manylinux_2_28_{ARCH}.whl");
    let pinned = wheel_named(&scratch, pinned, &[ORT]);
    let mut through_pip = scratch.halogrid("install onnxruntime");
    online(&mut through_pip)
        .env("PIP_NO_INDEX", "1")
        .env("PIP_FIND_LINKS", ".")
        .assert_fails(1, &["HASHES", &pinned]);
    scratch.halogrid(&format!("install --from {pinned}")).assert_fails(1, &["SHA-256"]);
    assert_eq!(names(&scratch.path("home/runtimes")), [".lock"]);
}

#[test]
fn what_the_machine_cannot_have_is_rejected_before_anything_is_touched() {
    let scratch = Scratch::new();
    let install = |arguments: &str| {
        let mut command = scratch.halogrid(&format!("install {arguments}"));
        command.env("PATH", scratch.path(""));
        command
    };
    install("onnxruntime onnxruntime-directml").assert_fails(1, &["DirectML", "Windows"]);
    install("onnxruntime rocm").assert_fails(1, &["rocm-hip-runtime", "migraphx"]);
    install("onnxruntime tensorrt").assert_fails(2, &["tensorrt", "nvrtc, cudnn"]);
    install("").assert_fails(2, &["RUNTIME"]);
    script(&scratch.path("nvidia-smi"), "echo 470.57, 8.0");
    install("openvino nvrtc").assert_fails(1, &["525"]);
    assert!(!scratch.path("home").exists());

    // There is no Python on this path, so each error names the wheel that was requested.
    script(&scratch.path("nvidia-smi"), "echo 580.65, 9.0; echo 580.65, 7.0");
    install("auto").assert_fails(1, &["HALOGRID_PYTHON", "nvidia_cuda_nvrtc_cu12-12."]);
    install("nvrtc --cuda 13").assert_fails(1, &["nvidia_cuda_nvrtc-13."]);
}

/// Each is called in a process of its own, with no environment to help the loader.
#[test]
fn the_runtimes_that_were_installed_for_the_tests_load() {
    let python = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).stdout_text();
    let runtimes = Runtimes::new(halogrid_core::home().unwrap());
    for (runtime, call) in [
        (
            Runtime::OnnxRuntime,
            "l.OrtGetApiBase.restype = POINTER(CFUNCTYPE(c_char_p))\nprint(l.OrtGetApiBase()[1]().decode())",
        ),
        (
            Runtime::OpenVino,
            "assert l.ov_core_create(byref(p)) == 0\n\
             assert l.ov_core_get_property(p, b'CPU', b'FULL_DEVICE_NAME', byref(s)) == 0\n\
             l.ov_get_openvino_version(v := (c_char_p * 2)())\nprint(v[0].decode().split('-')[0])",
        ),
        (
            Runtime::Nvrtc,
            "assert l.nvrtcCreateProgram(byref(p), b'__global__ void f() {}', b'f', 0, None, None) == 0\n\
             assert l.nvrtcCompileProgram(p, 0, None) == 0\n\
             l.nvrtcVersion(byref(a := c_int()), byref(b := c_int()))\nprint(f'{a.value}.{b.value}')",
        ),
    ] {
        let Some((_, Some(record))) = runtimes.list().into_iter().find(|(it, _)| *it == runtime) else {
            report_missing_dependency(&format!("the runtime {runtime}"));
            continue;
        };
        let code = format!(
            "from ctypes import *\nimport sys\nl, p, s = CDLL(sys.argv[1]), c_void_p(), c_char_p()\n{call}"
        );
        let mut load = Command::new(python.trim());
        load.env_clear().env("ORT_DISABLE_TELEMETRY", "1").args(["-c", &code]);
        let version = load.arg(runtimes.directory(runtime).join("lib").join(record.library)).stdout_text();
        assert!(version.len() > 3 && record.version.starts_with(version.trim()), "{runtime} says {version}");
    }
}

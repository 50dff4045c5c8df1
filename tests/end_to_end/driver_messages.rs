//! What users read about installed drivers on a machine with no desktop session, or no writable home.

use crate::portable::{device, on};
use crate::support::{Outcome, Scratch, built, library, skipped};

#[test]
fn no_driver_reports_a_missing_desktop_session() {
    let Some(_present) = device("wgpu") else { return };
    let scratch = Scratch::new();
    let plugin_directory = built(&library("wgpu")).parent().unwrap().to_owned();
    // The environment of these commands has no `XDG_RUNTIME_DIR`.
    for arguments in ["devices", "doctor", "run @heat --size 9x7 --device wgpu"] {
        let mut command = scratch.halogrid(arguments);
        command.env("HALOGRID_PLUGIN_PATH", &plugin_directory).env("XDG_CACHE_HOME", scratch.path("drivers"));
        let stderr = command.stderr_text();
        assert!(!stderr.contains("XDG_RUNTIME_DIR"), "{arguments}: {stderr}");
    }
}

#[test]
fn pocl_without_a_writable_cache_is_not_reported_as_missing() {
    const POCL_ICD: &str = "/etc/OpenCL/vendors/pocl.icd";
    let Some(_present) = device("opencl") else { return };
    let Ok(icd) = std::fs::read(POCL_ICD) else { return skipped(&format!("there is no {POCL_ICD}")) };
    let scratch = Scratch::new();
    scratch.write("platforms/pocl.icd", icd);
    // No directory can be created under a file, even by root.
    scratch.write("read-only", "");
    let make_command = || {
        let mut command = scratch.halogrid("run @heat --size 9x7");
        on("opencl", &scratch, &mut command)
            .env_remove("XDG_CACHE_HOME")
            .env("HOME", scratch.path("read-only"));
        command.env("OCL_ICD_VENDORS", scratch.path("platforms"));
        command
    };
    make_command().assert_fails(1, &["`Portable Computing Language` is installed", "set POCL_CACHE_DIR"]);
    make_command().env("POCL_CACHE_DIR", scratch.path("pocl")).stdout_text();
}

//! What a block may need of the machine, and giving that to its commands.

use std::path::Path;
use std::process::Command;

use crate::portable::device;
use crate::setup::online;
use crate::support::{Scratch, outside_data, report_missing_dependency};

/// Sets a command up with something that a block needs, unless this machine lacks it. Programs go in `bin`.
pub fn provide(need: &str, scratch: &Scratch, command: &mut Command) -> bool {
    match need {
        "wgpu" | "opencl" | "cuda" => device(need).is_some(),
        #[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
        "emulated cuda" | "emulated rocm" => {
            let vendor = if need.ends_with("cuda") { crate::vendors::CUDA } else { crate::vendors::ROCM };
            vendor.configure(scratch, command);
            command.env_remove("HALOGRID_DEVICE").env("EMULATED_CARDS", "1");
            true
        }
        #[cfg(target_os = "linux")]
        "mpi" => crate::ranks::Mpi::find().inspect(|mpi| mpi.put_on_path(scratch, command)).is_some(),
        // Where the tests' own set-up has downloaded something, a block can too.
        "the network" => {
            online(command).env_remove("PIP_NO_INDEX");
            let has_downloads = std::env::var_os("HALOGRID_HOME")
                .is_some_and(|home| Path::new(&home).join("runtimes").exists());
            if !has_downloads {
                report_missing_dependency("a downloaded runtime in HALOGRID_HOME");
            }
            has_downloads
        }
        "a real model" => outside_data("tflite")
            .map(|data| scratch.write_manifest(std::fs::read(data.join("hello_world_int8.tflite")).unwrap()))
            .is_some(),
        path if path.starts_with('/') => Path::new(path).exists(),
        runtime => scratch.link_runtime(runtime),
    }
}

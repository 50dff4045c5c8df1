//! Installing what the tests need.

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

/// Debian's and Ubuntu's packages, by what they are for.
const DEBIAN: &[(&str, &[&str])] = &[
    ("the providers that are written in C", &["gcc", "libc6-dev"]),
    ("cuda and rocm on the emulated drivers", &["g++"]),
    ("checking the ABI and the JIT for bad accesses and leaks", &["valgrind"]),
    ("the HTTPS server", &["openssl"]),
    ("the real hiprtc", &["libamdhip64-5"]),
    ("opencl on PoCL", &["pocl-opencl-icd", "ocl-icd-libopencl1"]),
    ("checking opencl's kernels for races", &["oclgrind"]),
    ("wgpu on lavapipe", &["mesa-vulkan-drivers", "libvulkan1"]),
    ("building with MPI", &["libopenmpi-dev", "libclang-dev"]),
    ("ranks, on two hosts too, and their memory", &["openmpi-bin", "iproute2", "time"]),
];

pub fn install(sh: &Shell) -> Result<()> {
    if cmd!(sh, "apt-get --version").quiet().read().is_err() {
        for (purpose, packages) in DEBIAN {
            println!("skipped: there is no apt-get to install {} for {purpose}", packages.join(", "));
        }
        return Ok(());
    }
    let is_installed = |package: &str| {
        let query = cmd!(sh, "dpkg-query --status {package}").quiet().ignore_stderr();
        query.read().is_ok_and(|status| status.contains("Status: install ok installed"))
    };
    let missing = DEBIAN.iter().flat_map(|(_, packages)| *packages).filter(|package| !is_installed(package));
    let missing = Vec::from_iter(missing.copied());
    if !missing.is_empty() {
        let advice = format!("the tests need {}, and installing them takes root", missing.join(", "));
        let _quiet = sh.push_env("DEBIAN_FRONTEND", "noninteractive");
        cmd!(sh, "apt-get update").run().context(advice.clone())?;
        cmd!(sh, "apt-get install --yes --no-install-recommends {missing...}").run().context(advice)?;
    }
    Ok(())
}

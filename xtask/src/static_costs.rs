//! `cargo xtask bench --static`: instruction counts of CUDA kernels, from the real NVRTC beside the emulated driver.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{dist, examples, python, runtimes, target_dir};

/// Prints the costs of `programs`, or of every example if that is empty, for an H100.
pub fn print_costs(sh: &Shell, programs: &[String]) -> Result<()> {
    let python = python::STATIC.create(sh)?;
    let (halogrid, driver_directory) = (dist::binary(&dist::lay_out(sh)?), sh.create_temp_dir()?);
    let _home = sh.push_env("HALOGRID_HOME", runtimes::home());
    cmd!(sh, "{halogrid} install nvrtc").run()?;
    sh.copy_file(
        target_dir().join("release/libgpu_emulator.so"),
        driver_directory.path().join("libcuda.so.1"),
    )?;
    let programs =
        if programs.is_empty() { examples(sh)? } else { programs.iter().map(PathBuf::from).collect() };
    Ok(cmd!(sh, "{python} tests/peers/static_costs.py {halogrid} {programs...}")
        .env("LD_LIBRARY_PATH", driver_directory.path())
        .envs([("EMULATED_VERSION", "13.0"), ("EMULATED_ARCHITECTURE", "sm_90")])
        .run()?)
}

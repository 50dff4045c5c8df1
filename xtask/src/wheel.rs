//! The Python package: building its wheel, and testing the installed wheel.
//!
//! `crates/python/build_backend.py` defines the wheel's contents, since pip builds it without this program.

use std::borrow::Borrow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::{dist, python, target_dir};

/// Returns pip's argument that makes the build backend pass `cargo_arguments` to Cargo.
pub fn format_config_setting(cargo_arguments: &[impl Borrow<str>]) -> Result<String> {
    let quoted = shlex::try_join(cargo_arguments.iter().map(Borrow::borrow))?;
    Ok(format!("--config-settings=cargo-args={quoted}"))
}

/// Builds the wheel with `cargo_arguments`, as the only file of `output_directory`, and returns its path.
pub fn build_wheel(sh: &Shell, cargo_arguments: &[&str], output_directory: &Path) -> Result<PathBuf> {
    let (python, setting) = (python::WHEEL.create(sh)?, format_config_setting(cargo_arguments)?);
    sh.remove_path(output_directory)?;
    cmd!(sh, "{python} -m pip wheel --verbose --no-deps --no-build-isolation {setting} ./crates/python")
        .arg("--wheel-dir")
        .arg(output_directory)
        .run()?;
    sh.read_dir(output_directory)?.pop().context("pip built no wheel")
}

/// Builds the wheel that ships, and returns its path.
pub fn build_release_wheel(sh: &Shell) -> Result<PathBuf> {
    build_wheel(sh, &[dist::RELEASE], &target_dir().join("wheels"))
}

/// Installs `wheel` in the package's locked environment, compares the stubs with the module, and runs pytest.
pub fn test_wheel(sh: &Shell, wheel: &Path) -> Result<()> {
    let python = python::PACKAGE.create(sh)?;
    python::install_wheel(sh, &python, wheel)?;
    let scripts_directory = python.parent().map(Path::to_owned);
    let search_path = sh.var_os("PATH").unwrap_or_default();
    let search_path = scripts_directory.into_iter().chain(std::env::split_paths(&search_path));
    let _path = sh.push_env("PATH", std::env::join_paths(search_path)?);
    let tests_directory = crate::root().join("crates/python/tests");
    // stubtest leaves a cache in the working directory.
    let working_directory = sh.create_temp_dir()?;
    let _directory = sh.push_dir(working_directory.path());
    cmd!(sh, "{python} -m mypy.stubtest halogrid._native").run()?;
    Ok(cmd!(sh, "{python} -m pytest -p no:cacheprovider --quiet -rs --durations=5 {tests_directory}")
        .run()?)
}

//! Building what ships, and laying it out.

use std::env::consts::{ARCH, DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX, OS};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use xshell::{Shell, cmd};

use crate::target_dir;

/// The names of the back ends: one for each directory of `plugins`.
pub fn plugins(sh: &Shell) -> Result<Vec<String>> {
    Ok(sh
        .read_dir("plugins")?
        .iter()
        .filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()))
        .collect())
}

/// Cargo chooses the features of dependencies for the packages that it is given. With the same ones
/// every time, each dependency is compiled once.
pub const PRODUCT: [&str; 2] = ["--workspace", "--exclude=xtask"];

/// The spelling of `--release` that maturin and `cargo install` take too.
pub const RELEASE: &str = "--profile=release";

/// Gives the directory that holds the results.
pub fn build(sh: &Shell, release: bool) -> Result<PathBuf> {
    // Without the release profile, it shares its build with a plain `cargo test --workspace`.
    let release_settings = [&PRODUCT[..], &["--exclude=halogrid-python", RELEASE]].concat();
    let settings = if release { release_settings } else { vec!["--workspace"] };
    cmd!(sh, "cargo build {settings...} --lib --bin=halogrid --bin=halogrid-probe").run()?;
    Ok(target_dir().join(if release { "release" } else { "debug" }))
}

/// Builds the optimised program `name` of `tests/src/bin`, and returns its path.
pub fn build_benchmark(sh: &Shell, name: &str) -> Result<PathBuf> {
    cmd!(sh, "cargo build {PRODUCT...} {RELEASE} --bin {name}").run()?;
    Ok(target_dir().join(format!("release/{name}{EXE_SUFFIX}")))
}

pub fn binary(folder: &Path) -> PathBuf {
    folder.join("bin").join(format!("halogrid{EXE_SUFFIX}"))
}

/// Builds what ships, and gives its folder.
pub fn lay_out(sh: &Shell) -> Result<PathBuf> {
    let folder = target_dir().join("dist").join("halogrid");
    gather(sh, &build(sh, true)?, &folder).map(|()| folder)
}

/// Makes a dist folder of what is in `built`.
pub fn gather(sh: &Shell, built: &Path, folder: &Path) -> Result<()> {
    sh.remove_path(folder)?;
    let libraries =
        plugins(sh)?.into_iter().map(|plugin| format!("{DLL_PREFIX}halogrid_{plugin}{DLL_SUFFIX}"));
    let beside_plugins = libraries
        .chain([format!("halogrid-probe{EXE_SUFFIX}")])
        .map(|name| (built.join(name), "lib/halogrid"));
    for (file, directory) in beside_plugins
        .chain([(built.join(format!("halogrid{EXE_SUFFIX}")), "bin"), (crate::header::path(), "include")])
    {
        sh.copy_file(file, sh.create_dir(folder.join(directory))?)?;
    }
    Ok(())
}

/// Gives the archive, which lies beside the folder.
pub fn pack(folder: &Path) -> Result<PathBuf> {
    let path = folder.with_file_name(format!("halogrid-{}-{ARCH}-{OS}.tar.gz", env!("CARGO_PKG_VERSION")));
    let mut archive = tar::Builder::new(GzEncoder::new(File::create(&path)?, Compression::default()));
    archive.mode(tar::HeaderMode::Deterministic);
    archive.append_dir_all("halogrid", folder)?;
    archive.into_inner()?.finish()?;
    Ok(path)
}

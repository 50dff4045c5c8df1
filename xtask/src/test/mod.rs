//! The tests, and then every back end as it is laid out for shipping.
//!
//! All of it is one release build, so nothing is compiled twice. Our own crates keep their
//! assertions and overflow checks in it.

mod back_ends;
mod emulated;
mod oclgrind;
mod packages;
mod table;
mod verify;

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{dist, models, python, ranks, run_concurrently, runtimes, target_dir, wheel};

/// Cargo's arguments for the profile that is tested.
pub const CHECKED: [&str; 4] = [
    dist::RELEASE,
    "--config=profile.release.debug-assertions=true",
    "--config=profile.release.overflow-checks=true",
    // The end-to-end tests only drive the rest, and take longer to optimise than to run.
    "--config=profile.release.package.halogrid-tests.opt-level=1",
];
const MOST_DIST_MIB: f64 = 50.0;

/// Cargo's arguments for the build that is tested.
pub fn settings() -> Vec<&'static str> {
    [&dist::PRODUCT[..], &CHECKED].concat()
}

pub fn test(sh: &Shell, setup: bool, back_ends: &[String]) -> Result<()> {
    let plugins = dist::plugins(sh)?;
    let unknown = back_ends.iter().find(|name| !plugins.contains(name));
    ensure!(unknown.is_none(), "there is no back end {unknown:?}; there is {}", plugins.join(", "));
    let (built, folder) = (target_dir().join("release"), target_dir().join("checked").join("halogrid"));
    let (settings, runs_tests) = (&settings(), back_ends.is_empty());
    let tests = runs_tests.then_some("--tests");
    run_concurrently(
        sh,
        |sh| Ok(cmd!(sh, "cargo build --lib --bins {tests...} {settings...}").run()?),
        |sh| if setup { install_dependencies(sh, runs_tests) } else { Ok(()) },
    )?;
    dist::gather(sh, &built, &folder)?;
    let halogrid = dist::binary(&folder);
    let mpi_binary = run_concurrently(
        sh,
        |sh| if runs_tests { ranks::build_for_tests(sh) } else { Ok(None) },
        |sh| if setup { runtimes::install(sh, &halogrid) } else { Ok(()) },
    )?;
    let _home = sh.push_env("HALOGRID_HOME", runtimes::home());
    // Kernels that an earlier run compiled would hide a compiler that has stopped working.
    let cache = sh.create_temp_dir()?;
    let _cache = sh.push_env("HALOGRID_CACHE_DIR", cache.path());
    if runs_tests {
        let _model = sh.push_env("HALOGRID_TEST_MODEL", models::directory());
        let _mpi = mpi_binary.map(|binary| sh.push_env("HALOGRID_TEST_MPI", binary));
        let _built = sh.push_env("HALOGRID_TEST_BUILT", &built);
        let _required = setup.then(|| sh.push_env("HALOGRID_TEST_REQUIRE_DEPENDENCIES", "1"));
        cmd!(sh, "cargo test --package xtask --profile chores").run()?;
        wheel::test_wheel(sh, &wheel::build_wheel(sh, &CHECKED, &target_dir().join("checked/wheels"))?)?;
        cmd!(sh, "cargo test {settings...}").run()?;
    }

    let rows = back_ends::all_rows(sh, &halogrid, if back_ends.is_empty() { &plugins } else { back_ends })?;
    let mebibytes = bytes_in(&folder)? as f64 / f64::from(1 << 20);
    println!("\n{}\nThe dist folder takes {mebibytes:.1} MiB.", table::draw(&rows));
    ensure!(rows.iter().all(|row| row.failures.is_empty()), "a back end failed");
    ensure!(mebibytes < MOST_DIST_MIB, "the dist folder must stay under {MOST_DIST_MIB} MiB");
    Ok(())
}

/// Installs what needs no build of ours: system packages, and if `runs_tests`, Python environments and the model.
fn install_dependencies(sh: &Shell, runs_tests: bool) -> Result<()> {
    packages::install(sh)?;
    if runs_tests {
        models::prepare(sh)?;
        for environment in [python::FORMATS, python::WHEEL, python::PACKAGE] {
            environment.create(sh)?;
        }
    }
    Ok(())
}

fn bytes_in(path: &Path) -> Result<u64> {
    if path.is_dir() {
        path.read_dir()?.map(|entry| bytes_in(&entry?.path())).sum()
    } else {
        Ok(path.metadata()?.len())
    }
}

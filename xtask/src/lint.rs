//! Every check that runs no code of ours.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{python, run_concurrently, target_dir};

pub fn lint(sh: &Shell) -> Result<()> {
    run_concurrently(sh, lint_rust, lint_python)
}

fn lint_rust(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo fmt --all --check").run()?;
    // With these, the macros and the build scripts are compiled once for this and for the tests.
    let settings = &crate::test::settings();
    cmd!(sh, "cargo clippy {settings...} --all-targets -- --deny warnings").run()?;
    cmd!(sh, "cargo clippy --package xtask --profile chores --all-targets -- --deny warnings").run()?;
    Ok(cmd!(sh, "cargo doc {settings...} --no-deps").env("RUSTDOCFLAGS", "--deny warnings").run()?)
}

fn lint_python(sh: &Shell) -> Result<()> {
    let python = python::LINT.create(sh)?;
    cmd!(sh, "{python} -m ruff format --no-cache --check").run()?;
    cmd!(sh, "{python} -m ruff check --no-cache").run()?;
    // The package is checked against the types of its optional dependencies.
    for (directory, python) in [("tests/peers", python), ("crates/python", python::PACKAGE.create(sh)?)] {
        let cache = target_dir().join("python/mypy").join(directory);
        let _directory = sh.push_dir(directory);
        cmd!(sh, "{python} -m mypy --cache-dir {cache}").run()?;
    }
    Ok(())
}

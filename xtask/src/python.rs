//! Python environments under `target`, and the lock files that they are installed from.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::target_dir;

/// A dependency group of `tests/peers/pyproject.toml`, and the environment of the same name.
pub struct Environment {
    group: &'static str,
    lock_file: &'static str,
    /// The lock file of packages that are installed beside these, and whose versions must agree.
    constraints: Option<&'static str>,
}

pub const LINT: Environment = Environment::new("lint", "xtask/requirements.txt");
pub const WHEEL: Environment = Environment::new("wheel", "xtask/requirements-wheel.txt");
pub const PACKAGE: Environment = Environment::new("package", "xtask/requirements-package.txt");
pub const FORMATS: Environment = Environment::new("formats", "tests/peers/requirements-formats.txt");
pub const MODELS: Environment = Environment::new("models", "tests/peers/requirements-models.txt");
pub const MODEL_BENCH: Environment =
    Environment::new("model-bench", "tests/peers/requirements-model-bench.txt");
pub const STATIC: Environment = Environment::new("static", "tests/peers/requirements-static.txt");
const VELA: Environment = Environment::new("vela", "tests/peers/constraints-vela.txt");
/// The harness installs each of these into its own environment when first used.
const PEERS: Environment = Environment::new("peers", "tests/peers/constraints.txt");
pub const HARNESS: Environment =
    Environment::new("harness", "tests/peers/requirements.txt").constrain(&PEERS);
pub const PYTHON_BENCH: Environment =
    Environment::new("python-bench", "tests/peers/requirements-python-bench.txt").constrain(&PEERS);

impl Environment {
    const fn new(group: &'static str, lock_file: &'static str) -> Self {
        Self { group, lock_file, constraints: None }
    }

    const fn constrain(self, other: &Self) -> Self {
        Self { constraints: Some(other.lock_file), ..self }
    }

    /// Installs the packages of the lock file unless they are installed, and returns the interpreter.
    pub fn create(&self, sh: &Shell) -> Result<PathBuf> {
        let (directory, lock_file) = (target_dir().join("python").join(self.group), self.lock_file);
        let (python, record) = (get_executable(&directory, "python"), directory.join("installed.txt"));
        let expected = sh.read_file(lock_file)?;
        if sh.read_file(&record).ok().as_ref() != Some(&expected) {
            cmd!(sh, "python3 -m venv --clear {directory}")
                .run()
                .context("this needs Python 3.11 or later, with its venv module")?;
            // Compiling every module to bytecode takes most of pip's time, and few of them are ever imported.
            cmd!(sh, "{python} -m pip install --quiet --no-compile --no-deps --requirement {lock_file}")
                .run()?;
            cmd!(sh, "{python} -m pip check")
                .run()
                .with_context(|| format!("{lock_file} is incomplete; run `cargo xtask lock`"))?;
            sh.write_file(record, expected)?;
        }
        Ok(python)
    }
}

/// Returns the path of the program `name` in the virtual environment at `directory`.
pub fn get_executable(directory: &Path, name: &str) -> PathBuf {
    directory.join(if cfg!(windows) { format!("Scripts/{name}.exe") } else { format!("bin/{name}") })
}

/// Installs `wheel` alone for the interpreter `python`, in place of any other build of its version.
pub fn install_wheel(sh: &Shell, python: &Path, wheel: &Path) -> Result<()> {
    Ok(cmd!(sh, "{python} -m pip install --quiet --no-deps --force-reinstall {wheel}").run()?)
}

/// Rewrites every lock file with the latest releases that support Python 3.11, transitive packages included.
pub fn update_lock_files(sh: &Shell) -> Result<()> {
    let python = LINT.create(sh)?;
    for Environment { group, lock_file, constraints } in
        [LINT, WHEEL, PACKAGE, FORMATS, MODELS, MODEL_BENCH, STATIC, VELA, PEERS, HARNESS, PYTHON_BENCH]
    {
        cmd!(sh, "{python} -m uv pip compile --quiet --system-certs --upgrade --no-annotate")
            .args(["--universal", "--python-version=3.11", "--fork-strategy=fewest"])
            .args(["--custom-compile-command=cargo xtask lock", "--output-file", lock_file])
            .args(constraints.map(|path| format!("--constraints={path}")))
            .arg(format!("--group=tests/peers/pyproject.toml:{group}"))
            .run()?;
    }
    Ok(())
}

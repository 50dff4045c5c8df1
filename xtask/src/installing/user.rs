//! What a new user does to install Halogrid, and the checks of the result.

use std::borrow::Borrow;
use std::env::consts::EXE_SUFFIX;
use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use serde_json::Value;
use xshell::{Shell, cmd};

use crate::{UNOPTIMISED, dist, python, root, wheel};

const MAIN_JOB: &str = "docs/examples/shallow_water.halo";
/// Runs the dam break from Python, and checks that it keeps its water.
const PYTHON_JOB: &str = "
import sys, halogrid as hg, numpy as np
program = hg.Program.load(sys.argv[1])
before, after = (np.asarray(program.run({}, steps=n, size=(256, 128), device='cpu')['h']) for n in (0, 200))
assert (before != after).any() and abs(after.sum() / before.sum() - 1) < 1e-4
";

/// Someone with an empty directory and the repository's address.
pub struct User {
    pub sh: Shell,
    url: String,
    pub commit: String,
}

impl User {
    pub fn new(checkout: &Shell, directory: &Path) -> Result<Self> {
        let sh = Shell::new()?;
        sh.change_dir(sh.create_dir(directory)?);
        let settings = [
            ("HALOGRID_HOME", directory.join("home")),
            ("HALOGRID_CACHE_DIR", directory.join("cache")),
            ("HALOGRID_PLUGIN_PATH", "".into()),
            ("CARGO_TARGET_DIR", directory.join("target")),
            // Building may need a C compiler, but neither of these.
            ("CXX", "no-c++-compiler".into()),
            ("CMAKE", "no-cmake".into()),
        ];
        settings.into_iter().for_each(|(name, value)| sh.set_var(name, value));
        let commit = cmd!(checkout, "git rev-parse HEAD").read()?;
        Ok(Self { sh, url: format!("file://{}", root().display()), commit })
    }

    /// Runs `cargo install` on the last commit with `cargo_arguments`, and checks the command.
    pub fn install_from_git(&self, cargo_arguments: &[String]) -> Result<()> {
        let Self { sh, url, commit } = self;
        cmd!(
            sh,
            "cargo install --locked --git {url} halogrid --rev {commit} --root cargo {cargo_arguments...}"
        )
        .run()?;
        self.run_main_job(&sh.current_dir().join(format!("cargo/bin/halogrid{EXE_SUFFIX}")))
    }

    /// Returns pip's requirement for the last commit.
    pub fn get_git_requirement(&self) -> String {
        format!("git+{}@{}#subdirectory=crates/python", self.url, self.commit)
    }

    /// Installs `requirement` in a new virtual environment, and checks the package and its command. If pip
    /// builds it, Cargo gets `cargo_arguments`.
    pub fn install_with_pip(
        &self,
        checkout: &Shell,
        requirement: impl AsRef<OsStr>,
        cargo_arguments: &[impl Borrow<str>],
    ) -> Result<()> {
        let (sh, setting) = (&self.sh, wheel::format_config_setting(cargo_arguments)?);
        // Bootstrapping pip in each environment would take longer than the installation.
        let (pip_python, directory) = (python::WHEEL.create(checkout)?, sh.current_dir().join("my venv"));
        let [python, halogrid] = ["python", "halogrid"].map(|name| python::get_executable(&directory, name));
        cmd!(sh, "python3 -m venv --clear --without-pip {directory}").run()?;
        // pip would cache the wheel of a commit, and serve it to later installations.
        cmd!(sh, "{pip_python} -m pip --python {python} install --no-cache-dir --no-compile")
            .arg(setting)
            .arg(requirement)
            .run()?;
        self.check_command(&halogrid, &directory.canonicalize()?, &dist::plugins(checkout)?)?;
        Ok(cmd!(sh, "{python} -c {PYTHON_JOB}").arg(root().join(MAIN_JOB)).quiet().run()?)
    }

    fn run_main_job(&self, halogrid: &Path) -> Result<()> {
        let (sh, program) = (&self.sh, root().join(MAIN_JOB));
        let run =
            cmd!(sh, "{halogrid} run {program} --size 256x128 --steps 200 --every 40 --device cpu --json");
        let summary: Value = serde_json::from_str(&run.arg("--out=h=dam_break.gif").read()?)?;
        ensure!(summary["device"] == "cpu:0" && summary["steps"] == 200, "the run gave {summary}");
        ensure!(sh.read_binary_file("dam_break.gif")?.starts_with(b"GIF"), "the run left no animation");
        Ok(sh.remove_path("dam_break.gif")?)
    }

    /// Unpacks `archive`, and returns the dist directory that it holds.
    pub fn unpack(&self, archive: &Path) -> Result<PathBuf> {
        tar::Archive::new(GzDecoder::new(File::open(archive)?)).unpack(self.sh.current_dir())?;
        Ok(self.sh.current_dir().join("halogrid").canonicalize()?)
    }

    /// Checks that the command `halogrid` finds each of `plugins` under `directory`, and runs the main job.
    pub fn check_command(&self, halogrid: &Path, directory: &Path, plugins: &[String]) -> Result<()> {
        let report: Value = serde_json::from_str(&cmd!(self.sh, "{halogrid} doctor --json").read()?)?;
        for plugin in plugins {
            let is_it = |found: &Value| {
                found["name"] == **plugin
                    && found["origin"].as_str().is_some_and(|origin| Path::new(origin).starts_with(directory))
            };
            let found = &report["plugins"];
            ensure!(found.as_array().into_iter().flatten().any(is_it), "{plugin} is not among {found}");
        }
        self.run_main_job(halogrid)
    }

    /// Runs the README's Rust example in a new crate, with the plugins of the dist directory `directory`.
    pub fn run_example(&self, directory: &Path) -> Result<()> {
        let Self { sh, url, commit } = self;
        let readme = sh.read_file(root().join("README.md"))?;
        let block = readme.split("```").find_map(|block| block.strip_prefix("rust")?.split_once('\n'));
        cmd!(sh, "cargo new --quiet --vcs none example").run()?;
        let _inside = sh.push_dir("example");
        sh.write_file("src/main.rs", block.context("the README has no Rust example")?.1)?;
        // With the versions that were tested, a release elsewhere cannot change the outcome.
        sh.copy_file(root().join("Cargo.lock"), "Cargo.lock")?;
        cmd!(sh, "cargo add --quiet halogrid-core --git {url} --rev {commit}").run()?;
        let run = cmd!(sh, "cargo run {UNOPTIMISED...}");
        Ok(run.env("HALOGRID_PLUGIN_PATH", directory.join("lib/halogrid")).run()?)
    }
}

//! Arm's Vela compiler, in a Python environment of its own. No shell sees any path.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::layout::Layout;
use super::log::Log;
use crate::error::IoContext;
use crate::{Error, Result, disk, python};

pub const VERSION: &str = "5.2.0";
const MIN_PYTHON_VERSION: (u32, u32) = (3, 10);
/// Written in the environment once Vela is installed, with the digest of the requirements that also are.
const MARKER_FILE: &str = "finished";

/// The user's requirements file.
pub struct Requirements {
    path: PathBuf,
    sha256: String,
}

impl Requirements {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { sha256: disk::sha256(path)?, path: std::path::absolute(path).io_context("find", path)? })
    }
}

pub struct Vela<'a> {
    environment: PathBuf,
    log: &'a Log<'a>,
}

impl<'a> Vela<'a> {
    pub fn new(layout: &Layout, log: &'a Log<'a>) -> Self {
        Self { environment: layout.private("venv"), log }
    }

    /// Runs `command`, logs what it prints, and returns its stdout.
    fn run(&self, tool: &str, command: &mut Command) -> Result<String> {
        let program = command.get_program().display().to_string();
        let output =
            command.output().map_err(|cause| Error::Tool(format!("cannot run {program}: {cause}")))?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        self.log.write(&format!("{command:?}\n{stdout}{stderr}"));
        if output.status.success() {
            return Ok(stdout.trim().into());
        }
        let output_text = if stderr.trim().is_empty() { &stdout } else { &stderr };
        let last_line = output_text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default().trim();
        let status = output.status;
        Err(Error::Tool(format!("{tool} ended with {status}: {last_line} (the log has all that it printed)")))
    }

    /// Returns a module of the environment, isolated from `PYTHONPATH` and the working directory.
    fn module(&self, name: &str) -> Command {
        let program = if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" };
        let mut python = Command::new(self.environment.join(program));
        python.args(["-I", "-X", "utf8", "-m", name]);
        python
    }

    fn pip_install(&self, arguments: &[&OsStr]) -> Result<()> {
        let options = ["install", "--disable-pip-version-check"];
        self.run("pip", self.module("pip").args(options).args(arguments)).map(drop)
    }

    /// Returns whether `requirements` are installed. It starts no process.
    pub fn has(&self, requirements: &Requirements) -> bool {
        fs::read_to_string(self.environment.join(MARKER_FILE))
            .is_ok_and(|digest| digest == requirements.sha256)
    }

    fn version(&self) -> Result<String> {
        self.run("Vela", self.module("ethosu.vela").arg("--version"))
    }

    /// Returns whether the environment is complete, and has the pinned Vela.
    pub fn is_installed(&self) -> bool {
        self.environment.join(MARKER_FILE).exists() && self.version().is_ok_and(|version| version == VERSION)
    }

    /// Fails unless the user's Python can run Vela.
    pub fn check_python(&self) -> Result<()> {
        let version = |text: &str| {
            let mut numbers = text.strip_prefix("Python ")?.split('.').map(str::parse::<u32>);
            Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
        };
        let found = match self.run("Python", python::command().arg("--version")) {
            Ok(text) if version(&text) >= Some(MIN_PYTHON_VERSION) => return Ok(()),
            // Python 2 prints its version elsewhere.
            Ok(text) if text.is_empty() => "found Python 2".into(),
            Ok(text) => format!("found {text}"),
            Err(error) => error.to_string(),
        };
        Err(Error::Tool(format!("there is no Python for Vela ({found}); {}, or skip Vela", python::REMEDY)))
    }

    /// Recreates the environment, and installs Vela in it.
    pub fn install(&self) -> Result<()> {
        self.log.note(&format!("installing Vela {VERSION}"));
        disk::remove_dir(&self.environment)?;
        let created =
            self.run("Python's venv", python::command().args(["-I", "-m", "venv"]).arg(&self.environment));
        created.map_err(|error| Error::Tool(format!("{error}; {}", python::REMEDY)))?;
        self.pip_install(&[format!("ethos-u-vela=={VERSION}").as_ref()])?;
        self.write_marker("")
    }

    pub fn add(&self, requirements: &Requirements) -> Result<()> {
        self.log.note(&format!("installing the packages of {}", requirements.path.display()));
        self.write_marker("")?;
        self.pip_install(&["--requirement".as_ref(), requirements.path.as_ref()])?;
        let version = self.version()?;
        if version != VERSION {
            let reason = format!("it asks for Vela {version}, and Vela is pinned to {VERSION}");
            return Err(Error::invalid(&requirements.path, reason));
        }
        self.write_marker(&requirements.sha256)
    }

    fn write_marker(&self, digest: &str) -> Result<()> {
        disk::write(&self.environment.join(MARKER_FILE), digest)
    }

    /// Compiles `model` in the empty directory `scratch`, and returns the result's path.
    pub fn compile(&self, model: &Path, options: &[String], scratch: &Path) -> Result<PathBuf> {
        // Vela takes the format and the result's name from the model's name.
        let copy = scratch.join("model.tflite");
        fs::copy(model, &copy).io_context("copy", model)?;
        let mut vela = self.module("ethosu.vela");
        self.run("Vela", vela.args(options).arg("--output-dir").arg(scratch).arg(copy))?;
        Ok(scratch.join("model_vela.tflite"))
    }
}

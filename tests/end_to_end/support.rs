//! Runs what the workspace builds, in a scratch directory with a clean environment.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use halogrid_core::ndarray::ArrayD;
use halogrid_core::{Device, ProviderTable, Registry};
use npyz::{AutoSerialize, Deserialize, NpyFile, WriteOptions, WriterBuilder};
use serde_json::Value;
use tempfile::TempDir;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub fn example(name: &str) -> String {
    root().join(format!("docs/examples/{name}.halo")).to_str().unwrap().into()
}

/// Returns a program or a library of the workspace. Cargo builds none of them for another package's tests.
pub fn built(name: &str) -> PathBuf {
    static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
        if let Some(directory) = std::env::var_os("HALOGRID_TEST_BUILT") {
            return directory.into();
        }
        // These are the targets of `cargo test --workspace`, so that the two share every dependency.
        let mut build = Command::new(env!("CARGO"));
        build
            .args(["build", "--quiet", "--workspace", "--all-targets"])
            .args((!cfg!(debug_assertions)).then_some("--release"));
        // ring's build script depends on these, so Cargo would rebuild it whenever they are inherited and then not.
        for (name, _) in std::env::vars_os() {
            if ["CARGO_PKG_", "CARGO_MANIFEST_"]
                .iter()
                .any(|prefix| name.to_string_lossy().starts_with(prefix))
            {
                build.env_remove(name);
            }
        }
        assert!(build.current_dir(root()).status().unwrap().success());
        // Cargo's layout below a profile's directory is internal, so the test binary's depth in it is not assumed.
        let test_binary = std::env::current_exe().unwrap();
        test_binary.ancestors().find(|directory| directory.join(".cargo-lock").exists()).unwrap().into()
    });
    DIRECTORY.join(name)
}

pub fn library(name: &str) -> String {
    format!("{DLL_PREFIX}halogrid_{name}{DLL_SUFFIX}")
}

/// Prints that a test is skipped for a reason that `cargo xtask test --setup` cannot remove, such as absent
/// hardware, a privilege or outside data. It prints even when the test's own output is captured.
pub fn skipped(what: &str) {
    writeln!(std::io::stderr(), "skipped: {what}").unwrap();
}

/// Handles the absence of `dependency`, which `cargo xtask test --setup` installs. Under that command it fails
/// the test. Otherwise it prints a skip, and the caller returns early.
#[track_caller]
pub fn report_missing_dependency(dependency: &str) {
    assert!(
        std::env::var_os("HALOGRID_TEST_REQUIRE_DEPENDENCIES").is_none(),
        "{dependency} is missing, and HALOGRID_TEST_REQUIRE_DEPENDENCIES is set"
    );
    skipped(&format!("{dependency} is missing; `cargo xtask test --setup` installs it"));
}

/// Returns a directory of the outside test data.
pub fn outside_data(directory: &str) -> Option<PathBuf> {
    let path = std::env::var_os("HALOGRID_TEST_DATA")
        .map(|data| Path::new(&data).join(directory))
        .filter(|path| path.is_dir());
    if path.is_none() {
        skipped(&format!("HALOGRID_TEST_DATA names no directory that holds {directory}"));
    }
    path
}

pub fn open(provider: ProviderTable) -> Device {
    Registry::builder().register(provider).build().unwrap().best().unwrap()
}

pub fn read_npy<T: Deserialize>(path: &Path) -> ArrayD<T> {
    let file = NpyFile::new(std::io::BufReader::new(std::fs::File::open(path).unwrap())).unwrap();
    let shape: Vec<_> = file.shape().iter().map(|&side| side as usize).collect();
    ArrayD::from_shape_vec(shape, file.into_vec().unwrap()).unwrap()
}

/// A working directory. Its name has a space and an accent, as users' do.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("halogrid é ").tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// Copies one of the workspace's files here. A copy that this process made could stay open in a child that
    /// another test is starting, and then could not be run.
    pub fn install(&self, name: &str, directory: &str) -> PathBuf {
        let to = self.path(directory).join(name);
        std::fs::create_dir_all(self.path(directory)).unwrap();
        assert!(Command::new("cp").arg(built(name)).arg(&to).status().unwrap().success());
        to
    }

    /// Makes `name` a link to a file or a directory, unless it is there.
    pub fn link(&self, name: &str, target: &Path) {
        if !self.path(name).exists() {
            std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
            Command::new("ln").arg("-s").arg(target).arg(self.path(name)).stdout_text();
        }
    }

    /// Compiles C into a shared library.
    pub fn build_library(&self, file: &str, source: &str) {
        self.write(&format!("{file}.c"), format!("#include <stdio.h>\n#include <stdlib.h>\n{source}"));
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-o"])
            .arg(self.path(file))
            .arg(self.path(&format!("{file}.c")))
            .stdout_text();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn files(&self) -> Vec<String> {
        let mut names: Vec<_> = self
            .0
            .path()
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    pub fn write_npy<T: AutoSerialize>(
        &self,
        name: &str,
        shape: &[u64],
        values: impl IntoIterator<Item = T>,
    ) {
        let file = std::fs::File::create(self.path(name)).unwrap();
        let mut writer = WriteOptions::new()
            .default_dtype()
            .shape(shape)
            .writer(std::io::BufWriter::new(file))
            .begin_nd()
            .unwrap();
        writer.extend(values).unwrap();
        writer.finish().unwrap();
    }

    pub fn read_npy<T: Deserialize>(&self, name: &str) -> ArrayD<T> {
        read_npy(&self.path(name))
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.0.path()).env_clear().env("HALOGRID_HOME", self.path("home"));
        command.env("HALOGRID_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        command
    }

    /// Returns the calling test again, alone in a process.
    pub fn same_test(&self) -> Command {
        let mut again = self.command(std::env::current_exe().unwrap());
        again.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
        again
    }

    /// `halogrid` with the words of `arguments`, in which `@heat` stands for that example's path.
    pub fn halogrid(&self, arguments: &str) -> Command {
        let mut command = self.command(built("halogrid"));
        command.args(
            arguments.split_whitespace().map(|word| word.strip_prefix('@').map_or(word.into(), example)),
        );
        command
    }
}

pub trait Outcome {
    /// Returns the output of a command that must succeed.
    fn stdout_text(&mut self) -> String;

    /// Returns the notes and the log of a command that must succeed.
    fn stderr_text(&mut self) -> String;

    fn json(&mut self) -> Value {
        serde_json::from_str(&self.stdout_text()).unwrap()
    }

    /// Checks that a command fails with `code`, without a panic, and names each of the `causes`.
    fn assert_fails(&mut self, code: i32, causes: &[&str]);
}

fn succeeds(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    let Output { status, stderr, .. } = &output;
    assert!(status.success(), "{command:?} ended with {status}: {}", String::from_utf8_lossy(stderr));
    output
}

impl Outcome for Command {
    fn stdout_text(&mut self) -> String {
        String::from_utf8(succeeds(self).stdout).unwrap()
    }

    fn stderr_text(&mut self) -> String {
        String::from_utf8(succeeds(self).stderr).unwrap()
    }

    fn assert_fails(&mut self, code: i32, causes: &[&str]) {
        let Output { status, stdout, stderr } = self.output().unwrap();
        let message = String::from_utf8_lossy(&stderr);
        assert_eq!((status.code(), stdout.len()), (Some(code), 0), "{self:?}: {message}");
        assert!(
            !message.contains("panicked") && causes.iter().all(|cause| message.contains(cause)),
            "{self:?} should name {causes:?}: {message}"
        );
    }
}

/// Returns the most memory that a command held, on Linux. It must succeed.
pub fn peak_mib(command: &mut Command) -> u64 {
    // The kernel's count for a finished child starts from its parent's, so the child is watched instead.
    let mut child = command.stdout(std::process::Stdio::null()).spawn().unwrap();
    let (status, mut peak_mib) = (format!("/proc/{}/status", child.id()), 0);
    while child.try_wait().unwrap().is_none() {
        let text = std::fs::read_to_string(&status).unwrap_or_default();
        let kib = text
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse::<u64>().ok());
        peak_mib = kib.map_or(peak_mib, |kib| kib / 1024);
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success());
    peak_mib
}

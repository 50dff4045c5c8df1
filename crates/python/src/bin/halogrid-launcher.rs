//! The `halogrid` that a wheel puts on `PATH`. It runs the command inside the installed package, which finds the
//! package's plugins beside it. A Python entry point would take longer to start than a small run takes.

use std::env::consts::EXE_SUFFIX;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    run_command().unwrap_or_else(|error| {
        eprintln!(
            "error: cannot start the command: {error}; use `python -m halogrid`, or reinstall the package"
        );
        ExitCode::FAILURE
    })
}

fn run_command() -> io::Result<ExitCode> {
    let launcher = std::env::current_exe()?.canonicalize()?;
    let prefix = launcher.ancestors().nth(2).unwrap_or(&launcher);
    // Several interpreters can share a prefix, and each can have another version of the package.
    let metadata_name = concat!("halogrid-", env!("CARGO_PKG_VERSION"), ".dist-info");
    let site_directory = list_site_directories(prefix)
        .find(|directory| directory.join(metadata_name).is_dir())
        .ok_or_else(|| io::Error::other(format!("there is no {metadata_name} under {}", prefix.display())))?;
    let mut command = Command::new(site_directory.join(format!("halogrid/bin/halogrid{EXE_SUFFIX}")));
    replace_process(command.args(std::env::args_os().skip(1)))
}

/// Lists the directories in which Python's installation schemes put packages, for scripts in a child of `prefix`.
fn list_site_directories(prefix: &Path) -> impl Iterator<Item = PathBuf> {
    let versioned = ["lib", "lib64"]
        .into_iter()
        .flat_map(|name| prefix.join(name).read_dir().into_iter().flatten().flatten())
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python"))
        .flat_map(|entry| ["site-packages", "dist-packages"].map(|name| entry.path().join(name)));
    // Windows has the first two, and `pip install --target` the last.
    versioned.chain(["Lib/site-packages", "site-packages", ""].map(|name| prefix.join(name)))
}

/// Replaces this process with `command`, which therefore receives its signals and gives its exit status.
#[cfg(unix)]
fn replace_process(command: &mut Command) -> io::Result<ExitCode> {
    Err(std::os::unix::process::CommandExt::exec(command))
}

/// Runs `command` as a child, since Windows has no `exec`, and returns its exit status.
#[cfg(windows)]
fn replace_process(command: &mut Command) -> io::Result<ExitCode> {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn SetConsoleCtrlHandler(handler: Option<extern "system" fn(u32) -> i32>, add: i32) -> i32;
    }
    let mut child = command.spawn()?;
    // The child receives Ctrl-C from the console too, and this process must outlive it.
    SetConsoleCtrlHandler(None, 1);
    std::process::exit(child.wait()?.code().unwrap_or(1))
}

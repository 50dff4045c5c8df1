//! The user's Python.

use std::process::Command;

/// What to do about a Python that is missing or unfit.
pub const REMEDY: &str = "install Python 3.10 or later with pip and venv, or name one in HALOGRID_PYTHON";

/// Returns a command for `HALOGRID_PYTHON`, or else for the usual name on the path.
pub fn command() -> Command {
    let chosen = std::env::var_os("HALOGRID_PYTHON").filter(|path| !path.is_empty());
    Command::new(chosen.unwrap_or(if cfg!(windows) { "python" } else { "python3" }.into()))
}
